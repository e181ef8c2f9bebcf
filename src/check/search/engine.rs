//! The depth-first search itself: configurations, moves, and backtracking.
//!
//! A configuration is a state and the tasks that are running but have not taken effect. The one that must finish
//! first is *due*, and its deadline is *now*.

use super::blame::{Blame, DeadEnds};
use super::choices::{Choice, Move};
use super::detours::Detours;
use super::lookahead::Lookahead;
use super::problem::{Live, Spare, Task, classify};
use super::restarts::{Rationing, Restarts};
use crate::check::limits::{Limit, Reservation};
use crate::check::subject::{Op, Subject};
use crate::history::NEVER;
use crate::model::Verb;
use crate::model::machine::{Action, Class, Fact, Machine, State, UNKNOWN};

/// Where states are many, so are the runs of timed-out operations. Short ones are tried first, in a whole search.
const FIRST_LONGEST_DETOUR: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Initial,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Linearizable,
    Impossible,
    Paused,
}

/// A configuration on the current path, and the move that left it.
struct Frame {
    state: State,
    next: u32,
    covered: u32,
    finished: u32,
    choice: Option<Choice>,
    /// Most frames never need more than their first move.
    branch: Option<Box<Branch>>,
}

/// All the moves from a configuration.
#[derive(Default)]
pub(super) struct Branch {
    pub(super) choices: Vec<Choice>,
    pub(super) tried: usize,
    pub(super) detours: Detours,
    pub(super) blame: Blame,
}

pub(super) struct Search<'a, M> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) machine: M,
    pub(super) tasks: Vec<Task>,
    pub(super) spares: Vec<Spare>,
    pub(super) live: Live,
    pub(super) lookahead: Lookahead,

    pub(super) state: State,
    /// The running tasks that have not taken effect, latest deadline first.
    pub(super) pending: Vec<u32>,
    /// The first task not yet invoked.
    pub(super) next: u32,
    /// Tasks before this one were running at the last write, so they may have taken effect just before it, unseen.
    pub(super) covered: u32,
    /// How many of each spare are used. One more entry stands for rationing.
    pub(super) used: Vec<u32>,

    pub(super) restarts: Restarts,
    pub(super) rationing: Rationing,
    frames: Vec<Frame>,
    /// The tasks that have left `pending`, in order.
    finished: Vec<u32>,
    dead_ends: DeadEnds,
    /// Whether the configuration is new, rather than the top frame's with a failed move behind it.
    arrived: bool,
    /// Why that move failed.
    failure: Blame,
    /// The latest deadline that any failure was due to. Nothing after it has been looked at.
    furthest: u32,
    pub(super) longest_detour: u32,
    pub(super) detour_was_cut: bool,

    /// By class; zero between uses.
    pub(super) marks: Vec<u8>,
    scratch: Vec<u32>,
    first_choice: Vec<Choice>,
    #[expect(clippy::vec_box, reason = "frames hold them boxed, to stay small")]
    idle_branches: Vec<Box<Branch>>,
    pub(super) branch_bytes: usize,
    memory: Reservation<'a>,
}

impl<'a, M: Machine> Search<'a, M> {
    pub(super) fn new(subject: &'a Subject<'a>, ops: &[Op], build: impl Fn(&[Action]) -> M, start: Start) -> Self {
        subject.meter.spend(ops.len());
        let (tasks, spares, actions) = classify(ops);
        let mut machine = build(&actions);
        let mut search = Search {
            subject,
            live: Live::new(&machine, &tasks, &spares),
            lookahead: Lookahead::new(&machine, &tasks, &spares),
            state: if start == Start::Unknown { UNKNOWN } else { machine.initial() },
            pending: Vec::new(),
            next: 0,
            covered: 0,
            used: std::iter::repeat_n(0, spares.len()).chain([u32::MAX]).collect(),
            restarts: Restarts::new(),
            rationing: Rationing::default(),
            frames: Vec::with_capacity(tasks.len()),
            finished: Vec::with_capacity(tasks.len()),
            dead_ends: DeadEnds::default(),
            arrived: true,
            failure: Blame::default(),
            furthest: 0,
            longest_detour: if M::FEW_STATES { u32::MAX } else { FIRST_LONGEST_DETOUR },
            detour_was_cut: false,
            marks: vec![0; actions.len()],
            scratch: Vec::new(),
            first_choice: Vec::new(),
            idle_branches: Vec::new(),
            branch_bytes: 0,
            memory: subject.meter.reserve(),
            machine,
            tasks,
            spares,
        };
        search.admit();
        search
    }

