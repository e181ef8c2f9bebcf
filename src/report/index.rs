//! The page that lists several reports, for a command that was given several files.

use std::io;
use std::path::{Path, PathBuf};

use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;

use super::document::Report;
use super::folder::{DATA, PAGE, write_report};
use super::{page, text};
use crate::check::Verdict;

/// Several reports, each in a subfolder.
#[derive(Serialize, JsonSchema, Template)]
#[template(path = "index.html", config = "src/report/askama.toml")]
pub(crate) struct Index {
    pub(crate) entries: Vec<Entry>,
}

/// One file that was judged.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Entry {
    /// The file's path.
    pub(crate) name: String,
    /// Absent if the file could not be judged.
    pub(crate) verdict: Option<Verdict>,
    /// Why it is not valid.
    pub(crate) explanation: String,
    /// The subfolder with its report.
    pub(crate) folder: Option<String>,
}

impl Entry {
    fn verdict_name(&self) -> String {
        self.verdict.map_or("error".into(), |verdict| verdict.to_string())
    }
}

impl Index {
    /// Writes `report.json` and `index.html`, and returns the page's path.
    pub(crate) fn write(&self, folder: &Path) -> io::Result<PathBuf> {
        write_report(folder, &[(DATA, &Report::Index(self).into_json()), (PAGE, &page::render(self))])
    }

    /// The entries by verdict, worst first.
    fn groups(&self) -> Vec<Vec<&Entry>> {
        let with = |verdict| self.entries.iter().filter(|entry| entry.verdict == verdict).collect::<Vec<_>>();
        let verdicts = [None, Some(Verdict::Invalid), Some(Verdict::Unknown), Some(Verdict::Valid)];
        verdicts.into_iter().map(with).filter(|group| !group.is_empty()).collect()
    }
}
