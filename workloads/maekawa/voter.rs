//! The half of a node that gives out its vote.

use std::collections::BTreeSet;
use std::io;

use ruckus::link::Link;
use ruckus::{Host, sometimes};

use super::Message;
use crate::lock::Priority;
use crate::stable::Stable;

pub(super) struct Voter {
    host: Host,
    holder: Option<Priority>,
    /// The last grant. After a restart it stands until that node's `sync` says otherwise.
    saved_holder: Stable<Option<Priority>>,
    queue: BTreeSet<Priority>,
    inquired: bool,
    /// Peers whose `sync` has come on the current connection.
    synced: BTreeSet<usize>,
    clock: u64,
}

impl Voter {
    pub async fn open(host: Host) -> io::Result<Self> {
        let saved_holder = Stable::open("vote").await?;
        let (holder, queue, synced) = (saved_holder.get(), BTreeSet::new(), BTreeSet::new());
        Ok(Voter { host, holder, saved_holder, queue, inquired: false, synced, clock: 0 })
    }

    fn send(&self, link: &mut Link<Message>, node: usize, message: Message) {
        if self.synced.contains(&node) {
            link.send(node, &message);
        }
    }

    async fn grant_if_free(&mut self, link: &mut Link<Message>) -> io::Result<()> {
        if let Some(best) = self.holder.is_none().then(|| self.queue.pop_first()).flatten() {
            (self.holder, self.inquired) = (Some(best), false);
            if !self.host.bug("vote-not-persisted") {
                self.saved_holder.set(self.holder).await?;
            }
            self.send(link, best.node, Message::Grant(self.clock));
        }
        Ok(())
    }

    fn inquire(&mut self, link: &mut Link<Message>, holder: Priority) {
        self.inquired = true;
        self.send(link, holder.node, Message::Inquire);
    }

    /// The queued request that the holder should yield to.
    fn challenger(&self) -> Option<Priority> {
        self.queue.first().copied().filter(|&head| self.holder.is_some_and(|holder| head < holder))
    }

    pub async fn on_request(&mut self, link: &mut Link<Message>, newcomer: Priority) -> io::Result<()> {
        self.clock = self.clock.max(newcomer.stamp);
        let (head, as_printed) = (self.queue.first().copied(), self.host.bug("as-printed"));
        let challenger = self.challenger();
        self.queue.insert(newcomer);
        let Some(holder) = self.holder else { return self.grant_if_free(link).await };
        let outranks_queue = head.is_none_or(|head| newcomer < head);
        if newcomer < holder && (outranks_queue || self.host.bug("no-rule-2") || as_printed) {
            sometimes!(self.inquired && challenger.is_none(), "new challenger relies on an old inquire");
            if !self.inquired {
                self.inquire(link, holder);
            }
            if as_printed {
                self.queue.remove(&newcomer);
            }
        } else {
            self.send(link, newcomer.node, Message::Failed);
        }
        if let Some(displaced) = challenger.filter(|_| outranks_queue) {
            sometimes!("queue head displaced");
            if !self.host.bug("no-rule-3") && !as_printed {
                self.send(link, displaced.node, Message::Failed);
            }
        }
        Ok(())
    }

    pub async fn on_yield(&mut self, link: &mut Link<Message>, node: usize) -> io::Result<()> {
        let Some(yielded) = self.holder.take_if(|holder| holder.node == node) else { return Ok(()) };
        sometimes!(self.queue.is_empty(), "yield with nobody left waiting");
        if self.host.bug("grants-before-requeuing") {
            self.grant_if_free(link).await?;
            self.queue.insert(yielded);
            return Ok(());
        }
        self.queue.insert(yielded);
        self.grant_if_free(link).await
    }

    pub async fn on_release(&mut self, link: &mut Link<Message>, node: usize) -> io::Result<()> {
        self.holder.take_if(|holder| holder.node == node);
        self.grant_if_free(link).await
    }

    pub fn on_connected(&mut self, peer: usize) {
        self.synced.remove(&peer);
    }

    pub async fn on_sync(
        &mut self,
        link: &mut Link<Message>,
        node: usize,
        request: Option<u64>,
        holds: bool,
    ) -> io::Result<()> {
        self.synced.insert(node);
        self.clock = self.clock.max(request.unwrap_or(0));
        let challenged_by = self.challenger().map(|challenger| challenger.node);
        self.queue.retain(|queued| queued.node != node);
        if self.holder.take_if(|holder| holder.node == node).is_some() {
            sometimes!(self.inquired && holds, "sync from a holder that was inquired of");
            sometimes!(self.inquired && holds && challenged_by.is_none(), "inquire forgotten with no challenger left");
            if !self.host.bug("sync-keeps-inquired") {
                self.inquired = false;
            }
        }
        match request.map(|stamp| Priority { stamp, node }) {
            Some(request) if holds => self.holder = Some(request),
            request => self.queue.extend(request),
        }
        self.grant_if_free(link).await?;
        let Some(holder) = self.holder else { return Ok(()) };
        let challenger = self.challenger();
        sometimes!(challenged_by == Some(node) && holder.node != node && challenger.is_none(), "challenger withdraws");
        // The connection that broke may have lost any of these.
        if challenger.is_some() {
            self.inquire(link, holder);
        }
        for queued in self.queue.iter().filter(|&&queued| Some(queued) != challenger) {
            self.send(link, queued.node, Message::Failed);
        }
        Ok(())
    }
}
