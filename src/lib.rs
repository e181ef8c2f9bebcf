//! A fault-injection test bench and Jepsen-style history checker for tokio code.

#[cfg(feature = "sim")]
pub mod check;
#[cfg(feature = "sim")]
pub mod cli;
#[cfg(feature = "sim")]
pub mod history;
#[cfg(feature = "sim")]
pub mod model;
#[cfg(feature = "sim")]
pub mod report;
#[cfg(feature = "sim")]
pub mod trace;
