//! Makes a failing case small while the same failure stays.
//!
//! Turns and faults are removed from the pinned case, which leaves the timing of the rest alone. Earlier turns also
//! leave state behind, such as logical clocks, so a random search among smaller relatives follows.

mod relatives;

use super::CampaignError;
use super::conduct::Venue;
use super::draw::PATIENT_STALL_LIMIT;
use super::judge::RunResult;
use super::mutate::without_node;
use super::pin::{drop_late_turns, pieces, pin, without};
use super::runner::Runner;
use crate::model::Model;
use crate::sim::case::*;
use crate::sim::random::stream;
use crate::workload::Spec;

/// The effort is counted in steps, not seconds, so that the result is the same on every machine. These take about 3 s.
const BUDGET: u64 = 1_800_000;
/// For as long as a case is long, it gets this many times its own cost instead.
const BUDGET_IN_RUNS: u64 = 100;
/// Making the story plainer then gets one part in this many more.
const LAST_SHARE: u64 = 10;
const FIRST_TRIES: u64 = 40;
/// A case this small is easy to read, and gets only a short search for better.
const FEW_OPERATIONS: usize = 9;
const FEW_FAULTS: usize = 3;
const PATIENCE_WHEN_SMALL: u64 = 250;

struct Shrinker<'a> {
    runner: &'a mut Runner,
    spec: &'a Spec,
    venue: &'a Venue<'a>,
    best: Case,
    result: RunResult,
    steps_left: u64,
    /// Each run that hangs takes seconds.
    has_hung: bool,
}

