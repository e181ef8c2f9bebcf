//! `ruckus costs` as a command.

use crate::{list, ruckus};

#[test]
fn it_says_which_lock_is_better_at_what() {
    let ran = ruckus("costs ricart-agrawala maekawa --nodes 3,21 --load saturated --seed 1 --out out").exited(0);
    for words in ["21 nodes, saturated", "fewest messages: maekawa", "most entries: ricart-agrawala", "2(N−1)"] {
        assert!(ran.text().contains(words), "{words:?} is not in {}", ran.text());
        assert!(ran.read("index.html").contains(words), "{words:?} is not on the page");
    }
    let report = ran.report();
    assert_eq!(
        (&report["format"], &report["version"], list(&report["rows"]).len()),
        (&"ruckus-costs".into(), &1.into(), 4)
    );
}

#[test]
fn it_measures_every_lock_by_default_whatever_the_jobs() {
    let [one, two] =
        [1, 2].map(|jobs| ruckus(&format!("costs --nodes 2..3 --load busy --seed 7 --jobs {jobs} --json")));
    let costs = one.exited(0).json();
    assert_eq!(costs, two.json());
    assert_eq!((list(&costs["workloads"]).len(), list(&costs["rows"]).len()), (6, 12));
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let refusals = [
        ("abd-register", "has the model register"),
        ("paxos", "choose from ricart-agrawala"),
        ("--nodes 1", "cannot have 1 nodes"),
        ("--nodes 9..3", "a rising range"),
        ("--nodes 2..99999999999", "from 1 to 100"),
        ("--latency 0s", "at least 1us"),
        ("--hold 1h", "at most 2s"),
        ("--load heavy", "saturated"),
    ];
    for (arguments, words) in refusals {
        let ran = ruckus(&format!("costs {arguments}")).exited(2);
        assert!(ran.text().contains(words), "{words:?} is not in {}", ran.text());
        assert!(ran.folder.path().read_dir().unwrap().next().is_none());
    }
}
