//! The state machine. It lives in memory, and restarts from its last snapshot.

use std::collections::BTreeMap;
use std::io::{self, Cursor};
use std::sync::{Arc, Mutex, MutexGuard};

use openraft::storage::{RaftSnapshotBuilder, RaftStateMachine, Snapshot};
use openraft::{EmptyNode, EntryPayload, MessageSummary, SnapshotMeta, StorageIOError, StoredMembership};
use ruckus::sometimes;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{Entry, LogId, NodeId, Stored, Types, disk};

const FILE: &str = "snapshot";

type Members = StoredMembership<NodeId, EmptyNode>;
type Bytes = Box<Cursor<Vec<u8>>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Put { key: String, text: String },
    Append { key: String, text: String },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub applied: Option<LogId>,
    pub members: Members,
    pub texts: BTreeMap<String, String>,
}

impl State {
    fn apply(&mut self, entry: Entry) {
        self.applied = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Membership(members) => self.members = Members::new(self.applied, members),
            EntryPayload::Normal(Command::Put { key, text }) => drop(self.texts.insert(key, text)),
            EntryPayload::Normal(Command::Append { key, text }) => self.texts.entry(key).or_default().push_str(&text),
        }
    }

    fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("the state is plain data")
    }

    fn to_snapshot(&self) -> Snapshot<Types> {
        // Equal states give equal bytes, so the last entry names a snapshot whichever node made it.
        let (snapshot_id, last_membership) = (self.applied.summary(), self.members.clone());
        let meta = SnapshotMeta { last_log_id: self.applied, last_membership, snapshot_id };
        Snapshot { meta, snapshot: Box::new(Cursor::new(self.to_bytes())) }
    }
}

#[derive(Clone)]
pub struct Machine(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// The snapshot that is on disk.
    saved: watch::Sender<State>,
    saving: tokio::sync::Mutex<()>,
}

impl Machine {
    pub async fn open() -> io::Result<Machine> {
        let saved: State = match disk::read_if_present(FILE).await? {
            Some(bytes) => serde_json::from_slice(&bytes)?,
            None => State::default(),
        };
        let state = Mutex::new(saved.clone());
        Ok(Machine(Arc::new(Shared { state, saved: watch::Sender::new(saved), saving: Default::default() })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().expect("no holder panics")
    }

    /// Waits until every other handle is gone, and with them whatever could still write a snapshot.
    pub async fn close(self) {
        let mut changes = self.0.saved.subscribe();
        drop(self);
        while changes.changed().await.is_ok() {}
    }

    /// Waits until the snapshot on disk covers `entry`.
    pub async fn await_snapshot(&self, entry: LogId) {
        self.0.saved.subscribe().wait_for(|saved| saved.applied >= Some(entry)).await.expect("`self` holds the sender");
    }

    /// A snapshot can be built while a newer one is installed, so this keeps whichever is newer.
    async fn save(&self, state: &State) -> Stored<()> {
        let _turn = self.0.saving.lock().await;
        if state.applied > self.0.saved.borrow().applied {
            disk::replace(FILE, &state.to_bytes())
                .await
                .map_err(|error| StorageIOError::write_snapshot(None, &error))?;
            self.0.saved.send_replace(state.clone());
        }
        Ok(())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    async fn build_snapshot(&mut self) -> Stored<Snapshot<Types>> {
        let state = self.state().clone();
        self.save(&state).await?;
        Ok(state.to_snapshot())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotBuilder = Machine;

    async fn applied_state(&mut self) -> Stored<(Option<LogId>, Members)> {
        let state = self.state();
        Ok((state.applied, state.members.clone()))
    }

    async fn apply<I: IntoIterator<Item = Entry> + Send>(&mut self, entries: I) -> Stored<Vec<()>> {
        let mut state = self.state();
        Ok(entries.into_iter().map(|entry| state.apply(entry)).collect())
    }

    async fn get_snapshot_builder(&mut self) -> Machine {
        self.clone()
    }

    async fn get_current_snapshot(&mut self) -> Stored<Option<Snapshot<Types>>> {
        let saved = self.0.saved.borrow();
        Ok(saved.applied.map(|_| saved.to_snapshot()))
    }

    async fn begin_receiving_snapshot(&mut self) -> Stored<Bytes> {
        Ok(Bytes::default())
    }

    async fn install_snapshot(&mut self, _: &SnapshotMeta<NodeId, EmptyNode>, bytes: Bytes) -> Stored<()> {
        let state =
            serde_json::from_slice(bytes.get_ref()).map_err(|error| StorageIOError::read_snapshot(None, &error))?;
        self.save(&state).await?;
        *self.state() = state;
        sometimes!("snapshot installed");
        Ok(())
    }
}
