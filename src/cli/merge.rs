//! `ruckus merge`: the shards of a campaign as one report.

use std::io::{self, Write};
use std::path::PathBuf;

use super::check::printed;
use super::{Exit, Stop};
use crate::check::Verdict;
use crate::report::{CampaignReport, Contents, Ending, Merger, prepare_folder};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The report folder of every shard
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// Where to write the merged report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub(super) fn execute(arguments: Arguments, json: bool) -> Result<Exit, Stop> {
    let Arguments { shards, out } = arguments;
    let merger = Merger::read(&shards).map_err(Stop::bad_input)?;
    prepare_folder(Some(&out), "merged", Contents::Campaign, &shards).map_err(Stop::bad_input)?;
    let program = std::env::args_os().next().unwrap_or("ruckus".into());
    let report = merger.write(&out, &program.to_string_lossy()).map_err(Stop::bench_failed)?;
    let result = if json { format!("{}\n", report.to_json(&out)) } else { report.to_text(&out) };
    printed(io::stdout().write_all(result.as_bytes()))?;
    Ok(Exit::from(&report))
}

impl From<&CampaignReport> for Exit {
    fn from(report: &CampaignReport) -> Exit {
        match report.verdict {
            _ if report.ending == Ending::BenchFailed => Exit::BenchFailed,
            Verdict::Valid => Exit::Held,
            Verdict::Invalid => Exit::Violation,
            Verdict::Unknown => Exit::Undecided,
        }
    }
}
