//! Draws cases. Nothing here knows which bug is on.

mod blueprint;
mod branch;
mod fault;
mod setting;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

pub(super) use blueprint::Blueprint;
pub(super) use branch::branch;
pub(super) use fault::draw_count;
use fault::draw_fault;
pub(super) use setting::PATIENT_STALL_LIMIT;
use setting::{draw_aspects, draw_setting};

use super::options::{Plan, Strategy};
use crate::sim::case::*;
use crate::sim::random::stream;

/// How often each event comes in a run, by name.
pub(super) type Events = BTreeMap<String, u32>;

pub(super) fn chance(random: &mut Rng, percent: u8) -> bool {
    random.u8(..100) < percent
}

pub(super) fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// A seed that any JSON reader keeps exact.
pub(super) fn new_seed(random: &mut Rng) -> u64 {
    random.u64(..1 << 48)
}

fn nanos(length: Option<Duration>) -> Option<u64> {
    length.map(|length| length.as_nanos() as u64)
}

/// A few seconds of steady load, in which each fault kind comes twice.
pub(super) fn draw_real_case(plan: &Plan, random: &mut Rng) -> Case {
    let (mut case, spec, fixed) = (draw_setting(plan, draw_aspects(random), random), plan.spec(), &plan.options.fixed);
    let scripted = plan.script.as_ref().map_or(0, |script| script.end + SECOND);
    case.duration = nanos(fixed.duration).unwrap_or(scripted.max(3 * SECOND));
    (case.load.start, case.load.think) = (100 * MILLISECOND, nanos(fixed.think).unwrap_or(30 * MILLISECOND));
    (case.load.hold, case.load.round) = (nanos(fixed.hold).unwrap_or(5 * MILLISECOND), None);
    let mut kinds = plan.faults.repeat(2);
    random.shuffle(&mut kinds);
    let slot = case.duration / (kinds.len() as u64 + 1);
    let fault = |(kind, place): (&&str, u64)| Fault {
        when: When::At(place * slot - random.u64(..=slot / 3)),
        lasts: random.u64(slot / 8..=slot / 2),
        effect: match draw_fault(spec, &case, kind, None, random).effect {
            Effect::Crash { host, .. } => Effect::Crash { host, how: Crash::Kill },
            effect => effect,
        },
    };
    case.faults =
        plan.script.as_ref().map_or_else(|| kinds.iter().zip(1..).map(fault).collect(), |script| script.faults.clone());
    case
}

/// A case with every kind of fault, run once to learn which events there are to aim at.
pub(super) fn draw_probe(plan: &Plan) -> Case {
    let mut plan = plan.clone();
    plan.options.search = Strategy::Uniform;
    draw_case(&plan, &mut stream(plan.seed, "probe"))
}

/// A case that aims at nothing.
pub(super) fn draw_case(plan: &Plan, random: &mut Rng) -> Case {
    Blueprint::draw(plan, &Events::new(), random).build(plan, &Events::new(), random)
}
