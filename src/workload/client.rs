//! One client's life: turns until the load ends, then the final operations.

use serde_json::Value;
use tokio::time::timeout;

use super::ledger::{Ledger, Phase};
use super::{Draw, Op, OpError, Workload};
use crate::history::EventKind;
use crate::sim::case::MILLISECOND;

/// The least pause after a turn that did not succeed, so that a client whose operations fail at once does not spin.
const RETRY: u64 = 5 * MILLISECOND;
/// Final operations are retried at this pace, which keeps the history of a stuck system short.
const FINAL_RETRY: u64 = 250 * MILLISECOND;
/// A pause is at least this long or not taken at all, which bounds the operations in a simulated second.
const SHORTEST_PAUSE: u64 = MILLISECOND / 4;

/// Where a client runs.
pub(crate) trait Stage {
    /// Calls `action` with the nanoseconds since the run began. Returns `None` once the client's host has crashed.
    fn with_ledger<R>(&self, action: impl FnOnce(&mut Ledger, u64) -> R) -> Option<R>;
    /// An event has just entered the history.
    fn recorded(&self, kind: EventKind, op: &Op);
    async fn sleep_until(&self, time: u64);
    async fn perform(&mut self, op: &Op) -> Result<Value, OpError>;
    /// Drops the client's state, since a late answer could be taken for the next operation's.
    fn forget(&mut self);
}

/// Runs the ledger's `client`th client. Returns `None` if its host crashed.
pub(crate) async fn drive<W: Workload>(client: usize, mut stage: impl Stage) -> Option<()> {
    let (start, think, finals, duration) = stage.with_ledger(|ledger, now| {
        ledger.reach(client, Phase::Working);
        (ledger.load.start.saturating_sub(now), ledger.load.think, ledger.final_turns(client), ledger.duration)
    })?;
    let mut rest = start;
    loop {
        let (mut draw, has_turns, before) =
            stage.with_ledger(|ledger, now| (ledger.draw(client), ledger.has_turns_left(client), now))?;
        let rests =
            |ledger: &mut Ledger, _| ledger.has_finished_round(client).then(|| ledger.reach(client, Phase::Resting));
        if let Some(mut gate) = if has_turns && before < duration { stage.with_ledger(rests)? } else { None } {
            gate.changed().await.ok()?;
            continue;
        }
        let drawn = after(before, rest + draw.random.u64(..=think));
        let start = stage.with_ledger(|ledger, _| ledger.scheduled_start(client))?.unwrap_or(drawn);
        if !has_turns || start.max(before) >= duration {
            break;
        }
        stage.sleep_until(start).await;
        let first = W::generate(&mut draw);
        let succeeded = take_turn::<W>(client, &mut stage, &mut draw, first).await?;
        // A turn that took no time would be followed by another for ever.
        let took_time = stage.with_ledger(|_, now| now > before)?;
        rest = if succeeded && took_time { 0 } else { RETRY };
    }
    let mut gate = stage.with_ledger(|ledger, _| ledger.reach(client, Phase::Drained))?;
    while !stage.with_ledger(|ledger, _| ledger.finals_begun)? {
        gate.changed().await.ok()?;
    }
    let mut draw = stage.with_ledger(|ledger, _| ledger.draw(client))?;
    for first in W::finals(&mut draw).into_iter().take(finals.end).skip(finals.start) {
        while !take_turn::<W>(client, &mut stage, &mut draw, first.clone()).await? {
            stage.sleep_until(stage.with_ledger(|_, now| now + FINAL_RETRY)?).await;
        }
    }
    stage.with_ledger(|ledger, _| drop(ledger.reach(client, Phase::Finished)))
}

fn after(now: u64, pause: u64) -> u64 {
    now + if pause == 0 { 0 } else { pause.max(SHORTEST_PAUSE) }
}

/// Returns whether the turn's first operation succeeded.
async fn take_turn<W: Workload>(client: usize, stage: &mut impl Stage, draw: &mut Draw, mut op: Op) -> Option<bool> {
    let (hold, patience) = stage.with_ledger(|ledger, _| {
        ledger.begin_turn(client);
        (ledger.load.hold, ledger.timeout)
    })?;
    let mut succeeded = None;
    loop {
        stage.with_ledger(|ledger, now| ledger.begin_operation(client, now, &mut op))?;
        stage.recorded(EventKind::Invoke, &op);
        let result = match patience {
            Some(patience) => {
                timeout(patience, stage.perform(&op)).await.unwrap_or_else(|_| Err(OpError::unknown("timed out")))
            }
            None => stage.perform(&op).await,
        };
        let kind = stage.with_ledger(|ledger, now| ledger.complete(client, now, &result))?;
        stage.recorded(kind, &op);
        succeeded.get_or_insert(result.is_ok());
        if kind == EventKind::Info {
            stage.forget();
            return succeeded;
        }
        let Some(next) = W::follow_up(draw, &op, result.as_ref().ok()) else { return succeeded };
        op = next;
        let pause = draw.random.u64(hold / 4..=hold).max(if result.is_err() { MILLISECOND } else { 0 });
        let next = stage.with_ledger(|ledger, now| ledger.scheduled_follow_up(client).unwrap_or(after(now, pause)))?;
        stage.sleep_until(next).await;
    }
}
