//! `ruckus compare`: what a change did to a campaign's failures and figures.

use std::path::PathBuf;

use super::{Exit, Stop, say};
use crate::report::{Comparison, Contents, prepare_folder};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The report folder of the campaign before the change
    #[arg(value_name = "OLD_DIR")]
    old: PathBuf,
    /// The report folder of the campaign after it
    #[arg(value_name = "NEW_DIR")]
    new: PathBuf,
    /// Where to write the comparison [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn execute(arguments: Arguments, json: bool) -> Result<Exit, Stop> {
    let Arguments { old, new, out } = arguments;
    let comparison = Comparison::read(&old, &new).map_err(Stop::bad_input)?;
    let folder =
        prepare_folder(out.as_deref(), "compare", Contents::Comparison, &[old, new]).map_err(Stop::bad_input)?;
    let page = comparison.write(&folder).map_err(Stop::bench_failed)?;
    if json { say(comparison.to_json(&page)) } else { say(comparison.to_text(&page).trim_end()) }?;
    Ok(comparison.verdict.into())
}
