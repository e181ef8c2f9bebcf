//! Pinned cases, in which every turn and fault has a time of its own.
//!
//! In a drawn case each pause follows from the one before, and a fault waits for the nth event of the whole run, so
//! removing anything moves all that follows. In a pinned case it changes only what it caused.

use rustc_hash::FxHashSet;

use super::judge::RunResult;
use crate::sim::Fired;
use crate::sim::case::{Case, Fault, FaultKind, Turn, When};
use crate::workload::Spec;

/// A part of a pinned case that can be removed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Piece {
    /// A client, and the turn's place in its schedule.
    Turn(usize, usize),
    Fault(usize),
}

/// The run that `case` gave. Final turns are in the schedules too, where they do nothing as they lie past the duration.
pub(super) fn pin(spec: &Spec, case: &Case, result: &RunResult) -> Case {
    // Without the holder before it, a turn holds its lock for longer until a pinned release. A lease might not allow that.
    let may_hold_long = spec.timeout.is_none() && spec.faults.contains(&FaultKind::Pause);
    let kept = if may_hold_long { usize::MAX } else { 1 };
    let mut pinned = Case { recorded: None, ..case.clone() };
    pinned.load.round = None;
    for (client, turns) in pinned.load.clients.iter_mut().zip(&result.turns) {
        let mut planned = client.schedule.iter().flatten();
        let mut schedule: Vec<_> = turns.iter().map(|taken| pin_turn(taken, planned.next())).collect();
        schedule.iter_mut().for_each(|turn| turn.at.truncate(kept));
        (client.turns, client.schedule) = (None, Some(schedule));
    }
    pinned.faults = result.fired.iter().map(|fired| pin_fault(case, fired)).collect();
    pinned
}

/// A crash can cut a turn short. Until then it was the planned time of its next operation that kept it open.
fn pin_turn(taken: &Turn, planned: Option<&Turn>) -> Turn {
    let untaken = planned.into_iter().flat_map(|planned| planned.at.iter().skip(taken.at.len()));
    Turn { at: taken.at.iter().chain(untaken).copied().collect(), ..*taken }
}

fn pin_fault(case: &Case, fired: &Fired) -> Fault {
    let mut fault = case.faults[fired.fault].clone();
    fault.lasts = fault.lasts.min(case.duration - fired.time);
    match (&mut fault.when, fired.cue) {
        // Only its event can place a fault in the middle of a host's step.
        (When::After { host, since, count, delay: 0, .. }, Some(cue)) => {
            (*host, *since, *count) = (Some(cue.here), fired.time, cue.count);
            fault
        }
        _ => timed(fault, fired, fired.time),
    }
}

/// `fault` on the hosts that it hit, at `time` whatever happens then.
pub(super) fn timed(mut fault: Fault, fired: &Fired, time: u64) -> Fault {
    fault.when = When::At(time);
    if let Some(cue) = fired.cue {
        fault.hosts_mut().into_iter().for_each(|host| *host = cue.resolve(*host).unwrap_or(cue.here));
    }
    fault
}

/// Every piece, in the order in which they stop mattering: a turn once the next begins, and a fault when it ends.
pub(super) fn pieces(case: &Case) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for (client, plan) in case.load.clients.iter().enumerate() {
        let turns = plan.schedule.as_deref().unwrap_or_default();
        let end = |index: usize| turns.get(index + 1).map_or(u64::MAX, |next| next.start());
        pieces.extend((0..turns.len()).map(|index| (end(index), Piece::Turn(client, index))));
    }
    let faults = case.faults.iter().enumerate();
    pieces.extend(faults.map(|(index, fault)| (fault.earliest_end(), Piece::Fault(index))));
    pieces.sort_by_key(|&(end, _)| end);
    pieces.into_iter().map(|(_, piece)| piece).collect()
}

pub(super) fn without(case: &Case, gone: &[Piece]) -> Case {
    fn remove<T>(all: &mut Vec<T>, is_gone: impl Fn(usize) -> bool) {
        let mut places = 0..;
        all.retain(|_| !places.next().is_some_and(&is_gone));
    }
    let (mut case, gone) = (case.clone(), gone.iter().collect::<FxHashSet<_>>());
    for (client, plan) in case.load.clients.iter_mut().enumerate() {
        plan.schedule.iter_mut().for_each(|turns| remove(turns, |index| gone.contains(&Piece::Turn(client, index))));
    }
    remove(&mut case.faults, |index| gone.contains(&Piece::Fault(index)));
    case
}

/// Drops the scheduled turns that lie past the duration, and so are never taken.
pub(super) fn drop_late_turns(case: &mut Case) {
    let schedules = case.load.clients.iter_mut().flat_map(|client| &mut client.schedule);
    schedules.for_each(|turns| turns.retain(|turn| !turn.is_final(case.duration)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_that_was_cut_short_keeps_its_planned_times() {
        let turn = |at: &[u64]| Turn { number: 7, at: at.to_vec() };
        assert_eq!(pin_turn(&turn(&[12]), Some(&turn(&[10, 90]))), turn(&[12, 90]));
        assert_eq!(pin_turn(&turn(&[12, 95]), Some(&turn(&[10, 90]))), turn(&[12, 95]));
        assert_eq!(pin_turn(&turn(&[12]), None), turn(&[12]));
    }
}
