//! Cases near a given one.

use fastrand::Rng;

use super::cases::LONGEST;
use super::draw::{chance, new_seed};
use crate::sim::case::{Case, Fault, Turn, When, Who};
use crate::sim::random::any_scale;
use crate::workload::Spec;

/// The same turns and faults with slightly different timing.
pub(super) fn nudge(case: &Case, random: &mut Rng) -> Case {
    let mut case = Case { recorded: None, ..case.clone() };
    if chance(random, 40) || case.load.scheduled().next().is_none() {
        case.seed = new_seed(random);
    }
    for _ in 0..random.u32(1..=3) {
        match random.u8(..3) {
            0 => shift_fault(&mut case, random),
            _ => shift_turn(&mut case, random),
        }
    }
    case
}

/// Up to a few latencies earlier or later, but not into the time that nodes have for connecting.
fn offset(case: &Case, random: &mut Rng) -> impl Fn(&mut u64) + use<> {
    let (slowest, start) = (case.network.slowest, case.load.start);
    let by = any_scale(random, slowest / 32, 4 * slowest) as i64 * if random.bool() { 1 } else { -1 };
    move |time| *time = time.saturating_add_signed(by).clamp(start.min(*time), LONGEST)
}

fn shift_fault(case: &mut Case, random: &mut Rng) {
    let shift = offset(case, random);
    match random.choice(&mut case.faults).map(|fault| &mut fault.when) {
        Some(When::After { count, since: 0, .. }) => *count = count.saturating_add_signed(random.i32(-2..=2)).max(1),
        Some(When::At(time) | When::After { since: time, .. }) => shift(time),
        None => {}
    }
}

/// Moves a turn, or only its later operations.
fn shift_turn(case: &mut Case, random: &mut Rng) {
    let shift = offset(case, random);
    if let Some(turn) = random.choice(case.load.scheduled_mut().collect::<Vec<_>>()) {
        let first = random.usize(..turn.at.len().max(1));
        turn.at[first..].iter_mut().for_each(shift);
    }
}

/// Gives one scheduled turn to another client.
pub(super) fn reassign_turn(case: &mut Case, random: &mut Rng) -> Option<()> {
    let mut schedules: Vec<&mut Vec<Turn>> = case.load.clients.iter_mut().flat_map(|it| &mut it.schedule).collect();
    let from = random.choice(schedules.iter_mut().filter(|turns| !turns.is_empty()).collect::<Vec<_>>())?;
    let turn = from.remove(random.usize(..from.len()));
    let to = random.choice(schedules)?;
    let number = to.iter().map(|turn| turn.number + 1).max().unwrap_or(0);
    to.insert(to.partition_point(|other| other.start() < turn.start()), Turn { number, ..turn });
    Some(())
}

/// The later nodes move down by one, and whatever named the lost node names its successor.
pub(super) fn without_node(case: &Case, gone: usize, spec: &Spec) -> Case {
    let mut case = Case { nodes: case.nodes - 1, ..case.clone() };
    case.load.clients.retain(|client| !spec.clients_on_nodes || client.node != gone);
    let nodes = case.nodes;
    renumber(&mut case, spec, |node| (node - usize::from(node > gone)) % nodes);
    case
}

pub(super) fn renumber(case: &mut Case, spec: &Spec, new_number: impl Fn(usize) -> usize) {
    for client in &mut case.load.clients {
        client.node = new_number(client.node);
        client.id = if spec.clients_on_nodes { client.node } else { client.id };
    }
    for host in case.faults.iter_mut().flat_map(Fault::hosts_mut) {
        if let Who::Node(node) = host {
            *node = new_number(*node);
        }
    }
}
