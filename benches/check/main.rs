//! The checker's speed. `cargo bench --bench check -- [PART...] [--seed N]` runs these parts, or all of them:
//!
//! - `peer`: checking alone, beside porcupine-rs, and the whole process on the same histories
//! - `models`: the whole process on every model, tiny and huge, valid and invalid
//! - `formats`: reading each format, and checking events that are already in memory
//! - `hard`: shapes that strain the search
//!
//! Times are CPU times, of all threads and the kernel together. Peak memory comes from GNU `time`.

#[path = "../../tests/checker/generate.rs"]
mod generate;
mod peer;
#[path = "../support/mod.rs"]
mod support;

use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use generate::Values::{Drifting, Few, Unique};
use generate::{Shape, Values, events, simulate, spoil};
use nix::sys::resource::{Resource, setrlimit};
use ruckus::check::{Options, Verdict, check};
use ruckus::history::{Event, History, write_jsonl};
use support::{Arguments, measure, timed};

const PEER_SECONDS: u64 = 10;
/// A few seconds of search.
const HARD_STEPS: u64 = 30_000_000;

const fn shape(
    model: &'static str,
    operations: usize,
    clients: u64,
    timeouts: f64,
    values: Values,
    keys: usize,
) -> Shape {
    Shape { model, operations, clients, timeouts, values, keys }
}

const BESIDE_PEER: [Shape; 13] = [
    shape("register", 100_000, 10, 0.0, Unique, 0),
    shape("register", 10_000, 50, 0.0, Unique, 0),
    shape("register", 10_000, 10, 0.02, Unique, 0),
    shape("cas-register", 100_000, 5, 0.0, Drifting, 0),
    shape("cas-register", 10_000, 20, 0.0, Drifting, 0),
    shape("cas-register", 2000, 5, 0.02, Drifting, 0),
    shape("cas-register", 10_000, 10, 0.05, Drifting, 0),
    shape("kv", 20_000, 20, 0.0, Unique, 10),
    shape("kv", 20_000, 50, 0.01, Unique, 10),
    shape("mutex", 100_000, 10, 0.0, Unique, 0),
    shape("mutex", 10_000, 20, 0.02, Unique, 0),
    shape("fifo-queue", 10_000, 5, 0.0, Unique, 0),
    shape("fifo-queue", 10_000, 20, 0.01, Unique, 0),
];

const EVERY_MODEL: [Shape; 12] = [
    shape("register", 0, 10, 0.01, Unique, 0),
    shape("cas-register", 0, 10, 0.01, Drifting, 0),
    shape("multi-register", 0, 5, 0.01, Drifting, 0),
    shape("kv", 0, 20, 0.01, Unique, 10),
    shape("fifo-queue", 0, 10, 0.01, Unique, 0),
    shape("unordered-queue", 0, 10, 0.01, Unique, 0),
    shape("mutex", 0, 10, 0.01, Unique, 0),
    shape("lock", 0, 10, 0.0, Unique, 0),
    shape("fenced-lock", 0, 10, 0.01, Unique, 0),
    shape("set", 0, 10, 0.01, Unique, 0),
    shape("counter", 0, 10, 0.01, Unique, 0),
    shape("bank", 0, 10, 0.01, Unique, 0),
];

const HARD: [Shape; 20] = [
    shape("cas-register", 10_000, 50, 0.0, Drifting, 0),
    shape("cas-register", 10_000, 100, 0.02, Drifting, 0),
    shape("cas-register", 10_000, 200, 0.0, Drifting, 0),
    shape("cas-register", 10_000, 30, 0.2, Drifting, 0),
    shape("cas-register", 10_000, 5, 0.3, Drifting, 0),
    shape("cas-register", 10_000, 50, 0.1, Few(5), 0),
    shape("cas-register", 10_000, 20, 0.05, Few(30), 0),
    shape("cas-register", 10_000, 50, 0.02, Few(1000), 0),
    shape("cas-register", 100_000, 50, 0.1, Few(5), 100),
    shape("register", 10_000, 50, 0.02, Few(20), 0),
    shape("register", 10_000, 100, 0.02, Few(1000), 0),
    shape("multi-register", 10_000, 10, 0.05, Few(5), 0),
    shape("multi-register", 10_000, 20, 0.01, Unique, 0),
    shape("multi-register", 10_000, 20, 0.01, Drifting, 0),
    shape("kv", 10_000, 10, 0.02, Few(5), 0),
    shape("kv", 10_000, 30, 0.02, Few(100), 0),
    shape("unordered-queue", 10_000, 10, 0.02, Few(5), 0),
    shape("fifo-queue", 200, 5, 0.02, Few(5), 0),
    shape("fifo-queue", 10_000, 5, 0.0, Few(5), 0),
    shape("fifo-queue", 10_000, 10, 0.01, Few(1000), 0),
];

