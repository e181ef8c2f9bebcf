//! When each client held a lock, and where two held it at once.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::clock::Clock;
use crate::history::{EventKind, History, Operation};

/// Two acquires, by index, whose holds overlap. The second began to hold while the first still did.
pub(super) type Pair = (usize, usize);

#[derive(Default)]
pub(super) struct Holds {
    pub(super) is_lock: bool,
    /// Where the hold of each successful acquire ends, by the acquire's index.
    pub(super) until: FxHashMap<usize, u64>,
    pub(super) overlaps: Vec<Pair>,
}

/// A process holds from its acquire's `ok` until it invokes a release that does not fail, or to the end.
pub(super) fn find(history: &History, model: &str, clock: &Clock) -> Holds {
    let mut holds = Holds { is_lock: ["lock", "fenced-lock", "mutex"].contains(&model), ..Holds::default() };
    if !holds.is_lock {
        return holds;
    }
    let change = |operation: Operation| match (operation.f(), operation.outcome()) {
        ("acquire", EventKind::Ok) => Some((operation.completed()?.position, operation.index(), true)),
        ("release", EventKind::Ok | EventKind::Info) => Some((operation.invoked().position, operation.index(), false)),
        _ => None,
    };
    let mut changes: Vec<_> = history.operations().filter_map(change).collect();
    changes.sort_unstable();

    let mut holders_by_key = FxHashMap::<_, BTreeMap<_, usize>>::default();
    for (_, index, acquires) in changes {
        let operation = history.operation(index);
        let holders = holders_by_key.entry(operation.key().map(|key| key.to_string())).or_default();
        let (start, end) = clock.span(&operation);
        let mut released = holders.remove(&operation.process());
        if acquires {
            holds.overlaps.extend(holders.values().next().map(|&other| (other, index)));
            holds.until.insert(index, clock.end);
            holders.insert(operation.process(), index);
        } else if released.is_none() && model == "mutex" {
            // Anyone may release an anonymous lock.
            released = holders.pop_first().map(|(_, acquire)| acquire);
        }
        holds.until.extend(released.map(|acquire| (acquire, if acquires { end } else { start })));
    }
    holds
}
