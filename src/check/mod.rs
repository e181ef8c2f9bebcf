//! Decides whether a history obeys a model, and says why not.
#![allow(dead_code)]

mod outcome;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde_json::Value;

use crate::history::{EventKind, History, Operation};
use crate::model::custom::Erased;
use crate::model::{BuiltIn, Call, Model, Rules, Specification};
pub use outcome::{Error, Outcome, Verdict, Witness, WitnessOperation};

/// Starting values and limits.
#[derive(Clone, Debug)]
pub struct Options {
    /// The starting value of each register, string, counter, set or queue.
    pub initial: Option<Value>,
    /// What a bank's balances add up to. By default, the total of the first read.
    pub total: Option<i64>,
    /// Whether a bank's balances may be negative.
    pub allow_negative: bool,
    /// Give up after this long. The default is a minute.
    pub time_limit: Option<Duration>,
    /// Give up before the history and the search take more than this many bytes. The default is 2 GiB.
    pub memory_limit: Option<u64>,
    /// Give up after about this many steps of search, some ten million a second. Unlike a time limit, this gives
    /// the same result on every machine when `threads` is 1. By default there is none.
    pub step_limit: Option<u64>,
    /// How many keys to check at once. The default, 0, is one for each core; 1 starts no thread.
    pub threads: usize,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            initial: None,
            total: None,
            allow_negative: false,
            time_limit: Some(Duration::from_secs(60)),
            memory_limit: Some(2 << 30),
            step_limit: None,
            threads: 0,
        }
    }
}

/// Checks a history against a model.
///
/// # Errors
/// If the history has an operation that the model does not know.
pub fn check(history: &History, model: &Model, options: &Options) -> Result<Outcome, Error> {
    let mut keys: BTreeMap<_, Vec<Operation>> = BTreeMap::new();
    for op in history.operations() {
        if model.verb(op.f()).is_none() {
            return Err(Error { line: Some(op.line()), cause: format!("{model} does not know {}", op.f()) });
        }
        if op.outcome() != EventKind::Fail {
            keys.entry(history.records[op.index()].key).or_default().push(op);
        }
    }
    let mut outcome = Outcome {
        model: model.name().to_owned(),
        verdict: Verdict::Valid,
        operations: history.records.len(),
        reason: None,
        witness: None,
        failing_keys: Vec::new(),
        undecided_keys: Vec::new(),
        counts: history.counts(),
        notes: history.notes.clone(),
    };
    if outcome.counts.values().all(|counts| counts.ok == 0) {
        return Ok(Outcome { verdict: Verdict::Unknown, reason: Some("no operation succeeded".into()), ..outcome });
    }
    for ops in keys.values() {
        let found = match &model.0 {
            Rules::BuiltIn(BuiltIn::Lock) => lock(ops),
            Rules::BuiltIn(BuiltIn::FencedLock) => fence(ops),
            Rules::BuiltIn(BuiltIn::Register | BuiltIn::CasRegister) => {
                search(ops, &Register(options.initial.clone().unwrap_or_default()))
            }
            Rules::Custom(specification) => search(ops, &**specification),
            Rules::BuiltIn(_) => return Err(Error { line: None, cause: format!("{model} is not written yet") }),
        };
        if let Some((what, culprits)) = found {
            outcome.verdict = Verdict::Invalid;
            outcome.failing_keys.extend(culprits[0].key());
            let explanation = format!("{what}: {culprits:?}");
            outcome
                .witness
                .get_or_insert(Witness { explanation, operations: culprits.into_iter().map(Into::into).collect() });
        }
    }
    Ok(outcome)
}

type Found<'a> = Option<(&'static str, Vec<Operation<'a>>)>;

fn end(op: &Operation) -> usize {
    op.completed().filter(|_| op.outcome() == EventKind::Ok).map_or(usize::MAX, |at| at.position)
}

fn token(op: &Operation) -> Option<i64> {
    let value = op.value();
    value.as_i64().or(value[0].as_i64()).or(value["token"].as_i64())
}

fn lock<'a>(ops: &[Operation<'a>]) -> Found<'a> {
    let mut ops = ops.to_vec();
    ops.sort_by_key(|op| if op.f() == "acquire" { end(op) } else { op.invoked().position });
    let (mut holder, mut last): (Option<Operation>, Option<Operation>) = (None, None);
    for op in ops {
        if op.f() == "release" {
            holder.take_if(|holder| holder.process() == op.process());
        } else if op.outcome() == EventKind::Ok {
            if let Some(other) = holder.replace(op) {
                return Some(("two holders", vec![other, op]));
            }
            if token(&op).is_some()
                && let Some(other) = last.replace(op).filter(|last| token(last) >= token(&op))
            {
                return Some(("the token did not rise", vec![other, op]));
            }
        }
    }
    None
}

fn fence<'a>(ops: &[Operation<'a>]) -> Found<'a> {
    let ops: Vec<_> = ops.iter().filter(|op| op.outcome() == EventKind::Ok && op.f() != "release").collect();
    let tokens: Vec<_> = ops.iter().map(|op| token(op)).collect();
    for (j, b) in ops.iter().enumerate() {
        for (i, a) in ops[..j].iter().enumerate().filter(|(_, a)| a.f() == b.f()) {
            if (tokens[i] == tokens[j] && a.f() == "acquire")
                || (tokens[i] > tokens[j] && end(a) < b.invoked().position)
            {
                return Some(("the token did not rise", vec![**a, **b]));
            }
        }
    }
    None
}

struct Register(Value);

impl Specification for Register {
    type State = Value;

    fn initial(&self) -> Value {
        self.0.clone()
    }

    fn step(&self, state: &Value, call: &Call) -> Option<Value> {
        match call.f.as_str() {
            "read" => (call.output.as_ref() == Some(state)).then(|| state.clone()),
            "write" => Some(call.input.clone()),
            _ => (call.input[0] == *state).then(|| call.input[1].clone()),
        }
    }
}

fn search<'a>(ops: &[Operation<'a>], specification: &dyn Erased) -> Found<'a> {
    let call = |op: &Operation| {
        let output = (op.outcome() == EventKind::Ok).then(|| op.output());
        Call { process: op.process(), f: op.f().to_owned(), input: op.input(), output }
    };
    let calls: Vec<_> = ops.iter().map(call).collect();
    let mut states = specification.states();
    let (mut seen, mut stack, mut furthest) =
        (HashSet::with_hasher(rustc_hash::FxBuildHasher), vec![(0, vec![false; ops.len()])], 0);
    while let Some((state, done)) = stack.pop() {
        let open = || (0..ops.len()).filter(|&i| !done[i]);
        let due = open().map(|i| end(&ops[i])).min().filter(|&due| due != usize::MAX)?;
        furthest = furthest.max(due);
        let mut ready: Vec<_> = open().filter(|&i| ops[i].invoked().position < due).collect();
        ready.sort_by_key(|&i| std::cmp::Reverse(end(&ops[i])));
        for i in ready {
            let Some(next) = states.step(state, &calls[i]) else { continue };
            let mut done = done.clone();
            done[i] = true;
            if seen.insert((next, done.clone())) {
                stack.push((next, done));
            }
        }
    }
    Some(("no order explains", ops.iter().filter(|op| end(op) == furthest).copied().collect()))
}
