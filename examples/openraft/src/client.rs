//! The clients' protocol: one request and one reply on each connection.

use std::collections::BTreeSet;

use ruckus::link::Connection;
use ruckus::{Host, OpError};
use serde::{Deserialize, Serialize};

use crate::NodeId;
use crate::machine::Command;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Get {
        key: String,
    },
    Write(Command),
    /// Gives a node another role: it becomes a learner if asked to and it is not one. Otherwise a voter leaves the
    /// cluster, and any other node becomes a voter. If an earlier change was cut short, that is finished instead.
    Reassign {
        node: NodeId,
        as_learner: bool,
    },
    /// Any node answers this one.
    Progress,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Value {
        text: String,
        applied: u64,
        members: Vec<NodeId>,
    },
    Written,
    Members(String),
    /// How many entries the node has applied.
    Applied(u64),
    /// Nothing was done. It names the node that may be the leader.
    NotLeader(Option<NodeId>),
    /// The request may still take effect.
    Error(String),
}

async fn ask(host: &Host, node: usize, request: &Request) -> Result<Reply, OpError> {
    let mut connection = Connection::connect(host.service_address(node)).await.map_err(OpError::failed)?;
    connection.send(request).await?;
    match connection.recv().await? {
        Reply::Error(reason) => Err(OpError::unknown(reason)),
        reply => Ok(reply),
    }
}

/// Asks each node at most once, from `first` on, and moves on only from one that surely did nothing.
pub async fn ask_leader(host: &Host, first: usize, request: &Request) -> Result<Reply, OpError> {
    let mut unasked: BTreeSet<usize> = (0..host.nodes()).collect();
    let mut hint = Some(first);
    while let Some(node) = hint.and_then(|node| unasked.take(&node)).or_else(|| unasked.pop_first()) {
        hint = match ask(host, node, request).await {
            Ok(Reply::NotLeader(leader)) => leader.map(|leader| leader as usize),
            Err(OpError::Failed(_)) => None,
            outcome => return outcome,
        };
    }
    Err(OpError::failed("no node leads"))
}

pub async fn confirm_applied(host: &Host, members: &[NodeId], entries: u64) -> Result<(), OpError> {
    for &member in members {
        if let Reply::Applied(applied) = ask(host, member as usize, &Request::Progress).await?
            && applied < entries
        {
            return Err(OpError::failed(format!("n{member} has applied {applied} of {entries} entries")));
        }
    }
    Ok(())
}
