//! Measures what an entry into a lock costs: one run without faults for each workload, cluster size and load.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::draw::draw_case;
use super::judge::{Judgement, RunResult, began, ended};
use super::options::{Fixed, Options, Plan};
use super::{CampaignError, Runner, Subject};
use crate::history::{EventKind, History};
use crate::report::costs::{Conditions, Cost, Load, Waits};
use crate::sim::case::Case;
use crate::sim::random::stream;

/// A run has room for this many entries, or for the next for each node if that is more.
const ENTRIES: usize = 240;
const ENTRIES_PER_NODE: usize = 6;
/// Fewer handovers than this say nothing.
const LEAST_HANDOVERS: usize = 10;

/// One run to make.
pub(crate) struct Trial {
    subject: Subject,
    load: Load,
    case: Case,
}

/// Why a run has no cost.
pub(crate) enum Unmeasured {
    Broke(String),
    Undecided(String),
    Error(CampaignError),
}

impl From<CampaignError> for Unmeasured {
    fn from(error: CampaignError) -> Self {
        Unmeasured::Error(error)
    }
}

impl Trial {
    pub fn new(subject: &Subject, nodes: usize, load: Load, conditions: &Conditions) -> Result<Self, CampaignError> {
        let [latency, hold] = [conditions.latency, conditions.hold].map(Duration::from_nanos);
        // A hold is drawn from a quarter of `hold` to all of it, and the next takes a message to begin.
        let period = (hold * 5 / 8 + latency).max(Duration::from_millis(1)).div_f64(load.demand());
        // Without any pause, clients would go round in the order of their nodes, which flatters some quorums.
        let think = match load {
            Load::Saturated => period * nodes.saturating_sub(2) as u32 / 3,
            _ => period * 2 * nodes as u32,
        };
        let fixed = Fixed {
            latency: Some((latency, latency)),
            clients: NonZero::new(nodes),
            think: Some(think),
            hold: Some(hold),
            duration: Some(period * ENTRIES.max(ENTRIES_PER_NODE * nodes) as u32),
            ..Fixed::default()
        };
        let options =
            Options { nodes: Some(nodes as i64), faults: Some(vec!["none".into()]), fixed, ..Options::default() };
        let mut case = draw_case(&Plan::new(subject, options)?, &mut stream(conditions.seed, nodes));
        (case.load.finals, case.load.keys) = (false, 1);
        Ok(Trial { subject: subject.clone(), load, case })
    }

    fn measure(&self) -> Result<Cost, Unmeasured> {
        let (case, spec) = (&self.case, &self.subject.spec);
        let mut runner = Runner::start(&self.subject)?;
        let result = runner.record(case)?;
        let (name, nodes, load) = (spec.name, case.nodes, self.load.name());
        let trouble =
            format!("{name} with {nodes} nodes, {load} and without faults: {}", result.judgement.explanation());
        match result.judgement {
            Judgement::Held => {}
            Judgement::Failed(_) => return Err(Unmeasured::Broke(trouble)),
            Judgement::Empty | Judgement::Undecided(_) => return Err(Unmeasured::Undecided(trouble)),
        }
        let start_up = runner.run(&Case { duration: case.load.start, ..case.clone() })?;
        let events = &result.detail.as_ref().expect("the history was asked for").events;
        let entries = entries(&History::from_events(events).map_err(CampaignError::bench_failed)?);
        if entries.is_empty() {
            return Err(Unmeasured::Undecided(trouble + "no acquire succeeded"));
        }
        let sent = sent_after(&start_up, &result);
        let per_entry = |count: u64| count as f64 / entries.len() as f64;
        let in_time = entries.iter().filter(|entry| entry.entered < case.duration).count();
        let mut waits: Vec<u64> = entries.iter().map(Entry::wait).collect();
        let [p50, p90, p99, max] = [50, 90, 99, 100].map(|percent| percentile(&mut waits, percent));
        Ok(Cost {
            workload: name.into(),
            nodes,
            load: self.load,
            entries: entries.len(),
            messages_per_entry: per_entry(sent.values().sum()),
            by_kind: sent.into_iter().map(|(kind, count)| (kind, per_entry(count))).collect(),
            formula: spec.formula.map(|(_, bounds)| bounds(nodes).into_inner()),
            handover: handover(&entries).map(|nanos| nanos as f64 / case.network.slowest as f64),
            wait: Waits { p50, p90, p99, max },
            entries_per_second: in_time as f64 / Duration::from_nanos(case.duration - case.load.start).as_secs_f64(),
            fairness: fairness(&entries),
            most_overtaken: most_overtaken(&entries),
        })
    }
}

