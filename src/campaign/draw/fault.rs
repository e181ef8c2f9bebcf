//! Draws one fault.

use fastrand::Rng;

use super::{Events, chance, pick};
use crate::campaign::options::Plan;
use crate::sim::case::*;
use crate::sim::random::any_scale;
use crate::workload::Spec;

/// Every kind of event is as likely as any other, which favours the rare ones.
pub(super) fn draw_event(events: &Events, random: &mut Rng) -> Option<String> {
    random.choice(events.keys()).cloned()
}

/// Which occurrence of `event` to aim at.
pub(in crate::campaign) fn draw_count(event: &str, events: &Events, random: &mut Rng) -> u32 {
    random.u32(1..=events.get(event).map_or(1, |&usual| usual.max(1)))
}

/// A kind to go with those `present`. A crash loses state as well as messages and time, and a reset loses messages, so
/// those have the most ways to go wrong.
pub(super) fn draw_kind(plan: &Plan, present: &[&str], random: &mut Rng) -> &'static str {
    let weight = |kind| match kind {
        _ if present.contains(&kind) => 1,
        "crash" => 6,
        "reset" => 4,
        _ => 2,
    };
    let kinds: Vec<_> = plan.faults.iter().flat_map(|&kind| std::iter::repeat_n(kind, weight(kind))).collect();
    pick(random, &kinds)
}

/// A fault that follows the first `event`, or without one comes at a random time.
pub(super) fn draw_fault(spec: &Spec, case: &Case, kind: &str, event: Option<&str>, random: &mut Rng) -> Fault {
    let slowest = case.network.slowest;
    let delay = if chance(random, 60) { 0 } else { any_scale(random, case.network.fastest / 2, 2 * slowest) };
    let when = match event {
        Some(event) => When::After { event: event.into(), host: None, since: 0, count: 1, delay },
        None => When::At(random.u64(..=case.duration)),
    };
    let node = |random: &mut Rng| Who::Node(random.usize(..case.nodes));
    let (near, far) = match &when {
        When::After { event, .. } => {
            let is_message = ["send", "receive", "connect"].iter().any(|start| event.starts_with(start));
            let is_request = !spec.clients_on_nodes && ["invoke", "ok"].iter().any(|start| event.starts_with(start));
            match is_message || is_request {
                true => pick(random, &[(Who::Here, Who::Peer), (Who::Peer, Who::Here)]),
                false => (Who::Here, node(random)),
            }
        }
        When::At(_) if !spec.clients_on_nodes && kind != "crash" && chance(random, 25) => {
            (Who::Client(case.load.clients[random.usize(..case.load.clients.len())].id), node(random))
        }
        When::At(_) => {
            let one = random.usize(..case.nodes);
            (Who::Node(one), Who::Node((one + random.usize(1..case.nodes.max(2))) % case.nodes))
        }
    };
    let links = pick(random, &[Links::Between(near, far), Links::Between(near, far), Links::Of(near), Links::All]);
    let datagram_links = pick(random, &[links, Links::All]);
    let (percent, lasts) = (pick(random, &[10, 30, 60]), any_scale(random, slowest / 8, case.duration / 2));
    // A node that is back at once meets the messages meant for its last life.
    let lasts = if kind == "crash" && random.bool() { case.network.fastest } else { lasts };
    let effect = match kind {
        "partition" => draw_partition(case, near, lasts, random),
        "delay" => Effect::Delay { links, extra: any_scale(random, slowest / 2, 16 * slowest), jitter: random.bool() },
        "reset" => Effect::Reset { links },
        "loss" => Effect::Loss { links: datagram_links, percent },
        "duplicate" => Effect::Duplicate { links: datagram_links, percent },
        "reorder" => Effect::Reorder { links: datagram_links, percent },
        "crash" => Effect::Crash { host: near, how: pick(random, &[Crash::Kill, Crash::PowerLoss, Crash::TornWrites]) },
        "pause" => Effect::Pause { host: near },
        "clock" => {
            let jump =
                any_scale(random, slowest, (8 * case.duration).min(3600 * SECOND)) as i64 * pick(random, &[1, -1]);
            Effect::Clock { host: near, jump, drift_percent: pick(random, &[0, 0, 10, -10, 50, -50]) }
        }
        own => Effect::Operation { name: own.into(), argument: random.u64(..1000) },
    };
    // A fault that only touches a share of the datagrams needs time to touch the right one.
    let is_gentle = matches!(effect, Effect::Loss { .. } | Effect::Duplicate { .. } | Effect::Reorder { .. });
    Fault { when, effect, lasts: if is_gentle { lasts.max(random.u64(..=case.duration)) } else { lasts } }
}

fn draw_partition(case: &Case, near: Who, lasts: u64, random: &mut Rng) -> Effect {
    let mut others: Vec<Who> = (0..case.nodes).map(Who::Node).filter(|&node| node != near).collect();
    random.shuffle(&mut others);
    let bridge = others.pop().filter(|_| case.nodes > 2 && chance(random, 20));
    others.truncate(if random.bool() { 0 } else { (case.nodes / 2).saturating_sub(1) });
    Effect::Partition {
        side: [near].into_iter().chain(others).collect(),
        bridge,
        direction: pick(random, &[Direction::Both, Direction::Both, Direction::Outgoing, Direction::Incoming]),
        flap: chance(random, 20).then(|| (lasts / random.u64(3..=9)).max(MILLISECOND)),
    }
}
