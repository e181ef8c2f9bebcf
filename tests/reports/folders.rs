//! `--out` replaces nothing but an earlier report.

use std::fs;
use std::path::Path;

use ruckus::history::EventKind::{Invoke, Ok};
use ruckus::history::{Event, write_jsonl};
use tempfile::{TempDir, tempdir};

use crate::made_up::{settings, write};
use crate::{data, read, ruckus};

/// A folder with `good.jsonl` and `bad.jsonl`.
fn with_histories() -> TempDir {
    let folder = tempdir().unwrap();
    for (name, read) in [("good.jsonl", 1), ("bad.jsonl", 2)] {
        let events = [(Invoke, "write", 1), (Ok, "write", 1), (Invoke, "read", read), (Ok, "read", read)];
        let events = events.map(|(kind, f, value)| Event::new(0, kind, f, value));
        write_jsonl(&events, fs::File::create(folder.path().join(name)).unwrap()).unwrap();
    }
    folder
}

fn listing(folder: impl AsRef<Path>) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn an_earlier_report_goes_and_the_users_files_stay() {
    let folder = with_histories();
    let out = folder.path().join("out");
    write(&out, settings(1), &[("crash", 1), ("pause", 2)]);
    write(out.join("kept"), settings(1), &[]);
    for name in ["notes.txt", "summary.md", "history.jsonl", "failure-1/notes.txt"] {
        fs::write(out.join(name), "mine").unwrap();
    }
    let ran = ruckus(&folder, "check bad.jsonl --out out --json");
    assert_eq!((ran.code, &ran.json()["report"]), (1, &"out/index.html".into()));
    let names =
        ["failure-1", "history.jsonl", "index.html", "kept", "latency.hlog", "notes.txt", "report.json", "summary.md"];
    assert_eq!(listing(&out), names);
    assert_eq!(listing(out.join("failure-1")), ["notes.txt"]);
    assert_eq!((read(out.join("summary.md")), listing(out.join("kept")).len()), ("mine".into(), 5));
}

#[test]
fn a_users_file_in_the_way_is_refused() {
    for name in ["index.html", "report.json", "latency.hlog"] {
        let folder = with_histories();
        fs::write(folder.path().join(name), "{}").unwrap();
        ruckus(&folder, "check good.jsonl --out .").assert_refused(&format!("{name} is not part of a ruckus report"));
        assert_eq!((read(folder.path().join(name)), listing(&folder).len()), ("{}".into(), 3));
    }
    let folder = with_histories();
    ruckus(&folder, "check good.jsonl --out bad.jsonl").assert_refused("bad.jsonl");
}

#[test]
fn an_input_is_never_removed_with_the_report_that_holds_it() {
    let folder = with_histories();
    write(folder.path().join("out"), settings(1), &[("crash", 1)]);
    fs::copy(folder.path().join("good.jsonl"), folder.path().join("out/failure-0/history.jsonl")).unwrap();
    ruckus(&folder, "check out/failure-0/history.jsonl --out out").assert_refused("would be replaced");
    assert_eq!(listing(folder.path().join("out/failure-0")).len(), 5);
}

#[test]
fn a_mistyped_file_loses_no_report() {
    let folder = with_histories();
    assert_eq!(
        ["good.jsonl", "god.jsonl"].map(|file| ruckus(&folder, &format!("check {file} --out out")).code),
        [0, 2]
    );
    assert_eq!(data(folder.path().join("out"))["verdict"], "valid");
}

#[test]
fn several_files_get_a_report_each_and_an_index() {
    let folder = with_histories();
    for _ in 0..2 {
        assert_eq!(ruckus(&folder, "check good.jsonl bad.jsonl missing good.jsonl --out out").code, 2);
        assert_eq!(listing(folder.path().join("out")), ["bad-1", "good-1", "good-2", "index.html", "report.json"]);
    }
    let index = data(folder.path().join("out"));
    let verdicts: Vec<_> = index["entries"].as_array().unwrap().iter().map(|entry| entry["verdict"].as_str()).collect();
    assert_eq!(verdicts, [Some("valid"), Some("invalid"), None, Some("valid")]);
}

#[cfg(unix)]
#[test]
fn files_have_the_usual_permissions() {
    let folder = with_histories();
    ruckus(&folder, "check good.jsonl --out .");
    let [ours, usual] =
        ["index.html", "good.jsonl"].map(|name| fs::metadata(folder.path().join(name)).unwrap().permissions());
    assert_eq!(ours, usual);
}
