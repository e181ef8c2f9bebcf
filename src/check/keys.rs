//! Splits a history by key, checks the keys in parallel, and gathers what they found.

use std::cell::OnceCell;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::limits::{Budget, Meter, Watch};
use super::subject::{Finding, Objection, Op, Subject, Violation};
use super::words::wrong_shape;
use super::{Error, Options, Outcome, Verdict, Witness};
use crate::history::value::ValueId;
use crate::history::{EventKind, History, NEVER, Record};
use crate::model::Verb;
use crate::model::machine::Numbering;

/// Fewer operations are checked sooner than a thread starts.
const OPERATIONS_WORTH_A_THREAD: usize = 4000;
/// A key's first turn, so that one hard key cannot use up the time before a violation on another is found.
const FIRST_TURN_STEPS: u64 = 200_000;
const FIRST_TURN_STEPS_PER_OPERATION: u64 = 100;
/// Each round of turns is this many times as long as the last, which keeps the cost of starting over small.
const TURN_GROWTH: u64 = 16;
/// The most that a method without search takes for an operation.
const WORKING_BYTES_PER_OPERATION: usize = 100;

type Method<'a> = dyn Fn(&Subject<'_>) -> Finding + Sync + 'a;

struct Keys<'a> {
    history: &'a History,
    verbs: &'a [Verb],
    options: &'a Options,
    method: &'a Method<'a>,
    budget: Budget<'a>,
    /// Grouped by key.
    ops: Vec<Op>,
    /// In order of first use.
    keys: Vec<(ValueId, Range<usize>)>,
    first_failing: AtomicUsize,
}

/// A key that is not simply valid.
struct Report {
    key: usize,
    finding: Finding,
    note: Option<String>,
}

pub(super) fn check_each(
    history: &History,
    verbs: &[Verb],
    options: &Options,
    watch: &Watch,
    method: &Method<'_>,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    let bytes = history.bytes_held() + WORKING_BYTES_PER_OPERATION * history.records.len();
    let budget = Budget::new(watch, options.step_limit, bytes);
    if let Some(limit) = budget.exceeded() {
        outcome.verdict = Verdict::Unknown;
        outcome.reason = Some(format!("{} after reading, before any operation was checked", watch.describe(limit)));
        return Ok(());
    }
    let mut ops = Vec::with_capacity(history.records.len());
    for (index, record) in (0..).zip(&history.records) {
        ops.extend(op(history, index, record, verbs[record.function as usize])?);
    }
    let keys = if history.keyed { group(history, &mut ops) } else { vec![(ValueId::NIL, 0..ops.len())] };
    let keys = Keys { history, verbs, options, method, budget, ops, keys, first_failing: usize::MAX.into() };
    keys.gather(keys.check_all(), outcome)
}

#[inline]
fn op(history: &History, index: u32, record: &Record, verb: Verb) -> Result<Option<Op>, Error> {
    let required = record.outcome == EventKind::Ok;
    if record.outcome == EventKind::Fail || (verb == Verb::Read && !required) {
        return Ok(None);
    }
    let end = if required { record.complete } else { NEVER };
    let value = if matches!(verb, Verb::Read | Verb::Dequeue) { record.output } else { record.argument() };
    let op = Op { index, invoke: record.invoke, end, required, verb, value, from: ValueId::NIL };
    if verb != Verb::Cas {
        return Ok(Some(op));
    }
    let [from, value] = history.values.as_pair(value).ok_or_else(|| wrong_shape(history, &op, "a pair [from to]"))?;
    Ok((from != value || required).then_some(Op {
        verb: if from == value { Verb::Read } else { verb },
        value,
        from,
        ..op
    }))
}

/// Sorts the operations by key, keeping their order within each.
fn group(history: &History, ops: &mut Vec<Op>) -> Vec<(ValueId, Range<usize>)> {
    let mut names = Numbering::default();
    let numbers: Vec<u32> = ops.iter().map(|op| names.number(history.records[op.index as usize].key)).collect();
    let mut sizes = vec![0; names.values.len()];
    for &number in &numbers {
        sizes[number as usize] += 1;
    }
    let starts = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
    let mut keys: Vec<_> = names.values.into_iter().zip(starts.map(|start| start..start)).collect();
    let mut grouped = ops.clone();
    for (op, number) in ops.iter().zip(numbers) {
        let (_, range) = &mut keys[number as usize];
        grouped[range.end] = *op;
        range.end += 1;
    }
    *ops = grouped;
    keys
}

