//! Refutes a history by a few of its operations.
//!
//! No operation is ever dropped if it could matter: one that is not required stays as optional, free to take effect
//! within its own interval. So excusing operations only makes a history easier, and cannot invent a violation.

use std::cmp::Reverse;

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
}

impl<M: Machine, B: Fn(&[Action]) -> M> Refuter<'_, B> {
    /// An impossible problem that requires only the last operations to finish by `furthest`, if `steps` find one.
    pub(super) fn near(&self, ops: &[Op], furthest: u32, start: Start, steps: u64) -> Result<Option<Vec<Op>>, Limit> {
        let meter = &self.subject.meter;
        let ops = &ops[..ops.partition_point(|op| op.invoke < furthest)];
        let stop = meter.steps().saturating_add(steps + 4 * ops.len() as u64);
        let mut ends: Vec<u32> = ops.iter().map(|op| op.end).filter(|&end| end <= furthest).collect();
        meter.spend(ops.len() / 8);
        let mut width = NARROWEST;
        while width < ends.len() {
            let (_, &mut earliest, _) = ends.select_nth_unstable_by_key(width - 1, |&end| Reverse(end));
            let window = relax(ops, start, |op| (earliest..=furthest).contains(&op.end));
            meter.spend(ops.len() / 8);
            match self.attempt(&window, start, stop.saturating_sub(meter.steps()))? {
                End::Impossible => return Ok(Some(window)),
                End::Linearizable if meter.steps() < stop => width *= 2,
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
        for start in
            [Start::Unknown, Start::Initial].into_iter().filter(|&start| M::KNOWS_UNKNOWN || start == Start::Initial)
        {
            if let Ok(Some(window)) = self.near(ops, furthest, start, MINIMISING_STEPS / 4) {
                return self.explain(window, start);
            }
        }
        self.explain(relax(ops, Start::Initial, |op| op.end <= furthest), Start::Initial)
    }

    /// The violation in an impossible problem.
    pub(super) fn explain(&self, mut problem: Vec<Op>, start: Start) -> Objection {
        let subject = self.subject;
        if !subject.explain {
            return Objection::Violation(Violation::default());
        }
        subject.meter.keep_turn();
        if !matches!(self.minimise(&mut problem, start), Ok(true)) {
            subject.note.get_or_init(|| "the search for a smaller witness was cut short".to_owned());
        }
        let mut core: Vec<&Op> = problem.iter().filter(|op| op.required).collect();
        core.sort_by_key(|op| op.end);
        let mut operations: Vec<u32> = core.iter().map(|op| op.index).collect();
        let (&last, others) = operations.split_last().expect("a problem that requires nothing is possible");
        let mut explanation = match others {
            [] => format!("{}, which no order of the operations before it allows", subject.did(last)),
            _ => format!("{}, which no order allows together with {}", subject.did(last), subject.these(others)),
        };
        let culprit = core[core.len() - 1];
        if culprit.verb == Verb::Read
            && others.iter().any(|&other| core.iter().any(|op| op.index == other && op.value == culprit.value))
        {
            let mut sources =
                problem.iter().filter(|op| op.end == NEVER && op.verb != Verb::Read && op.value == culprit.value);
            if let (Some(source), None) = (sources.next(), sources.next()) {
                explanation += &format!(": {} can take effect only once", subject.the(source.index));
                operations.push(source.index);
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
