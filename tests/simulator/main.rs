//! The simulator and campaigns, seen from inside node code and through the library.

/// A workload whose nodes run the given code and whose one client does nothing of note.
macro_rules! program {
    ($name:ident, $nodes:literal, |$host:pat_param| $body:expr) => {
        #[derive(Default)]
        struct $name;

        impl ruckus::Workload for $name {
            fn spec() -> ruckus::Spec {
                let length = std::time::Duration::from_secs(6);
                ruckus::Spec::new("program", ruckus::Model::counter()).nodes($nodes..=$nodes).duration(length)
            }

            #[allow(unreachable_code)]
            async fn node($host: ruckus::Host) -> std::io::Result<()> {
                $body;
                Ok(())
            }

            async fn perform(&mut self, _: &ruckus::Host, _: &ruckus::Op) -> Result<ruckus::Value, ruckus::OpError> {
                Ok(0.into())
            }

            fn generate(_: &mut ruckus::Draw) -> ruckus::Op {
                ruckus::Op::new("read", ())
            }
        }
    };
}

mod breakdowns;
mod campaigns;
mod determinism;
mod faults;
mod links;
mod shrinking;
mod tcp;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use ruckus::report::{CampaignReport, Failure};
use ruckus::{Campaign, Workload};

const RUNS: u64 = 8;

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Milliseconds since the run began, by the wall clock, which goes on across restarts.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 - 1_893_456_000_000
}

async fn sleep_until(time: u64) {
    tokio::time::sleep(ms(time.saturating_sub(now()))).await;
}

/// Five seconds on links of 1 to 2 ms.
fn campaign<W: Workload>() -> Campaign {
    Campaign::of::<W>().seed(1).runs(RUNS).clients(1).latency(ms(1)..=ms(2)).duration(ms(5000))
}

fn report_of(campaign: Campaign) -> CampaignReport {
    let folder = tempfile::tempdir().unwrap();
    campaign.out(folder.path()).run().unwrap().report
}

/// How often each label was reached in a campaign that must hold.
#[track_caller]
fn labels(campaign: Campaign) -> BTreeMap<String, u64> {
    let report = report_of(campaign);
    assert_eq!(report.verdict, ruckus::check::Verdict::Valid, "{}", report.to_text("".as_ref()));
    report.tally.labels
}

/// Requires that node code reaches the label "done" exactly once in each run of the script.
#[track_caller]
fn completes<W: Workload>(script: &str) {
    assert_eq!(labels(campaign::<W>().script(script))["done"], RUNS);
}

#[track_caller]
fn failure_of(campaign: Campaign) -> Failure {
    let mut report = report_of(campaign);
    assert_eq!(report.failures.len(), 1, "{}", report.to_text("".as_ref()));
    report.failures.remove(0)
}
