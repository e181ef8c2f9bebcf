//! One line of a history, and the native format that holds them.

use std::fmt;
use std::io::{self, BufWriter, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The start or the end of an operation, or a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Nanoseconds since the run began. Only latencies and drawings use it: the order of events is real time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
    /// Who acted.
    pub process: Process,
    /// Whether the operation starts here, or how it ended.
    #[serde(rename = "type")]
    pub kind: EventKind,
    /// The operation's name, such as `read`.
    pub f: String,
    /// The argument of an invocation, or the result of a completion.
    #[serde(default)]
    pub value: Value,
    /// The object acted on. Each key is checked on its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Value>,
    /// The node that served the operation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Why the operation failed or timed out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Event {
    /// A client's event with no time, key, node or error.
    pub fn new(client: u64, kind: EventKind, f: impl Into<String>, value: impl Into<Value>) -> Self {
        let process = Process::Client(client);
        Event { time: None, process, kind, f: f.into(), value: value.into(), key: None, node: None, error: None }
    }
}

/// Whether an event starts an operation, or how it ends one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    /// The operation starts.
    Invoke,
    /// It took effect once, between its two events.
    Ok,
    /// It had no effect.
    Fail,
    /// It may take effect once at any moment after its invocation, or never.
    Info,
}

impl EventKind {
    /// The word that stands for this kind in a file.
    pub fn name(self) -> &'static str {
        match self {
            EventKind::Invoke => "invoke",
            EventKind::Ok => "ok",
            EventKind::Fail => "fail",
            EventKind::Info => "info",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        [EventKind::Invoke, EventKind::Ok, EventKind::Fail, EventKind::Info].into_iter().find(|k| k.name() == name)
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// Who an event belongs to. A client runs one operation at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Process {
    /// The injector of faults. Its events are markers, not operations.
    Nemesis,
    /// A numbered client.
    #[serde(untagged)]
    Client(u64),
    /// A client that another recorder gave a name instead of a number.
    #[serde(untagged)]
    Named(String),
}

impl fmt::Display for Process {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Process::Nemesis => out.pad("nemesis"),
            Process::Client(number) => number.fmt(out),
            Process::Named(name) => out.pad(&name.escape_debug().to_string()),
        }
    }
}

/// Writes events in the native format: one JSON object a line, numbered by `index` from 0.
pub fn write_jsonl(events: &[Event], out: impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a> {
        index: usize,
        #[serde(flatten)]
        event: &'a Event,
    }
    let mut out = BufWriter::new(out);
    for (index, event) in events.iter().enumerate() {
        serde_json::to_writer(&mut out, &Line { index, event })?;
        out.write_all(b"\n")?;
    }
    out.flush()
}
