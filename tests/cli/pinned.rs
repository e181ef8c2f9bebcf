//! Cases that name the time of each turn, which shrinking and branching rely on.

use serde_json::json;

use super::*;

const MS: u64 = 1_000_000;

fn case(workload: &str, schedule: Value) -> Value {
    json!({
        "version": 1, "workload": workload, "bug": null, "seed": 1, "nodes": 3, "duration": 1000 * MS, "sync": MS,
        "network": {"fastest": MS, "slowest": 10 * MS, "shape": "uniform", "stall_limit": 1000 * MS},
        "load": {
            "start": 60 * MS, "think": 0, "hold": MS, "keys": 4, "finals": false,
            "clients": [{"id": 0, "node": 0, "schedule": schedule}],
        },
        "faults": [],
    })
}

/// The history of a case that holds.
fn history(case: &Value) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("case.json"), case.to_string()).unwrap();
    one(folder.path(), "replay case.json --out out", 0);
    let lines = fs::read_to_string(folder.path().join("out/history.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn times(events: &[Value]) -> Vec<u64> {
    events.iter().map(|event| event["time"].as_u64().unwrap()).collect()
}

#[test]
fn a_turn_keeps_its_timing_when_an_earlier_one_is_removed() {
    let (early, late) = (json!({"number": 0, "at": [100 * MS]}), json!({"number": 1, "at": [500 * MS + 7, 700 * MS]}));
    let both = times(&history(&case("ricart-agrawala", json!([early, late]))));
    let alone = times(&history(&case("ricart-agrawala", json!([late]))));
    assert_eq!((both.len(), alone[0], alone[2]), (8, 500 * MS + 7, 700 * MS));
    assert_eq!(both[4..], alone);
}

#[test]
fn a_release_that_is_pinned_late_is_no_liveness_failure() {
    let events = history(&case("maekawa", json!([{"number": 0, "at": [100 * MS, 100_000 * MS]}])));
    assert_eq!(times(&events).last(), Some(&(100_000 * MS)));
}

#[test]
fn a_client_can_take_only_some_final_turns() {
    let mut case = case("abd-register", json!([]));
    (case["load"]["finals"], case["load"]["clients"][0]["finals"]) = (true.into(), json!({"start": 1, "end": 3}));
    let events = history(&case);
    let begun: Vec<_> = events.iter().step_by(2).map(|event| json!([event["f"], event["key"]])).collect();
    assert_eq!(begun, [json!(["read", 1]), json!(["read", 2])]);
}

#[test]
fn a_fault_counts_its_events_from_its_own_time() {
    let mut case = case("maekawa", json!([{"number": 0, "at": [100 * MS]}, {"number": 1, "at": [500 * MS]}]));
    let when = json!({"after": {"event": "invoke acquire", "host": "n0", "since": 200 * MS, "count": 1, "delay": 0}});
    case["faults"] = json!([{"when": when, "effect": {"pause": {"host": "here"}}, "lasts": MS}]);
    let faults: Vec<_> = history(&case).into_iter().filter(|event| event["process"] == "nemesis").collect();
    assert_eq!(times(&faults), [500 * MS, 501 * MS]);
}

#[test]
fn a_schedule_that_cannot_run_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (schedule, cause) in [
        (json!([{"number": 1, "at": []}, {"number": 1, "at": []}]), "different numbers"),
        (json!([{"number": u32::MAX, "at": []}]), "different numbers below"),
        (json!([{"number": 0, "at": [0, u64::MAX]}]), "30 days"),
    ] {
        fs::write(folder.path().join("case.json"), case("maekawa", schedule).to_string()).unwrap();
        assert!(one(folder.path(), "replay case.json", 2)["reason"].as_str().unwrap().contains(cause), "{cause}");
    }
}
