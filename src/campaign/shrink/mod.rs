//! Makes a failing case small while the same failure stays.
//!
//! Turns and faults are removed from the pinned case, which leaves the timing of the rest alone, and then on a
//! timetable. Earlier turns also leave state behind, such as logical clocks, so a search among smaller relatives follows.

mod reduce;
mod relatives;
mod retime;
mod simplify;
mod timetable;

use super::CampaignError;
use super::conduct::Venue;
use super::judge::RunResult;
use super::options::Plan;
use super::pin::pin;
use super::runner::Runner;
use crate::sim::case::Case;
use crate::sim::random::stream;
use reduce::Pass;
use timetable::Timetable;

/// The effort is counted in steps, not seconds, so that the result is the same on every machine. These take 2 to 3 s.
const BUDGET: u64 = 1_200_000;
/// For as long as a case is long, it gets this many times its own cost instead.
const BUDGET_IN_RUNS: u64 = 100;
/// Making the story plainer then gets one part in this many more.
const LAST_SHARE: u64 = 10;
const FIRST_TRIES: u64 = 40;
/// A case this small is easy to read, and gets only a short search for better.
const FEW_OPERATIONS: usize = 9;
const FEW_FAULTS: usize = 3;
const PATIENCE_WHEN_SMALL: u64 = 250;
/// Relatives of the same size lead elsewhere, so after this many a new timetable is worth trying.
const MISSES_PER_TIMETABLE: u64 = 70;

struct Shrinker<'a> {
    runner: &'a mut Runner,
    plan: &'a Plan,
    venue: &'a Venue<'a>,
    best: Case,
    result: RunResult,
    /// Added to every run, and no part of its case or result. Usually it is empty.
    timetable: Timetable,
    steps_left: u64,
    /// Each run that hangs takes seconds.
    has_hung: bool,
}

pub(super) fn shrink(
    runner: &mut Runner,
    plan: &Plan,
    venue: &Venue,
    case: Case,
    result: RunResult,
) -> Result<(Case, RunResult), CampaignError> {
    let (mut random, steps_left) = (stream(case.seed, "shrink"), budget_for(&result));
    let mut shrinker = Shrinker {
        runner,
        plan,
        venue,
        best: case,
        result,
        timetable: Timetable::default(),
        steps_left,
        has_hung: false,
    };
    // Short runs are cheap, and a bug that is common shows in one of them at once.
    for _ in 0..FIRST_TRIES {
        shrinker.attempt(shrinker.start_over(&mut random))?;
    }
    shrinker.reduce_once(Pass::Rough)?;
    shrinker.reduce_on_timetable(&mut random)?;
    shrinker.reduce()?;
    let mut misses = 0;
    while shrinker.has_budget() && !(shrinker.is_small() && misses >= PATIENCE_WHEN_SMALL) {
        let size = shrinker.size();
        shrinker.attempt(shrinker.smaller_relative(&mut random))?;
        misses += 1;
        if misses % MISSES_PER_TIMETABLE == 0 {
            shrinker.reduce_on_timetable(&mut random)?;
        }
        if shrinker.size() < size {
            shrinker.reduce()?;
            misses = 0;
        }
    }
    shrinker.steps_left = budget_for(&shrinker.result) / LAST_SHARE;
    shrinker.simplify()?;
    Ok((shrinker.best, shrinker.result))
}

fn budget_for(result: &RunResult) -> u64 {
    BUDGET.max(BUDGET_IN_RUNS * result.cost())
}

fn has_finals(case: &Case, result: &RunResult) -> bool {
    case.load.finals && result.turns.iter().flatten().any(|turn| turn.is_final(case.duration))
}

fn size(case: &Case, result: &RunResult) -> usize {
    8 * result.fired.len() + 2 * result.operation_count() + case.nodes
}

impl Shrinker<'_> {
    fn has_budget(&self) -> bool {
        self.steps_left > 0 && !self.has_hung && !self.venue.is_interrupted()
    }

    fn size(&self) -> usize {
        size(&self.best, &self.result)
    }

    fn is_small(&self) -> bool {
        self.result.operation_count() <= FEW_OPERATIONS && self.result.fired.len() <= FEW_FAULTS
    }

    /// Keeps `candidate` if it fails in the same way and is no larger.
    fn attempt(&mut self, candidate: Case) -> Result<bool, CampaignError> {
        self.attempt_within(self.size(), candidate)
    }

    fn attempt_within(&mut self, largest: usize, mut candidate: Case) -> Result<bool, CampaignError> {
        // Without a client, the case would show nothing once its bug is fixed.
        if !self.has_budget() || candidate.load.clients.is_empty() {
            self.steps_left = self.steps_left.saturating_sub(1);
            return Ok(false);
        }
        let mut result = self.runner.run(&self.timetable.added_to(&candidate))?;
        result.fired.retain(|fired| fired.fault < candidate.faults.len());
        self.steps_left = self.steps_left.saturating_sub(result.cost() + self.timetable.len() as u64);
        self.has_hung = result.judgement.kind() == Some("hang");
        let is_same = result.finding().zip(self.result.finding()).is_some_and(|(new, old)| new.is_like(old));
        let needs_finals = self.plan.spec().model.needs_final_read() && has_finals(&self.best, &self.result);
        let loses_last_read = needs_finals && !has_finals(&candidate, &result);
        if !is_same || loses_last_read || size(&candidate, &result) > largest {
            return Ok(false);
        }
        // A fault that did not fire had no effect, so it can go without another run.
        let mut kept: Vec<usize> = result.fired.iter().map(|fired| fired.fault).collect();
        kept.sort_unstable();
        candidate.faults = kept.iter().map(|&index| candidate.faults[index].clone()).collect();
        result.fired.iter_mut().for_each(|fired| fired.fault = kept.partition_point(|&index| index < fired.fault));
        self.steps_left = self.steps_left.min(budget_for(&result));
        (self.best, self.result) = (candidate, result);
        Ok(true)
    }

    fn attempt_change(&mut self, change: impl FnOnce(&mut Case)) -> Result<bool, CampaignError> {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        Ok(candidate != self.best && self.attempt(candidate)?)
    }

    /// Finds nearly the least value of one number that still fails.
    fn lower(&mut self, tries: u32, mut value: u64, set: impl Fn(&mut Case, u64)) -> Result<(), CampaignError> {
        let mut too_low = None;
        for _ in 0..tries {
            let guess = too_low.map_or(0, |too_low: u64| too_low.midpoint(value));
            if guess == value || Some(guess) == too_low {
                break;
            } else if self.attempt_change(|case| set(case, guess))? {
                value = guess;
            } else {
                too_low = Some(guess);
            }
        }
        Ok(())
    }

    fn pinned(&self) -> Case {
        pin(self.plan.spec(), &self.best, &self.result)
    }
}
