//! Starts a workload's tasks on a simulated host, and connects its clients to the bench.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::task::Poll;

use serde_json::Value;
use tokio::task::spawn_local;

use super::address::{Range, ip};
use super::case::{Case, Who};
use super::recorder::{Breakdown, Moment};
use super::world::{alive, with_world};
use crate::history::EventKind;
use crate::workload::{Host, Ledger, Op, OpError, Spec, Stage, Workload, drive};

const PORT: u16 = 7000;

struct Simulated<W> {
    host: Host,
    client: W,
}

impl<W: Workload> Stage for Simulated<W> {
    fn with_ledger<R>(&self, action: impl FnOnce(&mut Ledger, u64) -> R) -> Option<R> {
        alive(|world| action(&mut world.ledger, world.agenda.now))
    }

    fn recorded(&self, kind: EventKind, op: &Op) {
        alive(|world| world.happened(Moment::Operation(kind, op.f), Some(op.node)));
    }

    async fn sleep_until(&self, time: u64) {
        poll_fn(|context| alive(|world| world.sleep_until(time, context.waker())).unwrap_or(Poll::Pending)).await
    }

    async fn perform(&mut self, op: &Op) -> Result<Value, OpError> {
        self.client.perform(&self.host, op).await
    }

    fn forget(&mut self) {
        self.client = W::default();
    }
}

/// Spawns everything that runs on host `index`. Call it inside that host's runtime.
pub(super) fn launch<W: Workload>(spec: &Spec, case: &Case, index: usize) {
    let addresses = (0..case.nodes).map(|node| SocketAddr::new(ip(Range::Public, node), PORT)).collect();
    let host = Host::new(index, addresses, case.bug.as_deref().and_then(|bug| spec.bug_named(bug)));
    match with_world(|world| world.hosts[index].who) {
        Who::Node(_) => drop(spawn_local(node::<W>(host.clone()))),
        Who::Admin => drop(spawn_local(admin::<W>(host.clone(), spec.clone(), spec.liveness_period(case) / 4))),
        _ => {}
    }
    for client in (0..case.load.clients.len()).filter(|&client| spec.host_of(case, client) == index) {
        let host = host.clone();
        spawn_local(async move { drive::<W>(client, Simulated { host, client: W::default() }).await });
    }
}

async fn node<W: Workload>(host: Host) {
    if let Err(error) = W::node(host).await {
        let (kind, cause) = ("error".into(), error.to_string().replace(|c: char| c.is_ascii_digit(), ""));
        alive(|world| world.break_down(Breakdown { kind, cause, what: format!("stopped with an error: {error}") }));
    }
}

/// Performs the workload's own faults, one at a time.
async fn admin<W: Workload>(host: Host, spec: Spec, patience: u64) {
    let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel();
    alive(|world| world.faults.admin = Some(sender));
    while let Some((name, argument)) = requests.recv().await {
        let Some(op) = spec.own_fault_op(&name, argument, host.nodes()) else { continue };
        let outcome =
            match tokio::time::timeout(std::time::Duration::from_nanos(patience), W::default().perform(&host, &op))
                .await
            {
                Ok(Ok(value)) => format!("done: {value}"),
                Ok(Err(error)) => format!("failed: {error}"),
                Err(_) => "timed out".to_owned(),
            };
        alive(|world| world.ledger.mark_fault(world.agenda.now, name, &outcome));
    }
}
