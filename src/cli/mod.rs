//! The command line: one file per command.

mod check;
mod compare;
mod exit;
mod merge;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Judge recorded histories against a model
    Check(check::Arguments),
    /// Show what changed between two campaigns, and fail on a regression
    Compare(compare::Arguments),
    /// Combine the shards of a campaign into one report
    Merge(merge::Arguments),
}

/// Runs the `ruckus` command line.
pub fn main() -> ExitCode {
    let exit = dispatch(Arguments::parse()).unwrap_or_else(|stop| {
        eprintln!("error: {}", stop.message);
        stop.exit
    });
    exit.code().into()
}

fn dispatch(arguments: Arguments) -> Result<Exit, Stop> {
    match arguments.command {
        Command::Check(options) => check::execute(options, arguments.json),
        Command::Compare(options) => compare::execute(options, arguments.json),
        Command::Merge(options) => merge::execute(options, arguments.json),
    }
}
