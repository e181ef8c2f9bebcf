//! A lock that anyone may release: acquires and releases must alternate. No search is needed.
//!
//! Each operation takes effect as late as it can. If the lock is then in the wrong state, the running operation of
//! the other kind that must finish first goes before it. That loses nothing: operations of one kind differ only in
//! their deadlines, a timed-out one has the latest, and a pair that could go earlier can also go when one of the
//! two is due.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::subject::{Finding, Objection, Op, Subject, violation};
use super::words::counted;
use crate::history::NEVER;
use crate::model::Verb;

pub(super) fn check(subject: &Subject<'_>) -> Finding {
    // The deadlines of the acquires and of the releases that are running and have not taken effect.
    let mut waiting = [BinaryHeap::new(), BinaryHeap::new()];
    // Which of the two must come next.
    let mut turn = 0;
    let mut ops = subject.ops.iter().peekable();
    loop {
        let deadlines = [0, 1].map(|kind| waiting[kind].peek().map_or(NEVER, |&Reverse(end)| end));
        let due = deadlines[0].min(deadlines[1]);
        if let Some(op) = ops.next_if(|op| op.invoke < due) {
            waiting[usize::from(op.verb == Verb::Release)].push(Reverse(op.end));
        } else if due == NEVER {
            return Ok(());
        } else if waiting[turn].pop().is_some() {
            turn = 1 - turn;
        } else {
            return Err(surplus(subject, if turn == 0 { Verb::Release } else { Verb::Acquire }, due));
        }
    }
}

/// The shortest stretch that ends at `due` and holds too many operations of one kind for those of the other.
fn surplus(subject: &Subject<'_>, verb: Verb, due: u32) -> Objection {
    let (mine, mut others): (Vec<&Op>, Vec<&Op>) =
        subject.ops.iter().filter(|op| op.invoke < due).partition(|op| op.verb == verb);
    others.sort_by_key(|op| Reverse(op.end));
    let (mut stretch, mut between) = (Vec::new(), 0);
    for op in mine.into_iter().rev().filter(|op| op.end <= due) {
        stretch.push(op);
        between += others[between..].iter().take_while(|other| other.end > op.invoke).count();
        // The lock starts free, so the first release needs an acquire too.
        if stretch.len() > between + 1 || (verb == Verb::Release && stretch.len() > others.len()) {
            break;
        }
    }
    stretch.sort_by_key(|op| op.end);
    let mut indexes: Vec<u32> = stretch.iter().map(|op| op.index).collect();
    let (this, other) = if verb == Verb::Acquire { ("acquire", "release") } else { ("release", "acquire") };
    let explanation = match indexes[..] {
        [only] => format!("{}, but nobody can have acquired it by then", subject.did(only)),
        [first, last] if between == 0 && (verb == Verb::Acquire || others.len() != 1) => {
            format!(
                "{}, but so did {} {}, and no {other} can have come between them",
                subject.did(last),
                subject.who(first),
                subject.at(first)
            )
        }
        _ => {
            let (first, last) = (indexes[0], indexes[indexes.len() - 1]);
            let (count, when) =
                if indexes.len() > between + 1 { (between, "between") } else { (others.len(), "before") };
            format!(
                "{}, which makes {} from the one by {} {} on, but at most {} can have come {when} them",
                subject.did(last),
                counted(indexes.len(), this),
                subject.who(first),
                subject.at(first),
                counted(count, other),
            )
        }
    };
    if let [first, _] = stretch[..] {
        // A failed attempt between the two is the likely cause.
        let between = |invoke| (first.invoke..due).contains(&invoke);
        let attempts = subject.records().filter(|&(_, record, kind)| kind != verb && between(record.invoke));
        let own = attempts.filter(|(_, record, _)| record.process == subject.record(first.index).process);
        indexes.extend(own.map(|(index, ..)| index).take(1));
    }
    violation(indexes, explanation)
}
