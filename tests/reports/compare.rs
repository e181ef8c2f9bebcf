//! `ruckus compare`.

use std::path::Path;

use ruckus::report::{Budget, CampaignReport, Ending, Settings};
use serde_json::Value;
use tempfile::tempdir;

use crate::made_up::{Lock, USUAL, campaign, fail, settings, write};
use crate::{Ran, read, ruckus};

fn compare(old: &CampaignReport, new: &CampaignReport) -> Ran {
    let folder = tempdir().unwrap();
    old.write(folder.path().join("old")).unwrap();
    new.write(folder.path().join("new")).unwrap();
    ruckus(&folder, "compare old new --json")
}

/// The names of the figures that were judged so.
fn judged(json: &Value, judgement: &str) -> Vec<String> {
    let metrics = json["metrics"].as_array().unwrap().iter().filter(|metric| metric["judgement"] == judgement);
    metrics.map(|metric| metric["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn another_seed_alone_changes_nothing() {
    let folder = tempdir().unwrap();
    (0..10).for_each(|seed| write(folder.path().join(seed.to_string()), settings(seed), &[]));
    let mut past_the_threshold = 0;
    for (old, new) in (0..10).flat_map(|old| (0..old).map(move |new| (old, new))) {
        let ran = ruckus(&folder, &format!("compare {old} {new} --json --out out"));
        assert_eq!((ran.code, judged(&ran.json(), "better")), (0, vec![]), "{}", ran.out);
        past_the_threshold += judged(&ran.json(), "noise").len();
    }
    assert!(past_the_threshold > 45, "thresholds alone would have raised only {past_the_threshold} alarms");
}

#[test]
fn each_kind_of_regression_is_named_and_its_reverse_passes() {
    let old = campaign(settings(1), USUAL);
    for (lock, name) in [
        (Lock { messages: 3.0, ..USUAL }, "messages per acquire"),
        (Lock { timeouts: 0.04, ..USUAL }, "acquire availability"),
        (Lock { slowness: 8.0, ..USUAL }, "acquire p50"),
    ] {
        let new = campaign(settings(2), lock);
        let (forward, back) = (compare(&old, &new), compare(&new, &old));
        assert_eq!((forward.code, back.code), (1, 0), "{name}: {}", forward.out);
        assert_eq!(judged(&forward.json(), "worse")[0], name);
        assert_eq!(judged(&back.json(), "better")[0], name);
    }
}

#[test]
fn the_same_seed_shows_a_change_just_past_the_threshold() {
    let old = campaign(settings(1), USUAL);
    let worse = |lock| judged(&compare(&old, &campaign(settings(1), lock)).json(), "worse");
    assert_eq!(worse(Lock { messages: 2.12, slowness: 1.13, ..USUAL }), ["messages per acquire", "acquire p50"]);
    assert!(worse(Lock { messages: 2.08, slowness: 1.08, ..USUAL }).is_empty());
}

#[test]
fn failures_are_new_fixed_or_remaining() {
    let folder = tempdir().unwrap();
    write(folder.path().join("old"), settings(1), &[("crash", 1), ("pause", 2)]);
    write(folder.path().join("new"), Settings { bug: Some("b".into()), ..settings(1) }, &[("pause", 5), ("reset", 6)]);
    write(folder.path().join("clean"), settings(1), &[]);
    let ran = ruckus(&folder, "compare old new --json");
    let json = ran.json();
    let causes =
        ["new_failures", "fixed_failures", "remaining_failures"].map(|list| json[list][0]["cause"].as_str().unwrap());
    assert_eq!((ran.code, causes), (1, ["reset", "crash", "pause"]));
    assert_eq!(json["report"], "reports/compare-1/index.html");
    assert!(read(folder.path().join("reports/compare-1/index.html")).contains("\"./../../new/failure-1/index.html\""));
    assert_eq!(
        ["old clean", "old old", "clean old"].map(|pair| ruckus(&folder, &format!("compare {pair}")).code),
        [0, 0, 1]
    );
}

#[test]
fn a_campaign_that_ended_early_has_no_figure_judged() {
    let (old, mut new) = (campaign(settings(1), USUAL), campaign(settings(1), Lock { messages: 9.0, ..USUAL }));
    new.ending = Ending::Interrupted;
    new.judge(None);
    let ran = compare(&old, &new);
    assert_eq!((ran.code, judged(&ran.json(), "not-judged").len()), (3, 5));
    let folder = tempdir().unwrap();
    fail(&mut new, folder.path(), "crash", 1);
    new.ending = Ending::FirstFailure;
    assert_eq!((compare(&old, &new).code, compare(&new, &old).code), (1, 0));
}

#[test]
fn campaigns_with_other_settings_are_refused() {
    let old = campaign(settings(1), USUAL);
    for (settings, words) in [
        (Settings { workload: "other".into(), ..settings(1) }, "workload: lock against other"),
        (Settings { nodes: Some(5), ..settings(1) }, "nodes: drawn by each run against 5"),
        (Settings { faults: vec![], ..settings(1) }, "faults: crash, pause against none"),
        (Settings { budget: Budget::Runs(16), ..settings(1) }, "--runs 480 against --runs 16"),
        (Settings { real: true, ..settings(1) }, "real: no against yes"),
    ] {
        compare(&old, &campaign(settings, USUAL)).assert_refused(words);
    }
    let reordered = Settings { faults: vec!["pause".into(), "crash".into()], ..settings(1) };
    assert_eq!(compare(&old, &campaign(reordered, USUAL)).code, 0);

    let folder = tempdir().unwrap();
    write(folder.path().join("old"), settings(1), &[("crash", 1)]);
    ruckus(&folder, "compare old old/failure-0").assert_refused("\"ruckus-campaign\" is needed");
    ruckus(&folder, "compare old old --out old").assert_refused("would be replaced");
    assert!(Path::exists(&folder.path().join("old/junit.xml")));
}
