//! Counts, latency and throughput, over the whole history however long it is.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use crate::history::{Counts, EventKind, History};
use crate::report::latency::Latencies;
use crate::report::text;

/// About one for every three pixels of a chart.
const SLICES: usize = 240;
/// Real histories have a handful. The rarest of any more share one name, so that the page stays small.
const MAX_NAMES: usize = 12;
const OTHERS: &str = "(others)";

/// The axis cut into equal slices, for each operation and outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Activity(Vec<Series>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Series {
    f: String,
    outcome: EventKind,
    /// How many operations ended in each slice.
    ended: Vec<u32>,
    /// The median and the greatest latency of those that began in each slice.
    latency: Vec<Option<(u64, u64)>>,
}

pub(super) fn measure(
    history: &History,
    clock: &Clock,
    faults: bool,
) -> (BTreeMap<String, Counts>, Latencies, Activity) {
    let mut common: Vec<_> = history.counts().into_iter().collect();
    common.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.all()));
    let names: BTreeMap<_, _> = common.iter().take(MAX_NAMES).map(|(f, _)| (f.as_str(), text::clip(f, 100))).collect();

    let slice = |place: u64| ((u128::from(place) * SLICES as u128) / (u128::from(clock.end) + 1)) as usize;
    let mut latencies = Latencies::default();
    let mut slices = BTreeMap::new();
    for operation in history.operations() {
        let (f, outcome) = (names.get(operation.f()).map_or(OTHERS, |name| name), operation.outcome());
        let (ended, began) = slices.entry((f, outcome)).or_insert_with(|| (vec![0; SLICES], vec![Vec::new(); SLICES]));
        let (start, end) = clock.span(&operation);
        ended[slice(end)] += 1;
        if let Some(nanos) = clock.latency(&operation) {
            began[slice(start)].push(nanos);
            latencies.entry(f, outcome, faults).record(nanos);
        }
    }

    let mut counts = BTreeMap::<String, Counts>::new();
    let mut series = Vec::new();
    for ((f, outcome), (ended, began)) in slices {
        let total = ended.iter().map(|&count| count as usize).sum();
        counts.entry(f.to_owned()).or_default().add(outcome, total);
        series.push(Series {
            f: f.to_owned(),
            outcome,
            ended,
            latency: began.into_iter().map(median_and_max).collect(),
        });
    }
    (counts, latencies, Activity(series))
}

fn median_and_max(mut nanos: Vec<u64>) -> Option<(u64, u64)> {
    let max = *nanos.iter().max()?;
    let middle = (nanos.len() - 1) / 2;
    Some((*nanos.select_nth_unstable(middle).1, max))
}
