//! `ruckus costs`: lock workloads side by side, over cluster sizes and loads.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

use super::{Exit, Stop, say};
use crate::Model;
use crate::campaign::Subject;
use crate::campaign::costs::{Trial, Unmeasured, measure_all};
use crate::report::costs::{Conditions, Costs, Load, Lock};
use crate::report::text::counted;
use crate::report::{Contents, prepare_folder};
use crate::workload::MOST_NODES;

const USUAL_SIZES: [usize; 5] = [3, 7, 13, 25, 50];
/// Keeps the idle run of the largest cluster within the longest that a run may last.
const LONGEST_STEP: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Lock workloads that `list` shows [default: all of them]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// Cluster sizes and ranges of them, such as 50 or 3..9,25 [default: 3,7,13,25,50]
    #[arg(long, value_name = "SIZES", value_delimiter = ',', value_parser = parse_sizes)]
    nodes: Vec<RangeInclusive<usize>>,
    /// How much the lock is wanted
    #[arg(long, value_name = "LOADS", value_delimiter = ',', default_value = "idle,busy,saturated")]
    load: Vec<Load>,
    /// What every message takes
    #[arg(long, value_name = "DURATION", default_value = "10ms", value_parser = parse_step)]
    latency: u64,
    /// The longest that the lock is held; the shortest is a quarter of it
    #[arg(long, value_name = "DURATION", default_value = "10ms", value_parser = parse_step)]
    hold: u64,
    /// The seed of the clients' pauses [default: random]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// How many runs at once [default: one for each core]
    #[arg(long, value_name = "J")]
    jobs: Option<NonZero<usize>>,
    /// Where to write the report [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn parse_sizes(text: &str) -> Result<RangeInclusive<usize>, String> {
    let (least, most) = text.split_once("..").unwrap_or((text, text));
    match [least, most].map(|size| size.trim().parse()) {
        [Ok(least @ 1..), Ok(most @ ..=MOST_NODES)] if least <= most => Ok(least..=most),
        _ => Err(format!("write a size from 1 to {MOST_NODES}, or a rising range such as 3..9")),
    }
}

fn parse_step(text: &str) -> Result<u64, String> {
    let length = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    (length <= LONGEST_STEP).then_some(length.as_nanos() as u64).ok_or(format!("it may be at most {LONGEST_STEP:?}"))
}

fn choose_locks<'a>(subjects: &'a [Subject], names: &[String]) -> Result<Vec<&'a Subject>, Stop> {
    let is_lock = |subject: &&Subject| subject.spec.model.name() == Model::lock().name();
    let mut locks: Vec<&Subject> = subjects.iter().filter(|subject| names.is_empty() && is_lock(subject)).collect();
    for name in names {
        let subject = Subject::named(subjects, name)?;
        if !is_lock(&subject) {
            let model = &subject.spec.model;
            return Err(Stop::bad_input(format!("{name} has the model {model}, and only the model lock is measured")));
        }
        if locks.iter().all(|lock| lock.spec.name != name) {
            locks.push(subject);
        }
    }
    if locks.is_empty() { Err(Stop::bad_input("no workload here has the model lock")) } else { Ok(locks) }
}

/// The sizes asked for, or else those that the workload can have which are nearest to the usual ones.
fn sizes(asked: &[RangeInclusive<usize>], possible: &RangeInclusive<usize>) -> BTreeSet<usize> {
    match asked {
        [] => USUAL_SIZES.map(|size| size.clamp(*possible.start(), *possible.end())).into(),
        _ => asked.iter().cloned().flatten().collect(),
    }
}

pub(super) fn execute(arguments: Arguments, subjects: &[Subject], json: bool) -> Result<Exit, Stop> {
    let Arguments { workloads, nodes, load, latency, hold, seed, jobs, out } = arguments;
    let conditions = Conditions { seed: seed.unwrap_or_else(|| fastrand::u32(..).into()), latency, hold };
    let (locks, loads, mut trials) = (choose_locks(subjects, &workloads)?, BTreeSet::from_iter(load), Vec::new());
    for lock in &locks {
        for nodes in sizes(&nodes, &lock.spec.nodes) {
            for &load in &loads {
                trials.push(Trial::new(lock, nodes, load, &conditions)?);
            }
        }
    }
    eprintln!("measuring {} with --seed {}", counted(trials.len(), "run"), conditions.seed);
    let jobs = jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let bar = ProgressBar::new(trials.len() as u64).with_finish(ProgressFinish::AndClear);
    let rows = measure_all(&trials, jobs, move || bar.inc(1)).map_err(|unmeasured| match unmeasured {
        Unmeasured::Broke(message) => Stop { exit: Exit::Violation, message },
        Unmeasured::Undecided(message) => Stop { exit: Exit::Undecided, message },
        Unmeasured::Error(error) => error.into(),
    })?;
    let describe = |lock: &&Subject| Lock {
        name: lock.spec.name.into(),
        formula: lock.spec.formula.map(|(words, _)| words.into()),
        faults: lock.spec.tolerated().into_iter().map(String::from).collect(),
    };
    let costs = Costs::new(conditions, locks.iter().map(describe).collect(), rows);
    let folder = prepare_folder(out.as_deref(), "costs", Contents::Report, &[]).map_err(Stop::bad_input)?;
    let page = costs.write(&folder).map_err(Stop::bench_failed)?;
    say(if json { costs.to_json(&page).to_string() } else { costs.to_text(&page) }).map(|()| Exit::Held)
}
