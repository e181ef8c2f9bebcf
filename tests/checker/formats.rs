//! Reading files: every format, files as people save them, bad input, and fuzzing.

use fastrand::Rng;
use ruckus::check::{Options, Verdict, check};
use ruckus::history::{Event, EventKind, History, Keys, Process, ReadOptions, write_jsonl};
use ruckus::model::Model;
use serde_json::{Value, json};

use crate::{history, read};

const STORE: [&str; 3] = [
    include_str!("histories/store/history.edn"),
    include_str!("histories/store/history.txt"),
    include_str!("histories/store/jepsen.log"),
];

const JSON_LINES: &str = r#"{"index":0,"time":5,"process":0,"type":"invoke","f":"cas","value":[-1.5e3,{"a":"é\n"}],"key":"k"}
{"process":"nemesis","type":"info","f":"partition","value":[["a"],["b"]],"extra":{"deep":[true]}}
{"index":2,"time":9,"process":0,"type":"fail","f":"cas","value":null,"key":"k","node":"a","error":"refused"}
"#;

/// All that a history says, except on which lines.
fn contents(history: &History) -> Vec<Value> {
    let operations = history.operations().map(|op| {
        let positions = (op.invoked().position, op.completed().map(|at| at.position));
        json!([op.process(), op.f(), op.key(), op.input(), op.output(), op.outcome(), positions])
    });
    operations
        .chain(history.markers().iter().map(|marker| json!([marker.f, marker.value, marker.at.position])))
        .collect()
}

fn error(text: impl AsRef<[u8]>) -> String {
    read(text).unwrap_err().to_string()
}

#[test]
fn a_store_says_the_same_in_all_three_forms() {
    let [edn, text, log] = STORE.map(|text| read(text).unwrap());
    assert_eq!(contents(&edn), contents(&text));
    assert_eq!(contents(&edn), contents(&log));
    assert_eq!(contents(&edn)[2], json!([0, "cas", 7, [1, 2], [1, 2], "ok", [6, 8]]));
    assert_eq!(edn.markers().len(), 4);
    assert_eq!(edn.operation(3).error().unwrap(), "net-timeout");
    assert_eq!(text.operation(1).error().unwrap(), "[:absent no such key]");
    assert_eq!([&edn, &text, &log].map(|history| history.operation(0).line()), [3, 3, 9]);
}

#[test]
fn every_style_of_log_line_is_read() {
    for prefix in [
        "INFO  jepsen.util - ",
        "INFO [2026-01-05 10:00:00,010] jepsen worker 0 - jepsen.util ",
        "2026-01-05 10:00:00,010{GMT}\tINFO\t[jepsen worker 0] jepsen.print: ",
        "[10:00:00] INFO jepsen.util: ",
    ] {
        let log = format!(
            "{prefix}Relative time begins now\n{prefix}3   :invoke :cas    [1 2]\n{prefix}3\t:info\t:cas\t:timed-out\n"
        );
        assert_eq!(
            contents(&read(log).unwrap()),
            [json!([3, "cas", null, [1, 2], "timed-out", "info", [0, 1]])],
            "{prefix}"
        );
    }
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    for text in STORE.into_iter().chain([JSON_LINES]) {
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved =
            [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.trim_end().to_owned(), format!("{text}\n \n")];
        let clean = read(text).unwrap();
        for variant in saved.map(String::into_bytes).into_iter().chain([utf16]) {
            let variant = read(variant).unwrap();
            assert_eq!(contents(&variant), contents(&clean));
            assert!(variant.operations().map(|op| op.line()).eq(clean.operations().map(|op| op.line())));
        }
    }
}

#[test]
fn wrappers_change_nothing() {
    let events: Vec<Value> = JSON_LINES.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for wrapped in [serde_json::to_string(&events), serde_json::to_string_pretty(&events)] {
        assert_eq!(contents(&read(wrapped.unwrap()).unwrap()), contents(&read(JSON_LINES).unwrap()));
    }
    let edn = STORE[0];
    let records = edn.replace("{:index", "#jepsen.history.Op{:index");
    for wrapped in [format!("; [\n[{edn}]"), format!("({edn} #_ {{:not :this}}) ; end"), records] {
        assert_eq!(contents(&read(wrapped).unwrap()), contents(&read(edn).unwrap()));
    }
}