    pub(super) fn furthest(&self) -> u32 {
        self.furthest.max(if self.pending.is_empty() { 0 } else { self.now() })
    }

    /// Searches on. It pauses after `patience` steps without getting further, or `steps` in all.
    pub(super) fn run(&mut self, patience: u64, steps: u64) -> Result<End, Limit> {
        let meter = &self.subject.meter;
        let stop = meter.steps().saturating_add(steps);
        let (mut best, mut stuck) = (self.furthest(), meter.steps().saturating_add(patience));
        loop {
            meter.spend(1 + self.pending.len() / 8);
            self.look()?;
            if self.arrived {
                if self.pending.is_empty() {
                    return Ok(End::Linearizable);
                }
                if self.now() > best {
                    (best, stuck) = (self.now(), meter.steps().saturating_add(patience));
                }
                self.note_arrival();
                self.enter();
            } else if meter.steps() > stuck.min(stop) {
                return Ok(End::Paused);
            } else if self.is_attempt_over() && !self.frames.is_empty() {
                self.restart();
                self.arrived = true;
            } else if let Some(frame) = self.frames.pop() {
                self.retry(frame)?;
            } else if self.failure.0.iter().any(|&[spare, _]| spare as usize == self.spares.len()) {
                self.end_rationing();
                self.arrived = true;
            } else if std::mem::take(&mut self.detour_was_cut) {
                self.longest_detour *= 2;
                self.dead_ends = DeadEnds::default();
                self.arrived = true;
            } else {
                return Ok(End::Impossible);
            }
        }
    }

    #[inline]
    pub(super) fn look(&mut self) -> Result<(), Limit> {
        let meter = &self.subject.meter;
        if !meter.is_time_to_look() {
            return Ok(());
        }
        let own = size_of_val(&self.frames[..]) + size_of_val(&self.tasks[..]) + self.branch_bytes;
        self.memory.resize(own + self.dead_ends.bytes_held() + self.machine.bytes_held() + self.lookahead.bytes_held());
        meter.budget.watch.report(|| {
            let (history, steps) = (self.subject.history, meter.steps());
            let key =
                if history.keyed { format!(" key {}", self.subject.show(self.subject.key)) } else { String::new() };
            format!("searching{key} at line {}, after {steps} steps", history.line_at(self.furthest()))
        });
        meter.look()
    }

    /// Tries the likeliest move from a new configuration.
    fn enter(&mut self) {
        self.failure.0.clear();
        if self.now() <= self.furthest {
            self.describe();
            let mut compared = 0;
            let known = self.dead_ends.find(&self.scratch, &self.used, &mut compared);
            self.subject.meter.spend(compared);
            if let Some(blame) = known {
                self.failure.0.extend_from_slice(blame);
                self.arrived = false;
                return;
            }
        }
        let mut choices = std::mem::take(&mut self.first_choice);
        choices.clear();
        let picks = self.restarts.wants_to_pick();
        self.direct_choices(&mut choices, !picks);
        let choice = if picks { self.restarts.pick(&choices) } else { choices.first().copied() };
        self.first_choice = choices;
        let (state, next, covered, finished) = (self.state, self.next, self.covered, self.finished.len() as u32);
        self.frames.push(Frame { state, next, covered, finished, choice, branch: None });
        self.arrived = choice.is_some_and(|choice| self.apply(choice, &Detours::default()));
    }

