//! Established TCP connections as programs see them: in order, with back-pressure, stalls and resets.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, ReadBuf};

use super::agenda::Due;
use super::case::Links;
use super::handshake::{Handshakes, Socket};
use super::world::World;
use super::{address, kernel};

/// Bytes that a writer may be ahead of its reader: both sockets' buffers together.
const WINDOW: usize = 256 * 1024;
/// A longer write is split, so that a reader sees it arrive in parts and a fault can cut it short.
const SEGMENT: usize = 16 * 1024;

/// One end of a connection. The client's is even, and the server's is the next number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct EndId(pub(super) usize);

impl EndId {
    pub(super) fn peer(self) -> EndId {
        EndId(self.0 ^ 1)
    }
}

pub(super) enum Segment {
    Syn,
    SynAck,
    Ack,
    Data(Bytes),
    Fin,
    Rst,
}

pub(super) struct End {
    pub host: usize,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    pub socket: Socket,
    /// The sequence number of the next byte that the other end gets; unknown until the handshake is collected.
    pub sequence: Option<u32>,
    /// Why the connection failed, once this end knows.
    pub error: Option<ErrorKind>,
    /// What had arrived unread when it failed. As on Linux, that can still be read.
    leftover: Bytes,
    saw_fin: bool,
    pub reader: Option<Waker>,
    /// The task that waits to connect or to write.
    pub writer: Option<Waker>,
    /// Sent and not yet arrived, each with its earliest arrival.
    in_flight: VecDeque<(u64, Segment)>,
    /// When the agenda's arrival for this end is due. Any other that it holds is out of date.
    scheduled: Option<u64>,
    /// Whether that arrival is of a withheld message. A reset that replaces the message does not wait for it.
    is_withheld: bool,
    stalled_since: Option<u64>,
    /// Nothing more that this end sends will arrive.
    muted: bool,
    shut_down: bool,
    /// Whether a link reports this end's messages, so that raw writes are not reported too.
    typed: bool,
    /// The part of its stream that holds reported messages. Before and after it are a link's greeting and probes.
    messages: Range<usize>,
    /// Byte counts of the stream that this end sends.
    written: usize,
    delivered: usize,
    consumed: usize,
    /// Traced messages on their way, each with the byte count at which it is whole.
    traced: VecDeque<(usize, usize)>,
}

impl End {
    pub fn new(host: usize, local: SocketAddr, remote: SocketAddr, socket: Socket) -> Self {
        End {
            host,
            local,
            remote,
            socket,
            sequence: None,
            error: None,
            leftover: Bytes::new(),
            saw_fin: false,
            reader: None,
            writer: None,
            in_flight: VecDeque::new(),
            scheduled: None,
            is_withheld: false,
            stalled_since: None,
            muted: false,
            shut_down: false,
            typed: false,
            messages: 0..0,
            written: 0,
            delivered: 0,
            consumed: 0,
            traced: VecDeque::new(),
        }
    }
}

#[derive(Default)]
pub(super) struct Tcp {
    pub ends: Vec<End>,
    /// The ends that have a socket, by host.
    pub open: Vec<Vec<EndId>>,
    pub handshakes: Handshakes,
    stalled: Vec<EndId>,
    /// Segments share allocations.
    payloads: BytesMut,
}

impl Tcp {
    pub fn new(hosts: usize) -> Self {
        Tcp { open: vec![Vec::new(); hosts], handshakes: Handshakes::new(hosts), ..Tcp::default() }
    }
}

impl World {
    pub(super) fn end(&mut self, id: EndId) -> &mut End {
        &mut self.tcp.ends[id.0]
    }

    fn hosts_of(&self, id: EndId) -> (usize, usize) {
        (self.tcp.ends[id.0].host, self.tcp.ends[id.peer().0].host)
    }

    /// The local and the remote address.
    pub(crate) fn tcp_addresses(&mut self, id: EndId) -> (SocketAddr, SocketAddr) {
        let end = self.end(id);
        let (local, remote) = (address::outward(end.local), address::outward(end.remote));
        (if remote.ip().is_loopback() { SocketAddr::new(remote.ip(), local.port()) } else { local }, remote)
    }

    pub(crate) fn tcp_mark_typed(&mut self, id: EndId) {
        self.end(id).typed = true;
    }

