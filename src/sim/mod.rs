//! The simulator: runs one case, in strict order of simulated time, on the calling thread.

mod address;
mod agenda;
pub(crate) mod case;
mod disk;
mod faults;
mod handshake;
mod kernel;
mod logs;
mod process;
pub(crate) mod random;
mod recorder;
mod stage;
mod tcp;
mod udp;
mod wire;
mod world;

use std::sync::atomic::Ordering::Relaxed;

pub(crate) use address::outward;
pub(crate) use disk::{Access, Disk};
pub(crate) use logs::Capture;
pub(crate) use recorder::{Breakdown, Exchange, Fired, Moment, Observed};
pub(crate) use tcp::EndId;
pub(crate) use world::{World, alive, is_running};

use crate::sys;
use crate::workload::{Spec, Workload};
use agenda::Due;
use case::Case;
use process::Process;
use world::with_world;

/// How to watch a run. No field changes what happens in it.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Watch {
    /// Whether to keep messages and log lines.
    pub trace: bool,
    /// Whether to return the history even without them.
    pub history: bool,
    /// A step known to kill the process: stop just before it, to see what led there.
    pub stop_before: Option<u64>,
}

/// Runs `case`. A process can do this once, since it leaves statics and thread-locals used.
pub(crate) fn run<W: Workload>(case: &Case, watch: Watch) -> (Spec, Observed) {
    sys::enter_run(case.seed, process::thread_would_block);
    // Not sooner: a `HashMap` made before this would fix the thread's hash keys from real entropy.
    let spec = W::spec();
    process::catch_panics();
    let _logs = logs::capture(watch.trace);
    let mut processes: Vec<Option<Process>> = (0..World::install(&spec, case, watch.trace)).map(|_| None).collect();
    let mut steps = 0;
    while let Some((host, life)) = with_world(World::next_step) {
        steps += 1;
        if watch.stop_before == Some(steps) {
            break;
        }
        sys::progress().step.store(steps, Relaxed);
        let process = &mut processes[host];
        if process.as_ref().is_none_or(|process| Some(process.life) != life) {
            // Its destructors run now, and find the host dead.
            with_world(|world| world.is_burying = true);
            *process = None;
            let now = with_world(|world| {
                world.is_burying = false;
                world.agenda.now
            });
            *process = life.map(|life| Process::start(life, now, || stage::launch::<W>(&spec, case, host)));
        }
        if let Some(next_timer) = process.as_ref().map(Process::run_until_idle) {
            with_world(|world| world.set_timer(host, next_timer));
        }
    }
    sys::progress().step.store(0, Relaxed);
    sys::leave_run();
    // The process is about to exit, which is far cheaper than shutting every runtime down.
    std::mem::forget(processes);
    let _ = std::panic::take_hook();
    (spec, with_world(|world| world.finish(steps)))
}

impl World {
    /// Works through the agenda until some host has to run. Returns it and its life, which is `None` if it has died.
    fn next_step(&mut self) -> Option<(usize, Option<u32>)> {
        loop {
            if self.recorder.breakdown.is_some() || self.is_over() {
                return None;
            }
            let woken = match self.agenda.advance()? {
                Due::Timer(host) => self.timer_fires(host),
                Due::Wake(host) => Some(host),
                Due::Boot(host) => self.boot(host),
                Due::Segment(end) => self.segment_arrives(end),
                Due::StallLimit(end, since) => self.stall_limit_passes(end, since),
                Due::Datagram(datagram) => self.datagram_arrives(*datagram),
                Due::Fault(change) => {
                    self.change_faults(change);
                    None
                }
                Due::Deadline => return None,
            };
            if let Some(host) = woken.filter(|&host| self.hosts[host].pauses == 0) {
                return Some((host, self.enter(host)));
            }
        }
    }
}
