//! Runs a campaign's cases on all its workers, with a result that does not depend on how many there are.
//!
//! Results are folded in strictly by run number, and a case is drawn when the run [`WINDOW`] before it is folded.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex};
use std::time::Instant;

use super::conduct::Venue;
use super::draw::Events;
use super::judge::{Judgement, RunResult};
use super::lane::Lane;
use super::options::{LANES, Plan};
use super::runner::Runner;
use super::{CampaignError, trust};
use crate::report::{Budget, Ending, RunTally, Sample, Tally};
use crate::sim::case::Case;

/// How many runs may be under way at once. A multiple of the number of lanes.
const WINDOW: u64 = 4 * LANES;
/// One passing run in this many is run twice. It is prime, so that every lane has its share.
const REPLAY_EVERY: u64 = 61;
/// Bounds the shrinking that a campaign which keeps going does.
const MOST_CAUSES: usize = 20;

/// The runs that failed for one cause, and the first of them.
pub(super) struct Group {
    pub index: u64,
    pub case: Case,
    pub result: RunResult,
    pub runs: u64,
}

pub(super) struct Found {
    pub tally: Tally,
    pub groups: Vec<Group>,
    /// Failed runs whose cause is past [`MOST_CAUSES`].
    pub ungrouped: u64,
    /// A passing case, and whether it had faults, as it does if any had.
    pub sample: Option<(Case, bool)>,
    pub doubt: Option<String>,
    pub ending: Ending,
}

type Ran = (Case, Result<RunResult, CampaignError>);

struct Search<'a> {
    plan: &'a Plan,
    lanes: Vec<Lane>,
    ready: VecDeque<(u64, Case)>,
    /// Drawn and not yet folded, with the result once there is one.
    pending: BTreeMap<u64, Option<Ran>>,
    found: Found,
    is_over: bool,
}

pub(super) fn search(plan: &Plan, venue: &Venue, events: &Events) -> Found {
    let mut tally = Tally::default();
    tally.labels.extend(plan.subject.labels().into_iter().map(|label| (label.to_owned(), 0)));
    tally.faults.extend(plan.faults.iter().map(|&kind| (kind.to_owned(), 0)));
    let found = Found { tally, groups: Vec::new(), ungrouped: 0, sample: None, doubt: None, ending: Ending::Complete };
    let lanes = (0..LANES).map(|_| Lane::new(events.clone())).collect();
    let mut search = Search { plan, lanes, ready: VecDeque::new(), pending: BTreeMap::new(), found, is_over: false };
    (0..WINDOW).filter(|index| plan.owns_lane(index % LANES)).for_each(|index| search.draw(index));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let jobs = plan.options.jobs.map_or(cores, usize::from).min(search.ready.len());
    let (shared, began) = ((Mutex::new(search), Condvar::new()), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| work(plan, venue, &shared, began));
        }
    });
    shared.0.into_inner().expect("a panic has ended the scope").found
}

fn work(plan: &Plan, venue: &Venue, (search, changed): &(Mutex<Search>, Condvar), began: Instant) {
    let mut runner = Runner::start(&plan.subject);
    let mut state = search.lock().expect("no holder panics");
    loop {
        let must_wait = |state: &mut Search| state.ready.is_empty() && !state.pending.is_empty() && !state.is_over;
        state = changed.wait_while(state, must_wait).expect("no holder panics");
        let Some((index, case)) = state.ready.pop_front().filter(|_| !state.is_over) else { return };
        drop(state);
        let result = runner.as_mut().map_err(|error| error.clone()).and_then(|runner| run(runner, index, &case));
        state = search.lock().expect("no holder panics");
        let was_starved = state.ready.is_empty();
        state.pending.insert(index, Some((case, result)));
        state.fold_finished();
        (venue.progress)(state.found.tally.runs, state.found.groups.len());
        let is_late = matches!(plan.budget, Budget::Seconds(seconds) if began.elapsed().as_secs_f64() >= seconds);
        if venue.is_interrupted() {
            state.end(Ending::Interrupted);
        } else if is_late {
            // Runs under way still count: one that is slow may be slow because it fails.
            state.stop_drawing();
        }
        if was_starved || is_late || state.is_over {
            changed.notify_all();
        }
    }
}

