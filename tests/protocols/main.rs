//! The bundled workloads, through the `ruckus` executable: what they cost, what they survive, and their planted bugs.
#![cfg(feature = "sim")]

mod bugs;
mod command;
mod costs;
mod faults;

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

struct Ran {
    output: Output,
    /// Where it ran and wrote its report.
    folder: TempDir,
}

impl Ran {
    fn text(&self) -> String {
        [&self.output.stdout, &self.output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat()
    }

    #[track_caller]
    fn exited(self, code: i32) -> Self {
        assert_eq!(self.output.status.code(), Some(code), "{}", self.text());
        self
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.output.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.text()))
    }

    /// A file under `--out out`.
    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join("out").join(name)).unwrap()
    }

    fn report(&self) -> Value {
        serde_json::from_str(&self.read("report.json")).unwrap()
    }
}

/// Runs `ruckus` in a new folder, with arguments as a shell would split them.
fn ruckus(arguments: &str) -> Ran {
    let (folder, arguments) = (TempDir::new().unwrap(), shlex::split(arguments).unwrap());
    Ran {
        output: Command::new(env!("CARGO_BIN_EXE_ruckus")).current_dir(&folder).args(arguments).output().unwrap(),
        folder,
    }
}

fn campaign(arguments: &str) -> Ran {
    ruckus(&format!("run {arguments} --seed 1 --out out --json"))
}

/// The completions in a campaign's one run.
fn completions(ran: &Ran) -> Vec<Value> {
    let history = ran.read(&format!("{}/history.jsonl", ran.report()["sample"].as_str().unwrap()));
    let events = history.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|event| event["type"] != "invoke" && event["process"] != "nemesis").collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}
