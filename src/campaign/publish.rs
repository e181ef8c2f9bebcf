//! Replays one case in full, tells its story and writes its folder.

use std::path::{Path, PathBuf};

use super::cases::{check_case, to_json};
use super::judge::{Detail, Judgement, RunResult, began, ended};
use super::runner::Runner;
use super::{CampaignError, trust};
use crate::history::{self, Event, History, Process};
use crate::report::text::duration;
use crate::report::{CASE, Description, Digest, HISTORY, RunReport, write_atomically};
use crate::sim::case::{Case, Recorded, When};
use crate::trace::Trace;
use crate::workload::Spec;

/// A case that has run twice, with the same result.
pub(crate) struct Replayed {
    /// As it is saved, with what it gave this time.
    pub case: Case,
    pub judgement: Judgement,
    pub digest: Digest,
    /// Whether the case was saved with another digest.
    pub is_stale: bool,
    pub notes: Vec<String>,
    pub story: Vec<String>,
    pub history: History,
    pub trace: Trace,
    pub is_simulated: bool,
    model: String,
    events: Vec<Event>,
}

pub(crate) fn replay(runner: &mut Runner, spec: &Spec, case: &Case) -> Result<Replayed, CampaignError> {
    check_case(case, spec)?;
    let result = runner.run(case)?;
    replay_after(runner, spec, case, &result)
}

/// Runs `case` again, traced, and requires what `earlier` gave.
pub(super) fn replay_after(
    runner: &mut Runner,
    spec: &Spec,
    case: &Case,
    earlier: &RunResult,
) -> Result<Replayed, CampaignError> {
    let result = runner.trace(case)?;
    trust::confirm(runner, case, earlier, &result)?;
    tell(spec, case, result)
}

/// Presents a traced result.
pub(super) fn tell(spec: &Spec, case: &Case, mut result: RunResult) -> Result<Replayed, CampaignError> {
    let Detail { events, trace } = result.detail.take().expect("the run was traced");
    let history = History::from_events(&events).map_err(CampaignError::bench_failed)?;
    let digest = Digest(result.digest);
    let changed = case.recorded.as_ref().filter(|recorded| recorded.digest != digest.to_string());
    let mut notes: Vec<String> = changed
        .iter()
        .map(|old| format!("Its digest differs from the saved {}: the code has changed.", old.digest))
        .collect();
    for (index, fault) in case.faults.iter().enumerate().filter(|_| changed.is_some()) {
        if let (When::After { event, count, .. }, false) =
            (&fault.when, result.fired.iter().any(|fired| fired.fault == index))
        {
            notes.push(format!("The {} aimed at \"{event}\" number {count} never fired.", fault.effect.kind()));
        }
    }
    let recorded = Recorded { digest: digest.to_string(), failure: result.judgement.kind().map(str::to_owned) };
    let witness = result.finding().map_or(&[][..], |finding| &finding.witness);
    Ok(Replayed {
        case: Case { recorded: Some(recorded), ..case.clone() },
        digest,
        is_stale: changed.is_some(),
        notes,
        story: story(spec, &history, &trace, witness),
        judgement: result.judgement,
        model: spec.model.name().into(),
        is_simulated: true,
        history,
        events,
        trace,
    })
}

impl Replayed {
    /// Writes the case, the history and the report, and returns the page's path.
    pub fn write(&self, folder: &Path, replay_command: String) -> Result<PathBuf, CampaignError> {
        let (case, judgement) = (&self.case, &self.judgement);
        let title = case.bug.as_ref().map_or(case.workload.clone(), |bug| format!("{} --bug {bug}", case.workload));
        let description = Description {
            model: self.model.clone(),
            kind: judgement.kind().map(str::to_owned),
            explanation: judgement.explanation().to_owned(),
            witness: judgement.finding().map(|finding| finding.witness.clone()).unwrap_or_default(),
            story: self.story.clone(),
            replay: Some(replay_command),
            seed: Some(case.seed),
            digest: self.is_simulated.then_some(self.digest),
            simulated: self.is_simulated,
            notes: self.notes.clone(),
            ..Description::unchecked(title, judgement.verdict())
        };
        let write = || {
            let page = RunReport::new(&self.history, Some(&self.trace), description).write(folder)?;
            let mut lines = Vec::new();
            history::write_jsonl(&self.events, &mut lines)?;
            write_atomically(&folder.join(HISTORY), &lines)?;
            write_atomically(&folder.join(CASE), &to_json(case)).map(|()| page)
        };
        write().map_err(CampaignError::bench_failed)
    }

