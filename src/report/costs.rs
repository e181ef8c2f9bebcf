//! What lock workloads cost, side by side.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::document::Report;
use super::folder::{DATA, PAGE, write_report};
use super::{page, text};

/// A figure this near to the best, as a share of it, is taken for a tie.
const TIE: f64 = 0.05;
const HEADS: [&str; 12] = [
    "nodes",
    "load",
    "workload",
    "messages",
    "formula",
    "handover",
    "wait p50",
    "p90",
    "p99",
    "entries/s",
    "fairness",
    "overtaken",
];
const MEANINGS: [(&str, &str); 4] = [
    ("messages", "per entry, less those to oneself and at start-up; the formula's range is beside it"),
    ("handover", "mean message delays from a release until a client that was waiting enters"),
    ("fairness", "Jain's index of the clients' mean waits: 1 if they are equal"),
    ("overtaken", "the most later requests that entered ahead of one"),
];

/// Lock workloads measured without faults, in simulated time.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Costs {
    #[serde(flatten)]
    conditions: Conditions,
    workloads: Vec<Lock>,
    /// By size, then load, then workload.
    rows: Vec<Cost>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Conditions {
    /// The seed of the clients' pauses.
    pub(crate) seed: u64,
    /// What every message takes.
    pub(crate) latency: u64,
    /// The longest that the lock is held.
    pub(crate) hold: u64,
}

/// A workload that was measured.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Lock {
    pub(crate) name: String,
    /// The messages per entry that it declares, in words.
    pub(crate) formula: Option<String>,
    /// The faults that it claims to tolerate.
    pub(crate) faults: Vec<String>,
}

/// How much the lock is wanted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Load {
    /// Requests almost never meet
    Idle,
    /// A tenth of what a lock that hands over in one delay could serve
    Light,
    /// Half of what such a lock could serve
    Busy,
    /// Every client asks again long before its turn can come
    Saturated,
}

impl Load {
    pub(crate) fn name(self) -> &'static str {
        ["idle", "light", "busy", "saturated"][self as usize]
    }

    /// Requests, as a share of what a lock that hands over in one delay could serve.
    pub(crate) fn demand(self) -> f64 {
        [0.002, 0.1, 0.5, 1.0][self as usize]
    }
}

/// One workload at one size and load.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Cost {
    pub(crate) workload: String,
    pub(crate) nodes: usize,
    pub(crate) load: Load,
    /// How many entries the figures come from.
    pub(crate) entries: usize,
    /// Less those to oneself and at start-up.
    pub(crate) messages_per_entry: f64,
    /// The same for each kind of message.
    pub(crate) by_kind: BTreeMap<String, f64>,
    /// The least and greatest value of the workload's formula.
    pub(crate) formula: Option<(usize, usize)>,
    /// The mean of the message delays from a release until a client that was waiting enters. Absent if few waited.
    pub(crate) handover: Option<f64>,
    pub(crate) wait: Waits,
    pub(crate) entries_per_second: f64,
    /// Jain's index of the clients' mean waits: 1 if they are equal.
    pub(crate) fairness: f64,
    /// The most later requests that entered ahead of one.
    pub(crate) most_overtaken: usize,
}

/// From asking for the lock until entering.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Waits {
    pub(crate) p50: u64,
    pub(crate) p90: u64,
    pub(crate) p99: u64,
    pub(crate) max: u64,
}

impl Cost {
    /// Under [`HEADS`].
    fn cells(&self) -> [String; 12] {
        let range = |(least, most)| if least == most { format!("{most}") } else { format!("{least}–{most}") };
        [
            self.nodes.to_string(),
            self.load.name().into(),
            self.workload.clone(),
            text::three_digits(self.messages_per_entry),
            self.formula.map_or("–".into(), range),
            self.handover.map_or("–".into(), |delays| format!("{delays:.1}")),
            text::duration(self.wait.p50),
            text::duration(self.wait.p90),
            text::duration(self.wait.p99),
            text::three_digits(self.entries_per_second),
            format!("{:.2}", self.fairness),
            self.most_overtaken.to_string(),
        ]
    }
}

