//! What a system under test tells the bench: how to start a node, and how to perform an operation.

mod client;
mod host;
mod ledger;
mod load;
mod op;
mod spec;

use std::io;

use serde_json::Value;

pub(crate) use client::{Stage, drive};
pub use host::Host;
pub(crate) use ledger::Ledger;
pub use load::Draw;
pub use op::{Op, OpError};
pub(crate) use spec::MOST_NODES;
pub use spec::{Spec, Violation};

/// A system under test.
///
/// A value of the type is one client's state, such as its connection. The bench makes it with [`Default`], and makes
/// it anew when an operation's outcome is unknown or the client's host restarts.
///
/// ```
/// use ruckus::net::{TcpListener, TcpStream};
/// use ruckus::{Campaign, FaultKind, Host, Model, Op, OpError, Spec, Value, Workload};
/// use tokio::io::{AsyncReadExt, AsyncWriteExt};
///
/// #[derive(Default)]
/// struct Counter;
///
/// impl Workload for Counter {
///     fn spec() -> Spec {
///         Spec::new("counter", Model::counter()).nodes(1..=1).tolerates([FaultKind::Delay, FaultKind::Pause])
///     }
///
///     async fn node(host: Host) -> std::io::Result<()> {
///         let listener = TcpListener::bind(host.address(host.id())).await?;
///         let mut total = 0;
///         loop {
///             let (mut stream, _) = listener.accept().await?;
///             total += stream.read_u64().await.unwrap_or(0);
///             let _ = stream.write_u64(total).await;
///         }
///     }
///
///     async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
///         let mut stream = TcpStream::connect(host.address(op.node)).await.map_err(OpError::failed)?;
///         stream.write_u64(op.value.as_u64().unwrap_or(0)).await?;
///         let total = stream.read_u64().await?;
///         Ok(if op.f == "read" { total.into() } else { op.value.clone() })
///     }
/// }
///
/// Campaign::of::<Counter>().runs(20).assert_holds();
/// ```
#[allow(async_fn_in_trait, reason = "these futures run on one thread, and need not be `Send`")]
pub trait Workload: Default + 'static {
    /// The name, the model, and the faults that the system claims to tolerate.
    fn spec() -> Spec;

    /// One node's `main`, run at each start and restart. Tasks that it spawned go on after it returns `Ok`.
    ///
    /// # Errors
    /// An error fails the run, as a panic does.
    async fn node(host: Host) -> io::Result<()>;

    /// Performs one operation for a client, and returns its result: what a read saw, or else usually `op.value`.
    ///
    /// # Errors
    /// [`OpError::failed`] if the operation surely had no effect. Any error passed up with `?` means that it may have.
    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError>;

    /// The first operation of a client's next turn. The default suits each built-in model.
    fn generate(draw: &mut Draw) -> Op {
        load::generate(draw)
    }

    /// The operation that must follow `op` in the same turn, if any, as a release follows an acquire.
    /// `result` is `None` if `op` failed. An unknown outcome ends the turn.
    fn follow_up(draw: &mut Draw, op: &Op, result: Option<&Value>) -> Option<Op> {
        load::follow_up(draw, op, result)
    }

    /// The turns that each client takes after everything is healed, each repeated until it succeeds.
    /// The default reads every key, or takes the lock once more.
    fn finals(draw: &mut Draw) -> Vec<Op> {
        load::finals(draw)
    }
}
