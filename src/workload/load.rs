//! The operations that clients perform for each built-in model.

use serde_json::{Value, json};

use super::op::Op;
use super::spec::MOST_NODES;
use crate::model::{BuiltIn, Model, Rules};

/// Accounts of a bank, and registers of a multi-register.
const CELLS: u64 = 3;

/// The randomness and the facts that a client has for choosing one turn's operations.
#[derive(Debug)]
pub struct Draw {
    pub(super) random: fastrand::Rng,
    pub(super) model: Model,
    pub(super) client: usize,
    pub(super) turn: u64,
    /// Unique values handed out in this turn.
    pub(super) values: u64,
    /// `None` if the workload has no keys.
    pub(super) keys: Option<u64>,
    pub(super) last_seen: Value,
}

impl Draw {
    /// A random number from 0 up to, but without, `bound`.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.random.u64(..bound)
    }

    /// A positive number that no other call returns in this run. Histories of unique writes are the fastest to check.
    pub fn unique(&mut self) -> u64 {
        self.values += 1;
        ((self.values - 1) << 40) + (self.turn + 1) * MOST_NODES as u64 + self.client as u64
    }

    /// The client's number.
    pub fn client(&self) -> usize {
        self.client
    }

    /// This run's keys are the numbers below this one. See [`Spec::keys`](crate::Spec::keys).
    pub fn keys(&self) -> u64 {
        self.keys.unwrap_or(1)
    }

    fn built_in(&self) -> Option<BuiltIn> {
        match self.model.0 {
            Rules::BuiltIn(model) => Some(model),
            Rules::Custom(_) => None,
        }
    }

    fn keyed(&self, op: Op, key: u64) -> Op {
        if self.keys.is_some() { op.on(key) } else { op }
    }
}

pub(super) fn generate(draw: &mut Draw) -> Op {
    use BuiltIn::*;
    let model = draw.built_in().expect("a workload with a model of its own must define `generate`");
    let (choice, key, value) = (draw.below(6), draw.below(draw.keys()), draw.unique());
    let (cell, other_cell) = (draw.below(CELLS), draw.below(CELLS - 1) + 1);
    let op = match (model, choice) {
        (Lock | FencedLock | Mutex, _) => Op::new("acquire", ()),
        (CasRegister, 5) => Op::new("cas", json!([draw.last_seen, value])),
        (Register | CasRegister, 3..) => Op::new("write", value),
        (Kv, 3 | 4) => Op::new("append", format!("<{value}>")),
        (Kv, 5) => Op::new("put", format!("<{value}>")),
        (Kv, _) => Op::new("get", ()),
        (FifoQueue | UnorderedQueue, 3..) => Op::new("enqueue", value),
        (FifoQueue | UnorderedQueue, _) => Op::new("dequeue", ()),
        (MultiRegister, _) => {
            Op::new("txn", json!([["read", (cell + other_cell) % CELLS, null], ["write", cell, value]]))
        }
        (Set, 1..) => Op::new("add", value),
        (Counter, 3..) => Op::new("add", choice - 2),
        (Bank, 3..) => {
            Op::new("transfer", json!({"from": cell, "to": (cell + other_cell) % CELLS, "amount": choice - 2}))
        }
        (Register | CasRegister | Set | Counter | Bank, _) => Op::new("read", ()),
    };
    draw.keyed(op, key)
}

pub(super) fn follow_up(draw: &mut Draw, op: &Op, result: Option<&Value>) -> Option<Op> {
    use BuiltIn::*;
    let (f, value) = match (draw.built_in()?, op.f, result) {
        (Lock | Mutex, "acquire", Some(_)) | (Lock | Mutex, "release", None) => ("release", Value::Null),
        (FencedLock, "acquire", Some(token)) => ("write", token.clone()),
        (FencedLock, "write", _) => ("release", op.value.clone()),
        _ => return None,
    };
    Some(Op { f, value, ..op.clone() })
}

pub(super) fn finals(draw: &mut Draw) -> Vec<Op> {
    use BuiltIn::*;
    let Some(model) = draw.built_in() else { return Vec::new() };
    let keys = 0..draw.keys();
    let last = |key| {
        let op = match model {
            Lock | FencedLock | Mutex => Op::new("acquire", ()),
            Kv => Op::new("get", ()),
            FifoQueue | UnorderedQueue => Op::new("enqueue", draw.unique()),
            MultiRegister => Op::new("txn", (0..CELLS).map(|cell| json!(["read", cell, null])).collect::<Value>()),
            Register | CasRegister | Set | Counter | Bank => Op::new("read", ()),
        };
        draw.keyed(op, key)
    };
    keys.map(last).collect()
}