fn run(runner: &mut Runner, index: u64, case: &Case) -> Result<RunResult, CampaignError> {
    let result = runner.run(case)?;
    if index.is_multiple_of(REPLAY_EVERY) && result.finding().is_none() {
        let again = runner.run(case)?;
        trust::confirm(runner, case, &result, &again)?;
    }
    Ok(result)
}

impl Search<'_> {
    fn draw(&mut self, index: u64) {
        if !matches!(self.plan.budget, Budget::Runs(runs) if index >= runs) {
            self.ready.push_back((index, self.lanes[(index % LANES) as usize].next_case(self.plan, index)));
            self.pending.insert(index, None);
        }
    }

    fn stop_drawing(&mut self) {
        for (index, _) in self.ready.drain(..) {
            self.pending.remove(&index);
        }
    }

    fn end(&mut self, ending: Ending) {
        if !std::mem::replace(&mut self.is_over, true) {
            self.found.ending = ending;
        }
    }

    fn fold_finished(&mut self) {
        while let Some(entry) = self.pending.first_entry().filter(|entry| entry.get().is_some() && !self.is_over) {
            let (index, finished) = entry.remove_entry();
            match finished.expect("filtered above") {
                (case, Ok(result)) => self.fold(index, case, result),
                (_, Err(error)) => {
                    self.found.doubt = Some(error.to_string());
                    self.end(Ending::BenchFailed);
                }
            }
        }
    }

    fn fold(&mut self, index: u64, case: Case, result: RunResult) {
        let found = &mut self.found;
        add_to_tally(&mut found.tally, (index % LANES) as u32, &case, &result);
        match &result.judgement {
            Judgement::Failed(finding) => {
                let is_same = |group: &&mut Group| group.result.finding().is_some_and(|known| known.is_like(finding));
                let has_room = found.groups.len() < MOST_CAUSES;
                match found.groups.iter_mut().find(is_same) {
                    Some(group) => group.runs += 1,
                    None if has_room => {
                        found.groups.push(Group { index, case: case.clone(), result: result.clone(), runs: 1 })
                    }
                    None => found.ungrouped += 1,
                }
                if !self.plan.options.keep_going {
                    self.end(Ending::FirstFailure);
                }
            }
            Judgement::Undecided(reason) => {
                found.doubt.get_or_insert_with(|| format!("the run with seed {} was not decided: {reason}", case.seed));
            }
            Judgement::Held
                if found.sample.as_ref().is_none_or(|&(_, had_faults)| !had_faults && !result.fired.is_empty()) =>
            {
                found.sample = Some((case.clone(), !result.fired.is_empty()));
            }
            Judgement::Held | Judgement::Empty => {}
        }
        self.lanes[(index % LANES) as usize].learn(self.plan, &case, result);
        self.draw(index + WINDOW);
    }
}

pub(super) fn add_to_tally(tally: &mut Tally, lane: u32, case: &Case, result: &RunResult) {
    let counts = |prefix: &str| -> Vec<(&str, u64)> {
        result.moments.iter().filter_map(|(name, &count)| Some((name.strip_prefix(prefix)?, count.into()))).collect()
    };
    let samples = result
        .operations
        .iter()
        .flat_map(|(f, samples)| samples.iter().map(|&(outcome, nanos)| Sample { f, outcome, nanos }));
    tally.add_run(RunTally {
        lane,
        simulated_nanos: result.end,
        digest: result.digest,
        operations: &samples.collect::<Vec<_>>(),
        messages: &counts("send "),
        faults: &result.fired.iter().map(|fired| (case.faults[fired.fault].effect.kind(), 1)).collect::<Vec<_>>(),
        labels: &counts("label "),
    });
}
