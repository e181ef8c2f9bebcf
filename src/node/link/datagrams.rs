//! Typed messages over UDP.

use std::io;
use std::marker::PhantomData;
use std::net::SocketAddr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::observe::{self, Traffic};
use crate::net::UdpSocket;

/// The most that one message may take as JSON.
const LARGEST_MESSAGE: usize = 8192;

/// A UDP socket that carries one message in each datagram. They may be lost, duplicated and reordered.
#[derive(Debug)]
pub struct Datagrams<M> {
    socket: UdpSocket,
    buffer: Vec<u8>,
    messages: PhantomData<fn(M) -> M>,
}

impl<M: Serialize + DeserializeOwned> Datagrams<M> {
    /// Binds to `address`. Port 0 picks a free port.
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        Ok(Datagrams {
            socket: UdpSocket::bind(address).await?,
            buffer: vec![0; LARGEST_MESSAGE],
            messages: PhantomData,
        })
    }

    /// Sends one message, of at most 8 KiB as JSON.
    pub async fn send(&self, to: SocketAddr, message: &M) -> io::Result<()> {
        self.transmit(to, &encode(message)?, Traffic::Message(observe::kind(message))).await
    }

    /// Waits for a message, passing over datagrams that are not one. It is cancel safe.
    pub async fn recv(&mut self) -> io::Result<(SocketAddr, M)> {
        self.recv_unobserved().await.inspect(|(from, message)| observe::received(message, *from))
    }

    pub(super) async fn transmit(&self, to: SocketAddr, body: &[u8], traffic: Traffic) -> io::Result<()> {
        observe::send_datagram(&self.socket, traffic, body, to).await.map(drop)
    }

    pub(super) async fn recv_unobserved(&mut self) -> io::Result<(SocketAddr, M)> {
        loop {
            let (length, from) = observe::receive_datagram(&self.socket, &mut self.buffer).await?;
            match serde_json::from_slice(&self.buffer[..length]) {
                Ok(message) => return Ok((from, message)),
                Err(error) => tracing::warn!(%from, %error, "ignoring a datagram that cannot be read"),
            }
        }
    }
}

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = serde_json::to_vec(message)?;
    if body.len() > LARGEST_MESSAGE {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "a message takes more than 8 KiB"));
    }
    Ok(body)
}
