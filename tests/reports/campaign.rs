//! A campaign's files and its summary on the terminal.

use std::path::Path;

use base64::Engine;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use pulldown_cmark::{Event, Options, Parser, Tag};
use ruckus::check::Verdict;
use ruckus::history::EventKind;
use ruckus::report::{CampaignReport, CaseResult, Digest, Ending, RunTally, Sample};
use serde_json::json;
use tempfile::tempdir;

use crate::made_up::{USUAL, campaign, fail, settings};
use crate::{HOSTILE, data, read};

/// One run whose reads took 1, 2, … 1,000 ms, and whose one write ended as given.
fn counted(write: EventKind) -> CampaignReport {
    let reads = (1..=1000).map(|ms| Sample { f: "read", outcome: EventKind::Ok, nanos: ms * 1_000_000 });
    let operations: Vec<_> = reads.chain([Sample { f: "write", outcome: write, nanos: 7 }]).collect();
    let mut report = CampaignReport::new(settings(1));
    let (messages, faults) = (&[("ping", 2002)], &[("crash", 3)]);
    let run = RunTally { simulated_nanos: 1_500_000_000, digest: 0xab, messages, faults, ..RunTally::default() };
    report.tally.add_run(RunTally { operations: &operations, labels: &[("a", 1), ("b", 0)], ..run });
    report.judge(None);
    report
}

/// A campaign with `text` wherever a user's text can be.
fn worded(text: &str, folder: &Path) -> CampaignReport {
    let mut report = counted(EventKind::Ok);
    let (operations, named) = (&[Sample { f: text, outcome: EventKind::Ok, nanos: 1 }], &[(text, 1)]);
    report.tally.add_run(RunTally {
        operations,
        messages: named,
        faults: named,
        labels: &[(text, 0)],
        ..RunTally::default()
    });
    fail(&mut report, folder, text, 0);
    let text = || text.to_owned();
    (report.settings.workload, report.settings.bug, report.notes) = (text(), Some(text()), vec![text()]);
    let failure = &mut report.failures[0];
    (failure.kind, failure.replay, failure.folder) = (text(), text(), text());
    let (verdict, digest) = (Verdict::Invalid, Digest(1));
    let case = CaseResult {
        case: text(),
        verdict,
        kind: Some(text()),
        explanation: text(),
        digest,
        notes: vec![text()],
        folder: None,
    };
    report.cases.push(case);
    report.write(folder).unwrap();
    report
}

#[test]
fn the_json_has_the_fields_of_the_contract() {
    let folder = tempdir().unwrap();
    let mut report = counted(EventKind::Ok);
    fail(&mut report, folder.path(), "crash", 9);
    let json = report.to_json(Path::new("out"));
    let expected = json!({
        "workload": "lock", "verdict": "invalid", "runs": 1, "digest": "00000000000000ab", "simulated_seconds": 1.5,
        "wall_seconds": 0.0, "ok": {"read": 1000, "write": 1}, "messages": {"ping": 2002}, "faults": {"crash": 3},
        "report": "out/index.html",
    });
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&json[name], value, "{name}"));
    let expected = json!({
        "kind": "exclusion", "seed": 9, "explanation": "two holders after crash", "faults": 0, "operations": 0,
        "case": "out/failure-0/case.json", "history": "out/failure-0/history.jsonl", "report": "out/failure-0/index.html",
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&json["failures"][0][name], value, "{name}"));
}

#[test]
fn only_a_campaign_that_showed_something_is_valid() {
    let verdict = |mut report: CampaignReport, ending| {
        report.ending = ending;
        report.judge(None);
        (report.verdict, report.reason.unwrap_or_default())
    };
    let unknown = |reason: &str| (Verdict::Unknown, reason.to_owned());
    assert_eq!(verdict(counted(EventKind::Ok), Ending::Complete), (Verdict::Valid, String::new()));
    assert_eq!(verdict(counted(EventKind::Info), Ending::Complete), unknown("no write ever succeeded"));
    assert_eq!(verdict(counted(EventKind::Ok), Ending::Interrupted), unknown("the campaign was interrupted"));
    assert_eq!(verdict(counted(EventKind::Ok), Ending::BenchFailed).0, Verdict::Unknown);
    assert_eq!(verdict(CampaignReport::new(settings(1)), Ending::Complete), unknown("no run finished"));
}

