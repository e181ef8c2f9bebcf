//! `ruckus replay`: saved cases, run again.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Exit, Stop, program, say};
use crate::campaign::{Replayed, Runner, Subject, find_cases, load_case, replay};
use crate::report::text::{indented, printable, replay_command};
use crate::report::{Batch, CASE, Contents};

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
    let paths: Vec<_> = cases.iter().map(|(path, _)| path.clone()).collect();
    let contents = if paths.len() == 1 { Contents::Replay } else { Contents::Report };
    let mut reports = arguments.out.as_deref().map(|out| Batch::new(out, &paths, contents));
    let mut exit = Exit::Held;
    for (path, missing) in cases {
        let name = path.display().to_string();
        let judged = missing.map_or_else(|| run_case(&path, &arguments, subjects), Err).and_then(|replayed| {
            let page = reports.as_mut().map(|reports| write(reports, &path, &replayed)).transpose()?;
            Ok((replayed, page))
        });
        exit = exit.max(match judged {
            Ok((replayed, page)) => {
                print(&name, &replayed, page, &arguments, json)?;
                Exit::from(replayed.judgement.verdict())
            }
            Err(stop) => {
                match json {
                    true => say(json!({"case": name, "verdict": "error", "reason": stop.message}))?,
                    false => eprintln!("error: {}", indented(&stop.message, 2).trim()),
                }
                reports.iter_mut().for_each(|reports| reports.skip(&path, None, &stop.message));
                stop.exit
            }
        });
    }
    reports.map(Batch::finish).transpose().map_err(Stop::bench_failed)?;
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
fn write(reports: &mut Batch, path: &Path, replayed: &Replayed) -> Result<PathBuf, Stop> {
    let (name, judgement) = (&replayed.case.workload, &replayed.judgement);
    let folder =
        reports.folder_for(path, name, judgement.verdict(), judgement.explanation()).map_err(Stop::bad_input)?;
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
