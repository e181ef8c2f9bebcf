//! Cases that repeat a run up to a rare moment, and go on differently from there.

use fastrand::Rng;

use super::fault::{draw_event, draw_fault, draw_kind};
use super::{Events, chance, pick};
use crate::campaign::cases::LONGEST;
use crate::campaign::options::Plan;
use crate::sim::case::{Case, Turn, When};
use crate::sim::random::any_scale;

/// `past` is pinned. Its later faults are left out, since they often repair what the rare moment broke.
pub(in crate::campaign) fn branch(
    plan: &Plan,
    past: &Case,
    label: &str,
    moment: u64,
    events: &Events,
    random: &mut Rng,
) -> Case {
    let mut case = past.clone();
    let (slowest, load) = (case.network.slowest, &mut case.load);
    let span = any_scale(random, slowest, 4 * slowest + load.hold + load.think);
    let soon = |random: &mut Rng| moment + any_scale(random, span / 8, span);
    let busy = pick(random, &[0, 50, 100, 100]);
    for turns in load.clients.iter_mut().flat_map(|client| &mut client.schedule) {
        turns.retain(|turn| turn.start() <= moment);
        turns.iter_mut().for_each(|turn| turn.at.retain(|&time| time <= moment));
        if chance(random, busy) {
            let number = turns.last().map_or(0, |turn| turn.number) + random.u32(1..=100);
            turns.push(Turn { number, at: vec![soon(random)] });
        }
    }
    case.duration = (moment + span + 1).min(LONGEST);
    case.faults.retain(|fault| fault.when.earliest() <= moment);
    if random.bool() {
        let event =
            if random.bool() { Some(label.into()) } else { draw_event(events, random).filter(|_| random.bool()) };
        let mut fault = draw_fault(plan.spec(), &case, draw_kind(plan, &[], random), event.as_deref(), random);
        match &mut fault.when {
            When::After { since, .. } => *since = moment,
            When::At(time) => *time = moment + any_scale(random, slowest / 16, span),
        }
        case.faults.push(fault);
    }
    case
}
