//! The project's only `unsafe` code: libc overrides and process control.
//!
//! Unmodified tokio, `std` and `rand` ask libc for time, entropy and sleep, so that is where a run answers them.
#![allow(unsafe_code)]

#[cfg(not(all(target_os = "linux", target_env = "gnu", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("ruckus's `sim` feature needs Linux with glibc on x86-64 or AArch64; turn default features off");

mod overrides;
mod process;

pub(crate) use overrides::{OnStart, enter_run, leave_run, link_into_binary, set_clocks};
pub(crate) use process::{
    Ending, Fatal, HANG_SECONDS, detach, die_with_us, exit_now, fork_run, prepare_heap, progress, set_stopped,
    take_stdin,
};
