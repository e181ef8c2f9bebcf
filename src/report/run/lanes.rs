//! One lane per client, although a client that times out or crashes goes on under a new process number.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use crate::history::{EventKind, History, Process};

/// More clients than this are not told apart by their numbers: processes share lanes wherever they fit.
const MAX_CLIENTS: usize = 500;

/// A process from its first event to its last.
struct Life {
    number: Option<u64>,
    first: usize,
    last: usize,
    /// Whether its last operation timed out or never completed.
    crashed: bool,
}

/// The lane of each operation. Lanes are numbered from 0 in the order of their processes.
pub(super) fn assign(history: &History) -> Vec<u32> {
    let mut places = FxHashMap::default();
    let mut lives: Vec<Life> = Vec::new();
    let mut owners = Vec::with_capacity(history.operations().len());
    for operation in history.operations() {
        let first = operation.invoked().position;
        let place = *places.entry(operation.process()).or_insert_with_key(|process| {
            let number = if let Process::Client(number) = process { Some(*number) } else { None };
            lives.push(Life { number, first, last: first, crashed: false });
            lives.len() - 1
        });
        lives[place].last = operation.completed().map_or(usize::MAX, |at| at.position);
        lives[place].crashed = operation.outcome() == EventKind::Info;
        owners.push(place);
    }
    let keys = match (1..=MAX_CLIENTS as u64).find_map(|clients| renumbered(&lives, clients)) {
        Some(keys) => keys,
        None if lives.len() > MAX_CLIENTS => packed(&lives),
        None => lives.iter().zip(0..).map(|(life, place)| life.number.unwrap_or(u64::MAX / 2 + place)).collect(),
    };
    let mut lanes: BTreeMap<u64, u32> = keys.iter().map(|&key| (key, 0)).collect();
    lanes.values_mut().zip(0..).for_each(|(lane, number)| *lane = number);
    let lanes: Vec<_> = keys.iter().map(|key| lanes[key]).collect();
    owners.into_iter().map(|owner| lanes[owner]).collect()
}

/// The first number of each process's client, if Jepsen's rule fits: a crash adds the number of clients to it.
fn renumbered(lives: &[Life], clients: u64) -> Option<Vec<u64>> {
    let mut latest: Vec<Option<&Life>> = vec![None; clients as usize];
    let mut firsts = vec![None; clients as usize];
    let mut keys = Vec::new();
    for life in lives {
        let client = life.number? % clients;
        let before = latest[client as usize].replace(life);
        if before.is_some_and(|before| !before.crashed || before.last > life.first || before.number > life.number) {
            return None;
        }
        keys.push(*firsts[client as usize].get_or_insert(life.number?));
    }
    Some(keys)
}

/// Each process in the lane that has been free the longest.
fn packed(lives: &[Life]) -> Vec<u64> {
    let mut lanes = BinaryHeap::new();
    let lane = |life: &Life| {
        let free = lanes.peek().is_some_and(|&Reverse((last, _))| last < life.first);
        let lane = if free { lanes.pop().map_or(0, |Reverse((_, lane))| lane) } else { lanes.len() as u64 };
        lanes.push(Reverse((life.last, lane)));
        lane
    };
    lives.iter().map(lane).collect()
}
