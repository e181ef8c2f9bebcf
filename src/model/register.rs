//! One value with read, write and compare-and-set.

use super::Verb;
use super::machine::{Action, Class, DEAD, Fact, Machine, Numbering, State, UNKNOWN};
use crate::history::value::ValueId;

/// A state is the number of the value held, and is also the one fact that holds in it.
pub(crate) struct Register {
    initial: State,
    values: usize,
    /// What each action expects, [`UNKNOWN`] for a write, and what it leaves.
    edges: Vec<(State, State)>,
    reads: Vec<bool>,
}

impl Register {
    pub(crate) fn new(actions: &[Action], initial: ValueId) -> Register {
        let mut observed = Numbering::default();
        let mut edges: Vec<_> = actions
            .iter()
            .map(|action| match action.verb {
                Verb::Read => (observed.number(action.value), DEAD),
                Verb::Cas => (observed.number(action.from), DEAD),
                _ => (UNKNOWN, DEAD),
            })
            .collect();
        let state = |value| observed.find(&value).unwrap_or(DEAD);
        for (edge, action) in edges.iter_mut().zip(actions) {
            edge.1 = state(action.value);
        }
        let reads = actions.iter().map(|action| action.verb == Verb::Read).collect();
        Register { initial: state(initial), values: observed.values.len(), edges, reads }
    }
}

impl Machine for Register {
    const FEW_STATES: bool = true;
    const KNOWS_UNKNOWN: bool = true;

    fn initial(&mut self) -> State {
        self.initial
    }

    #[inline]
    fn step(&mut self, state: State, class: Class) -> Option<State> {
        let (from, to) = self.edges[class as usize];
        (from == state || from == UNKNOWN || state == UNKNOWN).then_some(to)
    }

    fn bytes_held(&self) -> usize {
        size_of_val(&self.edges[..])
    }

    fn facts(&self) -> Option<usize> {
        Some(self.values)
    }

    fn needs(&self, class: Class) -> &[Fact] {
        let (from, _) = &self.edges[class as usize];
        if *from == UNKNOWN { &[] } else { std::slice::from_ref(from) }
    }

    fn gives(&self, class: Class) -> &[Fact] {
        let (_, to) = &self.edges[class as usize];
        if *to == DEAD || self.reads[class as usize] { &[] } else { std::slice::from_ref(to) }
    }

    fn rival(&self, state: State, _: Fact) -> Fact {
        state
    }

    fn touches(&self, state: State, _: Class) -> impl Iterator<Item = Fact> {
        std::iter::once(state)
    }
}
