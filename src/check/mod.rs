//! Decides whether a history obeys a model, and says why not.
//!
//! ```
//! use ruckus::check::{Options, Verdict, check};
//! use ruckus::history::EventKind::{Invoke, Ok};
//! use ruckus::history::{Event, History};
//! use ruckus::model::Model;
//! use serde_json::Value::Null;
//!
//! let history = History::from_events([
//!     Event::new(0, Invoke, "write", 1),
//!     Event::new(0, Ok, "write", 1),
//!     Event::new(1, Invoke, "read", Null),
//!     Event::new(1, Ok, "read", Null),
//! ])?;
//! let outcome = check(&history, &Model::register(), &Options::default())?;
//! assert_eq!(outcome.verdict, Verdict::Invalid);
//! assert_eq!(
//!     outcome.witness.unwrap().explanation,
//!     "process 1 read nil (line 4), but the write of 1 (line 2) had finished before that read began"
//! );
//! # Result::<(), Box<dyn std::error::Error>>::Ok(())
//! ```

mod bank;
mod chains;
mod counter;
mod custom;
mod keys;
mod kv;
mod limits;
mod lock;
mod multi_register;
mod mutex;
mod outcome;
mod queue;
mod register;
mod search;
mod set;
mod subject;
mod words;

use std::time::Duration;

use serde_json::Value;

use crate::history::History;
use crate::history::value::shorten;
use crate::model::infer::refuse_elle;
use crate::model::{BuiltIn, Model, Rules, Verb, names};
pub(crate) use limits::Watch;
pub use outcome::{Error, Outcome, Verdict, Witness, WitnessOperation};
use subject::{Finding, Subject};

pub(crate) const NOTHING_SUCCEEDED: &str = "no operation succeeded, so the history shows nothing";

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
    /// Called every few seconds with how far a long check has got.
    pub progress: Option<fn(&str)>,
    /// The steps without headway after which the search changes tactics. Tests lower it, to reach every tactic
    /// on histories small enough for brute force.
    #[doc(hidden)]
    pub patience: u64,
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
            progress: None,
            patience: 1000,
        }
    }
}

/// Checks a history against a model, each key on its own.
///
/// # Errors
/// If the history or the options do not fit the model: an operation that it does not know, say, or a `cas` whose
/// value is no pair.
pub fn check(history: &History, model: &Model, options: &Options) -> Result<Outcome, Error> {
    check_within(history, model, options, &Watch::new(options.time_limit, options.memory_limit, options.progress))
}

/// [`check`] against a clock that is already running.
pub(crate) fn check_within(
    history: &History,
    model: &Model,
    options: &Options,
    watch: &Watch,
) -> Result<Outcome, Error> {
    let verbs = verbs(history, model)?;
    refuse_unused_options(model, options)?;
    if matches!(model.0, Rules::BuiltIn(BuiltIn::MultiRegister)) {
        refuse_elle(history, &["append"])?;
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
        let reason = Some(NOTHING_SUCCEEDED.to_owned());
        return Ok(Outcome { verdict: Verdict::Unknown, reason, ..outcome });
    }
    for (name, counts) in outcome.counts.iter().filter(|(_, counts)| counts.ok == 0) {
        outcome.notes.push(format!(
            "no {} succeeded: {} failed, {} timed out",
            shorten(name),
            counts.fail,
            counts.info
        ));
    }
    keys::check_each(history, &verbs, options, watch, &|subject| check_key(subject, model), &mut outcome)?;
    Ok(outcome)
}

fn check_key(subject: &Subject<'_>, model: &Model) -> Finding {
    match &model.0 {
        Rules::BuiltIn(BuiltIn::Register | BuiltIn::CasRegister) => register::check(subject),
        Rules::BuiltIn(BuiltIn::MultiRegister) => multi_register::check(subject),
        Rules::BuiltIn(BuiltIn::Kv) => kv::check(subject),
        Rules::BuiltIn(BuiltIn::FifoQueue) => queue::check(subject, true),
        Rules::BuiltIn(BuiltIn::UnorderedQueue) => queue::check(subject, false),
        Rules::BuiltIn(BuiltIn::Mutex) => mutex::check(subject),
        Rules::BuiltIn(BuiltIn::Lock) => lock::check_holds(subject),
        Rules::BuiltIn(BuiltIn::FencedLock) => lock::check_fences(subject),
        Rules::BuiltIn(BuiltIn::Set) => set::check(subject),
        Rules::BuiltIn(BuiltIn::Counter) => counter::check(subject),
        Rules::BuiltIn(BuiltIn::Bank) => bank::check(subject),
        Rules::Custom(specification) => custom::check(subject, &**specification),
    }
}

/// What each of the history's functions means to the model.
fn verbs(history: &History, model: &Model) -> Result<Vec<Verb>, Error> {
    let verbs = history.functions.iter().map(|function| model.verb(&function.name).ok_or(function));
    verbs.collect::<Result<_, _>>().or_else(|function| {
        refuse_elle(history, &["r", "w", "append"])?;
        let mut cause = format!("the {model} model does not know the operation :{}", shorten(&function.name));
        if let Rules::BuiltIn(model) = model.0 {
            let own: Vec<_> = model.operations().iter().map(|(name, _)| *name).collect();
            let others = names(BuiltIn::ALL.iter().copied().filter(|other| other.verb(&function.name).is_some()));
            let others =
                if others.is_empty() { "no built-in model does".into() } else { format!("these do: {others}") };
            cause += &format!(" (it has {}); {others}", own.join(", "));
        }
        Err(Error::at(history.operation(function.first).invoked().line, cause))
    })
}

fn refuse_unused_options(model: &Model, options: &Options) -> Result<(), Error> {
    use BuiltIn::{Bank, FencedLock, Lock, Mutex};
    let is_bank = matches!(model.0, Rules::BuiltIn(Bank));
    let starts_fixed = matches!(model.0, Rules::BuiltIn(Bank | FencedLock | Lock | Mutex) | Rules::Custom(_));
    let unused = [
        ("--initial", options.initial.is_some() && starts_fixed),
        ("--total", options.total.is_some() && !is_bank),
        ("--allow-negative", options.allow_negative && !is_bank),
    ];
    match unused.iter().find(|(_, unused)| *unused) {
        Some((option, _)) => Err(Error { line: None, cause: format!("{option} means nothing to the {model} model") }),
        None => Ok(()),
    }
}
