//! `list`, `run`, `replay` and `node`, through the binary.

mod pinned;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/histories/cases");

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ruckus"));
    command.args(shlex::split(arguments).unwrap()).current_dir(folder);
    command
}

/// The exit code and each line of JSON.
fn ruckus(folder: &Path, arguments: &str) -> (i32, Vec<Value>) {
    let output = command(folder, arguments).arg("--json").output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap();
    (output.status.code().unwrap(), lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn one(folder: &Path, arguments: &str, exit: i32) -> Value {
    let (code, mut lines) = ruckus(folder, arguments);
    assert_eq!((code, lines.len()), (exit, 1), "{arguments}: {lines:?}");
    lines.remove(0)
}

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The processes whose working directory is under `folder`.
fn processes_in(folder: &Path) -> usize {
    let directories =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path().join("cwd")).ok());
    directories.filter(|directory| directory.starts_with(folder)).count()
}

#[test]
fn wrong_choices_get_exit_2_and_the_right_ones() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, advice) in [
        ("run paxos", "ricart-agrawala"),
        ("run maekawa --bug typo", "as-printed"),
        ("run maekawa --faults crash,meteor", "partition, delay"),
        ("run maekawa --nodes 1", "2 to 100"),
        ("run maekawa --nodes 101", "2 to 100"),
        ("run maekawa --nodes -3", "2 to 100"),
        ("run maekawa --nodes 3 --script 'crash node 3 at 1s'", "no n3"),
        ("run maekawa --shard 1/2", "--seed"),
        ("run maekawa --real --script 'isolate node 0 at 1s'", "crash and pause"),
        ("replay missing.json", "missing.json"),
    ] {
        assert!(one(folder.path(), arguments, 2)["reason"].as_str().unwrap().contains(advice), "{arguments}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn both_protocols_hold_with_every_declared_fault_firing_whatever_the_jobs_or_shards() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, list) = (folder.path(), one(folder.path(), "list", 0));
    for workload in &list.as_array().unwrap()[..2] {
        let run = format!("run {} --seed 7 --runs 300", workload["name"]);
        let whole = one(folder, &format!("{run} --jobs 1"), 0);
        assert!(
            workload["faults"]
                .as_array()
                .unwrap()
                .iter()
                .all(|kind| whole["faults"][kind.as_str().unwrap()].as_u64() > Some(0))
        );
        assert!(folder.join(whole["report"].as_str().unwrap()).is_file());
        (1..=3).for_each(|shard| drop(one(folder, &format!("{run} --jobs 3 --shard {shard}/3 --out s{shard}"), 0)));
        let merged = one(folder, "merge s1 s2 s3 --out merged", 0);
        ["runs", "digest", "ok", "messages", "faults", "labels"]
            .iter()
            .for_each(|field| assert_eq!(merged[field], whole[field]));
    }
}

#[test]
fn a_hundred_nodes_hold() {
    let folder = tempfile::tempdir().unwrap();
    assert!(one(folder.path(), "run maekawa --nodes 100 --runs 4 --seed 1", 0)["ok"]["acquire"].as_u64() > Some(200));
    assert!(
        one(folder.path(), "run ricart-agrawala --nodes 100 --runs 1 --seed 1", 0)["ok"]["acquire"].as_u64() > Some(2)
    );
}

#[test]
fn a_failure_is_shrunk_saved_and_replayed_to_the_same_digest() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for workload in ["ricart-agrawala", "maekawa"] {
        let run = one(folder, &format!("run {workload} --bug as-printed --seed 1 --cases {workload}"), 1);
        let failure = &run["failures"][0];
        assert!(failure["faults"] == 0 && failure["operations"].as_u64() <= Some(6), "{failure}");
        assert!(failure["explanation"].as_str().unwrap().contains("it last sent"));
        let saved = read(folder.join(failure["case"].as_str().unwrap()));
        let replayed = one(folder, &format!("replay {workload} --messages --logs --out again"), 1);
        assert_eq!((&replayed["digest"], &replayed["kind"]), (&saved["recorded"]["digest"], &failure["kind"]));
        assert!(replayed["events"].to_string().contains(" sends n"));
        assert_eq!(
            fs::read(folder.join("again/history.jsonl")).unwrap(),
            fs::read(folder.join(failure["history"].as_str().unwrap())).unwrap()
        );

        let again = one(folder, &format!("run {workload} --bug as-printed --seed 2 --cases {workload}"), 1);
        assert_eq!((&again["runs"], &again["cases"][0]["verdict"]), (&0.into(), &"invalid".into()));
        let fixed = one(folder, &format!("run {workload} --runs 20 --cases {workload}"), 0);
        assert!(fixed["cases"][0]["notes"].to_string().contains("near mutations of it pass too"));
        assert_eq!(fs::read_dir(folder.join(workload)).unwrap().count(), 1);
    }
}

