//! One key's operations, as every method of checking gets them, and what a method answers.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde_json::Value;

use super::limits::Meter;
use super::{Error, Options};
use crate::history::value::{ValueId, Values};
use crate::history::{History, NEVER, Record};
use crate::model::Verb;

/// An operation that may have had an effect or seen something. Failed ones and timed-out reads never get this far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Op {
    /// Its index in the history.
    pub(super) index: u32,
    pub(super) invoke: u32,
    /// The position by which it has taken effect, if it does; [`NEVER`] if it timed out.
    pub(super) end: u32,
    /// Whether it must take effect: it succeeded, and the search for a witness has not excused it.
    pub(super) required: bool,
    pub(super) verb: Verb,
    /// What it read or wrote.
    pub(super) value: ValueId,
    /// What a compare-and-set expected.
    pub(super) from: ValueId,
}

pub(super) struct Subject<'a> {
    pub(super) history: &'a History,
    /// By the number of a function.
    pub(super) verbs: &'a [Verb],
    pub(super) options: &'a Options,
    pub(super) key: ValueId,
    /// In order of invocation.
    pub(super) ops: &'a [Op],
    /// False once an earlier key has failed: only the first gets a witness, so work on one would be wasted.
    pub(super) explain: bool,
    pub(super) meter: Meter<'a>,
    /// Something for the user to know, whatever the verdict.
    pub(super) note: OnceCell<String>,
}

/// `Ok` if the key obeys the model.
pub(super) type Finding = Result<(), Objection>;

pub(super) enum Objection {
    Violation(Violation),
    Undecided(String),
    /// The key needs more than its turn.
    Postponed,
    BadInput(Error),
}

/// The history stays invalid when every successful operation but these is made optional.
#[derive(Default)]
pub(super) struct Violation {
    /// Indexes in the history, in any order and perhaps repeated.
    pub(super) operations: Vec<u32>,
    pub(super) explanation: String,
}

pub(super) fn violation(operations: impl IntoIterator<Item = u32>, explanation: String) -> Objection {
    Objection::Violation(Violation { operations: operations.into_iter().collect(), explanation })
}

impl<'a> Subject<'a> {
    pub(super) fn values(&self) -> &'a Values {
        &self.history.values
    }

    pub(super) fn record(&self, index: u32) -> &'a Record {
        &self.history.records[index as usize]
    }

    /// All of the key's operations, failed ones too, with their indexes. It takes a pass over the whole history,
    /// so it is empty unless a witness is wanted.
    pub(super) fn records(&self) -> impl Iterator<Item = (u32, &'a Record, Verb)> {
        let records = if self.explain { &self.history.records[..] } else { &[] };
        let mine = (0..).zip(records).filter(|(_, record)| record.key == self.key);
        mine.map(|(index, record)| (index, record, self.verbs[record.function as usize]))
    }

    /// Refuses an operation whose value has the wrong shape.
    pub(super) fn refuse(&self, op: &Op, expected: &str) -> Objection {
        Objection::BadInput(super::words::wrong_shape(self.history, op, expected))
    }

    /// The starting value, which `read` converts or refuses.
    pub(super) fn initial<T>(
        &self,
        expected: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Objection> {
        let Some(value) = self.options.initial.as_ref().filter(|value| !value.is_null()) else { return Ok(None) };
        let cause = || format!("--initial must be {expected} for this model, not {value}");
        read(value).map(Some).ok_or_else(|| Objection::BadInput(Error { line: None, cause: cause() }))
    }
}

/// An event, with the operation's place in the slice.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Invoke(usize),
    Complete(usize),
}

/// Every invocation and every successful completion, in real-time order.
pub(super) fn in_time_order(ops: &[Op]) -> impl Iterator<Item = Step> {
    let mut running: BinaryHeap<Reverse<(u32, u32)>> = BinaryHeap::new();
    let mut next = 0;
    std::iter::from_fn(move || match (ops.get(next), running.peek()) {
        (Some(op), first) if first.is_none_or(|&Reverse((end, _))| op.invoke < end) => {
            if op.end != NEVER {
                running.push(Reverse((op.end, next as u32)));
            }
            next += 1;
            Some(Step::Invoke(next - 1))
        }
        _ => running.pop().map(|Reverse((_, at))| Step::Complete(at as usize)),
    })
}
