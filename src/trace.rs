//! What a run did besides its operations: faults, messages and log lines.
//!
//! Times are nanoseconds since the run began. Hosts are indexes into [`Trace::hosts`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Everything observed around a run's history. Each list is sorted by time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    /// Host names: `n0`, `n1`, … for nodes, then `c0`, `c1`, … for client hosts.
    pub hosts: Vec<String>,
    /// The faults that fired.
    pub faults: Vec<FaultSpan>,
    /// Typed link messages and raw TCP and UDP traffic.
    pub messages: Vec<Message>,
    /// `tracing` events from node code.
    pub logs: Vec<LogLine>,
    /// When every fault was healed and the run began to drain.
    pub healed: u64,
    /// When the run ended.
    pub end: u64,
}

/// One fault, from when it fired until it was healed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FaultSpan {
    /// The fault kind, such as `partition`. A `crash` ends when the host restarts.
    pub kind: String,
    /// What happened, such as `n2 loses power`.
    pub label: String,
    /// The hosts that it hit.
    pub hosts: Vec<usize>,
    /// When it fired.
    pub start: u64,
    /// When it was healed; equal to `start` for an instant fault such as `reset`.
    pub end: u64,
}

/// One message between two hosts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// The sender.
    pub from: usize,
    /// The receiver.
    pub to: usize,
    /// The lower-case message kind, or `tcp` or `udp` for raw traffic.
    pub kind: String,
    /// The contents of a typed message, as JSON text; absent for raw traffic.
    pub body: Option<String>,
    /// The payload's size.
    pub bytes: usize,
    /// When it was sent.
    pub sent: u64,
    /// When it reached the receiver; absent if it was lost.
    pub received: Option<u64>,
    /// Whether a partition or a pause held it back on its way.
    pub held: bool,
}

/// One `tracing` event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogLine {
    /// The host whose code logged it.
    pub host: usize,
    /// When it was logged.
    pub time: u64,
    /// `TRACE`, `DEBUG`, `INFO`, `WARN` or `ERROR`.
    pub level: String,
    /// The message and its fields.
    pub text: String,
}
