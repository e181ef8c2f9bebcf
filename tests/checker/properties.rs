//! Every model and every method, against brute force. `RUCKUS_TEST_ROUNDS=100` tries a hundred times as many seeds.

use fastrand::Rng;
use ruckus::check::{Options, Verdict, check};
use ruckus::history::{EventKind, History, write_jsonl};
use ruckus::model::{self, Model, Specification};
use serde_json::{Value, json};

use crate::brute_force::{after, holds};
use crate::generate::Values::{Drifting, Few, Unique};
use crate::generate::{Call, Object, Shape, Values, events, simulate, spoil};

const SEEDS: u64 = 1500;

pub fn rounds() -> u64 {
    std::env::var("RUCKUS_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a number of rounds"))
}

/// A correct run with a few results changed, which may or may not make it invalid.
fn tampered(shape: &Shape, rng: &mut Rng) -> Vec<Call> {
    let mut calls = simulate(shape, rng);
    if shape.model == "lock" && rng.bool() {
        for call in calls.iter_mut().filter(|call| call.f == "acquire" && call.ok()) {
            call.output = (call.completed / 1_000_000).into();
        }
    }
    for _ in 0..rng.usize(..4) {
        let (at, other) = (rng.usize(..calls.len()), calls[rng.usize(..calls.len())].clone());
        let call = &mut calls[at];
        let returns = call.ok() && matches!(call.f, "read" | "get" | "dequeue" | "acquire");
        match rng.usize(..8) {
            0 => (call.outcome, call.output) = (EventKind::Fail, call.input.clone()),
            1 => (call.outcome, call.output) = (EventKind::Info, call.input.clone()),
            2 if matches!(call.f, "write" | "cas" | "release") || shape.model == "mutex" => {
                call.outcome = EventKind::Ok
            }
            3 if call.ok() => call.completed = rng.u64(call.invoked + 1..=call.completed),
            _ if call.f == "txn" && call.ok() => {
                let step = rng.usize(..call.output.as_array().map_or(1, Vec::len));
                if call.output[step][0] == "read" {
                    call.output[step][2] = other.output[0][2].clone();
                }
            }
            4 if returns && shape.model == "bank" => {
                call.output[rng.u8(..4).to_string()] = [json!(null), json!(-1), json!(0)][rng.usize(..3)].clone()
            }
            4 if returns && shape.model == "set" => {
                call.output.as_array_mut().expect("a list").push(rng.u8(..9).into())
            }
            4 if returns && shape.model == "kv" => {
                call.output =
                    [&call.output, &other.input].map(|text| text.as_str().unwrap_or_default()).concat().into();
            }
            _ if returns && other.ok() && other.f == call.f => call.output = other.output,
            _ if returns && matches!(other.f, "write" | "put" | "append" | "enqueue") => call.output = other.input,
            _ if returns && matches!(shape.model, "register" | "cas-register" | "fifo-queue" | "unordered-queue") => {
                call.output = Value::Null;
            }
            _ => {}
        }
    }
    calls
}

fn initial(model: &str, rng: &mut Rng) -> (Option<Value>, Object) {
    let value = match model {
        _ if rng.usize(..5) > 0 => return (None, Object::default()),
        "register" | "cas-register" | "counter" => json!(rng.u8(..3)),
        "kv" => json!(["a", "<x>"][rng.usize(..2)]),
        "multi-register" => json!({"x": 0}),
        "fifo-queue" | "unordered-queue" | "set" => json!([rng.u8(..3), 100]),
        _ => return (None, Object::default()),
    };
    let items = value.as_array().map(|items| items.iter().cloned().collect());
    let object = items
        .map_or(Object { value: value.clone(), ..Object::default() }, |items| Object { items, ..Object::default() });
    (Some(value), object)
}

