//! Two properties of a Raft node that clients would rarely see broken, checked through openraft's public API.

use std::io;
use std::pin::pin;
use std::time::Duration;

use ruckus::{always, sometimes};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::{LogId, Metrics, NodeId, Raft};

const PROBE_EVERY: Duration = Duration::from_millis(40);
/// A stall is counted in steps and not by the clock, so that a pause of the whole process counts once.
const STALL_STEP: Duration = Duration::from_millis(10);
const MOST_STALL_STEPS: u32 = 4;

/// Tells whether Raft's core is waiting for the disk.
#[derive(Clone, Default)]
pub struct DiskWaits(watch::Sender<()>);

impl DiskWaits {
    /// The wait lasts until the result is dropped.
    pub fn begin(&self) -> watch::Receiver<()> {
        self.0.subscribe()
    }

    fn any(&self) -> bool {
        self.0.receiver_count() > 0
    }
}

/// Checks each state that Raft reports, and returns the error that stops it.
pub async fn watch_metrics(raft: &Raft, last_at_start: Option<LogId>) -> io::Error {
    let mut updates = raft.metrics();
    loop {
        {
            let metrics = updates.borrow_and_update();
            if let Err(fatal) = &metrics.running_state {
                return io::Error::other(fatal.clone());
            }
            // A leader that has restarted knows what it committed before, but not yet who holds it.
            if metrics.last_applied > last_at_start {
                check_commit_rule(&metrics);
            }
        }
        if let Err(stopped) = updates.changed().await {
            return io::Error::other(stopped);
        }
    }
}

/// Raft's commit rule, for an entry that this leader made under its present membership.
fn check_commit_rule(metrics: &Metrics) {
    let (Some(matched), Some(applied)) = (&metrics.replication, metrics.last_applied) else { return };
    let members = &metrics.membership_config;
    if applied.leader_id != *metrics.vote.leader_id() || Some(applied) < *members.log_id() {
        return;
    }
    let holds = |voter: &&NodeId| matched[voter] >= Some(applied);
    let voter_sets = members.membership().get_joint_config();
    sometimes!(voter_sets.len() > 1, "commit under a joint membership");
    for voters in voter_sets {
        always!(2 * voters.iter().filter(holds).count() > voters.len(), "a quorum holds each committed entry");
    }
}

/// Raft's core serves every request of the node, so it may wait for its own disk but never for another node.
pub async fn probe_core(raft: Raft, disk: DiskWaits) {
    loop {
        sleep(PROBE_EVERY).await;
        let (mut probe, mut steps) = (pin!(raft.with_raft_state(|_| ())), 0);
        while timeout(STALL_STEP, &mut probe).await.is_err() {
            steps = if disk.any() { 0 } else { steps + 1 };
            always!(steps < MOST_STALL_STEPS, "the core waits only for its own disk");
        }
    }
}