/// Names those with the least of a figure, and how far behind the next is, unless all of them tie.
fn leaders(rows: &[Cost], best: &str, figure: fn(&Cost) -> f64, show: fn(&Cost) -> String) -> Option<String> {
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by(|one, other| figure(one).total_cmp(&figure(other)));
    let least = figure(rows.first()?);
    let (first, rest) = rows.split_at(rows.partition_point(|row| figure(row) <= least + least.abs() * TIE));
    let (names, next) = (first.iter().map(|row| &*row.workload).collect::<Vec<_>>().join(", "), rest.first()?);
    Some(format!("{best}: {names} ({}; {} has {})", show(first[0]), next.workload, show(next)))
}

impl Costs {
    pub(crate) fn new(conditions: Conditions, workloads: Vec<Lock>, mut rows: Vec<Cost>) -> Self {
        rows.sort_by_key(|row| (row.nodes, row.load));
        Costs { conditions, workloads, rows }
    }

    /// Writes `report.json` and `index.html`, and returns the page's path.
    pub(crate) fn write(&self, folder: &Path) -> io::Result<PathBuf> {
        let page = CostsPage { report: self, script: page::script!("dom", "format", "plot", "costs") };
        write_report(folder, &[(DATA, &Report::Costs(self).into_json()), (PAGE, &page::render(&page))])
    }

    pub(crate) fn to_json(&self, page: &Path) -> Value {
        let mut json = json!(self);
        json["report"] = page.display().to_string().into();
        json
    }

    pub(crate) fn to_text(&self, page: &Path) -> String {
        let mut rows = Vec::new();
        for group in self.groups() {
            rows.push(if rows.is_empty() { HEADS.map(String::from).to_vec() } else { Vec::new() });
            rows.extend(group.iter().map(|row| row.cells().to_vec()));
        }
        let formulas = self.workloads.iter().filter_map(|lock| Some((&*lock.name, lock.formula.as_deref()?)));
        let key: Vec<_> = MEANINGS.into_iter().chain(formulas).map(|(term, is)| vec![term.into(), is.into()]).collect();
        let mut out = format!("{}\n\n{}\n{}", self.setting(), text::table(&rows, 3), text::table(&key, 2));
        for (title, lines) in self.conclusions() {
            out += &format!("\n{title}\n{}", text::indented(&lines.join("\n"), 2));
        }
        out + &format!("\nreport: {}", text::printable(&page.to_string_lossy()))
    }

    fn setting(&self) -> String {
        let Conditions { seed, latency, hold } = self.conditions;
        let [latency, hold] = [latency, hold].map(text::duration);
        format!(
            "No faults, {latency} for each message, the lock held for up to {hold}, a client on each node, seed {seed}"
        )
    }

    /// The rows of each size and load.
    fn groups(&self) -> impl Iterator<Item = &[Cost]> {
        self.rows.chunk_by(|one, other| (one.nodes, one.load) == (other.nodes, other.load))
    }

    /// For each load at the largest size, who is best at what.
    fn conclusions(&self) -> Vec<(String, Vec<String>)> {
        let conclude = |rows: &[Cost]| {
            let messages = |row: &Cost| text::three_digits(row.messages_per_entry);
            let rate = |row: &Cost| format!("{}/s", text::three_digits(row.entries_per_second));
            let lines: Vec<_> = [
                leaders(rows, "fewest messages", |row| row.messages_per_entry, messages),
                leaders(rows, "shortest median wait", |row| row.wait.p50 as f64, |row| text::duration(row.wait.p50)),
                // Under a lesser load the clients set the pace.
                leaders(rows, "most entries", |row| -row.entries_per_second, rate)
                    .filter(|_| rows[0].load == Load::Saturated),
            ]
            .into_iter()
            .flatten()
            .collect();
            (!lines.is_empty()).then(|| (format!("{} nodes, {}", rows[0].nodes, rows[0].load.name()), lines))
        };
        let largest = self.rows.last().map(|row| row.nodes);
        self.groups().filter(|rows| Some(rows[0].nodes) == largest).filter_map(conclude).collect()
    }
}

#[derive(Template)]
#[template(path = "costs.html", config = "src/report/askama.toml")]
struct CostsPage<'a> {
    report: &'a Costs,
    script: String,
}