/// The costs in the order of the trials, or the first reason in that order why one has none.
pub(crate) fn measure_all(trials: &[Trial], jobs: usize, done: impl Fn() + Sync) -> Result<Vec<Cost>, Unmeasured> {
    let next = AtomicUsize::new(0);
    let work = || {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < trials.len());
        claimed.map(|index| (index, trials[index].measure())).inspect(|_| done()).collect::<Vec<_>>()
    };
    let results: BTreeMap<_, _> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.min(trials.len())).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("no worker panics")).collect()
    });
    results.into_values().collect()
}

/// Messages by kind, less those that the cluster sends before any client begins.
fn sent_after(start_up: &RunResult, result: &RunResult) -> BTreeMap<String, u64> {
    let later = |(name, &count): (&String, &u32)| {
        let count = count.saturating_sub(start_up.moments.get(name).copied().unwrap_or(0));
        Some((name.strip_prefix("send ").filter(|_| count > 0)?.to_owned(), count.into()))
    };
    result.moments.iter().filter_map(later).collect()
}

struct Entry {
    client: String,
    asked: u64,
    entered: u64,
    left: Option<u64>,
}

impl Entry {
    fn wait(&self) -> u64 {
        self.entered - self.asked
    }
}

/// In the order in which they entered. The run has held, so each is left before the next.
fn entries(history: &History) -> Vec<Entry> {
    let (mut entries, mut holders) = (Vec::<Entry>::new(), BTreeMap::new());
    for operation in history.operations().filter(|operation| operation.outcome() == EventKind::Ok) {
        let (client, asked) = (operation.process().to_string(), began(&operation));
        if operation.f() == "acquire" {
            holders.insert(client.clone(), entries.len());
            entries.push(Entry { client, asked, entered: ended(&operation).unwrap_or(asked), left: None });
        } else if let Some(entry) = (operation.f() == "release").then(|| holders.remove(&client)).flatten() {
            entries[entry].left = Some(asked);
        }
    }
    entries.sort_by_key(|entry| entry.entered);
    entries
}

/// The least value that `percent` of them do not exceed.
fn percentile(values: &mut [u64], percent: usize) -> u64 {
    *values.select_nth_unstable((values.len() * percent).div_ceil(100) - 1).1
}

/// The mean time for which the lock lies free before it goes to a client that waited through the whole last hold.
fn handover(entries: &[Entry]) -> Option<u64> {
    let gap = |[last, next]: &[Entry; 2]| next.entered.checked_sub(last.left.filter(|_| next.asked <= last.entered)?);
    let gaps: Vec<u64> = entries.array_windows().filter_map(gap).collect();
    (gaps.len() >= LEAST_HANDOVERS).then(|| gaps.iter().sum::<u64>() / gaps.len() as u64)
}

/// Jain's index of the clients' mean waits.
fn fairness(entries: &[Entry]) -> f64 {
    let mut waits = BTreeMap::<&str, (u64, u64)>::new();
    for entry in entries {
        let (total, count) = waits.entry(&entry.client).or_default();
        (*total, *count) = (*total + entry.wait(), *count + 1);
    }
    let means = || waits.values().map(|&(total, count)| total as f64 / count as f64);
    let (sum, squares) = (means().sum::<f64>(), means().map(|mean| mean * mean).sum::<f64>());
    if sum == 0.0 { 1.0 } else { sum * sum / (waits.len() as f64 * squares) }
}

/// The most entries that were asked for after one request and came before it.
fn most_overtaken(entries: &[Entry]) -> usize {
    let overtaken = |(index, entry): (usize, &Entry)| {
        let meanwhile = entries[..index].iter().rev().take_while(|other| other.entered > entry.asked);
        meanwhile.filter(|other| other.asked > entry.asked).count()
    };
    entries.iter().enumerate().map(overtaken).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(client: &str, asked: u64, entered: u64) -> Entry {
        Entry { client: client.into(), asked, entered, left: Some(entered + 1) }
    }

    #[test]
    fn a_starved_client_shows_in_both_measures_of_fairness() {
        let starved = [entry("a", 0, 0), entry("a", 2, 2), entry("a", 4, 4), entry("b", 1, 9)];
        assert_eq!((fairness(&starved), most_overtaken(&starved)), (0.5, 2));
        let in_turn = [entry("a", 0, 3), entry("b", 2, 5)];
        assert_eq!((fairness(&in_turn), most_overtaken(&in_turn)), (1.0, 0));
    }

    #[test]
    fn only_a_client_that_was_waiting_is_handed_the_lock() {
        let asking_at =
            |asked: fn(u64) -> u64| (1..=20).map(|turn| entry("a", asked(turn), 8 * turn)).collect::<Vec<_>>();
        assert_eq!(handover(&asking_at(|_| 0)), Some(7));
        assert_eq!(handover(&asking_at(|turn| 8 * turn - 1)), None);
    }

    #[test]
    fn percentiles_are_by_nearest_rank() {
        assert_eq!([50, 90, 100].map(|percent| percentile(&mut [4, 1, 3, 2], percent)), [2, 4, 4]);
    }
}