#[test]
fn written_events_are_read_back() {
    let served = |kind| Event {
        time: Some(7),
        key: Some(json!(["k", 1])),
        node: Some("n\"1".into()),
        error: Some("slow\n".into()),
        ..Event::new(u64::MAX, kind, "write", json!({"a": [1.5, null, i64::MIN]}))
    };
    let other = |process, kind| Event { process, ..Event::new(0, kind, "crash", "n1") };
    let events = [
        served(EventKind::Invoke),
        other(Process::Nemesis, EventKind::Info),
        served(EventKind::Info),
        other(Process::Named("c1".into()), EventKind::Invoke),
    ];
    let mut text = Vec::new();
    write_jsonl(&events, &mut text).unwrap();
    let (from_file, from_events) = (read(&text).unwrap(), History::from_events(&events).unwrap());
    assert_eq!(contents(&from_file), contents(&from_events));
    let op = from_file.operation(0);
    assert_eq!((op.process(), op.invoked().time), (Process::Client(u64::MAX), Some(7)));
    assert_eq!(
        (op.node(), op.error(), op.input()),
        (events[0].node.clone(), events[0].error.clone(), events[0].value.clone())
    );
    assert_eq!(from_file.markers(), from_events.markers());
    let parsed: Vec<Event> = serde_json::Deserializer::from_slice(&text).into_iter().map(Result::unwrap).collect();
    assert_eq!(parsed, events);
}

