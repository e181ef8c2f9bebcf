//! One node: starts Raft, and serves clients.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::time::Duration;

use openraft::error::{InitializeError, RaftError};
use openraft::storage::RaftLogStorage;
use openraft::{ChangeMembers, Config, EmptyNode, LogIdOptionExt, MessageSummary, SnapshotPolicy};
use rand::seq::SliceRandom;
use ruckus::link::{Connection, Link};
use ruckus::net::{TcpListener, TcpStream};
use ruckus::{Host, sometimes};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::client::{Reply, Request};
use crate::log::Log;
use crate::machine::Machine;
use crate::monitor::{self, DiskWaits};
use crate::network::{self, Network};
use crate::{NodeId, Raft};

const RESTART_DELAY: Duration = Duration::from_millis(100);

/// Sizes are tiny, so that a run of a few seconds takes snapshots and purges. Each start draws its own.
fn config() -> io::Result<Config> {
    let one_of = |choices: &[u64]| *choices.choose(&mut rand::thread_rng()).expect("there are choices");
    let config = Config {
        heartbeat_interval: 80,
        election_timeout_min: 160,
        election_timeout_max: 320,
        install_snapshot_timeout: 400,
        snapshot_policy: SnapshotPolicy::LogsSinceLast(one_of(&[1, 4, 16])),
        max_in_snapshot_log_to_keep: one_of(&[0, 8]),
        max_payload_entries: one_of(&[2, 300]),
        snapshot_max_chunk_size: one_of(&[256, 1 << 20]),
        ..Config::default()
    };
    config.validate().map_err(io::Error::other)
}

pub async fn run(host: Host) -> io::Result<()> {
    loop {
        let machine = Machine::open().await?;
        let Err(error) = run_raft(host.clone(), machine.clone()).await;
        // openraft stops for good if it wants to send a snapshot just after a peer has told it of a newer leader.
        if !error.to_string().contains("replication channel closed") || host.bug("no-restart") {
            return Err(error);
        }
        sometimes!("raft restarted");
        machine.close().await;
        tokio::time::sleep(RESTART_DELAY).await;
    }
}

async fn run_raft(host: Host, machine: Machine) -> io::Result<Infallible> {
    let waits = DiskWaits::default();
    let mut log = Log::open(host.clone(), machine.clone(), waits.clone()).await?;
    let last_at_start = log.get_log_state().await.map_err(io::Error::other)?.last_log_id;
    let (calls, outgoing) = mpsc::unbounded_channel();
    let raft = Raft::new(host.id() as NodeId, config()?.into(), Network(calls), log, machine.clone());
    let raft = raft.await.map_err(io::Error::other)?;

    // An odd number of nodes found the cluster. Any other waits to be added.
    let founders: BTreeSet<NodeId> = (0..(host.nodes() as NodeId - 1) | 1).collect();
    match raft.initialize(founders).await {
        Ok(()) | Err(RaftError::APIError(InitializeError::NotAllowed(_) | InitializeError::NotInMembers(_))) => {}
        Err(error) => return Err(io::Error::other(error)),
    }

    let mut tasks = JoinSet::new();
    tasks.spawn(network::route(Link::open(host.id(), host.addresses()).await?, outgoing, raft.clone()));
    tasks.spawn(monitor::probe_core(raft.clone(), waits));
    let listener = TcpListener::bind(host.service_address(host.id())).await?;
    let server = Server { host, raft, machine };
    tokio::select! {
        error = monitor::watch_metrics(&server.raft, last_at_start) => Err(error),
        result = server.listen(listener) => result,
    }
}

#[derive(Clone)]
struct Server {
    host: Host,
    raft: Raft,
    machine: Machine,
}

type Served = Result<Reply, Box<dyn Error + Send + Sync>>;

impl Server {
    async fn listen(&self, listener: TcpListener) -> io::Result<Infallible> {
        let mut conversations = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => drop(conversations.spawn(self.clone().converse(accepted?.0))),
                Some(_) = conversations.join_next() => {}
            }
        }
    }

    async fn converse(self, stream: TcpStream) -> io::Result<()> {
        let mut connection = Connection::new(stream)?;
        let request = connection.recv().await?;
        let reply = self.serve(request).await.unwrap_or_else(|error| Reply::Error(error.to_string()));
        connection.send(&reply).await
    }

    async fn serve(&self, request: Request) -> Served {
        let vote = self.raft.metrics().borrow().vote;
        let leads = self.raft.metrics().borrow().state.is_leader();
        match request {
            Request::Progress => Ok(Reply::Applied(self.machine.state().applied.next_index())),
            // Only this refusal is sure. openraft also says "forward to leader" of a write that it has already
            // replicated, which another leader may yet commit.
            _ if !leads => Ok(Reply::NotLeader(vote.leader_id().voted_for())),
            Request::Get { key } => self.get(&key).await,
            Request::Write(command) => Ok(self.raft.client_write(command).await.map(|_| Reply::Written)?),
            Request::Reassign { node, as_learner } => self.reassign(node, as_learner).await,
        }
    }

    async fn get(&self, key: &str) -> Served {
        if !self.host.bug("unconfirmed-read") {
            self.raft.ensure_linearizable().await?;
        }
        let state = self.machine.state();
        Ok(Reply::Value {
            text: state.texts.get(key).cloned().unwrap_or_default(),
            applied: state.applied.next_index(),
            members: state.members.nodes().map(|(&id, _)| id).collect(),
        })
    }

    async fn reassign(&self, node: NodeId, as_learner: bool) -> Served {
        let members = self.raft.metrics().borrow().membership_config.clone();
        // A leader that has removed itself leads until its next tick, but openraft asserts that it changes no more.
        let has_left = members.membership().get_node(&(self.host.id() as NodeId)).is_none();
        if has_left && !self.host.bug("change-after-leaving") {
            return Ok(Reply::NotLeader(None));
        }
        let (is_member, is_voter) =
            (members.membership().get_node(&node).is_some(), members.voter_ids().any(|id| id == node));
        let changed = if members.membership().get_joint_config().len() > 1 {
            // A change that was cut short is finished instead, since its end may be this leader's leaving.
            sometimes!("interrupted change finished");
            self.raft.change_membership(ChangeMembers::AddVoterIds([].into()), as_learner).await?
        } else if is_voter {
            sometimes!(node == self.host.id() as NodeId, "leader gives up its vote");
            self.raft.change_membership(ChangeMembers::RemoveVoters([node].into()), as_learner).await?
        } else if as_learner && !is_member {
            self.raft.add_learner(node, EmptyNode {}, false).await?
        } else {
            self.raft.change_membership(ChangeMembers::AddVoters([(node, EmptyNode {})].into()), false).await?
        };
        Ok(Reply::Members(changed.membership.summary()))
    }
}
