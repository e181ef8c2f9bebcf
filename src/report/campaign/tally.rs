//! The sum of many runs. It is the same in whatever order, and in whatever groups, they are added.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::{Counts, EventKind};
use crate::report::Digest;
use crate::report::latency::{Distribution, Latencies};

/// What one run adds to a [`Tally`].
#[derive(Clone, Copy, Debug, Default)]
pub struct RunTally<'a> {
    /// The lane that it ran in. Runs of one lane may depend on each other; lanes must not.
    pub lane: u32,
    /// How long it ran, by its own clock.
    pub simulated_nanos: u64,
    /// Its digest.
    pub digest: u64,
    /// Every operation. The counts by outcome come from these.
    pub operations: &'a [Sample<'a>],
    /// Messages sent, by kind.
    pub messages: &'a [(&'a str, u64)],
    /// Faults that fired, by kind. The run counts as having had faults if any did.
    pub faults: &'a [(&'a str, u64)],
    /// How often each `sometimes!` label was reached; 0 for one that was not.
    pub labels: &'a [(&'a str, u64)],
}

/// One operation of a run.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// Its name.
    pub f: &'a str,
    /// `Ok`, `Fail`, or `Info` if it timed out or never completed.
    pub outcome: EventKind,
    /// From its invocation to its completion, or to the end of the run if it has none.
    pub nanos: u64,
}

/// Counts and latencies, summed over runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many runs were added.
    pub runs: u64,
    /// In how many of them a fault fired.
    pub runs_with_faults: u64,
    /// Their lengths by their own clocks.
    pub simulated_nanos: u64,
    /// The wrapping sum of their digests.
    pub digest: Digest,
    /// How the operations ended, by name.
    pub operations: BTreeMap<String, Counts>,
    /// Messages sent, by kind.
    pub messages: BTreeMap<String, u64>,
    /// Faults that fired, by kind.
    pub faults: BTreeMap<String, u64>,
    /// How often each `sometimes!` label was reached.
    pub labels: BTreeMap<String, u64>,
    pub(super) latency: Latencies,
    /// By lane number. How much the lanes differ tells `compare` how much is noise.
    pub(super) lanes: BTreeMap<u32, Lane>,
}

/// The runs of one lane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Lane {
    pub(super) messages: u64,
    pub(super) operations: BTreeMap<String, LaneOperations>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct LaneOperations {
    pub(super) invoked: u64,
    /// The latency of those that succeeded, to one significant digit.
    pub(super) ok: Distribution<1>,
}

impl Tally {
    /// Adds one run. It allocates only for a name that it has not seen.
    pub fn add_run(&mut self, run: RunTally) {
        let faults = run.faults.iter().any(|&(_, count)| count > 0);
        self.runs += 1;
        self.runs_with_faults += u64::from(faults);
        add(&mut self.simulated_nanos, run.simulated_nanos);
        self.digest.0 = self.digest.0.wrapping_add(run.digest);
        add_all(&mut self.messages, run.messages.iter().copied());
        add_all(&mut self.faults, run.faults.iter().copied());
        add_all(&mut self.labels, run.labels.iter().copied());
        let lane = self.lanes.entry(run.lane).or_default();
        run.messages.iter().for_each(|&(_, count)| add(&mut lane.messages, count));
        for &Sample { f, outcome, nanos } in run.operations {
            update(&mut self.operations, f, |counts| counts.add(outcome, 1));
            self.latency.entry(f, outcome, faults).record(nanos);
            update(&mut lane.operations, f, |operations| {
                operations.invoked += 1;
                if outcome == EventKind::Ok {
                    operations.ok.record(nanos);
                }
            });
        }
    }

    /// Adds all the runs of another tally.
    pub fn merge(&mut self, other: &Tally) {
        add(&mut self.runs, other.runs);
        add(&mut self.runs_with_faults, other.runs_with_faults);
        add(&mut self.simulated_nanos, other.simulated_nanos);
        self.digest.0 = self.digest.0.wrapping_add(other.digest.0);
        let sums = [&mut self.messages, &mut self.faults, &mut self.labels];
        for (sums, counts) in sums.into_iter().zip([&other.messages, &other.faults, &other.labels]) {
            add_all(sums, counts.iter().map(|(name, &count)| (name.as_str(), count)));
        }
        other.operations.iter().for_each(|(f, counts)| update(&mut self.operations, f, |sum| sum.merge(counts)));
        self.latency.merge(&other.latency);
        for (&number, theirs) in &other.lanes {
            let lane = self.lanes.entry(number).or_default();
            add(&mut lane.messages, theirs.messages);
            for (f, theirs) in &theirs.operations {
                update(&mut lane.operations, f, |operations| {
                    add(&mut operations.invoked, theirs.invoked);
                    operations.ok.merge(&theirs.ok);
                });
            }
        }
    }

    /// Why these runs show nothing even though none failed: there were none, or some operation never succeeded.
    pub fn doubt(&self) -> Option<String> {
        let never: Vec<_> = self.operations.iter().filter(|(_, counts)| counts.ok == 0).map(|(f, _)| &**f).collect();
        match () {
            _ if self.runs == 0 => Some("no run finished".into()),
            _ if self.operations.is_empty() => Some("no operation was invoked".into()),
            _ => (!never.is_empty()).then(|| format!("no {} ever succeeded", never.join(" or "))),
        }
    }

    /// What messages are divided by: a lock's cost is per entry, and anything else's per successful operation.
    pub(super) fn unit(&self) -> &'static str {
        if self.operations.contains_key("acquire") { "acquire" } else { "operation" }
    }

    /// A count of messages per [`unit`](Self::unit), if any succeeded.
    pub(super) fn per_unit(&self, messages: u64) -> Option<f64> {
        let units = self.operations.iter().filter(|(f, _)| is_unit(self.unit(), f));
        let units: f64 = units.map(|(_, counts)| counts.ok as f64).sum();
        (units > 0.0).then(|| messages as f64 / units)
    }

    pub(super) fn all_messages(&self) -> u64 {
        self.messages.values().copied().fold(0, u64::saturating_add)
    }

    pub(super) fn all_faults(&self) -> u64 {
        self.faults.values().copied().fold(0, u64::saturating_add)
    }

    pub(super) fn all_operations(&self) -> usize {
        self.operations.values().map(Counts::all).fold(0, usize::saturating_add)
    }

    pub(super) fn unreached(&self) -> Vec<&str> {
        self.labels.iter().filter(|(_, hits)| **hits == 0).map(|(label, _)| label.as_str()).collect()
    }
}

pub(super) fn is_unit(unit: &str, f: &str) -> bool {
    unit == "operation" || unit == f
}

fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}

fn add_all<'a>(sums: &mut BTreeMap<String, u64>, counts: impl Iterator<Item = (&'a str, u64)>) {
    counts.for_each(|(name, count)| update(sums, name, |sum| add(sum, count)));
}

/// `entry().or_default()` without a `String` for each lookup.
fn update<T: Default>(map: &mut BTreeMap<String, T>, name: &str, change: impl FnOnce(&mut T)) {
    match map.get_mut(name) {
        Some(value) => change(value),
        None => change(map.entry(name.to_owned()).or_default()),
    }
}
