//! A lock service whose leases expire, and the stores that it guards.
//!
//! A holder that is paused or cut off cannot know that its lease is over, so two clients may both believe that they
//! hold one. Safety rests on fencing alone: each lease has a higher token than the last, and a store refuses a token
//! below the highest that it has seen.
//!
//! Node 0 is the lock service, with a lock for each key. The other nodes share out the keys and store them.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, SystemTime};

use ruckus::{Host, Model, Op, OpError, Spec, Value, Workload, sometimes};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep, timeout};

use crate::service::{Caller, key_of, serve};
use crate::stable::{Stable, StableMap};

const LOCK_SERVICE: usize = 0;
/// Time enough to write, unless a fault holds the client up.
const LEASE: Duration = Duration::from_millis(300);
/// An acquire is refused after this long, so that few leases go to clients that have given up.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LockRequest {
    Acquire { key: u64 },
    Release { key: u64, token: u64 },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoreRequest {
    Write { key: u64, token: u64 },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Granted(u64),
    Done,
    Refused(String),
}

struct Lease {
    token: u64,
    granted: SystemTime,
}

/// How much is left of a lease. A clock that has gone back ends it too, or its key could be blocked for hours.
fn time_left(granted: SystemTime) -> Option<Duration> {
    LEASE.checked_sub(granted.elapsed().ok()?).filter(|left| !left.is_zero())
}

struct Leases {
    by_key: BTreeMap<u64, Lease>,
    last_token: u64,
    saved_token: Stable<u64>,
}

struct LockService<'a> {
    host: &'a Host,
    leases: Mutex<Leases>,
    released: Notify,
}

impl<'a> LockService<'a> {
    async fn open(host: &'a Host) -> io::Result<Self> {
        let saved_token = Stable::open("token").await?;
        let leases = Leases { by_key: BTreeMap::new(), last_token: saved_token.get(), saved_token };
        if leases.last_token > 0 {
            sometimes!("restart waits out forgotten leases");
            sleep(LEASE).await;
        }
        Ok(LockService { host, leases: Mutex::new(leases), released: Notify::new() })
    }

    async fn on_acquire(&self, key: u64) -> io::Result<Answer> {
        let asked = Instant::now();
        while let Some(patience) = LONGEST_WAIT.checked_sub(asked.elapsed()).filter(|left| !left.is_zero()) {
            let (released, mut leases) = (self.released.notified(), self.leases.lock().await);
            let Some(left) = leases.by_key.get(&key).and_then(|lease| time_left(lease.granted)) else {
                return self.grant(&mut leases, key).await.map(Answer::Granted);
            };
            drop(leases);
            let _ = timeout(left.min(patience), released).await;
        }
        Ok(Answer::Refused("the lock is held".into()))
    }

    async fn grant(&self, leases: &mut Leases, key: u64) -> io::Result<u64> {
        sometimes!(leases.by_key.contains_key(&key), "lease expired");
        leases.last_token += 1;
        if !self.host.bug("tokens-not-persisted") {
            leases.saved_token.set(leases.last_token).await?;
        }
        leases.by_key.insert(key, Lease { token: leases.last_token, granted: SystemTime::now() });
        Ok(leases.last_token)
    }

    async fn on_release(&self, key: u64, token: u64) -> Answer {
        let mut leases = self.leases.lock().await;
        if leases.by_key.get(&key).is_none_or(|lease| lease.token != token) {
            sometimes!("release of a lost lease");
            return Answer::Refused("the lease was lost".into());
        }
        leases.by_key.remove(&key);
        self.released.notify_waiters();
        Answer::Done
    }
}

/// A store keeps only each key's fence, since the data that a real one saves with it has no part in the protocol.
async fn on_write(host: &Host, fences: &mut StableMap<u64>, key: u64, token: u64) -> io::Result<Answer> {
    let fence = fences.at(key).await?;
    sometimes!(token < fence.get(), "write by a stale holder");
    if token < fence.get() && !host.bug("no-fencing-check") {
        return Ok(Answer::Refused(format!("fenced off by token {}", fence.get())));
    }
    fence.set(token).await.map(|()| Answer::Done)
}

#[derive(Default)]
pub struct LeaseLock(Caller);

impl Workload for LeaseLock {
    fn spec() -> Spec {
        Spec::new("lease-lock", Model::fenced_lock())
            .about("A lock service with expiring leases, whose fencing tokens guard a store")
            .nodes(2..=5)
            .keys(4)
            .duration(6 * LEASE)
            .tolerates({
                use ruckus::FaultKind::*;
                [Partition, Delay, Reset, Crash, Pause, Clock]
            })
            .bug("no-fencing-check", "the store accepts a write whatever its token")
            .bug("tokens-not-persisted", "the lock service forgets its last token in a crash")
    }

    async fn node(host: Host) -> io::Result<()> {
        if host.id() != LOCK_SERVICE {
            let fences = Mutex::new(StableMap::default());
            let answer =
                async |StoreRequest::Write { key, token }| on_write(&host, &mut *fences.lock().await, key, token).await;
            return serve(&host, answer).await;
        }
        let service = LockService::open(&host).await?;
        let answer = async |request| match request {
            LockRequest::Acquire { key } => service.on_acquire(key).await,
            LockRequest::Release { key, token } => Ok(service.on_release(key, token).await),
        };
        serve(&host, answer).await
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        let (key, token) = (key_of(op), op.value.as_u64().unwrap_or(0));
        let answer = match op.f {
            "acquire" => self.0.call(host, LOCK_SERVICE, &LockRequest::Acquire { key }).await?,
            "release" => self.0.call(host, LOCK_SERVICE, &LockRequest::Release { key, token }).await?,
            _ => self.0.call(host, 1 + key as usize % (host.nodes() - 1), &StoreRequest::Write { key, token }).await?,
        };
        match answer {
            Answer::Granted(token) => Ok(token.into()),
            Answer::Done => Ok(op.value.clone()),
            Answer::Refused(reason) => Err(OpError::failed(reason)),
        }
    }
}
