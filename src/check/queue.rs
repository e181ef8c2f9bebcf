//! Queues, first-in first-out or unordered. A dequeue that returns nil found the queue empty.
//!
//! Once each dequeue is paired with an enqueue, only two things can be wrong (Henzinger, Sezgin and Vafeiadis):
//! a value overtakes one enqueued before it, or the queue is found empty although at every moment of that dequeue
//! some value is surely in it. A value that no dequeue returned may have left with one that timed out. Giving the
//! earliest of those to the earliest such value is best, since that value is the first to be in the way.
//!
//! Where values repeat, the pairing is a guess. It can prove a history valid; if it does not, the search decides.

use super::search;
use super::subject::{Finding, Objection, Op, Subject, violation};
use super::words::counted;
use crate::history::NEVER;
use crate::history::value::ValueId;
use crate::model::Verb;
use crate::model::queue::{ANY, Queue};

/// When an operation ran. Initial values were enqueued at negative times, by no operation.
#[derive(Clone, Copy)]
struct Span {
    invoke: i64,
    end: i64,
    index: Option<u32>,
}

const AFTER_ALL: i64 = NEVER as i64;

impl From<&Op> for Span {
    fn from(op: &Op) -> Span {
        Span { invoke: op.invoke.into(), end: op.end.into(), index: Some(op.index) }
    }
}

/// A value's stay in the queue. It is surely there from the end of its enqueue to the start of its dequeue.
#[derive(Clone, Copy)]
struct Stay {
    value: ValueId,
    enqueue: Span,
    dequeue: Span,
}

impl Stay {
    fn was_returned(&self) -> bool {
        self.dequeue.end != AFTER_ALL
    }
}

pub(super) fn check(subject: &Subject<'_>, ordered: bool) -> Finding {
    let initial = subject.initial("a list", |value| value.as_array())?.map_or(&[][..], Vec::as_slice);
    let initial: Vec<ValueId> = initial.iter().map(|value| subject.values().find(value)).collect();
    if let Some(op) = subject.ops.iter().find(|op| op.verb == Verb::Enqueue && op.value.is_nil()) {
        return Err(subject.refuse(op, "something else, since a dequeue of nil means that the queue was empty"));
    }
    let (mut stays, guessed) = pair(subject, &initial)?;
    let empties = || subject.ops.iter().filter(|op| op.verb == Verb::Dequeue && op.required && op.value.is_nil());
    if !ordered && empties().next().is_none() {
        return Ok(());
    }
    if stays.iter().all(|stay| stay.enqueue.invoke < stay.dequeue.end) {
        stays.sort_by_key(|stay| stay.enqueue.end);
        let timed_out = subject.ops.iter().filter(|op| op.verb == Verb::Dequeue && !op.required);
        for (stay, dequeue) in stays.iter_mut().filter(|stay| !stay.was_returned()).zip(timed_out) {
            stay.dequeue = dequeue.into();
        }
        // Values that came out make smaller witnesses, so they are tried alone first.
        let finding = [false, true].into_iter().try_for_each(|with_unreturned| {
            let line = Line::new(subject, &stays, with_unreturned);
            if ordered {
                line.check_order()?;
            }
            empties().try_for_each(|empty| line.check_empty(empty))
        });
        if finding.is_ok() || !guessed {
            return finding;
        }
    }
    let for_search = |op: &Op| match op.verb {
        Verb::Dequeue if !op.required => Op { value: ANY, ..*op },
        Verb::Dequeue if op.value.is_nil() => Op { verb: Verb::Read, ..*op },
        _ => *op,
    };
    let ops: Vec<Op> = subject.ops.iter().map(for_search).collect();
    search::check(subject, &ops, |actions| Queue::new(actions, ordered, &initial), search::Hints::default())
}

/// Pairs each value's dequeues with its enqueues, in order, and says whether there was a choice.
fn pair(subject: &Subject<'_>, initial: &[ValueId]) -> Result<(Vec<Stay>, bool), Objection> {
    let preloaded = (-2 * initial.len() as i64..).step_by(2).zip(initial);
    let preloaded = preloaded.map(|(at, &value)| (value, false, Span { invoke: at, end: at + 1, index: None }));
    let carrying = subject.ops.iter().filter(|op| op.verb == Verb::Enqueue || (op.required && !op.value.is_nil()));
    let mut spans: Vec<_> =
        preloaded.chain(carrying.map(|op| (op.value, op.verb == Verb::Dequeue, op.into()))).collect();
    spans.sort_by_key(|&(value, leaves, span)| (value, leaves, if leaves { span.end } else { span.invoke }));
    let (mut stays, mut guessed) = (Vec::new(), false);
    for group in spans.chunk_by(|one, other| one.0 == other.0) {
        let value = group[0].0;
        let (enqueues, dequeues) = group.split_at(group.partition_point(|(_, leaves, _)| !leaves));
        let too_early = |&at: &usize| enqueues.get(at).is_none_or(|enqueue| enqueue.2.invoke > dequeues[at].2.end);
        if let Some(at) = (0..dequeues.len()).find(too_early) {
            let indexes = |spans: &[(_, _, Span)]| spans.iter().filter_map(|(.., span)| span.index).collect();
            return Err(too_often(subject, value, indexes(&enqueues[..at]), indexes(&dequeues[..=at])));
        }
        guessed |= enqueues.len() > 1 && !dequeues.is_empty();
        let sure = enqueues.iter().filter(|(.., span)| span.end != AFTER_ALL).count();
        let mut timed_out_needed = dequeues.len().saturating_sub(sure);
        let mut dequeues = dequeues.iter().map(|&(.., span)| span);
        for &(.., enqueue) in enqueues {
            if enqueue.end == AFTER_ALL {
                let Some(fewer) = timed_out_needed.checked_sub(1) else { continue };
                timed_out_needed = fewer;
            }
            let dequeue = dequeues.next().unwrap_or(Span { invoke: AFTER_ALL, end: AFTER_ALL, index: None });
            stays.push(Stay { value, enqueue, dequeue });
        }
    }
    Ok((stays, guessed))
}

