//! What the mutual-exclusion protocols share: the client, which lives on its node, and the node's event loop.

use std::io;

use ruckus::link::{Link, LinkEvent};
use ruckus::{FaultKind, Host, Model, Op, OpError, Spec, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

/// Each fair protocol here lets another node in twice at most while a request waits; this leaves a wide margin.
const OVERTAKING_LIMIT: usize = 6;

/// A request's rank: the lowest Lamport timestamp wins, and then the lowest node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Priority {
    pub stamp: u64,
    pub node: usize,
}

/// A lock for 2 to 100 nodes that starves nobody and recovers from crashes.
pub fn spec(name: &'static str) -> Spec {
    use FaultKind::*;
    Spec::new(name, Model::lock())
        .nodes(2..=100)
        .tolerates([Partition, Delay, Reset, Crash, Pause])
        .overtaking_limit(OVERTAKING_LIMIT)
}

/// The client's wait for its critical section.
pub struct Waiter(oneshot::Sender<Value>);

impl Waiter {
    /// Lets the client in. `value` becomes the result of its `acquire`.
    pub fn admit(self, value: Value) {
        let _ = self.0.send(value);
    }
}

pub enum Event<M> {
    Acquire(Waiter),
    Release,
    Connected(usize),
    Message(usize, M),
}

/// The node's end of its client.
pub struct Client(mpsc::UnboundedReceiver<Option<Waiter>>);

impl Client {
    pub fn of(host: &Host) -> Self {
        let (requests, client) = mpsc::unbounded_channel();
        host.share(requests);
        Client(client)
    }

    /// Waits for the client or a peer, whichever is first.
    pub async fn next_event<M: Serialize + DeserializeOwned + Send + 'static>(
        &mut self,
        link: &mut Link<M>,
    ) -> Event<M> {
        tokio::select! {
            Some(request) = self.0.recv() => request.map_or(Event::Release, Event::Acquire),
            event = link.recv() => match event {
                LinkEvent::Connected(peer) => Event::Connected(peer),
                LinkEvent::Message(peer, message) => Event::Message(peer, message),
            },
        }
    }
}

/// Acquires or releases through the node that the client lives on.
pub async fn perform(host: &Host, op: &Op) -> Result<Value, OpError> {
    let node = host.shared::<mpsc::UnboundedSender<Option<Waiter>>>().await;
    let (waiter, admitted) = oneshot::channel();
    let is_acquire = op.f == "acquire";
    node.send(is_acquire.then_some(Waiter(waiter))).map_err(|_| io::Error::other("the node has stopped"))?;
    Ok(if is_acquire { admitted.await? } else { Value::Null })
}
