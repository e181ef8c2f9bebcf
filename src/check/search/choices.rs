//! The moves worth trying from a configuration, likeliest first. Each omission says why it loses no linearization.

use super::engine::Search;
use crate::history::NEVER;
use crate::model::Verb;
use crate::model::machine::{Class, DEAD, Machine, State};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Choice {
    /// The detour through timed-out operations that comes first; 0 is none.
    pub(super) via: u32,
    pub(super) action: Move,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Move {
    /// The task takes effect now.
    Take(u32),
    /// The task leaves no trace: it is optional, or took effect just before the last write. In that case the reads
    /// that were running then saw it. Deciding this in hindsight saves guessing it before every write.
    Hide(u32),
    /// Only the detour happens, and the reads that match where it arrives.
    Arrive,
}

/// Marks on a class: a task of it has been met, and one that must be taken.
const MET: u8 = 1;
const MET_FIRM: u8 = 2;

impl<M: Machine> Search<'_, M> {
    /// Whether a task may finish without changing the state.
    pub(super) fn is_excused(&self, number: u32) -> bool {
        let task = self.task(number);
        !task.required || (number < self.covered && matches!(task.verb, Verb::Write | Verb::Append))
    }

    /// The moves that use no timed-out operation; with `first_only`, at least the first of them.
    pub(super) fn direct_choices(&mut self, choices: &mut Vec<Choice>, first_only: bool) {
        let direct = |action| Choice { via: 0, action };
        let due = self.due();
        let class = self.task(due).class;
        let after_due = self.machine.step(self.state, class);
        match after_due {
            // Any state is at least as good as one that nothing observes.
            None | Some(DEAD) if self.is_excused(due) => choices.push(direct(Move::Hide(due))),
            Some(_) if self.is_excused(due) => {
                choices.extend([Move::Take(due), Move::Hide(due)].map(direct));
                if self.is_state_needed_sooner(class) {
                    choices.swap(0, 1);
                }
            }
            Some(_) => choices.push(direct(Move::Take(due))),
            None => {}
        }
        if self.task(due).verb == Verb::Read && due < self.covered {
            self.hidden_sources(choices);
        }
        if first_only && !choices.is_empty() {
            return;
        }
        let mut enabling = choices.len();
        for at in self.distinct_tasks().into_iter().skip(1) {
            let task = self.task(at);
            let Some(after) = self.machine.step(self.state, task.class) else { continue };
            let enables_due = after_due.is_none_or(|dead| dead == DEAD) && self.can_follow(after, class);
            if enables_due {
                choices.insert(enabling, direct(Move::Take(at)));
                enabling += 1;
                if first_only {
                    return;
                }
            } else if self.is_worth_taking_early(at, after) {
                choices.push(direct(Move::Take(at)));
            }
        }
    }

    fn can_follow(&mut self, state: State, class: Class) -> bool {
        let task = self.task(self.due());
        let is_blind = matches!(task.verb, Verb::Write | Verb::Append);
        task.verb != Verb::Write && self.machine.step(state, class).is_some_and(|after| !is_blind || after != DEAD)
    }

    /// Writes that the due read may have seen just before the last write.
    fn hidden_sources(&mut self, choices: &mut Vec<Choice>) {
        let read = self.task(self.due()).class;
        let start = choices.len();
        for at in (0..self.pending.len()).rev() {
            let number = self.pending[at];
            let task = self.task(number);
            if task.verb != Verb::Write || number >= self.covered {
                continue;
            }
            let Some(glimpsed) = self.machine.step(self.state, task.class) else { continue };
            let same_class = |choice: &Choice| matches!(choice.action, Move::Hide(other) if self.tasks[other as usize].class == task.class);
            if !choices[start..].iter().any(same_class) && self.machine.step(glimpsed, read) == Some(glimpsed) {
                choices.push(Choice { via: 0, action: Move::Hide(number) });
            }
        }
    }

    /// Whether a task that is not due can do anything now that it could not do later.
    fn is_worth_taking_early(&mut self, number: u32, after: State) -> bool {
        match self.task(number).verb {
            // Its readers can be served when they are due, by taking or hiding it then. So it matters now only
            // if something that changes the state builds on it.
            Verb::Write => {
                self.live.seek(self.now());
                let Search { pending, tasks, live, spares, machine, .. } = self;
                let tasks = pending.iter().map(|&task| (tasks[task as usize].verb, tasks[task as usize].class));
                let spares =
                    live.spares.iter().map(|&spare| (spares[spare as usize].verb, spares[spare as usize].class));
                let mut builders = tasks.chain(spares).filter(|(verb, _)| !matches!(verb, Verb::Read | Verb::Write));
                builders.any(|(verb, class)| {
                    machine.step(after, class).is_some_and(|end| end != DEAD || verb != Verb::Append)
                })
            }
            // An append that nobody sees can wait for its deadline or be hidden by the next write.
            Verb::Append => after != DEAD,
            _ => true,
        }
    }

    /// The pending tasks, earliest deadline first, without those for which an equal one with an earlier deadline can
    /// stand in: swapping the two keeps any linearization legal. An excused task cannot stand in for a firm one,
    /// except for writes, which excuse each other.
    pub(super) fn distinct_tasks(&mut self) -> Vec<u32> {
        let mut distinct = Vec::with_capacity(self.pending.len());
        for at in (0..self.pending.len()).rev() {
            let number = self.pending[at];
            let task = self.task(number);
            let mark = if task.verb == Verb::Write || !self.is_excused(number) { MET_FIRM } else { MET };
            if self.marks[task.class as usize] < mark {
                self.marks[task.class as usize] = mark;
                distinct.push(number);
            }
        }
        for &number in &distinct {
            self.marks[self.tasks[number as usize].class as usize] = 0;
        }
        self.subject.meter.spend(self.pending.len() / 4);
        distinct
    }

    /// A guess at whether keeping the state is better than letting this action change it.
    fn is_state_needed_sooner(&self, class: Class) -> bool {
        let needed_by = |fact| {
            let mut waiting = self.pending.iter().rev().map(|&task| self.task(task));
            let waiting =
                waiting.find(|task| task.verb != Verb::Read && self.machine.needs(task.class).contains(&fact));
            waiting.map_or(NEVER, |task| task.end).min(self.lookahead.future(fact, self.next).needed_by)
        };
        self.machine.gives(class).iter().any(|&fact| needed_by(self.machine.rival(self.state, fact)) < needed_by(fact))
    }
}
