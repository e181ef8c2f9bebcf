//! The command line: one file per command.

mod exit;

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
enum Command {}

/// Runs the `ruckus` command line.
pub fn main() -> ExitCode {
    let exit = dispatch(Arguments::parse()).unwrap_or_else(|stop| {
        eprintln!("error: {}", stop.message);
        stop.exit
    });
    exit.code().into()
}

fn dispatch(arguments: Arguments) -> Result<Exit, Stop> {
    match arguments.command {}
}