    /// Takes back a frame's failed move and tries its next, or records it as a dead end.
    fn retry(&mut self, mut frame: Frame) -> Result<(), Limit> {
        self.restarts.note_backtrack(self.frames.len(), frame.choice);
        self.rewind(&frame);
        self.furthest = self.furthest.max(self.now());
        let mut branch = frame.branch.take().unwrap_or_else(|| {
            let mut branch = self.fresh_branch();
            self.direct_choices(&mut branch.choices, false);
            branch.choices.retain(|&choice| Some(choice) != frame.choice);
            branch
        });
        if let Some(choice) = frame.choice {
            branch.detours.spares_to(choice.via).for_each(|spare| self.used[spare as usize] -= 1);
            for &[spare, count] in &self.failure.0 {
                branch.detours.blame(&mut branch.blame, choice.via, spare, count, &self.used);
            }
        }
        self.failure.0.clear();
        while branch.tried == branch.choices.len() {
            if !self.add_detours(&mut branch)? {
                self.describe();
                self.dead_ends.insert(&self.scratch, &branch.blame);
                std::mem::swap(&mut self.failure, &mut branch.blame);
                self.idle_branches.push(branch);
                return Ok(());
            }
        }
        let choice = branch.choices[branch.tried];
        branch.tried += 1;
        self.arrived = self.apply(choice, &branch.detours);
        self.frames.push(Frame { choice: Some(choice), branch: Some(branch), ..frame });
        Ok(())
    }

    /// Takes back the last move without judging it. False if there is none.
    pub(super) fn retreat(&mut self) -> bool {
        let Some(frame) = self.frames.pop() else { return false };
        self.rewind(&frame);
        if let (Some(branch), Some(choice)) = (&frame.branch, frame.choice) {
            branch.detours.spares_to(choice.via).for_each(|spare| self.used[spare as usize] -= 1);
        }
        self.idle_branches.extend(frame.branch);
        true
    }

    pub(super) fn depth(&self) -> usize {
        self.frames.len()
    }

    fn fresh_branch(&mut self) -> Box<Branch> {
        let Some(mut branch) = self.idle_branches.pop() else {
            self.branch_bytes += 2 * size_of::<Branch>() + size_of::<Choice>() * self.pending.len();
            return Box::default();
        };
        branch.choices.clear();
        branch.tried = 0;
        branch.detours.clear();
        branch.blame.0.clear();
        branch
    }

    /// Writes the configuration to `scratch`.
    fn describe(&mut self) {
        let can_hide = |task: &&u32| matches!(self.task(**task).verb, Verb::Read | Verb::Write | Verb::Append);
        let covered = self.pending.iter().filter(|&&task| task < self.covered).filter(can_hide).count();
        self.scratch.clear();
        self.scratch.extend([self.state, covered as u32]);
        self.scratch.extend_from_slice(&self.pending);
    }

    /// Makes a move, and says whether the search may go on from there.
    fn apply(&mut self, choice: Choice, detours: &Detours) -> bool {
        let before = self.state;
        if let Some((state, overwrote)) = detours.arrival(choice.via) {
            detours.spares_to(choice.via).for_each(|spare| self.used[spare as usize] += 1);
            self.state = state;
            self.covered = if overwrote { self.next } else { self.covered };
        }
        let mut hidden = None;
        match choice.action {
            Move::Take(number) => {
                let task = self.finish(number);
                self.state =
                    self.machine.step(self.state, task.class).expect("a step gives the same answer every time");
                self.covered = if task.verb == Verb::Write { self.next } else { self.covered };
            }
            Move::Hide(number) => {
                let task = self.finish(number);
                hidden = Some(task.class);
                if task.verb == Verb::Write
                    && number < self.covered
                    && let Some(glimpsed) = self.machine.step(self.state, task.class)
                {
                    self.finish_reads(glimpsed, self.covered);
                }
            }
            Move::Arrive => {}
        }
        if self.state != before {
            self.finish_reads(self.state, self.next);
        }
        self.admit();
        self.machine.facts().is_none() || !self.strands_a_task(before, hidden, choice, detours)
    }

