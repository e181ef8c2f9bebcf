//! Each planted bug is found with default settings, as the failure that it should cause, and shrinks.

use crate::{campaign, list, number, ruckus};

/// A workload, its bug, the failures that may show it first, and whether it needs a fault.
const BUGS: [(&str, &str, &[&str], bool); 13] = [
    ("carvalho-roucairol", "does-not-ask-again", &["exclusion"], false),
    ("carvalho-roucairol", "compares-while-inside", &["exclusion"], false),
    // A release that overtakes its own request leaves that request in the queue for ever.
    ("lamport", "assumes-fifo", &["exclusion", "order", "liveness"], true),
    ("lamport", "old-acknowledgement", &["exclusion", "order"], false),
    ("raymond", "does-not-ask-again", &["liveness"], false),
    ("raymond", "duplicated-token", &["exclusion"], true),
    ("raymond", "last-in-first-out", &["starvation"], false),
    ("bakery", "no-choosing-flag", &["exclusion"], false),
    ("lease-lock", "no-fencing-check", &["fencing"], true),
    ("lease-lock", "tokens-not-persisted", &["fencing"], true),
    ("abd-register", "no-write-back", &["linearizability"], false),
    ("abd-register", "ack-before-sync", &["linearizability"], true),
    ("abd-register", "counts-duplicate-acks", &["linearizability"], false),
];

fn finds_the_bugs_of(workload: &str) {
    let workloads = ruckus("list --json").exited(0).json();
    let declared = list(&workloads).iter().find(|known| known["name"] == workload).unwrap();
    for bug in list(&declared["bugs"]).iter().map(|bug| bug["name"].as_str().unwrap()) {
        let &(.., kinds, needs_fault) = BUGS.iter().find(|row| (row.0, row.1) == (workload, bug)).expect(bug);
        let failure = &campaign(&format!("{workload} --bug {bug}")).exited(1).json()["failures"][0];
        assert!(kinds.contains(&failure["kind"].as_str().unwrap()), "{bug}: {failure}");
        assert!((f64::from(u8::from(needs_fault))..=4.0).contains(&number(&failure["faults"])), "{bug}: {failure}");
        // Most shrink to about ten. Removing an operation changes which datagrams a fault hits, which can stop that
        // early, and starvation takes six turns each of the two clients that overtake.
        let most = if kinds == ["starvation"] { 60.0 } else { 30.0 };
        assert!(number(&failure["operations"]) <= most, "{bug}: {failure}");
    }
}

#[test]
fn carvalho_roucairol() {
    finds_the_bugs_of("carvalho-roucairol");
}

#[test]
fn lamport() {
    finds_the_bugs_of("lamport");
}

#[test]
fn raymond() {
    finds_the_bugs_of("raymond");
}

#[test]
fn bakery() {
    finds_the_bugs_of("bakery");
}

#[test]
fn lease_lock() {
    finds_the_bugs_of("lease-lock");
}

#[test]
fn abd_register() {
    finds_the_bugs_of("abd-register");
}

#[test]
fn a_bug_that_needs_a_fault_hides_without_it() {
    for (workload, bug, ..) in BUGS.into_iter().filter(|&(.., needs_fault)| needs_fault) {
        campaign(&format!("{workload} --bug {bug} --faults none --runs 20")).exited(0);
    }
}

#[test]
fn there_are_thirty_bugs_or_more() {
    let workloads = ruckus("list --json").exited(0).json();
    assert!(list(&workloads).iter().map(|workload| list(&workload["bugs"]).len()).sum::<usize>() >= 30);
}
