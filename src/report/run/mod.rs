//! The report of one history.

mod activity;
mod clock;
mod holds;
mod lanes;
mod nemesis;
mod timeline;
mod window;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::{self, Digest, Report};
use super::folder::{DATA, HISTOGRAMS, PAGE, write_report};
use super::latency::Latencies;
use super::{page, text};
use crate::check::{Outcome, Verdict};
use crate::history::{Counts, History};
use crate::trace::Trace;
use activity::Activity;
use clock::Clock;
use timeline::Timeline;

/// A witness is meant to be read; past this many operations the rest are only counted.
const MAX_WITNESS: usize = 200;
/// The most characters of an explanation or a note, and the most lines of a story.
const MAX_EXPLANATION: usize = 10_000;
const MAX_STORY: usize = 500;

/// What was found out about a history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Description {
    /// The workload or the file.
    pub title: String,
    /// The model that the history was checked against.
    pub model: String,
    /// Whether every property held.
    pub verdict: Verdict,
    /// The kind of failure, such as `exclusion` or `liveness`.
    pub kind: Option<String>,
    /// Why the verdict is invalid or unknown; empty if it is valid.
    pub explanation: String,
    /// The operations that show the failure, by [`Operation::index`](crate::history::Operation::index).
    pub witness: Vec<usize>,
    /// What led to the failure, in time order.
    pub story: Vec<String>,
    /// The command that gives this result again.
    pub replay: Option<String>,
    /// The run's seed. A report that has one owns the `case.json` and `history.jsonl` beside it.
    pub seed: Option<u64>,
    /// The run's digest.
    pub digest: Option<Digest>,
    /// Whether the times are simulated.
    pub simulated: bool,
    /// What else the reader should know.
    pub notes: Vec<String>,
}

impl Description {
    /// What the checker found. Set the other fields, or replace these, before [`RunReport::new`].
    pub fn new(title: impl Into<String>, outcome: &Outcome) -> Description {
        let witness = outcome.witness.as_ref();
        let explanation = witness.map(|witness| &witness.explanation).or(outcome.reason.as_ref());
        Description {
            model: outcome.model.clone(),
            explanation: explanation.cloned().unwrap_or_default(),
            witness: witness.iter().flat_map(|witness| &witness.operations).map(|operation| operation.index).collect(),
            notes: outcome.notes.clone(),
            ..Description::unchecked(title, outcome.verdict)
        }
    }

    /// A verdict that did not come from the checker, such as that of a run which aborted.
    pub fn unchecked(title: impl Into<String>, verdict: Verdict) -> Description {
        Description {
            title: title.into(),
            model: String::new(),
            verdict,
            kind: None,
            explanation: String::new(),
            witness: Vec::new(),
            story: Vec::new(),
            replay: None,
            seed: None,
            digest: None,
            simulated: false,
            notes: Vec::new(),
        }
    }

    /// Keeps the page small whatever the description holds.
    fn trim(&mut self, operations: usize) {
        self.witness.retain(|&index| index < operations);
        self.witness.sort_unstable();
        self.witness.dedup();
        if self.witness.len() > MAX_WITNESS {
            let all = text::count(self.witness.len());
            self.notes.push(format!("The witness has {all} operations. The last {MAX_WITNESS} are marked."));
            self.witness.drain(..self.witness.len() - MAX_WITNESS);
        }
        for lines in [&mut self.story, &mut self.notes] {
            if lines.len() > MAX_STORY {
                let left_out = lines.len() - MAX_STORY;
                lines.splice(MAX_STORY / 2..MAX_STORY / 2 + left_out, [format!("… {left_out} more …")]);
            }
            lines.iter_mut().for_each(|line| *line = text::clip(line, MAX_EXPLANATION / 10).into_owned());
        }
        self.explanation = text::clip(&self.explanation, MAX_EXPLANATION).into_owned();
    }
}

/// One history with its verdict, timeline and latencies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunReport {
    #[serde(flatten)]
    pub(super) description: Description,
    /// How the operations ended, by name.
    counts: BTreeMap<String, Counts>,
    /// Empty if the history has no usable times.
    latency: Latencies,
    activity: Activity,
    timeline: Timeline,
}

impl RunReport {
    /// The report of a history and what the checker made of it.
    pub fn of(title: impl Into<String>, history: &History, outcome: &Outcome) -> RunReport {
        RunReport::new(history, None, Description::new(title, outcome))
    }

    /// The report of a history, with the faults, messages and log lines around it if they were traced.
    pub fn new(history: &History, trace: Option<&Trace>, mut description: Description) -> RunReport {
        description.trim(history.operations().len());
        let clock = Clock::new(history, trace, description.simulated);
        let untraced = trace.is_none().then(|| nemesis::trace(history, &clock));
        let trace = trace.or(untraced.as_ref()).expect("one of the two is there");
        let (counts, latency, activity) = activity::measure(history, &clock, !trace.faults.is_empty());
        let spent = timeline::page_bytes(&(&description, &description, &counts, &latency, &activity));
        let timeline = Timeline::new(history, trace, &clock, &description, spent);
        description.notes.extend(clock.note().into_iter().chain(timeline.notes(history, trace)));
        RunReport { description, counts, latency, activity, timeline }
    }

    /// Writes `report.json`, `index.html` and `latency.hlog` into a folder, and returns the page's path.
    ///
    /// # Errors
    /// If the folder cannot be written, or has a file by one of these names that ruckus did not write.
    pub fn write(&self, folder: impl AsRef<Path>) -> io::Result<PathBuf> {
        let script = page::script!(
            "dom", "format", "plot", "latency", "scene", "activity", "view", "paint", "backdrop", "lanes", "messages",
            "overview", "details", "timeline", "controls", "run"
        );
        let page = page::render(&RunPage { report: self, about: &self.description, script });
        let (data, log) = (Report::Run(self).into_json(), self.latency.to_log(self.timeline.end));
        write_report(folder.as_ref(), &[(DATA, &data), (HISTOGRAMS, &log), (PAGE, &page)])
    }

    pub(super) fn read(folder: &Path) -> Result<RunReport, String> {
        let report: RunReport = document::read(folder, document::RUN)?;
        let damaged =
            || format!("{}: the report is damaged: its timeline does not add up", folder.join(DATA).display());
        report.timeline.is_consistent().then_some(report).ok_or_else(damaged)
    }

    fn operations(&self) -> usize {
        self.counts.values().map(Counts::all).fold(0, usize::saturating_add)
    }
}

#[derive(Template)]
#[template(path = "run.html", config = "src/report/askama.toml")]
struct RunPage<'a> {
    report: &'a RunReport,
    about: &'a Description,
    script: String,
}
