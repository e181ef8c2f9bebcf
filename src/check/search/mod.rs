//! The general search for a linearization, and for a small witness when there is none.
//!
//! A depth-first search finds a linearization of a valid history in little more than one pass. To refute a history
//! it would have to exhaust every order of everything before the fault. So where it gets stuck we also search
//! a relaxed problem, in which only the last few operations are required and the state before them is unknown.
//! Every linearization of the history solves that problem too, so if it has no solution the history is invalid.

mod blame;
mod choices;
mod detours;
mod engine;
mod lookahead;
mod problem;
mod restarts;
mod witness;

use super::limits::Limit;
use super::subject::{Finding, Objection, Op, Subject};
use crate::model::machine::{Action, Machine};
use engine::{End, Search, Start};
use witness::Refuter;

/// What a model can offer the search to refute a history sooner.
#[derive(Default)]
pub(super) struct Hints<'a> {
    /// Looks for violations in cheaper ways, with better explanations. It runs at most once.
    pub(super) shortcut: Option<&'a dyn Fn() -> Finding>,
    /// Blurs an operation, keeping only what matters to another that is in trouble. Whatever order is legal for
    /// the operations must be legal for the blurred ones.
    pub(super) blur: Option<&'a Blur<'a>>,
}

type Blur<'a> = dyn Fn(&Op, &Op) -> Op + 'a;

pub(super) fn check<M: Machine>(
    subject: &Subject<'_>,
    ops: &[Op],
    build: impl Fn(&[Action]) -> M,
    hints: Hints<'_>,
) -> Finding {
    let mut search = Search::new(subject, ops, &build, Start::Initial);
    let refuter = Refuter { subject, build: &build, blur: hints.blur };
    let mut end = search.run(subject.options.patience / 4, u64::MAX);
    if let Some(shortcut) = hints.shortcut.filter(|_| end != Ok(End::Linearizable)) {
        shortcut()?;
    }
    // Setting up a relaxed problem takes a pass over the operations, so the search earns that first.
    let least_patience = (5 * subject.options.patience).max(ops.len() as u64);
    let (mut patience, mut stuck_at) = (least_patience, None);
    loop {
        let furthest = search.furthest();
        let undecided = |limit| undecided(subject, ops, furthest, limit);
        match end.map_err(undecided)? {
            End::Linearizable => return Ok(()),
            End::Impossible => {
                drop(search);
                return Err(refuter.explain_prefix(ops, furthest));
            }
            End::Paused if stuck_at.is_some() && M::KNOWS_UNKNOWN => {
                if let Some((problem, start)) = refuter.near(ops, furthest, patience / 2).map_err(undecided)? {
                    drop(search);
                    return Err(refuter.explain(ops, problem, start));
                }
            }
            End::Paused => {}
        }
        patience =
            if stuck_at.replace(furthest) == Some(furthest) { patience.saturating_mul(2) } else { least_patience };
        end = search.run(patience, u64::MAX);
    }
}

fn undecided(subject: &Subject<'_>, ops: &[Op], furthest: u32, limit: Limit) -> Objection {
    if limit == Limit::Turn {
        return Objection::Postponed;
    }
    let ordered = ops.iter().filter(|op| op.end < furthest).count();
    let total = ops.iter().filter(|op| op.required).count();
    let (limit, line) = (subject.meter.budget.watch.describe(limit), subject.history.line_at(furthest));
    Objection::Undecided(format!(
        "{limit} with the search at line {line}, past {ordered} of {total} successful operations"
    ))
}
