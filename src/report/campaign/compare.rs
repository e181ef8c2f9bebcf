//! What changed between two campaigns with the same settings.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io;
use std::path::{Component, Path, PathBuf};

use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::metric::{self, Judgement, MIN_LANES, Metric};
use super::{CampaignReport, Ending, Failure, Settings};
use crate::check::Verdict;
use crate::report::document::Report;
use crate::report::folder::{DATA, PAGE, SUMMARY, write_report};
use crate::report::latency::Latencies;
use crate::report::{page, text};

/// Two campaigns side by side.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Comparison {
    /// `invalid` if there is a new failure or a worse figure, `unknown` if the new campaign is undecided.
    pub(crate) verdict: Verdict,
    old: Side,
    new: Side,
    /// The failures that only the new campaign has.
    new_failures: Vec<Failure>,
    /// Those that only the old one has.
    fixed_failures: Vec<Failure>,
    /// Those that both have, as the new one found them.
    remaining_failures: Vec<Failure>,
    metrics: Vec<Metric>,
    notes: Vec<String>,
}

/// One of the two campaigns.
#[derive(Debug, Serialize, JsonSchema)]
struct Side {
    /// The folder with its report.
    folder: String,
    settings: Settings,
    verdict: Verdict,
    runs: u64,
    /// Messages by kind, per successful acquire for a lock and per successful operation otherwise.
    messages: BTreeMap<String, f64>,
    /// Runs with and without faults together.
    latency: Latencies,
}

impl Side {
    fn new(folder: &Path, report: &CampaignReport) -> Side {
        let CampaignReport { settings, verdict, tally, .. } = report;
        let each = |(kind, &count): (&String, &u64)| Some((kind.clone(), tally.per_unit(count)?));
        Side {
            folder: folder.display().to_string(),
            settings: settings.clone(),
            verdict: *verdict,
            runs: tally.runs,
            messages: tally.messages.iter().filter_map(each).collect(),
            latency: tally.latency.pooled(),
        }
    }
}

impl Comparison {
    /// The error says which report is unreadable, or why the two cannot be compared.
    pub(crate) fn read(old_folder: &Path, new_folder: &Path) -> Result<Comparison, String> {
        let (old, new) = (CampaignReport::read(old_folder)?, CampaignReport::read(new_folder)?);
        if let Some(differences) = old.settings.differences(&new.settings, &["bug", "seed", "keep going"]) {
            let (old, new) = (old_folder.display(), new_folder.display());
            return Err(format!(
                "{old} and {new} are not comparable ({differences}); only the code, --bug, --seed and --keep-going may differ"
            ));
        }
        let mut notes = Vec::new();
        for (name, folder, report) in [("old", old_folder, &old), ("new", new_folder, &new)] {
            let how = match report.ending {
                Ending::Complete => continue,
                Ending::FirstFailure => "stopped at its first failure (--keep-going prevents that)",
                Ending::Interrupted => "was interrupted",
                Ending::BenchFailed => return Err(format!("{}: the bench failed in this campaign", folder.display())),
            };
            notes.push(format!("The {name} campaign {how}, so it may have other failures and no figure is judged."));
        }
        let tallies = [&old.tally, &new.tally];
        if notes.is_empty() && metric::shared_lanes(tallies).len() < MIN_LANES {
            notes.push(format!("No figure is judged: telling a change from noise takes runs in {MIN_LANES} lanes."));
        }
        let (old_side, new_side) = (Side::new(old_folder, &old), Side::new(new_folder, &new));
        let metrics = metric::measure(tallies, [&old_side.latency, &new_side.latency], notes.is_empty());
        if new.verdict == Verdict::Unknown {
            notes.push(format!(
                "The new campaign is undecided: {}.",
                new.reason.as_deref().unwrap_or("no reason given")
            ));
        }

        let (old_failures, new_failures) = (all_failures(&old), all_failures(&new));
        let (_, fixed_failures) = split(old_failures.clone(), &new_failures);
        let (remaining_failures, new_failures) = split(new_failures, &old_failures);
        let verdict = if !new_failures.is_empty() || metrics.iter().any(|metric| metric.judgement == Judgement::Worse) {
            Verdict::Invalid
        } else if new.verdict == Verdict::Unknown || new.ending == Ending::Interrupted {
            Verdict::Unknown
        } else {
            Verdict::Valid
        };
        let (old, new) = (old_side, new_side);
        Ok(Comparison { verdict, old, new, new_failures, fixed_failures, remaining_failures, metrics, notes })
    }

    /// Writes `report.json`, `index.html` and `summary.md`, and returns the page's path.
    pub(crate) fn write(&self, folder: &Path) -> io::Result<PathBuf> {
        let script = page::script!("dom", "format", "plot", "latency", "comparison");
        let links = [&self.old, &self.new].map(|side| relative(folder, Path::new(&side.folder)));
        let files: [(_, &[u8]); 3] = [
            (DATA, &Report::Comparison(self).into_json()),
            (SUMMARY, &page::render(&ComparisonSummary { report: self })),
            (PAGE, &page::render(&ComparisonPage { report: self, links, script })),
        ];
        write_report(folder, &files)
    }

