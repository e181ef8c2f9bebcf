//! Ricart–Agrawala: ask everyone, and enter when everyone has replied.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use ruckus::link::Link;
use ruckus::{Host, Op, OpError, Spec, Value, Workload, json, sometimes};
use serde::{Deserialize, Serialize};

use crate::lock::{self, Client, Event, Priority, Waiter};
use crate::stable::Stable;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Request(u64),
    /// Echoes the request's timestamp.
    Reply(u64),
}

struct Node {
    host: Host,
    link: Link<Message>,
    clock: u64,
    saved_clock: Stable<u64>,
    /// From the request until the release.
    request: Option<Priority>,
    /// Until the entry.
    waiter: Option<Waiter>,
    awaited: BTreeSet<usize>,
    deferred: BTreeMap<usize, u64>,
}

impl Node {
    /// A restarted node must never stamp a request lower than one that it has sent or answered.
    async fn advance_clock(&mut self, to: u64) -> io::Result<()> {
        self.clock = self.clock.max(to);
        if !self.host.bug("clock-not-persisted") {
            self.saved_clock.set(self.clock).await?;
        }
        Ok(())
    }

    async fn acquire(&mut self, waiter: Waiter) -> io::Result<()> {
        self.advance_clock(self.clock + 1).await?;
        (self.request, self.waiter) = (Some(Priority { stamp: self.clock, node: self.host.id() }), Some(waiter));
        if !self.host.bug("as-printed") {
            self.awaited = self.host.peers().collect();
        }
        for &peer in &self.awaited {
            self.link.send(peer, &Message::Request(self.clock));
        }
        Ok(())
    }

    async fn on_request(&mut self, peer: usize, stamp: u64) -> io::Result<()> {
        if !self.host.bug("clock-not-merged") {
            self.advance_clock(stamp).await?;
        }
        let defers = match self.request {
            None => false,
            Some(_) if self.waiter.is_none() => true,
            Some(mine) if mine.stamp == stamp && self.host.bug("ties-both-reply") => false,
            Some(mine) if mine.stamp == stamp && self.host.bug("ties-both-defer") => true,
            Some(mine) => mine < Priority { stamp, node: peer },
        };
        sometimes!(self.request.is_some_and(|mine| mine.stamp == stamp), "equal timestamps");
        if defers {
            sometimes!(self.deferred.contains_key(&peer), "second deferred request from one peer");
            let kept = self.deferred.entry(peer).or_insert(stamp);
            if !self.host.bug("keeps-oldest-deferred") {
                *kept = stamp.max(*kept);
            }
        } else {
            self.link.send(peer, &Message::Reply(stamp));
        }
        Ok(())
    }

    fn on_reply(&mut self, peer: usize, stamp: u64) {
        let Some(mine) = self.request else { return };
        sometimes!(stamp != mine.stamp, "reply to an earlier request");
        if stamp != mine.stamp && !self.host.bug("untagged-replies") {
            return;
        }
        self.awaited.remove(&peer);
        if let Some(waiter) = self.waiter.take_if(|_| self.awaited.is_empty()) {
            tracing::debug!(stamp = mine.stamp, "enters");
            waiter.admit(json!(mine));
        }
    }

    fn release(&mut self) {
        self.request = None;
        for (peer, stamp) in std::mem::take(&mut self.deferred) {
            self.link.send(peer, &Message::Reply(stamp));
        }
    }

    fn on_connected(&mut self, peer: usize) {
        if let Some(mine) = self.request.filter(|_| self.awaited.contains(&peer) && !self.host.bug("no-resend")) {
            sometimes!("request resent");
            self.link.send(peer, &Message::Request(mine.stamp));
        }
    }
}

#[derive(Default)]
pub struct RicartAgrawala;

impl Workload for RicartAgrawala {
    fn spec() -> Spec {
        lock::spec("ricart-agrawala")
            .about("Ask everyone and wait for every reply: 2(N−1) messages per entry")
            .messages_per_entry("2(N−1)", |nodes| 2 * (nodes - 1)..=2 * (nodes - 1))
            .invariant("order", lock::in_priority_order)
            .bug("as-printed", "fills the set of awaited peers only once, at start-up")
            .bug("ties-both-reply", "on equal timestamps both nodes reply")
            .bug("ties-both-defer", "on equal timestamps both nodes defer")
            .bug("clock-not-merged", "does not merge the timestamps that it receives")
            .bug("untagged-replies", "takes a reply to an earlier request for one to the current request")
            .bug("clock-not-persisted", "forgets its clock in a crash")
            .bug("keeps-oldest-deferred", "keeps a peer's oldest deferred request instead of its newest")
            .bug("no-resend", "does not resend unanswered requests on reconnection")
    }

    async fn node(host: Host) -> io::Result<()> {
        let (mut client, link) = (Client::of(&host), Link::open(host.id(), host.addresses()).await?);
        let saved_clock = Stable::open("clock").await?;
        let (clock, awaited, deferred) = (saved_clock.get(), BTreeSet::new(), BTreeMap::new());
        let mut node = Node { host, link, clock, saved_clock, request: None, waiter: None, awaited, deferred };
        node.awaited = node.host.peers().collect();
        loop {
            match client.next_event(&mut node.link).await {
                Event::Acquire(waiter) => node.acquire(waiter).await?,
                Event::Release => node.release(),
                Event::Connected(peer) => node.on_connected(peer),
                Event::Message(peer, Message::Request(stamp)) => node.on_request(peer, stamp).await?,
                Event::Message(peer, Message::Reply(stamp)) => node.on_reply(peer, stamp),
            }
        }
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        lock::perform(host, op).await
    }
}
