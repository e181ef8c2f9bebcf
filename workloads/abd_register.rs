//! Attiya–Bar-Noy–Dolev multi-writer registers. Every node is a replica, and coordinates its own clients' operations.
//!
//! An operation has two phases, each with a majority: learn the latest version, then store one. A write stores its
//! successor. A read stores the version itself, so that no later read can return an older one.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use ruckus::link::Datagrams;
use ruckus::{Host, Model, Op, OpError, Spec, Value, Workload, sometimes};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::service::{Caller, key_of, serve};
use crate::stable::StableMap;

const RESEND: Duration = Duration::from_millis(50);
/// A phase gives up after this many sendings, shortly before its client would.
const ATTEMPTS: usize = 16;

/// A counter, its writer, and the value. The greatest is the latest.
///
/// The writer is a random number for each write. A node's id would not do: it coordinates several writes at once, and
/// after a crash it may reach the same counter again with another value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Version(u64, u64, Option<u64>);

/// Between nodes, over UDP. `phase` is a random number, which the answer echoes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Query { phase: u64, key: u64 },
    Latest { phase: u64, replica: usize, version: Version },
    Store { phase: u64, key: u64, version: Version },
    Stored { phase: u64, replica: usize },
}

/// From a client to its node, over TCP.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Read { key: u64 },
    Write { key: u64, value: u64 },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Done(Option<u64>),
    /// The operation had no effect.
    Unavailable,
    /// A write reached no majority, but a later read may yet spread it.
    Unsure,
}

async fn replicate(host: &Host) -> io::Result<()> {
    let (replica, mut registers) = (host.id(), StableMap::<Version>::default());
    let mut socket = Datagrams::bind(host.address(replica)).await?;
    loop {
        match socket.recv().await? {
            (from, Message::Query { phase, key }) => {
                let version = registers.at(key).await?.get();
                socket.send(from, &Message::Latest { phase, replica, version }).await?;
            }
            (from, Message::Store { phase, key, version }) => {
                let register = registers.at(key).await?;
                sometimes!(version < register.get(), "store of an old version");
                let latest = version.max(register.get());
                if host.bug("ack-before-sync") {
                    register.set_lazily(latest).await?;
                } else {
                    register.set(latest).await?;
                }
                socket.send(from, &Message::Stored { phase, replica }).await?;
            }
            (_, Message::Latest { .. } | Message::Stored { .. }) => {}
        }
    }
}

async fn coordinate(host: &Host, request: Request) -> io::Result<Answer> {
    let (Request::Read { key } | Request::Write { key, .. }) = request;
    let socket = &mut Datagrams::bind(SocketAddr::new(host.address(host.id()).ip(), 0)).await?;
    let Some(latest) = ask_majority(host, socket, |phase| Message::Query { phase, key }).await? else {
        return Ok(Answer::Unavailable);
    };
    let (version, without_majority) = match request {
        Request::Read { .. } if host.bug("no-write-back") => return Ok(Answer::Done(latest.2)),
        Request::Read { .. } => (latest, Answer::Unavailable),
        Request::Write { value, .. } => (Version(latest.0 + 1, fastrand::u64(..), Some(value)), Answer::Unsure),
    };
    let stored = ask_majority(host, socket, |phase| Message::Store { phase, key, version }).await?;
    Ok(stored.map_or(without_majority, |_| Answer::Done(version.2)))
}

/// One phase. Returns the latest version among a majority's answers, or `None` if no majority answers.
///
/// Any majority will do, so it first asks a random one, which spares nearly half of the messages, and then everyone.
async fn ask_majority(
    host: &Host,
    socket: &mut Datagrams<Message>,
    question: impl Fn(u64) -> Message,
) -> io::Result<Option<Version>> {
    let (current, majority) = (fastrand::u64(..), host.nodes() / 2 + 1);
    // Simulated hosts share the thread's generator, so its choice would change when shrinking removes anything earlier.
    let mut random = fastrand::Rng::with_seed(UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64);
    let mut asked = random.choose_multiple(0..host.nodes(), majority);
    let (mut answered, mut votes, mut latest) = (BTreeSet::new(), 0, Version::default());
    for _ in 0..ATTEMPTS {
        for replica in asked {
            socket.send(host.address(replica), &question(current)).await?;
        }
        let resend = Instant::now() + RESEND;
        while let Ok(received) = timeout_at(resend, socket.recv()).await {
            let (replica, version) = match received?.1 {
                Message::Latest { phase, replica, version } if phase == current => (replica, version),
                Message::Stored { phase, replica } if phase == current => (replica, latest),
                _ => continue,
            };
            let is_new = answered.insert(replica);
            sometimes!(!is_new, "second answer from one replica");
            sometimes!(votes > 0 && version != latest, "replicas disagree");
            votes += usize::from(is_new || host.bug("counts-duplicate-acks"));
            latest = latest.max(version);
            if votes == majority {
                return Ok(Some(latest));
            }
        }
        asked = (0..host.nodes()).filter(|replica| !answered.contains(replica)).collect();
    }
    sometimes!("no majority");
    Ok(None)
}

#[derive(Default)]
pub struct AbdRegister(Caller);

impl Workload for AbdRegister {
    fn spec() -> Spec {
        Spec::new("abd-register", Model::register())
            .about("Attiya–Bar-Noy–Dolev registers on majority quorums, over UDP and with a disk")
            .keys(16)
            .bug("no-write-back", "a read returns the latest version without storing it at a majority")
            .bug("ack-before-sync", "a replica acknowledges a version at once, and syncs it a second later")
            .bug("counts-duplicate-acks", "counts answers towards a majority, rather than replicas")
    }

    async fn node(host: Host) -> io::Result<()> {
        tokio::try_join!(replicate(&host), serve(&host, async |request| coordinate(&host, request).await)).map(drop)
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        let key = key_of(op);
        let request = op.value.as_u64().map_or(Request::Read { key }, |value| Request::Write { key, value });
        match self.0.call(host, op.node, &request).await? {
            Answer::Done(value) => Ok(value.into()),
            Answer::Unavailable => Err(OpError::failed("no majority answered")),
            Answer::Unsure => Err(OpError::unknown("no majority stored it")),
        }
    }
}
