//! Makes a failing case small while the same failure stays.
//!
//! Removing a piece shifts the timing of everything after it, and a race then often misses. So plain reductions are
//! followed by a random search among smaller cases with the same ingredients.

use fastrand::Rng;

use super::CampaignError;
use super::conduct::Venue;
use super::draw::{Events, PATIENT_STALL_LIMIT, chance, draw_aim, new_seed, pick};
use super::judge::RunResult;
use super::mutate::nudge;
use super::runner::Runner;
use crate::sim::case::*;
use crate::workload::Spec;

/// The effort is counted in steps, not seconds, so that the result is the same on every machine.
const BUDGET_STEPS: u64 = 1_600_000;
/// What starting a run costs, in steps.
const STEPS_PER_RUN: u64 = 400;
/// A workload with long runs gets this many, within ten times the budget.
const LEAST_RUNS: u64 = 200;
/// A case with no more operations than this is easy to read, and gets only a short search for better.
const SMALL: usize = 9;
const FIRST_TRIES: u64 = 40;
const PATIENCE_WHEN_SMALL: u64 = 200;

struct Shrinker<'a> {
    runner: &'a mut Runner,
    spec: &'a Spec,
    venue: &'a Venue<'a>,
    best: Case,
    result: RunResult,
    runs: u64,
    steps: u64,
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
    let mut random = stream(case.seed, "shrink");
    let mut shrinker = Shrinker { runner, spec, venue, best: case, result, runs: 0, steps: 0, has_hung: false };
    // Short runs are cheap, and a bug that is common shows in one of them at once.
    for _ in 0..FIRST_TRIES {
        shrinker.attempt(shrinker.start_over(&mut random))?;
    }
    shrinker.reduce()?;
    let mut last_gain = shrinker.runs;
    while shrinker.has_budget() && !(shrinker.is_small() && shrinker.runs > last_gain + PATIENCE_WHEN_SMALL) {
        let (candidate, size) = (shrinker.smaller_relative(&mut random), shrinker.size());
        shrinker.attempt(candidate)?;
        if shrinker.size() < size {
            shrinker.reduce()?;
            last_gain = shrinker.runs;
        }
    }
    // The search may have used the whole budget, and these few runs make the story plainer.
    (shrinker.runs, shrinker.steps) = (LEAST_RUNS / 2, BUDGET_STEPS);
    shrinker.simplify()?;
    Ok((shrinker.best, shrinker.result))
}

fn size(case: &Case, result: &RunResult) -> usize {
    6 * result.fired.len() + 2 * result.operation_count() + case.nodes
}

fn without_node(case: &Case, gone: usize, spec: &Spec) -> Case {
    let mut case = Case { nodes: case.nodes - 1, ..case.clone() };
    let renumber = |node: usize| (node - usize::from(node > gone)) % case.nodes;
    case.load.clients.retain(|client| !spec.clients_on_nodes || client.node != gone);
    for client in &mut case.load.clients {
        client.node = renumber(client.node);
        client.id = if spec.clients_on_nodes { client.node } else { client.id };
    }
    for host in case.faults.iter_mut().flat_map(Fault::hosts_mut) {
        if let Who::Node(node) = host {
            *node = renumber(*node);
        }
    }
    case
}