#[test]
fn the_terminal_shows_percentiles_and_what_never_happened() {
    let text = counted(EventKind::Info).to_text(Path::new("out"));
    let row = |start: &str| {
        text.lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .find(|line| line.starts_with(start))
    };
    assert!(row("read ok 1,000 500 ms 900 ms 990 ms ").is_some_and(|row| row.ends_with('█')), "{text}");
    assert!(row("write timed out 1 7 ns").is_some(), "{text}");
    assert!(row("faults crash 3, pause 0").is_some() && row("labels 1 of 2 reached; never: b").is_some(), "{text}");
}

#[test]
fn a_report_reads_back_as_it_was() {
    let folder = tempdir().unwrap();
    let report = campaign(settings(3), USUAL);
    report.write(&folder).unwrap();
    assert_eq!((&data(&folder)["version"], &data(&folder)["format"]), (&json!(1), &json!("ruckus-campaign")));
    assert!(CampaignReport::read(&folder).unwrap() == report);
}

#[test]
fn the_histogram_log_is_read_by_hdrhistogram() {
    let folder = tempdir().unwrap();
    counted(EventKind::Info).write(&folder).unwrap();
    let log = read(folder.path().join("latency.hlog"));
    let mut found = Vec::new();
    for entry in IntervalLogIterator::new(log.as_bytes()) {
        let LogEntry::Interval(interval) = entry.unwrap() else { continue };
        let bytes = base64::prelude::BASE64_STANDARD.decode(interval.encoded_histogram()).unwrap();
        let histogram: Histogram<u64> = Deserializer::new().deserialize(&mut &bytes[..]).unwrap();
        found.push((
            interval.tag().unwrap().to_string(),
            histogram.len(),
            histogram.value_at_quantile(0.5) / 1_000_000,
        ));
    }
    assert_eq!(found, [("read.ok.faults".into(), 1000, 500), ("write.info.faults".into(), 1, 0)]);
}

#[test]
fn junit_fails_whatever_is_not_valid() {
    let counts = |report: &CampaignReport| {
        let folder = tempdir().unwrap();
        report.write(&folder).unwrap();
        let xml = read(folder.path().join("junit.xml"));
        let xml = roxmltree::Document::parse(&xml).unwrap();
        [("testcase", "tests"), ("failure", "failures"), ("error", "errors")].map(|(tag, attribute)| {
            let count = xml.descendants().filter(|node| node.has_tag_name(tag)).count();
            assert_eq!(xml.root_element().attribute(attribute), Some(&*count.to_string()));
            count
        })
    };
    let mut report = counted(EventKind::Ok);
    assert_eq!(counts(&report), [1, 0, 0]);
    assert_eq!(counts(&counted(EventKind::Info)), [1, 0, 1]);
    let folder = tempdir().unwrap();
    ["crash", "pause"].iter().for_each(|cause| fail(&mut report, folder.path(), cause, 0));
    assert_eq!(counts(&report), [2, 2, 0]);
    report.ending = Ending::BenchFailed;
    assert_eq!(counts(&report), [3, 2, 1]);
}

#[test]
fn users_text_stays_text() {
    let (plain, hostile) = (tempdir().unwrap(), tempdir().unwrap());
    worded("plain", plain.path());
    let report = worded(HOSTILE, hostile.path());
    let both = |name| [&plain, &hostile].map(|folder| read(folder.path().join(name)));

    let terminal = report.to_text(Path::new(HOSTILE));
    assert!(!terminal.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{terminal:?}");

    let [plain_page, page] = both("index.html");
    assert_eq!(page.matches('<').count(), plain_page.matches('<').count());

    let [plain_xml, xml] = both("junit.xml");
    let [plain_xml, xml] = [&plain_xml, &xml].map(|text| roxmltree::Document::parse(text).unwrap());
    assert_eq!(xml.descendants().count(), plain_xml.descendants().count());
    let failure = xml.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.text().unwrap().starts_with("</script><!--<img src=x onerror=alert(1)>]]>&\"'\n"));

    let [plain_structure, structure] = both("summary.md").map(|text| {
        let events =
            Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH);
        let name = |event| match event {
            Event::Start(Tag::Heading { .. }) => Some("heading".to_owned()),
            Event::Text(_) | Event::End(_) => None,
            Event::InlineHtml(html) if &*html == "<br>" => None,
            Event::Code(_) => Some("code".to_owned()),
            other => Some(format!("{other:?}")),
        };
        events.filter_map(name).collect::<Vec<_>>()
    });
    assert_eq!(structure, plain_structure);
    assert_eq!(structure.iter().filter(|name| name.starts_with("Start(Table(")).count(), 2);
}
