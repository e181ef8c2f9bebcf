//! Views of a history's operations and faults.

use std::fmt;

use serde_json::Value;

use super::value::ValueId;
use super::{EventKind, History, NEVER, Process, Record};

/// Where and when an event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Its place among all events, from 0. This is real-time order, even where several events share a line.
    pub position: usize,
    /// The line on which it starts, from 1.
    pub line: usize,
    /// The recorded nanoseconds, which may go backwards.
    pub time: Option<u64>,
}

/// An event of the nemesis, such as the start of a partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    /// Where and when.
    pub at: Moment,
    /// Usually [`EventKind::Info`].
    pub kind: EventKind,
    /// The fault's name.
    pub f: String,
    /// Its details.
    pub value: Value,
    /// The node that it hit.
    pub node: Option<String>,
}

/// An invocation together with its completion.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub(super) history: &'a History,
    pub(super) record: &'a Record,
    pub(super) index: usize,
}

impl<'a> Operation<'a> {
    /// Its place in [`History::operations`].
    pub fn index(&self) -> usize {
        self.index
    }

    /// The client that ran it.
    pub fn process(&self) -> Process {
        let (values, process) = (&self.history.values, self.record.process);
        let number = values.as_integer(process).and_then(|number| u64::try_from(number).ok());
        number.map_or_else(|| Process::Named(values.plain(process)), Process::Client)
    }

    /// Its name, such as `read`.
    pub fn f(&self) -> &'a str {
        &self.history.functions[self.record.function as usize].name
    }

    /// The key, from a `key` field or a `[key value]` tuple.
    pub fn key(&self) -> Option<Value> {
        (!self.record.key.is_nil()).then(|| self.history.values.json(self.record.key))
    }

    /// The invocation's value.
    pub fn input(&self) -> Value {
        self.history.values.json(self.record.input)
    }

    /// The completion's value; null if there is no completion.
    pub fn output(&self) -> Value {
        self.history.values.json(self.record.output)
    }

    /// The one value to show: the completion's if it succeeded with one, else the invocation's.
    pub fn value(&self) -> Value {
        self.history.values.json(self.record.argument())
    }

    /// `Ok`, `Fail` or `Info`. An operation that never completed is `Info`.
    pub fn outcome(&self) -> EventKind {
        self.record.outcome
    }

    /// The node that served it.
    pub fn node(&self) -> Option<String> {
        self.text(self.record.node)
    }

    /// Why it failed or timed out.
    pub fn error(&self) -> Option<String> {
        self.text(self.record.error)
    }

    /// Its invocation.
    pub fn invoked(&self) -> Moment {
        self.history.moment(self.record.invoke)
    }

    /// Its completion, if one was recorded.
    pub fn completed(&self) -> Option<Moment> {
        (self.record.complete != NEVER).then(|| self.history.moment(self.record.complete))
    }

    /// The line that explanations cite: the completion's, or the invocation's if there is no completion.
    pub fn line(&self) -> usize {
        self.completed().unwrap_or_else(|| self.invoked()).line
    }

    fn text(&self, id: ValueId) -> Option<String> {
        (!id.is_nil()).then(|| self.history.values.plain(id))
    }
}

impl fmt::Debug for Operation<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {}: {} {} {} {}", self.line(), self.process(), self.outcome(), self.f(), self.value())
    }
}
