//! What the search does when it is stuck behind a mistake too far back for backtracking to reach soon.
//!
//! It jumps back and comes forward again another way. If it was short of a spare, it returns to that spare's last
//! use, holds one in reserve, and from then on uses spares only where it finds no way without. Otherwise it draws
//! some of its moves at random. A dead end is recorded only when all its moves have failed, and one that is due to
//! such rationing says so. So none of this can change a verdict.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::choices::Choice;
use super::engine::Search;
use crate::model::machine::Machine;

/// An attempt at least this many times as long rations nothing, so that an invalid history is exhausted in the end.
const UNRATIONED_LENGTH: u64 = 16;
/// How many tasks to backtrack over before concluding that it takes a spare.
const FRUGAL_DEPTH: u32 = 16;
const MOST_RESERVES: usize = 32;

/// Limits on the use of spares that the search sets itself.
#[derive(Default)]
pub(super) struct Rationing {
    /// If present, the only deadlines at which spares may be used.
    permits: Option<BTreeSet<u32>>,
    reserves: Vec<Reserve>,
}

/// Before `until`, at most `cap` of this spare may be used.
struct Reserve {
    spare: u32,
    until: u32,
    cap: u32,
}

impl Rationing {
    #[inline]
    pub(super) fn permits(&self, now: u32) -> bool {
        self.permits.as_ref().is_none_or(|permits| permits.contains(&now))
    }

    pub(super) fn cap(&self, spare: u32, now: u32) -> u32 {
        let reserves = self.reserves.iter().filter(|reserve| reserve.spare == spare && now < reserve.until);
        reserves.map(|reserve| reserve.cap).min().unwrap_or(u32::MAX)
    }
}

/// The search since the last restart.
#[derive(Default)]
pub(super) struct Attempt {
    /// The latest deadline that it has reached.
    reached: u32,
    /// It ends after this step, or on backtracking to before this task.
    last_step: u64,
    first_task: u32,
    /// The moves that led to `reached` and have since been taken back, last first, and the depth of the first.
    way_back: Vec<Option<Choice>>,
    way_back_depth: usize,
    /// The moves to make again, last first.
    replay: Vec<Option<Choice>>,
    /// The used-up spares that would have served the task due at `reached`, and how many there were of each.
    shortages: Vec<(u32, u32)>,
    /// One move in so many is drawn at random; none if 0.
    shuffle: u32,
}

pub(super) struct Restarts {
    /// Seeded alike every time, so that results repeat.
    rng: Rng,
    /// The latest deadline that any attempt has reached, and the attempts since then.
    best: u32,
    attempts: u64,
    attempt: Attempt,
}

impl Restarts {
    pub(super) fn new() -> Self {
        Restarts { rng: Rng::with_seed(0), best: 0, attempts: 0, attempt: Attempt::default() }
    }

    pub(super) fn note_backtrack(&mut self, depth: usize, choice: Option<Choice>) {
        if self.attempt.way_back.is_empty() || depth < self.attempt.way_back_depth {
            self.attempt.way_back_depth = depth;
            self.attempt.way_back.push(choice);
        }
    }

    pub(super) fn note_shortage(&mut self, now: u32, spare: u32, usable: u32) {
        if now == self.attempt.reached && usable > 0 && !self.attempt.shortages.contains(&(spare, usable)) {
            self.attempt.shortages.push((spare, usable));
        }
    }

    /// Whether the next move is not simply the likeliest.
    #[inline]
    pub(super) fn wants_to_pick(&mut self) -> bool {
        !self.attempt.replay.is_empty() || (self.attempt.shuffle > 0 && self.rng.u32(..self.attempt.shuffle) == 0)
    }

    pub(super) fn pick(&mut self, choices: &[Choice]) -> Option<Choice> {
        match self.attempt.replay.pop() {
            None => self.rng.choice(choices).copied(),
            Some(Some(choice)) if choices.contains(&choice) => Some(choice),
            Some(_) => {
                self.attempt.replay.clear();
                choices.first().copied()
            }
        }
    }

