//! Why a history could not be read.

use std::fmt;
use std::path::PathBuf;

/// A history that cannot be read: where, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The file, if the history came from one.
    pub path: Option<PathBuf>,
    /// The line, counted from 1, if one line is at fault.
    pub line: Option<usize>,
    /// What was found, and what to try.
    pub cause: String,
    /// Whether reading stopped at the time or memory limit, with nothing wrong in the history so far.
    pub limit_reached: bool,
}

impl Error {
    pub(super) fn new(cause: impl fmt::Display) -> Self {
        Error { path: None, line: None, cause: cause.to_string(), limit_reached: false }
    }

    pub(super) fn at(line: u32, cause: impl fmt::Display) -> Self {
        Error { line: Some(line as usize), ..Error::new(cause) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(out, "{}: ", path.display())?;
        }
        if let Some(line) = self.line {
            write!(out, "line {line}: ")?;
        }
        out.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}
