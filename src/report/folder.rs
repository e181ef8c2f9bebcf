//! Output folders. Only an earlier ruckus report is ever replaced, and no file is seen half written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::document::CAMPAIGN;

pub(crate) const PAGE: &str = "index.html";
pub(crate) const CASE: &str = "case.json";
pub(crate) const HISTORY: &str = "history.jsonl";
pub(super) const DATA: &str = "report.json";
pub(super) const HISTOGRAMS: &str = "latency.hlog";
pub(super) const JUNIT: &str = "junit.xml";
pub(super) const SUMMARY: &str = "summary.md";

/// Every file but `report.json` says this near its start, so that a user's file of the same name is told from ours.
pub(super) const SIGNATURE: &str = "Written by ruckus";
const SIGNED: [&str; 4] = [PAGE, HISTOGRAMS, JUNIT, SUMMARY];

/// What a command is about to write into a folder.
#[derive(Clone, Copy)]
pub(crate) enum Contents {
    /// A campaign's report.
    Campaign,
    /// A run's report, with its case and its history.
    Replay,
    /// A comparison's report.
    Comparison,
    /// A report with nothing beside it: a check's, an index or the costs of locks.
    Report,
}

impl Contents {
    fn files(self) -> &'static [&'static str] {
        match self {
            Contents::Campaign => &[DATA, PAGE, HISTOGRAMS, JUNIT, SUMMARY],
            Contents::Replay => &[DATA, PAGE, HISTOGRAMS, CASE, HISTORY],
            Contents::Comparison => &[DATA, PAGE, SUMMARY],
            Contents::Report => &[DATA, PAGE, HISTOGRAMS],
        }
    }
}

/// Makes a folder ready for a report: `out`, or else a new `reports/NAME-N`.
///
/// An earlier ruckus report in `out` is removed, and every other file stays. It is an error, and nothing is removed,
/// if a file that is not ours is in the way or if one of the command's `inputs` would go with the earlier report.
pub(crate) fn prepare_folder(
    out: Option<&Path>,
    name: &str,
    contents: Contents,
    inputs: &[PathBuf],
) -> io::Result<PathBuf> {
    let Some(out) = out else {
        let reports = Path::new("reports");
        return Ok(reports.join(new_subfolder(reports, name)?));
    };
    create(out)?;
    let earlier = Earlier::read(out);
    let has_case = earlier.as_ref().is_some_and(Earlier::has_case);
    for name in contents.files().iter().filter(|name| !(has_case && [CASE, HISTORY].contains(name))) {
        refuse_foreign(&out.join(name))?;
    }
    let was_campaign = earlier.as_ref().is_some_and(|report| report.format == CAMPAIGN);
    let root = out.canonicalize()?;
    let subfolders = earlier.iter().flat_map(Earlier::folders).filter_map(|name| inside(&root, name));
    let subfolders: Vec<_> = subfolders.filter_map(|folder| Some((Earlier::read(&folder)?, folder))).collect();
    for input in inputs {
        let goes = |path: PathBuf| {
            subfolders.iter().any(|(_, folder)| path.starts_with(folder)) || path == root && was_campaign
        };
        if input.canonicalize().is_ok_and(goes) {
            let (input, out) = (input.display(), out.display());
            return Err(io::Error::other(format!(
                "{input} would be replaced with the report in {out}; choose another --out"
            )));
        }
    }
    for (report, folder) in subfolders {
        if report.has_case() {
            [CASE, HISTORY].iter().try_for_each(|name| remove(&folder.join(name)))?;
        }
        remove_report(&folder)?;
        // This stops at a folder where the user keeps something.
        let _ = folder.ancestors().take_while(|&folder| folder != root).try_for_each(fs::remove_dir);
    }
    // A replay overwrites its earlier report in place, so that the case never lies there without a report to claim it.
    match (contents, has_case) {
        (Contents::Replay, true) => {}
        _ => remove_report(out)?,
    }
    Ok(out.to_owned())
}

/// Creates the folder `NAME-N` in `parent`, with an N that is not taken, and returns its name.
pub(crate) fn new_subfolder(parent: &Path, name: &str) -> io::Result<String> {
    create(parent)?;
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let stem: String = name.chars().take(60).map(plain).collect();
    let stem = Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("report");
    for number in 1_u64.. {
        let name = format!("{stem}-{number}");
        match fs::create_dir(parent.join(&name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => return result.map(|()| name).map_err(at(parent)),
        }
    }
    unreachable!("no folder has that many entries")
}

/// Writes a file so that it is either as it was or complete.
pub(crate) fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let write = || {
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.write_all(contents)?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(at(path))
}

/// Writes a report's files, unless one would replace a file that is not ours. Returns the page's path.
pub(super) fn write_report(folder: &Path, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    create(folder)?;
    files.iter().try_for_each(|(name, _)| refuse_foreign(&folder.join(name)))?;
    files.iter().try_for_each(|(name, contents)| write_atomically(&folder.join(name), contents))?;
    Ok(folder.join(PAGE))
}

/// The subfolder that a report names, if it exists and really lies within the report's canonical `root`.
pub(super) fn inside(root: &Path, name: &str) -> Option<PathBuf> {
    let descends = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    root.join(name).canonicalize().ok().filter(|path| descends && path != root && path.starts_with(root))
}

/// As much of any `report.json` as says which files belong to it.
#[derive(Deserialize)]
struct Earlier {
    format: String,
    seed: Option<u64>,
    sample: Option<String>,
    #[serde(default)]
    failures: Vec<Part>,
    #[serde(default)]
    cases: Vec<Part>,
    #[serde(default)]
    entries: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    folder: Option<String>,
}

impl Earlier {
    fn read(folder: &Path) -> Option<Earlier> {
        let earlier: Earlier = serde_json::from_slice(&fs::read(folder.join(DATA)).ok()?).ok()?;
        earlier.format.starts_with("ruckus-").then_some(earlier)
    }

    /// Whether the case and history beside it are ours. Beside a check's report they are the user's.
    fn has_case(&self) -> bool {
        self.seed.is_some()
    }

    fn folders(&self) -> impl Iterator<Item = &String> {
        let parts = self.failures.iter().chain(&self.cases).chain(&self.entries);
        parts.flat_map(|part| &part.folder).chain(&self.sample)
    }
}

fn is_ours(path: &Path) -> bool {
    if path.ends_with(DATA) {
        return path.parent().and_then(Earlier::read).is_some();
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(128).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains(SIGNATURE)
}

fn refuse_foreign(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_err() || is_ours(path) {
        return Ok(());
    }
    let message = format!("{} is not part of a ruckus report; move it, or choose another folder", path.display());
    Err(io::Error::new(ErrorKind::AlreadyExists, message))
}

fn remove_report(folder: &Path) -> io::Result<()> {
    let paths = SIGNED.iter().chain([&DATA]).map(|name| folder.join(name));
    paths.filter(|path| is_ours(path)).try_for_each(|path| remove(&path))
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.map_err(at(path)),
    }
}

fn create(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder).map_err(at(folder))
}

/// Adds the path to an error.
pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