    /// Luby's sequence, 1, 1, 2, 1, 1, 2, 4, …, wastes the least when nothing is known of how long an attempt needs.
    fn length(&self) -> u64 {
        let mut term = self.attempts + 1;
        while !(term + 1).is_power_of_two() {
            term -= (1 << term.ilog2()) - 1;
        }
        term.div_ceil(2)
    }
}

impl<M: Machine> Search<'_, M> {
    #[inline]
    pub(super) fn note_arrival(&mut self) {
        let now = self.now();
        let restarts = &mut self.restarts;
        if now <= restarts.attempt.reached {
            return;
        }
        if now > restarts.best {
            (restarts.best, restarts.attempts, restarts.attempt.shuffle) = (now, 0, 0);
        }
        restarts.attempt.last_step =
            self.subject.meter.steps() + self.subject.options.patience.max(1) * restarts.length();
        let attempt = &mut restarts.attempt;
        attempt.reached = now;
        attempt.way_back.clear();
        attempt.shortages.clear();
        let depth = if self.rationing.permits(now) { u32::MAX } else { FRUGAL_DEPTH + self.pending.len() as u32 };
        attempt.first_task = self.next.saturating_sub(depth);
    }

    pub(super) fn is_attempt_over(&self) -> bool {
        self.subject.meter.steps() > self.restarts.attempt.last_step || self.next < self.restarts.attempt.first_task
    }

    pub(super) fn restart(&mut self) {
        let Attempt { reached, way_back, way_back_depth, shortages, .. } = std::mem::take(&mut self.restarts.attempt);
        if let Some(permits) = &mut self.rationing.permits
            && permits.insert(reached)
        {
            // There seems to be no way without a spare. Go there again, and use one.
            self.relax_rationing();
            while self.depth() > way_back_depth && self.retreat() {}
            self.restarts.attempt.replay = way_back;
            return;
        }
        self.restarts.attempts += 1;
        if self.restarts.length() >= UNRATIONED_LENGTH {
            self.end_rationing();
        } else if let Some((spare, usable)) = self.restarts.rng.choice(shortages) {
            return self.reserve(Reserve { spare, until: reached, cap: usable - 1 });
        }
        let Restarts { rng, attempts, attempt, .. } = &mut self.restarts;
        attempt.shuffle = 1 << rng.u32(1..=5);
        let distance = 1 << rng.u32(2..=6 + attempts.ilog2() / 2);
        let (lift_reserves, lift_permits) = (rng.bool(), rng.u32(..3) == 0);
        self.retreat_from(reached, distance);
        if lift_reserves {
            self.rationing.reserves.retain(|reserve| reserve.until <= reached);
        }
        if let Some(permits) = self.rationing.permits.as_mut().filter(|_| lift_permits) {
            let ahead = self.tasks[self.next as usize..].iter().take_while(|task| task.invoke < reached);
            permits
                .extend(self.pending.iter().map(|&task| &self.tasks[task as usize]).chain(ahead).map(|task| task.end));
        }
        if lift_reserves || lift_permits {
            self.relax_rationing();
        }
    }

    fn reserve(&mut self, reserve: Reserve) {
        while self.used[reserve.spare as usize] > reserve.cap && self.retreat() {}
        let last_use = self.now();
        self.retreat_from(last_use, 4);
        self.rationing.permits.get_or_insert_default().split_off(&last_use);
        self.rationing.reserves.push(reserve);
        if self.rationing.reserves.len() > MOST_RESERVES {
            self.rationing.reserves.remove(0);
            self.relax_rationing();
        }
    }

    /// Goes back to `distance` tasks before a position, and by one move at least.
    fn retreat_from(&mut self, position: u32, distance: usize) {
        let target = self.tasks.partition_point(|task| task.invoke < position).saturating_sub(distance);
        while self.retreat() && self.next as usize > target {}
    }

    pub(super) fn end_rationing(&mut self) {
        self.rationing = Rationing::default();
        self.relax_rationing();
    }

    /// Rationing is blamed as if it were one more spare, so using fewer of that voids the dead ends due to it.
    fn relax_rationing(&mut self) {
        self.used[self.spares.len()] -= 1;
    }

    /// The blame for a move that rationing forbids.
    pub(super) fn rationed(&self) -> [u32; 2] {
        [self.spares.len() as u32, self.used[self.spares.len()]]
    }
}
