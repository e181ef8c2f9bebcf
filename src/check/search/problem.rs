//! The operations of a search: tasks, which have a deadline, and spares, which timed out.

use super::lookahead::last_uses;
use crate::check::subject::Op;
use crate::history::NEVER;
use crate::model::Verb;
use crate::model::machine::{Action, Class, Machine, Numbering};

#[derive(Clone, Copy)]
pub(super) struct Task {
    pub(super) invoke: u32,
    pub(super) end: u32,
    pub(super) class: Class,
    pub(super) verb: Verb,
    pub(super) required: bool,
}

/// All timed-out operations with one action. Once invoked they are interchangeable, so a count says which are used.
pub(super) struct Spare {
    pub(super) class: Class,
    pub(super) verb: Verb,
    pub(super) invokes: Vec<u32>,
}

/// The tasks in order of invocation, the spares, and the actions that their classes number.
pub(super) fn classify(ops: &[Op]) -> (Vec<Task>, Vec<Spare>, Vec<Action>) {
    let mut actions = Numbering::default();
    let (mut tasks, mut spares) = (Vec::with_capacity(ops.len()), Vec::<Spare>::new());
    let mut spare_classes = Numbering::default();
    // A read that need not happen constrains nothing.
    for &Op { invoke, end, required, verb, value, from, .. } in
        ops.iter().filter(|op| op.required || op.verb != Verb::Read)
    {
        let class = actions.number(Action { verb, value, from: if verb == Verb::Cas { from } else { value } });
        if end != NEVER {
            tasks.push(Task { invoke, end, class, verb, required });
        } else if let Some(spare) = spares.get_mut(spare_classes.number(class) as usize) {
            spare.invokes.push(invoke);
        } else {
            spares.push(Spare { class, verb, invokes: vec![invoke] });
        }
    }
    (tasks, spares, actions.values)
}

/// The spares that can matter at a moment: one of them has been invoked, and something may yet see its effect.
pub(super) struct Live {
    pub(super) spares: Vec<u32>,
    /// Where each live spare is in `spares`.
    places: Vec<Option<u32>>,
    /// Each spare comes to life after one position and retires after another.
    changes: Vec<(u32, u32)>,
    applied: usize,
}

impl Live {
    pub(super) fn new(machine: &impl Machine, tasks: &[Task], spares: &[Spare]) -> Live {
        let mut changes = Vec::new();
        for ((number, spare), last_use) in (0..).zip(spares).zip(last_uses(machine, tasks, spares)) {
            if spare.invokes[0] < last_use {
                changes.extend([(spare.invokes[0], number), (last_use, number)]);
            }
        }
        changes.sort_unstable();
        Live { spares: Vec::new(), places: vec![None; spares.len()], changes, applied: 0 }
    }

    pub(super) fn seek(&mut self, now: u32) {
        while let Some(&(_, spare)) = self.changes.get(self.applied).filter(|&&(after, _)| after < now) {
            self.applied += 1;
            self.toggle(spare);
        }
        while let Some(&(_, spare)) = self.changes[..self.applied].last().filter(|&&(after, _)| after >= now) {
            self.applied -= 1;
            self.toggle(spare);
        }
    }

    fn toggle(&mut self, spare: u32) {
        if let Some(place) = self.places[spare as usize].take() {
            self.spares.swap_remove(place as usize);
            if let Some(&moved) = self.spares.get(place as usize) {
                self.places[moved as usize] = Some(place);
            }
        } else {
            self.places[spare as usize] = Some(self.spares.len() as u32);
            self.spares.push(spare);
        }
    }
}