    pub fn happenings(&self, logs: bool, messages: bool) -> Vec<String> {
        happenings(&self.events, &self.trace, logs, messages)
    }
}

fn in_order(mut lines: Vec<(u64, String)>, clock: impl Fn(u64) -> String) -> Vec<String> {
    lines.sort_by_key(|&(time, _)| time);
    lines.into_iter().map(|(time, line)| format!("{}  {line}", clock(time))).collect()
}

/// The faults and the operations of the witness, in time order.
fn story(spec: &Spec, history: &History, trace: &Trace, witness: &[usize]) -> Vec<String> {
    let mut lines = Vec::new();
    for operation in witness.iter().map(|&index| history.operation(index)) {
        let shown = |value: serde_json::Value| if value.is_null() { String::new() } else { format!(" {value}") };
        let key = operation.key().map(|key| format!(" on key {key}")).unwrap_or_default();
        let home =
            operation.node().filter(|_| spec.clients_on_nodes).map(|node| format!(" on {node}")).unwrap_or_default();
        let (who, f) = (format!("process {}{home}", operation.process()), operation.f());
        lines.push((began(&operation), format!("{who} begins {f}{}{key}", shown(operation.input()))));
        let result = match operation.error() {
            Some(error) => format!(", {error}"),
            None if f == "read" && operation.output().is_null() => " nil".into(),
            None => shown(operation.output()),
        };
        lines.extend(ended(&operation).map(|time| (time, format!("{who} ends {f}: {}{result}", operation.outcome()))));
    }
    for fault in &trace.faults {
        let (length, host) = (duration(fault.end - fault.start), &trace.hosts[fault.hosts[0]]);
        let is_lasting = fault.end > fault.start && fault.kind != "crash";
        lines.push((
            fault.start,
            if is_lasting { format!("{} (for {length})", fault.label) } else { fault.label.clone() },
        ));
        lines.extend((fault.kind == "crash" && fault.end < trace.end).then(|| (fault.end, format!("{host} restarts"))));
    }
    in_order(lines, |time| format!("{:>9.3} ms", time as f64 / 1e6))
}

/// Everything that happened, a line each.
pub(super) fn happenings(events: &[Event], trace: &Trace, logs: bool, messages: bool) -> Vec<String> {
    let (mut arrivals, mut lines) = (Vec::new(), Vec::new());
    for line in trace.logs.iter().filter(|_| logs) {
        lines.push((line.time, format!("{} {} {}", trace.hosts[line.host], line.level, line.text)));
    }
    for Event { time, process, kind, f, value, key, .. } in events {
        let key = key.as_ref().map(|key| format!(" on key {key}")).unwrap_or_default();
        let line = match process {
            Process::Nemesis => format!("{f}: {}", value.as_str().unwrap_or_default()),
            _ => format!("process {process} {kind} {f} {value}{key}"),
        };
        lines.push((time.unwrap_or(0), line));
    }
    for message in trace.messages.iter().filter(|_| messages) {
        let contents = message.body.clone().unwrap_or_else(|| format!("{} bytes of {}", message.bytes, message.kind));
        let (from, to) = (&trace.hosts[message.from], &trace.hosts[message.to]);
        let fate = if message.received.is_none() { " (never arrives)" } else { "" };
        lines.push((message.sent, format!("{from} sends {to} {contents}{fate}")));
        arrivals.extend(message.received.map(|time| (time, format!("{to} gets {contents} from {from}"))));
    }
    // An arrival causes whatever else happens at the same instant.
    in_order([arrivals, lines].concat(), |time| format!("{:>13.6} ms", time as f64 / 1e6))
}
