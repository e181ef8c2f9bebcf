//! One life of one host's process: a tokio runtime that runs until it has nothing to do.
//!
//! The runtime's clock is not paused. It reads the simulated clock through libc, and when it tries to sleep until
//! its next timer the scheduler takes over. So an idle host costs nothing, and no host ever runs ahead of another.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};

use tokio::runtime::{Builder, LocalOptions, LocalRuntime};

use super::case::MILLISECOND;
use super::recorder::Breakdown;
use super::world::{World, alive, with_world};

/// Longer than any run.
const NEVER: std::time::Duration = std::time::Duration::from_secs(365 * 24 * 3600);

thread_local! {
    /// Tells the runtime's own sleep from node code that blocks the thread.
    static PARKING: Cell<bool> = const { Cell::new(false) };
    /// Set once the runtime is idle, to the time of its next timer.
    static IDLE: Cell<Option<u64>> = const { Cell::new(None) };
    static SCHEDULER: RefCell<Option<Waker>> = const { RefCell::new(None) };
}

pub(super) struct Process {
    runtime: LocalRuntime,
    pub life: u32,
    born: u64,
}

impl Process {
    pub fn start(life: u32, born: u64, spawn_tasks: impl FnOnce()) -> Self {
        let runtime = Builder::new_current_thread()
            .enable_time()
            .on_thread_park(|| PARKING.set(true))
            .on_thread_unpark(|| PARKING.set(false))
            .build_local(LocalOptions::default())
            .expect("a runtime without I/O needs nothing from the system");
        runtime.block_on(async {
            // With no timer at all, the runtime would sleep again until another thread woke it.
            tokio::spawn(tokio::time::sleep(NEVER));
            spawn_tasks();
        });
        Process { runtime, life, born }
    }

    /// Returns the time of the next timer.
    pub fn run_until_idle(&self) -> u64 {
        self.runtime.block_on(poll_fn(|context| match IDLE.take() {
            // tokio sleeps for whole milliseconds from now, which would make a timer depend on when it last woke.
            Some(next_timer) => Poll::Ready(next_timer - (next_timer - self.born) % MILLISECOND),
            None => {
                with_world(World::wake_sleepers);
                SCHEDULER.set(Some(context.waker().clone()));
                Poll::Pending
            }
        }))
    }
}

/// Ends the step if the caller is an idle runtime. Any other wait could never end, as there is one thread.
pub(super) fn thread_would_block(until: u64) -> bool {
    if PARKING.get() {
        IDLE.set(Some(until));
        SCHEDULER.take().into_iter().for_each(Waker::wake);
    }
    PARKING.get()
}

/// tokio swallows the panic of a spawned task, so the hook is the one place that sees them all.
pub(super) fn catch_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let message = panic.payload_as_str().unwrap_or("no message");
        if super::world::is_busy() {
            // The simulator itself is at fault, and nothing that follows can be trusted.
            eprintln!("ruckus panicked at {place}: {message}");
            crate::sys::progress().step.store(0, std::sync::atomic::Ordering::Relaxed);
            crate::sys::exit_now(101);
        }
        // tokio's own files have no I/O driver here. Files and threads are stopped sooner, in libc.
        let (kind, what) = match message.contains("IO is disabled") {
            true => ("escape", "used real I/O, which the simulator cannot control".to_owned()),
            false => ("panic", format!("panicked at {place}: {message}")),
        };
        alive(|world| world.break_down(Breakdown { kind: kind.into(), cause: place.clone(), what }));
    }));
}
