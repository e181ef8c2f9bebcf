//! The command line: one file per command.

mod check;
mod compare;
mod costs;
mod exit;
mod list;
mod merge;
mod node;
mod progress;
mod replay;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::Workload;
use crate::campaign::Subject;
use exit::{Exit, Stop};

#[derive(Parser)]
#[command(version, about = "Run tokio code under faults and check the histories")]
struct Arguments {
    /// Print JSON instead of text
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the workloads, with the faults that they tolerate and their planted bugs
    List,
    /// Run a workload through many fault schedules, check every history and write a report
    Run(Box<run::Arguments>),
    /// Run saved cases again
    Replay(replay::Arguments),
    /// Judge recorded histories against a model
    Check(check::Arguments),
    /// Show what changed between two campaigns, and fail on a regression
    Compare(compare::Arguments),
    /// Measure what lock workloads cost over cluster sizes and loads
    Costs(costs::Arguments),
    /// Combine the shards of a campaign into one report
    Merge(merge::Arguments),
    /// Start one node on real sockets and files, for a cluster started by hand
    Node(node::Arguments),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// The whole `ruckus` command line, for workloads of your own.
///
/// ```no_run
/// # fn wrap<Store: ruckus::Workload>() -> std::process::ExitCode {
/// ruckus::Cli::new().with::<Store>().main()
/// # }
/// ```
#[derive(Default)]
pub struct Cli {
    subjects: Vec<Subject>,
}

impl Cli {
    /// A command line with no workload yet.
    pub fn new() -> Self {
        Cli::default()
    }

    /// Adds a workload.
    pub fn with<W: Workload>(mut self) -> Self {
        self.subjects.push(Subject::of::<W>().with_real::<W>());
        self
    }

    /// Runs the command in the process's arguments.
    pub fn main(self) -> ExitCode {
        let Arguments { json, command } = Arguments::parse();
        let exit = dispatch(command, &self.subjects, json).unwrap_or_else(|stop| {
            eprintln!("error: {}", crate::report::text::indented(&stop.message, 2).trim_start());
            if json {
                let _ = say(serde_json::json!({"verdict": "error", "reason": stop.message}));
            }
            stop.exit
        });
        exit.code().into()
    }
}

/// How this program was called, for commands that we print.
fn program() -> String {
    std::env::args_os().next().unwrap_or("ruckus".into()).to_string_lossy().into_owned()
}

/// Prints a line of results.
fn say(line: impl std::fmt::Display) -> Result<(), Stop> {
    printed(writeln!(std::io::stdout(), "{line}"))
}

/// A reader that has left, as `head` does, is no error.
fn printed(result: std::io::Result<()>) -> Result<(), Stop> {
    match result {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Stop::bench_failed(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

fn dispatch(command: Command, subjects: &[Subject], json: bool) -> Result<Exit, Stop> {
    match command {
        Command::List => list::execute(subjects, json),
        Command::Run(options) => run::execute(*options, subjects, json),
        Command::Replay(options) => replay::execute(options, subjects, json),
        Command::Node(options) => node::execute(options, subjects),
        Command::Completions { shell } => {
            let (mut script, program) = (Vec::new(), program());
            let name = program.rsplit('/').next().unwrap_or_default();
            clap_complete::generate(shell, &mut Arguments::command(), name, &mut script);
            say(String::from_utf8_lossy(&script)).map(|()| Exit::Held)
        }
        Command::Check(options) => check::execute(options, json),
        Command::Compare(options) => compare::execute(options, json),
        Command::Costs(options) => costs::execute(options, subjects, json),
        Command::Merge(options) => merge::execute(options, json),
    }
}
