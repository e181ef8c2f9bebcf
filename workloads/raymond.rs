//! Raymond: one token on a tree. Each node knows only which neighbour lies towards it, and asks on behalf of all
//! that wait behind.

use std::collections::VecDeque;
use std::io;

use ruckus::link::{Channels, Delivery};
use ruckus::{Host, Op, OpError, Spec, Value, Workload, sometimes};
use serde::{Deserialize, Serialize};

use crate::lock::{self, Client, Event, Waiter};

/// Children of each node. The token starts at the root, which is node 0.
const FAN_OUT: usize = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Request,
    Token,
}

struct Node {
    host: Host,
    channels: Channels<Message>,
    /// This node if it has the token, and otherwise the neighbour on the way to it.
    holder: usize,
    is_inside: bool,
    /// Whether `holder` has been asked since it became the holder.
    has_asked: bool,
    /// The neighbours that want the token, and this node if it does.
    queue: VecDeque<usize>,
    /// Until the entry.
    waiter: Option<Waiter>,
}

impl Node {
    fn acquire(&mut self, waiter: Waiter) {
        self.queue.push_back(self.host.id());
        self.waiter = Some(waiter);
    }

    /// The paper's ASSIGN_PRIVILEGE.
    fn assign_token(&mut self) {
        if self.holder != self.host.id() || self.is_inside {
            return;
        }
        let next = if self.host.bug("last-in-first-out") { self.queue.pop_back() } else { self.queue.pop_front() };
        let Some(next) = next else { return };
        (self.holder, self.has_asked) = (next, false);
        if let Some(waiter) = self.waiter.take_if(|_| next == self.host.id()) {
            tracing::debug!("enters");
            self.is_inside = true;
            waiter.admit(Value::Null);
        } else {
            self.channels.send(next, &Message::Token);
            sometimes!(!self.queue.is_empty(), "token passed on while others wait");
            if self.host.bug("does-not-ask-again") {
                self.has_asked = !self.queue.is_empty();
            }
        }
    }

    /// The paper's MAKE_REQUEST.
    fn make_request(&mut self) {
        if self.holder != self.host.id() && !self.queue.is_empty() && !self.has_asked {
            self.channels.send(self.holder, &Message::Request);
            self.has_asked = true;
        }
    }
}

/// The root is its own parent.
fn parent(node: usize) -> usize {
    node.saturating_sub(1) / FAN_OUT
}

/// The most edges between two nodes. A deepest node, such as the last, is at one end of a longest path.
fn diameter(nodes: usize) -> usize {
    fn distance(one: usize, other: usize) -> usize {
        if one == other { 0 } else { 1 + distance(one.min(other), parent(one.max(other))) }
    }
    (0..nodes).map(|node| distance(node, nodes - 1)).max().unwrap_or(0)
}

#[derive(Default)]
pub struct Raymond;

impl Workload for Raymond {
    fn spec() -> Spec {
        lock::spec_without_crashes("raymond")
            .about("Pass a token along a tree: O(log N) messages per entry, and about 4 when saturated")
            .messages_per_entry("0 to twice the tree's diameter, and about 4 when saturated", |nodes| {
                0..=2 * diameter(nodes)
            })
            .bug("does-not-ask-again", "does not ask for the token back after passing it on while others wait")
            .bug("duplicated-token", "accepts a token that arrives twice")
            .bug("last-in-first-out", "serves its queue from the wrong end")
    }

    async fn node(host: Host) -> io::Result<()> {
        let delivery = if host.bug("duplicated-token") { Delivery::AtLeastOnce } else { Delivery::Once };
        let (mut client, channels) = (Client::of(&host), Channels::open(host.id(), host.addresses(), delivery).await?);
        let (holder, queue) = (parent(host.id()), VecDeque::new());
        let mut node = Node { host, channels, holder, is_inside: false, has_asked: false, queue, waiter: None };
        loop {
            match client.next_event_on(&mut node.channels).await {
                Event::Acquire(waiter) => node.acquire(waiter),
                Event::Release => node.is_inside = false,
                Event::Message(neighbour, Message::Request) => {
                    sometimes!(neighbour == node.holder, "request overtakes the token");
                    node.queue.push_back(neighbour);
                }
                Event::Message(_, Message::Token) => node.holder = node.host.id(),
            }
            node.assign_token();
            node.make_request();
        }
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        lock::perform(host, op).await
    }
}
