//! What the mutual-exclusion protocols share: the client, which lives on its node, and the node's event loop.

use std::convert::Infallible;
use std::io;

use ruckus::history::{EventKind, History, Operation};
use ruckus::link::{Channels, Link, LinkEvent};
use ruckus::{FaultKind, Host, Model, Op, OpError, Spec, Value, Violation};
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

/// As [`spec`], for a lock over [`Channels`]: it survives whatever happens to datagrams, but no crash.
pub fn spec_without_crashes(name: &'static str) -> Spec {
    use FaultKind::*;
    spec(name).tolerates([Partition, Delay, Loss, Duplicate, Reorder, Pause])
}

/// The acquires that succeeded, in the order in which they did.
pub fn entries(history: &History) -> Vec<Operation<'_>> {
    let entered = |entry: &Operation| entry.f() == "acquire" && entry.outcome() == EventKind::Ok;
    let mut entries: Vec<_> = history.operations().filter(entered).collect();
    entries.sort_by_key(Operation::line);
    entries
}

/// Each `acquire` returns its priority, and entries come in that order.
pub fn in_priority_order(history: &History) -> Result<(), Violation> {
    let ranked = |entry: Operation<'_>| serde_json::from_value::<Priority>(entry.output()).ok();
    let entries: Vec<_> = entries(history).into_iter().map(|entry| (ranked(entry), entry)).collect();
    match entries.array_windows().find(|[(first, _), (second, _)]| first >= second) {
        Some(&[(_, first), (_, second)]) => {
            let [early, late] = [first, second]
                .map(|it| format!("{} with timestamp {}", it.node().unwrap_or_default(), it.output()["stamp"]));
            Err(Violation::new(format!("{early} entered before {late}, which outranks it"), [first, second]))
        }
        None => Ok(()),
    }
}

/// The client's wait for its critical section.
pub struct Waiter(oneshot::Sender<Value>);

impl Waiter {
    /// Lets the client in. `value` becomes the result of its `acquire`.
    pub fn admit(self, value: Value) {
        let _ = self.0.send(value);
    }
}

/// [`Channels`] have no connections, so with them `Peer` is [`Infallible`].
pub enum Event<M, Peer = usize> {
    Acquire(Waiter),
    Release,
    Connected(Peer),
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

    /// Waits for the client to acquire, or with `None` to release.
    pub async fn request(&mut self) -> Option<Waiter> {
        match self.0.recv().await {
            Some(request) => request,
            None => std::future::pending().await,
        }
    }

    /// Waits for the client or a peer, whichever is first. A random choice between them would make cases harder to
    /// shrink, as it changes when anything earlier does.
    pub async fn next_event<M: Serialize + DeserializeOwned + Send + 'static>(
        &mut self,
        link: &mut Link<M>,
    ) -> Event<M> {
        tokio::select! {
            biased;
            request = self.request() => request.map_or(Event::Release, Event::Acquire),
            event = link.recv() => match event {
                LinkEvent::Connected(peer) => Event::Connected(peer),
                LinkEvent::Message(peer, message) => Event::Message(peer, message),
            },
        }
    }

    /// As [`next_event`](Client::next_event), over channels.
    pub async fn next_event_on<M: Serialize + DeserializeOwned + Send + 'static>(
        &mut self,
        channels: &mut Channels<M>,
    ) -> Event<M, Infallible> {
        tokio::select! {
            biased;
            request = self.request() => request.map_or(Event::Release, Event::Acquire),
            (peer, message) = channels.recv() => Event::Message(peer, message),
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

#[cfg(test)]
mod tests {
    use ruckus::history::Event;
    use ruckus::json;

    use super::*;

    #[test]
    fn entries_rise_by_timestamp_and_then_by_node() {
        let is_in_order = |entries: [(u64, usize); 2]| {
            let events = entries.map(|(stamp, node)| {
                [(EventKind::Invoke, Value::Null), (EventKind::Ok, json!(Priority { stamp, node }))]
                    .map(|(kind, value)| Event::new(node as u64, kind, "acquire", value))
            });
            in_priority_order(&History::from_events(events.as_flattened()).unwrap()).is_ok()
        };
        assert!(is_in_order([(1, 1), (2, 0)]) && is_in_order([(1, 0), (1, 1)]));
        assert!(!is_in_order([(2, 0), (1, 1)]) && !is_in_order([(1, 1), (1, 0)]));
    }
}
