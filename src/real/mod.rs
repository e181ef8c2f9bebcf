//! The same node code as operating-system processes, with real sockets and files.
//!
//! Each host is a process that performs operations on request. The bench records a request before sending it and an
//! answer after getting it, so every recorded interval contains the true one and no false alarm can follow.

mod cluster;
mod host;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use cluster::run;
pub(crate) use host::{Place, serve};

use crate::workload::OpError;

/// The built-in faults that signals can inject.
pub(crate) const FAULTS: [&str; 2] = ["crash", "pause"];

#[derive(Serialize, Deserialize)]
struct Request {
    id: u64,
    /// Requests with the same session share one client's state.
    session: (usize, u64),
    f: String,
    value: Value,
    key: Option<Value>,
    node: usize,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Done(u64, Result<Value, OpError>),
    /// The kind of failure, and what the host did.
    Broke(String, String),
}
