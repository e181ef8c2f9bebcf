//! A campaign's summary on the terminal.

use std::fmt::{self, Write};
use std::path::Path;

use super::{CampaignReport, Failure};
use crate::check::Verdict;
use crate::report::folder::PAGE;
use crate::report::latency::{Distribution, Latencies};
use crate::report::page::{self, Bar};
use crate::report::text::{self, count, duration, indented, printable};

/// The width of a histogram, in characters.
const BINS: usize = 20;

impl CampaignReport {
    /// What `run` and `merge` print for the report in `folder`. It is safe for a terminal, and ends with a newline.
    pub fn to_text(&self, folder: &Path) -> String {
        let mut out = String::new();
        self.summarise(&mut out, folder).expect("writing to a string cannot fail");
        out
    }

    fn summarise(&self, out: &mut String, folder: &Path) -> fmt::Result {
        let CampaignReport { settings, tally, .. } = self;
        let runs = text::counted(tally.runs, "run");
        let title = settings.title();
        writeln!(
            out,
            "{}: {runs}, {}, seed {}, digest {}",
            printable(&title),
            self.times(),
            settings.seed,
            tally.digest
        )?;
        if !tally.operations.is_empty() {
            write!(out, "\n{}\n", latency_table(&tally.latency.pooled()))?;
        }
        let mut line = |name: &str, text: String| writeln!(out, "  {name:<9} {}", printable(&text));
        if !tally.messages.is_empty() {
            let each = self.per_unit(tally.all_messages());
            line("messages", format!("{each} per {}: {}", tally.unit(), list(&page::bars(&tally.messages))))?;
        }
        line("faults", Some(list(&self.fault_bars())).filter(|list| !list.is_empty()).unwrap_or("none".into()))?;
        if !tally.labels.is_empty() {
            let (all, unreached) = (tally.labels.len(), tally.unreached());
            let never = if unreached.is_empty() { String::new() } else { format!("; never: {}", unreached.join("; ")) };
            line("labels", format!("{} of {all} reached{never}", all - unreached.len()))?;
        }
        if !self.cases.is_empty() {
            let passed = self.cases.iter().filter(|case| case.verdict == Verdict::Valid).count();
            line("cases", format!("{passed} of {} passed", self.cases.len()))?;
        }
        self.notes.iter().try_for_each(|note| line("note", note.clone()))?;

        for case in self.cases.iter().filter(|case| case.verdict != Verdict::Valid || !case.notes.is_empty()) {
            write!(out, "\n{}: {}\n{}", printable(&case.case), case.verdict, indented(&case.explanation, 2))?;
            case.notes.iter().for_each(|note| out.push_str(&indented(note, 2)));
        }
        self.failures.iter().try_for_each(|failure| tell(out, failure, folder))?;
        write!(out, "\n{}: {}", self.verdict_name(), indented(&self.headline(), 0))?;
        writeln!(out, "report: {}", printable(&folder.join(PAGE).to_string_lossy()))
    }
}

fn tell(out: &mut String, failure: &Failure, folder: &Path) -> fmt::Result {
    writeln!(out, "\n{} ({})", printable(&failure.title()), failure.size())?;
    if failure.outside_claims {
        writeln!(
            out,
            "  This failure is outside the workload's claims: it needs a fault that is not declared as tolerated."
        )?;
    }
    failure.story.iter().for_each(|line| out.push_str(&indented(line, 4)));
    if !failure.story.last().is_some_and(|line| line.contains(&failure.explanation)) {
        out.push_str(&indented(&failure.explanation, 2));
    }
    writeln!(out, "  replay: {}", printable(&failure.replay))?;
    writeln!(out, "  report: {}", printable(&folder.join(&failure.folder).join(PAGE).to_string_lossy()))
}

fn list(bars: &[Bar]) -> String {
    bars.iter().map(|bar| format!("{} {}", bar.name, count(bar.count))).collect::<Vec<_>>().join(", ")
}

/// Counts and percentiles, each row with a histogram on one logarithmic axis.
fn latency_table(latencies: &Latencies) -> String {
    let values = || latencies.rows().iter().flat_map(|row| row.nanos.buckets()).map(|(nanos, _)| nanos);
    let low = values().filter(|&nanos| nanos > 0).min().unwrap_or(0);
    let high = values().max().unwrap_or(0);
    let (from, to) = (duration(low), duration(high));
    let axis =
        format!("{from} {to:·>width$}", to = format!(" {to}"), width = BINS.saturating_sub(from.chars().count() + 1));
    let mut rows = vec![["", "", "count", "p50", "p90", "p99", "p99.9", "max", &axis].map(String::from).to_vec()];
    for row in latencies.rows() {
        let names = [row.f.clone(), row.outcome_name().into(), count(row.nanos.count())];
        let histogram = sparkline(&row.nanos, low.max(1), high);
        rows.push(names.into_iter().chain(row.nanos.percentiles().map(duration)).chain([histogram]).collect());
    }
    text::table(&rows, 2)
}

fn sparkline(distribution: &Distribution, low: u64, high: u64) -> String {
    const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let height = |nanos: u64| (nanos.max(low) as f64 / low as f64).ln();
    let mut bins = [0.0; BINS];
    for (nanos, count) in distribution.buckets() {
        bins[((height(nanos) / height(high) * BINS as f64) as usize).min(BINS - 1)] += count as f64;
    }
    let tallest = bins.into_iter().fold(1.0, f64::max);
    bins.iter().map(|count| BLOCKS[(count / tallest * 8.0).ceil() as usize]).collect()
}
