//! One lane of a campaign: what its earlier runs have taught it, and the next case that follows from that.

use std::cell::LazyCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::draw::{Blueprint, Events, branch, chance};
use super::judge::RunResult;
use super::options::{Plan, Strategy};
use super::pin::pin;
use crate::sim::case::Case;
use crate::sim::random::stream;

/// These bound a campaign's memory however long it runs.
const MOST_NOVEL: usize = 16;
const MOST_SEQUENCES: usize = 100_000;
/// A label is rare while at most one run in this many reaches it.
const RARE: u64 = 2;
/// The share of runs that pursue the rarest label, the share of those that branch if they can, and the share of the
/// other runs that mutate a novel one.
const LABEL_PERCENT: u8 = 70;
const BRANCH_PERCENT: u8 = 70;
const NOVELTY_PERCENT: u8 = 40;
/// How many cases branch off one run.
const BRANCHES: u64 = 6;
/// What each use leaves of a champion's rate, which may have been luck.
const FADING: f64 = 0.9;

/// A blueprint, and how often each event came when it was run.
type Tried = (Blueprint, Events);

/// How a label has fared.
struct Label {
    /// How many runs have reached it, and how many were drawn for its sake.
    runs: u64,
    tries: u64,
    /// What has reached it most often for its cost, and that rate.
    champion: Tried,
    rate: f64,
    lead: Option<Lead>,
}

/// The last run to reach a label, pinned.
struct Lead {
    past: Arc<Case>,
    blueprint: Blueprint,
    /// When it reached the label.
    moment: u64,
    branches_left: u64,
}

/// Where a case came from.
struct Origin {
    blueprint: Blueprint,
    /// The time up to which it repeats an earlier run.
    branched: Option<u64>,
}

pub(super) struct Lane {
    /// A running mean over the runs in which each event came at all.
    events: Events,
    runs: u64,
    /// The cases that are drawn and not yet learnt from, oldest first.
    under_way: VecDeque<Origin>,
    sequences: FxHashSet<u32>,
    /// Those that reached a new sequence of messages. Each is mutated once.
    novel: VecDeque<Tried>,
    labels: BTreeMap<String, Label>,
}

impl Lane {
    pub fn new(events: Events) -> Self {
        let (under_way, sequences, novel, labels) = Default::default();
        Lane { events, runs: 0, under_way, sequences, novel, labels }
    }

    pub fn next_case(&mut self, plan: &Plan, index: u64) -> Case {
        let random = &mut stream(plan.seed, ("run", index));
        let (case, origin) = self.pursue_rarest_label(plan, random).unwrap_or_else(|| {
            match self.novel.pop_back_if(|_| chance(random, NOVELTY_PERCENT)) {
                Some(parent) => mutant(plan, parent, &self.events, random),
                None => built(plan, Blueprint::draw(plan, &self.events, random), &self.events, random),
            }
        });
        self.under_way.push_back(origin);
        case
    }

    fn pursue_rarest_label(&mut self, plan: &Plan, random: &mut Rng) -> Option<(Case, Origin)> {
        let rare = self.labels.iter_mut().filter(|(_, label)| label.runs * RARE <= self.runs);
        // Effort counts too, or a label that was reached once by luck would take it all.
        let (name, label) =
            rare.min_by_key(|(_, label)| 4 * label.runs + label.tries).filter(|_| chance(random, LABEL_PERCENT))?;
        label.tries += 1;
        match label.lead.as_mut().filter(|lead| lead.branches_left > 0 && chance(random, BRANCH_PERCENT)) {
            Some(Lead { past, blueprint, moment, branches_left }) => {
                *branches_left -= 1;
                let origin = Origin { blueprint: blueprint.clone(), branched: Some(*moment) };
                Some((branch(plan, past, name, *moment, &self.events, random), origin))
            }
            None => {
                label.rate *= FADING;
                Some(mutant(plan, label.champion.clone(), &self.events, random))
            }
        }
    }

    /// Results come in the order in which their cases were drawn.
    pub fn learn(&mut self, plan: &Plan, case: &Case, result: RunResult) {
        let origin = self.under_way.pop_front().expect("the case was drawn here");
        self.runs += 1;
        for (event, &count) in result.moments.iter().filter(|_| origin.branched.is_none()) {
            match self.events.get_mut(event) {
                Some(usual) => *usual = ((u64::from(*usual) * 3 + u64::from(count)).div_ceil(4)) as u32,
                None => drop(self.events.insert(event.clone(), count)),
            }
        }
        if plan.options.search != Strategy::Feedback || !plan.draws_faults() || result.finding().is_some() {
            return;
        }
        self.learn_labels(plan, case, &result, &origin);
        let known = self.sequences.len();
        self.sequences.extend(result.sequences.iter().take(MOST_SEQUENCES.saturating_sub(known)));
        if self.sequences.len() > known && origin.branched.is_none() {
            self.novel.drain(..(self.novel.len() + 1).saturating_sub(MOST_NOVEL));
            self.novel.push_back((origin.blueprint, result.moments));
        }
    }

    fn learn_labels(&mut self, plan: &Plan, case: &Case, result: &RunResult, origin: &Origin) {
        // A branch chooses when turns begin and when the run ends.
        let may_branch = plan.options.fixed.think.is_none() && plan.options.fixed.duration.is_none();
        let tried = || (origin.blueprint.clone(), result.moments.clone());
        let past = LazyCell::new(|| {
            let mut past = pin(plan.spec(), case, result);
            // With its rounds each host wakes as often as before, so `select!` makes the same choices.
            past.load.round = case.load.round;
            Arc::new(past)
        });
        for &(ref name, moment) in result.labels.iter().filter(|&&(_, moment)| Some(moment) > origin.branched) {
            let rate = f64::from(result.moments[name]) / result.cost() as f64;
            let first = || Label { runs: 0, tries: 0, champion: tried(), rate, lead: None };
            let label = self.labels.entry(name.clone()).or_insert_with(first);
            label.runs += 1;
            if rate > label.rate && origin.branched.is_none() {
                (label.champion, label.rate) = (tried(), rate);
            }
            if may_branch && moment < case.duration && (label.runs * 2 * RARE <= self.runs || label.runs == 1) {
                let (past, blueprint) = (Arc::clone(&past), origin.blueprint.clone());
                label.lead = Some(Lead { past, blueprint, moment, branches_left: BRANCHES });
            }
        }
    }
}

fn built(plan: &Plan, blueprint: Blueprint, events: &Events, random: &mut Rng) -> (Case, Origin) {
    (blueprint.build(plan, events, random), Origin { blueprint, branched: None })
}

fn mutant(plan: &Plan, (mut blueprint, own): Tried, usual: &Events, random: &mut Rng) -> (Case, Origin) {
    let mut events = usual.clone();
    events.extend(own);
    for _ in 0..random.u32(..=2) {
        blueprint.mutate(plan, &events, random);
    }
    built(plan, blueprint, &events, random)
}
