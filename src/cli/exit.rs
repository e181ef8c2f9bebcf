//! Exit codes, and the one place where errors map to them.

use std::fmt::Display;

use crate::check::Verdict;
use crate::report::{CampaignReport, Ending};

/// How a command ended. Of several outcomes the greatest is the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Held,
    Undecided,
    Violation,
    BadInput,
    BenchFailed,
}

impl Exit {
    pub(crate) fn code(self) -> u8 {
        match self {
            Exit::Held => 0,
            Exit::Violation => 1,
            Exit::BadInput => 2,
            Exit::Undecided => 3,
            Exit::BenchFailed => 4,
        }
    }
}

/// Why a command stopped before it had a result.
#[derive(Debug)]
pub(crate) struct Stop {
    pub(crate) exit: Exit,
    pub(crate) message: String,
}

impl Stop {
    pub(crate) fn bad_input(message: impl Display) -> Self {
        Stop { exit: Exit::BadInput, message: message.to_string() }
    }

    pub(crate) fn bench_failed(message: impl Display) -> Self {
        Stop { exit: Exit::BenchFailed, message: message.to_string() }
    }
}

impl From<crate::CampaignError> for Stop {
    fn from(error: crate::CampaignError) -> Self {
        match error {
            crate::CampaignError::BadInput(message) => Stop::bad_input(message),
            crate::CampaignError::BenchFailed(message) => Stop::bench_failed(message),
        }
    }
}

impl From<&CampaignReport> for Exit {
    fn from(report: &CampaignReport) -> Exit {
        if report.ending == Ending::BenchFailed { Exit::BenchFailed } else { report.verdict.into() }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        match verdict {
            Verdict::Valid => Exit::Held,
            Verdict::Invalid => Exit::Violation,
            Verdict::Unknown => Exit::Undecided,
        }
    }
}
