//! The half of a node that collects votes.

use std::collections::BTreeSet;

use ruckus::link::Link;
use ruckus::{Host, Value, sometimes};

use super::Message;
use crate::lock::Waiter;

#[derive(Default)]
struct Request {
    stamp: u64,
    /// Until the entry.
    waiter: Option<Waiter>,
    votes: BTreeSet<usize>,
    /// Voters that have said `failed`, or been yielded to, and not granted since.
    failed: BTreeSet<usize>,
    yielded: BTreeSet<usize>,
}

pub(super) struct Requester {
    host: Host,
    voters: Vec<usize>,
    clock: u64,
    request: Option<Request>,
    /// Voters whose `inquire` waits for a `failed`.
    inquiring: BTreeSet<usize>,
}

impl Requester {
    pub fn new(host: Host, voters: Vec<usize>) -> Self {
        Requester { host, voters, clock: 0, request: None, inquiring: BTreeSet::new() }
    }

    pub fn acquire(&mut self, link: &mut Link<Message>, waiter: Waiter) {
        self.clock += 1;
        let stamp = if self.host.bug("priority-by-id") { 0 } else { self.clock };
        self.request = Some(Request { stamp, waiter: Some(waiter), ..Request::default() });
        self.voters.iter().for_each(|&voter| link.send(voter, &Message::Request(stamp)));
    }

    pub fn release(&mut self, link: &mut Link<Message>) {
        self.request = None;
        self.voters.iter().for_each(|&voter| link.send(voter, &Message::Release));
    }

    pub fn on_grant(&mut self, voter: usize, clock: u64) {
        self.clock = self.clock.max(clock);
        let Some(request) = &mut self.request else { return };
        request.votes.insert(voter);
        request.failed.remove(&voter);
        request.yielded.remove(&voter);
        if let Some(waiter) = request.waiter.take_if(|_| request.votes.len() == self.voters.len()) {
            tracing::debug!(stamp = request.stamp, "enters");
            self.inquiring.clear();
            waiter.admit(Value::Null);
        }
    }

    pub fn on_failed(&mut self, link: &mut Link<Message>, voter: usize) {
        let Some(request) = self.request.as_mut().filter(|request| request.waiter.is_some()) else { return };
        request.failed.insert(voter);
        for voter in std::mem::take(&mut self.inquiring) {
            sometimes!("yield after a late failed");
            request.yield_to(voter, link, &self.host);
        }
    }

    pub fn on_inquire(&mut self, link: &mut Link<Message>, voter: usize) {
        let waiting = self.request.as_mut().filter(|request| request.waiter.is_some());
        let is_stale = !waiting.as_ref().is_some_and(|request| request.votes.contains(&voter));
        sometimes!(is_stale, "stale inquire");
        if is_stale && !self.host.bug("stale-inquire") {
            return;
        }
        let counts_yields = !self.host.bug("yield-not-counted");
        match waiting.filter(|request| !request.failed.is_empty() || counts_yields && !request.yielded.is_empty()) {
            Some(request) => request.yield_to(voter, link, &self.host),
            None if self.host.bug("early-inquire-dropped") || self.host.bug("as-printed") => {}
            None => _ = self.inquiring.insert(voter),
        }
    }

    pub fn on_connected(&mut self, link: &mut Link<Message>, peer: usize) {
        if !self.voters.contains(&peer) {
            return;
        }
        if let Some(request) = &mut self.request {
            request.failed.remove(&peer);
            request.yielded.remove(&peer);
        }
        self.inquiring.remove(&peer);
        let request = self.request.as_ref();
        let holds = request.is_some_and(|request| request.votes.contains(&peer));
        link.send(peer, &Message::Sync { request: request.map(|request| request.stamp), holds });
    }
}

impl Request {
    fn yield_to(&mut self, voter: usize, link: &mut Link<Message>, host: &Host) {
        if !host.bug("keeps-yielded-vote") {
            self.votes.remove(&voter);
        }
        self.yielded.insert(voter);
        link.send(voter, &Message::Yield);
    }
}
