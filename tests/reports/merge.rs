//! `ruckus merge`.

use std::fs;

use ruckus::check::Verdict;
use ruckus::history::EventKind;
use ruckus::report::{CampaignReport, Ending, RunTally, Sample, Settings};
use tempfile::tempdir;

use crate::made_up::{USUAL, campaign, settings, shard, write};
use crate::{HOSTILE, data, read, ruckus};

#[test]
fn shards_add_up_to_one_machine_in_any_order() {
    let folder = tempdir().unwrap();
    write(folder.path().join("whole"), settings(7), &[]);
    (1..=3).for_each(|index| write(folder.path().join(index.to_string()), shard(7, index, 3), &[]));
    for order in ["1 2 3", "3 1 2"] {
        let ran = ruckus(&folder, &format!("merge {order} --out merged --json"));
        assert_eq!((ran.code, &ran.json()["runs"]), (0, &480.into()));
        for file in ["report.json", "latency.hlog", "index.html", "junit.xml", "summary.md"] {
            let [merged, whole] = ["merged", "whole"].map(|name| read(folder.path().join(name).join(file)));
            assert!(merged == whole, "{file} differs");
        }
    }
}

#[test]
fn failures_are_grouped_and_the_first_of_each_moves_with_its_files() {
    let folder = tempdir().unwrap();
    write(folder.path().join("a"), shard(7, 1, 2), &[("crash", 40), ("pause", 60)]);
    write(folder.path().join("b"), shard(7, 2, 2), &[("crash", 11)]);
    let ran = ruckus(&folder, "merge a b --out out --json");
    assert_eq!(ran.code, 1);
    ["a", "b"].iter().for_each(|name| fs::remove_dir_all(folder.path().join(name)).unwrap());
    let json = ran.json();
    let failures = json["failures"].as_array().unwrap();
    let found: Vec<_> = failures
        .iter()
        .map(|it| (it["runs"].as_u64().unwrap(), read(folder.path().join(it["case"].as_str().unwrap()))))
        .collect();
    assert_eq!(found, [(4, "case of run 11".into()), (2, "case of run 60".into())]);
    for failure in failures {
        let [replay, case, page] = ["replay", "case", "report"].map(|name| failure[name].as_str().unwrap());
        assert!(replay.ends_with(&format!(" replay {case}")), "{replay}");
        assert!(read(folder.path().join(page)).contains(&format!(" replay {case}</code>")));
    }
}

#[test]
fn shards_that_are_not_one_whole_campaign_are_refused() {
    let folder = tempdir().unwrap();
    let other = |change: fn(&mut Settings)| {
        let mut settings = shard(7, 2, 2);
        change(&mut settings);
        settings
    };
    let shards = [
        ("first", shard(7, 1, 2)),
        ("second", shard(7, 2, 2)),
        ("whole", settings(7)),
        ("seed", shard(8, 2, 2)),
        ("third", shard(7, 2, 3)),
        ("bug", other(|settings| settings.bug = Some(HOSTILE.into()))),
        ("option", other(|settings| drop(settings.options.insert("load".into(), "high".into())))),
    ];
    shards.into_iter().for_each(|(name, settings)| write(folder.path().join(name), settings, &[]));
    write(folder.path().join("partial"), shard(7, 2, 2), &[("crash", 1)]);
    fs::remove_dir_all(folder.path().join("partial/failure-0")).unwrap();
    for (arguments, words) in [
        ("first", "missing: 2/2"),
        ("first second first", "shard 1/2 is repeated"),
        ("first whole", "whole is not a shard"),
        ("first seed", "seed: 7 against 8"),
        ("first third", "shards: 2 against 3"),
        ("first bug", "bug: none against"),
        ("first option", "load: unset against high"),
        ("first partial", "needs the subfolder \"failure-0\""),
        ("first nowhere", "nowhere/report.json"),
    ] {
        let ran = ruckus(&folder, &format!("merge {arguments} --out out"));
        ran.assert_refused(words);
        assert!(!ran.error.contains('\x1b') && !folder.path().join("out").exists());
    }
    ruckus(&folder, "merge first second --out first").assert_refused("would be replaced");
    assert_eq!(data(folder.path().join("first"))["settings"]["shard"]["index"], 1);
}

