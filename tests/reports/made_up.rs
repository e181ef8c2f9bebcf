//! Campaigns of a made-up lock, as noisy as real ones: runs differ widely, and resemble earlier runs of their lane.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use ruckus::check::Verdict;
use ruckus::history::{EventKind, History};
use ruckus::report::{Budget, CampaignReport, Description, Failure, RunReport, RunTally, Sample, Settings, Shard};

const LANES: u32 = 16;

/// How the lock behaves.
#[derive(Clone, Copy)]
pub struct Lock {
    pub messages: f64,
    pub slowness: f64,
    pub timeouts: f64,
}

pub const USUAL: Lock = Lock { messages: 2.0, slowness: 1.0, timeouts: 0.01 };

pub fn settings(seed: u64) -> Settings {
    let faults = vec!["crash".into(), "pause".into()];
    Settings {
        workload: "lock".into(),
        seed,
        budget: Budget::Runs(480),
        faults,
        keep_going: true,
        ..Settings::default()
    }
}

pub fn shard(seed: u64, index: u32, count: u32) -> Settings {
    Settings { shard: Some(Shard { index, count }), ..settings(seed) }
}

pub fn campaign(settings: Settings, lock: Lock) -> CampaignReport {
    let Budget::Runs(runs) = settings.budget else { panic!("a budget of runs is needed") };
    let mut report = CampaignReport::new(settings.clone());
    for lane in (0..LANES).filter(|lane| settings.shard.is_none_or(|shard| lane % shard.count + 1 == shard.index)) {
        let mut random = Rng::with_seed(settings.seed * 1000 + u64::from(lane));
        let mut shape = (3, 1.0, false);
        for run in (u64::from(lane)..runs).step_by(LANES as usize) {
            if run < u64::from(LANES) || random.bool() {
                shape = (random.u64(2..10), 10f64.powf(5.0 + 2.0 * random.f64()), random.f64() < 0.7);
            }
            let (nodes, delay, faulty) = shape;
            let stalls = if faulty { random.f64().powi(4) / 2.0 } else { 0.0 };
            let sample = |_| {
                let nanos = if random.f64() < stalls { 2e9 * random.f64() } else { delay * (1.0 + random.f64()) };
                let outcome = if random.f64() < lock.timeouts { EventKind::Info } else { EventKind::Ok };
                Sample { f: "acquire", outcome, nanos: (nanos * lock.slowness) as u64 }
            };
            let operations: Vec<_> = (0..10 * nodes).map(sample).collect();
            report.tally.add_run(RunTally {
                lane,
                simulated_nanos: random.u64(..10_000_000_000),
                digest: random.u64(..),
                messages: &[("request", (lock.messages * ((nodes - 1) * 10 * nodes) as f64) as u64)],
                faults: &[("crash", u64::from(faulty))],
                labels: &[("rare", u64::from(run == 5)), ("never", 0)],
                operations: &operations,
            });
        }
    }
    report.judge(None);
    report
}

/// Adds a failure, with its files in a subfolder of `folder`.
pub fn fail(report: &mut CampaignReport, folder: &Path, cause: &str, first_run: u64) {
    let name = format!("failure-{}", report.failures.len());
    let replay = format!("ruckus replay {name}/case.json");
    let about = Description {
        kind: Some("exclusion".into()),
        seed: Some(first_run),
        replay: Some(replay.clone()),
        ..Description::unchecked("lock", Verdict::Invalid)
    };
    RunReport::new(&History::default(), None, about).write(folder.join(&name)).unwrap();
    fs::write(folder.join(&name).join("case.json"), format!("case of run {first_run}")).unwrap();
    fs::write(folder.join(&name).join("history.jsonl"), "").unwrap();
    report.failures.push(Failure {
        kind: "exclusion".into(),
        cause: cause.into(),
        runs: 2,
        first_run,
        seed: first_run,
        explanation: format!("two holders after {cause}"),
        story: vec![format!("1 ms  {cause}")],
        replay,
        folder: name,
        ..Failure::default()
    });
    report.judge(None);
}

/// Writes a campaign of the usual lock with these failures, each a cause and its first run.
pub fn write(folder: impl AsRef<Path>, settings: Settings, failures: &[(&str, u64)]) {
    let mut report = campaign(settings, USUAL);
    failures.iter().for_each(|&(cause, first_run)| fail(&mut report, folder.as_ref(), cause, first_run));
    report.write(folder).unwrap();
}
