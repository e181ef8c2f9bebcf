use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll, ready};

use super::address::each_address;
use super::{TcpStream, ToSocketAddrs};
use crate::node::handle::Handle;
use crate::sim;

/// As [`tokio::net::TcpListener`].
#[derive(Debug)]
pub struct TcpListener(Inner);

#[derive(Debug)]
enum Inner {
    Real(tokio::net::TcpListener),
    Simulated(Handle<SocketAddr>),
}

impl TcpListener {
    /// Listens on `address`. Port 0 picks a free port.
    pub async fn bind<A: ToSocketAddrs>(address: A) -> io::Result<TcpListener> {
        each_address(address, Self::bind_to).await.map(TcpListener)
    }

    async fn bind_to(address: SocketAddr) -> io::Result<Inner> {
        match sim::is_running() {
            true => Handle::open(|world| world.tcp_listen(address)).await.map(Inner::Simulated),
            false => tokio::net::TcpListener::bind(address).await.map(Inner::Real),
        }
    }

    /// Waits for a connection. It is cancel safe.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        match &self.0 {
            Inner::Real(listener) => listener.accept().await.map(|(stream, from)| (TcpStream::real(stream), from)),
            Inner::Simulated(_) => poll_fn(|context| self.poll_accept(context)).await,
        }
    }

    /// Polls for a connection.
    pub fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        match &self.0 {
            Inner::Real(listener) => {
                listener.poll_accept(context).map_ok(|(stream, from)| (TcpStream::real(stream), from))
            }
            Inner::Simulated(handle) => handle.poll(|world, at| {
                let end = ready!(world.tcp_accept(at, context.waker()));
                let addresses = world.tcp_addresses(end);
                Poll::Ready(Ok((TcpStream::simulated(handle.sibling(end), addresses), addresses.1)))
            }),
        }
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match &self.0 {
            Inner::Real(listener) => listener.local_addr(),
            Inner::Simulated(handle) => Ok(sim::outward(handle.id)),
        }
    }
}

impl Drop for TcpListener {
    fn drop(&mut self) {
        if let Inner::Simulated(handle) = &self.0 {
            handle.act(|world, at| world.tcp_unlisten(world.process().0, at));
        }
    }
}
