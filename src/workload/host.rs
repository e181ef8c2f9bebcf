//! What a node or a client knows of its place in the cluster.

use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::watch;

/// One process's view of the cluster. Clones are cheap, and a restart gets a new one.
#[derive(Clone, Debug)]
pub struct Host(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    id: usize,
    addresses: Vec<SocketAddr>,
    bug: Option<&'static str>,
    shared: watch::Sender<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Host {
    pub(crate) fn new(id: usize, addresses: Vec<SocketAddr>, bug: Option<&'static str>) -> Self {
        Host(Arc::new(Inner { id, addresses, bug, shared: watch::Sender::default() }))
    }

    /// This node's number, from 0. A client's own host has a number past the last node's.
    pub fn id(&self) -> usize {
        self.0.id
    }

    /// How many nodes there are.
    pub fn nodes(&self) -> usize {
        self.0.addresses.len()
    }

    /// Every node's number but this one's.
    pub fn peers(&self) -> impl Iterator<Item = usize> + use<> {
        let id = self.id();
        (0..self.nodes()).filter(move |&node| node != id)
    }

    /// Where `node` listens, for TCP or UDP.
    pub fn address(&self, node: usize) -> SocketAddr {
        self.0.addresses[node]
    }

    /// Every node's [`address`](Host::address), in order.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.0.addresses
    }

    /// A second place where `node` may listen, such as for clients when the first is for its peers.
    pub fn service_address(&self, node: usize) -> SocketAddr {
        let address = self.address(node);
        SocketAddr::new(address.ip(), address.port() + 1)
    }

    /// Whether the bug declared with [`Spec::bug`](crate::Spec::bug) is switched on.
    pub fn bug(&self, name: &str) -> bool {
        self.0.bug == Some(name)
    }

    /// Offers a handle, such as a channel, to the clients that live on this node.
    pub fn share<T: Any + Send + Sync>(&self, handle: T) {
        self.0.shared.send_modify(|shared| shared.push(Arc::new(handle)));
    }

    /// The handle of this type that the node has [shared](Host::share), once it has.
    pub async fn shared<T: Any + Send + Sync>(&self) -> Arc<T> {
        let find = |shared: &[Arc<dyn Any + Send + Sync>]| shared.iter().find_map(|any| any.clone().downcast().ok());
        loop {
            if let Some(found) = find(&self.0.shared.borrow()) {
                return found;
            }
            let mut changes = self.0.shared.subscribe();
            drop(changes.wait_for(|shared| find(shared).is_some()).await.expect("`self` holds the sender"));
        }
    }
}
