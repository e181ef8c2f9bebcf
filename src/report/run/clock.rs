//! Where each event is drawn. File order is the truth, so the axis never runs against it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::{History, Moment, Operation};
use crate::report::text;
use crate::trace::Trace;

/// What a timeline's numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Axis {
    /// Simulated nanoseconds since the run began.
    Simulated,
    /// Real nanoseconds since the history began.
    Recorded,
    /// Lines of the file, since the history has no usable times.
    Lines,
    /// Events counted from 1, since the history has no usable times and its events share lines.
    Events,
}

impl Axis {
    pub(super) fn is_time(self) -> bool {
        matches!(self, Axis::Simulated | Axis::Recorded)
    }
}

pub(super) struct Clock {
    pub(super) axis: Axis,
    pub(super) end: u64,
    /// By position.
    places: Vec<u64>,
    /// How many events have no time, or one before an earlier event's.
    moved: usize,
    /// Whether latency can be measured at all.
    pub(super) timed: bool,
}

impl Clock {
    pub(super) fn new(history: &History, trace: Option<&Trace>, simulated: bool) -> Clock {
        let clients = history.operations().flat_map(|operation| [Some(operation.invoked()), operation.completed()]);
        let clients = clients.flatten();
        let moments = clients.clone().chain(history.markers().iter().map(|marker| marker.at));
        let mut times = vec![None; moments.clone().map(|at| at.position + 1).max().unwrap_or(0)];
        let mut lines = vec![0; times.len()];
        moments.for_each(|at| (times[at.position], lines[at.position]) = (at.time, at.line as u64));

        let from_zero = simulated || trace.is_some();
        let origin = times.iter().flatten().next().filter(|_| !from_zero).copied().unwrap_or(0);
        let mut latest = origin;
        let mut places = Vec::with_capacity(times.len());
        for time in &times {
            latest = latest.max(time.unwrap_or(0));
            places.push(latest - origin);
        }
        let events = clients.clone().count();
        let moved = clients.clone().filter(|at| at.time != Some(places[at.position] + origin)).count();
        let end = (latest - origin).max(trace.map_or(0, |trace| trace.end));
        let timed = end > 0 && clients.clone().any(|at| at.time.is_some());
        // Clients' clocks often disagree a little. When most events would have to move, the times say nothing.
        if from_zero && times.is_empty() || timed && moved * 2 <= events {
            let axis = if simulated { Axis::Simulated } else { Axis::Recorded };
            return Clock { axis, end, places, moved, timed };
        }
        let (axis, places) = match lines.is_sorted_by(|a, b| a < b) {
            true => (Axis::Lines, lines),
            false => (Axis::Events, (1..=times.len() as u64).collect()),
        };
        Clock { axis, end: places.last().map_or(0, |last| last + 1), places, moved, timed }
    }

    pub(super) fn place(&self, at: Moment) -> u64 {
        self.places[at.position]
    }

    /// From the invocation to the completion, or to the end if there is none.
    pub(super) fn span(&self, operation: &Operation) -> (u64, u64) {
        (self.place(operation.invoked()), operation.completed().map_or(self.end, |at| self.place(at)))
    }

    /// The recorded latency, or the time from the invocation to the end if there is no completion.
    pub(super) fn latency(&self, operation: &Operation) -> Option<u64> {
        let invoked = operation.invoked();
        match operation.completed() {
            _ if !self.timed => None,
            Some(completed) => completed.time?.checked_sub(invoked.time?),
            None => self.axis.is_time().then(|| self.end - self.place(invoked)),
        }
    }

    pub(super) fn note(&self) -> Option<String> {
        let moved = text::counted(self.moved, "event");
        let how = if self.axis.is_time() { "They are drawn in file order" } else { "The axis is the order of events" };
        (self.timed && self.moved > 0).then(|| format!("Times are missing or go backwards at {moved}. {how}."))
    }
}
