//! The saved cases that a campaign replays first.

use std::path::{Path, PathBuf};

use super::Conductor;
use crate::campaign::cases::check_case;
use crate::campaign::judge::{Judgement, RunResult};
use crate::campaign::mutate::nudge;
use crate::campaign::{CampaignError, Plan, find_cases, load_case, replay};
use crate::report::CaseResult;
use crate::sim::case::Case;
use crate::sim::random::stream;

/// How many near mutations of a stale case are run.
const NEIGHBOURS: usize = 200;

/// This workload's cases under `--cases`. They run with this campaign's bug, not with the one that they were found with.
pub(super) fn saved_cases(plan: &Plan) -> Result<Vec<(PathBuf, Case)>, CampaignError> {
    let Some(folder) = plan.options.cases.as_deref().filter(|folder| folder.exists()) else { return Ok(Vec::new()) };
    if !folder.is_dir() {
        return Err(CampaignError::bad_input(format!("{}: cases are saved in a folder", folder.display())));
    }
    let mut cases = Vec::new();
    for path in find_cases(folder)? {
        let case = Case { bug: plan.options.bug.clone(), ..load_case(&path)? };
        if case.workload == plan.spec().name {
            check_case(&case, plan.spec())
                .map_err(|error| CampaignError::bad_input(format!("{}: {error}", path.display())))?;
            cases.push((path, case));
        }
    }
    Ok(cases)
}

impl Conductor<'_> {
    pub(super) fn replay_saved(&mut self, path: &Path, case: &Case) -> Result<(), CampaignError> {
        let mut replayed = replay(&mut self.runner, self.plan.spec(), case)?;
        let (digest, mut notes) = (replayed.digest, replayed.notes.clone());
        if replayed.is_stale && replayed.judgement.kind().is_none() {
            match self.failing_neighbour(case)? {
                Some((neighbour, result)) => {
                    notes.push("It passes, but a near mutation of it fails.".into());
                    replayed = self.shrink_and_save(neighbour, result)?;
                }
                None => notes.push(format!("{NEIGHBOURS} near mutations of it pass too.")),
            }
        }
        // A shrunk case may have nothing left in it that can succeed.
        let judgement = if replayed.judgement == Judgement::Empty { &Judgement::Held } else { &replayed.judgement };
        let folder = judgement.kind().map(|_| self.add_failure(&replayed, 0, 0)).transpose()?;
        self.report.cases.push(CaseResult {
            case: path.display().to_string(),
            verdict: judgement.verdict(),
            kind: judgement.kind().map(str::to_owned),
            explanation: judgement.explanation().to_owned(),
            digest,
            notes,
            folder,
        });
        Ok(())
    }

    /// A change to the code shifts timing, so a case that passes now may only have missed its race.
    fn failing_neighbour(&mut self, case: &Case) -> Result<Option<(Case, RunResult)>, CampaignError> {
        let mut random = stream(case.seed, "neighbours");
        for _ in (0..NEIGHBOURS).take_while(|_| !self.venue.is_interrupted()) {
            let neighbour = nudge(case, &mut random);
            let result = self.runner.run(&neighbour)?;
            if result.finding().is_some() {
                return Ok(Some((neighbour, result)));
            }
        }
        Ok(None)
    }
}
