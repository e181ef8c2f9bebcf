//! What a campaign is asked to do, and the plan that results once the workload has vetted it.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use super::CampaignError;
use super::cases::LONGEST;
use super::script::{self, Script};
use super::subject::{Subject, unknown};
use crate::real;
use crate::report::{Budget, Settings, Shard};
use crate::workload::{MOST_NODES, Spec};

/// Feedback stays within a lane, and shards divide the lanes.
pub(super) const LANES: u64 = 16;
const DEFAULT_RUNS: u64 = 2000;

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Options {
    /// The cluster's size [default: each run draws its own]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub nodes: Option<i64>,
    /// The seed that every run's seed comes from [default: random]
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// How many runs [default: 2000]
    #[arg(long, value_name = "R", conflicts_with = "time")]
    pub runs: Option<NonZero<u64>>,
    /// Run for this long instead, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub time: Option<Duration>,
    /// How many runs at once [default: one for each core]
    #[arg(long, value_name = "J")]
    pub jobs: Option<NonZero<usize>>,
    /// none, all, or kinds separated by commas [default: those that the workload tolerates]
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    pub faults: Option<Vec<String>>,
    /// Inject exactly these faults, such as "isolate node 0 at 1 s, crash node 2 at 2 s, heal at 3 s"
    #[arg(long, conflicts_with = "faults")]
    pub script: Option<String>,
    /// Switch on a planted bug
    #[arg(long, value_name = "NAME")]
    pub bug: Option<String>,
    /// Where to write the report [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replay the cases saved here first, and save new failures here
    #[arg(long, value_name = "DIR")]
    pub cases: Option<PathBuf>,
    /// Run the Ith of N parts of the campaign, for `merge`
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub shard: Option<Shard>,
    /// Run on real processes, loopback sockets and files, for a few seconds a run [default --runs: 1]
    #[arg(long, conflicts_with_all = ["cases", "shard", "latency", "sync"])]
    pub real: bool,
    /// Go on after a failure, and group failures by cause
    #[arg(long)]
    pub keep_going: bool,
    /// Report failures as they were found
    #[arg(long)]
    pub no_shrink: bool,
    /// How cases are chosen; each adds to the one before
    #[arg(long, value_enum, default_value_t)]
    pub search: Strategy,
    #[command(flatten)]
    pub fixed: Fixed,
}

/// Parts of a case that each run would otherwise draw.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Fix what each run would draw")]
pub(crate) struct Fixed {
    /// Each packet's latency, such as 10ms or 1ms..10ms
    #[arg(long, value_name = "RANGE", value_parser = parse_latency)]
    pub latency: Option<(Duration, Duration)>,
    /// The longest that a disk sync takes
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub sync: Option<Duration>,
    /// How many clients
    #[arg(long, value_name = "N")]
    pub clients: Option<NonZero<usize>>,
    /// The longest pause between a client's turns; 0s saturates
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub think: Option<Duration>,
    /// The longest that a lock is held
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub hold: Option<Duration>,
    /// The simulated time after which faults are healed and load ends
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub duration: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, clap::ValueEnum)]
pub(crate) enum Strategy {
    /// Every fault kind at a fixed rate, as a baseline
    Uniform,
    /// Each run draws its own fault kinds, size, load and latencies
    Swarm,
    /// Faults are also aimed at events
    Aimed,
    /// Cases that reach something new are also kept and mutated
    #[default]
    Feedback,
}

fn parse_shard(text: &str) -> Result<Shard, String> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    let is_possible = |shard: &Shard| (1..=shard.count).contains(&shard.index) && u64::from(shard.count) <= LANES;
    shard.filter(is_possible).ok_or_else(|| format!("write I/N, with I from 1 to N and N at most {LANES}"))
}

fn parse_latency(text: &str) -> Result<(Duration, Duration), humantime::DurationError> {
    let (fastest, slowest) = text.split_once("..").unwrap_or((text, text));
    Ok((humantime::parse_duration(fastest)?, humantime::parse_duration(slowest)?))
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub subject: Subject,
    pub options: Options,
    pub seed: u64,
    pub nodes: Option<usize>,
    pub faults: Vec<&'static str>,
    /// Kinds that were wanted, but that a real run cannot inject.
    pub left_out: Vec<&'static str>,
    pub budget: Budget,
    pub(super) script: Option<Script>,
}

pub(crate) fn check_bug(spec: &Spec, bug: Option<&str>) -> Result<(), CampaignError> {
    match bug.filter(|bug| spec.bug_named(bug).is_none()) {
        Some(bug) => {
            Err(unknown(&format!("bug of {} called", spec.name), bug, spec.bugs.iter().map(|&(name, _)| name)))
        }
        None => Ok(()),
    }
}

pub(crate) fn check_nodes(spec: &Spec, nodes: i64) -> Result<usize, CampaignError> {
    let (name, least, most) = (spec.name, spec.nodes.start(), spec.nodes.end());
    let allowed = usize::try_from(nodes).ok().filter(|nodes| spec.nodes.contains(nodes));
    allowed.ok_or_else(|| {
        CampaignError::bad_input(format!("{name} cannot have {nodes} nodes; choose from {least} to {most}"))
    })
}

