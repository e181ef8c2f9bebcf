//! A register with reads, writes and compare-and-sets.

use rustc_hash::FxHashMap;

use super::chains::Chains;
use super::search;
use super::subject::{Finding, Objection, Op, Step, Subject, in_time_order, violation};
use crate::history::value::ValueId;
use crate::model::Verb;
use crate::model::register::Register;

pub(super) fn check(subject: &Subject<'_>) -> Finding {
    let initial = subject.options.initial.as_ref().map_or(ValueId::NIL, |value| subject.values().find(value));
    check_ops(subject, subject.ops, initial)
}

pub(super) fn check_ops(subject: &Subject<'_>, ops: &[Op], initial: ValueId) -> Finding {
    if let Some(producers) = producers(ops, initial) {
        return link(subject, ops, &producers)?.check(subject);
    }
    let build = |actions: &[_]| Register::new(actions, initial);
    let hints = search::Hints {
        shortcut: Some(&|| stale(subject, ops, initial)),
        blur: Some(&|op, troubled| blur(op, troubled, initial)),
    };
    search::check(subject, ops, build, hints)
}

/// Turns every value but the one that `troubled` saw into one and the same. That leaves few orders to tell apart,
/// and still shows when the value is seen more often than it can have been written.
fn blur(op: &Op, troubled: &Op, initial: ValueId) -> Op {
    let wanted = seen(troubled).unwrap_or(troubled.value);
    let other = if initial == wanted { ValueId::FOREIGN } else { initial };
    let [from, value] = [op.from, op.value].map(|value| if value == wanted { wanted } else { other });
    Op { verb: if op.verb == Verb::Cas && from == value { Verb::Read } else { op.verb }, from, value, ..*op }
}

/// Finds the violations that take no search. `Ok` proves nothing.
pub(super) fn refute(subject: &Subject<'_>, ops: &[Op], initial: ValueId) -> Finding {
    match producers(ops, initial) {
        Some(producers) => link(subject, ops, &producers)?.check(subject),
        None => stale(subject, ops, initial),
    }
}

/// The value that a successful operation found.
fn seen(op: &Op) -> Option<ValueId> {
    match op.verb {
        Verb::Read => Some(op.value),
        Verb::Cas if op.required => Some(op.from),
        _ => None,
    }
}

/// The link that produces each value, unless two produce the same.
fn producers(ops: &[Op], initial: ValueId) -> Option<FxHashMap<ValueId, u32>> {
    let mut producers = FxHashMap::from_iter([(initial, ops.len() as u32)]);
    let mut writes = (0..).zip(ops).filter(|(_, op)| op.verb != Verb::Read);
    writes.all(|(at, op)| producers.insert(op.value, at).is_none()).then_some(producers)
}

fn link<'a>(
    subject: &Subject<'_>,
    ops: &'a [Op],
    producers: &FxHashMap<ValueId, u32>,
) -> Result<Chains<'a>, Objection> {
    let mut chains = Chains::new(ops);
    for (at, op) in (0..).zip(ops).filter(|(_, op)| op.required) {
        let producer = |value| producers.get(&value).copied().ok_or_else(|| unwritten(subject, op, value));
        let mut link = if op.verb == Verb::Read { producer(op.value)? } else { at };
        if op.verb == Verb::Read {
            chains.read(link, at);
        }
        // Whatever this operation builds on has happened too, even if it timed out.
        let (last, mut steps) = (link, 0);
        while !chains.is_placed(link) {
            let needed = &ops[link as usize];
            if needed.verb == Verb::Write {
                chains.start(link);
                break;
            }
            let before = producer(needed.from)?;
            if let Some(rival) = chains.next(before) {
                return Err(fork(subject, ops, before, [rival, link], [chains.proof(rival), at]));
            }
            chains.join(before, link, if needed.required { link } else { at });
            (link, steps) = (before, steps + 1);
        }
        if steps > 0 && link == last {
            let explanation = format!(
                "{}, but only compare-and-sets that need each other's values lead there",
                subject.did(op.index)
            );
            return Err(violation([op.index, ops[last as usize].index], explanation));
        }
    }
    Ok(chains)
}

fn unwritten(subject: &Subject<'_>, op: &Op, value: ValueId) -> Objection {
    let mut opening = subject.did(op.index);
    if seen(op) != Some(value) {
        opening += &format!(", which needs a timed-out compare-and-set from {}", subject.show(value));
    }
    Objection::Violation(subject.unsupplied(op, value, &opening, "wrote"))
}

/// Two compare-and-sets both replaced a value that was written once.
fn fork(subject: &Subject<'_>, ops: &[Op], source: u32, rivals: [u32; 2], proofs: [u32; 2]) -> Objection {
    let index = |at: u32| ops.get(at as usize).map(|op| op.index);
    let [first, second] = rivals.map(|at| ops[at as usize].index);
    let value = subject.show(ops[rivals[0] as usize].from);
    let origin = index(source)
        .map_or("was only the initial value".to_owned(), |source| format!("came only from {}", subject.the(source)));
    let mut explanation =
        format!("{} and {} both replaced {value}, which {origin}", subject.the(first), subject.the(second));
    for (rival, proof) in rivals.into_iter().zip(proofs).filter(|&(rival, _)| !ops[rival as usize].required) {
        let [rival, proof] = [rival, proof].map(|at| ops[at as usize].index);
        explanation += &format!("; {} shows that {} took effect", subject.the(proof), subject.the(rival));
    }
    violation(rivals.into_iter().chain(proofs).chain([source]).filter_map(index), explanation)
}

/// Looks for an operation that saw a value after it was gone for good: some operation that left another value began
/// after every write of this one had finished, and finished before this operation began.
fn stale(subject: &Subject<'_>, ops: &[Op], initial: ValueId) -> Finding {
    // For each value, the write begun so far that finishes last.
    let mut sources: FxHashMap<ValueId, &Op> = FxHashMap::default();
    // Of the finished operations, the one that began last: now, and when each operation began.
    let mut newest: Option<usize> = None;
    let mut newest_before = vec![None; ops.len()];
    for step in in_time_order(ops) {
        match step {
            Step::Invoke(at) => {
                let op = &ops[at];
                newest_before[at] = newest.map(|newest| &ops[newest]);
                if op.verb != Verb::Read {
                    let source = sources.entry(op.value).or_insert(op);
                    *source = if op.end > source.end { op } else { source };
                }
            }
            Step::Complete(at) => {
                newest = newest.max(Some(at));
                let Some(value) = seen(&ops[at]) else { continue };
                let source = sources.get(&value);
                if source.is_none() && value != initial {
                    return Err(unwritten(subject, &ops[at], value));
                }
                let gone = |other: &&Op| other.value != value && source.is_none_or(|source| source.end < other.invoke);
                let Some(other) = newest_before[at].filter(gone) else { continue };
                let mut explanation = subject.too_late(ops[at].index, other.index);
                if let Some(source) = source {
                    let (value, at) = (subject.show(value), subject.at(source.index));
                    explanation += &format!(", and had itself begun after the last write of {value} {at} finished");
                }
                return Err(violation(
                    [&ops[at], other].into_iter().chain(source.copied()).map(|op| op.index),
                    explanation,
                ));
            }
        }
    }
    Ok(())
}
