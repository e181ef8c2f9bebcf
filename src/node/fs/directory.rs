use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::{Metadata, change, metadata, remove_file};
use crate::node::handle::call;
use crate::sim;

/// Makes one directory.
pub async fn create_dir(path: impl AsRef<Path>) -> io::Result<()> {
    match sim::is_running() {
        true => change(path.as_ref(), |disk| disk.create_directory(path.as_ref())).await,
        false => tokio::fs::create_dir(path).await,
    }
}

/// Makes a directory and any missing parents.
pub async fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    if !sim::is_running() {
        return tokio::fs::create_dir_all(path).await;
    }
    let ancestors: Vec<&Path> = path.as_ref().ancestors().collect();
    for directory in ancestors.into_iter().rev() {
        if !metadata(directory).await.is_ok_and(|found| found.is_dir()) {
            create_dir(directory).await?;
        }
    }
    Ok(())
}

/// Removes an empty directory.
pub async fn remove_dir(path: impl AsRef<Path>) -> io::Result<()> {
    match sim::is_running() {
        true => change(path.as_ref(), |disk| disk.remove(path.as_ref(), true)).await,
        false => tokio::fs::remove_dir(path).await,
    }
}

/// Removes a directory and all that is in it.
pub async fn remove_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    if !sim::is_running() {
        return tokio::fs::remove_dir_all(path).await;
    }
    let mut directories = vec![path.as_ref().to_path_buf()];
    let mut visited = 0;
    while let Some(directory) = directories.get(visited).cloned() {
        visited += 1;
        for entry in read_dir(directory).await?.0 {
            match entry.metadata().await?.is_dir() {
                true => directories.push(entry.0),
                false => remove_file(entry.0).await?,
            }
        }
    }
    while let Some(directory) = directories.pop() {
        remove_dir(directory).await?;
    }
    Ok(())
}

/// Lists a directory.
pub async fn read_dir(path: impl AsRef<Path>) -> io::Result<ReadDir> {
    let (path, mut names) = (path.as_ref(), Vec::new());
    if sim::is_running() {
        names = call(|world| world.disk().list(path)).await?;
    } else {
        let mut entries = tokio::fs::read_dir(path).await?;
        while let Some(entry) = entries.next_entry().await? {
            names.push(entry.file_name());
        }
    }
    Ok(ReadDir(names.into_iter().map(|name| DirEntry(path.join(name))).collect()))
}

/// As [`tokio::fs::ReadDir`].
#[derive(Debug)]
pub struct ReadDir(Vec<DirEntry>);

impl ReadDir {
    /// The next entry, in no useful order.
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        Ok(self.0.pop())
    }
}

/// As [`tokio::fs::DirEntry`].
#[derive(Debug)]
pub struct DirEntry(PathBuf);

impl DirEntry {
    /// The listed directory's path, joined with this entry's name.
    pub fn path(&self) -> PathBuf {
        self.0.clone()
    }

    /// The name alone.
    pub fn file_name(&self) -> OsString {
        self.0.file_name().unwrap_or_default().to_owned()
    }

    /// What it is, and how long.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        metadata(&self.0).await
    }
}
