//! The page that lists several reports, for a command that was given several files.

use std::io;
use std::path::{Path, PathBuf};

use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;

use super::document::Report;
use super::folder::{Contents, DATA, PAGE, new_subfolder, prepare_folder, write_report};
use super::{RunReport, page, text};
use crate::check::Verdict;

/// The reports of the files that a command was given: one straight in `out`, or several in subfolders under an index.
pub(crate) struct Batch<'a> {
    out: &'a Path,
    files: &'a [PathBuf],
    contents: Contents,
    /// An earlier report stays until there is something to replace it, so that a mistyped file name loses nothing.
    prepared: bool,
    index: Index,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(out: &'a Path, files: &'a [PathBuf], contents: Contents) -> Self {
        Batch { out, files, contents, prepared: false, index: Index { entries: Vec::new() } }
    }

    /// Writes a file's report, and returns the page's path.
    pub(crate) fn add(&mut self, file: &Path, report: &RunReport) -> io::Result<PathBuf> {
        let (name, description) = (file.file_stem().unwrap_or_default().to_string_lossy(), &report.description);
        report.write(self.folder_for(file, &name, description.verdict, &description.explanation)?)
    }

    /// Lists a file, and returns the folder for its report.
    pub(crate) fn folder_for(
        &mut self,
        file: &Path,
        name: &str,
        verdict: Verdict,
        reason: &str,
    ) -> io::Result<PathBuf> {
        if !self.prepared {
            prepare_folder(Some(self.out), "", self.contents, self.files)?;
            self.prepared = true;
        }
        if self.files.len() == 1 {
            return Ok(self.out.to_owned());
        }
        let folder = new_subfolder(self.out, name)?;
        self.list(file, Some(verdict), reason, Some(folder.clone()));
        Ok(self.out.join(folder))
    }

    /// Lists a file that has no report, and why.
    pub(crate) fn skip(&mut self, file: &Path, verdict: Option<Verdict>, reason: &str) {
        self.list(file, verdict, reason, None);
    }

    /// Writes the index if there is a need for one, and returns its path.
    pub(crate) fn finish(self) -> io::Result<Option<PathBuf>> {
        (self.prepared && self.files.len() > 1).then(|| self.index.write(self.out)).transpose()
    }

    fn list(&mut self, file: &Path, verdict: Option<Verdict>, explanation: &str, folder: Option<String>) {
        let name = file.display().to_string();
        self.index.entries.push(Entry { name, verdict, explanation: explanation.to_owned(), folder });
    }
}

/// Several reports, each in a subfolder.
#[derive(Serialize, JsonSchema, Template)]
#[template(path = "index.html", config = "src/report/askama.toml")]
pub(super) struct Index {
    pub(crate) entries: Vec<Entry>,
}

/// One file that was judged.
#[derive(Serialize, JsonSchema)]
pub(super) struct Entry {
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
