//! Typed messages.
//!
//! | | Between | Over | A message arrives |
//! |---|---|---|---|
//! | [`Link`] | nodes, which may restart | TCP | in order, unless the connection breaks |
//! | [`Channels`] | nodes that never restart | UDP | always, and by default once and in order |
//! | [`Connection`] | a client and a server | TCP | in order, unless the connection breaks |
//! | [`Datagrams`] | any two sockets | UDP | any number of times, in any order |
//!
//! Messages travel as JSON. The bench counts and draws them by kind, which is the lower-case name of the enum variant
//! or struct, and it can aim faults at each kind.

mod channels;
mod connection;
mod datagrams;
mod observe;
mod session;

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BufMut, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWrite;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::codec::Encoder;

pub use channels::{Channels, Delivery};
pub use connection::Connection;
pub use datagrams::Datagrams;
#[cfg(feature = "sim")]
pub(crate) use observe::Traffic;
use session::{News, codec};

use crate::net::TcpListener;
use crate::net::tcp::OwnedWriteHalf;

/// A peer that has left this much unread is disconnected, rather than allowed to use up memory.
const LARGEST_BACKLOG: usize = 128 << 20;
/// Messages received and not yet taken, beyond which senders feel back-pressure.
const INBOX: usize = 1024;

/// What [`Link::recv`] returns.
#[derive(Debug, PartialEq)]
pub enum LinkEvent<M> {
    /// There is a new connection to this peer, and the peer is told the same. Messages sent either way before it may
    /// have been lost, and none of them will arrive after it.
    Connected(usize),
    /// A message, and the peer that sent it.
    Message(usize, M),
}

struct Outgoing {
    writer: OwnedWriteHalf,
    backlog: BytesMut,
}

/// One ordered, reconnecting connection to each peer.
///
/// Within a connection messages arrive once and in order. A message sent while there is none is dropped, so a
/// protocol repairs its state on [`LinkEvent::Connected`]. There is no authentication or encryption.
///
/// ```
/// use ruckus::link::{Link, LinkEvent};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// enum Message { Ping, Pong }
///
/// async fn node(me: usize, addresses: &[std::net::SocketAddr]) -> std::io::Result<()> {
///     let mut link = Link::open(me, addresses).await?;
///     loop {
///         match link.recv().await {
///             LinkEvent::Connected(peer) => link.send(peer, &Message::Ping),
///             LinkEvent::Message(peer, Message::Ping) => link.send(peer, &Message::Pong),
///             LinkEvent::Message(peer, Message::Pong) => tracing::info!(peer, "is alive"),
///         }
///     }
/// }
/// ```
pub struct Link<M> {
    me: usize,
    addresses: Vec<SocketAddr>,
    connections: Vec<Option<Outgoing>>,
    /// Peers whose socket had no room for all that was sent.
    backlogged: Vec<usize>,
    to_self: std::collections::VecDeque<M>,
    news: mpsc::Receiver<(usize, News<M>)>,
    encoded: BytesMut,
    /// Dropping the link ends them.
    _tasks: JoinSet<()>,
}

impl<M: Serialize + DeserializeOwned + Send + 'static> Link<M> {
    /// Listens on `addresses[me]` and keeps a connection to every other address.
    pub async fn open(me: usize, addresses: &[SocketAddr]) -> io::Result<Self> {
        Self::open_to(me, addresses, 0..addresses.len()).await
    }

    /// As [`open`](Link::open), connecting only to `peers`. Each of them must list this node too.
    pub async fn open_to(
        me: usize,
        addresses: &[SocketAddr],
        peers: impl IntoIterator<Item = usize>,
    ) -> io::Result<Self> {
        let mut peers: Vec<_> =
            peers.into_iter().filter(|&peer| peer != me).map(|peer| (peer, addresses[peer])).collect();
        peers.sort_unstable();
        peers.dedup();
        let (sender, news) = mpsc::channel(INBOX);
        Ok(Link {
            me,
            addresses: addresses.to_vec(),
            connections: addresses.iter().map(|_| None).collect(),
            backlogged: Vec::new(),
            to_self: Default::default(),
            news,
            encoded: BytesMut::new(),
            _tasks: session::start(me, TcpListener::bind(addresses[me]).await?, peers, sender),
        })
    }

    /// Sends without waiting. A message to this node itself is never lost, and is not counted as traffic.
    ///
    /// # Panics
    /// If the message cannot be written as JSON, or takes more than 64 MiB.
    pub fn send(&mut self, peer: usize, message: &M) {
        self.encoded.clear();
        serde_json::to_writer((&mut self.encoded).writer(), message).expect("a link's messages can be written as JSON");
        if peer == self.me {
            self.to_self.push_back(serde_json::from_slice(&self.encoded).expect("a link's messages can be read back"));
        } else if let Some(connection) = &mut self.connections[peer] {
            let body = self.encoded.split().freeze();
            codec().encode(body.clone(), &mut connection.backlog).expect("a link's messages take at most 64 MiB");
            self.flush_now(peer);
            if let Some(connection) = &self.connections[peer] {
                observe::sent(connection.writer.as_ref(), message, &body, connection.backlog.len());
            }
        }
    }

    /// Waits for the next event, and meanwhile sends what did not fit into the sockets. It is cancel safe.
    pub async fn recv(&mut self) -> LinkEvent<M> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<LinkEvent<M>> {
        loop {
            self.backlogged.retain(|&peer| flush(&mut self.connections[peer], context).is_pending());
            if let Some(message) = self.to_self.pop_front() {
                return Poll::Ready(LinkEvent::Message(self.me, message));
            }
            let (peer, news) = ready!(self.news.poll_recv(context)).expect("the accepting task never ends");
            match news {
                News::Up(writer) => {
                    self.connections[peer] = Some(Outgoing { writer, backlog: BytesMut::new() });
                    return Poll::Ready(LinkEvent::Connected(peer));
                }
                News::Message(message) => {
                    observe::received(&message, self.addresses[peer]);
                    return Poll::Ready(LinkEvent::Message(peer, message));
                }
                News::Down => self.connections[peer] = None,
                // A peer that lost power said nothing. An empty frame draws a reset if it has forgotten the connection.
                News::Doubted => {
                    if let Some(connection) = &mut self.connections[peer] {
                        codec().encode(bytes::Bytes::new(), &mut connection.backlog).expect("it is empty");
                        self.flush_now(peer);
                    }
                }
            }
        }
    }

    fn flush_now(&mut self, peer: usize) {
        let waits = flush(&mut self.connections[peer], &mut Context::from_waker(Waker::noop())).is_pending();
        if waits && !self.backlogged.contains(&peer) {
            self.backlogged.push(peer);
        }
    }
}

/// Writes out the backlog. A connection that fails is closed, which makes both ends reconnect.
fn flush(slot: &mut Option<Outgoing>, context: &mut Context<'_>) -> Poll<()> {
    while let Some(Outgoing { writer, backlog }) = slot.as_mut().filter(|connection| !connection.backlog.is_empty()) {
        match Pin::new(writer).poll_write(context, backlog) {
            Poll::Ready(Ok(written)) => backlog.advance(written),
            Poll::Pending if backlog.len() <= LARGEST_BACKLOG => return Poll::Pending,
            _ => *slot = None,
        }
    }
    Poll::Ready(())
}
