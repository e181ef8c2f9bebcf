//! What a run's report makes of its history.

use ruckus::check::Verdict;
use ruckus::history::EventKind::{Fail, Info, Invoke, Ok};
use ruckus::history::{Event, EventKind, History, Process};
use ruckus::report::{Description, RunReport};
use ruckus::trace::{LogLine, Message, Trace};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{HOSTILE, data, read};

fn at(time: u64, process: u64, kind: EventKind, f: &str) -> Event {
    Event { time: Some(time), ..Event::new(process, kind, f, ()) }
}

fn about(model: &str, witness: &[usize]) -> Description {
    Description { model: model.into(), witness: witness.to_vec(), ..Description::unchecked("test", Verdict::Invalid) }
}

/// The report's data and its page.
fn written(events: &[Event], trace: Option<&Trace>, about: Description) -> (Value, String) {
    let folder = tempdir().unwrap();
    let page = RunReport::new(&History::from_events(events).unwrap(), trace, about).write(&folder).unwrap();
    (data(&folder), read(page))
}

fn timeline(events: &[Event], model: &str) -> Value {
    written(events, None, about(model, &[])).0["timeline"].take()
}

/// One client's writes, one after another.
fn writes(count: u64, value: impl Fn(u64) -> Value) -> Vec<Event> {
    let event = |n: u64, kind, offset| Event { value: value(n), ..at(n * 1_234_567 + offset, n % 10, kind, "write") };
    (0..count).flat_map(|n| [event(n, Invoke, 0), event(n, Ok, n * 7919 % 1_000_000)]).collect()
}

#[test]
fn a_client_keeps_its_lane_under_a_new_process_number() {
    let steps = [(1, Info), (0, Info), (2, Ok), (3, Ok), (4, Info), (7, Ok), (2, Ok)];
    let events: Vec<_> = steps
        .into_iter()
        .flat_map(|(process, end)| [at(1, process, Invoke, "read"), at(1, process, end, "read")])
        .collect();
    assert_eq!(timeline(&events, "")["operations"]["lane"], json!([1, 0, 2, 0, 1, 1, 2]));
}

#[test]
fn a_process_for_every_operation_does_not_make_a_lane_for_each() {
    let pair = |n: u64| {
        [at(n, n, Invoke, "read"), at(n, n + 1, Invoke, "read"), at(n, n, Ok, "read"), at(n, n + 1, Ok, "read")]
    };
    let events: Vec<_> = (0..2000).step_by(2).flat_map(pair).collect();
    let timeline = timeline(&events, "");
    assert_eq!(timeline["operations"]["lane"].as_array().unwrap().iter().filter_map(Value::as_u64).max(), Some(1));
}

#[test]
fn a_hold_lasts_until_a_release_that_does_not_fail() {
    let events = [
        at(0, 0, Invoke, "acquire"),
        at(10, 0, Ok, "acquire"),
        at(20, 0, Invoke, "release"),
        at(21, 0, Fail, "release"),
        at(22, 1, Invoke, "acquire"),
        at(30, 1, Ok, "acquire"),
        at(40, 0, Invoke, "release"),
        at(45, 0, Info, "release"),
        at(50, 2, Invoke, "acquire"),
        at(60, 2, Info, "acquire"),
    ];
    let lock = timeline(&events, "lock");
    assert_eq!(
        (&lock["operations"]["held"], &lock["overlaps"]),
        (&json!([30, null, 30, null, null]), &json!([[0, 2]]))
    );
    let keyed = events.clone().map(|event| Event { key: Some(event.process.to_string().into()), ..event });
    assert_eq!(timeline(&keyed, "lock")["overlaps"], json!([]));
    assert_eq!(timeline(&events, "register")["operations"]["held"], json!([]));
}

#[test]
fn timed_out_and_unfinished_operations_have_latencies() {
    let events = [
        at(100, 0, Invoke, "read"),
        at(150, 1, Invoke, "read"),
        at(400, 0, Info, "read"),
        at(500, 2, Invoke, "read"),
        at(650, 2, Ok, "read"),
    ];
    let (report, _) = written(&events, None, about("", &[]));
    let rows: Vec<_> = report["latency"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["outcome"], row["nanos"]["buckets"]]))
        .collect();
    assert_eq!(rows, [json!(["ok", [[150, 1]]]), json!(["info", [[300, 1], [500, 1]]])]);
    assert_eq!(report["timeline"]["operations"]["outcome"], json!([2, 3, 0]));
    assert_eq!(report["counts"], json!({"read": {"ok": 1, "fail": 0, "info": 2}}));
}

#[test]
fn the_axis_never_runs_against_the_files_order() {
    let with_times = |times: [Option<u64>; 4]| {
        let events: Vec<_> =
            writes(2, Value::from).into_iter().zip(times).map(|(event, time)| Event { time, ..event }).collect();
        let (report, _) = written(&events, None, about("", &[]));
        let Value::Object(timeline) = &report["timeline"] else { panic!() };
        (
            json!([timeline["axis"], timeline["operations"]["start"], timeline["operations"]["length"]]),
            report["notes"] != json!([]),
        )
    };
    assert_eq!(with_times([100, 130, 120, 150].map(Some)), (json!(["recorded", [0, 30], [30, 20]]), true));
    assert_eq!(with_times([9, 7, 5, 3].map(Some)), (json!(["lines", [1, 3], [1, 1]]), false));
    assert_eq!(with_times([None; 4]), (json!(["lines", [1, 3], [1, 1]]), false));
    assert_eq!(with_times([0, 1, 2, u64::MAX - 1].map(Some)).0[0], "recorded");
}

