//! Campaigns through the command line: what they cost, how they scale, and how soon they find each planted bug.
//!
//! `cargo bench --bench campaigns`, or one table with `-- costs`, `-- bugs` or `-- search`.

mod support;

use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use support::timed;

const SEEDS: u64 = 10;
/// A search that has not failed after this many runs, some 20 s, counts as having taken that long.
const GIVE_UP: u64 = 5000;
/// The strategies are compared on the bugs that take the uniform one longer than this many seconds.
const HARD: f64 = 0.25;

/// The command's JSON, its CPU seconds and its wall seconds.
fn ruckus(arguments: &str) -> (Value, f64, f64) {
    let (folder, began) = (tempfile::tempdir().unwrap(), Instant::now());
    let mut command = Command::new(env!("CARGO_BIN_EXE_ruckus"));
    let (output, cpu) =
        timed(|| command.args(arguments.split(' ')).arg("--json").current_dir(&folder).output().unwrap());
    (serde_json::from_slice(&output.stdout).unwrap(), cpu, began.elapsed().as_secs_f64())
}

fn messages(result: &Value) -> f64 {
    result["messages"].as_object().unwrap().values().filter_map(Value::as_f64).sum()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

fn costs() {
    println!("| Path | Measured |\n|---|---|");
    for workload in ["ricart-agrawala", "maekawa"] {
        let (default, cpu, alone) = ruckus(&format!("run {workload} --runs 4000 --jobs 1"));
        let (_, empty, _) =
            ruckus(&format!("run {workload} --runs 4000 --jobs 1 --nodes 2 --faults none --duration 0s"));
        let (long, long_cpu, _) = ruckus(&format!("run {workload} --runs 120 --jobs 1 --duration 30s --faults none"));
        let bare = long_cpu / messages(&long) * messages(&default);
        println!("| {workload}: runs per second on one core | {:.0} |", 4000.0 / cpu);
        println!(
            "| {workload}: a run of two nodes and one turn each, as a share of a default run | {:.0}% |",
            100.0 * empty / cpu
        );
        println!(
            "| {workload}: CPU beyond what the same messages cost in long runs | {:.0}% |",
            100.0 * (1.0 - bare / cpu)
        );
        let (.., together) = ruckus(&format!("run {workload} --runs 4000 --jobs 2 --seed {}", default["seed"]));
        println!("| {workload}: two workers over one | {:.2} times |", alone / together);
    }
    let (large, cpu, _) = ruckus("run ricart-agrawala --nodes 100 --runs 10 --jobs 1");
    println!("| a 100-node Ricart–Agrawala run of {:.0} messages | {:.2} s |", messages(&large) / 10.0, cpu / 10.0);
    let long = |length| {
        ruckus(&format!("run maekawa --nodes 5 --clients 5 --runs 1 --faults none --latency 1ms..10ms --think 0s --hold 5ms --duration {length}")).1
    };
    let (short, long) = (long("6m"), long("1h"));
    println!(
        "| an hour of simulated time over six minutes, with its report | {long:.1} s over {short:.2} s, {:.1} times |",
        long / short
    );
}

fn planted() -> Vec<String> {
    let of = |workload: &Value| {
        let name = |value: &Value| value["name"].as_str().unwrap().to_owned();
        workload["bugs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|bug| format!("{} --bug {}", name(workload), name(bug)))
            .collect::<Vec<_>>()
    };
    ruckus("list").0.as_array().unwrap().iter().flat_map(of).collect()
}

fn hunt(bug: &str, seed: u64, more: &str) -> (Value, f64, f64) {
    ruckus(&format!("run {bug} --seed {seed} --jobs 1 --runs {GIVE_UP} {more}"))
}

fn bugs(seeds: &[u64]) {
    println!(
        "| Bug | Found | CPU s to find: median | most | to shrink: most | Faults: most | Operations: median | most |\n{}",
        "|---".repeat(8) + "|"
    );
    for bug in planted() {
        let (mut finds, mut shrinks, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for &seed in seeds {
            let ((_, find, _), (result, both, _)) =
                (hunt(&bug, seed, "--no-shrink"), hunt(&bug, seed, "--search feedback"));
            finds.push(find);
            shrinks.push(both - find);
            failures.extend(result["failures"].get(0).cloned());
        }
        let sizes = |field: &str| failures.iter().filter_map(|failure| failure[field].as_f64()).collect::<Vec<_>>();
        let (found, find, operations) = (failures.len(), median(finds.clone()), median(sizes("operations")));
        let [longest, shrink, faults, largest] = [finds, shrinks, sizes("faults"), sizes("operations")].map(most);
        println!("| {bug} | {found} | {find:.2} | {longest:.2} | {shrink:.1} | {faults} | {operations} | {largest} |");
    }
}

fn search(seeds: &[u64]) {
    println!(
        "| Bug: median CPU s to the first failure | uniform | swarm | aimed | feedback | uniform over feedback |\n{}",
        "|---".repeat(6) + "|"
    );
    for bug in planted() {
        let time = |search| {
            median(seeds.iter().map(|&seed| hunt(&bug, seed, &format!("--no-shrink --search {search}")).1).collect())
        };
        let uniform = time("uniform");
        if uniform > HARD {
            let [swarm, aimed, feedback] = ["swarm", "aimed", "feedback"].map(time);
            println!("| {bug} | {uniform:.2} | {swarm:.2} | {aimed:.2} | {feedback:.2} | {:.1} |", uniform / feedback);
        }
    }
}

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let seeds: Vec<u64> = (0..SEEDS).map(|_| fastrand::u32(..).into()).collect();
    let tables: [(&str, &dyn Fn()); 3] =
        [("costs", &costs), ("bugs", &|| bugs(&seeds)), ("search", &|| search(&seeds))];
    for (name, table) in tables.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        println!("\n{name}\n");
        table();
    }
}
