//! Without faults, each protocol costs what its paper says.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::{campaign, completions, list, number, ruckus};

/// For each size: the size, the idle row and the saturated row.
fn measure(workload: &str, sizes: &str) -> Vec<(f64, Value, Value)> {
    let costs =
        ruckus(&format!("costs {workload} --nodes {sizes} --load idle,saturated --seed 1 --json")).exited(0).json();
    let (pairs, _) = list(&costs["rows"]).as_chunks();
    assert_eq!(pairs.len(), sizes.split(',').count());
    pairs.iter().map(|[idle, saturated]| (number(&idle["nodes"]), idle.clone(), saturated.clone())).collect()
}

#[track_caller]
fn assert_messages(row: &Value, expected: RangeInclusive<f64>) {
    assert!(expected.contains(&number(&row["messages_per_entry"])), "not in {expected:?}: {row}");
}

#[track_caller]
fn assert_exactly(row: &Value, messages: f64) {
    assert_messages(row, messages..=messages);
    assert_eq!([number(&row["formula"][0]), number(&row["formula"][1])], [messages; 2]);
}

/// A sync of the disk may add a little.
#[track_caller]
fn assert_handover(row: &Value, delays: f64) {
    assert!((delays..delays + 0.1).contains(&number(&row["handover"])), "not {delays}: {row}");
}

/// All the messages that a campaign without faults sent, and its successful operations by name.
fn traffic(arguments: &str) -> (f64, Value) {
    let result = campaign(&format!("{arguments} --faults none --runs 10")).exited(0).json();
    (result["messages"].as_object().unwrap().values().map(number).sum(), result["ok"].clone())
}

#[test]
fn ricart_agrawala_sends_two_messages_to_each_peer() {
    for (nodes, idle, saturated) in measure("ricart-agrawala", "2,5,13") {
        assert_exactly(&idle, 2.0 * (nodes - 1.0));
        assert_exactly(&saturated, 2.0 * (nodes - 1.0));
        assert_handover(&saturated, 1.0);
        assert!(number(&saturated["fairness"]) > 0.99);
    }
}

#[test]
fn maekawa_sends_three_to_four_messages_to_each_other_voter() {
    for ((nodes, idle, saturated), quorum) in measure("maekawa", "3,7,13,31").into_iter().zip([2.0, 3.0, 4.0, 6.0]) {
        let others = quorum - 1.0;
        assert_eq!([number(&idle["formula"][0]), number(&idle["formula"][1])], [3.0 * others, 4.0 * others]);
        assert_messages(&idle, 3.0 * others..=3.02 * others);
        assert_messages(&saturated, 3.5 * others..=4.3 * others);
        assert!(idle["by_kind"]["sync"].is_null());
        let delays = if nodes == 3.0 { 1.0..1.1 } else { 1.1..2.1 };
        assert!(delays.contains(&number(&saturated["handover"])), "{saturated}");
    }
}

#[test]
fn maekawa_hands_over_in_two_delays_or_one_if_the_shared_voter_is_either_node() {
    let ran =
        campaign("maekawa --nodes 13 --clients 13 --faults none --latency 10ms --hold 10ms --think 50ms --runs 1");
    let node = |event: &Value| event["node"].as_str().unwrap()[1..].parse::<usize>().unwrap();
    let (mut at_once, mut handovers) = ([0, 0], 0);
    for [left, entered] in completions(&ran.exited(0)).array_windows().filter(|[left, _]| left["f"] == "release") {
        // Each quorum is its node plus 0, 1, 3 and 9.
        let least = match (13 + node(entered) - node(left)) % 13 {
            0 => continue,
            1 | 3 | 9 | 12 | 10 | 4 => 1,
            _ => 2,
        };
        let delays = ((number(&entered["time"]) - number(&left["time"])) / 10e6) as usize;
        assert!(delays >= least, "{left} {entered}");
        at_once[least - 1] += usize::from(delays == least);
        handovers += 1;
    }
    assert!(
        at_once[0] > 0 && at_once[1] > 0 && 10 * (at_once[0] + at_once[1]) >= 9 * handovers,
        "{at_once:?} of {handovers}"
    );
}

#[test]
fn carvalho_roucairol_asks_only_for_permissions_that_it_lacks() {
    for (nodes, idle, saturated) in measure("carvalho-roucairol", "3,13") {
        assert_messages(&idle, 0.8 * (nodes - 1.0)..=1.6 * (nodes - 1.0));
        assert_messages(&saturated, 1.9 * (nodes - 1.0)..=2.0 * (nodes - 1.0));
        assert_handover(&saturated, 1.0);
    }
    let (messages, ok) = traffic("carvalho-roucairol --nodes 5 --clients 1");
    assert!(number(&ok["acquire"]) > 100.0);
    assert_eq!(messages, 10.0 * 8.0, "only each run's first entry asks");
}

#[test]
fn lamport_sends_three_messages_to_each_peer() {
    for (nodes, idle, saturated) in measure("lamport", "2,5,13") {
        assert_exactly(&idle, 3.0 * (nodes - 1.0));
        assert_exactly(&saturated, 3.0 * (nodes - 1.0));
        assert_handover(&saturated, 1.0);
    }
}

#[test]
fn resends_and_acknowledgements_are_not_counted() {
    // Every message is resent long before its acknowledgement can come.
    let (messages, ok) = traffic("lamport --nodes 3 --latency 400ms");
    assert_eq!(messages, 6.0 * number(&ok["acquire"]));
}

#[test]
fn raymond_sends_logarithmically_many_messages_and_four_when_saturated() {
    for (nodes, idle, saturated) in measure("raymond", "4,13,40") {
        let depth = (2.0 * nodes + 1.0).log(3.0).round() - 1.0;
        assert_eq!(number(&idle["formula"][1]), 4.0 * depth);
        assert_messages(&idle, 2.0 * depth..=4.0 * depth);
        let tour = 4.0 * (nodes - 1.0) / nodes;
        assert_messages(&saturated, 0.95 * tour..=1.05 * tour);
    }
}

#[test]
fn the_bakery_reads_each_peer_three_times_and_again_to_wait() {
    for (nodes, idle, saturated) in measure("bakery", "13,16") {
        assert_messages(&idle, 6.0 * (nodes - 1.0)..=6.05 * (nodes - 1.0));
        assert_messages(&saturated, 7.0 * (nodes - 1.0)..=8.3 * (nodes - 1.0));
        assert_handover(&saturated, 1.0);
    }
}

#[test]
fn an_abd_operation_takes_two_round_trips_to_a_majority() {
    let (messages, ok) = traffic("abd-register --nodes 5 --latency 5ms");
    assert_eq!(messages, (2.0 + 4.0 * 3.0) * (number(&ok["read"]) + number(&ok["write"])));
}