impl Keys<'_> {
    fn check_all(&self) -> Vec<Report> {
        let mut waiting: Vec<usize> = (0..self.keys.len()).collect();
        let mut reports = Vec::new();
        let mut turns = 1_u64;
        while !waiting.is_empty() {
            let worth_threads = waiting.len() > 1 && (turns > 1 || self.ops.len() >= OPERATIONS_WORTH_A_THREAD);
            let threads = match self.options.threads {
                _ if !worth_threads => 1,
                0 => std::thread::available_parallelism().map_or(1, NonZero::get),
                chosen => chosen,
            };
            let round =
                self.round(&waiting, threads.min(waiting.len()), if waiting.len() == 1 { u64::MAX } else { turns });
            waiting.clear();
            for report in round {
                match report.finding {
                    Err(Objection::Postponed) => waiting.push(report.key),
                    _ => reports.push(report),
                }
            }
            waiting.sort_unstable();
            turns = turns.saturating_mul(TURN_GROWTH);
        }
        reports.sort_by_key(|report| report.key);
        reports
    }

    fn round(&self, waiting: &[usize], threads: usize, turns: u64) -> Vec<Report> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mine = std::iter::from_fn(|| waiting.get(next.fetch_add(1, Relaxed)));
            let reports = mine.map(|&key| self.check_one(key, turns));
            reports.filter(|report| report.finding.is_err() || report.note.is_some()).collect::<Vec<_>>()
        };
        if threads == 1 {
            return work();
        }
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut reports = work();
            for helper in helpers {
                reports.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            reports
        })
    }

    fn check_one(&self, key: usize, turns: u64) -> Report {
        let (name, range) = self.keys[key].clone();
        if let Some(limit) = self.budget.exceeded().filter(|_| turns == 1 && key > 0) {
            let reason = format!("{} before this key was checked", self.budget.watch.describe(limit));
            return Report { key, finding: Err(Objection::Undecided(reason)), note: None };
        }
        let turn = (FIRST_TURN_STEPS + FIRST_TURN_STEPS_PER_OPERATION * range.len() as u64).saturating_mul(turns);
        let subject = Subject {
            history: self.history,
            verbs: self.verbs,
            options: self.options,
            key: name,
            ops: &self.ops[range],
            explain: key < self.first_failing.load(Relaxed),
            meter: Meter::new(&self.budget, turn),
            note: OnceCell::new(),
        };
        let finding = (self.method)(&subject);
        if matches!(finding, Err(Objection::Violation(_))) {
            self.first_failing.fetch_min(key, Relaxed);
        }
        Report { key, finding, note: subject.note.into_inner() }
    }

    fn gather(&self, reports: Vec<Report>, outcome: &mut Outcome) -> Result<(), Error> {
        let values = &self.history.values;
        let (mut undecided, mut noted) = (None, None);
        for Report { key, finding, note } in reports {
            let (key, _) = self.keys[key];
            let named = (!key.is_nil()).then(|| values.json(key));
            let about = |text: String| if key.is_nil() { text } else { format!("key {}: {text}", values.show(key)) };
            // Keys are alike, so one key's note stands for all.
            noted = noted.or_else(|| note.map(about));
            match finding {
                Ok(()) | Err(Objection::Postponed) => {}
                Err(Objection::BadInput(error)) => return Err(error),
                Err(Objection::Undecided(reason)) => {
                    outcome.undecided_keys.extend(named);
                    undecided.get_or_insert_with(|| about(reason));
                }
                Err(Objection::Violation(Violation { operations, explanation })) => {
                    outcome.failing_keys.extend(named);
                    outcome.witness.get_or_insert_with(|| self.witness(operations, about(explanation)));
                }
            }
        }
        outcome.notes.extend(noted);
        if self.keys.len() > 1 && self.keys.iter().any(|(key, _)| key.is_nil()) {
            outcome.notes.push("some operations have no key, and were checked as an object of their own".to_owned());
        }
        if outcome.witness.is_some() {
            outcome.verdict = Verdict::Invalid;
            outcome.notes.extend(undecided);
        } else if undecided.is_some() {
            outcome.verdict = Verdict::Unknown;
            outcome.reason = undecided;
        }
        Ok(())
    }

    fn witness(&self, mut indexes: Vec<u32>, explanation: String) -> Witness {
        indexes.sort_unstable();
        indexes.dedup();
        let operations = indexes.into_iter().map(|index| self.history.operation(index as usize).into()).collect();
        Witness { explanation, operations }
    }
}
