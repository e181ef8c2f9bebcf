//! The report of many runs.

mod compare;
mod junit;
mod merge;
mod metric;
mod settings;
mod tally;
mod terminal;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::{self, Digest, Report};
use super::folder::{CASE, DATA, HISTOGRAMS, HISTORY, JUNIT, PAGE, SUMMARY, write_report};
use super::page::{self, Bar};
use super::text;
use crate::check::Verdict;
pub(crate) use compare::Comparison;
pub(crate) use merge::Merger;
pub use settings::{Budget, Settings, Shard};
pub use tally::{RunTally, Sample, Tally};

/// A campaign's settings, verdict, failures and sums.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CampaignReport {
    /// What it was asked to do.
    pub settings: Settings,
    /// How it ended.
    pub ending: Ending,
    /// Whether every property held in every run.
    pub verdict: Verdict,
    /// Why the verdict is unknown, or how the bench failed.
    pub reason: Option<String>,
    /// How long it really took; for merged shards, the longest of them.
    pub wall_seconds: f64,
    /// The sums over its runs.
    pub tally: Tally,
    /// What else the reader should know.
    pub notes: Vec<String>,
    /// One for each cause, in order of first run.
    pub failures: Vec<Failure>,
    /// The subfolder with the report of one passing run.
    pub sample: Option<String>,
    /// The saved cases that were replayed first.
    pub cases: Vec<CaseResult>,
}

/// How a campaign ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// It used its whole budget.
    Complete,
    /// It stopped at its first failure.
    FirstFailure,
    /// A signal stopped it.
    Interrupted,
    /// The bench failed, or a case ran in two ways.
    BenchFailed,
}

/// The runs that failed for one cause, shown by the first of them, shrunk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The property that broke, such as `exclusion`.
    pub kind: String,
    /// What tells it from others of its kind. `merge` and `compare` match failures by kind and cause.
    pub cause: String,
    /// How many runs failed so.
    pub runs: u64,
    /// The index of the first in the whole campaign.
    pub first_run: u64,
    /// Its seed.
    pub seed: u64,
    /// What went wrong.
    pub explanation: String,
    /// What led to it, in time order.
    pub story: Vec<String>,
    /// Whether it needs a fault that the workload does not claim to tolerate.
    pub outside_claims: bool,
    /// How many faults are left after shrinking.
    pub faults: usize,
    /// How many operations are left after shrinking.
    pub operations: usize,
    /// The command that replays it.
    pub replay: String,
    /// The subfolder with its `case.json`, `history.jsonl` and report.
    pub folder: String,
}

/// What replaying one saved case gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    /// The case's path.
    pub case: String,
    /// Whether every property held.
    pub verdict: Verdict,
    /// The kind of failure.
    pub kind: Option<String>,
    /// Why it failed; empty if it did not.
    pub explanation: String,
    /// The digest of the replay.
    pub digest: Digest,
    /// What else to know, such as that its digest has changed or that an aimed fault never fired.
    pub notes: Vec<String>,
    /// The subfolder with its report, if one was written.
    pub folder: Option<String>,
}

impl CampaignReport {
    /// The report of a campaign that has not run yet. Fill it in, then [`judge`](Self::judge) it.
    pub fn new(settings: Settings) -> CampaignReport {
        CampaignReport {
            settings,
            ending: Ending::Complete,
            verdict: Verdict::Unknown,
            reason: None,
            wall_seconds: 0.0,
            tally: Tally::default(),
            notes: Vec::new(),
            failures: Vec::new(),
            sample: None,
            cases: Vec::new(),
        }
    }

    /// Sets the verdict and the reason. It is invalid if a run or a saved case failed; otherwise unknown if there is a
    /// `doubt` (the bench failed, a check hit its limit), an interruption or a [`Tally::doubt`]; otherwise valid.
    pub fn judge(&mut self, doubt: Option<String>) {
        if !self.failures.is_empty() || self.cases.iter().any(|case| case.verdict == Verdict::Invalid) {
            (self.verdict, self.reason) = (Verdict::Invalid, doubt.filter(|_| self.ending == Ending::BenchFailed));
            return;
        }
        let cut_short = match self.ending {
            Ending::Interrupted => Some("the campaign was interrupted"),
            Ending::BenchFailed => Some("the bench failed"),
            Ending::Complete | Ending::FirstFailure => None,
        };
        self.reason = doubt.or(cut_short.map(String::from)).or_else(|| self.tally.doubt());
        self.verdict = if self.reason.is_some() { Verdict::Unknown } else { Verdict::Valid };
    }

    /// Writes `report.json`, `index.html`, `junit.xml`, `summary.md` and `latency.hlog` into a folder, and returns the
    /// page's path.
    ///
    /// # Errors
    /// If the folder cannot be written, or has a file by one of these names that ruckus did not write.
    pub fn write(&self, folder: impl AsRef<Path>) -> io::Result<PathBuf> {
        let script = page::script!("dom", "format", "plot", "latency", "campaign");
        let files: [(_, &[u8]); 5] = [
            (DATA, &Report::Campaign(self).into_json()),
            (HISTOGRAMS, &self.tally.latency.to_log(self.tally.simulated_nanos)),
            (JUNIT, &page::render(&junit::Suite::new(self))),
            (SUMMARY, &page::render(&Summary { report: self })),
            (PAGE, &page::render(&CampaignPage { report: self, tally: &self.tally, script })),
        ];
        write_report(folder.as_ref(), &files)
    }

    /// Reads the `report.json` in a folder.
    ///
    /// # Errors
    /// If it is not a campaign's report in this version of the format. The message names the file and the cause.
    pub fn read(folder: impl AsRef<Path>) -> Result<CampaignReport, String> {
        document::read(folder.as_ref(), document::CAMPAIGN)
    }

