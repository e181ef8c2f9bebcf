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
mod witness;

use super::limits::Limit;
use super::subject::{Finding, Objection, Op, Subject};
use crate::model::machine::{Action, Machine};
use engine::{End, Search, Start};
use witness::Refuter;

/// The steps without headway after which the cheap tests get their turn, and then the relaxed problems.
const FIRST_PATIENCE: u64 = 300;
const PATIENCE: u64 = 5000;

/// `shortcut` looks for violations in cheaper ways, with better explanations. It runs at most once.
pub(super) fn check<M: Machine>(
    subject: &Subject<'_>,
    ops: &[Op],
    build: impl Fn(&[Action]) -> M,
    shortcut: impl FnOnce() -> Finding,
) -> Finding {
    let mut search = Search::new(subject, ops, &build, Start::Initial);
    let refuter = Refuter { subject, build: &build };
    let mut end = search.run(FIRST_PATIENCE, u64::MAX);
    if end != Ok(End::Linearizable) {
        shortcut()?;
    }
    let (mut patience, mut stuck_at) = (PATIENCE, None);
    loop {
        let furthest = search.furthest();
        match end.map_err(|limit| undecided(subject, ops, furthest, limit))? {
            End::Linearizable => return Ok(()),
            End::Impossible => {
                drop(search);
                return Err(refuter.explain_prefix(ops, furthest));
            }
            End::Paused if stuck_at.is_some() && M::KNOWS_UNKNOWN => {
                let found = refuter.near(ops, furthest, Start::Unknown, patience);
                if let Some(window) = found.map_err(|limit| undecided(subject, ops, furthest, limit))? {
                    drop(search);
                    return Err(refuter.explain(window, Start::Unknown));
                }
            }
            End::Paused => {}
        }
        patience = if stuck_at.replace(furthest) == Some(furthest) { patience.saturating_mul(2) } else { PATIENCE };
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
