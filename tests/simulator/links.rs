//! The typed link's promises.

use ruckus::link::{Link, LinkEvent};
use ruckus::{Host, Op, OpError, Spec, Value, sometimes};
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Serialize, Deserialize)]
enum Message {
    /// Counts from 0 on each connection, and says when it was sent.
    Count(u64, u64),
    Bulk(String),
}

/// Each node's client succeeds once the node has heard from every peer after the healing.
#[derive(Default)]
struct Chatter;

impl Workload for Chatter {
    fn spec() -> Spec {
        Spec::new("chatter", ruckus::Model::counter())
            .nodes(3..=3)
            .clients_on_nodes(true)
            .timeout(None)
            .liveness(ms(3000))
    }

    async fn node(host: Host) -> std::io::Result<()> {
        let mut link = Link::open(host.id(), host.addresses()).await?;
        let (mut expected, mut is_fresh) = ([0; 3], [false; 3]);
        is_fresh[host.id()] = true;
        loop {
            match link.recv().await {
                LinkEvent::Connected(peer) => {
                    sometimes!(expected[peer] > 0, "reconnected");
                    expected[peer] = 0;
                    link.send(peer, &Message::Count(0, now()));
                }
                LinkEvent::Message(peer, Message::Count(count, sent)) => {
                    assert_eq!(count, expected[peer]);
                    expected[peer] += 1;
                    link.send(peer, &Message::Count(count + 1, now()));
                    if sent > 60 && !std::mem::replace(&mut is_fresh[peer], true) && is_fresh == [true; 3] {
                        host.share(());
                    }
                }
                LinkEvent::Message(..) => unreachable!(),
            }
        }
    }

    async fn perform(&mut self, host: &Host, _: &Op) -> Result<Value, OpError> {
        host.shared::<()>().await;
        Ok(0.into())
    }

    fn generate(_: &mut ruckus::Draw) -> Op {
        Op::new("read", ())
    }
}

#[test]
fn messages_come_once_and_in_order_on_each_connection_and_links_always_come_back() {
    let report = report_of(
        campaign::<Chatter>().clients(3).duration(ms(50)).runs(600).faults("crash,reset,partition,pause,delay"),
    );
    assert!(report.failures.is_empty() && report.tally.labels["reconnected"] > 200, "{}", report.to_text("".as_ref()));
    assert_eq!(report.tally.messages.keys().collect::<Vec<_>>(), ["count"]);
}

#[test]
fn messages_larger_than_the_socket_buffers_arrive_whole() {
    program!(Bulky, 2, |host| {
        let (mut link, mut received) = (Link::open(host.id(), host.addresses()).await?, 0);
        loop {
            match link.recv().await {
                LinkEvent::Connected(peer) => (0..3).for_each(|_| link.send(peer, &Message::Bulk("x".repeat(500_000)))),
                LinkEvent::Message(_, message) => {
                    received += usize::from(matches!(message, Message::Bulk(text) if text.len() == 500_000));
                    sometimes!(received == 3 && host.id() == 0, "done");
                }
            }
        }
    });
    completes::<Bulky>("");
}

#[test]
fn a_link_connects_while_its_messages_are_withheld() {
    program!(Withheld, 2, |host| {
        let mut link = Link::open(host.id(), host.addresses()).await?;
        loop {
            match link.recv().await {
                LinkEvent::Connected(peer) => link.send(peer, &Message::Count(0, now())),
                LinkEvent::Message(_, message) => {
                    assert!(matches!(message, Message::Count(_, ..100)) && now() == 1000);
                    sometimes!(host.id() == 0, "done");
                }
            }
        }
    });
    completes::<Withheld>("withhold n0 n1 at 0s, withhold n1 n0 at 0s, heal at 1s");
}
