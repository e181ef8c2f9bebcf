//! One lane of a campaign: what its earlier runs have taught it, and the next case that follows from that.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::draw::{Events, draw_case, draw_fault, new_seed, pick};
use super::judge::RunResult;
use super::mutate::nudge;
use super::options::{Plan, Strategy};
use crate::sim::case::{Case, stream};

/// These bound a campaign's memory however long it runs.
const MOST_KEPT: usize = 16;
const MOST_FEATURES: usize = 100_000;
const MOST_FAULTS: usize = 128;
/// A label is rare while fewer than one run in this many reaches it.
const RARE: u64 = 4;

/// The case that has reached one label most often.
struct Champion {
    case: Case,
    hits: u32,
    /// How many runs have reached the label at all.
    runs: u64,
}

pub(super) struct Lane {
    /// A running mean over the runs in which each event came at all.
    events: Events,
    runs: u64,
    features: FxHashSet<u32>,
    /// Cases that reached something new, with their events. Each is mutated once.
    kept: VecDeque<(Case, Events)>,
    champions: BTreeMap<String, Champion>,
}

impl Lane {
    pub fn new(events: Events) -> Self {
        Lane { events, runs: 0, features: FxHashSet::default(), kept: VecDeque::new(), champions: BTreeMap::new() }
    }

    pub fn next_case(&mut self, plan: &Plan, index: u64) -> Case {
        let random = &mut stream(plan.seed, ("run", index));
        let mutant = match random.u8(..100) {
            ..40 => self.rarest_again(random),
            40..50 => self.newest_with_another_fault(plan, random),
            _ => None,
        };
        mutant.unwrap_or_else(|| draw_case(plan, &self.events, random))
    }

    /// The faults that best reached the rarest label, with other timing.
    fn rarest_again(&self, random: &mut Rng) -> Option<Case> {
        let rarest =
            self.champions.values().filter(|label| label.runs * RARE <= self.runs).min_by_key(|label| label.runs)?;
        Some(Case { seed: new_seed(random), ..nudge(&rarest.case, random) })
    }

    /// It keeps its seed, so that the run reaches the same new state.
    fn newest_with_another_fault(&mut self, plan: &Plan, random: &mut Rng) -> Option<Case> {
        let (mut case, events) = self.kept.pop_back()?;
        let fault = draw_fault(plan.spec(), &case, pick(random, &plan.faults), &events, random);
        case.faults.truncate(MOST_FAULTS - 1);
        case.faults.push(fault);
        Some(case)
    }

    pub fn learn(&mut self, plan: &Plan, case: Case, result: RunResult) {
        self.runs += 1;
        for (event, &count) in &result.moments {
            match self.events.get_mut(event) {
                Some(usual) => *usual = ((u64::from(*usual) * 3 + u64::from(count)).div_ceil(4)) as u32,
                None => drop(self.events.insert(event.clone(), count)),
            }
        }
        if plan.options.search != Strategy::Feedback || !plan.draws_faults() || result.finding().is_some() {
            return;
        }
        for (label, &hits) in result.moments.iter().filter(|(event, _)| event.starts_with("label ")) {
            let champion =
                self.champions.entry(label.clone()).or_insert_with(|| Champion { case: case.clone(), hits, runs: 0 });
            champion.runs += 1;
            if hits > champion.hits {
                (champion.case, champion.hits) = (case.clone(), hits);
            }
        }
        let known = self.features.len();
        self.features.extend(result.features.iter().take(MOST_FEATURES.saturating_sub(known)));
        if self.features.len() > known {
            self.kept.drain(..(self.kept.len() + 1).saturating_sub(MOST_KEPT));
            self.kept.push_back((case, result.moments));
        }
    }
}