#[test]
fn the_whole_is_judged_again() {
    let merged = |change: &dyn Fn(&mut CampaignReport)| {
        let folder = tempdir().unwrap();
        write(folder.path().join("a"), shard(7, 1, 2), &[]);
        let mut report = campaign(shard(7, 2, 2), USUAL);
        change(&mut report);
        assert_eq!(report.verdict, Verdict::Unknown);
        report.write(folder.path().join("b")).unwrap();
        ruckus(&folder, "merge a b --out out").code
    };
    let only_timed_out = |f| {
        move |report: &mut CampaignReport| {
            report.tally = Default::default();
            let operations = &[Sample { f, outcome: EventKind::Info, nanos: 1 }];
            report.tally.add_run(RunTally { operations, ..RunTally::default() });
            report.judge(None);
        }
    };
    let ended = |ending, doubt: Option<&'static str>| {
        move |report: &mut CampaignReport| {
            report.ending = ending;
            report.judge(doubt.map(String::from));
        }
    };
    assert_eq!(merged(&only_timed_out("acquire")), 0, "it succeeded in the other shard");
    assert_eq!(merged(&only_timed_out("release")), 3);
    assert_eq!(merged(&ended(Ending::Complete, Some("a check hit its limit"))), 3);
    assert_eq!(merged(&ended(Ending::Interrupted, None)), 3);
    assert_eq!(merged(&ended(Ending::BenchFailed, Some("a case ran in two ways"))), 4);
}

#[test]
fn a_shard_cannot_name_a_folder_outside_itself() {
    let folder = tempdir().unwrap();
    write(folder.path().join("other"), settings(1), &[("crash", 1)]);
    write(folder.path().join("a"), shard(7, 1, 1), &[("crash", 1)]);
    let path = folder.path().join("a/report.json");
    fs::write(&path, read(&path).replace(r#""folder":"failure-0""#, r#""folder":"../other/failure-0""#)).unwrap();
    ruckus(&folder, "merge a --out out").assert_refused("needs the subfolder");
    write(folder.path().join("b"), shard(7, 1, 1), &[]);
    assert_eq!(ruckus(&folder, "merge b --out a").code, 0);
    assert!(folder.path().join("other/failure-0/case.json").exists());
}

#[test]
fn a_report_is_read_as_editors_save_it_and_refused_from_another_version() {
    let folder = tempdir().unwrap();
    write(folder.path().join("a"), shard(7, 1, 1), &[]);
    let (path, mut json) = (folder.path().join("a/report.json"), data(folder.path().join("a")));
    let clean = ruckus(&folder, "merge a --out out --json").json();
    fs::write(&path, format!("\u{feff}{json:#}").replace('\n', "\r\n")).unwrap();
    assert_eq!(ruckus(&folder, "merge a --out out --json").json(), clean);
    json["version"] = 2.into();
    fs::write(&path, json.to_string()).unwrap();
    ruckus(&folder, "merge a --out out").assert_refused("version 2");
}

/// Numbers of every size in place of a report's own, and cuts anywhere.
#[test]
fn damaged_reports_never_crash_merge_or_compare() {
    let folder = tempdir().unwrap();
    let small = Settings { budget: ruckus::report::Budget::Runs(9), ..shard(7, 1, 1) };
    ["a", "b"].iter().for_each(|name| write(folder.path().join(name), small.clone(), &[("crash", 1)]));
    let files = ["a/report.json", "a/failure-0/report.json"].map(|name| folder.path().join(name));
    let clean = files.each_ref().map(read);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..60 {
        let (path, mut text) = (&files[round % 4 / 3], clean[round % 4 / 3].clone());
        for _ in 0..random.usize(1..8) {
            // Mostly a field's own number, since nearly all the others are buckets.
            let before = if random.u8(..4) == 0 { "," } else { ":" };
            let starts = text.match_indices(before).map(|(at, _)| at + 1);
            let starts: Vec<_> = starts.filter(|&at| text[at..].starts_with(|c: char| c.is_ascii_digit())).collect();
            let Some(&start) = random.choice(starts.get(1..).unwrap_or_default()) else { continue };
            let end = start + text[start..].find([',', ']', '}']).unwrap();
            text.replace_range(start..end, random.choice(["0", "1", "4294967295", "18446744073709551615"]).unwrap());
        }
        text.truncate(if round % 10 == 9 { random.usize(..text.len()) } else { text.len() });
        fs::write(path, &text).unwrap();
        for arguments in ["merge a --out out", "compare a b --out compared"] {
            let ran = ruckus(&folder, arguments);
            assert!(ran.code <= 3, "round {round}, {arguments}: {}", ran.error);
        }
        fs::write(path, &clean[round % 4 / 3]).unwrap();
    }
}