fn choose_faults(spec: &Spec, asked: Option<&[String]>) -> Result<Vec<&'static str>, CampaignError> {
    let Some(asked) = asked else { return Ok(spec.tolerated()) };
    let (every, asked): (_, Vec<&str>) = (spec.every_fault(), asked.iter().map(|name| name.trim()).collect());
    match (&asked[..], asked.iter().find(|name| !every.contains(name))) {
        (["none"], _) => Ok(Vec::new()),
        (["all"], _) => Ok(every),
        (_, Some(name)) => Err(unknown("fault kind", name, every.into_iter().chain(["or alone: none", "all"]))),
        (_, None) => Ok(every.into_iter().filter(|kind| asked.contains(kind)).collect()),
    }
}

impl Fixed {
    fn durations(&self) -> [(&'static str, Option<Duration>); 4] {
        [("sync", self.sync), ("think", self.think), ("hold", self.hold), ("duration", self.duration)]
    }

    fn check(&self, spec: &Spec, nodes: Option<usize>) -> Result<(), String> {
        let slowest = ("latency", self.latency.map(|(_, slowest)| slowest));
        let is_long = |(_, length): &(_, Option<Duration>)| length.is_some_and(|it| it.as_nanos() > LONGEST.into());
        if let Some((name, _)) = self.durations().into_iter().chain([slowest]).find(is_long) {
            return Err(format!("--{name} may be at most 30 days"));
        }
        if self.latency.is_some_and(|(fastest, slowest)| fastest < Duration::from_micros(1) || fastest > slowest) {
            return Err("--latency must be at least 1us, and a range must rise".into());
        }
        let most = if spec.clients_on_nodes { nodes.unwrap_or(*spec.nodes.end()) } else { MOST_NODES };
        match self.clients {
            Some(clients) if clients.get() > most => Err(format!("--clients may be at most {most} here")),
            _ => Ok(()),
        }
    }
}

impl Plan {
    pub fn new(subject: &Subject, options: Options) -> Result<Plan, CampaignError> {
        let spec = &subject.spec;
        check_bug(spec, options.bug.as_deref())?;
        let nodes = options.nodes.map(|nodes| check_nodes(spec, nodes)).transpose()?;
        options.fixed.check(spec, nodes).map_err(CampaignError::BadInput)?;
        if options.shard.is_some() && options.seed.is_none() {
            return Err(CampaignError::bad_input("--shard needs --seed, the same for every shard"));
        }
        let script = options.script.as_deref().map(|text| script::parse(text, spec, nodes));
        let script = script.transpose().map_err(CampaignError::BadInput)?;
        let mut faults: Vec<_> = match &script {
            Some(script) => spec.every_fault().into_iter().filter(|kind| script.injects(kind)).collect(),
            None => choose_faults(spec, options.faults.as_deref())?,
        };
        let is_beyond_reach =
            |kind: &mut &str| options.real && !real::FAULTS.contains(kind) && !spec.own_faults.contains(kind);
        let left_out: Vec<_> = faults.extract_if(.., is_beyond_reach).collect();
        if options.real && script.as_ref().is_some_and(|script| !left_out.is_empty() || !script.is_timed()) {
            return Err(CampaignError::bad_input("with --real a script can only crash and pause, each at a time"));
        }
        let runs = Budget::Runs(options.runs.map_or(if options.real { 1 } else { DEFAULT_RUNS }, NonZero::get));
        Ok(Plan {
            subject: subject.clone(),
            // Short enough to type, and exact in any JSON reader.
            seed: options.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            nodes,
            faults,
            left_out,
            budget: options.time.map_or(runs, |time| Budget::Seconds(time.as_secs_f64())),
            script,
            options,
        })
    }

    pub fn spec(&self) -> &Spec {
        &self.subject.spec
    }

    pub(super) fn draws_faults(&self) -> bool {
        self.script.is_none() && !self.faults.is_empty()
    }

    pub(super) fn owns_lane(&self, lane: u64) -> bool {
        self.options.shard.is_none_or(|shard| lane % u64::from(shard.count) + 1 == u64::from(shard.index))
    }

    /// How many runs this machine makes, unless a time is set.
    pub fn own_runs(&self) -> Option<u64> {
        let Budget::Runs(runs) = self.budget else { return None };
        Some(
            (0..LANES).filter(|&lane| self.owns_lane(lane)).map(|lane| runs.saturating_sub(lane).div_ceil(LANES)).sum(),
        )
    }

    pub fn settings(&self) -> Settings {
        let (options, fixed) = (&self.options, &self.options.fixed);
        let lengths = fixed.durations().map(|(name, length)| (name, length.map(|length| format!("{length:?}"))));
        let others = [
            ("latency", fixed.latency.map(|(fastest, slowest)| format!("{fastest:?}..{slowest:?}"))),
            ("clients", fixed.clients.map(|clients| clients.to_string())),
            ("script", options.script.clone()),
            ("search", (options.search != Strategy::default()).then(|| format!("{:?}", options.search).to_lowercase())),
        ];
        Settings {
            workload: self.spec().name.into(),
            bug: options.bug.clone(),
            seed: self.seed,
            nodes: self.nodes,
            budget: self.budget,
            faults: self.faults.iter().map(|&kind| kind.into()).collect(),
            shard: options.shard,
            keep_going: options.keep_going,
            real: options.real,
            options: lengths
                .into_iter()
                .chain(others)
                .filter_map(|(name, value)| Some((name.into(), value?)))
                .collect(),
        }
    }
}