struct Bench {
    folder: tempfile::TempDir,
    seed: u64,
}

fn main() {
    let arguments = Arguments::read();
    if let [flag, model, file] = &arguments.0[..]
        && flag == "--as-peer"
    {
        setrlimit(Resource::RLIMIT_CPU, PEER_SECONDS, PEER_SECONDS).unwrap();
        let check = peer::prepare(model, &History::read(file).unwrap());
        let (valid, seconds) = fastest(&check);
        return println!("{valid} {seconds}");
    }
    let bench = Bench { folder: tempfile::tempdir().unwrap(), seed: arguments.seed() };
    arguments.run_parts(
        bench.seed,
        &[
            ("peer", &|| bench.peer()),
            ("models", &|| bench.models()),
            ("formats", &|| bench.formats()),
            ("hard", &|| bench.hard()),
        ],
    );
}

/// The best of as many runs as fit in a tenth of a second.
fn fastest<T>(work: &dyn Fn() -> T) -> (T, f64) {
    let (mut total, mut best) = (0.0, f64::MAX);
    loop {
        let (result, seconds) = timed(|| black_box(work()));
        (total, best) = (total + seconds, best.min(seconds));
        if total > 0.1 {
            return (result, best);
        }
    }
}

/// One run of `ruckus check`.
struct Run {
    verdict: String,
    seconds: f64,
    megabytes: f64,
}

impl Run {
    /// The best of `runs`.
    fn of(file: &Path, model: &str, runs: usize) -> Run {
        let once = |_| {
            let run = measure(".".as_ref(), ["check", "--time-limit", "1h", "--model", model, file.to_str().unwrap()]);
            let verdict = run.result["verdict"].as_str().unwrap().to_owned();
            Run { verdict, seconds: run.seconds, megabytes: run.megabytes }
        };
        (0..runs).map(once).min_by(|one, other| one.seconds.total_cmp(&other.seconds)).unwrap()
    }

    fn expect(self, valid: bool) -> Run {
        assert_eq!(self.verdict, if valid { "valid" } else { "invalid" });
        self
    }
}

fn label(shape: &Shape) -> String {
    format!("{} | {} | {} | {}%", shape.model, shape.operations, shape.clients, shape.timeouts * 100.0)
}

fn header(columns: &str) {
    println!("| {columns} |\n{}|", "|---".repeat(columns.split('|').count()));
}

impl Bench {
    fn events(&self, shape: &Shape) -> Vec<Event> {
        events(&simulate(shape, &mut Rng::with_seed(self.seed)))
    }

    /// Measures a valid history in a file, and then the same with a violation.
    fn valid_and_invalid<T>(&self, shape: &Shape, mut measure: impl FnMut(&Path, bool) -> T) -> [T; 2] {
        let mut calls = simulate(shape, &mut Rng::with_seed(self.seed));
        [true, false].map(|valid| {
            assert!(valid || spoil(shape.model, &mut calls), "no place for a violation: try another seed");
            measure(&self.file(&events(&calls)), valid)
        })
    }

    fn file(&self, events: &[Event]) -> PathBuf {
        let path = self.folder.path().join("history.jsonl");
        write_jsonl(events, File::create(&path).unwrap()).unwrap();
        path
    }

