//! `ruckus check`: judges recorded histories.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::Serialize;
use serde_json::Value;

use super::{Exit, Stop, printed};
use crate::check::{self, Options, Outcome, Verdict, Watch, Witness};
use crate::history::value::shorten;
use crate::history::{self, History, Keys, ReadOptions};
use crate::model::Model;
use crate::report::text::printable;
use crate::report::{Batch, Contents, RunReport};

/// The text names this many keys or witness operations; `--json` has all.
const LISTED: usize = 12;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Histories in JSON, EDN, history.txt or jepsen.log form, or Jepsen store directories; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// register, cas-register, multi-register, kv, fifo-queue, unordered-queue, mutex, lock, fenced-lock, set,
    /// counter or bank [default: inferred from the operations]
    #[arg(long)]
    model: Option<Model>,
    /// The starting value, in JSON or EDN [default: nil, or empty]
    #[arg(long, value_name = "VALUE", value_parser = history::parse_value, allow_negative_numbers = true)]
    initial: Option<Value>,
    /// Whether values are Jepsen's [key value] tuples
    #[arg(long, value_enum, default_value_t)]
    keys: Keys,
    /// What a bank's balances add up to [default: the total of the first read]
    #[arg(long, allow_negative_numbers = true)]
    total: Option<i64>,
    /// Let a bank's balances be negative
    #[arg(long)]
    allow_negative: bool,
    /// Give up on a file after this long
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    time_limit: Duration,
    /// Give up on a file before it takes more memory than this
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    memory_limit: ByteSize,
    /// How many keys to check at once [default: one for each core]
    #[arg(long)]
    jobs: Option<std::num::NonZero<usize>>,
    /// Write a report with a timeline into this folder; for several files, one each and an index
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// What became of one file.
#[derive(Serialize)]
struct Judged {
    file: String,
    #[serde(flatten)]
    result: Judgement,
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Judgement {
    Checked(Outcome),
    Unchecked(Unchecked),
}

/// A file that is bad input, or that reached a limit while it was read.
#[derive(Serialize)]
struct Unchecked {
    model: Option<String>,
    verdict: &'static str,
    operations: usize,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

pub(super) fn execute(arguments: Arguments, json: bool) -> Result<Exit, Stop> {
    let mut exits = Vec::new();
    let mut reports = arguments.out.as_deref().map(|out| Batch::new(out, &arguments.files, Contents::Report));
    for path in &arguments.files {
        let result = judge(path, &arguments);
        let report = reports.as_mut().map_or(Ok(None), |reports| report(reports, path, &result))?;
        let result = result.map_or_else(Judgement::Unchecked, |(_, outcome)| Judgement::Checked(outcome));
        let judged = Judged { file: path.display().to_string(), result, report };
        exits.push(judged.exit());
        printed(judged.print(json))?;
    }
    if !json && exits.len() > 1 {
        let count = |exit| exits.iter().filter(|&&other| other == exit).count();
        let [valid, invalid, unknown, errors] =
            [Exit::Held, Exit::Violation, Exit::Undecided, Exit::BadInput].map(count);
        printed(writeln!(io::stdout(), "\n{valid} valid, {invalid} invalid, {unknown} unknown, {errors} in error"))?;
    }
    if let Some(index) = reports.map_or(Ok(None), Batch::finish).map_err(Stop::bad_input)?.filter(|_| !json) {
        printed(writeln!(io::stdout(), "report: {}", printable(&index.to_string_lossy())))?;
    }
    Ok(exits.into_iter().max().unwrap_or(Exit::Held))
}

/// Returns the path of the file's page, if it has one.
fn report(
    reports: &mut Batch,
    path: &Path,
    result: &Result<(History, Outcome), Unchecked>,
) -> Result<Option<String>, Stop> {
    match result {
        Ok((history, outcome)) => {
            let report = RunReport::of(path.display().to_string(), history, outcome);
            Ok(Some(reports.add(path, &report).map_err(Stop::bad_input)?.display().to_string()))
        }
        Err(unchecked) => {
            reports.skip(path, (unchecked.verdict == "unknown").then_some(Verdict::Unknown), &unchecked.reason);
            Ok(None)
        }
    }
}

fn judge(path: &Path, arguments: &Arguments) -> Result<(History, Outcome), Unchecked> {
    let (time_limit, memory_limit) = (Some(arguments.time_limit), Some(arguments.memory_limit.as_u64()));
    let progress: Option<fn(&str)> = Some(|how_far| eprintln!("{how_far}"));
    let watch = Watch::new(time_limit, memory_limit, progress);
    let unchecked = |model: Option<&Model>, operations, line: Option<usize>, cause: String| {
        let file = History::file_in(path).unwrap_or_else(|_| path.to_owned());
        let place = line.map(|line| format!(": line {line}")).unwrap_or_default();
        let reason = format!("{}{place}: {cause}", file.display());
        Unchecked { model: model.map(ToString::to_string), verdict: "error", operations, reason, line }
    };

    let reading = ReadOptions { keys: arguments.keys, time_limit, memory_limit, progress };
    let history = if path == "-" {
        History::from_reader(io::stdin().lock(), &reading)
    } else {
        History::read_with(path, &reading)
    };
    let history = history.map_err(|error| Unchecked {
        verdict: if error.limit_reached { "unknown" } else { "error" },
        ..unchecked(arguments.model.as_ref(), 0, error.line, error.cause)
    })?;
    let refused = |model, error: check::Error| unchecked(model, history.operations().len(), error.line, error.cause);

    let model = match arguments.model.clone().map_or_else(|| Model::infer(&history), Ok) {
        Err(error) if error.line.is_none() && history.counts().values().all(|counts| counts.ok == 0) => {
            let nothing = check::Error { cause: check::NOTHING_SUCCEEDED.to_owned(), ..error };
            return Err(Unchecked { verdict: "unknown", ..refused(None, nothing) });
        }
        model => model.map_err(|error| refused(None, error))?,
    };
    let options = Options {
        initial: arguments.initial.clone(),
        total: arguments.total,
        allow_negative: arguments.allow_negative,
        threads: arguments.jobs.map_or(0, usize::from),
        ..Options::default()
    };
    let mut outcome =
        check::check_within(&history, &model, &options, &watch).map_err(|error| refused(Some(&model), error))?;
    if arguments.model.is_none() {
        let stricter = if model.name() == "mutex" { "; --model lock also checks owners and tokens" } else { "" };
        outcome.notes.insert(0, format!("the {model} model was inferred from the operations{stricter}"));
    }
    if path.is_dir() {
        outcome.notes.extend(History::file_in(path).map(|file| format!("lines are those of {}", file.display())));
    }
    Ok((history, outcome))
}

impl Judged {
    fn exit(&self) -> Exit {
        match &self.result {
            Judgement::Checked(Outcome { verdict: Verdict::Valid, .. }) => Exit::Held,
            Judgement::Checked(Outcome { verdict: Verdict::Invalid, .. }) => Exit::Violation,
            Judgement::Unchecked(Unchecked { verdict: "error", .. }) => Exit::BadInput,
            _ => Exit::Undecided,
        }
    }

