//! Random cases with the ingredients of the best one so far.

use fastrand::Rng;

use super::Shrinker;
use crate::campaign::cases::LONGEST;
use crate::campaign::draw::{Events, chance, draw_case, draw_count, new_seed, pick};
use crate::campaign::mutate::{nudge, reassign_turn, renumber, without_node};
use crate::campaign::pin::{drop_late_turns, pieces, timed, without};
use crate::sim::case::{Case, When};
use crate::sim::random::any_scale;

impl Shrinker<'_> {
    /// Usually it has less of something. One of the same size is of use too, as the next step may be open from there.
    pub(super) fn smaller_relative(&self, random: &mut Rng) -> Case {
        let mut case = self.pinned();
        // Each part of the final turns meets other timing, so one may do where neither half did.
        let client = random.usize(..case.load.clients.len());
        let finals = self.finals_of(client);
        if case.load.finals && finals.len() > 1 && random.bool() {
            let start = random.usize(finals.clone());
            case.load.clients[client].finals = Some(start..random.usize(start + 1..=finals.end));
            return case;
        }
        drop_late_turns(&mut case);
        case.duration = (case.duration + 4 * case.network.slowest).min(LONGEST);
        // A fault that waits for an event keeps the turn that causes it.
        for (fault, fired) in case.faults.iter_mut().zip(&self.result.fired).filter(|_| chance(random, 10)) {
            *fault = timed(fault.clone(), fired, fired.time + 1);
        }
        let (nodes, node) = (case.nodes, random.usize(..case.nodes));
        match random.u8(..10) {
            0 if nodes > *self.plan.spec().nodes.start() => case = without_node(&case, node, self.plan.spec()),
            1 => return self.start_over(random),
            // Ties are often broken by number.
            2 => renumber(&mut case, self.plan.spec(), |old| (old + node) % nodes),
            _ => {}
        }
        let pieces = pieces(&case);
        // Any removal changes the timing of what follows, so many faults may go as easily as one.
        if chance(random, 20) {
            case.faults.retain(|_| chance(random, 70));
        } else if !pieces.is_empty() && chance(random, 65) {
            let start = random.usize(..pieces.len());
            let end = start + any_scale(random, 1, pieces.len() as u64 / 4) as usize;
            case = without(&case, &pieces[start..end.min(pieces.len())]);
        }
        if chance(random, 25) {
            reassign_turn(&mut case, random);
        }
        nudge(&case, random)
    }

    /// A few of the same faults among fewer nodes and a few turns, in the hope that the same race happens at once.
    pub(super) fn start_over(&self, random: &mut Rng) -> Case {
        let mut case = Case { seed: new_seed(random), ..self.best.clone() };
        // The pace that suited a long run may not suit a short one.
        if chance(random, 40) {
            let Case { network, sync, load, duration, .. } = draw_case(self.plan, random);
            (case.network, case.sync, case.load.start, case.load.hold) = (network, sync, load.start, load.hold);
            case.duration = case.duration.max(duration);
        }
        // The last faults before a failure are the likeliest to have caused it.
        let fired = &self.result.fired;
        let late = |random: &mut Rng| fired[fired.len() - any_scale(random, 1, fired.len() as u64) as usize].fault;
        let count = if fired.is_empty() { 0 } else { random.usize(1..=4) };
        case.faults = (0..count).map(|_| self.best.faults[late(random)].clone()).collect();
        for _ in 0..pick(random, &[0, 1, 1]) * random.usize(..=case.nodes - self.plan.spec().nodes.start()) {
            case = without_node(&case, random.usize(..case.nodes), self.plan.spec());
        }
        let before = self.result.turns.iter().map(Vec::len).sum::<usize>().max(1) as u64;
        let after = any_scale(random, 2, before).min(any_scale(random, 3, before));
        let load = &mut case.load;
        load.clients
            .iter_mut()
            .for_each(|client| (client.turns, client.schedule, client.finals) = (Some(0), None, None));
        for _ in 0..after {
            random
                .choice(&mut load.clients)
                .and_then(|client| client.turns.as_mut())
                .into_iter()
                .for_each(|it| *it += 1);
        }
        load.think = pick(random, &[load.think, load.think, load.think / 4, case.network.slowest, 0]);
        load.round = load.round.filter(|_| random.bool());
        load.keys = pick(random, &[load.keys, 1]);
        load.finals &= chance(random, 20);
        let (start, share) = (load.start, (after as f64 / before as f64).min(1.0));
        let scale = |amount: u64| (amount as f64 * share) as u64;
        let events: Events =
            self.result.moments.iter().map(|(event, &count)| (event.clone(), scale(count.into()) as u32)).collect();
        for fault in &mut case.faults {
            match &mut fault.when {
                When::After { event, host, since, count, .. } => {
                    (*host, *since, *count) = (None, 0, draw_count(event, &events, random))
                }
                When::At(time) => *time = start + random.u64(..=scale(self.best.duration.saturating_sub(start))),
            }
        }
        case
    }
}
