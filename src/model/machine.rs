//! A sequential specification in the form that the search wants: numbered states and numbered actions.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::Verb;
use crate::history::value::ValueId;

/// What an operation does. Operations with equal actions differ only in when they ran.
///
/// The verb makes promises on which the search relies:
/// - `Read` never changes a known state;
/// - `Write` always applies, and what it leaves does not depend on the state;
/// - `Append` always applies, and a `Write` erases its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Action {
    pub(crate) verb: Verb,
    pub(crate) value: ValueId,
    /// What a compare-and-set expects to find.
    pub(crate) from: ValueId,
}

pub(crate) type State = u32;

/// An index into the actions that a machine was built from.
pub(crate) type Class = u32;

/// That one register holds one value. Facts are numbered from 0.
pub(crate) type Fact = u32;

/// Stands for every state that no action can observe, now or after appends. Only a write leads out of it.
pub(crate) const DEAD: State = u32::MAX;

/// Stands for any state at all. An action that observes it narrows it down.
pub(crate) const UNKNOWN: State = u32::MAX - 1;

pub(crate) trait Machine {
    /// Whether there are so few states that it is cheap to visit all that timed-out operations can reach.
    const FEW_STATES: bool = false;
    /// Whether [`step`](Self::step) accepts [`UNKNOWN`].
    const KNOWS_UNKNOWN: bool = false;

    fn initial(&mut self) -> State;

    /// The state after an action, if it can happen in `state`.
    fn step(&mut self, state: State, class: Class) -> Option<State>;

    fn bytes_held(&self) -> usize;

    /// How many facts there are, if facts are all that actions test and change. They let the search look ahead.
    fn facts(&self) -> Option<usize> {
        None
    }

    fn needs(&self, _: Class) -> &[Fact] {
        &[]
    }

    fn gives(&self, _: Class) -> &[Fact] {
        &[]
    }

    /// What `state` says about the register of `fact`: a fact, [`DEAD`] or [`UNKNOWN`].
    fn rival(&self, _: State, _: Fact) -> Fact {
        UNKNOWN
    }

    /// The facts of `state` that an action replaces.
    fn touches(&self, state: State, class: Class) -> impl Iterator<Item = Fact> {
        self.gives(class).iter().map(move |&fact| self.rival(state, fact))
    }
}

/// Numbers values from 0 in the order in which they first come.
pub(crate) struct Numbering<T> {
    pub(crate) values: Vec<T>,
    index: HashTable<(u64, u32)>,
    heap_bytes: usize,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Numbering { values: Vec::new(), index: HashTable::new(), heap_bytes: 0 }
    }
}

impl<T: Eq + Hash> Numbering<T> {
    pub(crate) fn number(&mut self, value: T) -> u32 {
        self.number_sized(value, |_| 0)
    }

    /// For values that own memory, which `heap_bytes` measures.
    #[inline]
    pub(crate) fn number_sized(&mut self, value: T, heap_bytes: impl FnOnce(&T) -> usize) -> u32 {
        let hash = FxBuildHasher.hash_one(&value);
        if let Some(&(_, known)) = self.index.find(hash, |&(_, number)| self.values[number as usize] == value) {
            return known;
        }
        let number = self.values.len() as u32;
        self.heap_bytes += heap_bytes(&value);
        self.values.push(value);
        self.index.insert_unique(hash, (hash, number), |&(hash, _)| hash);
        number
    }

    pub(crate) fn find(&self, value: &T) -> Option<u32> {
        let found =
            self.index.find(FxBuildHasher.hash_one(value), |&(_, number)| self.values[number as usize] == *value);
        found.map(|&(_, number)| number)
    }

    /// Counts the table three times over, as it is when it doubles.
    pub(crate) fn bytes_held(&self) -> usize {
        self.heap_bytes + size_of_val(&self.values[..]) + 3 * self.index.allocation_size()
    }
}

impl<T> std::ops::Index<u32> for Numbering<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        &self.values[number as usize]
    }
}
