//! Carvalho–Roucairol: Ricart–Agrawala in which a permission stays valid until its grantor asks for it back.

use std::collections::BTreeSet;
use std::io;

use ruckus::link::{Channels, Delivery};
use ruckus::{Host, Op, OpError, Spec, Value, Workload, sometimes};
use serde::{Deserialize, Serialize};

use crate::lock::{self, Client, Event, Priority, Waiter};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Request(u64),
    Reply,
}

struct Node {
    host: Host,
    channels: Channels<Message>,
    clock: u64,
    /// From the request until the release.
    request: Option<Priority>,
    /// Until the entry.
    waiter: Option<Waiter>,
    /// The peers whose permission this node holds. Of two nodes, at most one holds the other's.
    permissions: BTreeSet<usize>,
    awaited: BTreeSet<usize>,
    deferred: BTreeSet<usize>,
}

impl Node {
    fn acquire(&mut self, waiter: Waiter) {
        self.clock += 1;
        (self.request, self.waiter) = (Some(Priority { stamp: self.clock, node: self.host.id() }), Some(waiter));
        for peer in self.host.peers() {
            if !self.permissions.contains(&peer) {
                self.ask(peer, self.clock);
            }
        }
        sometimes!(self.awaited.is_empty(), "entry without a message");
        self.enter_if_permitted();
    }

    fn on_request(&mut self, peer: usize, stamp: u64) {
        self.clock = self.clock.max(stamp);
        let Some(mine) = self.request else { return self.permit(peer) };
        let (is_inside, is_outranked) = (self.waiter.is_none(), Priority { stamp, node: peer } < mine);
        sometimes!(is_inside && is_outranked, "outranked while inside");
        if !is_outranked || is_inside && !self.host.bug("compares-while-inside") {
            self.deferred.insert(peer);
            return;
        }
        let was_held = self.permissions.contains(&peer);
        self.permit(peer);
        sometimes!(was_held, "permission given up while waiting");
        if was_held && !self.host.bug("does-not-ask-again") {
            self.ask(peer, mine.stamp);
        }
    }

    fn on_reply(&mut self, peer: usize) {
        self.permissions.insert(peer);
        self.awaited.remove(&peer);
        self.enter_if_permitted();
    }

    fn release(&mut self) {
        self.request = None;
        for peer in std::mem::take(&mut self.deferred) {
            self.permit(peer);
        }
    }

    fn ask(&mut self, peer: usize, stamp: u64) {
        self.awaited.insert(peer);
        self.channels.send(peer, &Message::Request(stamp));
    }

    fn permit(&mut self, peer: usize) {
        self.permissions.remove(&peer);
        self.channels.send(peer, &Message::Reply);
    }

    fn enter_if_permitted(&mut self) {
        if let Some(waiter) = self.waiter.take_if(|_| self.awaited.is_empty()) {
            tracing::debug!("enters");
            waiter.admit(Value::Null);
        }
    }
}

#[derive(Default)]
pub struct CarvalhoRoucairol;

impl Workload for CarvalhoRoucairol {
    fn spec() -> Spec {
        lock::spec_without_crashes("carvalho-roucairol")
            .about("Ricart–Agrawala with standing permissions: 0 to 2(N−1) messages per entry")
            .messages_per_entry("0 to 2(N−1)", |nodes| 0..=2 * (nodes - 1))
            .bug("does-not-ask-again", "does not ask again for a permission that it gave up while waiting")
            .bug("compares-while-inside", "gives way to a lower timestamp even inside the critical section")
    }

    async fn node(host: Host) -> io::Result<()> {
        let mut client = Client::of(&host);
        let channels = Channels::open(host.id(), host.addresses(), Delivery::Once).await?;
        let [permissions, awaited, deferred] = Default::default();
        let mut node = Node { host, channels, clock: 0, request: None, waiter: None, permissions, awaited, deferred };
        loop {
            match client.next_event_on(&mut node.channels).await {
                Event::Acquire(waiter) => node.acquire(waiter),
                Event::Release => node.release(),
                Event::Message(peer, Message::Request(stamp)) => node.on_request(peer, stamp),
                Event::Message(peer, Message::Reply) => node.on_reply(peer),
            }
        }
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        lock::perform(host, op).await
    }
}