    fn peer(&self) {
        header(
            "Model | Operations | Clients | Timeouts | Verdict | Process, ms | MB | Check, ms | porcupine-rs, ms | Ratio",
        );
        let mut ratios = Vec::new();
        for shape in &BESIDE_PEER {
            self.valid_and_invalid(shape, |file, valid| {
                let Run { verdict, seconds, megabytes } = Run::of(file, shape.model, 3).expect(valid);
                let (ours, theirs) = race(shape.model, file);
                let peer = theirs
                    .map_or("undecided | ".to_owned(), |theirs| format!("{:.1} | {:.0}", theirs * 1e3, theirs / ours));
                println!(
                    "| {} | {verdict} | {:.0} | {megabytes:.0} | {:.2} | {peer} |",
                    label(shape),
                    seconds * 1e3,
                    ours * 1e3
                );
                ratios.extend(theirs.filter(|&theirs| theirs >= 1e-3).map(|theirs| theirs / ours));
            });
        }
        println!();
        header("Histories | Check, ms | porcupine-rs, ms | Over 1 ms for it | Mean ratio on those | Lowest");
        let summary = |ratios: &[f64]| {
            let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            format!("{} | {mean:.0} | {:.1}", ratios.len(), ratios.iter().copied().fold(f64::MAX, f64::min))
        };
        println!("| generated | | | {} |", summary(&ratios));
        for (name, model) in [("etcd", "cas-register"), ("kv", "kv")] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/histories");
            let folder = std::env::var_os("RUCKUS_HISTORIES").map_or(folder, PathBuf::from).join(name);
            let Ok(files) = folder.read_dir() else {
                println!("| {name}: skipped, as {} is absent |", folder.display());
                continue;
            };
            let times: Vec<_> = files.map(|file| race(model, &file.unwrap().path())).collect();
            let decided = || times.iter().filter_map(|&(ours, theirs)| Some((ours, theirs?)));
            let counted: Vec<_> =
                decided().filter(|&(_, theirs)| theirs >= 1e-3).map(|(ours, theirs)| theirs / ours).collect();
            let (ours, theirs) =
                decided().fold((0.0, 0.0), |sum, (ours, theirs)| (sum.0 + ours * 1e3, sum.1 + theirs * 1e3));
            let losses = decided().filter(|(ours, theirs)| ours > theirs).count();
            let what = format!("{name}: {} files, {} decided by both, {losses} slower", times.len(), decided().count());
            println!("| {what} | {ours:.2} | {theirs:.0} | {} |", summary(&counted));
            ratios.extend(counted);
        }
        println!("| all | | | {} |", summary(&ratios));
    }

    fn models(&self) {
        header("Model | 20 operations, ms | 2,000,000, valid, s | Invalid, s | MB | File, MB | Time × | Memory ×");
        for shape in EVERY_MODEL {
            let tiny = Run::of(&self.file(&self.events(&Shape { operations: 20, ..shape })), shape.model, 20);
            let mut size = 0;
            let [tenth, huge] = [200_000, 2_000_000].map(|operations| {
                self.valid_and_invalid(&Shape { operations, ..shape }, |file, valid| {
                    size = file.metadata().unwrap().len() / 1_000_000;
                    Run::of(file, shape.model, 1).expect(valid)
                })
            });
            let growth = |of: fn(&Run) -> f64| (of(&huge[0]) + of(&huge[1])) / (of(&tenth[0]) + of(&tenth[1]));
            let growth = format!("{:.1} | {:.1}", growth(|run| run.seconds), growth(|run| run.megabytes));
            let (seconds, megabytes) =
                (format!("{:.1} | {:.1}", huge[0].seconds, huge[1].seconds), huge[0].megabytes.max(huge[1].megabytes));
            println!(
                "| {} | {:.1} | {seconds} | {megabytes:.0} | {size} | {growth} |",
                shape.model,
                tiny.seconds * 1e3
            );
        }
    }

    fn formats(&self) {
        header("Format | File, MB | Reading, MB/s | Whole process, MB/s | Plain read of the file, MB/s");
        let events = self.events(&shape("cas-register", 300_000, 5, 0.01, Drifting, 0));
        let path = self.folder.path().join("history");
        for format in ["JSON Lines", "JSON array", "EDN", "history.txt", "jepsen.log"] {
            write_as(format, &events, BufWriter::new(File::create(&path).unwrap())).unwrap();
            let size = path.metadata().unwrap().len() as f64 / 1e6;
            let best = |work: &dyn Fn()| size / (0..3).map(|_| fastest(work).1).fold(f64::MAX, f64::min);
            let (parsed, plain) = (best(&|| drop(History::read(&path).unwrap())), best(&|| drop(std::fs::read(&path))));
            let whole = size / Run::of(&path, "cas-register", 3).expect(true).seconds;
            println!("| {format} | {size:.0} | {parsed:.0} | {whole:.0} | {plain:.0} |");
        }
        println!();
        header("Model | 20 operations in memory, µs | 2,000, µs");
        for shape in EVERY_MODEL {
            let (model, options) = (shape.model.parse().unwrap(), Options { threads: 1, ..Options::default() });
            let [few, many] = [20, 2000].map(|operations| {
                let events = self.events(&Shape { operations, ..shape });
                fastest(&|| check(&History::from_events(&events).unwrap(), &model, &options)).1 * 1e6
            });
            println!("| {} | {few:.0} | {many:.0} |", shape.model);
        }
    }

    fn hard(&self) {
        header("Model | Operations | Clients | Timeouts | Values | Keys | Valid, ms");
        for shape in HARD {
            let (history, model) = (History::from_events(self.events(&shape)).unwrap(), shape.model.parse().unwrap());
            let options = Options { step_limit: Some(HARD_STEPS), time_limit: None, ..Options::default() };
            let result = match fastest(&|| check(&history, &model, &options).unwrap().verdict) {
                (Verdict::Valid, seconds) => format!("{:.0}", seconds * 1e3),
                (Verdict::Unknown, _) => "unknown".to_owned(),
                (Verdict::Invalid, _) => panic!("a false alarm on {shape:?}"),
            };
            println!("| {} | {:?} | {} | {result} |", label(&shape), shape.values, shape.keys.max(1));
        }
    }
}

