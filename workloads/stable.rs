//! A small value that survives a power loss.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{self, SeekFrom};
use std::time::Duration;

use ruckus::fs::File;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

/// The record is overwritten in place. It fits in one sector, so it is never torn.
const RECORD: usize = 64;

pub struct Stable<T> {
    path: String,
    file: File,
    saved: T,
}

impl<T: Serialize + DeserializeOwned + Default + Copy + PartialEq> Stable<T> {
    pub async fn open(path: &str) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).create(true).open(path).await?;
        let mut record = Vec::new();
        file.read_to_end(&mut record).await?;
        // A short record is the very first one, cut off before its sync, so nothing has relied on it.
        let saved = if record.len() < RECORD { T::default() } else { serde_json::from_slice(&record)? };
        // A process that was killed may have left the record unsynced, and the caller is about to rely on it.
        file.sync_all().await?;
        Ok(Stable { path: path.into(), file, saved })
    }

    pub fn get(&self) -> T {
        self.saved
    }

    /// Returns once `value` is durable.
    pub async fn set(&mut self, value: T) -> io::Result<()> {
        if self.write(value).await? {
            self.file.sync_data().await?;
        }
        Ok(())
    }

    /// Returns once `value` is written, and syncs it a second later, as many a database does by default.
    pub async fn set_lazily(&mut self, value: T) -> io::Result<()> {
        if self.write(value).await? {
            let file = File::open(&self.path).await?;
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_secs(1)).await;
                file.sync_data().await
            });
        }
        Ok(())
    }

    /// Returns whether `value` is new.
    async fn write(&mut self, value: T) -> io::Result<bool> {
        let is_new = value != self.saved;
        if is_new {
            let mut record = [b' '; RECORD];
            serde_json::to_writer(&mut record[..], &value)?;
            self.file.seek(SeekFrom::Start(0)).await?;
            self.file.write_all(&record).await?;
            self.saved = value;
        }
        Ok(is_new)
    }
}

/// One such value for each key, in a file of its own.
#[derive(Default)]
pub struct StableMap<T>(BTreeMap<u64, Stable<T>>);

impl<T: Serialize + DeserializeOwned + Default + Copy + PartialEq> StableMap<T> {
    pub async fn at(&mut self, key: u64) -> io::Result<&mut Stable<T>> {
        Ok(match self.0.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Stable::open(&format!("key-{key}")).await?),
        })
    }
}
