//! What the benchmarks share.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// CPU seconds used so far by this process and the children that it has waited for.
fn cpu_seconds() -> f64 {
    let usages = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(|who| getrusage(who).expect("it cannot fail"));
    usages.iter().map(|usage| (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6).sum()
}

/// What `work` returns, and the CPU seconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let before = cpu_seconds();
    (work(), cpu_seconds() - before)
}

/// One run of the `ruckus` command.
pub struct Measured {
    /// What it printed with `--json`.
    pub result: serde_json::Value,
    pub seconds: f64,
    /// The peak of its largest process.
    pub megabytes: f64,
}

pub fn measure(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Measured {
    let mut command = Command::new("time");
    command.args(["-f", "%M", env!("CARGO_BIN_EXE_ruckus")]).args(arguments).arg("--json").current_dir(folder);
    let (output, seconds) = timed(|| command.output().expect("GNU time is installed"));
    let kilobytes: f64 = String::from_utf8_lossy(&output.stderr).lines().last().unwrap().parse().unwrap();
    Measured { result: serde_json::from_slice(&output.stdout).unwrap(), seconds, megabytes: kilobytes * 1.024e-3 }
}

pub struct Arguments(pub Vec<String>);

impl Arguments {
    pub fn read() -> Self {
        Arguments(std::env::args().skip(1).filter(|argument| argument != "--bench").collect())
    }

    pub fn value(&self, option: &str) -> Option<&str> {
        self.0.iter().skip_while(|argument| *argument != option).nth(1).map(String::as_str)
    }

    /// Random unless given, so that nothing is tuned on it.
    pub fn seed(&self) -> u64 {
        self.value("--seed").map_or_else(|| fastrand::u32(..).into(), |seed| seed.parse().expect("a seed is a number"))
    }

    /// Runs the parts that are named, or else all of them.
    pub fn run_parts(&self, seed: u64, parts: &[(&str, &dyn Fn())]) {
        let is_named = |name: &str| self.0.iter().any(|argument| argument == name);
        for (name, part) in parts.iter().filter(|(name, _)| is_named(name) || !parts.iter().any(|it| is_named(it.0))) {
            println!("\n## {name}, seed {seed}\n");
            part();
        }
    }
}