    pub(crate) fn tcp_writable(&mut self, id: EndId, waker: &Waker) -> Poll<io::Result<usize>> {
        let end = self.end(id);
        if let Some(error) = end.error.or(end.shut_down.then_some(ErrorKind::BrokenPipe)) {
            return Poll::Ready(Err(error.into()));
        }
        let room = WINDOW - (end.written - end.consumed);
        if room == 0 {
            end.writer = Some(waker.clone());
            return Poll::Pending;
        }
        Poll::Ready(Ok(room))
    }

    pub(crate) fn tcp_write(&mut self, id: EndId, waker: &Waker, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let room = ready!(self.tcp_writable(id, waker))?;
        let bytes = &bytes[..bytes.len().min(room)];
        self.recorder.absorb((self.agenda.now, id.0, bytes));
        self.end(id).written += bytes.len();
        for part in bytes.chunks(SEGMENT) {
            if self.tcp.payloads.capacity() < part.len() {
                self.tcp.payloads.reserve(SEGMENT);
            }
            self.tcp.payloads.extend_from_slice(part);
            let payload = self.tcp.payloads.split().freeze();
            self.transmit(id, Segment::Data(payload));
        }
        if !self.end(id).typed && !bytes.is_empty() {
            self.tcp_report(id, "tcp", bytes, 0);
        }
        Poll::Ready(Ok(bytes.len()))
    }

    /// Reports a message whose last byte is `unwritten` bytes past what this end has written.
    pub(crate) fn tcp_report(&mut self, id: EndId, kind: &'static str, body: &[u8], unwritten: usize) {
        let (from, to) = self.hosts_of(id);
        let end = &mut self.tcp.ends[id.0];
        let whole = end.written + unwritten;
        end.messages =
            if end.messages.is_empty() { whole.saturating_sub(body.len()) } else { end.messages.start }..whole;
        if let Some(message) = self.recorder.trace_message(self.agenda.now, from, to, kind, body, end.typed) {
            end.traced.push_back((whole, message));
        }
        self.sent(kind, to);
    }

    pub(crate) fn tcp_peer_host(&self, id: EndId) -> usize {
        self.hosts_of(id).1
    }

