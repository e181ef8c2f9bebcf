//! A campaign from start to end: saved cases, the search, shrinking, and the report.

mod real;
mod saved;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::CampaignError;
use super::cases::{find_cases, save_case};
use super::draw::draw_probe;
use super::judge::RunResult;
use super::options::{Plan, Strategy};
use super::publish::{Replayed, replay, replay_after};
use super::runner::Runner;
use super::search::{Group, search};
use super::shrink::shrink;
use crate::check::Verdict;
use crate::report::{CASE, CampaignReport, Contents, Ending, Failure, new_subfolder, prepare_folder};
use crate::sim::case::Case;

/// What differs between a command line and a test.
pub(crate) struct Venue<'a> {
    /// The command that replays the case at a path.
    pub replay_command: &'a (dyn Fn(&Path) -> String + Sync),
    /// Told the number of runs and of causes of failure so far.
    pub progress: &'a (dyn Fn(u64, usize) + Sync),
    pub interrupted: &'a AtomicBool,
    /// Whether a campaign that holds writes a report too.
    pub always_reports: bool,
}

impl Venue<'_> {
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }
}

/// A campaign's result. It prints as the summary that the command line shows.
#[derive(Clone, Debug)]
pub struct Finished {
    /// The verdict, the failures and the sums.
    pub report: CampaignReport,
    /// Where the report was written, if it was.
    pub folder: Option<PathBuf>,
}

impl std::fmt::Display for Finished {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.report.to_text(self.folder.as_deref().unwrap_or(Path::new("(not written)"))).trim_end())
    }
}

struct Conductor<'a> {
    plan: &'a Plan,
    venue: &'a Venue<'a>,
    runner: Runner,
    report: CampaignReport,
    folder: Option<PathBuf>,
}

pub(crate) fn conduct(plan: &Plan, venue: &Venue) -> Result<Finished, CampaignError> {
    let began = Instant::now();
    let saved = saved::saved_cases(plan)?;
    let (runner, report) = (Runner::start(&plan.subject)?, CampaignReport::new(plan.settings()));
    let mut conductor = Conductor { plan, venue, runner, report, folder: None };
    if venue.always_reports {
        conductor.folder()?;
    }
    let searched = if plan.options.real { conductor.run_real(began) } else { conductor.replay_and_search(saved) };
    let doubt = match searched {
        Err(CampaignError::BenchFailed(reason)) => {
            conductor.report.ending = Ending::BenchFailed;
            Some(reason)
        }
        other => other?,
    };
    conductor.report.judge(doubt);
    conductor.report.wall_seconds = began.elapsed().as_secs_f64();
    if venue.always_reports || conductor.report.verdict != Verdict::Valid {
        let folder = conductor.folder()?;
        conductor.report.write(folder).map_err(CampaignError::bench_failed)?;
    }
    Ok(Finished { report: conductor.report, folder: conductor.folder })
}

impl Conductor<'_> {
    fn folder(&mut self) -> Result<PathBuf, CampaignError> {
        let (options, name) = (&self.plan.options, self.plan.spec().name);
        if self.folder.is_none() {
            let inputs = options.cases.iter().flat_map(|folder| find_cases(folder)).flatten().collect::<Vec<_>>();
            let folder = prepare_folder(options.out.as_deref(), name, Contents::Campaign, &inputs);
            self.folder = Some(folder.map_err(CampaignError::bad_input)?);
        }
        Ok(self.folder.clone().expect("set above"))
    }

    /// Returns a reason to doubt the verdict, if there is one.
    fn replay_and_search(&mut self, saved: Vec<(PathBuf, Case)>) -> Result<Option<String>, CampaignError> {
        for (path, case) in saved.iter().take_while(|_| !self.venue.is_interrupted()) {
            self.replay_saved(path, case)?;
            if !self.report.failures.is_empty() && !self.plan.options.keep_going {
                self.report.ending = Ending::FirstFailure;
                return Ok(None);
            }
        }
        let aims = self.plan.draws_faults() && self.plan.options.search >= Strategy::Aimed;
        let probe = aims.then(|| self.runner.events_of(&draw_probe(self.plan))).transpose()?;
        let found = search(self.plan, self.venue, &probe.unwrap_or_default());
        (self.report.tally, self.report.ending) = (found.tally, found.ending);
        if found.ungrouped > 0 {
            self.report.notes.push(format!("{} more runs failed, for causes beyond those listed.", found.ungrouped));
        }
        found.groups.into_iter().try_for_each(|group| self.report_failure(group))?;
        if let Some((case, _)) =
            found.sample.filter(|_| self.venue.always_reports && found.ending != Ending::BenchFailed)
        {
            let replayed = replay(&mut self.runner, self.plan.spec(), &case)?;
            self.report.sample = Some(self.write("sample", &replayed)?.0);
        }
        let undecided = self.report.cases.iter().find(|case| case.verdict == Verdict::Unknown);
        Ok(found.doubt.or(undecided.map(|case| format!("{} was not decided: {}", case.case, case.explanation))))
    }

    /// Returns the subfolder's name and the replay command.
    fn write(&mut self, name: &str, replayed: &Replayed) -> Result<(String, String), CampaignError> {
        let root = self.folder()?;
        let name = new_subfolder(&root, name).map_err(CampaignError::bench_failed)?;
        let command = (self.venue.replay_command)(&root.join(&name).join(CASE));
        replayed.write(&root.join(&name), command.clone())?;
        Ok((name, command))
    }

    fn shrink_and_save(&mut self, mut case: Case, mut result: RunResult) -> Result<Replayed, CampaignError> {
        let (spec, options) = (self.plan.spec(), &self.plan.options);
        if !options.no_shrink {
            // Shrinking a case that does not repeat would only hide that.
            if result.judgement.kind() != Some("hang") {
                let again = self.runner.run(&case)?;
                super::trust::confirm(&mut self.runner, &case, &result, &again)?;
            }
            (case, result) = shrink(&mut self.runner, self.plan, self.venue, case, result)?;
        }
        let mut replayed = replay_after(&mut self.runner, spec, &case, &result)?;
        // A step at the very edge of the hang limit may not hang twice.
        replayed.judgement = result.judgement;
        if let Some(folder) = &options.cases {
            let path = save_case(folder, &replayed.case).map_err(|error| format!("{}: {error}", folder.display()));
            self.report.notes.push(format!("Saved {}.", path.map_err(CampaignError::BenchFailed)?.display()));
        }
        Ok(replayed)
    }

    fn report_failure(&mut self, Group { index, case, result, runs }: Group) -> Result<(), CampaignError> {
        let replayed = self.shrink_and_save(case, result)?;
        self.add_failure(&replayed, runs, index).map(drop)
    }

    /// Returns the subfolder's name.
    fn add_failure(&mut self, replayed: &Replayed, runs: u64, first_run: u64) -> Result<String, CampaignError> {
        let finding = replayed.judgement.finding().expect("only failures are added").clone();
        let (folder, replay) = self.write(&finding.kind, replayed)?;
        let (tolerated, faults) = (self.plan.spec().tolerated(), &replayed.trace.faults);
        self.report.failures.push(Failure {
            kind: finding.kind,
            cause: finding.cause,
            runs,
            first_run,
            seed: replayed.case.seed,
            explanation: finding.explanation,
            story: replayed.story.clone(),
            outside_claims: faults.iter().any(|fault| !tolerated.contains(&fault.kind.as_str())),
            faults: faults.len(),
            operations: replayed.history.operations().len(),
            replay,
            folder: folder.clone(),
        });
        Ok(folder)
    }
}
