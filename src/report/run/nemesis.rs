//! Fault bands for a history that has only the nemesis's events.

use std::collections::BTreeMap;

use serde_json::Value;

use super::clock::Clock;
use crate::history::History;
use crate::trace::{FaultSpan, Trace};

/// The words with which Jepsen's nemeses end a fault.
const ENDINGS: [&str; 6] = ["stop", "heal", "resume", "restart", "recover", "end"];
/// Faults that last until they are ended, besides those whose name has `start`. Others are drawn as instants.
const LASTING: [&str; 5] = ["partition", "kill", "crash", "pause", "isolate"];

/// Pairs `start` with `stop`, `start-partition` with `stop-partition`, `kill` with `start` and `pause` with `resume`.
pub(super) fn trace(history: &History, clock: &Clock) -> Trace {
    let mut trace = Trace { end: clock.end, healed: clock.end, ..Trace::default() };
    let mut hosts = BTreeMap::new();
    // The fault that is on, by what is left of its name without `start`.
    let mut open = BTreeMap::<String, usize>::new();
    let mut restarting = false;
    for marker in history.markers() {
        let now = clock.place(marker.at);
        let words: Vec<_> = marker.f.split(['-', '_']).collect();
        let subject: Vec<_> =
            words.iter().copied().filter(|word| *word != "start" && !ENDINGS.contains(word)).collect();
        let subject = subject.join("-");
        // Jepsen logs each step twice, so the second `start` after a `kill` begins nothing either.
        restarting = marker.f == "start" && (restarting || open.contains_key("kill"));
        if restarting || words.iter().any(|word| ENDINGS.contains(word)) {
            let ended = match (marker.f.as_str(), subject.as_str()) {
                ("resume", _) => vec!["pause".into()],
                ("start" | "restart", _) => vec!["kill".into(), "crash".into()],
                (_, "") => open.keys().cloned().collect(),
                _ => vec![subject],
            };
            ended.iter().filter_map(|name| open.remove(name)).for_each(|fault| trace.faults[fault].end = now);
            continue;
        }
        let label = match &marker.value {
            Value::Null => marker.f.clone(),
            Value::String(text) => text.clone(),
            value => format!("{} {value}", marker.f),
        };
        let lasts = words.iter().any(|word| *word == "start" || LASTING.contains(word));
        let fault = match open.get(&subject) {
            Some(&fault) => fault,
            None => {
                open.extend(lasts.then(|| (subject.clone(), trace.faults.len())));
                let kind = if subject.is_empty() { "fault".into() } else { subject };
                let end = if lasts { clock.end } else { now };
                trace.faults.push(FaultSpan { kind, label: label.clone(), hosts: Vec::new(), start: now, end });
                trace.faults.len() - 1
            }
        };
        if !marker.value.is_null() {
            trace.faults[fault].label = label;
        }
        if let Some(node) = &marker.node {
            let host = *hosts.entry(node).or_insert_with(|| {
                trace.hosts.push(node.clone());
                trace.hosts.len() - 1
            });
            trace.faults[fault].hosts.push(host);
        }
    }
    trace
}
