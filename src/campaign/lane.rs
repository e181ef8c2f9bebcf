//! One lane of a campaign: what its earlier runs have taught it, and the next case that follows from that.

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::draw::{Events, chance, draw_case, draw_fault, pick};
use super::judge::RunResult;
use super::mutate::nudge;
use super::options::{Plan, Strategy};
use crate::sim::case::{Case, stream};

/// These bound a campaign's memory however long it runs.
const MOST_KEPT: usize = 32;
const MOST_FEATURES: usize = 100_000;
const MOST_FAULTS: usize = 24;
/// Each kept case is mutated this many times, and then retired.
const MUTATIONS: u32 = 4;

struct Kept {
    case: Case,
    events: Events,
    mutations_left: u32,
}

#[derive(Default)]
pub(super) struct Lane {
    /// A running mean over the runs in which each event came at all.
    events: Events,
    features: FxHashSet<u32>,
    kept: Vec<Kept>,
}

impl Lane {
    pub fn next_case(&mut self, plan: &Plan, index: u64) -> Case {
        let random = &mut stream(plan.seed, ("run", index));
        let mutant = if chance(random, 25) { self.mutant(plan, random) } else { None };
        mutant.unwrap_or_else(|| draw_case(plan, &self.events, random))
    }

    /// Usually keeps a kept case's seed, so that the run reaches the same new state, and adds a fault among its events.
    fn mutant(&mut self, plan: &Plan, random: &mut Rng) -> Option<Case> {
        let kept = self.kept.last_mut()?;
        let mut case = if chance(random, 25) { nudge(&kept.case, random) } else { kept.case.clone() };
        let kind = pick(random, &plan.faults);
        let fault = draw_fault(plan.spec(), &case, kind, &kept.events, random);
        case.faults.truncate(MOST_FAULTS - 1);
        case.faults.push(fault);
        kept.mutations_left -= 1;
        self.kept.pop_if(|kept| kept.mutations_left == 0);
        Some(case)
    }

    pub fn learn(&mut self, plan: &Plan, case: Case, result: RunResult) {
        for (event, &count) in &result.moments {
            match self.events.get_mut(event) {
                Some(usual) => *usual = ((u64::from(*usual) * 3 + u64::from(count)).div_ceil(4)) as u32,
                None => drop(self.events.insert(event.clone(), count)),
            }
        }
        let wants_feedback =
            plan.options.search == Strategy::Feedback && plan.script.is_none() && !plan.faults.is_empty();
        if !wants_feedback || self.features.len() > MOST_FEATURES || result.finding().is_some() {
            return;
        }
        let known = self.features.len();
        self.features.extend(result.features);
        if self.features.len() > known {
            if self.kept.len() == MOST_KEPT {
                self.kept.remove(0);
            }
            self.kept.push(Kept { case, events: result.moments, mutations_left: MUTATIONS });
        }
    }
}