    pub(crate) fn tcp_read(
        &mut self,
        id: EndId,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
        peek: bool,
    ) -> Poll<io::Result<()>> {
        let sender = self.end(id.peer());
        let unread = sender.delivered.saturating_sub(sender.consumed);
        let end = self.end(id);
        let Socket::Open(socket) = &mut end.socket else {
            if end.leftover.is_empty() && !end.saw_fin {
                return Poll::Ready(Err(end.error.unwrap_or(ErrorKind::NotConnected).into()));
            }
            let length = buffer.remaining().min(end.leftover.len());
            buffer.put_slice(&end.leftover[..length]);
            end.leftover.advance(if peek { 0 } else { length });
            return Poll::Ready(Ok(()));
        };
        // Half of all reads find nothing, and asking turmoil-net costs three hash lookups.
        if unread == 0 && !end.saw_fin {
            end.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        // turmoil-net zeroes all the room that it is offered.
        let mut part = ReadBuf::new(buffer.initialize_unfilled_to(buffer.remaining().min(unread)));
        if peek {
            ready!(socket.poll_peek(context, &mut part))?;
        } else {
            ready!(Pin::new(socket).poll_read(context, &mut part))?;
        }
        let (length, typed) = (part.filled().len(), end.typed);
        buffer.advance(length);
        if !peek && length > 0 {
            self.end(id.peer()).consumed += length;
            self.wake_writer(id.peer());
            if !typed {
                self.received("tcp", self.tcp_peer_host(id));
            }
        }
        Poll::Ready(Ok(()))
    }

    pub(crate) fn tcp_shutdown(&mut self, id: EndId) {
        if !std::mem::replace(&mut self.end(id).shut_down, true) && self.end(id).error.is_none() {
            self.transmit(id, Segment::Fin);
        }
    }

    /// Closes as Linux does: with a reset if data is unread, and otherwise with a FIN after what was written.
    pub(crate) fn tcp_close(&mut self, id: EndId) {
        let sender = self.end(id.peer());
        let unread = sender.delivered > sender.consumed;
        self.end(id).leftover = Bytes::new();
        match self.end(id).socket {
            Socket::Closed => return,
            Socket::Open(_) if !unread => self.tcp_shutdown(id),
            Socket::Connecting(_) => {}
            _ => self.transmit(id, Segment::Rst),
        }
        self.vanish(id);
    }

    /// Removes this end's socket without telling the other end, which learns of it when it next sends.
    pub(super) fn vanish(&mut self, id: EndId) {
        self.release_socket(id);
        self.end(id).reader.take().into_iter().for_each(Waker::wake);
        let sender = self.end(id.peer());
        sender.consumed = sender.consumed.max(sender.delivered);
        self.wake_writer(id.peer());
    }

    pub(super) fn wake_writer(&mut self, id: EndId) {
        if let Some(writer) = self.end(id).writer.take() {
            writer.wake();
            let host = self.end(id).host;
            self.agenda.after(0, Due::Wake(host));
        }
    }

    pub(super) fn transmit(&mut self, id: EndId, segment: Segment) {
        let (from, to) = self.hosts_of(id);
        let arrival = self.wire.arrival(from, to, self.agenda.now);
        let end = self.end(id);
        if !end.muted {
            end.muted = matches!(segment, Segment::Rst);
            end.in_flight.push_back((arrival, segment));
            self.schedule_arrival(id);
        }
    }

    fn schedule_arrival(&mut self, id: EndId) {
        let end = &mut self.tcp.ends[id.0];
        let (Some(&(arrival, _)), None) = (end.in_flight.front(), end.stalled_since) else { return };
        if end.scheduled.is_none_or(|scheduled| end.is_withheld && arrival < scheduled) {
            (end.scheduled, end.is_withheld) = (Some(arrival.max(self.agenda.now)), false);
            self.agenda.at(arrival, Due::Segment(id));
        }
    }

    /// Hands over the oldest segment that `id` sent, and returns the host that may now have work.
    pub(super) fn segment_arrives(&mut self, id: EndId) -> Option<usize> {
        let ((from, to), now) = (self.hosts_of(id), self.agenda.now);
        let blocked = self.is_unreachable(from, to);
        let end = self.end(id);
        end.scheduled.take_if(|scheduled| *scheduled == now)?;
        if end.in_flight.front()?.0 > now {
            self.schedule_arrival(id);
            return None;
        }
        if blocked {
            end.stalled_since = Some(now);
            self.tcp.stalled.push(id);
            self.agenda.after(self.wire.network.stall_limit, Due::StallLimit(id, now));
            return None;
        }
        if self.withhold_if_asked(id) {
            return None;
        }
        let (_, segment) = self.end(id).in_flight.pop_front()?;
        self.schedule_arrival(id);
        let receiver = id.peer();
        match (segment, &self.end(receiver).socket) {
            (Segment::Rst, Socket::Connecting(_)) => self.abort(receiver, ErrorKind::ConnectionRefused),
            (Segment::Rst, _) => self.abort(receiver, ErrorKind::ConnectionReset),
            (Segment::Syn, _) => return self.syn_arrives(receiver),
            (Segment::SynAck, Socket::Connecting(_)) => self.syn_ack_arrives(receiver),
            (Segment::Ack, Socket::HalfOpen) => self.ack_arrives(receiver),
            (Segment::Data(bytes), Socket::Open(_)) => self.deliver(id, bytes),
            (Segment::Fin, Socket::Open(_)) => self.deliver(id, Bytes::new()),
            (Segment::Fin, _) => return None,
            _ => {
                self.transmit(receiver, Segment::Rst);
                return None;
            }
        }
        Some(to)
    }

    /// Puts off the oldest segment that `id` sent, if it would deliver a message that is to be withheld.
    fn withhold_if_asked(&mut self, id: EndId) -> bool {
        let (from, to) = self.hosts_of(id);
        let until = self.wire.withheld_until(from, to);
        if until <= self.agenda.now || !matches!(self.end(id.peer()).socket, Socket::Open(_)) {
            return false;
        }
        let end = &mut self.tcp.ends[id.0];
        let Some((arrival, Segment::Data(bytes))) = end.in_flight.front_mut() else { return false };
        if end.delivered + bytes.len() <= end.messages.start || end.delivered >= end.messages.end {
            return false;
        }
        *arrival = until;
        end.traced.iter().for_each(|&(_, message)| self.recorder.message_held(message));
        self.schedule_arrival(id);
        self.end(id).is_withheld = true;
        true
    }

    /// Puts data, or without any the end of the stream, into the receiver's socket.
    fn deliver(&mut self, id: EndId, bytes: Bytes) {
        let paused = self.hosts[self.tcp_peer_host(id)].pauses > 0;
        let [sender, receiver] = self.tcp.ends.get_disjoint_mut([id.0, id.peer().0]).expect("two ends");
        let sequence = sender.sequence.expect("set by the handshake");
        sender.sequence = Some(sequence.wrapping_add(bytes.len() as u32));
        sender.delivered += bytes.len();
        while let Some((_, message)) = sender.traced.pop_front_if(|&mut (whole, _)| whole <= sender.delivered) {
            self.recorder.message_arrived(message, self.agenda.now, paused);
        }
        receiver.saw_fin = bytes.is_empty();
        let (host, reader) = (receiver.host, receiver.reader.take());
        let flags = if bytes.is_empty() { kernel::FIN } else { kernel::DATA };
        self.kernels.deliver_tcp(receiver.remote, receiver.local, flags, sequence, bytes);
        self.wake_inside(host, reader);
        self.collect_if_worthwhile();
    }

    /// Fails this end: what it has not yet got through is lost, and its program gets `error`.
    pub(super) fn abort(&mut self, id: EndId, error: ErrorKind) {
        let sender = self.end(id.peer());
        let mut unread = vec![0; sender.delivered.saturating_sub(sender.consumed)];
        let end = &mut self.tcp.ends[id.0];
        if let (Socket::Open(socket), false) = (&end.socket, unread.is_empty()) {
            self.kernels.select(end.host);
            socket.try_read(&mut unread).expect("the bytes were delivered");
            end.leftover = unread.into();
        }
        end.error.get_or_insert(error);
        end.in_flight.retain(|(_, segment)| matches!(segment, Segment::Rst));
        self.wake_writer(id);
        self.vanish(id);
    }

    /// Returns the host that may now have work.
    pub(super) fn stall_limit_passes(&mut self, id: EndId, since: u64) -> Option<usize> {
        if self.end(id).stalled_since != Some(since) {
            return None;
        }
        self.abort(id, ErrorKind::TimedOut);
        self.transmit(id, Segment::Rst);
        Some(self.end(id).host)
    }

    /// Sends again what was stalled on links that work once more.
    pub(super) fn resume_stalled(&mut self) {
        for id in std::mem::take(&mut self.tcp.stalled) {
            let (from, to) = self.hosts_of(id);
            if self.is_unreachable(from, to) {
                self.tcp.stalled.push(id);
                continue;
            }
            let end = &mut self.tcp.ends[id.0];
            end.stalled_since = None;
            end.traced.iter().for_each(|&(_, message)| self.recorder.message_held(message));
            if let Some((arrival, _)) = end.in_flight.front_mut() {
                *arrival = self.wire.arrival(from, to, self.agenda.now);
            }
            self.schedule_arrival(id);
        }
    }

    /// Breaks every connection on `links`, as a middlebox would. Returns whether there was one.
    pub(super) fn reset_connections(&mut self, links: Links<usize>) -> bool {
        let is_hit = |&id: &EndId| {
            let (from, to) = self.hosts_of(id);
            links.cover(from, to) && !self.tcp.ends[id.0].muted
        };
        let hit: Vec<EndId> = self.tcp.open.iter().flatten().copied().filter(is_hit).collect();
        for id in hit.iter().flat_map(|&id| [id, id.peer()]) {
            self.end(id).in_flight.retain(|(_, segment)| matches!(segment, Segment::Rst));
            self.transmit(id, Segment::Rst);
        }
        !hit.is_empty()
    }

    /// Closes a dead process's connections. Without power nothing is said, and only some of what was sent had left.
    pub(super) fn close_connections(&mut self, host: usize, has_power: bool) {
        for id in self.tcp.open[host].clone() {
            if has_power {
                self.tcp_close(id);
                continue;
            }
            let to = self.tcp_peer_host(id);
            let end = &mut self.tcp.ends[id.0];
            let random = self.wire.random(host, to, self.agenda.now);
            let left = if end.stalled_since.is_some() { 0 } else { random.usize(..=end.in_flight.len()) };
            // A reset on its way is the network's doing, and the other end has no other way to learn of it.
            let reset = end.in_flight.pop_back_if(|(_, segment)| matches!(segment, Segment::Rst));
            // A client would repeat its SYN until something answered, so that answer is never lost either.
            if !matches!(end.socket, Socket::HalfOpen) {
                end.in_flight.truncate(left);
            }
            end.in_flight.extend(reset);
            self.vanish(id);
        }
    }
}
