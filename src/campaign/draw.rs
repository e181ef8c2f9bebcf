//! Draws cases. Nothing here knows which bug is on.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use fastrand::Rng;

use super::options::{Plan, Strategy};
use crate::sim::case::*;
use crate::workload::Spec;

/// How often each event comes in a run, by name.
pub(super) type Events = BTreeMap<String, u32>;

/// Latencies that nodes get to connect before clients begin.
const WARM_UP_LATENCIES: u64 = 6;
/// Under the uniform strategy, the mean number of faults of each kind in a run.
const UNIFORM_RATE: usize = 2;
const MOST_REPEATS: u64 = 31;
/// About how long Linux lets a connection stall.
pub(super) const PATIENT_STALL_LIMIT: u64 = 15 * 60 * SECOND;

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

pub(super) fn draw_case(plan: &Plan, events: &Events, random: &mut Rng) -> Case {
    let mut case = draw_setting(plan, random);
    if let Some(script) = &plan.script {
        case.faults = script.faults.clone();
    } else if plan.options.search == Strategy::Uniform {
        for kind in &plan.faults {
            for _ in 0..random.usize(..=2 * UNIFORM_RATE) {
                let fault = draw_fault(plan.spec(), &case, kind, &Events::new(), random);
                case.faults.push(Fault { lasts: random.u64(..=case.duration / 8), ..fault });
            }
        }
    } else if !plan.faults.is_empty() && !chance(random, 10) {
        add_swarm_faults(plan, &mut case, events, random);
    }
    case
}

/// A few seconds of steady load, in which each fault kind comes twice.
pub(super) fn draw_real_case(plan: &Plan, random: &mut Rng) -> Case {
    let (mut case, spec, fixed) = (draw_setting(plan, random), plan.spec(), &plan.options.fixed);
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
        effect: match draw_fault(spec, &case, kind, &Events::new(), random).effect {
            Effect::Crash { host, .. } => Effect::Crash { host, how: Crash::Kill },
            effect => effect,
        },
    };
    case.faults =
        plan.script.as_ref().map_or_else(|| kinds.iter().zip(1..).map(fault).collect(), |script| script.faults.clone());
    case
}

