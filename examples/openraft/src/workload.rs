//! What ruckus needs to know to test the store.

use std::io;
use std::time::Duration;

use ruckus::{Draw, Host, Model, Op, OpError, Spec, Value, Workload};

use crate::client::{self, Reply, Request};
use crate::machine::Command;
use crate::node;

/// The argument of a `get` that succeeds only once every member has caught up with it.
const EVERYWHERE: &str = "everywhere";

#[derive(Default)]
pub struct Store;

impl Workload for Store {
    fn spec() -> Spec {
        Spec::new("openraft", Model::kv())
            .about("A key-value store on openraft, with snapshots, log purging and membership changes")
            .nodes(3..=7)
            .keys(3)
            .duration(Duration::from_secs(4))
            .liveness(Duration::from_secs(15))
            .own_fault("membership")
            .bug("unconfirmed-read", "a leader serves a read without confirming that it still leads")
            .bug("ack-before-sync", "acknowledges log entries before they are synced")
            .bug("commit-not-saved", "leaves out the optional `save_committed`")
            .bug("change-after-leaving", "a leader that has removed itself accepts another membership change")
            .bug("no-restart", "does not restart Raft when a deposed leader stops with `replication channel closed`")
    }

    async fn node(host: Host) -> io::Result<()> {
        node::run(host).await
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        let key = op.key.as_ref().map(Value::to_string).unwrap_or_default();
        let text = op.value.as_str().unwrap_or_default().to_owned();
        let request = match op.f {
            "get" => Request::Get { key },
            "put" => Request::Write(Command::Put { key, text }),
            "append" => Request::Write(Command::Append { key, text }),
            _ => {
                let dice = op.value.as_u64().unwrap_or_default() / host.nodes() as u64;
                Request::Reassign { node: op.node as u64, as_learner: dice.is_multiple_of(2) }
            }
        };
        match client::ask_leader(host, op.node, &request).await? {
            Reply::Value { text, applied, members } => {
                if op.value == EVERYWHERE {
                    client::confirm_applied(host, &members, applied).await?;
                }
                Ok(text.into())
            }
            Reply::Members(members) => Ok(members.into()),
            _ => Ok(op.value.clone()),
        }
    }

    /// A healed cluster must bring every member up to date by itself, and then take writes again.
    fn finals(draw: &mut Draw) -> Vec<Op> {
        let write = Op::new("append", format!("<{}>", draw.unique())).on(0);
        let reads = (1..draw.keys()).map(|key| Op::new("get", ()).on(key));
        reads.chain([Op::new("get", EVERYWHERE).on(0), write]).collect()
    }
}
