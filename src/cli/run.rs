//! `ruckus run`: a campaign.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::progress::Progress;
use super::{Exit, Stop, program, say};
use crate::campaign::{Options, Plan, Subject, Venue, conduct};
use crate::report::text::replay_command;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// One of the workloads that `list` shows
    workload: String,
    #[command(flatten)]
    options: Options,
}

pub(super) fn execute(arguments: Arguments, subjects: &[Subject], json: bool) -> Result<Exit, Stop> {
    let plan = Plan::new(Subject::named(subjects, &arguments.workload)?, arguments.options)?;
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).map_err(Stop::bench_failed)?;
    }
    eprintln!("running {} with --seed {}", plan.spec().name, plan.seed);
    let progress = Progress::new(&plan);
    let venue = Venue {
        replay_command: &|case: &Path| replay_command(&program(), case),
        progress: &|runs, causes| progress.update(runs, causes),
        interrupted: &interrupted,
        always_reports: true,
    };
    let finished = conduct(&plan, &venue);
    drop(progress);
    let finished = finished?;
    match finished.folder.as_deref().filter(|_| json) {
        Some(folder) => say(finished.report.to_json(folder))?,
        None => say(&finished)?,
    }
    Ok(Exit::from(&finished.report))
}
