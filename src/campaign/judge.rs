//! Decides whether one run kept every property. It runs in the run's own process, and never learns which bug is on.

use std::collections::BTreeMap;
use std::mem::take;

use serde::{Deserialize, Serialize};

use crate::check::{self, Verdict, Witness};
use crate::history::{Event, EventKind, History, Operation};
use crate::model::{BuiltIn, Rules};
use crate::report::text::duration;
use crate::sim::case::{Case, SECOND, Turn, lingering};
use crate::sim::{Exchange, Fired, Observed};
use crate::trace::Trace;
use crate::workload::Spec;

/// Time after a fault for connections to come back, during which a node may fairly be overtaken.
const RECOVERY: u64 = 2 * SECOND;
/// A request may also be overtaken while it is on its way, for this many of the slowest latencies.
const GRACE_LATENCIES: u64 = 10;
/// About half a minute of search.
const CHECK_STEPS: u64 = 300_000_000;
/// What a run costs besides its steps.
const STEPS_TO_START: u64 = 400;
/// An explanation names this many stuck clients.
const NAMED: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub kind: String,
    /// Tells it from other failures of its kind, and stays the same from run to run.
    pub cause: String,
    pub explanation: String,
    /// Operations, by index.
    pub witness: Vec<usize>,
}

impl Finding {
    pub fn is_like(&self, other: &Finding) -> bool {
        self.kind == other.kind && self.cause == other.cause
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Judgement {
    Held,
    /// Nothing succeeded, so this run shows nothing.
    Empty,
    /// The checker gave up, for this reason.
    Undecided(String),
    Failed(Finding),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunResult {
    pub judgement: Judgement,
    pub digest: u64,
    pub end: u64,
    pub steps: u64,
    pub last_host: String,
    /// By name: each operation's outcome and latency.
    pub operations: BTreeMap<String, Vec<(EventKind, u64)>>,
    /// The turns that each client took, if the run failed, reached a label or was watched.
    pub turns: Vec<Vec<Turn>>,
    pub moments: BTreeMap<String, u32>,
    pub labels: Vec<(String, u64)>,
    pub sequences: Vec<u32>,
    pub fired: Vec<Fired>,
    /// Only for a traced run.
    pub detail: Option<Detail>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Detail {
    #[serde(with = "super::worker::as_json")]
    pub events: Vec<Event>,
    pub trace: Trace,
}

impl RunResult {
    pub fn finding(&self) -> Option<&Finding> {
        self.judgement.finding()
    }

    /// The work that the run took, in steps, which unlike seconds are the same on every machine.
    pub fn cost(&self) -> u64 {
        self.steps + STEPS_TO_START
    }

    pub fn operation_count(&self) -> usize {
        self.operations.values().map(Vec::len).sum()
    }
}

impl Judgement {
    pub fn verdict(&self) -> Verdict {
        match self {
            Judgement::Held => Verdict::Valid,
            Judgement::Empty | Judgement::Undecided(_) => Verdict::Unknown,
            Judgement::Failed(_) => Verdict::Invalid,
        }
    }

    /// Why it is not valid.
    pub fn explanation(&self) -> &str {
        match self {
            Judgement::Held => "",
            Judgement::Empty => "no operation succeeded",
            Judgement::Undecided(reason) => reason,
            Judgement::Failed(finding) => &finding.explanation,
        }
    }

    pub fn finding(&self) -> Option<&Finding> {
        match self {
            Judgement::Failed(finding) => Some(finding),
            _ => None,
        }
    }

    pub fn kind(&self) -> Option<&str> {
        self.finding().map(|finding| finding.kind.as_str())
    }
}

fn failed(kind: &str, witness: Witness) -> Judgement {
    let operations = witness.operations.iter().map(|operation| operation.index).collect();
    Judgement::Failed(Finding {
        kind: kind.into(),
        cause: String::new(),
        explanation: witness.explanation,
        witness: operations,
    })
}

pub(super) fn began(operation: &Operation) -> u64 {
    operation.invoked().time.unwrap_or(0)
}

pub(super) fn ended(operation: &Operation) -> Option<u64> {
    operation.completed()?.time
}

pub(super) fn judge(spec: &Spec, case: &Case, observed: &mut Observed, keep_detail: bool) -> Result<RunResult, String> {
    let history = History::from_events(&observed.events).map_err(|error| error.to_string())?;
    let judgement = properties(spec, case, observed, &history)?;
    let (end, mut operations) = (observed.trace.end, BTreeMap::<String, Vec<_>>::new());
    for operation in history.operations() {
        let sample = (operation.outcome(), ended(&operation).unwrap_or(end) - began(&operation));
        match operations.get_mut(operation.f()) {
            Some(samples) => samples.push(sample),
            None => drop(operations.insert(operation.f().to_owned(), vec![sample])),
        }
    }
    let needs_turns = keep_detail || judgement.finding().is_some() || !observed.labels.is_empty();
    Ok(RunResult {
        turns: if needs_turns { take(&mut observed.turns) } else { Vec::new() },
        judgement,
        digest: observed.digest,
        end,
        steps: observed.steps,
        last_host: observed.trace.hosts[observed.last_host].clone(),
        operations,
        moments: take(&mut observed.moments),
        labels: take(&mut observed.labels),
        sequences: take(&mut observed.sequences),
        fired: take(&mut observed.fired),
        detail: keep_detail.then(|| Detail { events: take(&mut observed.events), trace: take(&mut observed.trace) }),
    })
}

fn properties(spec: &Spec, case: &Case, observed: &Observed, history: &History) -> Result<Judgement, String> {
    if let Some(breakdown) = observed.breakdown.clone() {
        // A flood is slow to repeat and says little, so a violation that came before it is the better report.
        if breakdown.kind == "flood"
            && let violation @ Judgement::Failed(_) = safety(spec, history)?
        {
            return Ok(violation);
        }
        let explanation = format!("{} {}", observed.trace.hosts[observed.last_host], breakdown.what);
        return Ok(Judgement::Failed(Finding {
            kind: breakdown.kind,
            cause: breakdown.cause,
            explanation,
            witness: vec![],
        }));
    }
    let safety = safety(spec, history)?;
    if safety.kind().is_some() {
        return Ok(safety);
    }
    let lateness = liveness(spec, case, observed, history).or_else(|| starvation(spec, case, observed, history));
    Ok(lateness.map_or(safety, Judgement::Failed))
}

/// The model and the workload's invariants: all that can be judged from the history alone.
fn safety(spec: &Spec, history: &History) -> Result<Judgement, String> {
    // A limit on steps gives the same verdict on every machine, and one on time would not.
    let step_limit = spec.check_options.step_limit.or(Some(CHECK_STEPS));
    let options = check::Options { threads: 1, time_limit: None, step_limit, ..spec.check_options.clone() };
    let outcome = check::check(history, &spec.model, &options)
        .map_err(|error| format!("{} does not fit the model {}: {}", spec.name, spec.model, error.cause))?;
    if let Some(witness) = outcome.witness {
        let kind = match spec.model.0 {
            Rules::BuiltIn(BuiltIn::Lock | BuiltIn::Mutex) => "exclusion",
            Rules::BuiltIn(BuiltIn::FencedLock) => "fencing",
            Rules::BuiltIn(model @ (BuiltIn::Set | BuiltIn::Counter | BuiltIn::Bank)) => model.name(),
            _ => "linearizability",
        };
        return Ok(failed(kind, witness));
    }
    if let Some((name, violation)) =
        spec.invariants.iter().find_map(|(name, holds)| Some((name, holds(history).err()?)))
    {
        return Ok(failed(name, violation.0));
    }
    Ok(match outcome.verdict {
        Verdict::Valid => Judgement::Held,
        _ if outcome.counts.values().all(|counts| counts.ok == 0) => Judgement::Empty,
        _ => Judgement::Undecided(outcome.reason.unwrap_or_default()),
    })
}

fn liveness(spec: &Spec, case: &Case, observed: &Observed, history: &History) -> Option<Finding> {
    observed.unfinished.first()?;
    let hosts = &observed.trace.hosts;
    let exchange = |last: Option<Exchange>, towards: &str| match last {
        Some((kind, peer, time)) => format!("{} {towards} {} at {}", kind.to_lowercase(), hosts[peer], duration(time)),
        None => "nothing".to_owned(),
    };
    let (mut stuck, mut witness) = (Vec::new(), Vec::new());
    for &(host, event) in &observed.unfinished {
        let operation = history.operations().rfind(|operation| Some(operation.invoked().line - 1) == event);
        let state = match &operation {
            Some(it) if it.completed().is_none() => format!("has waited on {} since {}", it.f(), duration(began(it))),
            Some(it) => format!("gets no {} to succeed ({})", it.f(), it.error().unwrap_or_default()),
            None => "never got to begin".to_owned(),
        };
        let last = observed.hosts.get(host).map(|record| {
            let (sent, received) = (exchange(record.last_sent, "to"), exchange(record.last_received, "from"));
            format!("; it last sent {sent} and received {received}")
        });
        stuck.push(format!("{} {state}{}.", hosts[host], last.unwrap_or_default()));
        witness.extend(operation.map(|operation| operation.index()));
    }
    if stuck.len() > NAMED {
        stuck[NAMED] = format!("{} more are stuck too.", stuck.len() - NAMED);
        stuck.truncate(NAMED + 1);
    }
    let period = duration(spec.liveness_period(case));
    let explanation = format!("Not every request was served within {period} of healing.\n{}", stuck.join("\n"));
    Some(Finding { kind: "liveness".into(), cause: String::new(), explanation, witness })
}

/// Finds a request that waited, with no fault about, while one other client was served too many times.
fn starvation(spec: &Spec, case: &Case, observed: &Observed, history: &History) -> Option<Finding> {
    let (limit, trace) = (spec.overtaking_limit?, &observed.trace);
    let grace = GRACE_LATENCIES * (case.network.slowest + case.sync);
    let last_fault = trace.faults.iter().map(|fault| fault.end).max();
    let lingering = lingering(observed.fired.iter().map(|fired| &case.faults[fired.fault]));
    let calm = last_fault.map_or(0, |end| end + lingering + RECOVERY + grace);
    let operations: Vec<Operation> = history.operations().collect();
    operations.iter().find_map(|waiting| {
        let (from, until) = (calm.max(began(waiting) + grace), ended(waiting).unwrap_or(trace.end));
        let later = &operations[operations.partition_point(|other| began(other) < from)..];
        let mut served = BTreeMap::<_, Vec<usize>>::new();
        let overtakes = |other: &&Operation| {
            other.f() == waiting.f() && other.outcome() == EventKind::Ok && ended(other).is_some_and(|end| end < until)
        };
        later.iter().take_while(|other| began(other) < until).filter(overtakes).find_map(|other| {
            let times = served.entry(other.process()).or_default();
            // A client that keeps the lock may enter many times while one message that asks for it is on its way.
            if times.last().is_some_and(|&last| began(other) < began(&operations[last]) + case.network.slowest) {
                return None;
            }
            times.push(other.index());
            (times.len() >= limit).then(|| {
                let (starved, f, favoured) = (waiting.process(), waiting.f(), other.process());
                let (since, still) = (duration(began(waiting)), duration(ended(other).unwrap_or(until)));
                let explanation = format!(
                    "process {starved} began its {f} at {since} and was still waiting at {still}, by when process \
                     {favoured} had come later and been served {limit} times"
                );
                let witness = vec![waiting.index(), times[0], other.index()];
                Finding { kind: "starvation".into(), cause: String::new(), explanation, witness }
            })
        })
    })
}
