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
use tokio::sync::Mutex;

use crate::service::{Caller, key_of, serve};
use crate::stable::{Stable, StableMap};

const LOCK_SERVICE: usize = 0;
/// Longer than any turn that the bench draws, unless a fault holds it up.
const LEASE: Duration = Duration::from_millis(600);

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

/// A clock that has gone back ends the lease too, or it could block its key for as long as the clock was wrong.
fn is_running(since: SystemTime) -> bool {
    since.elapsed().is_ok_and(|age| age < LEASE)
}

struct LockService {
    last_token: u64,
    saved_token: Stable<u64>,
    leases: BTreeMap<u64, Lease>,
    /// Leases are not saved. After a restart it waits out any that it may have granted.
    restarted: Option<SystemTime>,
}

impl LockService {
    async fn open() -> io::Result<Self> {
        let saved_token = Stable::open("token").await?;
        let last_token = saved_token.get();
        Ok(LockService {
            last_token,
            saved_token,
            leases: BTreeMap::new(),
            restarted: (last_token > 0).then(SystemTime::now),
        })
    }

    async fn on_acquire(&mut self, host: &Host, key: u64) -> io::Result<Answer> {
        if self.restarted.is_some_and(is_running) {
            sometimes!("acquire just after a restart");
            return Ok(Answer::Refused("an earlier lease may still be running".into()));
        }
        if self.leases.get(&key).is_some_and(|lease| is_running(lease.granted)) {
            return Ok(Answer::Refused("the lock is held".into()));
        }
        sometimes!(self.leases.contains_key(&key), "lease expired");
        self.last_token += 1;
        if !host.bug("tokens-not-persisted") {
            self.saved_token.set(self.last_token).await?;
        }
        self.leases.insert(key, Lease { token: self.last_token, granted: SystemTime::now() });
        Ok(Answer::Granted(self.last_token))
    }

    fn on_release(&mut self, key: u64, token: u64) -> Answer {
        if self.leases.get(&key).is_none_or(|lease| lease.token != token) {
            sometimes!("release of a lost lease");
            return Answer::Refused("the lease was lost".into());
        }
        self.leases.remove(&key);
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
            .duration(8 * LEASE)
            .timeout(Some(2 * LEASE))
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
        let service = Mutex::new(LockService::open().await?);
        let answer = async |request| match request {
            LockRequest::Acquire { key } => service.lock().await.on_acquire(&host, key).await,
            LockRequest::Release { key, token } => Ok(service.lock().await.on_release(key, token)),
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
