//! Campaigns through the library, on a register that is right only until its server restarts.

use ruckus::check::Verdict;
use ruckus::net::{TcpListener, TcpStream};
use ruckus::{FaultKind, Host, Model, Op, OpError, Spec, Value, sometimes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[derive(Default)]
struct Forgetful;

impl Workload for Forgetful {
    fn spec() -> Spec {
        Spec::new("forgetful", Model::register())
            .nodes(1..=1)
            .tolerates([FaultKind::Delay, FaultKind::Pause, FaultKind::Reset])
            .own_fault("poke")
            .bug("reads-fail", "")
            .bug("poke-wipes", "")
    }

    async fn node(host: Host) -> std::io::Result<()> {
        let (listener, mut value) = (TcpListener::bind(host.address(0)).await?, 0);
        loop {
            let (mut stream, _) = listener.accept().await?;
            let Ok(Ok(new)) = tokio::time::timeout(ms(2000), stream.read_u64()).await else { continue };
            value = if new > 0 { new } else { value };
            sometimes!(value == u64::MAX, "never reached");
            let _ = stream.write_u64(value).await;
        }
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        let argument = match op.f {
            "read" if host.bug("reads-fail") && now() < 100_000 => return Err(OpError::failed("refused")),
            "poke" if host.bug("poke-wipes") => 99,
            "write" => op.value.as_u64().unwrap(),
            _ => 0,
        };
        let mut stream = TcpStream::connect(host.address(op.node)).await.map_err(OpError::failed)?;
        stream.write_u64(argument).await?;
        Ok(Some(stream.read_u64().await?).filter(|&value| value > 0).into())
    }
}

fn forgetful() -> Campaign {
    Campaign::of::<Forgetful>().seed(1).runs(100)
}

#[test]
fn it_holds_under_its_declared_faults_and_unreached_labels_are_listed() {
    let report = report_of(forgetful());
    assert_eq!((report.verdict, report.tally.labels["never reached"]), (Verdict::Valid, 0));
    assert!(["delay", "pause", "reset", "poke"].iter().all(|&kind| report.tally.faults[kind] > 0));
    forgetful().assert_holds();
}

#[test]
fn a_failure_outside_its_claims_is_shrunk_and_said_to_be() {
    let failure = failure_of(forgetful().faults("all"));
    assert_eq!((failure.kind.as_str(), failure.faults, failure.outside_claims), ("linearizability", 1, true));
    assert!(failure.operations <= 6, "{failure:?}");
}

#[test]
fn its_own_fault_runs_its_own_code() {
    let failure = failure_of(forgetful().bug("poke-wipes"));
    assert!(!failure.outside_claims && failure.story.iter().any(|line| line.contains("poke")), "{failure:?}");
}

#[test]
fn a_failing_test_prints_the_story_the_command_and_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let campaign = forgetful().script("crash node 0 at 300 ms, heal at 400 ms").out(folder.path());
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| campaign.assert_holds())).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    let test = "--exact campaigns::a_failing_test_prints_the_story_the_command_and_the_report";
    assert!(
        ["n0 is killed", "RUCKUS_REPLAY=", test, "index.html"].iter().all(|words| message.contains(words)),
        "{message}"
    );
}

#[test]
fn final_reads_that_never_succeed_fail_liveness() {
    let failure = failure_of(forgetful().bug("reads-fail").faults("none"));
    assert!(failure.kind == "liveness" && failure.explanation.contains("no read to succeed (refused)"), "{failure:?}");
}

#[test]
fn an_operation_that_never_succeeds_makes_the_campaign_unknown() {
    #[derive(Default)]
    struct ReadOnly;
    impl Workload for ReadOnly {
        fn spec() -> Spec {
            Spec::new("read-only", Model::register()).nodes(1..=1)
        }

        async fn node(_: Host) -> std::io::Result<()> {
            Ok(())
        }

        async fn perform(&mut self, _: &Host, op: &Op) -> Result<Value, OpError> {
            if op.f == "read" { Ok(Value::Null) } else { Err(OpError::failed("read only")) }
        }
    }
    let report = report_of(Campaign::of::<ReadOnly>().runs(20));
    assert_eq!((report.verdict, report.reason.unwrap().as_str()), (Verdict::Unknown, "no write ever succeeded"));
}

#[test]
fn a_set_is_not_shrunk_to_a_stale_read_before_the_end() {
    #[derive(Default)]
    struct Lagging;
    static ADDED: std::sync::Mutex<Vec<Value>> = std::sync::Mutex::new(Vec::new());
    impl Workload for Lagging {
        fn spec() -> Spec {
            Spec::new("lagging", Model::set()).nodes(1..=1)
        }

        async fn node(_: Host) -> std::io::Result<()> {
            Ok(())
        }

        /// A read may lag, unless it is a final one. The bug is that the third element is lost.
        async fn perform(&mut self, _: &Host, op: &Op) -> Result<Value, OpError> {
            let mut added = ADDED.lock().unwrap();
            if op.f == "add" {
                added.push(op.value.clone());
                return Ok(op.value.clone());
            }
            Ok(added.iter().take(if op.value == "final" { 2 } else { 0 }).cloned().collect())
        }

        fn finals(_: &mut ruckus::Draw) -> Vec<Op> {
            vec![Op::new("read", "final")]
        }
    }
    assert_eq!(failure_of(Campaign::of::<Lagging>().seed(1).faults("none")).operations, 4);
}

#[test]
fn failures_are_grouped_by_cause_when_it_keeps_going() {
    program!(TwoWays, 1, |_| match rand::random_range(0..3) {
        0 => panic!("one way, with {}", rand::random::<u8>()),
        1 => panic!("another"),
        _ => {}
    });
    let report = report_of(campaign::<TwoWays>().runs(60).faults("none").keep_going());
    assert_eq!((report.tally.runs, report.failures.len()), (60, 2));
    assert!(report.failures.iter().all(|failure| failure.kind == "panic" && failure.runs > 5));
}
