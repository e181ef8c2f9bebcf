//! Each planted bug is found with default settings, as the failure that it should cause, and shrinks.

use crate::{campaign, list, number, ruckus};

/// A workload, its bug, the failures that may show it first, and whether it needs a fault.
const BUGS: [(&str, &str, &[&str], bool); 31] = [
    ("ricart-agrawala", "as-printed", &["liveness"], false),
    ("ricart-agrawala", "ties-both-reply", &["exclusion", "order"], false),
    ("ricart-agrawala", "ties-both-defer", &["liveness"], false),
    ("ricart-agrawala", "clock-not-merged", &["exclusion", "order", "starvation"], false),
    ("ricart-agrawala", "untagged-replies", &["exclusion", "order"], true),
    ("ricart-agrawala", "clock-not-persisted", &["exclusion", "order"], true),
    ("ricart-agrawala", "keeps-oldest-deferred", &["liveness"], true),
    ("ricart-agrawala", "no-resend", &["liveness"], true),
    ("maekawa", "as-printed", &["liveness"], false),
    ("maekawa", "no-rule-2", &["liveness"], false),
    ("maekawa", "no-rule-3", &["liveness"], false),
    ("maekawa", "early-inquire-dropped", &["liveness"], false),
    ("maekawa", "stale-inquire", &["exclusion", "liveness"], false),
    ("maekawa", "keeps-yielded-vote", &["exclusion", "liveness"], false),
    ("maekawa", "yield-not-counted", &["liveness"], false),
    ("maekawa", "priority-by-id", &["starvation"], false),
    ("maekawa", "vote-not-persisted", &["exclusion"], true),
    ("maekawa", "grants-before-requeuing", &["liveness"], true),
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

/// It takes thousands of runs, so it is left to its saved case and the benchmark.
const RAREST: &str = "sync-keeps-inquired";

fn finds_the_bugs_of(workload: &str) {
    let workloads = ruckus("list --json").exited(0).json();
    let declared = list(&workloads).iter().find(|known| known["name"] == workload).unwrap();
    for bug in list(&declared["bugs"]).iter().map(|bug| bug["name"].as_str().unwrap()).filter(|&bug| bug != RAREST) {
        let &(.., kinds, needs_fault) = BUGS.iter().find(|row| (row.0, row.1) == (workload, bug)).expect(bug);
        let failure = &campaign(&format!("{workload} --bug {bug}")).exited(1).json()["failures"][0];
        assert!(kinds.contains(&failure["kind"].as_str().unwrap()), "{bug}: {failure}");
        assert!((f64::from(u8::from(needs_fault))..=4.0).contains(&number(&failure["faults"])), "{bug}: {failure}");
        // Raymond's starvation takes six turns each of the two clients that overtake.
        let most = if bug == "last-in-first-out" { 32.0 } else { 12.0 };
        assert!(number(&failure["operations"]) <= most, "{bug}: {failure}");
    }
}

#[test]
fn ricart_agrawala() {
    finds_the_bugs_of("ricart-agrawala");
}

#[test]
fn maekawa() {
    finds_the_bugs_of("maekawa");
}

#[test]
fn feedback_reaches_a_rare_label_more_often() {
    let [aimed, feedback] = ["aimed", "feedback"].map(|search| {
        let report = campaign(&format!("maekawa --runs 600 --search {search}")).exited(0).report();
        number(&report["tally"]["labels"]["challenger withdraws"])
    });
    assert!(feedback > 2.0 * aimed, "{feedback} and {aimed}");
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
