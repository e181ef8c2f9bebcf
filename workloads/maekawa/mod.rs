//! Maekawa: each node has one vote, and needs the votes of its quorum. Every node is a requester and a voter.
//!
//! These five rules keep it free of deadlock:
//!
//! 1. Queue every request that is not granted.
//! 2. If a newcomer outranks the vote's holder and everything queued, `inquire` of the holder, once per grant.
//!    Otherwise answer `failed`.
//! 3. If a newcomer displaces a queue head that outranked the holder, tell that head `failed`.
//! 4. On `inquire`, yield if a `failed` or a `yield` is outstanding. Otherwise yield when a `failed` comes.
//! 5. Ignore `inquire` unless waiting and holding that vote, and forget remembered ones on entry.

mod quorum;
mod requester;
mod voter;

use std::io;

use ruckus::link::Link;
use ruckus::{Host, Op, OpError, Spec, Value, Workload};
use serde::{Deserialize, Serialize};

use crate::lock::{self, Client, Event, Priority};
use quorum::quorum;
use requester::Requester;
use voter::Voter;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Request(u64),
    /// Carries the highest timestamp that the voter has seen, so that later requests rank after those.
    Grant(u64),
    Failed,
    Inquire,
    Yield,
    Release,
    /// A requester's first message on each connection: its request, and whether it holds this vote.
    Sync {
        request: Option<u64>,
        holds: bool,
    },
}

#[derive(Default)]
pub struct Maekawa;

impl Workload for Maekawa {
    fn spec() -> Spec {
        lock::spec("maekawa")
            .about("Collect the votes of a quorum of about √N nodes: 3K to 4K messages per entry")
            .messages_per_entry("3(K−1) to about 4(K−1), for quorums of K ≈ √N", |nodes| {
                let others = quorum(0, nodes).len() - 1;
                3 * others..=4 * others
            })
            // Whoever overtakes a request learns its timestamp from their shared voter, and so cannot do it again.
            .overtaking_limit(3)
            .bug("as-printed", "the encyclopedia's wording, which lacks parts of rules 1 to 4")
            .bug("no-rule-2", "answers failed only when the vote's holder outranks the newcomer")
            .bug("no-rule-3", "does not tell a displaced queue head failed")
            .bug("early-inquire-dropped", "drops an inquire that comes before any failed")
            .bug("stale-inquire", "honours an inquire about a vote that it does not hold")
            .bug("keeps-yielded-vote", "keeps counting a vote that it has yielded")
            .bug("yield-not-counted", "does not count an outstanding yield in rule 4")
            .bug("priority-by-id", "ranks requests by node alone")
            .bug("vote-not-persisted", "forgets its vote in a crash")
            .bug("grants-before-requeuing", "on yield, grants before the yielded request rejoins the queue")
            .bug("sync-keeps-inquired", "does not reset its inquired flag on the holder's sync")
    }

    async fn node(host: Host) -> io::Result<()> {
        let (me, nodes) = (host.id(), host.nodes());
        let voters = quorum(me, nodes);
        // Rotation is symmetric: if this node asks the one `k` ahead, the one `k` behind asks it.
        let requesters = voters.iter().map(|voter| (2 * me + nodes - voter) % nodes);
        let mut link = Link::open_to(me, host.addresses(), requesters.chain(voters.clone())).await?;
        let (mut client, link) = (Client::of(&host), &mut link);
        let (mut requester, mut voter) = (Requester::new(host.clone(), voters), Voter::open(host).await?);
        requester.on_connected(link, me);
        loop {
            match client.next_event(link).await {
                Event::Acquire(waiter) => requester.acquire(link, waiter),
                Event::Release => requester.release(link),
                Event::Connected(peer) => {
                    voter.on_connected(peer);
                    requester.on_connected(link, peer);
                }
                Event::Message(node, message) => match message {
                    Message::Grant(clock) => requester.on_grant(node, clock),
                    Message::Failed => requester.on_failed(link, node),
                    Message::Inquire => requester.on_inquire(link, node),
                    Message::Request(stamp) => voter.on_request(link, Priority { stamp, node }).await?,
                    Message::Yield => voter.on_yield(link, node).await?,
                    Message::Release => voter.on_release(link, node).await?,
                    Message::Sync { request, holds } => voter.on_sync(link, node, request, holds).await?,
                },
            }
        }
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        lock::perform(host, op).await
    }
}