#[test]
fn edn_as_clojure_prints_it() {
    for (edn, expected) in [
        ("12N", json!(12)),
        ("+7", json!(7)),
        ("0x1f", json!(31)),
        ("-1.5e2", json!(-150.0)),
        ("1.50M", json!("1.50M")),
        ("2/3", json!("2/3")),
        ("##-Inf", json!("-inf")),
        (r#""a\"\\\b\f\u00e9\ud83d\ude00\101;""#, json!("a\"\\\u{8}\u{c}é😀A;")),
        (r"[\a \newline \( \;]", json!([r"\a", r"\newline", r"\(", r"\;"])),
        ("#{3 1 2}", json!([1, 2, 3])),
        ("(1 #_2 #_ #_ 3 4 5 ; 6\n)", json!([1, 5])),
        ("{:a/b true, \"c\" nil}", json!({"a/b": true, "c": null})),
        ("#:a{:b 1}", json!({"b": 1})),
        ("^{:meta 1} [x]", json!(["x"])),
        ("#inst \"2026-01-05\"", json!("2026-01-05")),
        ("#object[a.B$c 0x1f \"d\"]", json!(["a.B$c", 31, "d"])),
        (r##"[#"\d+" #'a/b #<Thing here>]"##, json!([r##"#"\d+""##, "#'a/b", "#<Thing here>"])),
    ] {
        let text = format!("{{:process 0 :type :invoke :ignored {edn} :f :write :value {edn}}}");
        assert_eq!(read(text).unwrap().operation(0).input(), expected, "{edn}");
    }
}

#[test]
fn values_keep_their_types_and_all_their_digits() {
    let verdict = |history: &History| check(history, &Model::register(), &Options::default()).unwrap().verdict;
    let in_edn = |written: &str, seen: &str| verdict(&history(&format!("0 write {written}; 0 read {seen}")));
    let in_json = |written: &str, seen: &str| {
        let steps =
            [("invoke", "write", written), ("ok", "write", written), ("invoke", "read", "null"), ("ok", "read", seen)];
        let lines =
            steps.map(|(kind, f, value)| format!(r#"{{"process":0,"type":"{kind}","f":"{f}","value":{value}}}"#));
        verdict(&read(lines.join("\n")).unwrap())
    };
    let huge = "123456789012345678901234567890123456789012345";
    let nested = [format!("[{huge}1]"), format!("[{huge}2]")];
    for (one, other) in
        [("9007199254740992", "9007199254740993"), (&nested[0], &nested[1]), ("1", "1.0"), ("1", "\"1\""), ("[]", "{}")]
    {
        assert_eq!([in_edn(one, one), in_json(one, one)], [Verdict::Valid; 2], "{one}");
        assert_eq!([in_edn(one, other), in_json(one, other)], [Verdict::Invalid; 2], "{one} {other}");
    }
    assert_eq!(in_edn(":a", "\"a\""), Verdict::Invalid);
    assert_eq!(in_edn("{:a 1N :b #{1 2} :c [3]}", "{:c (3) :b #{2 1} :a 1}"), Verdict::Valid);
    assert_eq!(in_json(r#"{"a":"\u0062","c":1e0}"#, r#"{"c":1.0,"\u0061":"b"}"#), Verdict::Valid);
}

#[test]
fn tuples_are_told_from_pairs() {
    let first_key = |script| history(script).operation(0).key();
    assert_eq!(first_key("0 write [1 2]; 0 read [1 2]; 0 cas [[1 2] [3 4]]"), None);
    assert_eq!(first_key("0 cas [1 2]; 0 cas [2 3]"), None);
    assert_eq!(first_key("0 write [1 2]; 0 invoke read [1 nil]; 0 ok read [1 2]"), Some(json!(1)));
    assert_eq!(first_key("0 write [1 2]; 0 cas [1 [2 3]]"), Some(json!(1)));
    assert_eq!(first_key("0 txn [[:write :x 1] [:write :y 1]]"), None);
    assert_eq!(first_key("0 txn [:k [[:write :x 1]]]"), Some(json!("k")));

    let unclear = "0\t:invoke\t:read\t[1 2]\n0\t:ok\t:read\t[1 2]\n";
    assert!(error(unclear).starts_with("line 1: [1 2] may be one value, or a key and a value; say whether"));
    let with =
        |keys| History::from_reader(unclear.as_bytes(), &ReadOptions { keys, ..ReadOptions::default() }).unwrap();
    assert_eq!([Keys::Tuples, Keys::Plain].map(|keys| with(keys).operation(0).output()), [json!(2), json!([1, 2])]);

    assert!(error("0 :invoke :read [1 nil]\n1 :invoke :write 5\n").starts_with("line 2: 5 names no key"));
    assert!(
        error("0 :invoke :read [1 nil]\n0 :ok :read [2 5]\n").starts_with("line 2: [2 5] is not a tuple for key 1")
    );
}

#[test]
fn bad_input_is_named_with_its_line_and_cause() {
    let edn = "{:process 0 :type :invoke :f :read :key 1}\n";
    let json = "{\"process\":0,\"type\":\"invoke\",\"f\":\"read\"}\n";
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for (text, expected) in [
        (String::new(), "the history is empty"),
        (" [\n] ; nothing".into(), "the history is empty"),
        ("process,type,f\n0,invoke,read\n".into(), "line 1: found no events in a file that starts `process,type,f`"),
        (format!("{edn}{{:process 0 :ty"), "line 2: the last line is cut off at `{:process 0 :ty`"),
        (format!("{json}{{\"value\":-"), "line 2: the last line is cut off"),
        ("0\t:invoke\t:read\tnil\n0\t:ok\t:re".into(), "line 2: the last line is cut off"),
        (
            "INFO jepsen.util - 0 :invoke :cas [1 2]\nINFO jepsen.util - 0 :ok :cas [1".into(),
            "line 2: the last line is cut off",
        ),
        (
            format!("[{json},{}", json.replace('0', "1")),
            "line 2: the file is cut off: no ] closes the list that opens on line 1",
        ),
        (format!("{json}{{\"process\":1,\n{json}"), "line 2: malformed JSON: key must be a string"),
        (format!("{edn}{{:process 1 :value [1}}\n"), "line 2: malformed EDN: expected a value, found `}`"),
        (format!("{edn}{{:value 1x}}"), "line 2: malformed EDN: `1x` is not a number"),
        (format!("{edn}{{:value [1 2 ...]}}"), "line 2: the recorder shortened a value"),
        (format!("{edn}{{:f :a :f :b}}"), "line 2: the event has its f twice"),
        (format!("{edn}oops"), "line 2: expected an event in braces, found `oops`"),
        (format!("{edn}{{:value {deep}}}"), "line 2: a value is nested more than 100 deep"),
        (format!("{edn}{{:exception {}}}", "#a #_".repeat(50_000)), "line 2: a value is nested more than 100 deep"),
        (format!("{json}{{\"value\":{deep}}}"), "line 2: a value is nested more than 100 deep"),
        (deep.clone(), "line 1: expected an event in braces"),
        (format!("{edn}{{:process 1 :f :read}}"), "line 2: the event has no type"),
        (
            format!("{edn}{{:process 1 :type :done :f :read}}"),
            "line 2: the type is :done, not invoke, ok, fail or info",
        ),
        (format!("{edn}{edn}"), "line 2: process 0 invokes read while its operation of line 1 is still running"),
        (
            format!("{edn}{{:process 0 :type :ok :f :write}}"),
            "line 2: process 0 completes write (ok), but on line 1 it invoked read",
        ),
        (
            format!("{edn}{{:process 0 :type :ok :f :read :key 2}}"),
            "line 2: process 0 completes read (ok), but for key 2",
        ),
        ("0\t:invoke\t:read\tnil\nsomething else\n".into(), "line 2: expected `process type f value`"),
        ("0\t:invoke\t:write\t1 2\n".into(), "line 1: expected one value, but `2` follows it"),
    ] {
        assert!(error(&text).starts_with(expected), "{} instead of {expected}", error(&text));
    }
    assert!(error([edn.as_bytes(), b"\xff\x8b\x08"].concat()).starts_with("line 2: this is not UTF-8 text"));
}

/// The reader takes 128 KiB at a time, so a comment or blank lines of the right length put its cut at each byte.
#[test]
fn a_chunk_may_end_anywhere() {
    let edn = "[#a.Op{:process 10 :type :invoke :f :write :value [\"é\\\"\" \\é #_1 -1.5e3 #{nil} ##Inf]} ; {\n]";
    let texts = [edn, JSON_LINES, "10\t:invoke\t:write\t\"é\"\n10\t:ok\t:write\t\"é\"\n"];
    for text in texts {
        let expected = contents(&read(text).unwrap());
        for cut in 0..text.len() {
            let padded = " ".repeat((128 << 10) - cut - 1) + "\n" + text;
            let history = read(padded).unwrap_or_else(|error| panic!("cut at {cut}: {error}"));
            assert_eq!(
                (contents(&history), history.operation(0).invoked().line),
                (expected.clone(), 2),
                "cut at {cut}"
            );
        }
    }
}

fn random_value(rng: &mut Rng, depth: usize) -> Value {
    let text = |rng: &mut Rng| {
        (0..rng.usize(..4))
            .map(|_| ['a', '"', '\\', '\n', '\u{1}', 'é', '😀', ';', ']'][rng.usize(..9)])
            .collect::<String>()
    };
    match rng.u8(..if depth < 4 { 8 } else { 6 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => (rng.i64(..) >> rng.u8(..64)).into(),
        3 => rng.u64(..).into(),
        4 => (rng.f64() * 10_f64.powi(rng.i32(-30..30))).into(),
        5 => text(rng).into(),
        6 => (0..rng.usize(..4)).map(|_| random_value(rng, depth + 1)).collect(),
        _ => (0..rng.usize(..4)).map(|_| (text(rng), random_value(rng, depth + 1))).collect(),
    }
}

fn edn(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => format!("[{}]", items.iter().map(edn).collect::<Vec<_>>().join(" ")),
        Value::Object(fields) => format!(
            "{{{}}}",
            fields.iter().map(|(name, value)| format!("{} {},", json!(name), edn(value))).collect::<String>()
        ),
        _ => value.to_string(),
    }
}

#[test]
fn random_values_survive_every_format() {
    for seed in 0..3000 {
        let value = random_value(&mut Rng::with_seed(seed), 0);
        let texts = [
            json!({"process": 0, "type": "invoke", "f": "write", "value": value}).to_string(),
            format!("{{:process 0, :type :invoke, :f :write, :value {}}}", edn(&value)),
            format!("0\t:invoke\t:write\t{}\tan error\n", edn(&value)),
        ];
        for text in texts {
            assert_eq!(read(&text).unwrap().operation(0).input(), value, "{text}");
        }
    }
}

#[test]
fn mutated_files_give_a_verdict_or_a_printable_error() {
    let others = [
        JSON_LINES,
        include_str!("histories/half-a-transaction.edn"),
        include_str!("histories/set-loses-an-add.edn"),
        include_str!("histories/queue-overtakes.edn"),
        include_str!("histories/fence-goes-back.edn"),
        include_str!("histories/counter-within-bounds.edn"),
    ];
    let models = "cas-register multi-register kv fifo-queue unordered-queue mutex lock fenced-lock set counter bank";
    let models: Vec<Model> = models.split(' ').map(|name| name.parse().unwrap()).collect();
    let pieces: Vec<&str> =
        "# #_ \\ \" [ ] { } ( ) ^ ; : \n \t é \u{1b} nil 1 -9999999999999999999999 [1,2] \\u".split(' ').collect();
    let mut still_readable = 0;
    for seed in 0..20_000 * crate::properties::rounds() {
        let rng = &mut Rng::with_seed(seed);
        let mut text = STORE.iter().chain(&others).nth(rng.usize(..9)).unwrap().as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..=text.len());
            let end = text.len().min(at + [0, 1, 2, 20, 2000][rng.usize(..5)]);
            let piece = if rng.bool() { pieces[rng.usize(..pieces.len())].as_bytes() } else { &[] };
            text.splice(at..end, piece.iter().copied());
        }
        let messages = match read(&text) {
            Err(error) => vec![error.to_string()],
            Ok(history) => {
                still_readable += 1;
                let results = models.iter().map(|model| check(&history, model, &Options::default()));
                let said = results.filter_map(|result| {
                    result.map_or_else(|error| Some(error.cause), |outcome| Some(outcome.witness?.explanation))
                });
                said.chain(Model::infer(&history).err().map(|error| error.cause)).collect()
            }
        };
        assert!(!messages.concat().contains(char::is_control), "seed {seed}: {messages:?}");
    }
    assert!(still_readable > 1000);
}