/// A case without faults.
fn draw_setting(plan: &Plan, random: &mut Rng) -> Case {
    let (spec, fixed, is_uniform) = (plan.spec(), &plan.options.fixed, plan.options.search == Strategy::Uniform);
    let (script_nodes, script_clients) = plan.script.as_ref().map_or((0, 0), |script| (script.nodes, script.clients));
    let fixed_clients = fixed.clients.map(|clients| clients.get());
    let least =
        script_nodes.max(fixed_clients.filter(|_| spec.clients_on_nodes).unwrap_or(0)).max(*spec.usual_nodes.start());
    let least = if is_uniform { least.max(5.min(*spec.usual_nodes.end())) } else { least };
    let nodes = plan.nodes.unwrap_or({
        // A larger cluster can do all that a smaller one can, so the swarm leans towards those.
        let mut size = || random.usize(least..=least.max(*spec.usual_nodes.end()));
        if is_uniform { size() } else { size().max(size()) }
    });

    let network = draw_network(plan, random);
    let round_trip = network.fastest + network.slowest;
    let sync = if is_uniform {
        MILLISECOND
    } else {
        pick(random, &[0, 1, 1]) * any_scale(random, 50 * MICROSECOND, round_trip)
    };
    let sync = nanos(fixed.sync).or(fixed.latency.map(|_| 50 * MICROSECOND)).unwrap_or(sync);
    let hold = if is_uniform { round_trip } else { any_scale(random, round_trip / 4, 4 * round_trip) };
    let hold = nanos(fixed.hold).unwrap_or(hold.max(MILLISECOND));

    let clients = match (spec.clients_on_nodes, is_uniform || chance(random, 70)) {
        (true, true) => nodes,
        (true, false) => random.usize(nodes.min(2)..=nodes),
        (false, _) if is_uniform => 5,
        (false, _) => random.usize(2..=6),
    };
    let clients = fixed_clients.unwrap_or(clients).max(script_clients);
    let mut homes: Vec<usize> = (0..nodes).collect();
    random.shuffle(&mut homes);
    homes[..clients.min(nodes)].sort_unstable();
    let plan_client = |index: usize| {
        let node = homes[index % nodes];
        ClientPlan { id: if spec.clients_on_nodes { node } else { index }, node, turns: None }
    };

    // A run has room for some tens of turns in all, however they are paced.
    let (turns, turn) =
        (if is_uniform { 100 } else { random.u64(50..=150) }, round_trip / 2 + hold * 2 / 3 + sync + MILLISECOND);
    let crowd = turn * clients as u64;
    let paced = nanos(spec.duration).map(|length| length * random.u64(50..=100) / 100);
    let think = match paced {
        Some(length) => any_scale(random, length / 100, length / 10),
        None if is_uniform => crowd,
        None => pick(random, &[0, 0, 1, 1, 1]) * any_scale(random, crowd / 4, 4 * crowd),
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
        duration: nanos(fixed.duration).unwrap_or((start + length).max(scripted)).min(super::cases::LONGEST),
        network,
        sync,
        load: Load {
            start,
            think,
            hold,
            keys: any_scale(random, 1, spec.keys),
            round: (!is_uniform && fixed.think.is_none() && random.bool())
                .then(|| pick(random, &[1, 1, 2, 3]))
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

/// A run has only a few sorts of fault, since one often hides the bugs of another, but may have each many times.
fn add_swarm_faults(plan: &Plan, case: &mut Case, events: &Events, random: &mut Rng) {
    // A crash loses state as well as time and messages, so it has the most ways to go wrong.
    let kinds: Vec<_> =
        plan.faults.iter().flat_map(|&kind| std::iter::repeat_n(kind, if kind == "crash" { 3 } else { 1 })).collect();
    for _ in 0..pick(random, &[1, 2, 2, 3, 4]) {
        let (kind, times) =
            (pick(random, &kinds), any_scale(random, 1, MOST_REPEATS).max(any_scale(random, 1, MOST_REPEATS)));
        let is_aimed = plan.options.search >= Strategy::Aimed && chance(random, 80);
        let mut fault =
            draw_fault(plan.spec(), case, kind, if is_aimed { events } else { const { &Events::new() } }, random);
        fault.lasts = fault.lasts.min(case.duration / times);
        for _ in 0..times {
            let next = repeat(&fault, case, events, random);
            case.faults.push(std::mem::replace(&mut fault, next));
        }
    }
}

/// The same fault again: in a burst with this one, or anywhere in the run.
fn repeat(fault: &Fault, case: &Case, events: &Events, random: &mut Rng) -> Fault {
    let (mut fault, is_burst) = (fault.clone(), chance(random, 30));
    match &mut fault.when {
        When::After { count, .. } if is_burst => *count += random.u32(1..=2),
        When::After { count, event, .. } => *count = random.u32(1..=events[event].max(1)),
        When::At(time) if is_burst => *time += pick(random, &[0, 1]) * random.u64(..=2 * case.network.slowest),
        When::At(time) => *time = random.u64(..=case.duration),
    }
    let shift = random.usize(..case.nodes);
    for host in fault.hosts_mut() {
        if let Who::Node(node) = host {
            *node = (*node + shift) % case.nodes;
        }
    }
    fault
}

/// A case with every kind of fault, run once to learn which events there are to aim at.
pub(super) fn draw_probe(plan: &Plan) -> Case {
    let mut plan = plan.clone();
    plan.options.search = Strategy::Uniform;
    draw_case(&plan, &Events::new(), &mut stream(plan.seed, "probe"))
}

/// Every kind of event is as likely as any other, which favours the rare ones.
pub(super) fn draw_aim(case: &Case, events: &Events, random: &mut Rng) -> Option<When> {
    let (event, &usual) = events.iter().nth(random.usize(..events.len().max(1)))?;
    let count = if random.bool() { random.u32(1..=usual.max(1)) } else { any_scale(random, 1, usual.into()) as u32 };
    let delay =
        if chance(random, 60) { 0 } else { any_scale(random, case.network.fastest / 2, 2 * case.network.slowest) };
    Some(When::After { event: event.clone(), host: None, count, delay })
}

/// A fault aimed at one of `events`, or without any, at a random time.
pub(super) fn draw_fault(spec: &Spec, case: &Case, kind: &str, events: &Events, random: &mut Rng) -> Fault {
    let when = draw_aim(case, events, random).unwrap_or_else(|| When::At(random.u64(..=case.duration)));
    let slowest = case.network.slowest;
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
            (Who::Client(pick(random, &case.load.clients).id), node(random))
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
