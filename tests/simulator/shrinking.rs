//! Faults that matter only for when they make a message arrive.

use ruckus::{FaultKind, Host, Model, Op, OpError, Spec, Value, always};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

/// Node 0 sends one byte at 1 s, and node 1 fails if that takes over 450 ms.
#[derive(Default)]
struct Impatient<const TOLERATES_DELAY: bool>;

impl<const TOLERATES_DELAY: bool> Workload for Impatient<TOLERATES_DELAY> {
    fn spec() -> Spec {
        Spec::new("impatient", Model::counter()).nodes(2..=2).tolerates(TOLERATES_DELAY.then_some(FaultKind::Delay))
    }

    async fn node(host: Host) -> std::io::Result<()> {
        let mut stream = faults::pair(&host).await?;
        if host.id() == 0 {
            sleep_until(1000).await;
            stream.write_u8(1).await?;
        } else {
            stream.read_u8().await?;
            always!(now() <= 1450, "in time");
        }
        std::future::pending().await
    }

    async fn perform(&mut self, _: &Host, _: &Op) -> Result<Value, OpError> {
        Ok(0.into())
    }

    fn generate(_: &mut ruckus::Draw) -> Op {
        Op::new("read", ())
    }
}

/// Five delays, of which none can go.
fn stacked() -> String {
    ["slow by 100ms at 900ms for 200ms"; 5].join(", ")
}

#[test]
fn faults_that_only_keep_a_message_late_become_one() {
    let failure = failure_of(campaign::<Impatient<true>>().script(&stacked()));
    assert_eq!((failure.faults, failure.outside_claims), (1, false), "{failure:?}");
    assert!(failure.story[0].contains("messages from n0 to n1 are withheld"), "{failure:?}");
}

#[test]
fn nothing_is_withheld_from_a_workload_that_does_not_tolerate_delays() {
    let failure = failure_of(campaign::<Impatient<false>>().script(&stacked()));
    assert!(failure.faults == 5 && !failure.story.concat().contains("withheld"), "{failure:?}");
}

#[test]
fn nothing_is_withheld_in_a_campaign_without_delays() {
    let chain = (0..5).map(|link| format!("pause n1 at {}ms for 101ms", 990 + 100 * link)).collect::<Vec<_>>();
    let failure = failure_of(campaign::<Impatient<true>>().script(&chain.join(", ")));
    assert!(failure.faults > 0 && !failure.story.concat().contains("withheld"), "{failure:?}");
}
