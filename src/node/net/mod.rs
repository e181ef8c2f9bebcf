//! TCP and UDP with the signatures of [`tokio::net`]. Inside a run they are simulated; anywhere else they are tokio's.
//!
//! There is no `TcpSocket`, `from_std`, readiness API, multicast or Unix socket. The simulated network is IPv4, and
//! hosts are called `n0`, `n1`, and so on.

mod address;
mod listener;
mod split;
mod stream;
mod udp;

pub use address::{ToSocketAddrs, lookup_host};
pub use listener::TcpListener;
pub use stream::TcpStream;
pub use udp::UdpSocket;

/// The halves of a [`TcpStream`].
pub mod tcp {
    pub use super::split::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, WriteHalf};
}
