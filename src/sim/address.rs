//! The simulated network's addresses.
//!
//! Host `i` is `10.0.0.(i+1)`. turmoil-net would deliver a host's traffic to itself without the wire seeing it, so
//! three more ranges stand in for loopback inside its kernels. Node code never sees them.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Range {
    Public,
    /// What a socket bound to `127.0.0.1` is bound to.
    Loopback,
    /// The far end of a connection to the host's own public address.
    PublicMirror,
    /// The far end of a connection to `127.0.0.1`.
    LoopbackMirror,
}

pub(super) fn ip(range: Range, host: usize) -> IpAddr {
    let [high, low] = (host as u16 + 1).to_be_bytes();
    Ipv4Addr::new(10, range as u8, high, low).into()
}

/// The host whose public address this is.
pub(super) fn host_at(address: IpAddr, hosts: usize) -> Option<usize> {
    let IpAddr::V4(address) = address.to_canonical() else { return None };
    let [10, 0, high, low] = address.octets() else { return None };
    usize::from(u16::from_be_bytes([high, low])).checked_sub(1).filter(|&host| host < hosts)
}

/// The address that `host`'s kernel binds when node code asks for `wanted`.
pub(super) fn to_bind(host: usize, wanted: SocketAddr) -> SocketAddr {
    let address = match wanted.ip() {
        any if any.is_unspecified() => Ipv4Addr::UNSPECIFIED.into(),
        own if own.is_loopback() => ip(Range::Loopback, host),
        other => other,
    };
    SocketAddr::new(address, wanted.port())
}

/// Where a packet from `host` to `target` goes: the host, and the address in its kernel.
pub(super) fn route(host: usize, target: SocketAddr, hosts: usize) -> Option<(usize, SocketAddr)> {
    let (host, range) = match target.ip() {
        own if own.is_loopback() || own.is_unspecified() => (host, Range::Loopback),
        other => (host_at(other, hosts)?, Range::Public),
    };
    Some((host, SocketAddr::new(ip(range, host), target.port())))
}

/// The address that node code sees for one inside a kernel.
pub(crate) fn outward(address: SocketAddr) -> SocketAddr {
    let IpAddr::V4(inner) = address.ip() else { return address };
    let outer = match inner.octets() {
        [10, range, high, low] if range == Range::PublicMirror as u8 => Ipv4Addr::new(10, 0, high, low),
        [10, range, ..] if range != Range::Public as u8 => Ipv4Addr::LOCALHOST,
        _ => inner,
    };
    SocketAddr::new(outer.into(), address.port())
}
