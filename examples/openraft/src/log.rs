//! Raft's log and vote: a journal of JSON lines on disk, and a copy in memory.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::{Arc, Mutex, MutexGuard};

use openraft::storage::{LogFlushed, LogState, RaftLogReader, RaftLogStorage};
use openraft::{StorageIOError, Vote};
use ruckus::fs::File;
use ruckus::{Host, sometimes};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::machine::Machine;
use crate::monitor::DiskWaits;
use crate::{Entry, LogId, NodeId, Stored, Types, disk};

const FILE: &str = "log";

#[derive(Serialize, Deserialize)]
enum Record {
    Vote(Vote<NodeId>),
    Committed(LogId),
    Entry(Entry),
    TruncatedFrom(u64),
    PurgedThrough(LogId),
}

fn lines(records: &[Record]) -> String {
    records.iter().map(|record| serde_json::to_string(record).expect("a record is plain data") + "\n").collect()
}

#[derive(Default)]
struct Contents {
    vote: Option<Vote<NodeId>>,
    committed: Option<LogId>,
    purged: Option<LogId>,
    entries: BTreeMap<u64, Entry>,
}

impl Contents {
    fn apply(&mut self, record: Record) {
        match record {
            Record::Vote(vote) => self.vote = Some(vote),
            Record::Committed(id) => self.committed = Some(id),
            Record::Entry(entry) => drop(self.entries.insert(entry.log_id.index, entry)),
            Record::TruncatedFrom(index) => drop(self.entries.split_off(&index)),
            Record::PurgedThrough(id) => {
                self.entries = self.entries.split_off(&(id.index + 1));
                self.purged = Some(id);
            }
        }
    }

    /// The shortest journal that gives these contents.
    fn journal(&self) -> String {
        let head = [
            self.vote.map(Record::Vote),
            self.committed.map(Record::Committed),
            self.purged.map(Record::PurgedThrough),
        ];
        lines(&head.into_iter().flatten().chain(self.entries.values().cloned().map(Record::Entry)).collect::<Vec<_>>())
    }
}

#[derive(Clone)]
pub struct Reader(Arc<Mutex<Contents>>);

impl Reader {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().expect("no holder panics")
    }
}

pub struct Log {
    host: Host,
    file: File,
    reader: Reader,
    machine: Machine,
    waits: DiskWaits,
}

impl Log {
    pub async fn open(host: Host, machine: Machine, waits: DiskWaits) -> io::Result<Log> {
        let mut contents = Contents::default();
        for line in disk::read_if_present(FILE).await?.unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
            match line.strip_suffix(b"\n") {
                Some(line) => contents.apply(serde_json::from_slice(line)?),
                None => sometimes!("torn record dropped"),
            }
        }
        // What a killed process wrote can be read without being durable, so it is all written again.
        let file = disk::replace(FILE, contents.journal().as_bytes()).await?;
        Ok(Log { host, file, reader: Reader(Arc::new(Mutex::new(contents))), machine, waits })
    }

    async fn write(&mut self, records: Vec<Record>) -> Stored<()> {
        let _wait = self.waits.begin();
        self.file.write_all(lines(&records).as_bytes()).await.map_err(|error| StorageIOError::write_logs(&error))?;
        let mut contents = self.reader.contents();
        records.into_iter().for_each(|record| contents.apply(record));
        Ok(())
    }

    async fn sync(&mut self) -> Stored<()> {
        let _wait = self.waits.begin();
        self.file.flush().await.map_err(|error| StorageIOError::write_logs(&error))?;
        Ok(self.file.sync_data().await.map_err(|error| StorageIOError::write_logs(&error))?)
    }

    async fn save(&mut self, record: Record) -> Stored<()> {
        self.write(vec![record]).await?;
        self.sync().await
    }
}

impl RaftLogReader<Types> for Reader {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> Stored<Vec<Entry>> {
        Ok(self.contents().entries.range(range).map(|(_, entry)| entry.clone()).collect())
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> Stored<Vec<Entry>> {
        self.reader.try_get_log_entries(range).await
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Reader;

    async fn get_log_reader(&mut self) -> Reader {
        self.reader.clone()
    }

    async fn get_log_state(&mut self) -> Stored<LogState<Types>> {
        let contents = self.reader.contents();
        let last = contents.entries.values().next_back().map(|entry| entry.log_id);
        Ok(LogState { last_purged_log_id: contents.purged, last_log_id: last.or(contents.purged) })
    }

    async fn read_vote(&mut self) -> Stored<Option<Vote<NodeId>>> {
        Ok(self.reader.contents().vote)
    }

    async fn save_vote(&mut self, vote: &Vote<NodeId>) -> Stored<()> {
        self.save(Record::Vote(*vote)).await
    }

    async fn read_committed(&mut self) -> Stored<Option<LogId>> {
        Ok(self.reader.contents().committed)
    }

    /// A leader that restarts goes on leading in the same term, and serves reads as of this entry.
    async fn save_committed(&mut self, committed: Option<LogId>) -> Stored<()> {
        match committed {
            Some(id) if !self.host.bug("commit-not-saved") => self.save(Record::Committed(id)).await,
            _ => Ok(()),
        }
    }

    async fn append<I>(&mut self, entries: I, flushed: LogFlushed<Types>) -> Stored<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        self.write(entries.into_iter().map(Record::Entry).collect()).await?;
        if !self.host.bug("ack-before-sync") {
            self.sync().await?;
        }
        flushed.log_io_completed(Ok(()));
        Ok(())
    }

    async fn truncate(&mut self, from: LogId) -> Stored<()> {
        sometimes!("conflicting entries truncated");
        self.save(Record::TruncatedFrom(from.index)).await
    }

    async fn purge(&mut self, through: LogId) -> Stored<()> {
        let _wait = self.waits.begin();
        // A follower is told to purge while its state machine is still installing the snapshot.
        self.machine.await_snapshot(through).await;
        self.reader.contents().apply(Record::PurgedThrough(through));
        let journal = self.reader.contents().journal();
        self.file =
            disk::replace(FILE, journal.as_bytes()).await.map_err(|error| StorageIOError::write_logs(&error))?;
        sometimes!("log purged");
        Ok(())
    }
}
