//! Makes a small case's story plainer.

use super::{FEW_OPERATIONS, Shrinker};
use crate::campaign::CampaignError;
use crate::campaign::draw::PATIENT_STALL_LIMIT;
use crate::campaign::pin::drop_late_turns;
use crate::sim::case::*;

impl Shrinker<'_> {
    /// Shortens faults and removes delays that play no part.
    pub(super) fn simplify(&mut self) -> Result<(), CampaignError> {
        self.attempt_change(|case| case.network.stall_limit = PATIENT_STALL_LIMIT)?;
        for index in (0..self.best.faults.len()).rev() {
            let change =
                |case: &mut Case, change: &dyn Fn(&mut Fault)| case.faults.get_mut(index).into_iter().for_each(change);
            self.attempt_change(|case| change(case, &plainer))?;
            let lasts = self.best.faults.get(index).map_or(0, |fault| fault.lasts.min(self.best.duration));
            self.lower(5, lasts, |case, lasts| change(case, &|fault| fault.lasts = lasts.max(100 * MICROSECOND)))?;
            // It began when the message before had arrived, which may be long before it matters.
            if let Some(fault @ Fault { effect: Effect::Withhold { .. }, .. }) = self.best.faults.get(index) {
                let end = fault.earliest_end();
                let last = |fault: &mut Fault, lasts| (fault.when, fault.lasts) = (When::At(end - lasts), lasts);
                self.lower(6, fault.lasts, |case, lasts| change(case, &|fault| last(fault, lasts)))?;
            }
        }
        self.attempt_change(|case| case.sync = 0)?;
        self.attempt_change(|case| case.load.think = 0)?;
        self.attempt_change(|case| case.load.keys = 1)?;
        self.attempt_change(|case| {
            case.network = Network { fastest: case.network.slowest, shape: LatencyShape::Uniform, ..case.network }
        })?;
        self.lower(5, self.best.duration, |case, duration| case.duration = duration)?;
        self.attempt_change(drop_late_turns)?;
        // A pinned release may by now come at once, or very late. A drawn hold reads better.
        for index in 0..self.best.load.scheduled().take(4 * FEW_OPERATIONS).count() {
            self.attempt_change(|case| _ = case.load.scheduled_mut().nth(index).map(|turn| turn.at.truncate(1)))?;
        }
        let mut has_turns: Vec<bool> = self.result.turns.iter().rev().map(|turns| !turns.is_empty()).collect();
        self.attempt_change(|case| case.load.clients.retain(|_| has_turns.pop() == Some(true)))?;
        // If it fails before any operation, final ones cost nothing now and give it a verdict once it is fixed.
        if self.result.operation_count() == 0 {
            self.attempt_change(|case| case.load.finals = true)?;
        }
        Ok(())
    }
}

/// The simplest fault of the same kind.
fn plainer(fault: &mut Fault) {
    match &mut fault.effect {
        Effect::Partition { bridge, direction, flap, .. } => {
            (*bridge, *direction, *flap) = (None, Direction::Both, None)
        }
        Effect::Delay { jitter, .. } => *jitter = false,
        Effect::Crash { how, .. } => *how = if *how == Crash::TornWrites { Crash::PowerLoss } else { Crash::Kill },
        Effect::Clock { drift_percent, .. } => *drift_percent = 0,
        _ => {}
    }
}
