//! Several registers that transactions read and write atomically.

use super::machine::{Action, Class, Fact, Machine, Numbering, State, UNKNOWN};
use crate::history::value::ValueId;

/// A register's number and a value.
pub(crate) type Cell = (u32, ValueId);

/// What a transaction expects to find and what it leaves, at most once for each register.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Transaction {
    pub(crate) reads: Vec<Cell>,
    pub(crate) writes: Vec<Cell>,
}

pub(crate) struct MultiRegister {
    facts: Numbering<Cell>,
    needs: Vec<Vec<Fact>>,
    gives: Vec<Vec<Fact>>,
    /// For each register, the fact that holds or [`UNKNOWN`]. State 0 is the initial one.
    states: Numbering<Box<[Fact]>>,
}

impl MultiRegister {
    /// An action's value is an index into `transactions`.
    pub(crate) fn new(actions: &[Action], transactions: &[Transaction], initial: &[ValueId]) -> Self {
        let mut facts = Numbering::default();
        let mut number = |cells: &[Cell]| cells.iter().map(|&cell| facts.number(cell)).collect::<Vec<_>>();
        let transactions = actions.iter().map(|action| &transactions[action.value.0 as usize]);
        let (needs, gives) = transactions.map(|txn| (number(&txn.reads), number(&txn.writes))).unzip();
        let mut states = Numbering::default();
        states.number(number(&(0..).zip(initial.iter().copied()).collect::<Vec<_>>()).into());
        MultiRegister { facts, needs, gives, states }
    }

    fn register(&self, fact: Fact) -> usize {
        self.facts[fact].0 as usize
    }
}

impl Machine for MultiRegister {
    const KNOWS_UNKNOWN: bool = true;

    fn initial(&mut self) -> State {
        0
    }

    fn step(&mut self, state: State, class: Class) -> Option<State> {
        let (needs, gives) = (self.needs(class), self.gives(class));
        if !needs.iter().all(|&fact| [fact, UNKNOWN].contains(&self.rival(state, fact))) {
            return None;
        }
        if needs.iter().chain(gives).all(|&fact| self.rival(state, fact) == fact) {
            return Some(state);
        }
        let mut next =
            if state == UNKNOWN { vec![UNKNOWN; self.states[0].len()].into() } else { self.states[state].clone() };
        for &fact in needs.iter().chain(gives) {
            next[self.register(fact)] = fact;
        }
        Some(self.states.number_sized(next, |next| 4 * next.len() + 16))
    }

    fn bytes_held(&self) -> usize {
        self.states.bytes_held() + self.facts.bytes_held() + 112 * self.needs.len()
    }

    fn facts(&self) -> Option<usize> {
        Some(self.facts.values.len())
    }

    fn needs(&self, class: Class) -> &[Fact] {
        &self.needs[class as usize]
    }

    fn gives(&self, class: Class) -> &[Fact] {
        &self.gives[class as usize]
    }

    fn rival(&self, state: State, fact: Fact) -> Fact {
        if state == UNKNOWN { UNKNOWN } else { self.states[state][self.register(fact)] }
    }
}
