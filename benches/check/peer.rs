//! The benchmark's models for porcupine-rs, with compact states and operations so that it runs at its best.

use std::collections::{BTreeMap, VecDeque};

use porcupine_rs::{Model, Operation, check_operations};
use ruckus::history::{self, EventKind, History};

/// Converts a history, and returns the check alone.
pub fn prepare(model: &str, history: &History) -> Box<dyn Fn() -> bool> {
    match model {
        "register" | "cas-register" | "mutex" => convert::<Register>(history, |op| match op.f() {
            "read" => Edge::Read(op.output().as_i64()),
            "write" => Edge::Write(op.input().as_i64()),
            "cas" => Edge::Cas(op.input()[0].as_i64(), op.input()[1].as_i64(), succeeded(op)),
            "acquire" => Edge::Cas(None, Some(1), succeeded(op)),
            _ => Edge::Cas(Some(1), None, succeeded(op)),
        }),
        "kv" => convert::<Kv>(history, |op| {
            let text = op.value().as_str().unwrap_or_default().to_owned();
            (op.key().unwrap_or_default().to_string(), op.f().as_bytes()[0], text)
        }),
        _ => convert::<Queue>(history, |op| match op.f() {
            "enqueue" => Transit::Enqueue(op.input().as_i64()),
            _ => Transit::Dequeue(succeeded(op).then(|| op.output().as_i64())),
        }),
    }
}

fn succeeded(op: history::Operation<'_>) -> bool {
    op.outcome() == EventKind::Ok
}

/// As Porcupine's own Jepsen tests do, a timed-out operation returns at the end of time.
fn convert<M: Model + 'static>(
    history: &History,
    op: impl Fn(history::Operation<'_>) -> M::Op,
) -> Box<dyn Fn() -> bool> {
    let matters = |op: &history::Operation<'_>| {
        succeeded(*op) || (op.outcome() == EventKind::Info && !matches!(op.f(), "read" | "get"))
    };
    let operations: Vec<Operation<M>> = (history.operations().filter(matters))
        .map(|operation| Operation {
            client_id: None,
            call_time: operation.invoked().position as i64,
            return_time: operation
                .completed()
                .filter(|_| succeeded(operation))
                .map_or(i64::MAX, |at| at.position as i64),
            op: op(operation),
            metadata: None,
        })
        .collect();
    Box::new(move || check_operations(&operations))
}

#[derive(Clone)]
struct Register;

#[derive(Clone, Debug)]
enum Edge {
    Read(Option<i64>),
    Write(Option<i64>),
    /// From, to, and whether it is known to have succeeded.
    Cas(Option<i64>, Option<i64>, bool),
}

impl Model for Register {
    type State = Option<i64>;
    type Op = Edge;
    type Metadata = ();

    fn init() -> Self::State {
        None
    }

    fn step(&state: &Self::State, op: &Edge) -> (bool, Self::State) {
        match *op {
            Edge::Read(value) => (value == state, state),
            Edge::Write(value) => (true, value),
            Edge::Cas(from, to, _) if from == state => (true, to),
            Edge::Cas(.., succeeded) => (!succeeded, state),
        }
    }
}

#[derive(Clone)]
struct Kv;

impl Model for Kv {
    type State = String;
    /// A key, the first letter of get, put or append, and a value.
    type Op = (String, u8, String);
    type Metadata = ();

    fn partition_operations(history: &[Operation<Self>]) -> Vec<Vec<Operation<Self>>> {
        let mut keys: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for operation in history {
            keys.entry(&operation.op.0).or_default().push(operation.clone());
        }
        keys.into_values().collect()
    }

    fn init() -> String {
        String::new()
    }

    fn step(state: &String, (_, f, value): &Self::Op) -> (bool, String) {
        match f {
            b'g' if value != state => (false, String::new()),
            b'a' => (true, [state.as_str(), value].concat()),
            _ => (true, value.clone()),
        }
    }
}

#[derive(Clone)]
struct Queue;

#[derive(Clone, Debug)]
enum Transit {
    Enqueue(Option<i64>),
    /// What it returned, unless it timed out.
    Dequeue(Option<Option<i64>>),
}

impl Model for Queue {
    type State = VecDeque<i64>;
    type Op = Transit;
    type Metadata = ();

    fn init() -> Self::State {
        VecDeque::new()
    }

    fn step(state: &Self::State, op: &Transit) -> (bool, Self::State) {
        if matches!(*op, Transit::Dequeue(Some(value)) if value != state.front().copied()) {
            return (false, VecDeque::new());
        }
        let mut next = state.clone();
        match *op {
            Transit::Enqueue(value) => next.extend(value),
            Transit::Dequeue(_) => drop(next.pop_front()),
        }
        (true, next)
    }
}
