//! Campaigns: draw cases, run each in a fresh process, and shrink and report the failures.

mod cases;
mod conduct;
pub(crate) mod costs;
mod draw;
mod judge;
mod lane;
mod library;
mod mutate;
mod options;
mod pin;
mod publish;
mod runner;
mod script;
mod search;
mod shrink;
mod subject;
mod trust;
mod worker;

pub(crate) use cases::{find_cases, load_case};
pub use conduct::Finished;
pub(crate) use conduct::{Venue, conduct};
pub use library::Campaign;
pub(crate) use options::{Options, Plan, check_bug, check_nodes};
pub(crate) use publish::{Replayed, replay};
pub(crate) use runner::Runner;
pub(crate) use subject::Subject;

/// Why a campaign has no verdict.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CampaignError {
    /// An option or a file is wrong.
    #[error("{0}")]
    BadInput(String),
    /// The bench itself failed, or one case ran in two ways.
    #[error("{0}")]
    BenchFailed(String),
}

impl CampaignError {
    pub(crate) fn bad_input(message: impl std::fmt::Display) -> Self {
        CampaignError::BadInput(message.to_string())
    }

    pub(crate) fn bench_failed(message: impl std::fmt::Display) -> Self {
        CampaignError::BenchFailed(message.to_string())
    }
}
