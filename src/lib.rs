//! A fault-injection test bench and Jepsen-style history checker for tokio code.

#[cfg(feature = "sim")]
pub mod cli;
#[cfg(feature = "sim")]
pub mod trace;
