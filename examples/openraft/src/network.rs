//! Raft's calls between nodes, over one [`Link`], so that reports draw them and faults can be aimed at them.

use std::collections::HashMap;
use std::io;

use openraft::EmptyNode;
use openraft::error::{Infallible, InstallSnapshotError, NetworkError, RPCError, RaftError, RemoteError};
use openraft::network::{RPCOption, RaftNetwork, RaftNetworkFactory};
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, InstallSnapshotRequest, InstallSnapshotResponse, VoteRequest,
    VoteResponse,
};
use ruckus::link::{Link, LinkEvent};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::{NodeId, Raft, Types};

type Answer<T, E = Infallible> = Result<T, RaftError<NodeId, E>>;
type Called<T, E = Infallible> = Result<T, RPCError<NodeId, EmptyNode, RaftError<NodeId, E>>>;
/// Pairs an answer with its call. It is random, so that a restarted node takes no answer meant for its former self.
type Tag = u64;

#[derive(Serialize, Deserialize)]
pub enum Message {
    Append(Tag, AppendEntriesRequest<Types>),
    Appended(Tag, Answer<AppendEntriesResponse<NodeId>>),
    Vote(Tag, VoteRequest<NodeId>),
    Voted(Tag, Answer<VoteResponse<NodeId>>),
    Install(Tag, InstallSnapshotRequest<Types>),
    Installed(Tag, Answer<InstallSnapshotResponse<NodeId>, InstallSnapshotError>),
}

pub struct Call {
    peer: NodeId,
    tag: Tag,
    message: Message,
    answer: oneshot::Sender<Message>,
}

/// Carries this node's calls and answers those of its peers.
pub async fn route(mut link: Link<Message>, mut calls: mpsc::UnboundedReceiver<Call>, raft: Raft) {
    let mut waiting = HashMap::<Tag, oneshot::Sender<Message>>::new();
    let mut answers = JoinSet::new();
    loop {
        tokio::select! {
            Some(call) = calls.recv() => {
                // openraft gives every call a timeout, and a lost message is left to it.
                waiting.retain(|_, caller| !caller.is_closed());
                waiting.insert(call.tag, call.answer);
                link.send(call.peer as usize, &call.message);
            }
            Some(Ok((peer, answer))) = answers.join_next() => link.send(peer, &answer),
            event = link.recv() => {
                let LinkEvent::Message(peer, message) = event else { continue };
                if let Message::Appended(tag, _) | Message::Voted(tag, _) | Message::Installed(tag, _) = message {
                    if let Some(caller) = waiting.remove(&tag) {
                        let _ = caller.send(message);
                    }
                } else {
                    let raft = raft.clone();
                    answers.spawn(async move { (peer, answer(&raft, message).await) });
                }
            }
        }
    }
}

async fn answer(raft: &Raft, call: Message) -> Message {
    match call {
        Message::Append(tag, request) => Message::Appended(tag, raft.append_entries(request).await),
        Message::Vote(tag, request) => Message::Voted(tag, raft.vote(request).await),
        Message::Install(tag, request) => Message::Installed(tag, raft.install_snapshot(request).await),
        _ => unreachable!("answers go to their callers"),
    }
}

pub struct Network(pub mpsc::UnboundedSender<Call>);

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, id: NodeId, _: &EmptyNode) -> Peer {
        Peer { id, calls: self.0.clone() }
    }
}

pub struct Peer {
    id: NodeId,
    calls: mpsc::UnboundedSender<Call>,
}

impl Peer {
    async fn call(&self, message: impl FnOnce(Tag) -> Message) -> Result<Message, NetworkError> {
        let (tag, (answer, answered)) = (rand::random(), oneshot::channel());
        // If the router is gone, so is `answer`.
        let _ = self.calls.send(Call { peer: self.id, tag, message: message(tag), answer });
        answered.await.map_err(|error| NetworkError::new(&error))
    }

    #[allow(clippy::result_large_err, reason = "the error type is openraft's")]
    fn remote<T, E: std::error::Error>(&self, answer: Option<Answer<T, E>>) -> Called<T, E> {
        let answer = answer.ok_or_else(|| NetworkError::new(&io::Error::other("the answer is of another kind")))?;
        Ok(answer.map_err(|error| RemoteError::new(self.id, error))?)
    }
}

/// Sends a `$call`, and expects an `$answer`.
macro_rules! call {
    ($peer:ident, $call:ident($request:ident), $answer:ident) => {
        $peer.remote(match $peer.call(|tag| Message::$call(tag, $request)).await? {
            Message::$answer(_, answer) => Some(answer),
            _ => None,
        })
    };
}

impl RaftNetwork<Types> for Peer {
    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Called<AppendEntriesResponse<NodeId>> {
        call!(self, Append(request), Appended)
    }

    async fn vote(&mut self, request: VoteRequest<NodeId>, _: RPCOption) -> Called<VoteResponse<NodeId>> {
        call!(self, Vote(request), Voted)
    }

    async fn install_snapshot(
        &mut self,
        request: InstallSnapshotRequest<Types>,
        _: RPCOption,
    ) -> Called<InstallSnapshotResponse<NodeId>, InstallSnapshotError> {
        call!(self, Install(request), Installed)
    }
}