    fn print(&self, json: bool) -> io::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        match &self.result {
            _ if json => writeln!(out, "{}", serde_json::to_string(self)?)?,
            Judgement::Checked(outcome) => write_outcome(&mut out, &self.file, outcome)?,
            Judgement::Unchecked(Unchecked { verdict: "error", reason, .. }) => {
                eprintln!("error: {}", printable(reason))
            }
            Judgement::Unchecked(Unchecked { reason, .. }) => {
                writeln!(out, "{}: unknown\n  {}", printable(&self.file), printable(reason))?;
            }
        }
        if let Some(report) = self.report.as_ref().filter(|_| !json) {
            writeln!(out, "  report: {}", printable(report))?;
        }
        out.flush()
    }
}

fn write_outcome(out: &mut impl Write, file: &str, outcome: &Outcome) -> io::Result<()> {
    let Outcome { verdict, model, operations, .. } = outcome;
    let plural = if *operations == 1 { "" } else { "s" };
    writeln!(out, "{}: {verdict} ({model}, {operations} operation{plural})", printable(file))?;
    if let Some(reason) = &outcome.reason {
        writeln!(out, "  {reason}")?;
    }
    if let Some(witness) = &outcome.witness {
        write_witness(out, witness)?;
    }
    for (label, keys) in [("failing", &outcome.failing_keys), ("undecided", &outcome.undecided_keys)] {
        let mut names: Vec<_> = keys.iter().take(LISTED).map(|key| shorten(&key.to_string())).collect();
        names.extend((keys.len() > LISTED).then(|| format!("and {} more", keys.len() - LISTED)));
        if !names.is_empty() {
            writeln!(out, "  {label} keys: {}", names.join(", "))?;
        }
    }
    for (f, counts) in &outcome.counts {
        writeln!(out, "  {}: {} ok, {} fail, {} info", shorten(f), counts.ok, counts.fail, counts.info)?;
    }
    outcome.notes.iter().try_for_each(|note| writeln!(out, "  note: {}", printable(note)))
}

fn write_witness(out: &mut impl Write, witness: &Witness) -> io::Result<()> {
    writeln!(out, "  {}", witness.explanation)?;
    let earlier = witness.operations.len().saturating_sub(LISTED);
    if earlier > 0 {
        writeln!(out, "    {earlier} earlier operations, which --json lists, and then:")?;
    }
    let rows = witness.operations[earlier..].iter().map(|operation| {
        let lines = match (operation.invoke_line, operation.line) {
            (first, last) if first == last => format!("line {last}"),
            (first, last) => format!("lines {first}-{last}"),
        };
        let key = operation.key.as_ref().map(|key| format!("key {}  ", shorten(&key.to_string()))).unwrap_or_default();
        let call = format!(
            "{:4}  {key}{} {}",
            operation.outcome,
            shorten(&operation.f),
            shorten(&operation.value.to_string())
        );
        [lines, format!("process {}", operation.process), call]
    });
    let rows: Vec<_> = rows.collect();
    let [first, second] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter().try_for_each(|[lines, process, call]| writeln!(out, "    {lines:first$}  {process:second$}  {call}"))
}
