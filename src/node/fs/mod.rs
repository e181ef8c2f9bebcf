//! Files with the signatures of [`tokio::fs`]. Inside a run each host has a simulated disk; anywhere else they are
//! tokio's.
//!
//! Only what has been synced is sure to survive a power loss. There are no links, permissions or timestamps, and the
//! working directory is the root.

mod directory;
mod file;

use std::io;
use std::path::Path;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub use directory::{DirEntry, ReadDir, create_dir, create_dir_all, read_dir, remove_dir, remove_dir_all};
pub use file::{File, OpenOptions};

use crate::node::handle::call;
use crate::sim::{self, Disk};

/// The part of [`std::fs::Metadata`] that the simulated disk has.
#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    length: u64,
    is_file: bool,
    is_dir: bool,
}

#[allow(clippy::len_without_is_empty, reason = "as in `std`")]
impl Metadata {
    fn real(real: std::fs::Metadata) -> Self {
        Metadata { length: real.len(), is_file: real.is_file(), is_dir: real.is_dir() }
    }

    fn simulated(file_length: Option<u64>) -> Self {
        Metadata { length: file_length.unwrap_or(0), is_file: file_length.is_some(), is_dir: file_length.is_none() }
    }

    /// The file's size in bytes.
    pub fn len(&self) -> u64 {
        self.length
    }

    /// Whether this is a regular file.
    pub fn is_file(&self) -> bool {
        self.is_file
    }

    /// Whether this is a directory.
    pub fn is_dir(&self) -> bool {
        self.is_dir
    }
}

/// Changes a name on the simulated disk.
async fn change(path: &Path, change: impl FnOnce(&mut Disk) -> io::Result<()>) -> io::Result<()> {
    call(|world| change(world.disk()).inspect(|()| world.wrote(path))).await
}

/// The whole contents of a file.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).await?.read_to_end(&mut bytes).await?;
    Ok(bytes)
}

/// The whole contents of a UTF-8 file.
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    String::from_utf8(read(path).await?).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// Replaces a file's contents. It is neither atomic nor synced.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = File::create(path).await?;
    file.write_all(contents.as_ref()).await?;
    file.flush().await
}

/// Copies a file, and returns its length.
pub async fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<u64> {
    if !sim::is_running() {
        return tokio::fs::copy(from, to).await;
    }
    let bytes = read(from).await?;
    write(to, &bytes).await.map(|()| bytes.len() as u64)
}

/// Renames a file or directory atomically, replacing what `to` named.
pub async fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    match sim::is_running() {
        true => change(to.as_ref(), |disk| disk.rename(from.as_ref(), to.as_ref())).await,
        false => tokio::fs::rename(from, to).await,
    }
}

/// Removes a file's name. Handles that are open keep working.
pub async fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    match sim::is_running() {
        true => change(path.as_ref(), |disk| disk.remove(path.as_ref(), false)).await,
        false => tokio::fs::remove_file(path).await,
    }
}

/// What `path` is, and how long.
pub async fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    match sim::is_running() {
        true => call(|world| world.disk().length(path.as_ref())).await.map(Metadata::simulated),
        false => tokio::fs::metadata(path).await.map(Metadata::real),
    }
}

/// Whether `path` names anything.
pub async fn try_exists(path: impl AsRef<Path>) -> io::Result<bool> {
    match metadata(path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|_| true),
    }
}
