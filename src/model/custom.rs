//! A user's own model.

use std::hash::Hash;

use serde_json::Value;

use super::machine::{Action, Class, Machine, Numbering, State};
use crate::history::Process;

/// How an object behaves when operations come one at a time. A history is valid if it is linearizable to that.
///
/// Failed operations never reach [`step`](Self::step). One that timed out comes without an output, and the
/// checker tries it at every later moment and not at all. Each key has its own state.
///
/// ```
/// use ruckus::check::{Options, Verdict, check};
/// use ruckus::history::{Event, EventKind, History};
/// use ruckus::model::{Call, Model, Specification};
/// use serde_json::Value;
///
/// /// Hands out 0, 1, 2 and so on.
/// struct Tickets;
///
/// impl Specification for Tickets {
///     type State = u64;
///
///     fn initial(&self) -> u64 {
///         0
///     }
///
///     fn step(&self, next: &u64, call: &Call) -> Option<u64> {
///         call.output.as_ref().is_none_or(|ticket| ticket == next).then_some(next + 1)
///     }
/// }
///
/// let history = History::from_events([
///     Event::new(0, EventKind::Invoke, "take", Value::Null),
///     Event::new(0, EventKind::Ok, "take", 1),
/// ])?;
/// let outcome = check(&history, &Model::custom(Tickets), &Options::default())?;
/// assert_eq!(outcome.verdict, Verdict::Invalid);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Specification: Send + Sync + 'static {
    /// Everything that the object remembers. The fewer states differ, the faster the search.
    type State: Eq + Hash;

    /// The state before any operation.
    fn initial(&self) -> Self::State;

    /// The state after `call`, or `None` if it cannot happen in `state` with that output.
    /// The same arguments must give the same answer.
    fn step(&self, state: &Self::State, call: &Call) -> Option<Self::State>;

    /// The model's name in results.
    fn name(&self) -> &str {
        "custom"
    }

    /// Whether `f` names one of this model's operations. A history with any other is refused as bad input.
    fn knows(&self, f: &str) -> bool {
        let _ = f;
        true
    }

    /// Whether the operation `f` never changes the state. Saying so makes the search much faster.
    fn is_read(&self, f: &str) -> bool {
        let _ = f;
        false
    }

    /// Whether [`step`](Self::step) looks at [`Call::process`]. If not, saying so lets the search treat equal
    /// calls of different processes as one.
    fn depends_on_process(&self) -> bool {
        true
    }

    /// The bytes that `state` takes up, heap included, to count against the memory limit.
    fn size(&self, state: &Self::State) -> usize {
        size_of_val(state)
    }
}

/// One operation, as a [`Specification`] sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Call {
    /// The client that ran it.
    pub process: Process,
    /// Its name.
    pub f: String,
    /// The invocation's value.
    pub input: Value,
    /// The completion's value, or `None` if the operation timed out and may have returned anything.
    pub output: Option<Value>,
}

/// A [`Specification`] with its state's type hidden.
pub(crate) trait Erased: Send + Sync {
    fn name(&self) -> &str;
    fn knows(&self, f: &str) -> bool;
    fn is_read(&self, f: &str) -> bool;
    fn depends_on_process(&self) -> bool;
    fn states(&self) -> Box<dyn States + '_>;
}

/// The states that a search has met, numbered from the initial one, 0.
pub(crate) trait States {
    fn step(&mut self, state: State, call: &Call) -> Option<State>;
    fn bytes_held(&self) -> usize;
}

impl<S: Specification> Erased for S {
    fn name(&self) -> &str {
        Specification::name(self)
    }

    fn knows(&self, f: &str) -> bool {
        Specification::knows(self, f)
    }

    fn is_read(&self, f: &str) -> bool {
        Specification::is_read(self, f)
    }

    fn depends_on_process(&self) -> bool {
        Specification::depends_on_process(self)
    }

    fn states(&self) -> Box<dyn States + '_> {
        let mut states = Numbering::default();
        states.number(self.initial());
        Box::new((self, states))
    }
}

impl<S: Specification> States for (&S, Numbering<S::State>) {
    fn step(&mut self, state: State, call: &Call) -> Option<State> {
        let (specification, states) = self;
        let next = specification.step(&states[state], call)?;
        Some(states.number_sized(next, |next| specification.size(next).saturating_sub(size_of::<S::State>())))
    }

    fn bytes_held(&self) -> usize {
        self.1.bytes_held()
    }
}

pub(crate) struct Custom<'a> {
    calls: Vec<&'a Call>,
    states: Box<dyn States + 'a>,
}

impl<'a> Custom<'a> {
    /// An action's value is an index into `calls`.
    pub(crate) fn new(actions: &[Action], calls: &'a [Call], specification: &'a dyn Erased) -> Self {
        let calls = actions.iter().map(|action| &calls[action.value.0 as usize]).collect();
        Custom { calls, states: specification.states() }
    }
}

impl Machine for Custom<'_> {
    fn initial(&mut self) -> State {
        0
    }

    fn step(&mut self, state: State, class: Class) -> Option<State> {
        self.states.step(state, self.calls[class as usize])
    }

    fn bytes_held(&self) -> usize {
        self.states.bytes_held()
    }
}
