//! `ruckus replay`: saved cases, run again.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Exit, Stop, program, say};
use crate::campaign::{Replayed, Runner, Subject, find_cases, load_case, replay};
use crate::report::text::{indented, printable, replay_command};
use crate::report::{CASE, Contents, Entry, Index, new_subfolder, prepare_folder};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Case files, or folders that hold them
    #[arg(required = true, value_name = "CASE_OR_DIR")]
    cases: Vec<PathBuf>,
    /// Write a report here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Switch on this planted bug, or none, instead of the case's
    #[arg(long, value_name = "NAME")]
    bug: Option<String>,
    /// Show the history with the nodes' log lines
    #[arg(long)]
    logs: bool,
    /// Show the history with every message
    #[arg(long)]
    messages: bool,
}

pub(super) fn execute(arguments: Arguments, subjects: &[Subject], json: bool) -> Result<Exit, Stop> {
    let mut cases: Vec<(PathBuf, Option<Stop>)> = Vec::new();
    for path in &arguments.cases {
        match find_cases(path) {
            Ok(found) if found.is_empty() => {
                cases
                    .push((path.clone(), Some(Stop::bad_input(format!("{}: there is no case in it", path.display())))));
            }
            Ok(found) => cases.extend(found.into_iter().map(|path| (path, None))),
            Err(error) => cases.push((path.clone(), Some(error.into()))),
        }
    }
    let (paths, is_single): (Vec<_>, _) = (cases.iter().map(|(path, _)| path.clone()).collect(), cases.len() == 1);
    let contents = if is_single { Contents::Replay } else { Contents::Report };
    // An earlier report stays until there is something to replace it, so that a mistyped name loses nothing.
    let mut prepared = None;
    let (mut exit, mut entries) = (Exit::Held, Vec::new());
    for (path, missing) in cases {
        let mut entry =
            Entry { name: path.display().to_string(), verdict: None, explanation: String::new(), folder: None };
        let judged = missing.map_or_else(|| run_case(&path, &arguments, subjects), Err).and_then(|replayed| {
            if let (Some(out), None) = (&arguments.out, &prepared) {
                prepared = Some(prepare_folder(Some(out), "replay", contents, &paths).map_err(Stop::bad_input)?);
            }
            let page = prepared.as_deref().map(|out| write(out, is_single, &replayed, &mut entry)).transpose()?;
            Ok((replayed, page))
        });
        exit = exit.max(match judged {
            Ok((replayed, page)) => {
                print(&entry.name, &replayed, page, &arguments, json)?;
                (entry.verdict, entry.explanation) =
                    (Some(replayed.judgement.verdict()), replayed.judgement.explanation().into());
                Exit::from(replayed.judgement.verdict())
            }
            Err(stop) => {
                match json {
                    true => say(json!({"case": entry.name, "verdict": "error", "reason": stop.message}))?,
                    false => eprintln!("error: {}", indented(&stop.message, 2).trim()),
                }
                entry.explanation = stop.message;
                stop.exit
            }
        });
        entries.push(entry);
    }
    if let Some(out) = prepared.filter(|_| !is_single) {
        Index { entries }.write(&out).map_err(Stop::bench_failed)?;
    }
    Ok(exit)
}

fn run_case(path: &Path, arguments: &Arguments, subjects: &[Subject]) -> Result<Replayed, Stop> {
    let mut case = load_case(path)?;
    if let Some(bug) = &arguments.bug {
        case.bug = Some(bug.clone()).filter(|bug| bug != "none");
    }
    let replayed = Subject::named(subjects, &case.workload)
        .and_then(|subject| replay(&mut Runner::start(subject)?, &subject.spec, &case));
    replayed
        .map_err(Stop::from)
        .map_err(|stop| Stop { message: format!("{}: {}", path.display(), stop.message), ..stop })
}

/// Returns the page's path.
fn write(out: &Path, is_single: bool, replayed: &Replayed, entry: &mut Entry) -> Result<PathBuf, Stop> {
    if !is_single {
        entry.folder = Some(new_subfolder(out, &replayed.case.workload).map_err(Stop::bench_failed)?);
    }
    let folder = entry.folder.as_ref().map_or(out.to_owned(), |name| out.join(name));
    Ok(replayed.write(&folder, replay_command(&program(), &folder.join(CASE)))?)
}

fn print(
    name: &str,
    replayed: &Replayed,
    page: Option<PathBuf>,
    arguments: &Arguments,
    json: bool,
) -> Result<(), Stop> {
    let (judgement, digest) = (&replayed.judgement, replayed.digest);
    let happenings =
        (arguments.logs || arguments.messages).then(|| replayed.happenings(arguments.logs, arguments.messages));
    let explanation = Some(judgement.explanation()).filter(|text| !text.is_empty());
    if json {
        let mut line = json!({
            "case": name, "verdict": judgement.verdict(), "digest": digest, "kind": judgement.kind(),
            "explanation": explanation, "digest_differs": replayed.is_stale, "notes": replayed.notes,
            "report": page.map(|page| page.display().to_string()), "events": happenings,
        });
        line.as_object_mut().expect("made above").retain(|_, value| !value.is_null());
        return say(line);
    }
    let kind = judgement.kind().map(|kind| format!(" ({kind})")).unwrap_or_default();
    say(printable(&format!("{name}: {}{kind}, digest {digest}", judgement.verdict())))?;
    let mut lines =
        happenings.unwrap_or_else(|| if explanation.is_some() { replayed.story.clone() } else { Vec::new() });
    lines.extend(explanation.map(str::to_owned));
    lines.extend(replayed.notes.iter().cloned());
    lines.extend(page.map(|page| format!("report: {}", page.display())));
    lines.iter().try_for_each(|line| say(indented(line, 2).trim_end()))
}