    /// What `run --json` and `merge --json` print for the report in `folder`.
    pub fn to_json(&self, folder: &Path) -> Value {
        let tally = &self.tally;
        let path =
            |parts: &[&str]| parts.iter().fold(folder.to_owned(), |path, part| path.join(part)).display().to_string();
        let failure = |it: &Failure| {
            json!({
                "kind": it.kind, "cause": it.cause, "runs": it.runs, "first_run": it.first_run, "seed": it.seed,
                "explanation": it.explanation, "story": it.story, "outside_claims": it.outside_claims,
                "faults": it.faults, "operations": it.operations, "replay": it.replay,
                "case": path(&[&it.folder, CASE]), "history": path(&[&it.folder, HISTORY]),
                "report": path(&[&it.folder, PAGE]),
            })
        };
        let by_outcome = |pick: fn(&crate::history::Counts) -> usize| {
            tally.operations.iter().map(|(f, counts)| (f, pick(counts))).collect::<BTreeMap<_, _>>()
        };
        let mut json = json!({
            "workload": self.settings.workload, "bug": self.settings.bug, "seed": self.settings.seed,
            "verdict": self.verdict_name(), "ending": self.ending, "runs": tally.runs, "digest": tally.digest,
            "simulated_seconds": tally.simulated_nanos as f64 / 1e9, "wall_seconds": self.wall_seconds,
            "ok": by_outcome(|it| it.ok), "fail": by_outcome(|it| it.fail), "info": by_outcome(|it| it.info),
            "messages": tally.messages, "faults": tally.faults, "labels": tally.labels,
            "report": path(&[PAGE]), "failures": self.failures.iter().map(failure).collect::<Vec<_>>(),
            "cases": self.cases, "notes": self.notes,
        });
        if let Some(reason) = &self.reason {
            json["reason"] = reason.as_str().into();
        }
        json
    }

    /// `valid`, `invalid`, `unknown`, or `error` if the bench failed.
    fn verdict_name(&self) -> String {
        if self.ending == Ending::BenchFailed { "error".into() } else { self.verdict.to_string() }
    }

    /// The result in a sentence or two.
    fn headline(&self) -> String {
        let runs = text::counted(self.tally.runs, "run");
        let failed = self.failures.iter().map(|failure| failure.runs).fold(0, u64::saturating_add);
        let cases = self.cases.iter().filter(|case| case.verdict == Verdict::Invalid).count();
        let reason = self.reason.as_deref().unwrap_or("no reason was given");
        let mut sentences = Vec::new();
        if cases > 0 {
            sentences.push(format!(
                "{} of {} failed.",
                text::count(cases),
                text::counted(self.cases.len(), "saved case")
            ));
        }
        if failed > 0 {
            let causes = text::counted(self.failures.len(), "cause");
            sentences.push(match self.ending {
                Ending::FirstFailure if failed == 1 => format!("Stopped at the first failure, after {runs}."),
                _ => format!("{} of {runs} failed, from {causes}.", text::count(failed)),
            });
        }
        sentences.extend(match (self.ending, self.verdict) {
            (Ending::BenchFailed, _) => Some(format!("The bench failed after {runs}: {reason}")),
            (_, Verdict::Unknown) => Some(format!("Undecided after {runs}: {reason}.")),
            (_, Verdict::Valid) => Some(format!("Every property held in {runs}.")),
            (Ending::Interrupted, _) => Some("The campaign was interrupted.".into()),
            _ => None,
        });
        sentences.join(" ")
    }

    /// How long the runs lasted and how long they took.
    fn times(&self) -> String {
        let wall = text::duration((self.wall_seconds * 1e9) as u64);
        let clock = if self.settings.real { "of real time" } else { "simulated" };
        format!("{} {clock} in {wall}", text::duration(self.tally.simulated_nanos))
    }

    /// Faults by kind, with the kinds that were allowed and never fired.
    fn fault_bars(&self) -> Vec<Bar<'_>> {
        let silent = self.settings.faults.iter().filter(|kind| !self.tally.faults.contains_key(*kind));
        page::bars(self.tally.faults.iter().chain(silent.map(|kind| (kind, &0))))
    }

    fn cases_worst_first(&self) -> Vec<&CaseResult> {
        let mut cases: Vec<_> = self.cases.iter().collect();
        cases.sort_by_key(|case| (case.verdict == Verdict::Valid, case.notes.is_empty()));
        cases
    }

    fn per_unit(&self, messages: u64) -> String {
        self.tally.per_unit(messages).map_or("–".into(), text::three_digits)
    }
}

impl Failure {
    /// How often it happened and how small it became.
    fn size(&self) -> String {
        let (faults, operations) = (text::counted(self.faults, "fault"), text::counted(self.operations, "operation"));
        format!("{}; shown with seed {}, {faults} and {operations}", text::counted(self.runs, "run"), self.seed)
    }

    fn title(&self) -> String {
        let repeats = self.cause.is_empty() || self.cause == self.kind;
        if repeats { self.kind.clone() } else { format!("{}: {}", self.kind, text::clip(&self.cause, 200)) }
    }
}

#[derive(Template)]
#[template(path = "campaign.html", config = "src/report/askama.toml")]
struct CampaignPage<'a> {
    report: &'a CampaignReport,
    tally: &'a Tally,
    script: String,
}

#[derive(Template)]
#[template(path = "summary.md", config = "src/report/askama.toml")]
struct Summary<'a> {
    report: &'a CampaignReport,
}
