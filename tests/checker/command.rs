//! `ruckus check`, as a process.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checker/histories")
}

/// The exit code, standard output and standard error.
fn run(folder: &Path, arguments: &str, input: Stdio) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ruckus"));
    let output =
        command.current_dir(folder).arg("check").args(arguments.split_whitespace()).stdin(input).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn judge(folder: &Path, arguments: &str) -> (i32, Vec<Value>) {
    let (code, out, _) = run(folder, &format!("--json {arguments}"), Stdio::null());
    (code, out.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn verdicts_hold(folder: &Path) {
    let table = std::fs::read_to_string(folder.join("verdicts.tsv")).unwrap();
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        groups.entry((cells[1], cells[2], cells.get(3).copied().unwrap_or_default())).or_default().push(cells[0]);
    }
    assert!(!groups.is_empty());
    for ((model, verdict, options), files) in groups {
        let (code, results) = judge(folder, &format!("--model {model} {options} {}", files.join(" ")));
        assert_eq!(results.len(), files.len());
        for (result, file) in results.iter().zip(files) {
            assert_eq!(
                (&result["file"], &result["model"], &result["verdict"]),
                (&json!(file), &json!(model), &json!(verdict))
            );
            assert_eq!(result["reason"].is_string(), matches!(verdict, "unknown" | "error"), "{result}");
            assert_eq!(result["witness"]["operations"][0]["line"].is_u64(), verdict == "invalid", "{result}");
        }
        assert_eq!(["valid", "invalid", "error", "unknown"][code as usize], verdict);
    }
}

#[test]
fn the_examples_get_their_verdicts() {
    verdicts_hold(&examples());
}

#[test]
fn the_public_histories_get_their_verdicts() {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/histories");
    let folder = std::env::var_os("RUCKUS_HISTORIES").map_or(beside, PathBuf::from);
    if folder.is_dir() { verdicts_hold(&folder) } else { eprintln!("skipped: {} is absent", folder.display()) }
}

#[test]
fn a_violation_is_explained() {
    let expected = "\
store: invalid (cas-register, 6 operations)
  key 7: process 3 read 1 (line 12), but the cas 1→2 (line 9) had finished before that read began
    lines 1-3    process 0  ok    key 7  write 1
    lines 7-9    process 0  ok    key 7  cas [1,2]
    lines 11-12  process 3  ok    key 7  read 1
  failing keys: 7
  cas: 1 ok, 0 fail, 0 info
  read: 2 ok, 1 fail, 0 info
  write: 1 ok, 0 fail, 1 info
  note: the cas-register model was inferred from the operations
  note: lines are those of store/history.edn
";
    assert_eq!(run(&examples(), "store", Stdio::null()), (1, expected.to_owned(), String::new()));
    let (_, results) = judge(&examples(), "store");
    let read = json!({"line": 12, "process": 3, "f": "read", "value": 1, "key": 7, "type": "ok", "invoke_line": 11, "index": 4});
    assert_eq!((&results[0]["witness"]["operations"][2], &results[0]["operations"]), (&read, &json!(6)));
}

#[test]
fn standard_input_is_a_file() {
    let input = File::open(examples().join("store/jepsen.log")).unwrap();
    let (code, out, _) = run(&examples(), "-", input.into());
    assert_eq!((code, out.lines().next()), (1, Some("-: invalid (cas-register, 6 operations)")));
}

#[test]
fn every_file_is_judged_and_the_gravest_sets_the_exit_code() {
    let files = ["absent.edn", "lost-write.edn", "nothing-succeeded.edn", "release-timed-out.edn"];
    for (first, expected) in [2, 1, 3, 0].into_iter().enumerate() {
        let (code, results) = judge(&examples(), &files[first..].join(" "));
        let verdicts: Vec<_> = results.iter().map(|result| result["verdict"].as_str().unwrap()).collect();
        assert_eq!((code, &verdicts[..]), (expected, &["error", "invalid", "unknown", "valid"][first..]));
    }
    let (_, out, errors) = run(&examples(), "completion-without-invocation.edn lost-write.edn", Stdio::null());
    assert!(
        errors.starts_with("error: completion-without-invocation.edn: line 4: process 1 completes read"),
        "{errors}"
    );
    assert!(out.ends_with("\n0 valid, 1 invalid, 0 unknown, 1 in error\n"), "{out}");
}

#[test]
fn flags_reach_the_checker() {
    for (arguments, code, says) in [
        ("lost-write.edn --time-limit 0s", 3, "time limit of 0s"),
        ("lost-write.edn --memory-limit 100B", 3, "memory limit of 100 B"),
        ("counter-counts-twice.edn --initial 2", 0, "valid"),
        ("counter-counts-twice.edn --initial -2", 1, "at most 0"),
        ("counter-counts-twice.edn --initial [2]", 2, "--initial must be an integer"),
        ("half-a-transaction.edn --initial {:y,0}", 1, "which fits no order"),
        ("store --keys plain", 1, "cas 7→[1 2]"),
        ("lost-write.edn --model stack", 2, "the models are register, cas-register"),
    ] {
        let (found, out, errors) = run(&examples(), arguments, Stdio::null());
        assert!(found == code && (out.contains(says) || errors.contains(says)), "{arguments}: {found} {out} {errors}");
    }
}
