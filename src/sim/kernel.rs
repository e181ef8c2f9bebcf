//! Drives turmoil-net, which gives each host its ports, handshakes and receive buffers.
//!
//! Its `egress_all` scans every socket of every host, so data does not leave through it: the wire builds those
//! segments, as a network card with offload would, and only handshakes are collected, many at a time.

use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use turmoil_net::{EnterGuard, HostId, KernelConfig, Net, Packet, TcpFlags, TcpSegment, Transport, UdpDatagram};

use super::address::{Range, ip};

pub(super) const SYN: TcpFlags = TcpFlags { syn: true, ..NONE };
pub(super) const SYN_ACK: TcpFlags = TcpFlags { syn: true, ack: true, ..NONE };
pub(super) const ACK: TcpFlags = TcpFlags { ack: true, ..NONE };
pub(super) const DATA: TcpFlags = TcpFlags { psh: true, ..NONE };
pub(super) const FIN: TcpFlags = TcpFlags { fin: true, ..NONE };
pub(super) const RST: TcpFlags = TcpFlags { rst: true, ..NONE };
const NONE: TcpFlags = TcpFlags { syn: false, ack: false, fin: false, rst: false, psh: false, urg: false };

/// A SYN or SYN-ACK that a kernel sent.
pub(super) struct Opening {
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub sequence: u32,
    pub is_answer: bool,
}

pub(super) struct Kernels {
    net: EnterGuard,
    hosts: Vec<HostId>,
    outbound: Vec<Packet>,
    /// Deliveries since the last collection. Each leaves an ACK in its kernel.
    pub uncollected: usize,
}

impl Kernels {
    pub fn new(hosts: usize) -> Self {
        // Retransmission counts calls rather than time, and a closed receive window never reopens for small reads.
        // The wire stalls and gives back-pressure instead.
        let config = KernelConfig::default().retx_threshold(u32::MAX).recv_buf_cap(1 << 30).default_backlog(1 << 30);
        let mut net = Net::with_config(config);
        let hosts = (0..hosts).map(|host| net.add_host([ip(Range::Public, host), ip(Range::Loopback, host)])).collect();
        Kernels { net: net.enter(), hosts, outbound: Vec::new(), uncollected: 0 }
    }

    /// Must precede each use of a turmoil-net socket, dropping included.
    pub fn select(&self, host: usize) {
        self.net.set_current(self.hosts[host]);
    }

    /// `number` is the acknowledgement number of an ACK, and otherwise the sequence number.
    pub fn deliver_tcp(&mut self, from: SocketAddr, to: SocketAddr, flags: TcpFlags, number: u32, payload: Bytes) {
        let (src_port, dst_port) = (from.port(), to.port());
        let segment = TcpSegment { src_port, dst_port, seq: number, ack: number, flags, window: u16::MAX, payload };
        self.uncollected += 1;
        self.net.deliver(Packet { src: from.ip(), dst: to.ip(), ttl: 64, payload: Transport::Tcp(segment) });
    }

    pub fn deliver_udp(&self, from: SocketAddr, to: SocketAddr, payload: Bytes) {
        let datagram = UdpDatagram { src_port: from.port(), dst_port: to.port(), payload };
        self.net.deliver(Packet { src: from.ip(), dst: to.ip(), ttl: 64, payload: Transport::Udp(datagram) });
    }

    /// Empties every kernel's outbound queue. The wire loses nothing, so bare ACKs need not travel.
    pub fn collect(&mut self) -> impl Iterator<Item = Opening> {
        self.uncollected = 0;
        self.net.egress_all(&mut self.outbound);
        self.outbound.drain(..).filter_map(|packet| match packet.payload {
            Transport::Tcp(segment) if segment.flags.syn => Some(Opening {
                from: SocketAddr::new(packet.src, segment.src_port),
                to: SocketAddr::new(packet.dst, segment.dst_port),
                sequence: segment.seq,
                is_answer: segment.flags.ack,
            }),
            _ => None,
        })
    }
}

pub(super) fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// The result of a turmoil-net call that has nothing to wait for.
pub(super) fn at_once<T>(call: impl Future<Output = T>) -> T {
    match poll_once(pin!(call)) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("turmoil-net waited in a call that needs no packet"),
    }
}
