//! Figures of two campaigns side by side, and whether they differ by more than chance.
//!
//! Runs differ widely and those of one lane depend on each other, so counting operations or runs as independent
//! samples would raise false alarms. Lanes are independent: every figure is put as a ratio of two sums over lanes, and
//! its noise is estimated from how much the lanes disagree. Lanes are paired by number, which is sound for any seeds
//! and cancels most of the noise when both campaigns have the same one.

use schemars::JsonSchema;
use serde::Serialize;

use super::Tally;
use super::tally::{Lane, is_unit};
use crate::history::EventKind;
use crate::report::latency::Latencies;
use crate::report::text;

/// A difference counts when it is this many standard errors. By Student's t over 16 lanes, chance gets that far in one
/// direction twice in 10,000 times, which leaves room for a comparison's dozen figures.
const STANDARD_ERRORS: f64 = 4.5;
/// With fewer lanes the standard error is itself too noisy.
pub(super) const MIN_LANES: usize = 8;

const MESSAGES_THRESHOLD: f64 = 0.05;
const AVAILABILITY_THRESHOLD: f64 = 0.01;
/// Each percentile with its threshold. These must exceed a sixteenth, the width of a bucket of a lane's histogram.
const LATENCY_THRESHOLDS: [(f64, f64); 3] = [(50.0, 0.10), (90.0, 0.15), (99.0, 0.25)];

/// One figure in both campaigns.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct Metric {
    pub(super) name: String,
    unit: Unit,
    old: f64,
    new: f64,
    /// The least change that counts: a difference for a share, and a fraction of the smaller value otherwise.
    threshold: f64,
    pub(super) judgement: Judgement,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Messages,
    Share,
    Nanoseconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Judgement {
    /// Within the threshold.
    Same,
    /// Past the threshold, but another seed could do that.
    Noise,
    Better,
    Worse,
    /// A campaign ended early or has too few lanes.
    NotJudged,
}

/// Every figure that both campaigns have.
pub(super) fn measure(tallies: [&Tally; 2], latencies: [&Latencies; 2], judged: bool) -> Vec<Metric> {
    let lanes = shared_lanes(tallies);
    let mut metrics = Vec::new();
    let mut add = |name, unit, [old, new]: [f64; 2], threshold, ratio: &dyn Fn(&Lane) -> (f64, f64)| {
        let mut metric = Metric { name, unit, old, new, threshold, judgement: Judgement::NotJudged };
        if judged {
            metric.judgement = metric.judge(standard_errors(&lanes, ratio));
        }
        metrics.push(metric);
    };

    if let [Some(old), Some(new)] = tallies.map(|tally| tally.per_unit(tally.all_messages())) {
        let unit = tallies[0].unit();
        add(format!("messages per {unit}"), Unit::Messages, [old, new], MESSAGES_THRESHOLD, &|lane| {
            let units = lane.operations.iter().filter(|(f, _)| is_unit(unit, f));
            (lane.messages as f64, units.map(|(_, operations)| operations.ok.count() as f64).sum())
        });
    }
    for (f, old) in &tallies[0].operations {
        let Some(new) = tallies[1].operations.get(f) else { continue };
        let shares = [old, new].map(|counts| counts.ok as f64 / counts.all().max(1) as f64);
        add(format!("{f} availability"), Unit::Share, shares, AVAILABILITY_THRESHOLD, &|lane| {
            lane.operations.get(f).map_or((0.0, 0.0), |it| (it.ok.count() as f64, it.invoked as f64))
        });
        let [Some(old), Some(new)] =
            latencies.map(|side| side.rows().iter().find(|row| row.f == *f && row.outcome == EventKind::Ok))
        else {
            continue;
        };
        for (percent, threshold) in LATENCY_THRESHOLDS {
            // Latencies cluster, and a percentile that lies between two clusters jumps with the seed. The share of
            // operations that are slower than a fixed value does not, and it rises whenever the percentile truly does.
            let nanos = [old, new].map(|row| row.nanos.percentile(percent));
            let cut = nanos[0].min(nanos[1]);
            add(format!("{f} p{percent}"), Unit::Nanoseconds, nanos.map(|nanos| nanos as f64), threshold, &|lane| {
                lane.operations.get(f).map_or((0.0, 0.0), |it| (it.ok.count_above(cut) as f64, it.ok.count() as f64))
            });
        }
    }
    metrics
}

pub(super) fn shared_lanes([old, new]: [&Tally; 2]) -> Vec<[&Lane; 2]> {
    old.lanes.iter().filter_map(|(number, lane)| Some([lane, new.lanes.get(number)?])).collect()
}

/// By how many standard errors the new ratio exceeds the old. `ratio` gives a lane's numerator and denominator.
fn standard_errors(lanes: &[[&Lane; 2]], ratio: &dyn Fn(&Lane) -> (f64, f64)) -> f64 {
    let [(old, old_pulls), (new, new_pulls)] = [0, 1].map(|side| {
        let parts: Vec<_> = lanes.iter().map(|pair| ratio(pair[side])).collect();
        let (top, bottom) = parts.iter().fold((0.0, 0.0), |(top, bottom), part| (top + part.0, bottom + part.1));
        // How far each lane pulls the ratio, to first order.
        (top / bottom, parts.iter().map(|part| (part.0 - top / bottom * part.1) / bottom).collect::<Vec<_>>())
    });
    let squares: f64 = old_pulls.iter().zip(&new_pulls).map(|(old, new)| (new - old).powi(2)).sum();
    let count = lanes.len() as f64;
    (new - old) / (squares * count / (count - 1.0)).sqrt()
}

impl Metric {
    fn judge(&self, standard_errors: f64) -> Judgement {
        let rise = self.new - self.old;
        let scale = if self.unit == Unit::Share { 1.0 } else { self.old.min(self.new) };
        if rise.abs() <= self.threshold * scale {
            Judgement::Same
        } else if standard_errors * rise.signum() > STANDARD_ERRORS {
            if (rise > 0.0) == (self.unit == Unit::Share) { Judgement::Better } else { Judgement::Worse }
        } else {
            Judgement::Noise
        }
    }

    /// The old value, the new, the change and the threshold, as text.
    pub(super) fn cells(&self) -> [String; 4] {
        let show = |value: f64| match self.unit {
            Unit::Messages => text::three_digits(value),
            Unit::Share => format!("{:.2}%", value * 100.0),
            Unit::Nanoseconds => text::duration(value as u64),
        };
        let (rise, threshold) = ((self.new - self.old) * 100.0, self.threshold * 100.0);
        let (change, threshold) = match self.unit {
            Unit::Share => (format!("{rise:+.2} pt"), format!("{threshold:.0} pt")),
            _ if self.old == 0.0 => ("–".into(), format!("{threshold:.0}%")),
            _ => (format!("{:+.1}%", rise / self.old), format!("{threshold:.0}%")),
        };
        [show(self.old), show(self.new), change, threshold]
    }
}

impl Judgement {
    pub(super) fn name(self) -> &'static str {
        match self {
            Judgement::Same => "same",
            Judgement::Noise => "within noise",
            Judgement::Better => "better",
            Judgement::Worse => "worse",
            Judgement::NotJudged => "not judged",
        }
    }
}
