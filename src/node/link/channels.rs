//! The reliable channels that textbook protocols assume: numbered datagrams, resent until they are acknowledged.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::datagrams::{Datagrams, encode};
use super::observe::{self, Traffic};

/// Acknowledgements and resends go out at this pace. A node with neither to send has no timer.
const TICK: Duration = Duration::from_millis(40);
/// Ticks without progress before a resend. The wait doubles from the first to the last.
const FIRST_RESEND: u32 = 3;
const LAST_RESEND: u32 = 12;
/// How far past a missing message a receiver keeps others, and so how many are worth resending.
const WINDOW: usize = 1024;

/// What [`Channels`] promise besides that every message arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    /// Each peer's messages arrive once, in the order in which it sent them.
    #[default]
    InOrder,
    /// Each message arrives once, and may overtake others.
    Once,
    /// A message may overtake others, and may arrive again.
    AtLeastOnce,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Packet<M> {
    /// The sender, the message's number on this channel, and the message.
    Data(usize, u64, M),
    /// The sender, and the number of the first message that it lacks.
    Ack(usize, u64),
}

/// A channel to every other node that loses nothing, through any partition, as long as neither end restarts.
///
/// The bench counts each message once: acknowledgements and resends belong to the transport, as TCP's do. Nothing
/// slows a sender down, so this suits protocols that wait for answers. There is no authentication or encryption.
///
/// ```
/// use ruckus::link::{Channels, Delivery};
///
/// async fn pass_round_a_ring(me: usize, addresses: &[std::net::SocketAddr]) -> std::io::Result<()> {
///     let mut channels = Channels::open(me, addresses, Delivery::InOrder).await?;
///     if me == 0 {
///         channels.send(1, &0_u64);
///     }
///     loop {
///         let (_from, hops) = channels.recv().await;
///         channels.send((me + 1) % addresses.len(), &(hops + 1));
///     }
/// }
/// ```
pub struct Channels<M> {
    me: usize,
    addresses: Vec<SocketAddr>,
    /// How many messages each peer has been sent.
    sent: Vec<u64>,
    outbox: mpsc::UnboundedSender<(usize, Encoded)>,
    inbox: mpsc::UnboundedReceiver<(usize, M)>,
    /// Dropping the channels ends it.
    _courier: JoinSet<()>,
}

impl<M: Serialize + DeserializeOwned + Send + 'static> Channels<M> {
    /// Binds to `addresses[me]`. Messages to a peer that has not yet done so wait for it.
    pub async fn open(me: usize, addresses: &[SocketAddr], delivery: Delivery) -> io::Result<Self> {
        let ((outbox, to_send), (arrived, inbox)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let peers = addresses.iter().map(|&address| (address, Sender::default(), Receiver::new(delivery))).collect();
        let mut courier = JoinSet::new();
        courier.spawn(Courier { me, socket: Datagrams::bind(addresses[me]).await?, peers, arrived }.run(to_send));
        let sent = vec![0; addresses.len()];
        Ok(Channels { me, addresses: addresses.to_vec(), sent, outbox, inbox, _courier: courier })
    }

    /// Sends without waiting.
    ///
    /// # Panics
    /// If the message cannot be written as JSON, or its datagram takes more than 8 KiB.
    pub fn send(&mut self, peer: usize, message: &M) {
        let body = encode(&Packet::Data(self.me, self.sent[peer], message)).expect("a channel's message is small JSON");
        self.sent[peer] += 1;
        let _ = self.outbox.send((peer, Encoded { kind: observe::kind(message), body }));
    }

    /// Waits for a message, and returns it with the peer that sent it. It is cancel safe.
    pub async fn recv(&mut self) -> (usize, M) {
        let (peer, message) = self.inbox.recv().await.expect("the courier lives as long as the channels");
        observe::received(&message, self.addresses[peer]);
        (peer, message)
    }
}

struct Encoded {
    kind: &'static str,
    body: Vec<u8>,
}

/// The task that owns the socket. It takes an error from the socket for one more lost datagram.
struct Courier<M> {
    me: usize,
    socket: Datagrams<Packet<M>>,
    peers: Vec<(SocketAddr, Sender, Receiver<M>)>,
    arrived: mpsc::UnboundedSender<(usize, M)>,
}

impl<M: Serialize + DeserializeOwned> Courier<M> {
    async fn run(mut self, mut to_send: mpsc::UnboundedReceiver<(usize, Encoded)>) {
        let (mut tick, mut is_ticking) = (pin!(sleep(TICK)), false);
        loop {
            let was_tick = tokio::select! {
                biased;
                () = &mut tick, if is_ticking => true,
                Some((peer, message)) = to_send.recv() => {
                    let (address, sender, _) = &mut self.peers[peer];
                    let _ = self.socket.transmit(*address, &message.body, Traffic::Message(message.kind)).await;
                    sender.unacknowledged.push_back(message);
                    false
                }
                packet = self.socket.recv_unobserved() => {
                    packet.into_iter().for_each(|(_, packet)| self.on_packet(packet));
                    false
                }
            };
            if was_tick || !is_ticking {
                is_ticking = !was_tick || self.on_tick().await;
                tick.as_mut().reset(Instant::now() + TICK);
            }
        }
    }

