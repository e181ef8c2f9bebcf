//! Listening, connecting and accepting, and the life of each connection's turmoil-net socket.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Poll, Waker};

use bytes::Bytes;
use rustc_hash::FxHashMap;
use turmoil_net::shim::tokio::net::{TcpListener, TcpStream};

use super::address::{self, Range};
use super::kernel::{self, at_once, poll_once};
use super::recorder::Moment;
use super::tcp::{End, EndId, Segment};
use super::world::World;

/// The world owns every socket, so a crash closes them whatever node code has done with its handles.
pub(super) enum Socket {
    Connecting(Pin<Box<dyn Future<Output = io::Result<TcpStream>>>>),
    /// The server has answered a SYN.
    HalfOpen,
    Open(TcpStream),
    Closed,
}

struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    /// turmoil-net has no `SO_REUSEADDR`, so a listener that node code has dropped is kept for the next bind.
    is_open: bool,
    ready: VecDeque<EndId>,
    acceptors: Vec<Waker>,
}

#[derive(Default)]
pub(super) struct Handshakes {
    listeners: Vec<Vec<Listener>>,
    /// Each host's connects whose SYN is still in its kernel, oldest first.
    dialling: Vec<VecDeque<EndId>>,
    /// Server ends by local and remote address.
    servers: FxHashMap<(SocketAddr, SocketAddr), EndId>,
}

impl Handshakes {
    pub fn new(hosts: usize) -> Self {
        let listeners = (0..hosts).map(|_| Vec::new()).collect();
        Handshakes { listeners, dialling: vec![VecDeque::new(); hosts], servers: FxHashMap::default() }
    }

    fn listener(&mut self, host: usize, at: SocketAddr) -> Option<&mut Listener> {
        self.listeners[host].iter_mut().find(|listener| listener.is_open && serves(listener.address, at))
    }
}

fn serves(listener: SocketAddr, at: SocketAddr) -> bool {
    listener.port() == at.port() && (listener.ip() == at.ip() || listener.ip().is_unspecified())
}

impl World {
    /// Returns the address inside the kernel, which names the listener from then on.
    pub(crate) fn tcp_listen(&mut self, wanted: SocketAddr) -> io::Result<SocketAddr> {
        let address = address::to_bind(self.current, wanted);
        let listeners = &mut self.tcp.handshakes.listeners[self.current];
        if let Some(kept) = listeners.iter_mut().find(|listener| !listener.is_open && listener.address == address) {
            kept.is_open = true;
            return Ok(address);
        }
        listeners.retain(|listener| listener.is_open || listener.address.port() != address.port());
        let socket = at_once(TcpListener::bind(address))?;
        let address = socket.local_addr()?;
        listeners.push(Listener { socket, address, is_open: true, ready: VecDeque::new(), acceptors: Vec::new() });
        Ok(address)
    }

    pub(crate) fn tcp_accept(&mut self, at: SocketAddr, waker: &Waker) -> Poll<EndId> {
        let listener = self.tcp.handshakes.listener(self.current, at).expect("its handle is alive");
        let Some(id) = listener.ready.pop_front() else {
            if !listener.acceptors.iter().any(|known| known.will_wake(waker)) {
                listener.acceptors.push(waker.clone());
            }
            return Poll::Pending;
        };
        self.happened(Moment::Connect, Some(self.tcp_peer_host(id)));
        Poll::Ready(id)
    }

    /// Stops listening, and resets the connections that were not yet accepted.
    pub(crate) fn tcp_unlisten(&mut self, host: usize, at: SocketAddr) {
        let Some(listener) = self.tcp.handshakes.listener(host, at) else { return };
        let mut waiting = Vec::from(std::mem::take(&mut listener.ready));
        let is_half_open = |end: &End| matches!(end.socket, Socket::HalfOpen) && serves(at, end.local);
        waiting.extend(self.tcp.open[host].iter().filter(|id| is_half_open(&self.tcp.ends[id.0])));
        for id in waiting {
            if !matches!(self.end(id).socket, Socket::Closed) {
                self.transmit(id, Segment::Rst);
                self.vanish(id);
            }
        }
        let listener = self.tcp.handshakes.listener(host, at).expect("found above");
        listener.is_open = false;
        listener.acceptors.clear();
    }

    pub(super) fn close_listeners(&mut self, host: usize) {
        let addresses: Vec<_> = self.tcp.handshakes.listeners[host].iter().map(|listener| listener.address).collect();
        addresses.into_iter().for_each(|at| self.tcp_unlisten(host, at));
    }

    pub(crate) fn tcp_connect(&mut self, target: SocketAddr) -> io::Result<EndId> {
        let host = self.current;
        let (server, service) = address::route(host, target, self.hosts.len()).ok_or(ErrorKind::HostUnreachable)?;
        let (seen_by_client, seen_by_server) = if server != host {
            (service.ip(), address::ip(Range::Public, host))
        } else {
            let is_public = service.ip() == address::ip(Range::Public, host);
            let mirror = address::ip(if is_public { Range::PublicMirror } else { Range::LoopbackMirror }, host);
            (mirror, mirror)
        };
        let remote = SocketAddr::new(seen_by_client, service.port());
        let mut connecting = Box::pin(TcpStream::connect(remote));
        if let Poll::Ready(Err(error)) = poll_once(connecting.as_mut()) {
            return Err(error);
        }
        // The client's port is filled in when its SYN is collected.
        let local = SocketAddr::new(address::ip(Range::Public, host), 0);
        let id = EndId(self.tcp.ends.len());
        self.tcp.ends.push(End::new(host, local, remote, Socket::Connecting(connecting)));
        self.tcp.ends.push(End::new(server, service, SocketAddr::new(seen_by_server, 0), Socket::Closed));
        self.tcp.open[host].push(id);
        self.tcp.handshakes.dialling[host].push_back(id);
        self.transmit(id, Segment::Syn);
        Ok(id)
    }

