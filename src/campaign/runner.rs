//! Runs cases through one worker, and turns the death of a run's process into that run's failure.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use super::CampaignError;
use super::judge::{Finding, Judgement, RunResult};
use super::subject::{Subject, WORKER_VARIABLE};
use super::worker::{Reply, receive, send};
use crate::sim::Watch;
use crate::sim::case::Case;
use crate::sys::{self, Ending, Fatal, HANG_SECONDS};

/// Set it to see what node code prints.
const OUTPUT_VARIABLE: &str = "RUCKUS_OUTPUT";

pub(crate) struct Runner {
    worker: Child,
    socket: UnixStream,
}

impl Runner {
    pub fn start(subject: &Subject) -> Result<Runner, CampaignError> {
        if std::env::var_os(WORKER_VARIABLE).is_some() {
            return Err(CampaignError::bench_failed(format!(
                "{WORKER_VARIABLE} is set, but this is no worker; unset it"
            )));
        }
        let output =
            || if std::env::var_os(OUTPUT_VARIABLE).is_some() { std::io::stderr().into() } else { Stdio::null() };
        let start = || {
            let (socket, theirs) = UnixStream::pair()?;
            // This path stays valid even if a new build replaces the binary in the middle of a campaign.
            let mut command = Command::new("/proc/self/exe");
            command.env(WORKER_VARIABLE, &subject.id).stdin(OwnedFd::from(theirs)).stdout(output()).stderr(output());
            std::io::Result::Ok(Runner { worker: sys::detach(&mut command).spawn()?, socket })
        };
        start().map_err(|error| CampaignError::bench_failed(format!("cannot start a worker: {error}")))
    }

    pub(super) fn run(&mut self, case: &Case) -> Result<RunResult, CampaignError> {
        self.watch(case, Watch::default())
    }

    /// Also returns the history.
    pub(super) fn record(&mut self, case: &Case) -> Result<RunResult, CampaignError> {
        self.watch(case, Watch { history: true, ..Watch::default() })
    }

    /// Also returns the history, the messages and the log.
    pub(super) fn trace(&mut self, case: &Case) -> Result<RunResult, CampaignError> {
        self.watch(case, Watch { trace: true, ..Watch::default() })
    }

    /// The events of a run, whatever its verdict; none if its process dies.
    pub(super) fn events_of(&mut self, case: &Case) -> Result<super::draw::Events, CampaignError> {
        Ok(self.ask(case, Watch::default())?.map(|result| result.moments).unwrap_or_default())
    }

    fn watch(&mut self, case: &Case, watch: Watch) -> Result<RunResult, CampaignError> {
        let (ending, step) = match self.ask(case, watch)? {
            Ok(result) => return Ok(result),
            Err(death) => death,
        };
        let Ok(mut result) = self.ask(case, Watch { stop_before: Some(step), history: true, ..watch })? else {
            return Err(CampaignError::bench_failed(format!("one case died in two ways. {}", super::trust::CAUSES)));
        };
        let (kind, what) = describe(&ending);
        let explanation = format!("{} {what}", result.last_host);
        result.judgement =
            Judgement::Failed(Finding { kind: kind.into(), cause: what, explanation, witness: Vec::new() });
        Ok(result)
    }

    /// The run's result, or how its process ended and at which step.
    fn ask(&mut self, case: &Case, watch: Watch) -> Result<Result<RunResult, (Ending, u64)>, CampaignError> {
        let reply = send(&mut self.socket, &(case, watch)).and_then(|()| receive(&mut self.socket));
        match reply.map_err(|error| CampaignError::bench_failed(format!("lost a worker: {error}")))? {
            Reply::Result(result) => Ok(Ok(*result)),
            Reply::Ended(ending, 0) => Err(CampaignError::bench_failed(format!(
                "the run with seed {} ended outside node code ({ending:?}); set {OUTPUT_VARIABLE}=1 to see its output",
                case.seed
            ))),
            Reply::Ended(ending, step) => Ok(Err((ending, step))),
            Reply::Error(message) => Err(CampaignError::BenchFailed(message)),
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // The waiting child sees the end of the stream and has the worker stop, so neither is left behind.
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = self.worker.wait();
    }
}

/// The kind of failure, and what the host did.
fn describe(ending: &Ending) -> (&'static str, String) {
    match ending {
        Ending::Stopped(Fatal::Hang) => (
            "hang",
            format!("ran for {HANG_SECONDS} s of CPU time without waiting for anything: a loop spins, or only yields"),
        ),
        Ending::Stopped(Fatal::Blocked) => (
            "hang",
            "blocked its thread on a lock, a channel or `block_on`, and nothing else can run to release it".into(),
        ),
        Ending::Stopped(Fatal::Thread) => (
            "escape",
            "was stopped as it started a thread. `std::thread`, `spawn_blocking` and `tokio::fs` run outside the \
             simulation: use `tokio::spawn` and `ruckus::fs`"
                .into(),
        ),
        Ending::Stopped(Fatal::Socket) => {
            ("escape", "was stopped as it reached for a real socket: import sockets from `ruckus::net`".into())
        }
        Ending::Died(how) => (
            "abort",
            format!("ended its process ({how}): it aborted, exited, overflowed its stack or ran out of memory"),
        ),
        Ending::Finished => unreachable!("a run that finishes replies for itself"),
    }
}
