//! Removes parts of a case, one after another.

use std::ops::Range;

use super::{FEW_OPERATIONS, Shrinker};
use crate::campaign::CampaignError;
use crate::campaign::mutate::without_node;
use crate::campaign::pin::{pieces, without};

/// A case with more pieces than this is long.
const FEW_PIECES: usize = 24;
/// Taking a long case apart piece by piece is slow, and mostly fails without a timetable. So a rough pass only tries
/// without each of about this many parts.
const ROUGH_PARTS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Rough,
    Fine,
}

impl Shrinker<'_> {
    /// Goes on until nothing more goes.
    pub(super) fn reduce(&mut self) -> Result<(), CampaignError> {
        loop {
            let size = self.size();
            self.reduce_once(Pass::Fine)?;
            if self.size() == size {
                return Ok(());
            }
        }
    }

    /// Removes the end, the start, faults, turns, clients and nodes.
    pub(super) fn reduce_once(&mut self, pass: Pass) -> Result<(), CampaignError> {
        // A timetable names nodes, and lasts to the end.
        let (spec, may_resize) = (self.plan.spec(), self.timetable.is_empty());
        self.attempt_change(|case| case.faults.clear())?;
        self.remove_finals()?;
        if may_resize {
            self.lower(8, self.best.duration, |case, duration| case.duration = duration)?;
            self.remove_finals()?;
        }
        (0..self.best.load.clients.len()).try_for_each(|client| self.narrow_finals(client))?;
        if pass == Pass::Rough || self.result.operation_count() > FEW_OPERATIONS {
            self.remove_start()?;
        }
        self.remove_stretches(pass)?;
        if self.best.load.scheduled().next().is_none() {
            self.reduce_unpinned()?;
        }
        while may_resize
            && self.best.nodes > *spec.nodes.start()
            && self.attempt(without_node(&self.best, self.best.nodes - 1, spec))?
        {}
        Ok(())
    }

    /// Does without the final turns, or else draws ordinary turns in their place, which can go one by one.
    fn remove_finals(&mut self) -> Result<(), CampaignError> {
        if self.best.load.finals && !self.attempt_change(|case| case.load.finals = false)? {
            let mut case = self.pinned();
            (case.load.finals, case.duration) = (false, case.duration.max(case.load.last_scheduled_time() + 1));
            self.attempt(case)?;
        }
        Ok(())
    }

    /// Which of the workload's final turns a client takes.
    pub(super) fn finals_of(&self, client: usize) -> Range<usize> {
        let taken = self.result.turns[client].iter().filter(|turn| turn.is_final(self.best.duration)).count();
        self.best.load.clients[client].finals.clone().unwrap_or(0..taken)
    }

    /// Leaves a client none of its final turns, or half of them, for as long as that works.
    fn narrow_finals(&mut self, client: usize) -> Result<(), CampaignError> {
        'halving: while self.best.load.finals {
            let all = self.finals_of(client);
            let middle = all.start.midpoint(all.end);
            for part in [0..0, all.start..middle, middle..all.end].into_iter().filter(|part| part.len() < all.len()) {
                if self.attempt_change(|case| case.load.clients[client].finals = Some(part))? {
                    continue 'halving;
                }
            }
            break;
        }
        Ok(())
    }

    /// Removes faults and clients from a case whose failure did not survive pinning.
    fn reduce_unpinned(&mut self) -> Result<(), CampaignError> {
        for index in (0..self.best.faults.len()).rev() {
            self.attempt_change(|case| drop((index < case.faults.len()).then(|| case.faults.remove(index))))?;
        }
        for index in (0..self.best.load.clients.len()).rev() {
            self.attempt_change(|case| _ = case.load.clients.remove(index))?;
        }
        Ok(())
    }

    /// Tries ever longer ends of the run, as the short ones are cheap.
    fn remove_start(&mut self) -> Result<(), CampaignError> {
        let case = self.pinned();
        let (pieces, mut kept) = (pieces(&case), 2);
        while kept < pieces.len() && !self.attempt(without(&case, &pieces[..pieces.len() - kept]))? {
            kept += 1 + kept / 16;
        }
        Ok(())
    }

    /// Tries without each half of the pieces, then each quarter, and so on.
    fn remove_stretches(&mut self, pass: Pass) -> Result<(), CampaignError> {
        let mut case = self.pinned();
        let mut all = pieces(&case);
        let mut length = all.len();
        let shortest = |count| if pass == Pass::Rough && count > FEW_PIECES { count / ROUGH_PARTS } else { 1 };
        while length > shortest(all.len()) {
            length = length.div_ceil(2);
            let mut start = 0;
            while start < all.len() && self.has_budget() {
                let size = self.size();
                if self.attempt(without(&case, &all[start..all.len().min(start + length)]))? {
                    case = self.pinned();
                    all = pieces(&case);
                }
                start += if self.size() < size { 0 } else { length };
            }
        }
        Ok(())
    }
}
