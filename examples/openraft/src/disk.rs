//! Whole files, read and replaced safely.

use std::io;

use ruckus::fs::{self, File};
use tokio::io::AsyncWriteExt;

pub async fn read_if_present(name: &str) -> io::Result<Option<Vec<u8>>> {
    match fs::read(name).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Replaces a file atomically and durably, and returns it open at its end.
pub async fn replace(name: &str, contents: &[u8]) -> io::Result<File> {
    let draft = format!("{name}.new");
    let mut file = File::create(&draft).await?;
    file.write_all(contents).await?;
    file.sync_all().await?;
    fs::rename(draft, name).await?;
    File::open(".").await?.sync_all().await?;
    Ok(file)
}
