//! The worker process, which forks once for each run, and the messages that it exchanges with the campaign.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::judge::{RunResult, judge};
use crate::sim::case::Case;
use crate::sim::{self, Watch};
use crate::sys::{self, Ending};
use crate::workload::Workload;

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Result(Box<RunResult>),
    /// The run's process ended without a result, during this step.
    Ended(Ending, u64),
    Error(String),
}

pub(super) fn send(socket: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut frame = Vec::with_capacity(4000);
    frame.extend([0; 8]);
    let mut frame = postcard::to_extend(message, frame).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    socket.write_all(&frame)
}

pub(super) fn receive<T: DeserializeOwned>(socket: &mut UnixStream) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; u64::from_le_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// Carries what only a self-describing format can, such as the values in a history.
pub(super) mod as_json {
    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(value: &impl Serialize, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&serde_json::to_vec(value).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
        serde_json::from_slice(<&[u8]>::deserialize(input)?).map_err(de::Error::custom)
    }
}

/// Each child reads its own case, so the worker's memory never changes and every run starts from the same state.
pub(super) fn serve<W: Workload>() -> ! {
    let Ok(mut socket) = sys::take_stdin() else { sys::exit_now(1) };
    sys::prepare_heap();
    while sys::progress().last.load(Relaxed) == 0 {
        let reply = match sys::fork_run(|| run_one::<W>(&mut socket)) {
            Ok(Ending::Finished) => continue,
            Ok(ending) => Reply::Ended(ending, sys::progress().step.load(Relaxed)),
            Err(error) => Reply::Error(format!("cannot fork: {error}")),
        };
        if send(&mut socket, &reply).is_err() || matches!(reply, Reply::Error(_)) {
            break;
        }
    }
    sys::exit_now(0)
}

fn run_one<W: Workload>(socket: &mut UnixStream) {
    match receive::<(Case, Watch)>(socket) {
        Ok((case, watch)) => {
            let (spec, mut observed) = sim::run::<W>(&case, watch);
            let judged = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                judge(&spec, &case, &mut observed, watch.trace || watch.history)
            }));
            let reply = match judged {
                Ok(Ok(result)) => Reply::Result(Box::new(result)),
                Ok(Err(error)) => Reply::Error(error),
                Err(panic) => {
                    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                    Reply::Error(format!("a model or an invariant panicked: {}", message.unwrap_or("no message")))
                }
            };
            let _ = send(socket, &reply);
            // The process is about to exit.
            std::mem::forget((observed, reply));
        }
        Err(_) => sys::progress().last.store(1, Relaxed),
    }
    sys::progress().finished.store(1, Relaxed);
}
