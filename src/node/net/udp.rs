use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::task::{Context, Poll, ready};

use super::ToSocketAddrs;
use super::address::each_address;
use crate::link::Traffic;
use crate::node::handle::{Handle, try_now};
use crate::sim;

/// As [`tokio::net::UdpSocket`].
#[derive(Debug)]
pub struct UdpSocket(Inner);

#[derive(Debug)]
enum Inner {
    Real(tokio::net::UdpSocket),
    Simulated { port: Handle<u16>, local: SocketAddr, peer: Mutex<Option<SocketAddr>> },
}

impl UdpSocket {
    /// Binds to `address`. Port 0 picks a free port.
    pub async fn bind<A: ToSocketAddrs>(address: A) -> io::Result<UdpSocket> {
        each_address(address, Self::bind_to).await.map(UdpSocket)
    }

    async fn bind_to(address: SocketAddr) -> io::Result<Inner> {
        if !sim::is_running() {
            return tokio::net::UdpSocket::bind(address).await.map(Inner::Real);
        }
        let port = Handle::open(|world| world.udp_bind(address)).await?;
        Ok(Inner::Simulated { port, local: SocketAddr::new(address.ip(), port.id), peer: Mutex::new(None) })
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match &self.0 {
            Inner::Real(socket) => socket.local_addr(),
            Inner::Simulated { local, .. } => Ok(*local),
        }
    }

    /// The address that it is connected to.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        match &self.0 {
            Inner::Real(socket) => socket.peer_addr(),
            Inner::Simulated { peer, .. } => {
                peer.lock().expect("never poisoned").ok_or(io::ErrorKind::NotConnected.into())
            }
        }
    }

    /// Sends to and receives from `address` alone from now on.
    pub async fn connect<A: ToSocketAddrs>(&self, address: A) -> io::Result<()> {
        each_address(address, |address| self.connect_to(address)).await
    }

    async fn connect_to(&self, address: SocketAddr) -> io::Result<()> {
        match &self.0 {
            Inner::Real(socket) => socket.connect(address).await,
            Inner::Simulated { port, peer, .. } => {
                *peer.lock().expect("never poisoned") = Some(address);
                port.act(|world, port| world.udp_connect(port, address)).unwrap_or(Ok(()))
            }
        }
    }

    /// Sends one datagram.
    pub async fn send_to<A: ToSocketAddrs>(&self, bytes: &[u8], target: A) -> io::Result<usize> {
        each_address(target, |target| self.send_typed(bytes, target, Traffic::Raw)).await
    }

    pub(crate) async fn send_typed(&self, bytes: &[u8], target: SocketAddr, traffic: Traffic) -> io::Result<usize> {
        match &self.0 {
            Inner::Real(socket) => socket.send_to(bytes, target).await,
            Inner::Simulated { port, .. } => {
                poll_fn(|_| port.poll(|world, port| Poll::Ready(world.udp_send(port, target, bytes, traffic)))).await
            }
        }
    }

    /// Sends one datagram without waiting.
    pub fn try_send_to(&self, bytes: &[u8], target: SocketAddr) -> io::Result<usize> {
        match &self.0 {
            Inner::Real(socket) => socket.try_send_to(bytes, target),
            Inner::Simulated { .. } => {
                try_now(|context| std::pin::pin!(self.send_typed(bytes, target, Traffic::Raw)).poll(context))
            }
        }
    }

    /// Sends one datagram to the connected address.
    pub async fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.send_typed(bytes, self.peer_addr()?, Traffic::Raw).await
    }

    /// Waits for one datagram, and cuts it to fit `buffer`. It is cancel safe.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.receive(buffer, Receive::Raw).await
    }

    /// As [`recv_from`](UdpSocket::recv_from), without the sender.
    pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.recv_from(buffer).await?.0)
    }

    /// As [`recv_from`](UdpSocket::recv_from), leaving the datagram to be received again.
    pub async fn peek_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.receive(buffer, Receive::Peek).await
    }

    /// Receives one datagram without waiting.
    pub fn try_recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        match &self.0 {
            Inner::Real(socket) => socket.try_recv_from(buffer),
            Inner::Simulated { port, .. } => try_now(|context| poll_receive(port, context, buffer, Receive::Raw)),
        }
    }

    /// Receives for a caller that reports the message's kind itself.
    pub(crate) async fn recv_typed(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.receive(buffer, Receive::Typed).await
    }

    async fn receive(&self, buffer: &mut [u8], how: Receive) -> io::Result<(usize, SocketAddr)> {
        match &self.0 {
            Inner::Real(socket) if how == Receive::Peek => socket.peek_from(buffer).await,
            Inner::Real(socket) => socket.recv_from(buffer).await,
            Inner::Simulated { port, .. } => poll_fn(|context| poll_receive(port, context, buffer, how)).await,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Receive {
    Raw,
    Typed,
    Peek,
}

fn poll_receive(
    port: &Handle<u16>,
    context: &mut Context<'_>,
    buffer: &mut [u8],
    how: Receive,
) -> Poll<io::Result<(usize, SocketAddr)>> {
    port.poll(|world, port| {
        let (length, from) = ready!(world.udp_receive(port, context, buffer, how == Receive::Peek))?;
        if how == Receive::Raw {
            world.received("udp", world.host_at(from));
        }
        Poll::Ready(Ok((length, from)))
    })
}

impl Drop for UdpSocket {
    fn drop(&mut self) {
        if let Inner::Simulated { port, .. } = &self.0 {
            port.act(|world, port| world.udp_close(port));
        }
    }
}