#[test]
fn a_stale_case_that_misses_its_race_is_found_again_nearby() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, run) = (folder.path(), "run ricart-agrawala --bug no-resend --runs 1 --faults none --cases cases");
    let case = serde_json::json!({
        "version": 1, "workload": "ricart-agrawala", "bug": "no-resend", "seed": 1, "nodes": 2, "duration": 100_000_000,
        "network": {"fastest": 1_000_000, "slowest": 1_000_000, "shape": "uniform", "stall_limit": 1_000_000_000}, "sync": 0,
        "load": {"start": 10_000_000, "think": 0, "hold": 1_000_000, "keys": 1, "finals": false, "clients": [{"id": 0, "node": 0, "turns": 1}]},
        "faults": [{"when": {"after": {"event": "send request", "host": null, "count": 2, "delay": 0}}, "effect": {"reset": {"links": "all"}}, "lasts": 0}],
        "recorded": {"digest": "0000000000000000", "failure": "liveness"},
    });
    fs::create_dir(folder.join("cases")).unwrap();
    fs::write(folder.join("cases/old.json"), format!("\u{feff}{case:#}").replace('\n', "\r\n")).unwrap();
    assert_eq!(one(folder, "replay cases/old.json", 0)["digest_differs"], true);
    let notes = one(folder, run, 1)["cases"][0]["notes"].to_string();
    assert!(notes.contains("never fired") && notes.contains("a near mutation of it fails"), "{notes}");

    for (field, value, cause) in [("version", 2, "version 2"), ("nodes", 1, "2 to 100"), ("sedd", 1, "sedd")] {
        let mut broken = case.clone();
        broken[field] = value.into();
        fs::write(folder.join("broken.json"), broken.to_string()).unwrap();
        let (exit, lines) = ruckus(folder, "replay broken.json cases/old.json");
        assert!(
            exit == 2 && lines[0]["reason"].as_str().unwrap().contains(cause) && lines[1]["verdict"] == "valid",
            "{lines:?}"
        );
    }
}

#[test]
fn every_planted_bug_has_a_saved_case_that_fails_with_it_and_passes_without() {
    let folder = tempfile::tempdir().unwrap();
    let (with, without) = (
        ruckus(folder.path(), &format!("replay '{CASES}'")).1,
        ruckus(folder.path(), &format!("replay '{CASES}' --bug none")).1,
    );
    let mut covered = Vec::new();
    for (with, without) in with.iter().zip(&without) {
        let case = read(with["case"].as_str().unwrap());
        assert_eq!((&with["kind"], &without["verdict"]), (&case["recorded"]["failure"], &"valid".into()), "{with}");
        covered.push((case["workload"].clone(), case["bug"].clone()));
    }
    for workload in one(folder.path(), "list", 0).as_array().unwrap() {
        for bug in workload["bugs"].as_array().unwrap() {
            assert!(covered.contains(&(workload["name"].clone(), bug["name"].clone())), "{bug}");
        }
    }
}

#[test]
fn a_signal_leaves_a_whole_report_and_no_process() {
    for (signal, real) in [(Signal::SIGINT, ""), (Signal::SIGTERM, ""), (Signal::SIGTERM, "--real")] {
        let folder = tempfile::tempdir().unwrap();
        let mut run = command(folder.path(), &format!("run maekawa --time 10m --out out {real}"));
        let mut child = run.env("TMPDIR", folder.path()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while processes_in(folder.path()) < 3 {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(3));
        assert_eq!(read(folder.path().join("out/report.json"))["ending"], "interrupted");
        assert_eq!((processes_in(folder.path()), fs::read_dir(&folder).unwrap().count()), (0, 1));
    }
}

#[test]
fn a_real_run_kills_and_pauses_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let output = command(folder.path(), "run maekawa --real --nodes 3 --out out --json")
        .env("TMPDIR", folder.path())
        .output()
        .unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(run["verdict"] == "valid" && run["ok"]["acquire"].as_u64() >= Some(2), "{run}");
    assert!(run["faults"]["crash"].as_u64() > Some(0) && run["faults"]["pause"].as_u64() > Some(0), "{run}");
    assert!(run["notes"].to_string().contains("cannot inject partition, delay, reset"));
    assert_eq!((processes_in(folder.path()), fs::read_dir(&folder).unwrap().count()), (0, 1));
}

#[test]
fn nodes_started_by_hand_find_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let peers = listeners.map(|listener| listener.local_addr().unwrap().to_string()).join(",");
    let mut nodes = [0, 1].map(|id| {
        let mut node = command(folder.path(), &format!("node ricart-agrawala --id {id} --peers {peers}"));
        node.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    });
    writeln!(nodes[1].stdin.as_ref().unwrap(), "acquire").unwrap();
    let answer = BufReader::new(nodes[1].stdout.take().unwrap()).lines().next();
    for node in &mut nodes {
        node.kill().unwrap();
        node.wait().unwrap();
    }
    assert_eq!(answer.unwrap().unwrap(), r#"ok {"node":1,"stamp":1}"#);
    assert!(folder.path().join("ricart-agrawala-n0/clock").is_file());
}
