//! Lamport's algorithm from "Time, Clocks, and the Ordering of Events": every node keeps a copy of one request queue.
//!
//! A node enters when its request heads its own copy, and it has heard something later from everyone. Channels are
//! FIFO, so no earlier request can then be on its way.

use std::collections::BTreeSet;
use std::io;

use ruckus::link::{Channels, Delivery};
use ruckus::{Host, Op, OpError, Spec, Value, Workload, json, sometimes};
use serde::{Deserialize, Serialize};

use crate::lock::{self, Client, Event, Priority, Waiter};

/// Each carries its sender's clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Request(u64),
    Acknowledge(u64),
    Release(u64),
}

struct Node {
    host: Host,
    channels: Channels<Message>,
    clock: u64,
    queue: BTreeSet<Priority>,
    /// The latest timestamp from each peer.
    heard: Vec<u64>,
    /// Until the entry.
    waiter: Option<Waiter>,
}

impl Node {
    fn acquire(&mut self, waiter: Waiter) {
        self.broadcast(Message::Request);
        self.queue.insert(Priority { stamp: self.clock, node: self.host.id() });
        self.waiter = Some(waiter);
    }

    fn release(&mut self) {
        self.dequeue(self.host.id());
        self.broadcast(Message::Release);
    }

    fn on_message(&mut self, peer: usize, message: Message) {
        let (Message::Request(stamp) | Message::Acknowledge(stamp) | Message::Release(stamp)) = message;
        self.clock = self.clock.max(stamp) + 1;
        self.heard[peer] = self.heard[peer].max(stamp);
        match message {
            Message::Request(_) => {
                self.queue.insert(Priority { stamp, node: peer });
                self.channels.send(peer, &Message::Acknowledge(self.clock));
            }
            Message::Acknowledge(_) => sometimes!(self.waiter.is_none(), "acknowledgement after the entry"),
            Message::Release(_) => self.dequeue(peer),
        }
    }

    fn enter_if_first(&mut self) {
        let Some(&mine) = self.queue.first().filter(|first| first.node == self.host.id()) else { return };
        let since = if self.host.bug("old-acknowledgement") { 0 } else { mine.stamp };
        if let Some(waiter) = self.waiter.take_if(|_| self.host.peers().all(|peer| self.heard[peer] > since)) {
            sometimes!(self.queue.iter().nth(1).is_some_and(|next| next.stamp == mine.stamp), "tie broken by node");
            tracing::debug!(stamp = mine.stamp, "enters");
            waiter.admit(json!(mine));
        }
    }

    fn dequeue(&mut self, node: usize) {
        self.queue.retain(|request| request.node != node);
    }

    fn broadcast(&mut self, message: fn(u64) -> Message) {
        self.clock += 1;
        self.host.peers().for_each(|peer| self.channels.send(peer, &message(self.clock)));
    }
}

#[derive(Default)]
pub struct Lamport;

impl Workload for Lamport {
    fn spec() -> Spec {
        lock::spec_without_crashes("lamport")
            .about("Request, acknowledge and release, with a replicated queue: 3(N−1) messages per entry")
            .messages_per_entry("3(N−1)", |nodes| 3 * (nodes - 1)..=3 * (nodes - 1))
            .invariant("order", lock::in_priority_order)
            .bug("assumes-fifo", "assumes FIFO links where there are none")
            .bug("old-acknowledgement", "accepts an acknowledgement that is older than its request")
    }

    async fn node(host: Host) -> io::Result<()> {
        let delivery = if host.bug("assumes-fifo") { Delivery::Once } else { Delivery::InOrder };
        let (mut client, channels) = (Client::of(&host), Channels::open(host.id(), host.addresses(), delivery).await?);
        let heard = vec![0; host.nodes()];
        let mut node = Node { host, channels, clock: 0, queue: BTreeSet::new(), heard, waiter: None };
        loop {
            match client.next_event_on(&mut node.channels).await {
                Event::Acquire(waiter) => node.acquire(waiter),
                Event::Release => node.release(),
                Event::Message(peer, message) => node.on_message(peer, message),
            }
            node.enter_if_first();
        }
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        lock::perform(host, op).await
    }
}
