//! Reads a history in whichever format it comes.

mod edn;
mod fields;
mod json;
mod maps;
mod source;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::builder::Builder;
use super::value::Values;
use super::{Error, History, Keys};
use source::Source;

/// Values may nest this deep. Real ones stay under ten, and everything that walks a value recurses.
const MAX_DEPTH: usize = 100;

/// The files of a store directory that hold its history, the most faithful first.
const STORE_FILES: [&str; 5] = ["history.edn", "history.jsonl", "history.json", "history.txt", "jepsen.log"];

/// How to read a history. By default there are no limits.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Whether values are `[key value]` tuples.
    pub keys: Keys,
    /// Give up after this long.
    pub time_limit: Option<Duration>,
    /// Give up once the history takes more than this many bytes.
    pub memory_limit: Option<u64>,
    /// Called every few seconds with how far a long read has got.
    pub progress: Option<fn(&str)>,
}

/// Why one event could not be parsed.
#[derive(Debug)]
enum Problem {
    /// The text at hand ends before the event does.
    Incomplete,
    Malformed(String),
}

#[derive(Debug, thiserror::Error)]
#[error("a value is nested more than {MAX_DEPTH} deep")]
struct TooDeep;

impl History {
    /// Reads a file or a Jepsen store directory. The format is recognised by content: JSON Lines, a JSON array,
    /// EDN, Jepsen's `history.txt` or its `jepsen.log`.
    ///
    /// # Errors
    /// If the file cannot be read, is empty or is malformed.
    pub fn read(path: impl AsRef<Path>) -> Result<History, Error> {
        History::read_with(path, &ReadOptions::default())
    }

    /// Like [`read`](Self::read), with options.
    ///
    /// # Errors
    /// Also if a limit is reached.
    pub fn read_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<History, Error> {
        let path = History::file_in(path.as_ref())?;
        let history = File::open(&path).map_err(Error::new).and_then(|file| History::from_reader(file, options));
        history.map_err(|error| Error { path: Some(path), ..error })
    }

    /// Like [`read_with`](Self::read_with), from any stream of bytes.
    ///
    /// ```
    /// use ruckus::history::{History, ReadOptions};
    ///
    /// let edn = "{:process 0, :type :invoke, :f :read, :value [:x nil]}
    ///            {:process 0, :type :ok, :f :read, :value [:x 3]}";
    /// let history = History::from_reader(edn.as_bytes(), &ReadOptions::default())?;
    /// assert_eq!(history.operation(0).key(), Some("x".into()));
    /// assert_eq!(history.operation(0).output(), 3);
    /// # Ok::<(), ruckus::history::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the stream cannot be read, is empty or is malformed, or a limit is reached.
    pub fn from_reader(mut reader: impl Read, options: &ReadOptions) -> Result<History, Error> {
        let mut source = Source::new(&mut reader, options);
        let mut builder = Builder::default();
        match maps::dialect(&mut source)? {
            Some(dialect) => maps::read(dialect, &mut source, &mut builder)?,
            None => text::read(&mut source, &mut builder)?,
        }
        let mut history = builder.history;
        if history.lines.is_empty() {
            return Err(Error::new("the history is empty"));
        }
        history.settle_keys(options.keys)?;
        Ok(history)
    }

    /// The file itself, or the history in a store directory.
    pub(crate) fn file_in(path: &Path) -> Result<PathBuf, Error> {
        if !path.is_dir() {
            return Ok(path.to_owned());
        }
        STORE_FILES.iter().map(|name| path.join(name)).find(|file| file.is_file()).ok_or_else(|| Error {
            path: Some(path.to_owned()),
            ..Error::new(format!("this directory holds none of {}", STORE_FILES.join(", ")))
        })
    }
}

/// One value in JSON or EDN, as typed on the command line.
pub(crate) fn parse_value(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).or_else(|_| {
        let mut values = Values::default();
        match edn::leading_value(text, &mut values) {
            Ok((id, "")) => Ok(values.json(id)),
            _ => Err("expected one value in JSON or EDN, such as 0, '\"text\"' or '{:x 0}'".to_owned()),
        }
    })
}
