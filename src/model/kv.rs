//! One string with get, put and append.

use super::Verb;
use super::machine::{Action, Class, DEAD, Machine, Numbering, State, UNKNOWN};
use crate::history::value::Values;

/// Only strings that begin some get's result matter, so no string is ever built.
pub(crate) struct Kv<'a> {
    initial: &'a [u8],
    actions: Vec<(Verb, &'a [u8])>,
    /// What the gets returned, sorted.
    results: Vec<&'a [u8]>,
    states: Numbering<Prefix>,
    /// The state that a put leaves or a get expects.
    targets: Vec<State>,
}

/// The first `length` bytes of `results[first..end]`, which are all the results that begin so.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Prefix {
    first: usize,
    end: usize,
    length: usize,
}

impl<'a> Kv<'a> {
    pub(crate) fn new(actions: &[Action], values: &'a Values, initial: &'a str) -> Self {
        let actions: Vec<_> =
            actions.iter().map(|action| (action.verb, values.text(action.value).as_bytes())).collect();
        let mut results: Vec<_> =
            actions.iter().filter(|(verb, _)| *verb == Verb::Read).map(|&(_, text)| text).collect();
        results.sort_unstable();
        let mut kv =
            Kv { initial: initial.as_bytes(), actions, results, states: Numbering::default(), targets: vec![] };
        kv.targets = (0..kv.actions.len()).map(|class| kv.whole(kv.actions[class].1)).collect();
        kv
    }

    fn whole(&mut self, text: &[u8]) -> State {
        self.extend(Prefix { first: 0, end: self.results.len(), length: 0 }, text)
    }

    fn extend(&mut self, prefix: Prefix, piece: &[u8]) -> State {
        let results = &self.results[prefix.first..prefix.end];
        let before = results.partition_point(|result| result[prefix.length..] < *piece);
        let count = results[before..].partition_point(|result| result[prefix.length..].starts_with(piece));
        if count == 0 {
            return DEAD;
        }
        let first = prefix.first + before;
        self.states.number(Prefix { first, end: first + count, length: prefix.length + piece.len() })
    }
}

impl Machine for Kv<'_> {
    const FEW_STATES: bool = true;
    const KNOWS_UNKNOWN: bool = true;

    fn initial(&mut self) -> State {
        self.whole(self.initial)
    }

    fn step(&mut self, state: State, class: Class) -> Option<State> {
        let ((verb, text), target) = (self.actions[class as usize], self.targets[class as usize]);
        match (verb, state) {
            (Verb::Read, _) => (state == target || state == UNKNOWN).then_some(target),
            (Verb::Write, _) => Some(target),
            (_, DEAD | UNKNOWN) => Some(state),
            _ => Some(self.extend(self.states[state], text)),
        }
    }

    fn bytes_held(&self) -> usize {
        self.states.bytes_held() + 48 * self.actions.len()
    }
}
