//! Typed messages over one TCP connection.

use std::io;
use std::net::SocketAddr;

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio_util::codec::{Encoder, FramedRead, LengthDelimitedCodec};

use super::observe;
use super::session::{READ_BUFFER, codec, prepare};
use crate::net::TcpStream;

/// One end of a TCP connection that carries messages, such as a client's requests and a server's answers.
///
/// ```
/// # async fn ask(server: std::net::SocketAddr) -> std::io::Result<()> {
/// #[derive(serde::Serialize)]
/// enum Request { Add(u64) }
///
/// let mut connection = ruckus::link::Connection::connect(server).await?;
/// connection.send(&Request::Add(2)).await?;
/// let total: u64 = connection.recv().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Connection {
    frames: FramedRead<TcpStream, LengthDelimitedCodec>,
    peer: SocketAddr,
}

impl Connection {
    /// Connects to a server.
    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        Connection::new(TcpStream::connect(address).await?)
    }

    /// Takes over a stream, such as one that a listener has accepted.
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        prepare(&stream)?;
        Ok(Connection { peer: stream.peer_addr()?, frames: FramedRead::with_capacity(stream, codec(), READ_BUFFER) })
    }

    /// Sends one message, of at most 64 MiB as JSON. If this is cancelled, drop the connection.
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let (body, mut frame) = (Bytes::from(serde_json::to_vec(message)?), BytesMut::new());
        codec().encode(body.clone(), &mut frame)?;
        self.frames.get_mut().write_all(&frame).await?;
        observe::sent(self.frames.get_ref(), message, &body, 0);
        Ok(())
    }

    /// Waits for a message. It is cancel safe.
    ///
    /// # Errors
    /// [`UnexpectedEof`](io::ErrorKind::UnexpectedEof) once the other end has closed the connection.
    pub async fn recv<M: Serialize + DeserializeOwned>(&mut self) -> io::Result<M> {
        let frame = self.frames.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        let message = serde_json::from_slice(&frame)?;
        observe::received(&message, self.peer);
        Ok(message)
    }
}
