//! A user's own model.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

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
    fn states(&self) -> Box<dyn States + '_>;
}

/// The states that a search has met, numbered from the initial one, 0.
pub(crate) trait States {
    fn step(&mut self, state: u32, call: &Call) -> Option<u32>;
    fn bytes_held(&self) -> usize;
}

impl<S: Specification> Erased for S {
    fn name(&self) -> &str {
        Specification::name(self)
    }

    fn knows(&self, f: &str) -> bool {
        Specification::knows(self, f)
    }

    fn states(&self) -> Box<dyn States + '_> {
        let mut numbered = Numbered { specification: self, states: Vec::new(), index: HashTable::new(), bytes: 0 };
        numbered.number(self.initial());
        Box::new(numbered)
    }
}

struct Numbered<'a, S: Specification> {
    specification: &'a S,
    states: Vec<S::State>,
    index: HashTable<(u64, u32)>,
    bytes: usize,
}

impl<S: Specification> Numbered<'_, S> {
    fn number(&mut self, state: S::State) -> u32 {
        let hash = FxBuildHasher.hash_one(&state);
        if let Some(&(_, known)) = self.index.find(hash, |&(_, number)| self.states[number as usize] == state) {
            return known;
        }
        let number = self.states.len() as u32;
        self.bytes += self.specification.size(&state);
        self.states.push(state);
        self.index.insert_unique(hash, (hash, number), |&(hash, _)| hash);
        number
    }
}

impl<S: Specification> States for Numbered<'_, S> {
    fn step(&mut self, state: u32, call: &Call) -> Option<u32> {
        let next = self.specification.step(&self.states[state as usize], call)?;
        Some(self.number(next))
    }

    fn bytes_held(&self) -> usize {
        self.bytes + self.index.capacity() * 17
    }
}
