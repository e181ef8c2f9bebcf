//! Turns what node code calls an address into socket addresses.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use crate::sim;

/// Anything that [`tokio::net::ToSocketAddrs`] takes.
pub trait ToSocketAddrs: sealed::Sealed {}

impl<T: sealed::Sealed + ?Sized> ToSocketAddrs for T {}

mod sealed {
    pub enum Target {
        Known(Vec<std::net::SocketAddr>),
        Named(String),
    }

    pub trait Sealed {
        fn target(&self) -> Target;
    }
}

use sealed::{Sealed, Target};

macro_rules! targets {
    ($($($type:ty),+ => |$it:ident| $target:expr;)*) => {$($(
        impl Sealed for $type {
            fn target(&self) -> Target {
                let $it = self;
                $target
            }
        }
    )+)*};
}

targets! {
    SocketAddr => |it| Target::Known(vec![*it]);
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16) => |it| Target::Known(vec![(*it).into()]);
    [SocketAddr] => |it| Target::Known(it.to_vec());
    str, String => |it| it.parse().map_or_else(|_| Target::Named(it.to_string()), |at: SocketAddr| at.target());
    (&str, u16), (String, u16) => |it| match it.0.parse::<IpAddr>() {
        Ok(ip) => (ip, it.1).target(),
        Err(_) => Target::Named(format!("{}:{}", it.0, it.1)),
    };
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        (**self).target()
    }
}

/// As [`tokio::net::lookup_host`]. A run knows `localhost` and its own hosts' names.
pub async fn lookup_host(host: impl ToSocketAddrs) -> io::Result<impl Iterator<Item = SocketAddr>> {
    Ok(resolve(host).await?.into_iter())
}

pub(super) async fn resolve(address: impl ToSocketAddrs) -> io::Result<Vec<SocketAddr>> {
    let named = match address.target() {
        Target::Known(addresses) => return Ok(addresses),
        Target::Named(named) if !sim::is_running() => return Ok(tokio::net::lookup_host(named).await?.collect()),
        Target::Named(named) => named,
    };
    let invalid = || io::Error::new(io::ErrorKind::InvalidInput, "invalid socket address");
    let (name, port) = named.rsplit_once(':').ok_or_else(invalid)?;
    let ip = match name {
        "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
        _ => crate::node::handle::call(|world| world.look_up(name)).await,
    };
    let ip = ip.ok_or_else(|| io::Error::other(format!("no simulated host is called {name:?}")))?;
    Ok(vec![SocketAddr::new(ip, port.parse().map_err(|_| invalid())?)])
}

/// Tries each address in turn, as tokio does, and returns the first success or the last error.
pub(super) async fn each_address<T, F: Future<Output = io::Result<T>>>(
    address: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> F,
) -> io::Result<T> {
    let mut last = None;
    for address in resolve(address).await? {
        match attempt(address).await {
            Ok(done) => return Ok(done),
            Err(error) => last = Some(error),
        }
    }
    Err(last.unwrap_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "could not resolve to any address")))
}
