//! What a family of cases has in common. Feedback keeps and mutates these, since the sort of fault that reached
//! something rare will reach it again at other moments, whereas the very moment was mostly luck.

use fastrand::Rng;

use super::fault::{draw_count, draw_event, draw_fault, draw_kind};
use super::setting::{Aspects, draw_aspects, draw_setting};
use super::{Events, chance, pick};
use crate::campaign::options::{Plan, Strategy};
use crate::sim::case::{Case, Fault, When, Who};
use crate::sim::random::any_scale;

/// Under the uniform strategy, the mean number of faults of each kind in a run.
const UNIFORM_RATE: usize = 2;
const MOST_REPEATS: u64 = 31;
const MOST_RECIPES: usize = 8;
const MOST_BLOWS: usize = 3;

/// One sort of fault often hides the bugs of another, so some runs have none or few. Each may come many times.
#[derive(Clone, Debug)]
pub(in crate::campaign) struct Blueprint {
    aspects: Aspects,
    recipes: Vec<Recipe>,
}

/// Faults that strike together, before the system has recovered from the first.
#[derive(Clone, Debug)]
struct Recipe {
    /// What they follow. Without it they come at random times.
    event: Option<String>,
    repeats: u64,
    /// Each fault's kind, and the seed of its details.
    blows: Vec<(&'static str, u64)>,
}

fn draw_repeats(random: &mut Rng) -> u64 {
    any_scale(random, 1, MOST_REPEATS).max(any_scale(random, 1, MOST_REPEATS))
}

impl Recipe {
    fn draw(plan: &Plan, events: &Events, random: &mut Rng) -> Self {
        let is_aimed = plan.options.search >= Strategy::Aimed && chance(random, 80);
        let event = draw_event(events, random).filter(|_| is_aimed);
        let mut recipe = Recipe { event, repeats: draw_repeats(random), blows: Vec::new() };
        for _ in 0..pick(random, &[1, 1, 2, 2, MOST_BLOWS]) {
            recipe.add_blow(plan, random);
        }
        recipe
    }

    fn add_blow(&mut self, plan: &Plan, random: &mut Rng) {
        if self.blows.len() == MOST_BLOWS {
            self.blows.remove(random.usize(1..MOST_BLOWS));
        }
        let present: Vec<_> = self.blows.iter().map(|&(kind, _)| kind).collect();
        self.blows.push((draw_kind(plan, &present, random), random.u64(..)));
    }

    fn add_to(&self, case: &mut Case, plan: &Plan, events: &Events, random: &mut Rng) {
        let blow = |&(kind, seed): &(&str, u64)| {
            let fault = draw_fault(plan.spec(), case, kind, self.event.as_deref(), &mut Rng::with_seed(seed));
            Fault { lasts: fault.lasts.min(case.duration / self.repeats), ..fault }
        };
        let blows: Vec<Fault> = self.blows.iter().map(blow).collect();
        let (mut nth, mut moment) = (0, 0);
        for repeat in 0..self.repeats {
            let is_burst = repeat > 0 && chance(random, 30);
            if is_burst {
                nth += random.u32(1..=2);
            } else {
                nth = self.event.as_ref().map_or(0, |event| draw_count(event, events, random));
                moment = random.u64(..=case.duration);
            }
            let shift = random.usize(..case.nodes);
            for mut fault in blows.iter().cloned() {
                match &mut fault.when {
                    When::After { count, .. } => *count = nth,
                    When::At(time) => *time = moment + pick(random, &[0, 1]) * random.u64(..=2 * case.network.slowest),
                }
                for host in fault.hosts_mut() {
                    if let Who::Node(node) = host {
                        *node = (*node + shift) % case.nodes;
                    }
                }
                case.faults.push(fault);
            }
        }
    }
}

impl Blueprint {
    pub fn draw(plan: &Plan, events: &Events, random: &mut Rng) -> Self {
        let has_recipes = plan.draws_faults() && plan.options.search > Strategy::Uniform && !chance(random, 20);
        let count = if has_recipes { pick(random, &[1, 2, 3, 4, 6, MOST_RECIPES]) } else { 0 };
        Blueprint {
            aspects: draw_aspects(random),
            recipes: (0..count).map(|_| Recipe::draw(plan, events, random)).collect(),
        }
    }

    /// One case of the family. `events` says how often each event is likely to come in it.
    pub fn build(&self, plan: &Plan, events: &Events, random: &mut Rng) -> Case {
        let mut case = draw_setting(plan, self.aspects, random);
        if let Some(script) = &plan.script {
            case.faults = script.faults.clone();
        } else if plan.options.search == Strategy::Uniform {
            for kind in &plan.faults {
                for _ in 0..random.usize(..=2 * UNIFORM_RATE) {
                    let fault = draw_fault(plan.spec(), &case, kind, None, random);
                    case.faults.push(Fault { lasts: random.u64(..=case.duration / 8), ..fault });
                }
            }
        }
        self.recipes.iter().for_each(|recipe| recipe.add_to(&mut case, plan, events, random));
        case
    }

    /// Changes one thing.
    pub fn mutate(&mut self, plan: &Plan, events: &Events, random: &mut Rng) {
        let count = self.recipes.len();
        if chance(random, 25) {
            self.aspects[random.usize(..self.aspects.len())] = random.u64(..);
        } else if count == 0 || count < MOST_RECIPES && chance(random, 10) {
            self.recipes.push(Recipe::draw(plan, events, random));
        } else if chance(random, 50) {
            self.recipes.iter_mut().for_each(|recipe| recipe.add_blow(plan, random));
        } else {
            let index = random.usize(..count);
            let recipe = &mut self.recipes[index];
            match random.u8(..6) {
                0 => recipe.repeats = (2 * recipe.repeats).min(MOST_REPEATS),
                1 => recipe.event = draw_event(events, random),
                2 | 3 if recipe.blows.len() > 1 => _ = recipe.blows.remove(random.usize(..recipe.blows.len())),
                _ => _ = self.recipes.remove(index),
            }
        }
    }
}
