//! A case: everything besides the code that decides a run.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub(crate) const CASE_VERSION: u32 = 1;
pub(crate) const MICROSECOND: u64 = 1_000;
pub(crate) const MILLISECOND: u64 = 1_000_000;
pub(crate) const SECOND: u64 = 1_000_000_000;

/// Times and lengths are in nanoseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub version: u32,
    pub workload: String,
    pub bug: Option<String>,
    pub seed: u64,
    pub nodes: usize,
    /// When clients stop starting operations and every fault is healed.
    pub duration: u64,
    pub network: Network,
    /// The longest that a disk sync takes.
    pub sync: u64,
    pub load: Load,
    pub faults: Vec<Fault>,
    /// What this case gave when it was saved.
    pub recorded: Option<Recorded>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recorded {
    pub digest: String,
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Network {
    pub fastest: u64,
    pub slowest: u64,
    pub shape: LatencyShape,
    /// A TCP connection that is stalled for this long resets.
    pub stall_limit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LatencyShape {
    Uniform,
    /// Most packets are fast and a few are slow.
    LongTail,
    /// Each link has its own steady latency.
    Uneven,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Load {
    /// When clients begin.
    pub start: u64,
    /// The longest pause between a client's turns.
    pub think: u64,
    /// The longest pause between the operations of one turn, such as the time that a lock is held.
    pub hold: u64,
    pub keys: u64,
    /// After this many turns each, clients wait for each other. A stuck request then stays stuck, where later
    /// traffic might have freed it by chance.
    #[serde(default)]
    pub round: Option<std::num::NonZero<u32>>,
    /// Whether the run ends with final operations, after the outstanding ones have finished.
    pub finals: bool,
    pub clients: Vec<ClientPlan>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientPlan {
    /// Names the client's random stream and host, so that removing another client does not change it.
    pub id: usize,
    /// The node that it lives on or asks first.
    pub node: usize,
    /// Without a limit it goes on for the whole duration.
    pub turns: Option<u32>,
    /// Exactly the turns that it takes. Without this it draws its pauses.
    pub schedule: Option<Vec<Turn>>,
    /// Which of the workload's final turns it takes, if not all.
    pub finals: Option<std::ops::Range<usize>>,
}

/// An operation and those that follow from it, such as an acquire and its release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Turn {
    /// Names the random stream that chooses its operations.
    pub number: u32,
    /// When each operation begins, unless the one before it ends later. Any further ones come after drawn pauses.
    pub at: Vec<u64>,
}

impl Turn {
    pub fn start(&self) -> u64 {
        self.at.first().copied().unwrap_or(0)
    }

    /// Whether it begins after the load has ended. A schedule's turn that does is never taken.
    pub fn is_final(&self, duration: u64) -> bool {
        self.start() >= duration
    }
}

impl Load {
    /// The turns of every client that has a schedule.
    pub fn scheduled(&self) -> impl Iterator<Item = &Turn> {
        self.clients.iter().flat_map(|client| client.schedule.iter().flatten())
    }

    pub fn scheduled_mut(&mut self) -> impl Iterator<Item = &mut Turn> {
        self.clients.iter_mut().flat_map(|client| client.schedule.iter_mut().flatten())
    }

    pub fn last_scheduled_time(&self) -> u64 {
        self.scheduled().flat_map(|turn| &turn.at).copied().max().unwrap_or(0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fault {
    pub when: When,
    pub effect: Effect,
    pub lasts: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum When {
    At(u64),
    /// `delay` after the `count`th `event` from the time `since`, on `host` or on all hosts together.
    After {
        event: String,
        host: Option<Who>,
        #[serde(default)]
        since: u64,
        count: u32,
        delay: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Effect {
    /// Cuts `side` off from the other nodes, except `bridge`. With `flap` the cut opens and closes at that period.
    Partition {
        side: Vec<Who>,
        bridge: Option<Who>,
        direction: Direction,
        flap: Option<u64>,
    },
    /// Adds `extra` to each packet, or with `jitter` a random part of it.
    Delay {
        links: Links,
        extra: u64,
        jitter: bool,
    },
    /// TCP messages in one direction wait until it ends. Connections are still made and closed.
    Withhold {
        from: Who,
        to: Who,
    },
    Reset {
        links: Links,
    },
    Loss {
        links: Links,
        percent: u8,
    },
    Duplicate {
        links: Links,
        percent: u8,
    },
    Reorder {
        links: Links,
        percent: u8,
    },
    Crash {
        host: Who,
        how: Crash,
    },
    Pause {
        host: Who,
    },
    /// The wall clock jumps by `jump`, then gains `drift_percent` of the time that passes.
    Clock {
        host: Who,
        jump: i64,
        drift_percent: i32,
    },
    /// One of the workload's own faults.
    Operation {
        name: String,
        argument: u64,
    },
}

/// Which packets a partition stops, seen from its `side`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Direction {
    Both,
    Outgoing,
    Incoming,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Links<H = Who> {
    All,
    Of(H),
    Between(H, H),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Crash {
    /// The process dies; the machine closes its sockets and keeps its files.
    Kill,
    /// The machine goes silent and every unsynced write is lost.
    PowerLoss,
    /// The machine goes silent and unsynced writes reach the disk in part.
    TornWrites,
}

/// A host, as a case names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) enum Who {
    Node(usize),
    Client(usize),
    /// Performs the workload's own faults.
    Admin,
    /// Where the fault's event happened.
    Here,
    /// The other end of that event's message.
    Peer,
}

impl fmt::Display for Who {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Who::Node(id) => write!(out, "n{id}"),
            Who::Client(id) => write!(out, "c{id}"),
            Who::Admin => out.write_str("admin"),
            Who::Here => out.write_str("here"),
            Who::Peer => out.write_str("peer"),
        }
    }
}

impl FromStr for Who {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |prefix| text.strip_prefix(prefix)?.parse().ok();
        let named = [Who::Admin, Who::Here, Who::Peer].into_iter().find(|who| who.to_string() == text);
        named
            .or(number('n').map(Who::Node))
            .or(number('c').map(Who::Client))
            .ok_or_else(|| format!("{text:?} is not a host: write n0, n1, … or c0, c1, …"))
    }
}

impl From<Who> for String {
    fn from(who: Who) -> String {
        who.to_string()
    }
}

impl TryFrom<String> for Who {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A kind of fault that the bench can inject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Some nodes cannot reach others. TCP stalls, and then resumes or resets.
    Partition,
    /// Jitter, slow links and slow nodes.
    Delay,
    /// A TCP connection breaks, and what was in flight is lost.
    Reset,
    /// Datagrams are dropped.
    Loss,
    /// Datagrams arrive twice.
    Duplicate,
    /// Datagrams overtake each other.
    Reorder,
    /// A node is killed or loses power, and later restarts.
    Crash,
    /// A process stops while time and its sockets' buffers go on.
    Pause,
    /// The wall clock jumps and drifts.
    Clock,
}

impl FaultKind {
    /// Every kind.
    pub const ALL: [FaultKind; 9] = {
        use FaultKind::*;
        [Partition, Delay, Reset, Loss, Duplicate, Reorder, Crash, Pause, Clock]
    };

    /// The name that `--faults` and reports use.
    pub fn name(self) -> &'static str {
        ["partition", "delay", "reset", "loss", "duplicate", "reorder", "crash", "pause", "clock"][self as usize]
    }
}

impl Effect {
    pub fn kind(&self) -> &str {
        let kind = match self {
            Effect::Partition { .. } => FaultKind::Partition,
            Effect::Delay { .. } | Effect::Withhold { .. } => FaultKind::Delay,
            Effect::Reset { .. } => FaultKind::Reset,
            Effect::Loss { .. } => FaultKind::Loss,
            Effect::Duplicate { .. } => FaultKind::Duplicate,
            Effect::Reorder { .. } => FaultKind::Reorder,
            Effect::Crash { .. } => FaultKind::Crash,
            Effect::Pause { .. } => FaultKind::Pause,
            Effect::Clock { .. } => FaultKind::Clock,
            Effect::Operation { name, .. } => return name,
        };
        kind.name()
    }

    /// Whether it is over as soon as it begins.
    pub fn is_instant(&self) -> bool {
        matches!(self, Effect::Reset { .. } | Effect::Operation { .. })
    }

    /// What happens to the process `who`, if this is a crash, a pause or one of the workload's own faults.
    pub fn on_process(&self, who: Who) -> Option<String> {
        Some(match self {
            Effect::Crash { how: Crash::Kill, .. } => format!("{who} is killed"),
            Effect::Crash { how: Crash::PowerLoss, .. } => format!("{who} loses power"),
            Effect::Crash { how: Crash::TornWrites, .. } => format!("{who} loses power, tearing unsynced writes"),
            Effect::Pause { .. } => format!("{who} pauses"),
            Effect::Operation { name, argument } => format!("{name} {argument}"),
            _ => return None,
        })
    }
}

/// For how long after these faults have ended a packet that they delayed may still be on its way.
pub(crate) fn lingering<'a>(faults: impl IntoIterator<Item = &'a Fault>) -> u64 {
    let extra = |fault: &Fault| if let Effect::Delay { extra, .. } = fault.effect { extra } else { 0 };
    faults.into_iter().map(extra).fold(0, u64::saturating_add).min(u64::MAX / 8)
}

impl When {
    pub fn earliest(&self) -> u64 {
        match *self {
            When::At(time) => time,
            When::After { since, delay, .. } => since + delay,
        }
    }
}

impl Fault {
    pub fn earliest_end(&self) -> u64 {
        self.when.earliest() + self.lasts
    }

    /// Every host that the fault names.
    pub fn hosts_mut(&mut self) -> Vec<&mut Who> {
        let mut hosts = match &mut self.effect {
            Effect::Partition { side, bridge, .. } => side.iter_mut().chain(bridge).collect(),
            Effect::Delay { links, .. }
            | Effect::Reset { links }
            | Effect::Loss { links, .. }
            | Effect::Duplicate { links, .. }
            | Effect::Reorder { links, .. } => match links {
                Links::All => vec![],
                Links::Of(host) => vec![host],
                Links::Between(one, other) => vec![one, other],
            },
            Effect::Withhold { from, to } => vec![from, to],
            Effect::Crash { host, .. } | Effect::Pause { host } | Effect::Clock { host, .. } => vec![host],
            Effect::Operation { .. } => vec![],
        };
        if let When::After { host: Some(host), .. } = &mut self.when {
            hosts.push(host);
        }
        hosts
    }
}
