//! A campaign as an ordinary test.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::{CampaignError, Finished, Options, Plan, Runner, Subject, Venue, conduct, load_case, replay};
use crate::check::Verdict;
use crate::workload::Workload;

/// A test's campaign is short, since tests are often built without optimisation.
const TEST_RUNS: u64 = 300;
const REPLAY_VARIABLE: &str = "RUCKUS_REPLAY";
const SEED_VARIABLE: &str = "RUCKUS_SEED";

/// Runs a workload through many fault schedules. See [`Workload`] for an example.
///
/// Each run is a fresh process that starts before `main`, so nothing that the test sets up in memory reaches node code.
/// A campaign that fails writes its report under `reports/`; one that holds writes nothing unless given [`out`].
///
/// `RUCKUS_SEED` sets the seed. `RUCKUS_REPLAY` names a case that [`assert_holds`] replays instead, printing its log.
///
/// [`out`]: Campaign::out
/// [`assert_holds`]: Campaign::assert_holds
#[derive(Clone)]
#[must_use = "a campaign does nothing until it is run"]
pub struct Campaign {
    subject: Subject,
    options: Options,
}

impl Campaign {
    /// 300 runs from a random seed, under the faults that the workload tolerates.
    pub fn of<W: Workload>() -> Self {
        Campaign { subject: Subject::of::<W>(), options: Options::default() }.runs(TEST_RUNS)
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// How many runs, and at least one.
    pub fn runs(self, runs: u64) -> Self {
        self.with(|options| (options.runs, options.time) = (NonZero::new(runs.max(1)), None))
    }

    /// Runs for this long instead of a number of times.
    pub fn time(self, time: Duration) -> Self {
        self.with(|options| options.time = Some(time))
    }

    /// The seed that every run's seed comes from.
    pub fn seed(self, seed: u64) -> Self {
        self.with(|options| options.seed = Some(seed))
    }

    /// Fixes the cluster's size.
    pub fn nodes(self, nodes: usize) -> Self {
        self.with(|options| options.nodes = Some(nodes as i64))
    }

    /// Fixes the number of clients.
    pub fn clients(self, clients: usize) -> Self {
        self.with(|options| options.fixed.clients = NonZero::new(clients))
    }

    /// Fixes the range of each packet's latency.
    pub fn latency(self, latency: std::ops::RangeInclusive<Duration>) -> Self {
        self.with(|options| options.fixed.latency = Some(latency.into_inner()))
    }

    /// Fixes the longest pause between a client's turns. Zero saturates the system.
    pub fn think(self, think: Duration) -> Self {
        self.with(|options| options.fixed.think = Some(think))
    }

    /// Fixes the longest pause within a turn, such as the time that a lock is held.
    pub fn hold(self, hold: Duration) -> Self {
        self.with(|options| options.fixed.hold = Some(hold))
    }

    /// Fixes the simulated time after which faults are healed and load ends.
    pub fn duration(self, duration: Duration) -> Self {
        self.with(|options| options.fixed.duration = Some(duration))
    }

    /// How many runs at once. The default is one for each core, and the result does not depend on it.
    pub fn jobs(self, jobs: usize) -> Self {
        self.with(|options| options.jobs = NonZero::new(jobs))
    }

    /// `"none"`, `"all"`, or kinds separated by commas, as for `--faults`.
    pub fn faults(self, kinds: &str) -> Self {
        self.with(|options| options.faults = Some(kinds.split(',').map(str::to_owned).collect()))
    }

    /// Injects exactly these faults in every run, such as
    /// `"isolate node 0 at 1 s, crash node 2 at 2 s, heal at 3 s"`. Latencies and load still vary.
    pub fn script(self, script: &str) -> Self {
        self.with(|options| options.script = Some(script.into()))
    }

    /// Switches on a planted bug.
    pub fn bug(self, name: &str) -> Self {
        self.with(|options| options.bug = Some(name.into()))
    }

    /// Goes on after a failure, and groups failures by cause.
    pub fn keep_going(self) -> Self {
        self.with(|options| options.keep_going = true)
    }

    /// Replays the cases saved in this folder first, and saves new failures there.
    pub fn cases(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|options| options.cases = Some(folder.into()))
    }

    /// Writes the report into this folder, whatever the verdict.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|options| options.out = Some(folder.into()))
    }

    /// Runs the campaign and returns what it found.
    ///
    /// # Errors
    /// If an option or a saved case is wrong, or the report cannot be written.
    pub fn run(mut self) -> Result<Finished, CampaignError> {
        if let Ok(seed) = std::env::var(SEED_VARIABLE) {
            let seed = seed.parse().map_err(|error| CampaignError::bad_input(format!("{SEED_VARIABLE}: {error}")))?;
            self.options.seed = Some(seed);
        }
        // The test harness names each thread after its test.
        let test = std::thread::current().name().filter(|&name| name != "main").map(str::to_owned);
        let replay_command = |case: &Path| {
            let quote = |text: &str| {
                shlex::Quoter::new().allow_nul(true).quote(text).expect("nothing else is refused").into_owned()
            };
            let case = std::path::absolute(case).unwrap_or(case.into());
            let filter = test.as_deref().map(|test| format!(" --exact {}", quote(test))).unwrap_or_default();
            format!("{REPLAY_VARIABLE}={} cargo test -- --include-ignored{filter}", quote(&case.to_string_lossy()))
        };
        let (interrupted, always_reports) = (&AtomicBool::new(false), self.options.out.is_some());
        let venue = Venue { replay_command: &replay_command, progress: &|_, _| {}, interrupted, always_reports };
        conduct(&Plan::new(&self.subject, self.options)?, &venue)
    }

    /// Runs the campaign as a test.
    ///
    /// # Panics
    /// Unless every property held, with the failure's story, the command that replays it and the report's path.
    #[track_caller]
    pub fn assert_holds(self) {
        let outcome = match std::env::var_os(REPLAY_VARIABLE) {
            Some(path) => self.replay(Path::new(&path)),
            None => self.failure(),
        };
        if let Some(failure) = outcome.unwrap_or_else(|error| Some(error.to_string())) {
            panic!("\n{failure}\n");
        }
    }

    fn failure(self) -> Result<Option<String>, CampaignError> {
        self.run().map(|finished| (finished.report.verdict != Verdict::Valid).then(|| finished.to_string()))
    }

    /// Returns what went wrong, if anything. A case of another workload or bug is for another campaign of the test.
    fn replay(self, path: &Path) -> Result<Option<String>, CampaignError> {
        let (case, spec) = (load_case(path)?, &self.subject.spec);
        if case.workload != spec.name || case.bug != self.options.bug {
            return self.failure();
        }
        let replayed = replay(&mut Runner::start(&self.subject)?, spec, &case)?;
        let printable = |lines: Vec<String>| format!("  {}", crate::report::text::indented(&lines.join("\n"), 2));
        println!("{}", printable([replayed.happenings(true, true), replayed.notes.clone()].concat()));
        let (judgement, story) = (&replayed.judgement, replayed.story);
        let verdict = format!("{}: {}", judgement.kind().unwrap_or("unknown"), judgement.explanation());
        Ok((judgement.verdict() != Verdict::Valid).then(|| printable([story, vec![verdict]].concat())))
    }
}