    pub(crate) fn tcp_connected(&mut self, id: EndId, waker: &Waker) -> Poll<io::Result<()>> {
        let end = self.end(id);
        if let Some(error) = end.error {
            return Poll::Ready(Err(error.into()));
        }
        if let Socket::Connecting(_) = end.socket {
            end.writer = Some(waker.clone());
            return Poll::Pending;
        }
        self.happened(Moment::Connect, Some(self.tcp_peer_host(id)));
        Poll::Ready(Ok(()))
    }

    /// The sequence number that follows this end's SYN.
    fn first_sequence(&mut self, id: EndId) -> u32 {
        if self.end(id).sequence.is_none() {
            self.collect();
        }
        self.end(id).sequence.expect("a kernel sends a SYN on connect and answers one when listening")
    }

    /// Bounds the ACKs that pile up in the kernels, while spreading the cost of a scan over enough packets.
    pub(super) fn collect_if_worthwhile(&mut self) {
        if self.kernels.uncollected > 4 * self.tcp.handshakes.servers.len() + 32 {
            self.collect();
        }
    }

    fn collect(&mut self) {
        let tcp = &mut self.tcp;
        for opening in self.kernels.collect() {
            let id = if opening.is_answer {
                tcp.handshakes.servers[&(opening.from, opening.to)]
            } else {
                let host = address::host_at(opening.from.ip(), tcp.open.len()).expect("sent by a host");
                let id = tcp.handshakes.dialling[host].pop_front().expect("one SYN for each connect");
                tcp.ends[id.0].local = opening.from;
                tcp.ends[id.peer().0].remote.set_port(opening.from.port());
                id
            };
            tcp.ends[id.0].sequence = Some(opening.sequence.wrapping_add(1));
        }
    }

    fn hand_to(&mut self, id: EndId, flags: turmoil_net::TcpFlags, number: u32) {
        let end = &self.tcp.ends[id.0];
        self.kernels.deliver_tcp(end.remote, end.local, flags, number, Bytes::new());
    }

    /// Returns a host that may now have work.
    pub(super) fn syn_arrives(&mut self, server: EndId) -> Option<usize> {
        let sequence = self.first_sequence(server.peer());
        let &mut End { host, local, remote, .. } = self.end(server);
        if self.tcp.handshakes.listener(host, local).is_none() {
            self.transmit(server, Segment::Rst);
            return None;
        }
        // A client that reuses a port has forgotten the connection that had it.
        let forgotten = self.tcp.handshakes.servers.get(&(local, remote)).copied();
        forgotten.inspect(|&old| self.abort(old, ErrorKind::ConnectionReset));
        self.tcp.handshakes.servers.insert((local, remote), server);
        self.tcp.open[host].push(server);
        self.end(server).socket = Socket::HalfOpen;
        self.hand_to(server, kernel::SYN, sequence.wrapping_sub(1));
        self.transmit(server, Segment::SynAck);
        forgotten.map(|_| host)
    }

    pub(super) fn syn_ack_arrives(&mut self, client: EndId) {
        let sequence = self.first_sequence(client.peer());
        self.hand_to(client, kernel::SYN_ACK, sequence.wrapping_sub(1));
        self.kernels.select(self.tcp.ends[client.0].host);
        let end = self.end(client);
        let Socket::Connecting(connecting) = &mut end.socket else { unreachable!("checked on arrival") };
        end.socket = Socket::Open(at_once(connecting).expect("the handshake is complete"));
        if let Some(writer) = end.writer.take() {
            writer.wake();
        }
        self.transmit(client, Segment::Ack);
    }

    pub(super) fn ack_arrives(&mut self, server: EndId) {
        let listener = self.complete_handshake(server);
        listener.ready.push_back(server);
        listener.acceptors.drain(..).for_each(Waker::wake);
    }

    fn complete_handshake(&mut self, server: EndId) -> &mut Listener {
        let sequence = self.first_sequence(server);
        self.hand_to(server, kernel::ACK, sequence);
        let end = &mut self.tcp.ends[server.0];
        self.kernels.select(end.host);
        let listener = self.tcp.handshakes.listener(end.host, end.local).expect("closing it resets half-open ends");
        end.socket = Socket::Open(at_once(listener.socket.accept()).expect("the handshake is complete").0);
        listener
    }

    /// Takes this end's socket out of its kernel at once, so that nothing lingers on the port.
    pub(super) fn release_socket(&mut self, id: EndId) {
        match self.end(id).socket {
            Socket::Closed => return,
            // turmoil-net never frees a half-open socket that is reset.
            Socket::HalfOpen => drop(self.complete_handshake(id)),
            Socket::Connecting(_) | Socket::Open(_) => {}
        }
        let &mut End { host, local, remote, .. } = self.end(id);
        if let Socket::Open(_) = self.end(id).socket {
            self.hand_to(id, kernel::RST, 0);
        }
        if id.0 % 2 == 1 {
            self.tcp.handshakes.servers.remove(&(local, remote));
        }
        self.tcp.open[host].retain(|&open| open != id);
        self.kernels.select(host);
        self.end(id).socket = Socket::Closed;
        self.kernels.select(self.current);
    }
}
