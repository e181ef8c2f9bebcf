//! Tells the bench about typed messages. Without the simulator these do nothing but the I/O.
#![cfg_attr(not(feature = "sim"), allow(unused_variables))]

use std::io;
use std::net::SocketAddr;

use serde::Serialize;

use crate::net::{TcpStream, UdpSocket};
#[cfg(feature = "sim")]
use crate::sim;

#[cfg(feature = "sim")]
fn kind(message: &impl Serialize) -> &'static str {
    serde_variant::to_variant_name(message).unwrap_or("message")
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
    message: &impl Serialize,
    body: &[u8],
    to: SocketAddr,
) -> io::Result<usize> {
    #[cfg(feature = "sim")]
    return socket.send_typed(body, to, Some(kind(message))).await;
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
