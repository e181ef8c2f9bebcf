//! Draws all of a case but its faults: the cluster, the network, the disks and the load.

use std::num::NonZero;

use fastrand::Rng;

use super::{chance, nanos, new_seed, pick};
use crate::campaign::cases::LONGEST;
use crate::campaign::options::{Plan, Strategy};
use crate::sim::case::*;
use crate::sim::random::any_scale;

/// Latencies that nodes get to connect before clients begin.
const WARM_UP_LATENCIES: u64 = 6;
/// About how long Linux lets a connection stall.
pub(in crate::campaign) const PATIENT_STALL_LIMIT: u64 = 15 * 60 * SECOND;

/// One seed for each aspect of a setting, so that one can be drawn again while the others stay.
pub(super) type Aspects = [u64; 8];

pub(super) fn draw_aspects(random: &mut Rng) -> Aspects {
    std::array::from_fn(|_| random.u64(..))
}

/// A case without faults.
pub(super) fn draw_setting(plan: &Plan, aspects: Aspects, random: &mut Rng) -> Case {
    let [size, wire, disk, holding, crew, length, pace, rounds] = &mut aspects.map(Rng::with_seed);
    let (spec, fixed, is_uniform) = (plan.spec(), &plan.options.fixed, plan.options.search == Strategy::Uniform);
    let (script_nodes, script_clients) = plan.script.as_ref().map_or((0, 0), |script| (script.nodes, script.clients));
    let fixed_clients = fixed.clients.map(|clients| clients.get());
    let least =
        script_nodes.max(fixed_clients.filter(|_| spec.clients_on_nodes).unwrap_or(0)).max(*spec.usual_nodes.start());
    let least = if is_uniform { least.max(5.min(*spec.usual_nodes.end())) } else { least };
    let nodes = plan.nodes.unwrap_or(size.usize(least..=least.max(*spec.usual_nodes.end())));

    let network = draw_network(plan, wire);
    let round_trip = network.fastest + network.slowest;
    let sync =
        if is_uniform { MILLISECOND } else { pick(disk, &[0, 1, 1]) * any_scale(disk, 50 * MICROSECOND, round_trip) };
    let sync = nanos(fixed.sync).or(fixed.latency.map(|_| 50 * MICROSECOND)).unwrap_or(sync);
    let hold = if is_uniform { round_trip } else { any_scale(holding, round_trip / 16, 16 * round_trip) };
    let hold = nanos(fixed.hold).unwrap_or(hold.max(MILLISECOND / 4));

    let clients = match (spec.clients_on_nodes, is_uniform || chance(crew, 65)) {
        (true, true) => nodes,
        (true, false) => nodes.min(1 + any_scale(crew, 1, nodes.saturating_sub(2) as u64) as usize),
        (false, _) if is_uniform => 5,
        (false, _) => crew.usize(2..=6),
    };
    let clients = fixed_clients.unwrap_or(clients).max(script_clients);
    let mut homes: Vec<usize> = (0..nodes).collect();
    crew.shuffle(&mut homes);
    homes[..clients.min(nodes)].sort_unstable();
    let plan_client = |index: usize| {
        let node = homes[index % nodes];
        ClientPlan {
            id: if spec.clients_on_nodes { node } else { index },
            node,
            turns: None,
            schedule: None,
            finals: None,
        }
    };

    // A run has room for some tens of turns in all, however they are paced.
    let (turns, turn) =
        (if is_uniform { 100 } else { length.u64(40..=140) }, round_trip / 2 + hold * 2 / 3 + sync + MILLISECOND);
    let crowd = turn * clients as u64;
    let paced = nanos(spec.duration).map(|longest| longest * length.u64(50..=100) / 100);
    let think = match paced {
        Some(length) => any_scale(pace, length / 100, length / 10),
        None if is_uniform => crowd,
        None => u64::from(chance(pace, 65)) * any_scale(pace, crowd / 8, 4 * crowd),
    };
    let think = nanos(fixed.think).unwrap_or(think);
    let start = WARM_UP_LATENCIES * network.slowest + 2 * MILLISECOND + 2 * sync;
    let length = paced.unwrap_or(turns * turn.max(think / 2 / clients as u64));
    let scripted = plan.script.as_ref().map_or(0, |script| script.end + script.end / 4);
    Case {
        version: CASE_VERSION,
        workload: spec.name.into(),
        bug: plan.options.bug.clone(),
        seed: new_seed(random),
        nodes,
        duration: nanos(fixed.duration).unwrap_or((start + length).max(scripted)).min(LONGEST),
        network,
        sync,
        load: Load {
            start,
            think,
            hold,
            keys: any_scale(crew, 1, spec.keys),
            // Rounds begin with every client asking at once, and end in silence. Both bring out bugs.
            round: (!is_uniform && fixed.think.is_none() && chance(rounds, 65))
                .then(|| pick(rounds, &[1, 1, 1, 1, 2, 3]))
                .and_then(NonZero::new),
            finals: true,
            clients: (0..clients).map(plan_client).collect(),
        },
        faults: Vec::new(),
        recorded: None,
    }
}

fn draw_network(plan: &Plan, random: &mut Rng) -> Network {
    let uniform =
        |fastest, slowest| Network { fastest, slowest, shape: LatencyShape::Uniform, stall_limit: PATIENT_STALL_LIMIT };
    let mut network = match plan.options.fixed.latency {
        Some((fastest, slowest)) => uniform(fastest.as_nanos() as u64, slowest.as_nanos() as u64),
        None if plan.options.search == Strategy::Uniform => uniform(MILLISECOND, 10 * MILLISECOND),
        None => {
            let slowest = any_scale(random, 2 * MILLISECOND, 20 * MILLISECOND);
            let shape = pick(random, &[LatencyShape::Uniform, LatencyShape::LongTail, LatencyShape::Uneven]);
            Network { shape, ..uniform(slowest / pick(random, &[2, 10, 50, 50]), slowest) }
        }
    };
    // Drawn runs are short, so some use a limit that their partitions can reach.
    if plan.script.is_none() && chance(random, 40) {
        network.stall_limit = any_scale(random, 4, 64) * network.slowest;
    }
    network
}