fn too_often(subject: &Subject<'_>, value: ValueId, enqueues: Vec<u32>, dequeues: Vec<u32>) -> Objection {
    let (&last, earlier) = dequeues.split_last().expect("one dequeue is too many");
    if earlier.is_empty() {
        let op = &subject.ops[subject.ops.partition_point(|op| op.index < last)];
        return Objection::Violation(subject.unsupplied(op, value, &subject.did(last), "enqueued"));
    }
    let times = if earlier.len() == 1 { "once".to_owned() } else { counted(earlier.len(), "time") };
    let (did, value, others) = (subject.did(last), subject.show(value), subject.these(earlier));
    let explanation = format!("{did}, but {value} had entered the queue only {times}, and had left with {others}");
    violation(dequeues.iter().chain(&enqueues).copied(), explanation)
}

/// Values in the order in which their enqueues finished.
struct Line<'a> {
    subject: &'a Subject<'a>,
    stays: &'a [Stay],
    /// When each enqueue finished, and the value that stays longest of that one and those before it.
    longest: Vec<(i64, &'a Stay)>,
}

impl<'a> Line<'a> {
    fn new(subject: &'a Subject<'a>, stays: &'a [Stay], with_unreturned: bool) -> Self {
        let mut longest: Vec<(i64, &Stay)> = Vec::new();
        for stay in stays.iter().filter(|stay| with_unreturned || stay.was_returned()) {
            if longest.last().is_none_or(|(_, longest)| longest.dequeue.invoke < stay.dequeue.invoke) {
                longest.push((stay.enqueue.end, stay));
            }
        }
        Line { subject, stays, longest }
    }

    /// Of the values that entered before `entered`, one that is still there after `until`.
    fn in_the_way(&self, entered: i64, until: i64) -> Option<&'a Stay> {
        let before = self.longest[..self.longest.partition_point(|&(end, _)| end < entered)].last();
        before.map(|&(_, stay)| stay).filter(|stay| stay.dequeue.invoke > until)
    }

    fn check_order(&self) -> Finding {
        let overtaken = |stay: &'a Stay| Some((self.in_the_way(stay.enqueue.invoke, stay.dequeue.end)?, stay));
        let Some((older, newer)) = self.stays.iter().filter_map(overtaken).min_by_key(|(_, newer)| newer.dequeue.end)
        else {
            return Ok(());
        };
        let mut operations: Vec<u32> = newer.enqueue.index.into_iter().chain(newer.dequeue.index).collect();
        let (older, fate) = self.still_there(older, newer.dequeue.end, &mut operations);
        let did = newer.dequeue.index.map(|index| self.subject.did(index)).unwrap_or_default();
        let explanation =
            format!("{did}, but {} was in the queue before {} and {fate}", self.entry(older), self.entry(newer));
        Err(violation(operations, explanation))
    }

    fn check_empty(&self, empty: &Op) -> Finding {
        let (mut moment, end) = (i64::from(empty.invoke), i64::from(empty.end));
        let mut present = Vec::new();
        while moment < end {
            let Some(stay) = self.in_the_way(moment, moment) else { return Ok(()) };
            moment = stay.dequeue.invoke;
            present.push(stay);
        }
        let mut operations = vec![empty.index];
        let fates: Vec<_> = present.iter().map(|stay| self.still_there(stay, end, &mut operations)).collect();
        let because = match &fates[..] {
            [(only, fate)] => format!("{} was in it before that dequeue began and {fate}", self.entry(only)),
            _ => format!(
                "throughout that dequeue it held one or another of {}, starting with {}",
                counted(fates.len(), "value"),
                self.entry(fates[0].0)
            ),
        };
        Err(violation(operations, format!("{}, but {because}", self.subject.did(empty.index))))
    }

    /// Adds the operations that keep a value in the queue, up to `deadline` at most, and says what became of it.
    fn still_there(&self, stay: &'a Stay, deadline: i64, operations: &mut Vec<u32>) -> (&'a Stay, String) {
        if let Some(dequeue) = stay.dequeue.index.filter(|_| stay.was_returned()) {
            operations.extend(stay.enqueue.index.into_iter().chain([dequeue]));
            return (stay, format!("left only later {}", self.subject.at(dequeue)));
        }
        // Timed-out dequeues could have taken any value, so it takes one value more than there are of them.
        for (timed_out, other) in self.stays.iter().filter(|other| !other.was_returned()).enumerate() {
            operations.extend(other.enqueue.index);
            if other.dequeue.invoke > deadline || std::ptr::eq(other, stay) {
                let excuse = format!(
                    ", like {} before it: too many for the dequeues that had timed out",
                    counted(timed_out, "other value")
                );
                return (other, format!("had not left{}", if timed_out > 0 { &excuse } else { "" }));
            }
        }
        unreachable!("the value is among the stays")
    }

    /// "7 (line 3)".
    fn entry(&self, stay: &Stay) -> String {
        match stay.enqueue.index {
            Some(index) => format!("{} {}", self.subject.show(stay.value), self.subject.at(index)),
            None if stay.value == ValueId::FOREIGN => "an initial value".to_owned(),
            None => format!("the initial {}", self.subject.show(stay.value)),
        }
    }
}
