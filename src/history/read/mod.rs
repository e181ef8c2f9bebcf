//! Reads a history from a file.

use std::path::Path;

use super::{Error, Event, History};

impl History {
    /// Reads a history from a file.
    ///
    /// # Errors
    /// If the file cannot be read or is malformed.
    pub fn read(path: impl AsRef<Path>) -> Result<History, Error> {
        let text = std::fs::read_to_string(path).map_err(Error::new)?;
        let events =
            text.lines().zip(1..).map(|(text, line)| serde_json::from_str(text).map_err(|e| Error::at(line, e)));
        History::from_events(events.collect::<Result<Vec<Event>, _>>()?)
    }
}
