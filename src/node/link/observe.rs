//! Tells the bench about typed messages. Without the simulator these do nothing but the I/O.
#![cfg_attr(not(feature = "sim"), allow(unused_variables, dead_code))]

use std::io;
use std::net::SocketAddr;

use serde::Serialize;

use crate::net::{TcpStream, UdpSocket};
#[cfg(feature = "sim")]
use crate::sim;

/// What a datagram is to the bench. As with TCP, only a message's first sending is counted.
#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    Raw,
    Message(&'static str),
    /// Drawn, but not counted.
    Resent(&'static str),
    /// Neither drawn nor counted.
    Acknowledgement,
}

pub(super) fn kind(message: &impl Serialize) -> &'static str {
    #[cfg(feature = "sim")]
    if let Ok(kind) = serde_variant::to_variant_name(message) {
        return kind;
    }
    "message"
}

pub(super) fn mark_typed(stream: &TcpStream) {
    #[cfg(feature = "sim")]
    stream.observe(|world, end| world.tcp_mark_typed(end));
}

pub(super) fn sent(stream: &TcpStream, message: &impl Serialize, body: &[u8], unwritten: usize) {
    #[cfg(feature = "sim")]
    {
        let kind = kind(message);
        stream.observe(|world, end| world.tcp_report(end, kind, body, unwritten));
    }
}

pub(super) async fn send_datagram(
    socket: &UdpSocket,
    traffic: Traffic,
    body: &[u8],
    to: SocketAddr,
) -> io::Result<usize> {
    #[cfg(feature = "sim")]
    return socket.send_typed(body, to, traffic).await;
    #[cfg(not(feature = "sim"))]
    socket.send_to(body, to).await
}

pub(super) async fn receive_datagram(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
    #[cfg(feature = "sim")]
    return socket.recv_typed(buffer).await;
    #[cfg(not(feature = "sim"))]
    socket.recv_from(buffer).await
}

pub(super) fn received(message: &impl Serialize, from: SocketAddr) {
    #[cfg(feature = "sim")]
    {
        let kind = kind(message);
        sim::alive(|world| world.received(kind, world.host_at(from)));
    }
}
