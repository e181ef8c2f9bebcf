//! A campaign's progress on standard error: a bar on a terminal, and sparse plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::campaign::Plan;
use crate::report::Budget;
use crate::report::text::counted;

const SECONDS_BETWEEN_LINES: u64 = 15;
const BAR_LENGTH: f64 = 1000.0;

pub(super) struct Progress {
    bar: Option<ProgressBar>,
    runs: Option<u64>,
    budget: Budget,
    began: Instant,
    /// In tenths of a second.
    next_update: AtomicU64,
}

impl Progress {
    pub fn new(plan: &Plan) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {elapsed}  {msg}").expect("the template is right");
        let bar = || ProgressBar::new(BAR_LENGTH as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        let bar = std::io::stderr().is_terminal().then(bar);
        let next_update = if bar.is_some() { 0 } else { 10 * SECONDS_BETWEEN_LINES }.into();
        Progress { bar, runs: plan.own_runs(), budget: plan.budget, began: Instant::now(), next_update }
    }

    pub fn update(&self, runs: u64, causes: usize) {
        let seconds = self.began.elapsed().as_secs_f64();
        let tenths = (seconds * 10.0) as u64;
        if tenths < self.next_update.load(Relaxed) {
            return;
        }
        let share = match self.budget {
            Budget::Seconds(limit) => seconds / limit,
            Budget::Runs(_) => runs as f64 / self.runs.unwrap_or(1) as f64,
        };
        let message = format!("{}, {}", counted(runs, "run"), counted(causes, "failure"));
        match &self.bar {
            Some(bar) => {
                bar.set_position((share * BAR_LENGTH) as u64);
                bar.set_message(message);
            }
            None => eprintln!("{seconds:.0} s, {:.0}%: {message}", share * 100.0),
        }
        self.next_update.store(tenths + if self.bar.is_some() { 1 } else { 10 * SECONDS_BETWEEN_LINES }, Relaxed);
    }
}
