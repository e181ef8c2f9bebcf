//! Keeps one connection to each peer.
//!
//! The lower-numbered node dials. It sends nothing until it is welcomed, so a connection that it gave up on can never
//! carry stale messages. The higher-numbered node, left without a connection, knocks to say so.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use super::observe;
use crate::net::tcp::OwnedWriteHalf;
use crate::net::{TcpListener, TcpStream};

const LARGEST_MESSAGE: usize = 64 << 20;
/// Pauses between attempts double from the first to the last.
const FIRST_RETRY: Duration = Duration::from_millis(2);
const LAST_RETRY: Duration = Duration::from_millis(500);
/// Long enough that a healthy peer has usually dialled by then.
const FIRST_KNOCK: Duration = Duration::from_millis(50);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// Most messages are small, and a large cluster has many connections.
pub(super) const READ_BUFFER: usize = 512;
const WELCOME: u8 = 1;

pub(super) enum News<M> {
    Up(OwnedWriteHalf),
    Message(M),
    Down,
    /// The peer says that it has no connection.
    Doubted,
}

pub(super) fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(LARGEST_MESSAGE).new_codec()
}

struct Session<M> {
    me: usize,
    peer: usize,
    address: SocketAddr,
    /// Connections that the peer has made to us. Boxed, since a channel reserves room for 32 at once.
    calls: mpsc::UnboundedReceiver<Box<TcpStream>>,
    news: mpsc::Sender<(usize, News<M>)>,
}

pub(super) fn start<M: DeserializeOwned + Send + 'static>(
    me: usize,
    listener: TcpListener,
    peers: Vec<(usize, SocketAddr)>,
    news: mpsc::Sender<(usize, News<M>)>,
) -> JoinSet<()> {
    let (mut tasks, mut sessions) = (JoinSet::new(), Vec::new());
    for (peer, address) in peers {
        let (caller, calls) = mpsc::unbounded_channel();
        sessions.push((peer, caller));
        let session = Session { me, peer, address, calls, news: news.clone() };
        match me < peer {
            true => tasks.spawn(session.dial()),
            false => tasks.spawn(session.answer()),
        };
    }
    tasks.spawn(async move {
        let _keeps_the_inbox_open = news;
        accept(listener, sessions.into()).await
    });
    tasks
}

/// Passes each incoming connection to the session of the peer that it names.
async fn accept(listener: TcpListener, sessions: Arc<[(usize, mpsc::UnboundedSender<Box<TcpStream>>)]>) {
    loop {
        let Ok((mut stream, _)) = listener.accept().await else {
            sleep(LAST_RETRY).await;
            continue;
        };
        let sessions = sessions.clone();
        tokio::spawn(async move {
            prepare(&stream).ok()?;
            let peer = timeout(HANDSHAKE_LIMIT, stream.read_u32()).await.ok()?.ok()? as usize;
            sessions[sessions.binary_search_by_key(&peer, |&(known, _)| known).ok()?].1.send(Box::new(stream)).ok()
        });
    }
}

pub(super) fn prepare(stream: &TcpStream) -> io::Result<()> {
    observe::mark_typed(stream);
    stream.set_nodelay(true)
}

/// Connects and names this node.
async fn call(me: usize, address: SocketAddr) -> io::Result<TcpStream> {
    let mut stream = timeout(HANDSHAKE_LIMIT, Box::pin(TcpStream::connect(address))).await??;
    prepare(&stream)?;
    stream.write_u32(me as u32).await.map(|()| stream)
}

impl<M: DeserializeOwned> Session<M> {
    async fn dial(mut self) {
        let mut retry = FIRST_RETRY;
        loop {
            if let Ok(stream) = self.get_welcomed().await {
                retry = FIRST_RETRY;
                self.converse(stream).await;
                continue;
            }
            // A knock means that the peer is back.
            let _ = timeout(retry, self.calls.recv()).await;
            retry = (retry * 2).min(LAST_RETRY);
        }
    }

    async fn get_welcomed(&mut self) -> io::Result<TcpStream> {
        let mut stream = call(self.me, self.address).await?;
        loop {
            tokio::select! {
                biased;
                welcome = stream.read_u8() => return welcome.map(|_| stream),
                // The peer may have lost power since it accepted. An empty frame draws a reset if so.
                Some(_) = self.calls.recv() => stream.write_u32(0).await?,
            }
        }
    }

    async fn answer(mut self) {
        let (me, address, mut next) = (self.me, self.address, None);
        loop {
            let knock = async {
                let mut wait = FIRST_KNOCK;
                loop {
                    sleep(wait).await;
                    let _ = call(me, address).await;
                    wait = (wait * 2).min(LAST_RETRY);
                }
            };
            let stream = match next.take() {
                Some(stream) => Some(stream),
                None => tokio::select! { biased; stream = self.calls.recv() => stream, never = knock => never },
            };
            let Some(mut stream) = stream else { return };
            if stream.write_u8(WELCOME).await.is_ok() {
                next = self.converse(*stream).await;
            }
        }
    }

    /// Passes messages on until the connection ends. Returns the newer connection that replaced it, if one did.
    async fn converse(&mut self, stream: TcpStream) -> Option<Box<TcpStream>> {
        let (reader, writer) = stream.into_split();
        let mut frames = FramedRead::with_capacity(reader, codec(), READ_BUFFER);
        let mut news = News::Up(writer);
        let newer = 'connection: loop {
            self.news.send((self.peer, news)).await.ok()?;
            news = loop {
                tokio::select! {
                    biased;
                    frame = frames.next() => match frame {
                        Some(Ok(frame)) if frame.is_empty() => {}
                        Some(Ok(frame)) => match serde_json::from_slice(&frame) {
                            Ok(message) => break News::Message(message),
                            Err(error) => {
                                tracing::error!(peer = self.peer, %error, "closing a link on a message that cannot be read");
                                break 'connection None;
                            }
                        },
                        _ => break 'connection None,
                    },
                    stream = self.calls.recv() => match stream {
                        Some(_) if self.me < self.peer => break News::Doubted,
                        newer => break 'connection newer,
                    },
                }
            };
        };
        self.news.send((self.peer, News::Down)).await.ok()?;
        newer
    }
}
