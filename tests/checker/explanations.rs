//! What users are told: the sentence and lines of each kind of violation, inferred models, and misfits.

use ruckus::check::{Options, Outcome, Verdict, check};
use ruckus::model::Model;
use serde_json::json;

use crate::history;

fn outcome(model: &str, script: &str, options: &Options) -> Outcome {
    check(&history(script), &model.parse().unwrap(), options).unwrap()
}

/// Each case in the file is a model and a script, then the explanation, then the witness's lines.
#[test]
fn each_kind_of_violation_has_its_sentence() {
    let cases = include_str!("explanations.txt");
    let explain = |case: &str| {
        let heading = case.lines().next().unwrap();
        let (model, script) = heading.split_once(": ").unwrap();
        let witness = outcome(model, script, &Options::default()).witness.expect(heading);
        let lines: Vec<_> = witness.operations.iter().map(|operation| operation.line).collect();
        format!("{heading}\n  {}\n  {lines:?}\n", witness.explanation)
    };
    let found: Vec<_> = cases.split("\n\n").map(explain).collect();
    assert!(found.join("\n") == cases, "the explanations are now:\n{}", found.join("\n"));
}

#[test]
fn options_change_the_verdict() {
    let defaults = Options::default;
    let initial = |value| Options { initial: Some(value), ..defaults() };
    for (model, script, options) in [
        ("register", "0 read :on", initial(json!("on"))),
        ("register", "0 read [1 {:a 5000000000}]", initial(json!([1, {"a": 5_000_000_000_u64}]))),
        ("multi-register", "0 txn [[:read :x 1] [:read :y nil]]", initial(json!({"x": 1}))),
        ("kv", "0 append \"b\"; 0 get \"ab\"", initial(json!("a"))),
        ("counter", "0 add 1; 0 read 11", initial(json!(10))),
        ("fifo-queue", "0 enqueue 2; 0 dequeue 1", initial(json!([1]))),
        ("bank", "0 read {0 -1, 1 11}", Options { allow_negative: true, ..defaults() }),
    ] {
        assert_eq!(outcome(model, script, &defaults()).verdict, Verdict::Invalid, "{script}");
        assert_eq!(outcome(model, script, &options).verdict, Verdict::Valid, "{script}");
    }
    let total = |total| outcome("bank", "0 read [4 6]", &Options { total, ..defaults() });
    assert_eq!(
        [None, Some(10), Some(11)].map(|sum| total(sum).verdict),
        [Verdict::Valid, Verdict::Valid, Verdict::Invalid]
    );
    assert_eq!(total(None).notes, ["the total, 10, is that of the first read (line 2); --total sets another"]);
}

#[test]
fn a_history_that_shows_nothing_is_not_valid() {
    for (model, script) in
        [("register", "0 invoke write 1; 0 info write 1"), ("set", "0 add 1"), ("counter", "0 add 1")]
    {
        assert_eq!(outcome(model, script, &Options::default()).verdict, Verdict::Unknown, "{script}");
    }
    let partly = outcome("cas-register", "0 write 1; 0 invoke cas [2 3]; 0 fail cas [2 3]", &Options::default());
    assert_eq!(
        (partly.verdict, &partly.notes[..]),
        (Verdict::Valid, &["no cas succeeded: 1 failed, 0 timed out".into()][..])
    );
}

#[test]
fn a_missing_key_reads_as_nil_or_as_empty() {
    for script in ["0 get nil; 0 get \"\"; 0 put 1; 0 get 1", "0 get nil; 0 append \"a\"; 0 get \"a\""] {
        assert_eq!(outcome("kv", script, &Options::default()).verdict, Verdict::Valid, "{script}");
    }
    assert_eq!(outcome("kv", "0 put 1; 0 get nil", &Options::default()).verdict, Verdict::Invalid);
}

#[test]
fn models_are_inferred_or_listed() {
    for (script, expected) in [
        ("0 write 1; 0 read 1", "register"),
        ("0 write {:a 1}; 0 read {:a 1}", "register"),
        ("0 read 1; 0 cas [1 2]", "cas-register"),
        ("0 txn [[:write :x 1]]", "multi-register"),
        ("0 get \"\"", "kv"),
        ("0 acquire; 0 release", "mutex"),
        ("0 acquire 1; 0 write 1", "fenced-lock"),
        ("0 add 1; 0 read #{1}", "set"),
        ("0 add 1; 0 read 1", "counter"),
        ("0 read {0 5}", "bank"),
        ("0 add 1", "the operations fit several models; choose with --model: set, counter"),
        ("0 enqueue 1", "the operations fit several models; choose with --model: fifo-queue, unordered-queue"),
        ("0 read 1; 0 enqueue 1", "line 3: no built-in model knows enqueue together with read"),
        ("0 fly", "line 1: no built-in model knows fly"),
        ("0 txn [[:append 1 2]]", "line 1: Elle-style transactional histories are not supported"),
        ("0 txn [[:r 1 nil] [:w 1 2]]", "line 1: Elle-style transactional histories are not supported"),
    ] {
        let inferred = Model::infer(&history(script)).map_or_else(|error| error.to_string(), |model| model.to_string());
        assert_eq!(inferred.split(": ruckus").next().unwrap(), expected);
    }
}

#[test]
fn what_does_not_fit_the_model_is_refused() {
    for (model, script, expected) in [
        (
            "register",
            "0 write 1; 0 invoke enqueue 1; 0 fail enqueue 1",
            "line 3: the register model does not know the operation :enqueue (it has read, write); \
             these do: fifo-queue, unordered-queue",
        ),
        ("cas-register", "0 cas 1", "line 2: the value of this cas is 1, but must be a pair [from to]"),
        ("cas-register", "0 txn [[:append 1 2]]", "line 1: Elle-style"),
        ("multi-register", "0 txn [[:append 1 2]]", "line 1: Elle-style"),
        ("multi-register", "0 txn [[:read :x]]", "line 2: the value of this txn is [[:read :x]], but must be a list"),
        ("kv", "0 append 1", "line 2: the value of this append is 1, but must be a string"),
        ("fifo-queue", "0 enqueue nil", "line 2: the value of this enqueue is nil"),
        ("fenced-lock", "0 acquire", "line 2: the value of this acquire is nil, but must be an integer token"),
        ("counter", "0 add 0.5; 0 read 0", "line 2: the value of this add is 0.5, but must be an integer"),
        ("set", "0 read 3", "line 2: the value of this read is 3, but must be a list or a set"),
        ("bank", "0 read {0 \"5\"}", "line 2: the value of this read is {0 \"5\"}, but must be a map"),
    ] {
        let error = check(&history(script), &model.parse().unwrap(), &Options::default()).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    let unused = check(&history("0 acquire"), &Model::mutex(), &Options { total: Some(1), ..Options::default() });
    assert_eq!(unused.unwrap_err().cause, "--total means nothing to the mutex model");
}