pub(super) fn shrink(
    runner: &mut Runner,
    spec: &Spec,
    venue: &Venue,
    case: Case,
    result: RunResult,
) -> Result<(Case, RunResult), CampaignError> {
    let (mut random, steps_left) = (stream(case.seed, "shrink"), budget_for(&result));
    let mut shrinker = Shrinker { runner, spec, venue, best: case, result, steps_left, has_hung: false };
    // Short runs are cheap, and a bug that is common shows in one of them at once.
    for _ in 0..FIRST_TRIES {
        shrinker.attempt(shrinker.start_over(&mut random))?;
    }
    shrinker.reduce()?;
    let mut misses = 0;
    while shrinker.has_budget() && !(shrinker.is_small() && misses >= PATIENCE_WHEN_SMALL) {
        let size = shrinker.size();
        shrinker.attempt(shrinker.smaller_relative(&mut random))?;
        misses += 1;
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
    case.load.finals && result.turns.iter().flatten().any(|turn| turn.start() >= case.duration)
}

fn size(case: &Case, result: &RunResult) -> usize {
    6 * result.fired.len() + 2 * result.operation_count() + case.nodes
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
    fn attempt(&mut self, mut candidate: Case) -> Result<bool, CampaignError> {
        // Without a client, the case would show nothing once its bug is fixed.
        if !self.has_budget() || candidate.load.clients.is_empty() {
            self.steps_left = self.steps_left.saturating_sub(1);
            return Ok(false);
        }
        let mut result = self.runner.run(&candidate)?;
        self.steps_left = self.steps_left.saturating_sub(result.cost());
        self.has_hung = result.judgement.kind() == Some("hang");
        let is_same = result.finding().zip(self.result.finding()).is_some_and(|(new, old)| new.is_like(old));
        // A set is judged by its last read, and only a final one has to see everything.
        let is_set = self.spec.model.name() == Model::set().name();
        let loses_last_read = is_set && has_finals(&self.best, &self.result) && !has_finals(&candidate, &result);
        if !is_same || loses_last_read || size(&candidate, &result) > self.size() {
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
        pin(self.spec, &self.best, &self.result)
    }

    /// Removes the end, the start, faults, turns, clients and nodes, until nothing more goes.
    fn reduce(&mut self) -> Result<(), CampaignError> {
        loop {
            let size = self.size();
            self.attempt_change(|case| case.faults.clear())?;
            self.remove_finals()?;
            self.lower(8, self.best.duration, |case, duration| case.duration = duration)?;
            self.remove_finals()?;
            (0..self.best.load.clients.len()).try_for_each(|client| self.narrow_finals(client))?;
            self.remove_start()?;
            self.remove_stretches()?;
            if self.best.load.scheduled().next().is_none() {
                self.reduce_unpinned()?;
            }
            while self.best.nodes > *self.spec.nodes.start()
                && self.attempt(without_node(&self.best, self.best.nodes - 1, self.spec))?
            {}
            if self.size() == size {
                return Ok(());
            }
        }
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

    /// Leaves a client none of its final turns, or half of them, for as long as that works.
    fn narrow_finals(&mut self, client: usize) -> Result<(), CampaignError> {
        'halving: while self.best.load.finals {
            let taken = self.result.turns[client].iter().filter(|turn| turn.start() >= self.best.duration).count();
            let all = self.best.load.clients[client].finals.clone().unwrap_or(0..taken);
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

    /// Tries without each half of the pieces, then each quarter, and so on down to single ones.
    fn remove_stretches(&mut self) -> Result<(), CampaignError> {
        let mut length = pieces(&self.pinned()).len();
        while length > 1 {
            length = length.div_ceil(2);
            let mut start = 0;
            while self.has_budget() {
                let case = self.pinned();
                let (pieces, size) = (pieces(&case), self.size());
                let Some(stretch) = pieces.get(start..).and_then(|rest| rest.chunks(length).next()) else { break };
                self.attempt(without(&case, stretch))?;
                start += if self.size() < size { 0 } else { length };
            }
        }
        Ok(())
    }

    /// Shortens faults and removes delays that play no part.
    fn simplify(&mut self) -> Result<(), CampaignError> {
        self.attempt_change(|case| case.network.stall_limit = PATIENT_STALL_LIMIT)?;
        for index in (0..self.best.faults.len()).rev() {
            let change =
                |case: &mut Case, change: &dyn Fn(&mut Fault)| case.faults.get_mut(index).into_iter().for_each(change);
            self.attempt_change(|case| change(case, &plainer))?;
            let lasts = self.best.faults.get(index).map_or(0, |fault| fault.lasts.min(self.best.duration));
            self.lower(5, lasts, |case, lasts| change(case, &|fault| fault.lasts = lasts.max(100 * MICROSECOND)))?;
        }
        self.attempt_change(|case| case.sync = 0)?;
        self.attempt_change(|case| case.load.think = 0)?;
        self.attempt_change(|case| case.load.keys = 1)?;
        self.attempt_change(|case| {
            case.network = Network { fastest: case.network.slowest, shape: LatencyShape::Uniform, ..case.network }
        })?;
        self.lower(5, self.best.duration, |case, duration| case.duration = duration)?;
        self.attempt_change(drop_late_turns)?;
        // A pinned release may by now come at once, or very late. A drawn hold reads better.
        for index in 0..self.best.load.scheduled().take(4 * FEW_OPERATIONS).count() {
            self.attempt_change(|case| _ = case.load.scheduled_mut().nth(index).map(|turn| turn.at.truncate(1)))?;
        }
        let mut has_turns: Vec<bool> = self.result.turns.iter().rev().map(|turns| !turns.is_empty()).collect();
        self.attempt_change(|case| case.load.clients.retain(|_| has_turns.pop() == Some(true)))?;
        // If it fails before any operation, final ones cost nothing now and give it a verdict once it is fixed.
        if self.result.operation_count() == 0 {
            self.attempt_change(|case| case.load.finals = true)?;
        }
        Ok(())
    }
}

/// The simplest fault of the same kind.
fn plainer(fault: &mut Fault) {
    match &mut fault.effect {
        Effect::Partition { bridge, direction, flap, .. } => {
            (*bridge, *direction, *flap) = (None, Direction::Both, None)
        }
        Effect::Delay { jitter, .. } => *jitter = false,
        Effect::Crash { how, .. } => *how = if *how == Crash::TornWrites { Crash::PowerLoss } else { Crash::Kill },
        Effect::Clock { drift_percent, .. } => *drift_percent = 0,
        _ => {}
    }
}
