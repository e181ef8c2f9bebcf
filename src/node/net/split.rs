use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use super::TcpStream;

/// As [`tokio::net::tcp::ReadHalf`].
#[derive(Debug)]
pub struct ReadHalf<'a>(pub(super) &'a TcpStream);

/// As [`tokio::net::tcp::WriteHalf`].
#[derive(Debug)]
pub struct WriteHalf<'a>(pub(super) &'a TcpStream);

/// As [`tokio::net::tcp::OwnedReadHalf`].
#[derive(Debug)]
pub struct OwnedReadHalf(pub(super) Arc<TcpStream>);

/// As [`tokio::net::tcp::OwnedWriteHalf`].
#[derive(Debug)]
pub struct OwnedWriteHalf(pub(super) Arc<TcpStream>);

macro_rules! halves {
    ($($type:ty, $attempt:ident($bytes:ty);)*) => {$(
        impl AsRef<TcpStream> for $type {
            fn as_ref(&self) -> &TcpStream {
                &self.0
            }
        }

        impl $type {
            /// This end's address.
            pub fn local_addr(&self) -> io::Result<SocketAddr> {
                self.0.local_addr()
            }

            /// The other end's address.
            pub fn peer_addr(&self) -> io::Result<SocketAddr> {
                self.0.peer_addr()
            }

            /// As on [`TcpStream`].
            pub fn $attempt(&self, bytes: $bytes) -> io::Result<usize> {
                self.0.$attempt(bytes)
            }
        }
    )*};
}

halves! {
    ReadHalf<'_>, try_read(&mut [u8]);
    OwnedReadHalf, try_read(&mut [u8]);
    WriteHalf<'_>, try_write(&[u8]);
    OwnedWriteHalf, try_write(&[u8]);
}

impl Drop for OwnedWriteHalf {
    fn drop(&mut self) {
        let _ = self.0.shutdown_shared();
    }
}
