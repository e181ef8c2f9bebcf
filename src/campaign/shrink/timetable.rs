//! Faults that withhold each TCP message until the time at which it arrived in one run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::sim::case::{Case, Effect, Fault, FaultKind, When, Who};
use crate::trace::{Message, Trace};

/// A sender and a receiver.
type Way = (Who, Who);

#[derive(Clone, Default)]
pub(super) struct Timetable(Vec<(Way, Range<u64>)>);

impl Timetable {
    /// Closes each way from one of the `arrivals` to the next, but for `slack` after each in case its message is late.
    pub fn new<'a>(trace: &Trace, arrivals: impl Iterator<Item = (&'a Message, u64)>, slack: u64) -> Self {
        let mut closing_times = BTreeMap::new();
        let entry = |(message, time): (&Message, u64)| {
            let way = way_of(trace, message);
            let start = closing_times.insert(way, time + slack).unwrap_or(0);
            (start < time && way.0 != way.1).then_some((way, start..time))
        };
        Timetable(arrivals.filter_map(entry).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn added_to(&self, case: &Case) -> Case {
        let mut case = case.clone();
        case.faults.extend(self.0.iter().map(|&((from, to), ref times)| Fault {
            when: When::At(times.start),
            effect: Effect::Withhold { from, to },
            lasts: times.end - times.start,
        }));
        case
    }

    /// Also closes every way to and from `host`, or without one every way.
    pub fn silence(&mut self, host: Option<Who>, times: Range<u64>) {
        let is_hit = |&(from, to): &Way| host.is_none_or(|host| host == from || host == to);
        let ways: BTreeSet<Way> = self.0.iter().map(|&(way, _)| way).filter(is_hit).collect();
        self.0.extend(ways.into_iter().map(|way| (way, times.clone())));
    }

    /// Drops the entries that cannot have withheld anything in this run.
    pub fn keep_used(&mut self, trace: &Trace) {
        let held = trace.messages.iter().filter(|message| message.held);
        let held: Vec<_> = held.map(|it| (way_of(trace, it), it.sent + 1..=it.received.unwrap_or(u64::MAX))).collect();
        self.0.retain(|(way, times)| held.iter().any(|(taken, flight)| taken == way && flight.contains(&times.end)));
    }
}

fn way_of(trace: &Trace, message: &Message) -> Way {
    let name = |host: usize| trace.hosts[host].parse().expect("a run names its hosts as cases do");
    (name(message.from), name(message.to))
}

/// Each message that arrived, and when it did.
pub(super) fn arrivals(trace: &Trace) -> impl Iterator<Item = (&Message, u64)> {
    trace.messages.iter().filter_map(|message| Some((message, message.received?)))
}

/// As [`arrivals`], but what came during a pause arrives at its end.
pub(super) fn readings(trace: &Trace) -> impl Iterator<Item = (&Message, u64)> {
    let pauses: Vec<_> = trace.faults.iter().filter(|span| span.kind == FaultKind::Pause.name()).collect();
    arrivals(trace).map(move |(message, time)| {
        let own = pauses.iter().filter(|pause| pause.hosts == [message.to]);
        (message, own.fold(time, |time, pause| if (pause.start..pause.end).contains(&time) { pause.end } else { time }))
    })
}
