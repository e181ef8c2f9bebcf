//! Each workload holds under the faults that it declares.

use serde_json::Value;

use crate::{campaign, completions, list, number, ruckus};

#[test]
fn every_workload_survives_every_fault_that_it_declares() {
    let workloads = ruckus("list --json").exited(0).json();
    assert_eq!(list(&workloads).len(), 8);
    for workload in list(&workloads) {
        let (name, declared) = (workload["name"].as_str().unwrap(), list(&workload["faults"]));
        let result = campaign(&format!("{name} --runs 100")).exited(0).json();
        assert!(["partition", "delay", "pause"].iter().all(|&kind| declared.contains(&kind.into())), "{name}");
        assert!(declared.iter().all(|kind| number(&result["faults"][kind.as_str().unwrap()]) > 0.0), "{result}");
        assert!(name != "abd-register" || declared.len() == 9);
    }
}

#[test]
fn a_failure_under_an_undeclared_fault_is_outside_the_claims() {
    let ran = ruckus("run raymond --faults all --seed 1").exited(1);
    assert!(ran.text().contains("outside the workload's claims"), "{}", ran.text());
}

#[test]
fn keeping_the_lock_while_a_request_is_on_its_way_is_not_starvation() {
    for workload in ["raymond", "carvalho-roucairol"] {
        let uneven = "--faults none --nodes 3 --think 0s --hold 1ms --latency 1ms..40ms --duration 1s --runs 10";
        campaign(&format!("{workload} {uneven}")).exited(0);
    }
}

#[test]
fn a_packet_that_a_healed_delay_still_holds_is_neither_starvation_nor_deadlock() {
    let load = "--nodes 2 --clients 2 --think 50ms --hold 5ms --latency 1ms..5ms --runs 20";
    campaign(&format!("maekawa {load} --duration 300ms --script 'slow n0 n1 by 50s at 100ms for 100ms'")).exited(0);
    let script = "slow n0 n1 by 5s after 3 invoke acquire on n0 for 1ms";
    campaign(&format!("carvalho-roucairol {load} --duration 8s --script '{script}'")).exited(0);
}

#[test]
fn channels_outlast_a_long_partition() {
    let ran =
        campaign("lamport --nodes 3 --clients 3 --think 10s --runs 1 --script 'isolate node 0 at 1s, heal at 10m'")
            .exited(0);
    assert!(completions(&ran).iter().any(|event| number(&event["time"]) > 600e9 && event["node"] == "n0"));
}

#[test]
fn leases_overlap_and_the_store_refuses_the_stale_holder() {
    for fault in ["pause", "clock"] {
        let ran = campaign(&format!("lease-lock --faults {fault} --runs 300")).exited(0);
        assert!(number(&ran.report()["tally"]["labels"]["write by a stale holder"]) > 0.0, "{fault}");
    }
}

#[test]
fn abd_is_available_exactly_where_a_majority_is() {
    let script = "crash node 4 at 0s, isolate node 3 at 0s, heal at 4s";
    let ran = campaign(&format!("abd-register --nodes 5 --clients 5 --think 50ms --runs 1 --script '{script}'"));
    let events = completions(&ran.exited(0));
    for (node, is_served) in [("n0", true), ("n1", true), ("n2", true), ("n3", false), ("n4", false)] {
        let before_healing = |event: &&Value| event["node"] == node && number(&event["time"]) < 4e9;
        let outcomes: Vec<bool> = events.iter().filter(before_healing).map(|event| event["type"] == "ok").collect();
        assert!(outcomes.len() >= 3 && outcomes.iter().all(|&is_ok| is_ok == is_served), "{node}: {outcomes:?}");
    }
}