fn agrees_with_brute_force(name: &'static str, model: &Model, values: &[Values], longest: usize) {
    let mut verdicts = [0, 0];
    for seed in 0..SEEDS * rounds() {
        let rng = &mut Rng::with_seed(seed);
        let timeouts = [0.0, 0.1, 0.25, 0.5][rng.usize(..4)];
        let operations = rng.usize(2..=if timeouts > 0.2 { longest.min(12) } else { longest });
        let values = values[rng.usize(..values.len())];
        let calls =
            tampered(&Shape { model: name, operations, clients: rng.u64(1..=6), timeouts, values, keys: 0 }, rng);
        let mut events = events(&calls);
        if rng.bool() {
            // Calls that never finish. Their processes must have nothing more to say.
            let is_last = |event: &ruckus::history::Event| {
                !calls.iter().any(|call| {
                    event.process == ruckus::history::Process::Client(call.process) && Some(call.invoked) > event.time
                })
            };
            events.retain(|event| event.kind != EventKind::Info || !is_last(event));
        }
        let (initial, object) = if model.name() == name { initial(name, rng) } else { (None, Object::default()) };
        let context = || {
            let mut text = Vec::new();
            write_jsonl(&events, &mut text).unwrap();
            format!("{name}, seed {seed}, initial {initial:?}:\n{}", String::from_utf8(text).unwrap())
        };

        let patience = [1, 3, 10, 1000][rng.usize(..4)];
        let options = Options { initial: initial.clone(), threads: 1, patience, ..Options::default() };
        let outcome = check(&History::from_events(&events).unwrap(), model, &options)
            .unwrap_or_else(|error| panic!("{error}: {}", context()));
        let shows_nothing =
            !calls.iter().any(|call| call.ok() && (call.f == "read" || !matches!(name, "set" | "counter" | "bank")));
        let expected = match holds(name, &object, &calls, &|_| true) {
            _ if shows_nothing => Verdict::Unknown,
            true => Verdict::Valid,
            false => Verdict::Invalid,
        };
        assert_eq!(outcome.verdict, expected, "{outcome:#?}\n{}", context());
        assert_eq!(outcome.witness.is_some(), expected == Verdict::Invalid);
        if let Some(witness) = &outcome.witness {
            let in_witness = |at| witness.operations.iter().any(|operation| operation.index == at);
            assert!(
                !holds(name, &object, &calls, &in_witness),
                "the witness proves nothing: {witness:#?}\n{}",
                context()
            );
        }
        verdicts[usize::from(expected == Verdict::Invalid)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > SEEDS / 30), "{name} needs both verdicts, got {verdicts:?}");
}

macro_rules! against_brute_force {
    ($($test:ident: $name:literal, $values:expr, $longest:literal;)*) => {$(
        #[test]
        fn $test() {
            agrees_with_brute_force($name, &$name.parse().unwrap(), &$values, $longest);
        }
    )*};
}

against_brute_force! {
    register_with_unique_values: "register", [Unique], 20;
    register_with_repeated_values: "register", [Few(2), Few(3), Few(5)], 24;
    cas_register_with_unique_values: "cas-register", [Unique], 20;
    cas_register_with_repeated_values: "cas-register", [Few(2), Few(3), Few(4)], 28;
    multi_register: "multi-register", [Unique, Few(2), Few(3)], 14;
    kv_with_unique_values: "kv", [Unique], 12;
    kv_with_repeated_values: "kv", [Few(1), Few(2), Few(5)], 12;
    fifo_queue_with_unique_values: "fifo-queue", [Unique], 13;
    fifo_queue_with_repeated_values: "fifo-queue", [Few(2), Few(3)], 13;
    unordered_queue: "unordered-queue", [Unique, Few(2), Few(3)], 12;
    mutex: "mutex", [Unique], 24;
    lock: "lock", [Unique], 24;
    fenced_lock: "fenced-lock", [Unique], 14;
    set: "set", [Unique, Few(4)], 14;
    counter: "counter", [Unique], 14;
    bank: "bank", [Unique], 10;
}