impl Shrinker<'_> {
    fn has_budget(&self) -> bool {
        (self.steps < BUDGET_STEPS || self.runs < LEAST_RUNS && self.steps < 10 * BUDGET_STEPS)
            && !self.has_hung
            && !self.venue.is_interrupted()
    }

    fn size(&self) -> usize {
        size(&self.best, &self.result)
    }

    fn is_small(&self) -> bool {
        self.result.operation_count() <= SMALL && self.result.fired.len() <= 2
    }

    /// Keeps `candidate` if it fails in the same way and is no larger.
    fn attempt(&mut self, mut candidate: Case) -> Result<bool, CampaignError> {
        if !self.has_budget() {
            return Ok(false);
        }
        self.runs += 1;
        self.steps += STEPS_PER_RUN;
        if candidate == self.best {
            return Ok(false);
        }
        let mut result = self.runner.run(&candidate)?;
        self.steps += result.steps;
        self.has_hung = result.judgement.kind() == Some("hang");
        let is_same = result.finding().zip(self.result.finding()).is_some_and(|(new, old)| new.is_like(old));
        if !is_same || size(&candidate, &result) > self.size() {
            return Ok(false);
        }
        // A fault that did not fire had no effect, so it can go without another run.
        let mut kept: Vec<usize> = result.fired.iter().map(|fired| fired.fault).collect();
        kept.sort_unstable();
        candidate.faults = kept.iter().map(|&index| candidate.faults[index].clone()).collect();
        result.fired.iter_mut().for_each(|fired| fired.fault = kept.partition_point(|&index| index < fired.fault));
        (self.best, self.result) = (candidate, result);
        Ok(true)
    }

    fn attempt_change(&mut self, change: impl FnOnce(&mut Case)) -> Result<bool, CampaignError> {
        let mut candidate = self.best.clone();
        change(&mut candidate);
        self.attempt(candidate)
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

    /// Removes faults, then operations, clients and nodes, until nothing more goes.
    fn reduce(&mut self) -> Result<(), CampaignError> {
        loop {
            let size = self.size();
            self.attempt_change(|case| case.faults.clear())?;
            self.attempt_change(|case| case.load.finals = false)?;
            self.lower(7, self.best.duration, |case, duration| case.duration = duration)?;
            // Of many faults, whole stretches can usually go at once.
            let mut stretch = self.best.faults.len() / 2;
            while stretch > 1 {
                for start in (0..self.best.faults.len()).step_by(stretch).rev() {
                    self.attempt_change(|case| {
                        _ = case.faults.drain(start.min(case.faults.len())..case.faults.len().min(start + stretch))
                    })?;
                }
                stretch /= 2;
            }
            for index in (0..self.best.faults.len()).rev() {
                self.attempt_change(|case| drop((index < case.faults.len()).then(|| case.faults.remove(index))))?;
            }
            for index in (0..self.best.load.clients.len()).rev() {
                if self.best.load.clients.len() == 1
                    || !self.attempt_change(|case| _ = case.load.clients.remove(index))?
                {
                    self.lower(4, self.result.turns[index].into(), |case, turns| {
                        case.load.clients[index].turns = Some(turns as u32)
                    })?;
                }
            }
            while self.best.nodes > *self.spec.nodes.start()
                && self.attempt(without_node(&self.best, self.best.nodes - 1, self.spec))?
            {}
            if self.size() == size {
                return Ok(());
            }
        }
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
        self.lower(5, self.best.duration, |case, duration| case.duration = duration)
    }

    /// A random case with the best one's ingredients, and usually less of something.
    fn smaller_relative(&self, random: &mut Rng) -> Case {
        let mut case = nudge(&self.best, random);
        for (client, &turns) in case.load.clients.iter_mut().zip(&self.result.turns) {
            client.turns = Some(client.turns.map_or(turns, |limit| limit.min(turns)));
        }
        case.duration = (case.duration + case.duration / 8).min(super::cases::LONGEST);
        let clients = case.load.clients.len();
        match random.u8(..8) {
            0 if case.nodes > *self.spec.nodes.start() => {
                case = without_node(&case, random.usize(..case.nodes), self.spec)
            }
            1 if !case.faults.is_empty() => _ = case.faults.remove(random.usize(..case.faults.len())),
            2 if clients > 1 => _ = case.load.clients.remove(random.usize(..clients)),
            0..=3 if clients > 0 => {
                let turns = &mut case.load.clients[random.usize(..clients)].turns;
                *turns = turns.map(|turns| turns.saturating_sub(1));
            }
            _ => return self.start_over(random),
        }
        case
    }

    /// A few of the same faults among fewer nodes and a few turns, in the hope that the same race happens at once.
    fn start_over(&self, random: &mut Rng) -> Case {
        let mut case = Case { seed: new_seed(random), ..self.best.clone() };
        // The last faults before a failure are the likeliest to have caused it.
        let fired = &self.result.fired;
        let late = |random: &mut Rng| fired[fired.len() - any_scale(random, 1, fired.len() as u64) as usize].fault;
        let count = if fired.is_empty() { 0 } else { random.usize(1..=4) };
        case.faults = (0..count).map(|_| self.best.faults[late(random)].clone()).collect();
        for _ in 0..pick(random, &[0, 1, 1]) * random.usize(..=case.nodes - self.spec.nodes.start()) {
            case = without_node(&case, random.usize(..case.nodes), self.spec);
        }
        let before = self.result.turns.iter().sum::<u32>().max(1);
        let after = any_scale(random, 2, u64::from(before)).min(any_scale(random, 3, u64::from(before))) as u32;
        let (load, slowest) = (&mut case.load, case.network.slowest);
        load.clients.iter_mut().for_each(|client| client.turns = Some(0));
        for _ in 0..after * u32::from(!load.clients.is_empty()) {
            let client = random.usize(..load.clients.len());
            load.clients[client].turns.iter_mut().for_each(|turns| *turns += 1);
        }
        load.clients.retain(|client| client.turns > Some(0));
        load.think = pick(random, &[load.think, load.think, load.think / 4, slowest, 0]);
        load.round = load.round.filter(|_| random.bool());
        load.finals &= chance(random, 20);
        let scale = |amount: u64| amount * u64::from(after) / u64::from(before.max(after));
        let events: Events = self
            .result
            .moments
            .iter()
            .map(|(event, &count)| (event.clone(), scale(count.into()).max(1) as u32))
            .collect();
        for index in 0..case.faults.len() {
            let (aim, start) = (draw_aim(&case, &events, random), case.load.start);
            match (&mut case.faults[index].when, aim) {
                (when, Some(aim)) if chance(random, 25) => *when = aim,
                (When::After { count, event, .. }, _) => {
                    *count = random.u32(1..=events.get(event).map_or(1, |&usual| usual))
                }
                (When::At(time), _) => *time = start + random.u64(..=scale(self.best.duration.saturating_sub(start))),
            }
        }
        case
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