    fn on_packet(&mut self, packet: Packet<M>) {
        let (Packet::Data(peer, ..) | Packet::Ack(peer, _)) = packet;
        let Some((_, sender, receiver)) = self.peers.get_mut(peer) else { return };
        match packet {
            Packet::Data(_, number, message) => {
                receiver.accept(number, message, |message| drop(self.arrived.send((peer, message))));
            }
            Packet::Ack(_, lacked) => sender.on_ack(lacked),
        }
    }

    /// Returns whether any message still waits to be acknowledged.
    async fn on_tick(&mut self) -> bool {
        for (address, sender, receiver) in &mut self.peers {
            if std::mem::take(&mut receiver.owes_ack) {
                let ack = encode(&Packet::<()>::Ack(self.me, receiver.lacked)).expect("it is two numbers");
                let _ = self.socket.transmit(*address, &ack, Traffic::Acknowledgement).await;
            }
            if sender.is_resend_due() {
                for message in sender.unacknowledged.iter().take(WINDOW) {
                    let _ = self.socket.transmit(*address, &message.body, Traffic::Resent(message.kind)).await;
                }
            }
        }
        self.peers.iter().any(|(_, sender, _)| !sender.unacknowledged.is_empty())
    }
}

#[derive(Default)]
struct Sender {
    /// The number of the first unacknowledged message.
    first: u64,
    unacknowledged: VecDeque<Encoded>,
    /// Since the last progress or resend.
    ticks: u32,
    /// How many ticks the last resend waited for, unless there has been progress since.
    waited: u32,
}

impl Sender {
    fn on_ack(&mut self, lacked: u64) {
        while self.first < lacked && self.unacknowledged.pop_front().is_some() {
            (self.first, self.ticks, self.waited) = (self.first + 1, 0, 0);
        }
    }

    fn is_resend_due(&mut self) -> bool {
        self.ticks += u32::from(!self.unacknowledged.is_empty());
        let is_due = self.ticks >= (2 * self.waited).clamp(FIRST_RESEND, LAST_RESEND);
        if is_due {
            self.waited = std::mem::take(&mut self.ticks);
        }
        is_due
    }
}

struct Receiver<M> {
    delivery: Delivery,
    /// The number of the first message that has not arrived.
    lacked: u64,
    /// Later ones that have, each kept until it is delivered.
    ahead: BTreeMap<u64, Option<M>>,
    owes_ack: bool,
}

impl<M> Receiver<M> {
    fn new(delivery: Delivery) -> Self {
        Receiver { delivery, lacked: 0, ahead: BTreeMap::new(), owes_ack: false }
    }

    fn accept(&mut self, number: u64, message: M, mut deliver: impl FnMut(M)) {
        self.owes_ack = true;
        if number >= self.lacked + WINDOW as u64 {
            return;
        }
        let is_new = number >= self.lacked && !self.ahead.contains_key(&number);
        let mut kept = Some(message);
        match (self.delivery, is_new) {
            (Delivery::AtLeastOnce, _) | (Delivery::Once, true) => kept.take().into_iter().for_each(&mut deliver),
            (Delivery::InOrder, _) | (Delivery::Once, false) => {}
        }
        if is_new {
            self.ahead.insert(number, kept);
        }
        while let Some(kept) = self.ahead.remove(&self.lacked) {
            kept.into_iter().for_each(&mut deliver);
            self.lacked += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_delivery_keeps_its_promise_and_no_more() {
        let delivered = |delivery| {
            let (mut receiver, mut delivered) = (Receiver::new(delivery), Vec::new());
            for number in [1, 1, 3, 0, 0, u64::MAX, 2, 3, 5] {
                receiver.accept(number, number, |message| delivered.push(message));
            }
            assert_eq!(receiver.lacked, 4);
            delivered
        };
        assert_eq!(delivered(Delivery::InOrder), [0, 1, 2, 3]);
        assert_eq!(delivered(Delivery::Once), [1, 3, 0, 2, 5]);
        assert_eq!(delivered(Delivery::AtLeastOnce), [1, 1, 3, 0, 0, 2, 3, 5]);
    }

    #[test]
    fn resends_back_off_and_end_with_the_acknowledgement() {
        let mut sender = Sender::default();
        let resends = |sender: &mut Sender| (1..=35).filter(|_| sender.is_resend_due()).collect::<Vec<_>>();
        sender.unacknowledged.extend([(); 2].map(|()| Encoded { kind: "", body: Vec::new() }));
        assert_eq!(resends(&mut sender), [3, 9, 21, 33]);
        sender.on_ack(1);
        assert_eq!(resends(&mut sender), [3, 9, 21, 33]);
        sender.on_ack(u64::MAX);
        assert_eq!((resends(&mut sender).len(), sender.first), (0, 2));
    }
}
