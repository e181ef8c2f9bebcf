//! What a campaign was asked to do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Everything that decides a campaign's result. What does not, such as `--jobs` and paths, has no place here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The workload's name.
    pub workload: String,
    /// The planted bug that was on.
    pub bug: Option<String>,
    /// The seed that every run's seed comes from.
    pub seed: u64,
    /// The cluster's size, unless each run drew its own.
    pub nodes: Option<usize>,
    /// When the whole campaign, over all its shards, ends.
    pub budget: Budget,
    /// The fault kinds that runs could draw.
    pub faults: Vec<String>,
    /// The part of the campaign that this is, if it is not the whole.
    pub shard: Option<Shard>,
    /// Whether it went on after a failure.
    pub keep_going: bool,
    /// Whether it ran on real sockets and in real time.
    pub real: bool,
    /// Further options by name. `merge` and `compare` require them to be equal.
    pub options: BTreeMap<String, String>,
}

/// When a campaign ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Budget {
    /// After this many runs.
    Runs(u64),
    /// After this many real seconds.
    Seconds(f64),
}

impl Default for Budget {
    fn default() -> Self {
        Budget::Runs(0)
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Budget::Runs(runs) => write!(out, "--runs {runs}"),
            Budget::Seconds(seconds) => write!(out, "--time {seconds}s"),
        }
    }
}

/// `--shard I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// From 1 to `count`.
    pub index: u32,
    /// How many shards the campaign has.
    pub count: u32,
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

impl Settings {
    /// The workload, with its bug and shard.
    pub(super) fn title(&self) -> String {
        let bug = self.bug.as_ref().map(|bug| format!(" --bug {bug}")).unwrap_or_default();
        let shard = self.shard.map(|shard| format!(" --shard {shard}")).unwrap_or_default();
        format!("{}{bug}{shard}", self.workload)
    }

    /// Each setting's name and value, in words.
    pub(super) fn list(&self) -> Vec<(&str, String)> {
        let none = || "none".to_owned();
        let yes_or_no = |yes| if yes { "yes" } else { "no" }.to_owned();
        let faults: Vec<_> = BTreeSet::from_iter(&self.faults).into_iter().cloned().collect();
        let fixed = [
            ("workload", self.workload.clone()),
            ("bug", self.bug.clone().unwrap_or_else(none)),
            ("seed", self.seed.to_string()),
            ("nodes", self.nodes.map_or("drawn by each run".into(), |nodes| nodes.to_string())),
            ("length", self.budget.to_string()),
            ("faults", if faults.is_empty() { none() } else { faults.join(", ") }),
            ("shard", self.shard.map_or_else(none, |shard| shard.to_string())),
            ("keep going", yes_or_no(self.keep_going)),
            ("real", yes_or_no(self.real)),
        ];
        fixed.into_iter().chain(self.options.iter().map(|(name, value)| (name.as_str(), value.clone()))).collect()
    }

    /// How the two differ, besides in the `ignored` settings: `seed: 1 against 2; …`.
    pub(super) fn differences(&self, other: &Settings, ignored: &[&str]) -> Option<String> {
        let [ours, theirs] = [self, other].map(|settings| BTreeMap::from_iter(settings.list()));
        let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).filter(|name| !ignored.contains(name)).collect();
        let difference = |name: &&str| {
            let [ours, theirs] = [&ours, &theirs].map(|values| values.get(name).map_or("unset", String::as_str));
            (ours != theirs).then(|| format!("{name}: {ours} against {theirs}"))
        };
        let differences: Vec<_> = names.into_iter().filter_map(difference).collect();
        (!differences.is_empty()).then(|| differences.join("; "))
    }
}