    /// Whether the move lost a fact that a required task needs and that nothing can give back in time.
    fn strands_a_task(&mut self, before: State, hidden: Option<Class>, choice: Choice, detours: &Detours) -> bool {
        let machine = &self.machine;
        let deadline = if let Some(class) = hidden {
            machine.gives(class).iter().find_map(|&fact| self.stranded(fact))
        } else {
            let taken = if let Move::Take(task) = choice.action { Some(self.task(task).class) } else { None };
            let spares = detours.spares_to(choice.via).map(|spare| self.spares[spare as usize].class);
            let mut touched = spares.chain(taken).flat_map(|class| machine.touches(before, class));
            touched.find_map(|fact| self.stranded(fact))
        };
        self.furthest = self.furthest.max(deadline.unwrap_or(0));
        deadline.is_some()
    }

    /// The deadline of a task that needs this fact and cannot get it.
    fn stranded(&self, fact: Fact) -> Option<u32> {
        if fact >= UNKNOWN || [fact, UNKNOWN].contains(&self.machine.rival(self.state, fact)) {
            return None;
        }
        let mut future = self.lookahead.future(fact, self.next);
        for task in self.pending.iter().map(|&task| self.task(task)) {
            if self.machine.gives(task.class).contains(&fact) {
                return None;
            } else if task.required && self.machine.needs(task.class).contains(&fact) {
                future.needed_by = future.needed_by.min(task.end);
            }
        }
        (future.needed_by != NEVER && future.needed_by < future.given_from).then_some(future.needed_by)
    }

    fn finish(&mut self, number: u32) -> Task {
        let at = self.pending.iter().rposition(|&task| task == number).expect("moves are made by pending tasks");
        self.finished.push(self.pending.remove(at));
        self.task(number)
    }

    /// A read that matches may as well take effect at once: it changes nothing, and so prevents nothing.
    fn finish_reads(&mut self, state: State, invoked_before: u32) {
        let Search { pending, finished, tasks, machine, .. } = self;
        pending.retain(|&number| {
            let task = tasks[number as usize];
            let matches =
                task.verb == Verb::Read && number < invoked_before && machine.step(state, task.class) == Some(state);
            if matches {
                finished.push(number);
            }
            !matches
        });
    }

    /// Brings in the tasks that are invoked before now.
    fn admit(&mut self) {
        while let Some(&task) = self.tasks.get(self.next as usize) {
            if !self.pending.is_empty() && task.invoke > self.now() {
                break;
            }
            if task.verb != Verb::Read || self.machine.step(self.state, task.class) != Some(self.state) {
                self.make_pending(self.next);
            }
            self.next += 1;
        }
    }

    fn make_pending(&mut self, number: u32) {
        let end = self.task(number).end;
        let at = self.pending.iter().take_while(|&&other| self.task(other).end > end).count();
        self.pending.insert(at, number);
    }

    fn rewind(&mut self, frame: &Frame) {
        (self.state, self.next, self.covered) = (frame.state, frame.next, frame.covered);
        self.pending.retain(|&task| task < frame.next);
        while self.finished.len() > frame.finished as usize {
            self.finished.pop().into_iter().for_each(|task| self.make_pending(task));
        }
    }

    #[inline]
    pub(super) fn task(&self, number: u32) -> Task {
        self.tasks[number as usize]
    }

    #[inline]
    pub(super) fn due(&self) -> u32 {
        self.pending[self.pending.len() - 1]
    }

    #[inline]
    pub(super) fn now(&self) -> u32 {
        self.task(self.due()).end
    }
}
