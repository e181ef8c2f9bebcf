//! Latency histograms by operation and outcome, and their standard log.

use std::borrow::Cow;
use std::time::Duration;

use hdrhistogram::Histogram;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::folder::SIGNATURE;
use crate::history::{Counts, EventKind};

/// Nanoseconds, kept to `DIGITS` significant digits. Merging is exact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", from = "Stored")]
pub(super) struct Distribution<const DIGITS: u8 = 3> {
    histogram: Histogram<u64>,
    max: u64,
}

/// An HdrHistogram of nanoseconds. `count` and the percentiles are derived from `buckets`.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Stored {
    count: u64,
    p50: u64,
    p90: u64,
    p99: u64,
    p99_9: u64,
    /// The greatest value, exactly.
    max: u64,
    /// The highest value and the count of each bucket that is not empty, in rising order.
    buckets: Vec<(u64, u64)>,
}

impl<const DIGITS: u8> Default for Distribution<DIGITS> {
    fn default() -> Self {
        Distribution { histogram: Histogram::new(DIGITS).expect("at most five digits"), max: 0 }
    }
}

impl<const DIGITS: u8> Distribution<DIGITS> {
    pub(super) fn record(&mut self, nanos: u64) {
        self.record_many(nanos, 1);
    }

    fn record_many(&mut self, nanos: u64, count: u64) {
        // Other readers of the log hold values as signed numbers. This is 146 years.
        let nanos = nanos.min(u64::MAX >> 2);
        self.histogram.record_n(nanos, count).expect("the histogram grows to fit");
        self.max = self.max.max(nanos);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("the histogram grows to fit");
        self.max = self.max.max(other.max);
    }

    pub(super) fn count(&self) -> u64 {
        self.histogram.len()
    }

    /// How many values lie in buckets above that of `nanos`.
    pub(super) fn count_above(&self, nanos: u64) -> u64 {
        self.count().saturating_sub(self.histogram.count_between(0, nanos))
    }

    pub(super) fn percentile(&self, percent: f64) -> u64 {
        self.histogram.value_at_percentile(percent).min(self.max)
    }

    /// p50, p90, p99, p99.9 and the maximum.
    pub(super) fn percentiles(&self) -> [u64; 5] {
        [50.0, 90.0, 99.0, 99.9, 100.0].map(|percent| self.percentile(percent))
    }

    pub(super) fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        self.histogram.iter_recorded().map(|bucket| (bucket.value_iterated_to().min(self.max), bucket.count_at_value()))
    }
}

impl<const DIGITS: u8> From<Distribution<DIGITS>> for Stored {
    fn from(distribution: Distribution<DIGITS>) -> Stored {
        let [p50, p90, p99, p99_9, max] = distribution.percentiles();
        Stored { count: distribution.count(), p50, p90, p99, p99_9, max, buckets: distribution.buckets().collect() }
    }
}

impl<const DIGITS: u8> From<Stored> for Distribution<DIGITS> {
    fn from(stored: Stored) -> Self {
        let mut distribution = Self::default();
        // No run counts this far, and sums of such counts cannot overflow.
        stored.buckets.into_iter().for_each(|(nanos, count)| distribution.record_many(nanos, count.min(1 << 40)));
        distribution
    }
}

impl<const DIGITS: u8> JsonSchema for Distribution<DIGITS> {
    fn schema_name() -> Cow<'static, str> {
        "Distribution".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Stored::json_schema(generator)
    }
}

/// The latency of one kind of operation that ended in one way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Latency {
    pub(super) f: String,
    /// An operation that never completed is `info`, and lasts until its run ends.
    pub(super) outcome: EventKind,
    /// Whether the runs that these operations belong to had faults.
    pub(super) faults: bool,
    pub(super) nanos: Distribution,
}

impl Latency {
    pub(super) fn outcome_name(&self) -> &'static str {
        outcome_name(self.outcome)
    }
}

/// An outcome in plain words.
pub(super) fn outcome_name(outcome: EventKind) -> &'static str {
    match outcome {
        EventKind::Ok => "ok",
        EventKind::Fail => "failed",
        EventKind::Info | EventKind::Invoke => "timed out",
    }
}

/// Latencies, sorted by operation, outcome and whether there were faults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<Latency>")]
pub(super) struct Latencies(Vec<Latency>);

impl From<Vec<Latency>> for Latencies {
    fn from(list: Vec<Latency>) -> Self {
        let mut sorted = Latencies::default();
        sorted.merge(&Latencies(list));
        sorted
    }
}

impl Latencies {
    pub(super) fn entry(&mut self, f: &str, outcome: EventKind, faults: bool) -> &mut Distribution {
        let found = self.0.binary_search_by(|row| (&*row.f, row.outcome, row.faults).cmp(&(f, outcome, faults)));
        let place = found.unwrap_or_else(|place| {
            self.0.insert(place, Latency { f: f.to_owned(), outcome, faults, nanos: Distribution::default() });
            place
        });
        &mut self.0[place].nanos
    }

    pub(super) fn merge(&mut self, other: &Latencies) {
        other.0.iter().for_each(|row| self.entry(&row.f, row.outcome, row.faults).merge(&row.nanos));
    }

    pub(super) fn rows(&self) -> &[Latency] {
        &self.0
    }

    /// Runs with and without faults together.
    pub(super) fn pooled(&self) -> Latencies {
        let faults = self.0.iter().any(|row| row.faults);
        self.0.iter().map(|row| Latency { faults, ..row.clone() }).collect::<Vec<_>>().into()
    }

    /// An HdrHistogram interval log: one interval of `span` nanoseconds per row, tagged `F.OUTCOME[.faults]`.
    pub(super) fn to_log(&self, span: u64) -> Vec<u8> {
        const IN_MEMORY: &str = "writing to memory cannot fail";
        let (mut log, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
        let mut writer = IntervalLogWriterBuilder::new()
            .add_comment(&format!("[{SIGNATURE}. Values are nanoseconds; each maximum is in milliseconds.]"))
            .with_max_value_divisor(1e6)
            .begin_log_with(&mut log, &mut serializer)
            .expect(IN_MEMORY);
        for row in &self.0 {
            let f = row.f.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
            let tag = format!("{f}.{}{}", row.outcome, if row.faults { ".faults" } else { "" });
            let (start, span) = (Duration::ZERO, Duration::from_nanos(span));
            // The encoding holds the histogram's capacity, which depends on the order in which it grew.
            let regrown: Distribution = Stored::from(row.nanos.clone()).into();
            writer.write_histogram(&regrown.histogram, start, span, Tag::new(&tag)).expect(IN_MEMORY);
        }
        log
    }
}

impl Counts {
    pub(super) fn add(&mut self, outcome: EventKind, count: usize) {
        let sum = match outcome {
            EventKind::Ok => &mut self.ok,
            EventKind::Fail => &mut self.fail,
            EventKind::Info | EventKind::Invoke => &mut self.info,
        };
        *sum = sum.saturating_add(count);
    }

    pub(super) fn merge(&mut self, other: &Counts) {
        self.add(EventKind::Ok, other.ok);
        self.add(EventKind::Fail, other.fail);
        self.add(EventKind::Info, other.info);
    }

    pub(super) fn all(&self) -> usize {
        self.ok.saturating_add(self.fail).saturating_add(self.info)
    }
}
