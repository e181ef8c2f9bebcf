//! `ruckus merge`: the shards of a campaign as one report.

use std::path::PathBuf;

use super::{Exit, Stop, program, say};
use crate::report::{Contents, Merger, prepare_folder};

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
    let report = merger.write(&out, &program()).map_err(Stop::bench_failed)?;
    if json { say(report.to_json(&out)) } else { say(report.to_text(&out).trim_end()) }?;
    Ok(Exit::from(&report))
}