#[test]
fn the_nemesis_becomes_bands() {
    let steps = [
        (0, "start", ""),
        (1, "start", "cut off n1"),
        (5, "stop", ""),
        (6, "stop", "healed"),
        (10, "kill", ""),
        (11, "start-partition", ""),
        (12, "bump-clock", ""),
        (13, "start", ""),
        (14, "start", "n2"),
        (15, "stop-partition", ""),
        (16, "pause", ""),
    ];
    let marker = |(time, f, value): (u64, &str, &str)| {
        let value = if value.is_empty() { Value::Null } else { value.into() };
        Event { process: Process::Nemesis, value, ..at(time, 0, Info, f) }
    };
    let events: Vec<_> =
        steps.map(marker).into_iter().chain([at(19, 0, Invoke, "read"), at(20, 0, Ok, "read")]).collect();
    let timeline = timeline(&events, "");
    let bands: Value = timeline["trace"]["faults"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["label"], it["start"], it["end"]]))
        .collect();
    assert_eq!(
        bands,
        json!([
            ["cut off n1", 0, 5],
            ["kill", 10, 13],
            ["start-partition", 11, 15],
            ["bump-clock", 12, 12],
            ["pause", 16, 20]
        ])
    );
}

#[test]
fn a_hundred_thousand_operations_fit_whole_with_long_values_and_a_long_trace() {
    let events = writes(100_000, |n| format!("{n} {}", "x".repeat(50)).into());
    let body = Some("<".repeat(100));
    let message = |n: u64| Message {
        from: 0,
        to: 1,
        kind: "m".into(),
        body: body.clone(),
        bytes: 9,
        sent: n * 3_000_000,
        received: None,
        held: false,
    };
    let logs = vec![LogLine { host: 0, time: 0, level: "INFO".into(), text: "y".repeat(100_000) }];
    let trace = Trace {
        hosts: vec!["n0".into(), "n1".into()],
        messages: (0..40_000).map(message).collect(),
        logs,
        ..Trace::default()
    };
    let (report, page) = written(&events, Some(&trace), about("", &[70_000]));
    assert!(page.len() < 10_000_000, "{}", page.len());
    let timeline = &report["timeline"];
    assert_eq!(timeline["operations"]["line"].as_array().unwrap().len(), 100_000);
    let neighbour = timeline["operations"]["input"][70_001].as_u64().unwrap() as usize;
    assert_eq!(timeline["texts"][neighbour], events[140_002].value.to_string());
    let sent: Vec<_> = timeline["trace"]["messages"].as_array().unwrap().iter().map(|it| it["sent"].as_u64()).collect();
    assert!(sent[0] < events[140_000].time && events[140_001].time < sent[sent.len() - 1]);
    assert!(report["notes"][0].as_str().unwrap().contains("of 40,000 messages, those nearest the witness"));
}

#[test]
fn a_longer_history_keeps_the_witness_whole_and_counts_the_rest() {
    let (report, page) = written(&writes(130_000, Value::from), None, about("", &[10, 129_000]));
    let timeline = &report["timeline"];
    let lines = &timeline["operations"]["line"];
    let witness: Vec<_> =
        timeline["witness"].as_array().unwrap().iter().map(|row| &lines[row.as_u64().unwrap() as usize]).collect();
    assert_eq!(witness, [22, 258_002]);
    assert_eq!(timeline["gaps"].as_array().unwrap().len(), 1);
    assert_eq!(report["latency"][0]["nanos"]["count"], 130_000);
    assert_eq!(
        report["activity"][0]["ended"].as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>(),
        130_000
    );
    assert!(page.len() < 10_000_000 && page.contains("of 130,000 operations, those nearest the witness"));
}

#[test]
fn users_text_adds_no_markup() {
    let tags = |text: &str| {
        let owned = || text.to_owned();
        let event = |time, kind| Event {
            process: Process::Named(owned()),
            value: text.into(),
            key: Some(text.into()),
            node: Some(owned()),
            error: Some(owned()),
            ..at(time, 0, kind, text)
        };
        let lines = vec![owned()];
        let about = Description { title: owned(), kind: Some(owned()), explanation: owned(), ..about(text, &[0]) };
        let about = Description { replay: Some(owned()), story: lines.clone(), notes: lines, ..about };
        written(&[event(1, Invoke), event(2, Ok)], None, about).1.matches('<').count()
    };
    assert_eq!(tags(HOSTILE), tags("plain"));
}

#[test]
fn an_empty_history_has_a_report() {
    for simulated in [false, true] {
        let (report, _) = written(&[], Some(&Trace::default()), Description { simulated, ..about("lock", &[3]) });
        assert_eq!((&report["witness"], &report["latency"]), (&json!([]), &json!([])));
    }
}
