//! A fault-injection test bench and Jepsen-style history checker for tokio code.
//!
//! Node code imports its sockets from [`net`] and its files from [`fs`]. Without the default `sim` feature those are
//! tokio's own modules, and little else is compiled. With it:
//!
//! - a `Workload` says how to start a node and perform an operation;
//! - a `Campaign` runs it through many fault schedules as an ordinary test, and `Cli` does so from a command line;
//! - `history`, `check` and `report` also work alone, on a history from anywhere.

#[cfg(feature = "sim")]
mod campaign;
#[cfg(feature = "sim")]
pub mod check;
#[cfg(feature = "sim")]
mod cli;
#[cfg(feature = "sim")]
pub mod history;
#[cfg(feature = "sim")]
pub mod model;
mod node;
#[cfg(feature = "sim")]
mod real;
#[cfg(feature = "sim")]
pub mod report;
#[cfg(feature = "sim")]
mod sim;
#[cfg(feature = "sim")]
mod sys;
#[cfg(feature = "sim")]
pub mod trace;
#[cfg(feature = "sim")]
mod workload;

pub use node::link;
#[doc(hidden)]
pub use node::marks as __marks;
#[cfg(not(feature = "sim"))]
pub use tokio::{fs, net};
#[cfg(feature = "sim")]
pub use {
    campaign::{Campaign, CampaignError, Finished},
    cli::Cli,
    model::Model,
    node::{fs, net},
    serde_json::{Value, json},
    sim::case::FaultKind,
    workload::{Draw, Host, Op, OpError, Spec, Violation, Workload},
};
