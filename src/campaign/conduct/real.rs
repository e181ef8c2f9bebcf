//! A campaign on real processes.

use std::time::Instant;

use super::Conductor;
use crate::campaign::CampaignError;
use crate::campaign::draw::draw_real_case;
use crate::campaign::judge::{Judgement, judge};
use crate::campaign::options::LANES;
use crate::campaign::publish::tell;
use crate::campaign::search::add_to_tally;
use crate::report::{Budget, Ending};
use crate::sim::random::stream;

impl Conductor<'_> {
    /// Real runs cannot be repeated, so they are neither confirmed nor shrunk. Returns a reason to doubt the verdict.
    pub(super) fn run_real(&mut self, began: Instant) -> Result<Option<String>, CampaignError> {
        let (plan, spec, mut doubt) = (self.plan, self.plan.spec(), None);
        let beyond: Vec<_> = plan.left_out.iter().copied().chain(["power loss"]).collect();
        self.report.notes.push(format!("A real run cannot inject {}, and does not count messages.", beyond.join(", ")));
        let has_budget = |&index: &u64| match plan.budget {
            Budget::Runs(runs) => index < runs,
            Budget::Seconds(seconds) => index == 0 || began.elapsed().as_secs_f64() < seconds,
        };
        for index in (0..).take_while(has_budget) {
            let case = draw_real_case(plan, &mut stream(plan.seed, ("run", index)));
            let observed = (plan.subject.real().run)(spec, &case, &|| self.venue.is_interrupted());
            let Some(mut observed) = observed.map_err(CampaignError::bench_failed)? else {
                self.report.ending = Ending::Interrupted;
                break;
            };
            let result = judge(spec, &case, &mut observed, true).map_err(CampaignError::BenchFailed)?;
            add_to_tally(&mut self.report.tally, (index % LANES) as u32, &case, &result);
            let mut run = tell(spec, &case, result)?;
            (run.is_simulated, run.case.recorded) = (false, None);
            run.notes.push(
                "This was a real run. Its case replays the same faults in the simulator, with other timing.".into(),
            );
            match &run.judgement {
                Judgement::Failed(finding) => {
                    match self.report.failures.iter_mut().find(|known| known.kind == finding.kind) {
                        Some(known) => known.runs += 1,
                        None => drop(self.add_failure(&run, 1, index)?),
                    }
                }
                Judgement::Undecided(reason) => doubt = Some(reason.clone()),
                _ if self.report.sample.is_none() => self.report.sample = Some(self.write("sample", &run)?.0),
                _ => {}
            }
            (self.venue.progress)(index + 1, self.report.failures.len());
            if !self.report.failures.is_empty() && !plan.options.keep_going {
                self.report.ending = Ending::FirstFailure;
                break;
            }
        }
        Ok(doubt)
    }
}