    pub(crate) fn to_json(&self, page: &Path) -> Value {
        json!({
            "workload": self.new.settings.workload, "verdict": self.verdict, "old": self.old.folder, "new": self.new.folder,
            "new_failures": self.new_failures, "fixed_failures": self.fixed_failures,
            "remaining_failures": self.remaining_failures, "metrics": self.metrics, "notes": self.notes,
            "report": page.display().to_string(),
        })
    }

    pub(crate) fn to_text(&self, page: &Path) -> String {
        let side = |(name, side): (&str, &Side)| {
            let result = format!("{}, {}, seed {}", side.verdict, text::counted(side.runs, "run"), side.settings.seed);
            vec![name.to_owned(), side.folder.clone(), side.settings.title(), result]
        };
        let mut rows = vec![["", "old", "new", "change", "threshold", ""].map(String::from).to_vec()];
        for metric in &self.metrics {
            let judgement = metric.judgement.name().to_owned();
            rows.push([metric.name.clone()].into_iter().chain(metric.cells()).chain([judgement]).collect());
        }
        let mut out = text::table(&self.sides().map(side), 4) + "\n" + &text::table(&rows, 1);
        for (state, failures, _) in self.groups() {
            for failure in failures {
                let title = failure.title();
                let _ =
                    write!(out, "\n{state}: {}\n{}", text::printable(&title), text::indented(&failure.explanation, 2));
                if state != "fixed" && !failure.replay.is_empty() {
                    let _ = writeln!(out, "  replay: {}", text::printable(&failure.replay));
                }
            }
        }
        self.notes.iter().for_each(|note| out += &format!("\nnote: {}\n", text::printable(note)));
        let (headline, page) = (self.headline(), page.to_string_lossy());
        out + &format!("\n{}: {}\nreport: {}\n", self.result(), text::printable(&headline), text::printable(&page))
    }

    fn sides(&self) -> [(&'static str, &Side); 2] {
        [("old", &self.old), ("new", &self.new)]
    }

    /// Each list of failures, with its name and the side whose folder it is in.
    fn groups(&self) -> [(&'static str, &[Failure], usize); 3] {
        [("new", &self.new_failures, 1), ("remaining", &self.remaining_failures, 1), ("fixed", &self.fixed_failures, 0)]
    }

    fn result(&self) -> &'static str {
        match self.verdict {
            Verdict::Valid => "no regression",
            Verdict::Invalid => "regression",
            Verdict::Unknown => "undecided",
        }
    }

    fn headline(&self) -> String {
        let failures = self.groups().map(|(state, failures, _)| {
            (!failures.is_empty()).then(|| format!("{}.", text::counted(failures.len(), &format!("{state} failure"))))
        });
        let figures = [(Judgement::Worse, "Worse"), (Judgement::Better, "Better")].map(|(judgement, word)| {
            let names: Vec<_> =
                self.metrics.iter().filter(|it| it.judgement == judgement).map(|it| &*it.name).collect();
            (!names.is_empty()).then(|| format!("{word}: {}.", names.join(", ")))
        });
        let sentences: Vec<_> = failures.into_iter().chain(figures).flatten().collect();
        match (sentences.is_empty(), self.notes.is_empty()) {
            (true, true) => {
                "No failure on either side, and no figure changed beyond its threshold and the noise.".into()
            }
            (true, false) => "No failure on either side.".into(),
            (false, _) => sentences.join(" "),
        }
    }

    /// Each kind of message, with its old and new rate.
    fn messages(&self) -> Vec<(&str, [String; 2])> {
        let kinds: BTreeSet<_> = self.old.messages.keys().chain(self.new.messages.keys()).collect();
        let rates =
            |kind| [&self.old, &self.new].map(|side| text::three_digits(*side.messages.get(kind).unwrap_or(&0.0)));
        kinds.into_iter().map(|kind| (kind.as_str(), rates(kind))).collect()
    }
}

/// The failures of its runs and of its saved cases.
fn all_failures(report: &CampaignReport) -> Vec<Failure> {
    let cases = report.cases.iter().filter(|case| case.verdict == Verdict::Invalid).map(|case| Failure {
        kind: case.kind.clone().unwrap_or_default(),
        cause: format!("saved case {}", Path::new(&case.case).file_name().unwrap_or_default().display()),
        runs: 1,
        explanation: case.explanation.clone(),
        folder: case.folder.clone().unwrap_or_default(),
        ..Failure::default()
    });
    report.failures.iter().cloned().chain(cases).collect()
}

/// The failures that are among `others`, and those that are not.
fn split(failures: Vec<Failure>, others: &[Failure]) -> (Vec<Failure>, Vec<Failure>) {
    let others: BTreeSet<_> = others.iter().map(|failure| (&failure.kind, &failure.cause)).collect();
    failures.into_iter().partition(|failure| others.contains(&(&failure.kind, &failure.cause)))
}

/// The way from one folder to another, so that links survive when their common parent is moved.
fn relative(from: &Path, to: &Path) -> String {
    let [from, to] = [from, to].map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let shared = from.components().zip(to.components()).take_while(|(from, to)| from == to).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect::<PathBuf>().display().to_string()
}

#[derive(Template)]
#[template(path = "comparison.html", config = "src/report/askama.toml")]
struct ComparisonPage<'a> {
    report: &'a Comparison,
    /// The way to the old and to the new report.
    links: [String; 2],
    script: String,
}

#[derive(Template)]
#[template(path = "comparison.md", config = "src/report/askama.toml")]
struct ComparisonSummary<'a> {
    report: &'a Comparison,
}