/// A built-in model, written again as a user would.
struct Own(&'static str, bool);

impl Specification for Own {
    type State = Object;

    fn initial(&self) -> Object {
        Object::default()
    }

    fn step(&self, state: &Object, call: &model::Call) -> Option<Object> {
        let names = ["read", "write", "cas", "enqueue", "dequeue", "acquire", "release"];
        let call = Call {
            f: names.into_iter().find(|name| *name == call.f)?,
            input: call.input.clone(),
            output: call.output.clone().unwrap_or_default(),
            outcome: if call.output.is_some() { EventKind::Ok } else { EventKind::Info },
            process: 0,
            key: None,
            invoked: 0,
            completed: 0,
        };
        after(self.0, state, &call).next()
    }

    fn is_read(&self, f: &str) -> bool {
        self.1 && f == "read"
    }

    fn depends_on_process(&self) -> bool {
        !self.1
    }
}

#[test]
fn own_models() {
    agrees_with_brute_force("cas-register", &Model::custom(Own("cas-register", false)), &[Few(3)], 16);
    agrees_with_brute_force("fifo-queue", &Model::custom(Own("fifo-queue", false)), &[Unique], 10);
}

#[test]
fn own_models_with_hints() {
    agrees_with_brute_force("cas-register", &Model::custom(Own("cas-register", true)), &[Few(2), Few(4)], 20);
    agrees_with_brute_force("mutex", &Model::custom(Own("mutex", true)), &[Unique], 20);
}

/// Too long for brute force, but the search without any knowledge of registers is a second opinion.
#[test]
fn long_register_histories_agree_with_the_plain_search() {
    let plain = Model::custom(Own("cas-register", true));
    for seed in 0..60 * rounds() {
        let rng = &mut Rng::with_seed(seed);
        let values = [Unique, Few(3), Few(8), Drifting][rng.usize(..4)];
        let shape =
            Shape { model: "cas-register", operations: 150, clients: rng.u64(2..=8), timeouts: 0.04, values, keys: 0 };
        let history = History::from_events(events(&tampered(&shape, rng))).unwrap();
        let verdict = |model: &Model, patience| {
            check(&history, model, &Options { patience, ..Options::default() }).unwrap().verdict
        };
        let expected = verdict(&plain, 1 << 30);
        for patience in [3, 30, 1000] {
            assert_eq!(verdict(&Model::cas_register(), patience), expected, "seed {seed}, patience {patience}");
        }
    }
}

#[test]
fn large_histories_get_the_verdict_that_they_were_built_to_have() {
    let shapes = [
        ("register", 50, 0.02, Unique, 0),
        ("cas-register", 20, 0.0, Drifting, 0),
        ("cas-register", 10, 0.05, Drifting, 3),
        ("cas-register", 30, 0.02, Unique, 0),
        ("multi-register", 5, 0.01, Drifting, 0),
        ("kv", 50, 0.01, Unique, 10),
        ("fifo-queue", 20, 0.01, Unique, 0),
        ("unordered-queue", 20, 0.01, Unique, 2),
        ("mutex", 20, 0.02, Unique, 0),
        ("lock", 10, 0.0, Unique, 0),
        ("fenced-lock", 10, 0.02, Unique, 0),
        ("set", 10, 0.0, Unique, 0),
        ("counter", 10, 0.02, Unique, 0),
        ("bank", 10, 0.02, Unique, 0),
    ];
    for (model, clients, timeouts, values, keys) in shapes {
        for seed in 0..rounds() {
            let shape = Shape { model, operations: 5000, clients, timeouts, values, keys };
            let mut calls = simulate(&shape, &mut Rng::with_seed(seed));
            let verdict = |calls: &[Call]| {
                check(&History::from_events(events(calls)).unwrap(), &model.parse().unwrap(), &Options::default())
                    .unwrap()
                    .verdict
            };
            assert_eq!(verdict(&calls), Verdict::Valid, "{shape:?}, seed {seed}");
            assert!(spoil(model, &mut calls), "{shape:?}, seed {seed}");
            assert_eq!(verdict(&calls), Verdict::Invalid, "{shape:?}, seed {seed}");
        }
    }
}
