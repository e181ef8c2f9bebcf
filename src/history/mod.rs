//! What clients asked and what they were told, in real-time order.
//!
//! ```
//! use ruckus::history::{Event, EventKind, History};
//!
//! let history = History::from_events([
//!     Event::new(0, EventKind::Invoke, "write", 3),
//!     Event::new(0, EventKind::Ok, "write", 3),
//! ])?;
//! assert_eq!(history.counts()["write"].ok, 1);
//! # Ok::<(), ruckus::history::Error>(())
//! ```

mod builder;
mod error;
mod event;
mod operation;
mod read;
mod recorder;
mod tuples;
pub(crate) mod value;

use std::borrow::Borrow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use builder::Builder;
pub use error::Error;
pub use event::{Event, EventKind, Process, write_jsonl};
pub use operation::{Marker, Moment, Operation};
pub use read::ReadOptions;
pub(crate) use read::parse_value;
pub use recorder::{Pending, Recorder};
pub use tuples::Keys;
use value::{ValueId, Values};

/// The position of a completion that never came.
pub(crate) const NEVER: u32 = u32::MAX;

/// Operations, each an invocation paired with its completion, and the faults between them.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// In order of invocation.
    pub(crate) records: Vec<Record>,
    pub(crate) functions: Vec<Function>,
    pub(crate) values: Values,
    /// Whether any operation has a key.
    pub(crate) keyed: bool,
    /// What the reader left out or decided, for the user to see.
    pub(crate) notes: Vec<String>,
    markers: Vec<Marker>,
    /// By position.
    lines: Vec<u32>,
    /// By position; `u64::MAX` where there is none.
    times: Vec<u64>,
}

/// An operation as it is stored. A missing field is nil.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub(crate) invoke: u32,
    pub(crate) complete: u32,
    pub(crate) process: ValueId,
    pub(crate) function: u32,
    pub(crate) key: ValueId,
    pub(crate) input: ValueId,
    pub(crate) output: ValueId,
    node: ValueId,
    error: ValueId,
    pub(crate) outcome: EventKind,
}

impl Record {
    /// What an operation that changes something carries: its completion's value if it succeeded with one,
    /// else its invocation's.
    pub(crate) fn argument(&self) -> ValueId {
        if self.outcome == EventKind::Ok && !self.output.is_nil() { self.output } else { self.input }
    }
}

/// One of the names that operations go by.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) name: Box<str>,
    /// The first operation with this name.
    pub(crate) first: usize,
    pub(crate) counts: Counts,
}

/// How many operations ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    /// Those that succeeded.
    pub ok: usize,
    /// Those that had no effect.
    pub fail: usize,
    /// Those that timed out or never completed.
    pub info: usize,
}

impl History {
    /// Pairs events, owned or borrowed, that are in real-time order. The first is on line 1.
    /// Keys come from [`Event::key`] alone.
    ///
    /// # Errors
    /// If a process completes what it did not invoke, or invokes while it has an operation running.
    pub fn from_events(events: impl IntoIterator<Item = impl Borrow<Event>>) -> Result<History, Error> {
        let events = events.into_iter();
        let mut builder = Builder::default();
        builder.history.reserve(events.size_hint().0);
        for (event, line) in events.zip(1..) {
            builder.push_event(line, event.borrow())?;
        }
        Ok(builder.history)
    }

    fn reserve(&mut self, events: usize) {
        self.records.reserve(events / 2);
        self.lines.reserve(events);
        self.times.reserve(events);
    }

    /// The clients' operations, in order of invocation.
    pub fn operations(&self) -> impl ExactSizeIterator<Item = Operation<'_>> + DoubleEndedIterator + Clone {
        (0..self.records.len()).map(|index| self.operation(index))
    }

    /// The operation with this [`Operation::index`].
    ///
    /// # Panics
    /// If there is none.
    pub fn operation(&self, index: usize) -> Operation<'_> {
        Operation { history: self, record: &self.records[index], index }
    }

    /// The nemesis's events, in order.
    pub fn markers(&self) -> &[Marker] {
        &self.markers
    }

    /// How the operations ended, by name.
    pub fn counts(&self) -> BTreeMap<String, Counts> {
        self.functions.iter().map(|function| (function.name.to_string(), function.counts)).collect()
    }

    pub(crate) fn bytes_held(&self) -> usize {
        self.records.len() * size_of::<Record>() + self.lines.len() * 12 + self.values.bytes_held()
    }

    pub(crate) fn line_at(&self, position: u32) -> u32 {
        self.lines[position as usize]
    }

    /// Whether another event starts on the same line as the one at `position`.
    pub(crate) fn shares_line(&self, position: usize) -> bool {
        let same = |other: usize| self.lines.get(other) == Some(&self.lines[position]);
        same(position + 1) || same(position.wrapping_sub(1))
    }

    fn moment(&self, position: u32) -> Moment {
        let position = position as usize;
        let time = Some(self.times[position]).filter(|&time| time != u64::MAX);
        Moment { position, line: self.lines[position] as usize, time }
    }
}
