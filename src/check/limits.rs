//! Limits on time, memory and steps, and reports of progress.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use bytesize::ByteSize;

const SECONDS_BETWEEN_REPORTS: u64 = 2;
/// About a tenth of a millisecond of search.
const STEPS_BETWEEN_LOOKS: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Time,
    Memory,
    Steps,
    /// The key has had its share for now, and gets more once the other keys have had theirs.
    Turn,
}

/// The limits that the user set, with the clock running.
pub(crate) struct Watch {
    started: Instant,
    time: Option<Duration>,
    memory: Option<u64>,
    progress: Option<fn(&str)>,
    reports: AtomicU64,
}

impl Watch {
    pub(crate) fn new(time: Option<Duration>, memory: Option<u64>, progress: Option<fn(&str)>) -> Watch {
        Watch { started: Instant::now(), time, memory, progress, reports: AtomicU64::new(0) }
    }

    pub(crate) fn exceeded(&self, bytes: usize) -> Option<Limit> {
        if self.memory.is_some_and(|limit| bytes as u64 > limit) {
            return Some(Limit::Memory);
        }
        self.time.filter(|&limit| self.started.elapsed() >= limit).map(|_| Limit::Time)
    }

    pub(crate) fn describe(&self, limit: Limit) -> String {
        let limit = match limit {
            Limit::Time => format!("time limit of {}", humantime::format_duration(self.time.unwrap_or_default())),
            Limit::Memory => format!("memory limit of {}", ByteSize(self.memory.unwrap_or_default())),
            Limit::Steps | Limit::Turn => "step limit".to_owned(),
        };
        format!("the {limit} was reached")
    }

    /// Tells the user how far we are, if it is time to.
    pub(crate) fn report(&self, how_far: impl FnOnce() -> String) {
        let Some(progress) = self.progress else { return };
        let seconds = self.started.elapsed().as_secs();
        let due = seconds / SECONDS_BETWEEN_REPORTS;
        if self.reports.fetch_max(due, Relaxed) < due {
            progress(&format!("{seconds}s: {}", how_far()));
        }
    }
}

/// What all keys of a check may spend together.
pub(super) struct Budget<'a> {
    pub(super) watch: &'a Watch,
    step_limit: u64,
    steps: AtomicU64,
    bytes: AtomicUsize,
}

impl<'a> Budget<'a> {
    pub(super) fn new(watch: &'a Watch, step_limit: Option<u64>, bytes: usize) -> Self {
        Budget { watch, step_limit: step_limit.unwrap_or(u64::MAX), steps: AtomicU64::new(0), bytes: bytes.into() }
    }

    pub(super) fn exceeded(&self) -> Option<Limit> {
        self.watch.exceeded(self.bytes.load(Relaxed))
    }
}

/// One key's use of the budget.
pub(super) struct Meter<'a> {
    pub(super) budget: &'a Budget<'a>,
    /// The steps that this key may take before it gives way.
    turn: Cell<u64>,
    steps: Cell<u64>,
    steps_at_last_look: Cell<u64>,
}

impl<'a> Meter<'a> {
    pub(super) fn new(budget: &'a Budget<'a>, turn: u64) -> Self {
        Meter { budget, turn: turn.into(), steps: 0.into(), steps_at_last_look: 0.into() }
    }

    pub(super) fn steps(&self) -> u64 {
        self.steps.get()
    }

    #[inline]
    pub(super) fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps as u64);
    }

    pub(super) fn keep_turn(&self) {
        self.turn.set(u64::MAX);
    }

    #[inline]
    pub(super) fn is_time_to_look(&self) -> bool {
        self.steps.get() - self.steps_at_last_look.get() >= STEPS_BETWEEN_LOOKS
    }

    pub(super) fn look(&self) -> Result<(), Limit> {
        let new = self.steps.get() - self.steps_at_last_look.replace(self.steps.get());
        if self.budget.steps.fetch_add(new, Relaxed) + new > self.budget.step_limit {
            return Err(Limit::Steps);
        }
        self.budget.exceeded().or((self.steps.get() > self.turn.get()).then_some(Limit::Turn)).map_or(Ok(()), Err)
    }

    pub(super) fn reserve(&self) -> Reservation<'a> {
        Reservation { total: &self.budget.bytes, bytes: 0 }
    }
}

/// Memory that counts against the limit until this is dropped.
pub(super) struct Reservation<'a> {
    total: &'a AtomicUsize,
    bytes: usize,
}

impl Reservation<'_> {
    pub(super) fn resize(&mut self, bytes: usize) {
        self.total.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.resize(0);
    }
}
