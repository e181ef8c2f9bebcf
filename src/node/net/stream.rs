use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::ToSocketAddrs;
use super::address::each_address;
use super::split::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, WriteHalf};
use crate::node::handle::{Handle, try_now};
use crate::sim::{self, EndId};

/// As [`tokio::net::TcpStream`].
#[derive(Debug)]
pub struct TcpStream(Inner);

#[derive(Debug)]
enum Inner {
    Real(tokio::net::TcpStream),
    Simulated { end: Closing, addresses: (SocketAddr, SocketAddr), nodelay: AtomicBool },
}

/// Closes on drop, also when a connect is abandoned halfway.
#[derive(Debug)]
struct Closing(Handle<EndId>);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.act(|world, end| world.tcp_close(end));
    }
}

impl TcpStream {
    pub(super) fn real(stream: tokio::net::TcpStream) -> Self {
        TcpStream(Inner::Real(stream))
    }

    pub(super) fn simulated(end: Handle<EndId>, addresses: (SocketAddr, SocketAddr)) -> Self {
        TcpStream(Inner::Simulated { end: Closing(end), addresses, nodelay: false.into() })
    }

    /// Connects to `address`.
    pub async fn connect<A: ToSocketAddrs>(address: A) -> io::Result<TcpStream> {
        each_address(address, Self::connect_to).await
    }

    async fn connect_to(address: SocketAddr) -> io::Result<TcpStream> {
        if !sim::is_running() {
            return tokio::net::TcpStream::connect(address).await.map(Self::real);
        }
        let end = Closing(Handle::open(|world| world.tcp_connect(address)).await?);
        let addresses = poll_fn(|context| {
            end.0.poll(|world, end| world.tcp_connected(end, context.waker()).map_ok(|()| world.tcp_addresses(end)))
        });
        let addresses = addresses.await?;
        Ok(TcpStream(Inner::Simulated { end, addresses, nodelay: false.into() }))
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match &self.0 {
            Inner::Real(stream) => stream.local_addr(),
            Inner::Simulated { addresses, .. } => Ok(addresses.0),
        }
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        match &self.0 {
            Inner::Real(stream) => stream.peer_addr(),
            Inner::Simulated { addresses, .. } => Ok(addresses.1),
        }
    }

    /// Sets `TCP_NODELAY`. A simulated stream never holds data back either way.
    pub fn set_nodelay(&self, on: bool) -> io::Result<()> {
        match &self.0 {
            Inner::Real(stream) => return stream.set_nodelay(on),
            Inner::Simulated { nodelay, .. } => nodelay.store(on, Relaxed),
        }
        Ok(())
    }

    /// Whether `TCP_NODELAY` is set.
    pub fn nodelay(&self) -> io::Result<bool> {
        match &self.0 {
            Inner::Real(stream) => stream.nodelay(),
            Inner::Simulated { nodelay, .. } => Ok(nodelay.load(Relaxed)),
        }
    }

    /// Reads without waiting.
    pub fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        try_now(|context| self.read_shared(context, &mut buffer, false)).map(|()| buffer.filled().len())
    }

    /// Writes without waiting.
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        match &self.0 {
            Inner::Real(stream) => stream.try_write(bytes),
            Inner::Simulated { .. } => try_now(|context| self.write_shared(context, bytes)),
        }
    }

    /// Reads without consuming.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        poll_fn(|context| self.read_shared(context, &mut buffer, true)).await.map(|()| buffer.filled().len())
    }

    /// Borrows the two directions separately.
    pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
        (ReadHalf(self), WriteHalf(self))
    }

    /// Splits the stream for good. Dropping the write half shuts that direction down.
    pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
        let stream = Arc::new(self);
        (OwnedReadHalf(stream.clone()), OwnedWriteHalf(stream))
    }

    /// Acts on the simulated connection, if this is one.
    pub(crate) fn observe(&self, action: impl FnOnce(&mut sim::World, EndId)) {
        if let Inner::Simulated { end, .. } = &self.0 {
            end.0.act(action);
        }
    }

    pub(super) fn read_shared(
        &self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
        peek: bool,
    ) -> Poll<io::Result<()>> {
        match &self.0 {
            Inner::Simulated { end, .. } => end.0.poll(|world, end| world.tcp_read(end, context, buffer, peek)),
            Inner::Real(stream) if peek => stream.poll_peek(context, buffer).map_ok(drop),
            Inner::Real(stream) => loop {
                ready!(stream.poll_read_ready(context))?;
                match stream.try_read_buf(buffer) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    result => return Poll::Ready(result.map(drop)),
                }
            },
        }
    }

    pub(super) fn write_shared(&self, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match &self.0 {
            Inner::Simulated { end, .. } => end.0.poll(|world, end| world.tcp_write(end, context.waker(), bytes)),
            Inner::Real(stream) => loop {
                ready!(stream.poll_write_ready(context))?;
                match stream.try_write(bytes) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    result => return Poll::Ready(result),
                }
            },
        }
    }

    pub(super) fn shutdown_shared(&self) -> io::Result<()> {
        self.observe(|world, end| world.tcp_shutdown(end));
        let Inner::Real(stream) = &self.0 else { return Ok(()) };
        match socket2::SockRef::from(stream).shutdown(std::net::Shutdown::Write) {
            Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
            result => result,
        }
    }
}

impl AsRef<TcpStream> for TcpStream {
    fn as_ref(&self) -> &TcpStream {
        self
    }
}

macro_rules! readers {
    ($($type:ty),*) => {$(
        impl AsyncRead for $type {
            fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
                AsRef::<TcpStream>::as_ref(&*self).read_shared(context, buffer, false)
            }
        }
    )*};
}

macro_rules! writers {
    ($($type:ty),*) => {$(
        impl AsyncWrite for $type {
            fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
                AsRef::<TcpStream>::as_ref(&*self).write_shared(context, bytes)
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(AsRef::<TcpStream>::as_ref(&*self).shutdown_shared())
            }
        }
    )*};
}

readers!(TcpStream, ReadHalf<'_>, OwnedReadHalf);
writers!(TcpStream, WriteHalf<'_>, OwnedWriteHalf);
