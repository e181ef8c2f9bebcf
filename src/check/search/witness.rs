//! Refutes a history by a few of its operations.
//!
//! No operation is ever dropped if it could matter: one that is not required stays as optional, free to take effect
//! within its own interval. So excusing operations only makes a history easier, and cannot invent a violation.

use std::cmp::Reverse;

use super::Blur;
use super::engine::{End, Search, Start};
use crate::check::limits::Limit;
use crate::check::subject::{Objection, Op, Subject, Violation, violation};
use crate::history::NEVER;
use crate::model::Verb;
use crate::model::machine::{Action, Machine};

/// The steps for making a witness smaller, about a fifth of a second, and for one attempt at it.
const MINIMISING_STEPS: u64 = 2_000_000;
const ATTEMPT_STEPS: u64 = 100_000;
/// How many operations the narrowest relaxed problem requires.
const NARROWEST: usize = 4;

pub(super) struct Refuter<'a, B> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) build: &'a B,
    pub(super) blur: Option<&'a Blur<'a>>,
}

impl<M: Machine, B: Fn(&[Action]) -> M> Refuter<'_, B> {
    /// An impossible problem that requires only the last operations to finish by `furthest`, if `steps` find one.
    pub(super) fn near(&self, ops: &[Op], furthest: u32, steps: u64) -> Result<Option<(Vec<Op>, Start)>, Limit> {
        let ops = &ops[..ops.partition_point(|op| op.invoke < furthest)];
        let start = if M::KNOWS_UNKNOWN { Start::Unknown } else { Start::Initial };
        if let Some((blur, troubled)) = self.blur.zip(ops.iter().rfind(|op| op.end == furthest)) {
            let blurred: Vec<Op> = ops.iter().map(|op| blur(op, troubled)).collect();
            if let found @ Some(_) = self.widen(&blurred, furthest, start, steps)? {
                return Ok(found);
            }
        }
        self.widen(ops, furthest, start, steps)
    }

    /// Requires twice as many operations each time, and in the end all of them from the initial state.
    fn widen(&self, ops: &[Op], furthest: u32, start: Start, steps: u64) -> Result<Option<(Vec<Op>, Start)>, Limit> {
        let meter = &self.subject.meter;
        let stop = meter.steps().saturating_add(steps + 4 * ops.len() as u64);
        let mut ends: Vec<u32> = ops.iter().map(|op| op.end).filter(|&end| end <= furthest).collect();
        ends.sort_by_key(|&end| Reverse(end));
        let mut width = NARROWEST;
        while meter.steps() < stop {
            let (earliest, start) = ends.get(width).map_or((0, Start::Initial), |&excused| (excused + 1, start));
            let problem = relax(ops, start, |op| (earliest..=furthest).contains(&op.end));
            meter.spend(ops.len() / 16);
            match self.attempt(&problem, start, stop.saturating_sub(meter.steps()))? {
                End::Impossible => return Ok(Some((problem, start))),
                End::Linearizable if width < ends.len() => width *= 2,
                _ => break,
            }
        }
        Ok(None)
    }

    fn attempt(&self, ops: &[Op], start: Start, steps: u64) -> Result<End, Limit> {
        Search::new(self.subject, ops, self.build, start).run(u64::MAX, steps)
    }

    /// The violation when the whole search has failed, never getting past `furthest`.
    pub(super) fn explain_prefix(&self, ops: &[Op], furthest: u32) -> Objection {
        if !self.subject.explain {
            return Objection::Violation(Violation::default());
        }
        self.subject.meter.keep_turn();
        let near = self.near(ops, furthest, MINIMISING_STEPS / 4).ok().flatten();
        let (problem, start) =
            near.unwrap_or_else(|| (relax(ops, Start::Initial, |op| op.end <= furthest), Start::Initial));
        self.explain(ops, problem, start)
    }

    /// The violation in an impossible problem that was made from `ops`.
    pub(super) fn explain(&self, ops: &[Op], mut problem: Vec<Op>, start: Start) -> Objection {
        let subject = self.subject;
        if !subject.explain {
            return Objection::Violation(Violation::default());
        }
        subject.meter.keep_turn();
        if !matches!(self.minimise(&mut problem, start), Ok(true)) {
            subject.note.get_or_init(|| "the search for a smaller witness was cut short".to_owned());
        }
        let unblurred = |op: &Op| &ops[ops.partition_point(|other| other.index < op.index)];
        let mut core: Vec<&Op> = problem.iter().filter(|op| op.required).map(unblurred).collect();
        core.sort_by_key(|op| op.end);
        let mut operations: Vec<u32> = core.iter().map(|op| op.index).collect();
        let (last, others) = core.split_last().expect("a problem that requires nothing is possible");
        let mut explanation = match &operations[..others.len()] {
            [] => format!("{}, which fits no order of the other operations", subject.did(last.index)),
            others => {
                format!("{}, which fits no order together with {}", subject.did(last.index), subject.these(others))
            }
        };
        if others.is_empty() {
            let changes =
                ops.iter().rev().filter(|op| op.invoke < last.end && op.verb != Verb::Read && op.index != last.index);
            operations.extend(changes.take(2).map(|op| op.index));
            operations[1..].reverse();
            if operations.len() > 1 {
                explanation += &format!(", such as {}", subject.these(&operations[1..]));
            }
        } else if last.verb == Verb::Read
            && others.iter().any(|other| other.verb == Verb::Read && other.value == last.value)
        {
            let is_source =
                |op: &&Op| op.end == NEVER && op.invoke < last.end && op.verb != Verb::Read && op.value == last.value;
            let sources: Vec<u32> = ops.iter().filter(is_source).map(|op| op.index).collect();
            if !sources.is_empty() {
                let each = if sources.len() > 1 { " each" } else { "" };
                explanation += &format!(": {} can take effect only once{each}", subject.these(&sources));
                operations.extend(sources.iter().rev().take(3));
            }
        }
        violation(operations, explanation)
    }

    /// Excuses ever smaller runs of operations while the problem stays impossible. True if none is left to excuse.
    fn minimise(&self, problem: &mut Vec<Op>, start: Start) -> Result<bool, Limit> {
        let meter = &self.subject.meter;
        let stop = meter.steps() + MINIMISING_STEPS;
        let mut required: Vec<u32> = problem.iter().filter(|op| op.required).map(|op| op.end).collect();
        required.sort_unstable();
        let (mut run, mut minimal) = (required.len(), true);
        while run > 1 {
            run = run.div_ceil(2);
            let mut at = 0;
            while at < required.len() && required.len() > run.min(required.len() - at) {
                if meter.steps() > stop {
                    return Ok(false);
                }
                let excused = at..required.len().min(at + run);
                let ends = required[excused.start]..=required[excused.end - 1];
                let smaller = relax(problem, start, |op| !ends.contains(&op.end));
                meter.spend(problem.len() / 8);
                match self.attempt(&smaller, start, ATTEMPT_STEPS)? {
                    End::Impossible => {
                        *problem = smaller;
                        required.drain(excused);
                    }
                    end => {
                        minimal &= run > 1 || end == End::Linearizable;
                        at += run;
                    }
                }
            }
        }
        Ok(minimal)
    }
}

/// Excuses every operation that `keep` rejects, and leaves out those that then cannot matter: the ones that begin
/// after all required ones have finished, and, from an unknown state, the ones that finish before any begins.
fn relax(ops: &[Op], start: Start, keep: impl Fn(&Op) -> bool) -> Vec<Op> {
    let required = || ops.iter().filter(|op| op.required && keep(op));
    let from = required().next().filter(|_| start == Start::Unknown).map_or(0, |first| first.invoke);
    let until = required().map(|op| op.end).max().unwrap_or(0);
    let overlapping = ops.iter().filter(|op| op.end >= from && op.invoke < until);
    overlapping.map(|op| Op { required: op.required && keep(op), ..*op }).collect()
}
