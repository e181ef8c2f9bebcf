//! Simulated time, and what is due to happen in it.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::faults::Change;
use super::tcp::EndId;
use super::udp::Datagram;

pub(super) enum Due {
    /// One of tokio's timers on this host.
    Timer(usize),
    /// Something from outside has woken a task on this host.
    Wake(usize),
    Boot(usize),
    /// The oldest segment that this end sent reaches the other.
    Segment(EndId),
    /// This end has been stalled since the given time, unless it has moved again.
    StallLimit(EndId, u64),
    Datagram(Box<Datagram>),
    Fault(Change),
    Deadline,
}

struct Entry {
    /// Time, then order of scheduling.
    key: (u64, u64),
    due: Due,
}

#[derive(Default)]
pub(super) struct Agenda {
    pub now: u64,
    scheduled: u64,
    entries: BinaryHeap<Entry>,
}

impl Agenda {
    pub fn at(&mut self, time: u64, due: Due) {
        self.scheduled += 1;
        self.entries.push(Entry { key: (time.max(self.now), self.scheduled), due });
    }

    pub fn after(&mut self, delay: u64, due: Due) {
        self.at(self.now.saturating_add(delay), due);
    }

    /// Moves time on to the next thing due.
    pub fn advance(&mut self) -> Option<Due> {
        let entry = self.entries.pop()?;
        self.now = entry.key.0;
        Some(entry.due)
    }
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Entry {}
