//! The phrases that explanations are made of.

use super::Error;
use super::subject::{Op, Subject, Violation};
use crate::history::value::{ValueId, shorten};
use crate::history::{EventKind, History, Record};
use crate::model::Verb;

/// A sentence names this many operations of a larger witness.
const NAMED_OPERATIONS: usize = 4;

pub(super) fn wrong_shape(history: &History, op: &Op, expected: &str) -> Error {
    let operation = history.operation(op.index as usize);
    let line = if op.required { operation.line() } else { operation.invoked().line };
    let value = history.values.show(op.value);
    Error::at(line, format!("the value of this {} is {value}, but must be {expected}", shorten(operation.f())))
}

/// "1 release", "2 releases".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Subject<'_> {
    pub(super) fn show(&self, value: ValueId) -> String {
        self.values().show(value)
    }

    /// "(line 12)". Where a line holds several events, it also counts operations, from 1.
    pub(super) fn at(&self, index: u32) -> String {
        let operation = self.history.operation(index as usize);
        let moment = operation.completed().unwrap_or_else(|| operation.invoked());
        if self.history.shares_line(moment.position) {
            return format!("(line {}, operation {})", moment.line, index + 1);
        }
        format!("(line {})", moment.line)
    }

    /// "read".
    pub(super) fn name(&self, index: u32) -> String {
        shorten(self.history.operation(index as usize).f())
    }

    /// "process 3".
    pub(super) fn who(&self, index: u32) -> String {
        format!("process {}", shorten(&self.values().plain(self.record(index).process)))
    }

    /// "process 3 read 1 (line 12)".
    pub(super) fn did(&self, index: u32) -> String {
        let (verb, value) = self.verb_and_value(index);
        let what = match verb {
            Verb::Read => format!("read {}", self.show(value)),
            Verb::Write => format!("wrote {}", self.show(value)),
            Verb::Append => format!("appended {}", self.show(value)),
            Verb::Add => format!("added {}", self.show(value)),
            Verb::Enqueue => format!("enqueued {}", self.show(value)),
            Verb::Dequeue if value.is_nil() => "found the queue empty".to_owned(),
            Verb::Dequeue => format!("dequeued {}", self.show(value)),
            Verb::Acquire => "acquired the lock".to_owned(),
            Verb::Release => "released the lock".to_owned(),
            Verb::Cas | Verb::Transact | Verb::Transfer | Verb::Other => format!("completed the {}", self.call(index)),
        };
        format!("{} {what} {}", self.who(index), self.at(index))
    }

    /// "the cas 1→2 (line 9)".
    pub(super) fn the(&self, index: u32) -> String {
        let fate = match self.record(index).outcome {
            EventKind::Fail => "failed ",
            EventKind::Info => "timed-out ",
            _ => "",
        };
        format!("the {fate}{} {}", self.call(index), self.at(index))
    }

    /// "the write of 1 (line 2), the read of 1 (line 4) and 7 other operations".
    pub(super) fn these(&self, indexes: &[u32]) -> String {
        let named = if indexes.len() > NAMED_OPERATIONS { NAMED_OPERATIONS - 1 } else { indexes.len() };
        let mut phrases: Vec<_> = indexes[indexes.len() - named..].iter().map(|&index| self.the(index)).collect();
        if named < indexes.len() {
            phrases.push(format!("{} other operations", indexes.len() - named));
        }
        let last = phrases.pop().unwrap_or_default();
        if phrases.is_empty() { last } else { format!("{} and {last}", phrases.join(", ")) }
    }

    /// "process 3 read 1 (line 12), but the cas 1→2 (line 9) had finished before that read began".
    pub(super) fn too_late(&self, late: u32, finished: u32) -> String {
        format!("{}, but {} had finished before that {} began", self.did(late), self.the(finished), self.name(late))
    }

    /// The violation when `op` saw a value that nothing supplied in time, with the nearest miss if there is one.
    pub(super) fn unsupplied(&self, op: &Op, value: ValueId, opening: &str, supplied: &str) -> Violation {
        let values = self.values();
        let supplies =
            self.records().filter_map(|(index, record, verb)| Some((index, record, self.supply(record, verb)?)));
        let (text, mut hints) = (values.plain(value), [None, None, None]);
        for (index, record, supply) in supplies {
            if supply == value && record.invoke > op.end {
                hints[2].get_or_insert((index, supply));
            } else if supply == value && record.outcome == EventKind::Fail {
                hints[0] = Some((index, supply));
            } else if values.kind(supply) != values.kind(value) && values.plain(supply) == text {
                hints[1].get_or_insert((index, supply));
            }
        }
        let shown = self.show(value);
        let (hint, because) = match hints {
            [Some((index, _)), ..] => {
                (index, format!("{} had no effect, and nothing else {supplied} {shown} in time", self.the(index)))
            }
            [_, Some((index, supply)), _] => {
                let (seen, other) = (values.kind(value).described(), values.kind(supply).described());
                (index, format!("nothing {supplied} {shown}, which is {seen}: {} has {other}", self.the(index)))
            }
            [.., Some((index, _))] => {
                (index, format!("{} began only after that {} had finished", self.the(index), self.name(op.index)))
            }
            _ => (op.index, format!("nothing {supplied} {shown} before that {} finished", self.name(op.index))),
        };
        Violation { operations: vec![op.index, hint], explanation: format!("{opening}, but {because}") }
    }

    fn supply(&self, record: &Record, verb: Verb) -> Option<ValueId> {
        match verb {
            Verb::Write | Verb::Append | Verb::Enqueue | Verb::Add => Some(record.argument()),
            Verb::Cas => self.values().as_pair(record.argument()).map(|[_, to]| to),
            _ => None,
        }
    }

    fn verb_and_value(&self, index: u32) -> (Verb, ValueId) {
        let record = self.record(index);
        let verb = self.verbs[record.function as usize];
        let returns = matches!(verb, Verb::Read | Verb::Dequeue) && record.outcome == EventKind::Ok;
        (verb, if returns { record.output } else { record.argument() })
    }

    /// "write of 2", "cas 1→2".
    fn call(&self, index: u32) -> String {
        let (name, record, (verb, value)) = (self.name(index), self.record(index), self.verb_and_value(index));
        match (verb, self.values().as_pair(value)) {
            (Verb::Cas, Some([from, to])) => format!("{name} {}→{}", self.show(from), self.show(to)),
            (Verb::Transact, _) => format!("{name} {}", self.show(value)),
            (Verb::Other, _) => {
                let input = if record.input.is_nil() { name } else { format!("{name} of {}", self.show(record.input)) };
                let returned = record.outcome == EventKind::Ok && record.output != record.input;
                if returned { format!("{input} that returned {}", self.show(record.output)) } else { input }
            }
            (Verb::Acquire | Verb::Release, _) => format!("{name} by {}", self.who(index)),
            (Verb::Dequeue, _) if value.is_nil() && record.outcome != EventKind::Ok => name,
            _ => format!("{name} of {}", self.show(value)),
        }
    }
}