/// The seconds that each checker takes on a history that is already read. Ours include the witness.
///
/// porcupine-rs runs in a process of its own, since its call with a timeout is slower than the plain one.
fn race(model: &str, file: &Path) -> (f64, Option<f64>) {
    let (history, ours) = (History::read(file).unwrap(), model.parse().unwrap());
    let (verdict, seconds) = fastest(&|| check(&history, &ours, &Options::default()).unwrap().verdict);
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = String::from_utf8(command.args(["--as-peer", model]).arg(file).output().unwrap().stdout).unwrap();
    let theirs = output.trim().split_once(' ').map(|(valid, seconds)| {
        assert_eq!(valid == "true", verdict == Verdict::Valid, "the checkers disagree on {}", file.display());
        seconds.parse().unwrap()
    });
    (seconds, theirs)
}

fn write_as(format: &str, events: &[Event], mut out: impl Write) -> std::io::Result<()> {
    match format {
        "JSON Lines" => return write_jsonl(events, out),
        "JSON array" => return Ok(serde_json::to_writer(out, events)?),
        _ => {}
    }
    for (index, Event { time, process, kind, f, value, .. }) in events.iter().enumerate() {
        let (time, value) = (time.unwrap_or(0), value.to_string().replace(',', " ").replace("null", "nil"));
        let prefix = format!("2026-01-05 10:00:00,010{{GMT}}\tINFO\t[jepsen worker {process}] jepsen.util: ");
        match format {
            "EDN" => writeln!(
                out,
                "{{:index {index}, :time {time}, :type :{kind}, :process {process}, :f :{f}, :value {value}}}"
            ),
            "history.txt" => writeln!(out, "{process}\t:{kind}\t:{f}\t{value}"),
            _ => writeln!(out, "{prefix}{process}\t:{kind}\t:{f}\t{value}"),
        }?;
    }
    out.flush()
}
