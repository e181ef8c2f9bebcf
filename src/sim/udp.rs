//! UDP sockets, and datagrams that are really dropped, duplicated and reordered.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use turmoil_net::shim::tokio::net::UdpSocket;

use super::address::{self, Range};
use super::agenda::Due;
use super::kernel::at_once;
use super::recorder::Breakdown;
use super::world::World;
use crate::link::Traffic;

const LARGEST_DATAGRAM: usize = 65_507;
/// Nothing holds a sender of datagrams back, so messages that multiply would keep a run busy for ever.
const MOST_IN_FLIGHT: usize = 100_000;

pub(super) struct Datagram {
    hosts: (usize, usize),
    from: SocketAddr,
    to: SocketAddr,
    payload: Bytes,
    traced: Option<usize>,
}

impl World {
    /// Returns the port, which names the socket from then on.
    pub(crate) fn udp_bind(&mut self, wanted: SocketAddr) -> io::Result<u16> {
        let socket = at_once(UdpSocket::bind(address::to_bind(self.current, wanted)))?;
        let (port, sockets) = (socket.local_addr()?.port(), &mut self.hosts[self.current].udp);
        if sockets.contains_key(&port) {
            return Err(ErrorKind::AddrInUse.into());
        }
        sockets.insert(port, socket);
        Ok(port)
    }

    pub(crate) fn udp_close(&mut self, port: u16) {
        self.hosts[self.current].udp.remove(&port);
    }

    /// Takes datagrams only from `peer` from now on.
    pub(crate) fn udp_connect(&mut self, port: u16, peer: SocketAddr) -> io::Result<()> {
        let (_, peer) = address::route(self.current, peer, self.hosts.len()).ok_or(ErrorKind::HostUnreachable)?;
        at_once(self.hosts[self.current].udp[&port].connect(peer))
    }

    pub(crate) fn udp_send(
        &mut self,
        port: u16,
        target: SocketAddr,
        payload: &[u8],
        traffic: Traffic,
    ) -> io::Result<usize> {
        if payload.len() > LARGEST_DATAGRAM {
            return Err(io::Error::from_raw_os_error(libc::EMSGSIZE));
        }
        if self.datagrams_in_flight >= MOST_IN_FLIGHT {
            let what = format!("went on sending with {MOST_IN_FLIGHT} datagrams in flight: messages are multiplying");
            self.break_down(Breakdown { kind: "flood".into(), cause: String::new(), what });
            return Ok(payload.len());
        }
        let (host, now) = (self.current, self.agenda.now);
        let Some((receiver, to)) = address::route(host, target, self.hosts.len()) else { return Ok(payload.len()) };
        let from = SocketAddr::new(if receiver == host { to.ip() } else { address::ip(Range::Public, host) }, port);
        let (typed, traced_as, counted_as) = match traffic {
            Traffic::Raw => (false, Some("udp"), Some("udp")),
            Traffic::Message(kind) => (true, Some(kind), Some(kind)),
            Traffic::Resent(kind) => (true, Some(kind), None),
            Traffic::Acknowledgement => (true, None, None),
        };
        self.recorder.absorb((now, host, receiver, to.port(), payload));
        let [first, duplicate] = self.wire.datagram_arrivals(host, receiver, now);
        for arrival in [first].into_iter().chain(duplicate.map(Some)) {
            let traced =
                traced_as.and_then(|kind| self.recorder.trace_message(now, host, receiver, kind, payload, typed));
            if let Some(arrival) = arrival.filter(|_| !self.wire.is_cut(host, receiver)) {
                let datagram = Datagram { hosts: (host, receiver), from, to, payload: payload.to_vec().into(), traced };
                self.agenda.at(arrival, Due::Datagram(Box::new(datagram)));
                self.datagrams_in_flight += 1;
            }
        }
        if let Some(kind) = counted_as {
            self.sent(kind, receiver);
        }
        Ok(payload.len())
    }

    pub(crate) fn udp_receive(
        &mut self,
        port: u16,
        context: &mut Context<'_>,
        buffer: &mut [u8],
        peek: bool,
    ) -> Poll<io::Result<(usize, SocketAddr)>> {
        let socket = &self.hosts[self.current].udp[&port];
        let polled = if peek {
            pin!(socket.peek_from(buffer)).poll(context)
        } else {
            pin!(socket.recv_from(buffer)).poll(context)
        };
        let (length, from) = ready!(polled)?;
        Poll::Ready(Ok((length, address::outward(from))))
    }

    /// Returns the host that may now have work.
    pub(super) fn datagram_arrives(&mut self, datagram: Datagram) -> Option<usize> {
        self.datagrams_in_flight -= 1;
        let (from, to) = datagram.hosts;
        if self.is_unreachable(from, to) || !self.hosts[to].udp.contains_key(&datagram.to.port()) {
            return None;
        }
        if let Some(message) = datagram.traced {
            self.recorder.message_arrived(message, self.agenda.now, self.hosts[to].pauses > 0);
        }
        self.kernels.deliver_udp(datagram.from, datagram.to, datagram.payload);
        Some(to)
    }
}
