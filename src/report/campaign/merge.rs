//! The shards of a campaign, put together as if one machine had run them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{CampaignReport, CaseResult, Ending, Failure, Settings, Shard};
use crate::check::Verdict;
use crate::report::folder::{CASE, HISTORY, at, inside, new_subfolder, write_atomically};
use crate::report::{RunReport, text};

/// Shards that were read and found to make up one whole campaign. Nothing is written until all of them are.
pub(crate) struct Merger {
    report: CampaignReport,
    /// The runs that the report links to, by the name that it has for each until they are written.
    runs: BTreeMap<String, SavedRun>,
}

struct SavedRun {
    report: RunReport,
    files: Vec<(&'static str, Vec<u8>)>,
}

impl Merger {
    /// The error says which shard is unreadable, missing, repeated or from another campaign.
    pub(crate) fn read(folders: &[PathBuf]) -> Result<Merger, String> {
        let read = |folder| Ok((PathBuf::as_path(folder), CampaignReport::read(folder)?));
        let mut shards = folders.iter().map(read).collect::<Result<Vec<_>, String>>()?;
        check_whole(&shards)?;
        shards.sort_by_key(|(_, report)| report.settings.shard.map(|shard| shard.index));

        // Each link becomes `SHARD/FOLDER`, so that it still says where its run is after the sum.
        let mut sources = BTreeMap::new();
        for (number, (root, report)) in shards.iter_mut().enumerate() {
            for folder in links(report) {
                let link = format!("{number}/{folder}");
                sources.insert(link.clone(), (*root, std::mem::replace(folder, link)));
            }
        }
        let mut report = sum(shards.into_iter().map(|(_, report)| report));
        let load = |link: &mut String| Ok((link.clone(), SavedRun::read(sources[link].0, &sources[link].1)?));
        let runs = links(&mut report).map(load).collect::<Result<_, String>>()?;
        Ok(Merger { report, runs })
    }

    /// Writes the report and its runs. Replay commands are made anew for `program`, since the cases have moved.
    pub(crate) fn write(self, out: &Path, program: &str) -> io::Result<CampaignReport> {
        let Merger { mut report, runs } = self;
        let mut names = BTreeMap::new();
        for link in links(&mut report) {
            if let Entry::Vacant(entry) = names.entry(link.clone()) {
                entry.insert(runs[link].write(out, program)?);
            }
            *link = names[link].clone();
        }
        for failure in &mut report.failures {
            failure.replay = text::replay_command(program, &out.join(&failure.folder).join(CASE));
        }
        report.write(out)?;
        Ok(report)
    }
}

impl SavedRun {
    fn read(root: &Path, name: &str) -> Result<SavedRun, String> {
        let folder = root.canonicalize().ok().and_then(|root| inside(&root, name)).ok_or_else(|| {
            format!("{}: its report needs the subfolder {name:?}; copy the shard's whole folder", root.display())
        })?;
        let mut files = Vec::new();
        for name in [CASE, HISTORY] {
            let path = folder.join(name);
            // A link could lead out of the shard, and its target into a published artifact.
            if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
                files.push((name, fs::read(&path).map_err(|error| at(&path)(error).to_string())?));
            }
        }
        Ok(SavedRun { report: RunReport::read(&folder)?, files })
    }

    /// Returns the name of the new subfolder.
    fn write(&self, out: &Path, program: &str) -> io::Result<String> {
        let mut report = self.report.clone();
        let name = new_subfolder(out, report.description.kind.as_deref().unwrap_or("sample"))?;
        let folder = out.join(&name);
        self.files.iter().try_for_each(|(file, contents)| write_atomically(&folder.join(file), contents))?;
        if let Some(replay) = &mut report.description.replay {
            *replay = text::replay_command(program, &folder.join(CASE));
        }
        report.write(&folder)?;
        Ok(name)
    }
}

fn links(report: &mut CampaignReport) -> impl Iterator<Item = &mut String> {
    let failures = report.failures.iter_mut().map(|failure| &mut failure.folder);
    failures.chain(report.cases.iter_mut().flat_map(|case| &mut case.folder)).chain(&mut report.sample)
}

fn check_whole(shards: &[(&Path, CampaignReport)]) -> Result<(), String> {
    let (first_folder, first) = shards.first().ok_or("there is nothing to merge")?;
    let mut seen = BTreeMap::new();
    let mut total = None;
    for (folder, report) in shards {
        let (first_folder, folder) = (first_folder.display(), folder.display());
        let shard = report.settings.shard.filter(|shard| (1..=shard.count).contains(&shard.index));
        let shard = shard.ok_or_else(|| format!("{folder} is not a shard; run each with --shard I/N"))?;
        let count = *total.get_or_insert(shard.count);
        let counts = (count != shard.count).then(|| format!("shards: {count} against {}", shard.count));
        if let Some(differences) = first.settings.differences(&report.settings, &["shard"]).or(counts) {
            return Err(format!(
                "{first_folder} and {folder} are not shards of one campaign ({differences}); \
                 give every shard the same options and the same --seed"
            ));
        }
        if let Some(earlier) = seen.insert(shard.index, folder.to_string()) {
            return Err(format!("shard {shard} is repeated: it is in {earlier} and in {folder}"));
        }
    }
    let count = total.unwrap_or(0);
    let missing = (1..=count).filter(|index| !seen.contains_key(index)).take(20);
    let missing: Vec<_> = missing.map(|index| Shard { index, count }.to_string()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(format!("only {} of {count} shards were given; missing: {}", seen.len(), missing.join(", ")))
}

fn sum(shards: impl Iterator<Item = CampaignReport>) -> CampaignReport {
    let mut whole = CampaignReport::new(Settings::default());
    let mut failures = BTreeMap::<_, Failure>::new();
    let mut cases = BTreeMap::<_, CaseResult>::new();
    let (mut doubt, mut breakage) = (None, None);
    for shard in shards {
        // That an operation never succeeded in one shard says nothing: it is asked again of the whole.
        if shard.ending == Ending::BenchFailed {
            breakage = breakage.or(shard.reason);
        } else if shard.verdict == Verdict::Unknown && shard.reason != shard.tally.doubt() {
            doubt = doubt.or(shard.reason);
        }
        whole.settings = Settings { shard: None, ..shard.settings };
        whole.ending = whole.ending.max(shard.ending);
        whole.wall_seconds = whole.wall_seconds.max(shard.wall_seconds);
        whole.tally.merge(&shard.tally);
        whole.notes.extend(shard.notes);
        whole.sample = whole.sample.or(shard.sample);
        for mut failure in shard.failures {
            let key = (failure.kind.clone(), failure.cause.clone());
            if let Some(other) = failures.remove(&key) {
                let runs = other.runs.saturating_add(failure.runs);
                failure = Failure { runs, ..std::cmp::min_by_key(other, failure, |it| it.first_run) };
            }
            failures.insert(key, failure);
        }
        for case in shard.cases {
            if cases
                .get(&case.case)
                .is_none_or(|kept| kept.verdict != Verdict::Invalid && case.verdict != Verdict::Valid)
            {
                cases.insert(case.case.clone(), case);
            }
        }
    }
    let mut said = std::collections::BTreeSet::new();
    whole.notes.retain(|note| said.insert(note.clone()));
    whole.failures = failures.into_values().collect();
    whole.failures.sort_by_key(|failure| failure.first_run);
    whole.cases = cases.into_values().collect();
    whole.judge(breakage.or(doubt));
    whole
}
