//! What later operations need of the present, for machines whose states are made of facts.

use std::cmp::Reverse;

use super::problem::{Spare, Task};
use crate::history::NEVER;
use crate::model::machine::{Fact, Machine};

/// For each fact, the tasks that need or give it, in order of invocation.
pub(super) struct Lookahead {
    starts: Vec<u32>,
    entries: Vec<Future>,
    /// When the first spare that gives each fact was invoked.
    spare_from: Vec<u32>,
}

/// What lies ahead for a fact, from one task on.
#[derive(Clone, Copy)]
pub(super) struct Future {
    task: u32,
    /// The earliest deadline of a required task that needs the fact.
    pub(super) needed_by: u32,
    /// The earliest invocation of an operation that gives it.
    pub(super) given_from: u32,
}

const NOTHING: Future = Future { task: u32::MAX, needed_by: NEVER, given_from: NEVER };

impl Lookahead {
    pub(super) fn new(machine: &impl Machine, tasks: &[Task], spares: &[Spare]) -> Lookahead {
        let facts = machine.facts().unwrap_or(0);
        // Each fact's entries end with `NOTHING`, and are filled in from there.
        let mut starts = vec![1; facts];
        for task in tasks {
            for &fact in machine.needs(task.class).iter().chain(machine.gives(task.class)) {
                starts[fact as usize] += 1;
            }
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total - 1;
        }
        let mut entries = vec![NOTHING; total as usize];
        for (number, task) in tasks.iter().enumerate().rev() {
            let mut enter = |fact: Fact, needed_by: u32, given_from: u32| {
                let start = &mut starts[fact as usize];
                let later = entries[*start as usize];
                *start -= 1;
                let (needed_by, given_from) = (needed_by.min(later.needed_by), given_from.min(later.given_from));
                entries[*start as usize] = Future { task: number as u32, needed_by, given_from };
            };
            let deadline = if task.required { task.end } else { NEVER };
            machine.needs(task.class).iter().for_each(|&fact| enter(fact, deadline, NEVER));
            machine.gives(task.class).iter().for_each(|&fact| enter(fact, NEVER, task.invoke));
        }
        starts.push(total);
        let mut spare_from = vec![NEVER; facts];
        for spare in spares {
            for &fact in machine.gives(spare.class) {
                spare_from[fact as usize] = spare.invokes[0].min(spare_from[fact as usize]);
            }
        }
        Lookahead { starts, entries, spare_from }
    }

    /// What the tasks from `next` on, and the spares whether used or not, hold for a fact.
    pub(super) fn future(&self, fact: Fact, next: u32) -> Future {
        let Some(&spare_from) = self.spare_from.get(fact as usize) else { return NOTHING };
        let entries = &self.entries[self.starts[fact as usize] as usize..self.starts[fact as usize + 1] as usize];
        let future = entries[entries.partition_point(|entry| entry.task < next)];
        Future { given_from: future.given_from.min(spare_from), ..future }
    }

    pub(super) fn bytes_held(&self) -> usize {
        size_of_val(&self.entries[..]) + 8 * self.starts.len()
    }
}

/// For each spare, the last deadline of a task that may see what it gives, directly or through other spares.
/// A spare used later than that can be left out of a linearization without anyone noticing.
pub(super) fn last_uses(machine: &impl Machine, tasks: &[Task], spares: &[Spare]) -> Vec<u32> {
    let Some(facts) = machine.facts().filter(|_| !spares.is_empty()) else { return vec![NEVER; spares.len()] };
    let mut last_needed = vec![0; facts];
    for task in tasks {
        for &fact in machine.needs(task.class) {
            last_needed[fact as usize] = task.end.max(last_needed[fact as usize]);
        }
    }
    let mut givers: Vec<(Fact, usize)> = Vec::new();
    for (number, spare) in spares.iter().enumerate() {
        givers.extend(machine.gives(spare.class).iter().map(|&fact| (fact, number)));
    }
    givers.sort_unstable();
    // Starting from the latest need, the first deadline to reach a spare is its last.
    let mut sources: Vec<(u32, usize)> =
        givers.iter().map(|&(fact, spare)| (last_needed[fact as usize], spare)).collect();
    sources.sort_unstable_by_key(|&source| Reverse(source));
    let mut last_uses = vec![0; spares.len()];
    let mut followed = vec![false; facts];
    let mut reached = Vec::new();
    for (deadline, source) in sources {
        reached.push(source);
        while let Some(spare) = reached.pop() {
            last_uses[spare] = deadline.max(last_uses[spare]);
            for &fact in machine.needs(spares[spare].class) {
                if !std::mem::replace(&mut followed[fact as usize], true) {
                    let givers = &givers[givers.partition_point(|&(given, _)| given < fact)..];
                    reached.extend(givers.iter().take_while(|&&(given, _)| given == fact).map(|&(_, giver)| giver));
                }
            }
        }
    }
    last_uses
}
