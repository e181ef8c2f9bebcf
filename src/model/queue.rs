//! A queue, first-in first-out or unordered.

use super::Verb;
use super::machine::{Action, Class, Machine, Numbering, State};
use crate::history::value::ValueId;

/// The value of a dequeue that timed out, and so may have removed anything.
pub(crate) const ANY: ValueId = ValueId::FOREIGN;

pub(crate) struct Queue {
    ordered: bool,
    actions: Vec<Action>,
    states: Numbering<Contents>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Contents {
    /// Oldest first, or sorted if the queue is unordered.
    values: Vec<ValueId>,
    /// How many timed-out dequeues have begun to drain an unordered queue.
    draining: usize,
}

impl Queue {
    pub(crate) fn new(actions: &[Action], ordered: bool, initial: &[ValueId]) -> Queue {
        let mut queue = Queue { ordered, actions: actions.to_vec(), states: Numbering::default() };
        queue.number(Contents { values: initial.to_vec(), draining: 0 });
        queue
    }

    fn number(&mut self, mut contents: Contents) -> State {
        if !self.ordered {
            contents.values.sort();
        }
        self.states.number_sized(contents, |contents| 4 * contents.values.capacity() + 16)
    }
}

impl Machine for Queue {
    fn initial(&mut self) -> State {
        0
    }

    fn step(&mut self, state: State, class: Class) -> Option<State> {
        let Action { verb, value, .. } = self.actions[class as usize];
        let Contents { values, draining } = &self.states[state];
        let without = |at: usize| Contents { values: [&values[..at], &values[at + 1..]].concat(), draining: 0 };
        let next = match (verb, value) {
            // What leaves an unordered queue unseen matters only to a dequeue that finds it empty, and a timed-out
            // dequeue can always wait until just before that. So they take effect together, when there are enough.
            (Verb::Dequeue, ANY) if !self.ordered && draining + 1 < values.len() => {
                Contents { values: values.clone(), draining: draining + 1 }
            }
            (Verb::Dequeue, ANY) if values.is_empty() => return None,
            (Verb::Dequeue, ANY) if self.ordered => without(0),
            (Verb::Dequeue, ANY) => Contents { values: Vec::new(), draining: 0 },
            _ if *draining > 0 => return None,
            (Verb::Enqueue, _) => Contents { values: [values, &[value][..]].concat(), draining: 0 },
            (Verb::Read, _) => return values.is_empty().then_some(state),
            _ if self.ordered => without((values.first() == Some(&value)).then_some(0)?),
            _ => without(values.binary_search(&value).ok()?),
        };
        Some(self.number(next))
    }

    fn bytes_held(&self) -> usize {
        self.states.bytes_held()
    }
}
