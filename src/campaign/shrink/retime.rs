//! Removes the faults that matter only for when they make messages arrive.
//!
//! A run may take a dozen pauses, partitions and resets to keep one message late, and then none of them can go. With a
//! [`Timetable`] they can, and after them nearly all of the timetable.

use std::mem::take;

use fastrand::Rng;

use super::timetable::{Timetable, arrivals, readings};
use super::{FEW_FAULTS, Shrinker, size};
use crate::campaign::CampaignError;
use crate::campaign::cases::LONGEST;
use crate::campaign::draw::{PATIENT_STALL_LIMIT, chance};
use crate::campaign::pin::{drop_late_turns, timed};
use crate::sim::Moment;
use crate::sim::case::{Case, Fault, FaultKind};
use crate::sim::random::any_scale;
use crate::trace::Trace;

/// A timetable has an entry for nearly every message, so a run with more steps than this gets none.
const MOST_STEPS: u64 = 20_000;
/// Steps for taking a timetable apart, even if the budget has run out: the case is of little use before that.
const STEPS_TO_FINISH: u64 = 150_000;
/// A timetable that misses this share of the arrivals lets other faults go than the last one did.
const MISSED_PERCENT: u8 = 8;
const SILENCES: usize = 6;

impl Shrinker<'_> {
    /// Leaves the best case as it was, unless this ends in one that is no larger.
    pub(super) fn reduce_on_timetable(&mut self, random: &mut Rng) -> Result<(), CampaignError> {
        if !self.can_use_timetable() {
            return Ok(());
        }
        let (best, result) = (self.best.clone(), self.result.clone());
        let still_fails = self.adopt_timetable(random)? && {
            self.remove_timing()?;
            self.reduce()?;
            (0..SILENCES).try_for_each(|_| self.silence_instead_of_faults(random))?;
            self.give_up_timetable()?
        };
        self.timetable = Timetable::default();
        if !still_fails || self.size() > size(&best, &result) {
            (self.best, self.result) = (best, result);
        }
        Ok(())
    }

    fn can_use_timetable(&self) -> bool {
        // What is left of it are delays, which must be no surprise to the user or to the workload.
        let delay = FaultKind::Delay;
        let may_delay = self.plan.faults.contains(&delay.name()) && self.plan.spec().faults.contains(&delay);
        let uses_tcp = self.result.moments.contains_key(&Moment::Connect.to_string());
        let is_worthwhile = self.result.fired.len() > FEW_FAULTS && self.result.steps <= MOST_STEPS;
        may_delay && uses_tcp && is_worthwhile && self.has_budget()
    }

    fn trace(&mut self) -> Result<Trace, CampaignError> {
        let result = self.runner.trace(&self.timetable.added_to(&self.best))?;
        self.steps_left = self.steps_left.saturating_sub(result.cost());
        Ok(result.detail.expect("the run was traced").trace)
    }

    /// Returns whether the failure survived.
    fn adopt_timetable(&mut self, random: &mut Rng) -> Result<bool, CampaignError> {
        let (trace, mut case) = (&self.trace()?, self.pinned());
        drop_late_turns(&mut case);
        // Nothing is withheld beyond the healing.
        case.duration = arrivals(trace).map(|(_, time)| time).fold(case.duration, u64::max).min(LONGEST);
        let slack = any_scale(random, case.network.slowest / 8, 2 * case.network.slowest);
        // The earlier ones let more faults go, and the later ones are truer to the run.
        for timetable in [
            Timetable::new(trace, readings(trace).filter(|_| !chance(random, MISSED_PERCENT)), slack),
            Timetable::new(trace, readings(trace), slack),
            Timetable::new(trace, arrivals(trace), slack),
        ] {
            self.timetable = timetable;
            if self.attempt_within(usize::MAX, case.clone())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Does without what the timetable has taken over.
    fn remove_timing(&mut self) -> Result<(), CampaignError> {
        self.attempt_change(|case| case.network.stall_limit = PATIENT_STALL_LIMIT)?;
        // A fault that waits for an event would go when the event does, or move to a later one.
        if !self.attempt(self.with_timed_faults(|_| true))? {
            for index in 0..self.best.faults.len() {
                let candidate = self.with_timed_faults(|fault| fault == index);
                self.attempt_change(|case| *case = candidate)?;
            }
        }
        for kinds in [&[FaultKind::Delay][..], &[FaultKind::Pause, FaultKind::Partition]] {
            let stays = |fault: &Fault| kinds.iter().all(|kind| kind.name() != fault.effect.kind());
            self.attempt_change(|case| case.faults.retain(stays))?;
        }
        Ok(())
    }

    /// The best case, with the chosen faults coming just after the step in which their events did.
    fn with_timed_faults(&self, is_chosen: impl Fn(usize) -> bool) -> Case {
        let mut case = self.best.clone();
        for fired in self.result.fired.iter().filter(|fired| fired.cue.is_some() && is_chosen(fired.fault)) {
            case.faults[fired.fault] = timed(case.faults[fired.fault].clone(), fired, fired.time + 1);
        }
        case
    }

    /// Each of several faults in a row may only undo the recovery from the one before. Then the last is enough, if
    /// nothing arrives until it.
    fn silence_instead_of_faults(&mut self, random: &mut Rng) -> Result<(), CampaignError> {
        let count = self.result.fired.len();
        if count <= FEW_FAULTS {
            return Ok(());
        }
        let first = random.usize(..count - 1);
        let last = random.usize(first + 1..count).min(first + 3);
        let (mut case, before, fired) = (self.pinned(), self.timetable.clone(), &self.result.fired);
        let host = case.faults[first].hosts_mut().into_iter().next().map(|&mut host| host);
        self.timetable.silence(host, fired[first].time..fired[last].time);
        case.faults.drain(first..last);
        if !self.attempt(case)? {
            self.timetable = before;
        }
        Ok(())
    }

    /// Makes the entries part of the case, and removes those that can go. Returns whether the failure survived.
    fn give_up_timetable(&mut self) -> Result<bool, CampaignError> {
        let trace = self.trace()?;
        let mut timetable = take(&mut self.timetable);
        timetable.keep_used(&trace);
        let loan = STEPS_TO_FINISH.saturating_sub(self.steps_left);
        self.steps_left += loan;
        let still_fails = self.attempt_within(usize::MAX, timetable.added_to(&self.best))?;
        if still_fails {
            self.reduce()?;
        }
        self.steps_left = self.steps_left.saturating_sub(loan);
        Ok(still_fails)
    }
}
