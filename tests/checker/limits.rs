//! Limits, and many keys at once.

use std::time::Duration;

use fastrand::Rng;
use ruckus::check::{Options, Outcome, Verdict, check};
use ruckus::history::{Event, EventKind, History, ReadOptions};
use ruckus::model::{Call, Model, Specification};
use serde_json::{Value, json};

use crate::generate::{Shape, Values, events, simulate, spoil};

/// Remembers the order of all its operations, and accepts no `end`. Refuting that takes every order.
struct Hopeless;

impl Specification for Hopeless {
    type State = Vec<Value>;

    fn initial(&self) -> Vec<Value> {
        Vec::new()
    }

    fn step(&self, state: &Vec<Value>, call: &Call) -> Option<Vec<Value>> {
        (call.f != "end").then(|| [state, std::slice::from_ref(&call.input)].concat())
    }
}

/// So many concurrent operations on each key, and then its `end`.
fn hopeless(widths: &[u64], options: Options) -> Outcome {
    let mut events = Vec::new();
    for (key, &width) in widths.iter().enumerate() {
        let event = |client, kind, f| Event { key: Some(key.into()), ..Event::new(client, kind, f, client) };
        events.extend(
            [EventKind::Invoke, EventKind::Ok]
                .iter()
                .flat_map(|&kind| (0..width).map(move |client| event(client, kind, "go"))),
        );
        events.extend([event(0, EventKind::Invoke, "end"), event(0, EventKind::Ok, "end")]);
    }
    check(&History::from_events(events).unwrap(), &Model::custom(Hopeless), &options).unwrap()
}

#[test]
fn each_limit_gives_unknown_and_says_how_far_the_search_got() {
    let unlimited = Options { time_limit: None, memory_limit: None, ..Options::default() };
    for (limit, options) in [
        ("time limit of 200ms", Options { time_limit: Some(Duration::from_millis(200)), ..unlimited.clone() }),
        ("memory limit of 1.0 MiB", Options { memory_limit: Some(1 << 20), ..unlimited.clone() }),
        ("step limit", Options { step_limit: Some(10_000), ..unlimited.clone() }),
    ] {
        let outcome = hopeless(&[20], options);
        let reason =
            format!("key 0: the {limit} was reached with the search at line 42, past 20 of 21 successful operations");
        assert_eq!(
            (outcome.verdict, outcome.reason, outcome.undecided_keys),
            (Verdict::Unknown, Some(reason), vec![json!(0)])
        );
    }
}

#[test]
fn a_hard_key_does_not_hide_a_violation_on_a_later_one() {
    let outcome = hopeless(&[20, 2], Options { step_limit: Some(300_000), threads: 1, ..Options::default() });
    assert_eq!(outcome.verdict, Verdict::Invalid);
    assert_eq!((outcome.undecided_keys, outcome.failing_keys), (vec![json!(0)], vec![json!(1)]));
}

#[test]
fn a_limit_reached_while_minimising_keeps_the_verdict() {
    let full = hopeless(&[5], Options::default());
    assert_eq!(full.witness.unwrap().operations.len(), 3);
    let limited = (1..).map(|kilo| hopeless(&[5], Options { step_limit: Some(kilo * 1000), ..Options::default() }));
    let first = limited.into_iter().find(|outcome| outcome.verdict != Verdict::Unknown).unwrap();
    assert_eq!(first.verdict, Verdict::Invalid);
    assert!(first.witness.unwrap().operations.len() > 3);
    assert!(first.notes.contains(&"key 0: the search for a smaller witness was cut short".to_owned()));
}

#[test]
fn reading_obeys_the_limits() {
    let text = "0 :invoke :read nil\n0 :ok :read nil\n".repeat(50_000);
    for options in [
        ReadOptions { memory_limit: Some(1 << 20), ..ReadOptions::default() },
        ReadOptions { time_limit: Some(Duration::ZERO), ..ReadOptions::default() },
    ] {
        let error = History::from_reader(text.as_bytes(), &options).unwrap_err();
        assert!(error.limit_reached && error.cause.ends_with("was reached while reading"), "{error}");
    }
}

#[test]
fn threads_change_nothing() {
    let shape = Shape {
        model: "cas-register",
        operations: 8000,
        clients: 10,
        timeouts: 0.02,
        values: Values::Drifting,
        keys: 8,
    };
    let mut calls = simulate(&shape, &mut Rng::with_seed(1));
    assert!(spoil(shape.model, &mut calls));
    for key in [2, 5, 6] {
        calls.iter_mut().rfind(|call| call.key == Some(key) && call.f == "read" && call.ok()).unwrap().output =
            json!(-1);
    }
    let history = History::from_events(events(&calls)).unwrap();
    let [alone, together] = [1, 4]
        .map(|threads| check(&history, &Model::cas_register(), &Options { threads, ..Options::default() }).unwrap());
    assert_eq!(alone, together);
    assert!(
        ["2", "5", "6"].iter().all(|key| alone.failing_keys.contains(&json!(key))) && alone.failing_keys.len() <= 4
    );
    assert_eq!(alone.witness.unwrap().operations[0].key.as_ref(), alone.failing_keys.first());
}
