//! Campaigns through the command line: what they cost, how they scale, and how soon they find each planted bug.
//!
//! `cargo bench --bench campaigns`, or one table with `-- costs`, `-- bugs` or `-- search`. `--only TEXT` keeps the
//! bugs whose names contain that text, and `--seed N` fixes the first of the seeds. Searches are cut short by wall
//! time, so leave them a core.

mod support;

use std::time::Instant;

use serde_json::Value;
use support::{Arguments, Measured, measure};

const SEEDS: u64 = 10;
/// No bug may take longer to find.
const GIVE_UP_SECONDS: f64 = 60.0;
/// The strategies are compared on the bugs that take the uniform one longer than this many seconds.
const HARD: f64 = 0.25;

/// Runs a command in a folder of its own.
fn ruckus(arguments: &str) -> Measured {
    measure(tempfile::tempdir().unwrap().path(), arguments.split_whitespace())
}

fn messages(result: &Value) -> f64 {
    result["messages"].as_object().unwrap().values().filter_map(Value::as_f64).sum()
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).map_or(f64::NAN, |upper| upper.midpoint(values[(values.len() - 1) / 2]))
}

fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

fn costs(seed: u64) {
    const RUNS: f64 = 4000.0;
    println!("| Path | Measured |\n|---|---|");
    for workload in ["ricart-agrawala", "maekawa"] {
        let campaign = |more: &str| {
            let began = Instant::now();
            (ruckus(&format!("run {workload} --seed {seed} --runs {RUNS} {more}")), began.elapsed().as_secs_f64())
        };
        let ((default, alone), (_, together)) = (campaign("--jobs 1"), campaign("--jobs 2"));
        let (empty, _) = campaign("--jobs 1 --nodes 2 --faults none --duration 0s");
        let (pace, share) = (RUNS / default.seconds, 100.0 * empty.seconds / default.seconds);
        println!("| {workload}: runs per second on one core | {pace:.0} |");
        println!("| {workload}: a run of two nodes and one turn each, as a share of a default run | {share:.0}% |");
        println!("| {workload}: two workers over one, in wall time | {:.2} times |", alone / together);
    }
    let large = ruckus(&format!("run ricart-agrawala --seed {seed} --nodes 100 --clients 100 --runs 10 --jobs 1"));
    let (sent, seconds) = (messages(&large.result) / 10.0, large.seconds / 10.0);
    println!("| A 100-node Ricart–Agrawala run of {sent:.0} messages | {seconds:.2} s |");
    let saturated = "--nodes 5 --clients 5 --runs 1 --faults none --latency 1ms..10ms --think 0s --hold 5ms";
    for (what, bug) in [("An hour over six minutes, with its report", ""), ("The same, shrunk", "--bug priority-by-id")]
    {
        let [short, long] = ["6m", "1h"]
            .map(|length| ruckus(&format!("run maekawa --seed {seed} {saturated} --duration {length} {bug}")));
        let (time, memory) = (long.seconds / short.seconds, long.megabytes / short.megabytes);
        let (seconds, megabytes) = (long.seconds, long.megabytes);
        println!("| {what} | {seconds:.1} s, {time:.1} times; {megabytes:.0} MB, {memory:.1} times |");
    }
}

fn planted(only: &str) -> Vec<String> {
    let name = |value: &Value| value["name"].as_str().unwrap().to_owned();
    let of = |workload: &Value| {
        let bugs = workload["bugs"].as_array().unwrap().iter();
        bugs.map(|bug| format!("{} --bug {}", name(workload), name(bug))).collect::<Vec<_>>()
    };
    ruckus("list").result.as_array().unwrap().iter().flat_map(of).filter(|bug| bug.contains(only)).collect()
}

fn hunt(bug: &str, seed: u64, limit: f64, more: &str) -> Measured {
    ruckus(&format!("run {bug} --seed {seed} --jobs 1 --time {:.0}ms {more}", 1e3 * limit))
}

/// CPU seconds to the first failure and its report, or infinity if there was none within `limit` seconds.
fn time_to_find(bug: &str, seed: u64, limit: f64, search: &str) -> f64 {
    let found = hunt(bug, seed, limit, &format!("--no-shrink --search {search}"));
    if found.result["verdict"] == "invalid" { found.seconds } else { f64::INFINITY }
}

fn bugs(bugs: &[String], seeds: &[u64]) {
    println!(
        "| Bug | Found | CPU s to find: median | most | to shrink: most | Faults: most | Operations: median | most |"
    );
    println!("{}|", "|---".repeat(8));
    for bug in bugs {
        let finds: Vec<f64> = seeds.iter().map(|&seed| time_to_find(bug, seed, GIVE_UP_SECONDS, "feedback")).collect();
        let found = seeds.iter().zip(&finds).filter(|(_, find)| find.is_finite());
        let shrunk: Vec<_> = found.map(|(&seed, find)| (hunt(bug, seed, 2.0 * GIVE_UP_SECONDS, ""), find)).collect();
        let sizes = |field| shrunk.iter().map(move |(run, _)| run.result["failures"][0][field].as_f64().unwrap());
        let (find, longest) = (median(finds.clone()), most(finds.clone()));
        let shrink = most(shrunk.iter().map(|(run, find)| run.seconds - *find));
        let (faults, usual, largest) = (most(sizes("faults")), median(sizes("operations")), most(sizes("operations")));
        let found = shrunk.len();
        println!("| {bug} | {found} | {find:.2} | {longest:.2} | {shrink:.1} | {faults} | {usual} | {largest} |");
    }
}

/// The median time to find, or `None` as soon as that is known to be over `limit`.
fn median_to_find(bug: &str, seeds: &[u64], limit: f64, search: &str) -> Option<f64> {
    let mut times = Vec::new();
    for &seed in seeds {
        times.push(time_to_find(bug, seed, limit, search));
        if 2 * times.iter().filter(|time| time.is_infinite()).count() > seeds.len() {
            return None;
        }
    }
    // If exactly half were cut short, the true median is no lower than this.
    Some(median(times.into_iter().map(|time| if time.is_finite() { time } else { limit })))
}

fn search(bugs: &[String], seeds: &[u64]) {
    println!("| Bug | uniform | swarm | aimed | feedback | uniform over feedback |\n{}|", "|---".repeat(6));
    for bug in bugs {
        let feedback = median_to_find(bug, seeds, GIVE_UP_SECONDS, "feedback").unwrap_or(f64::NAN);
        let cell = |search, times_feedback: f64| {
            let limit = (times_feedback * feedback).max(6.0);
            median_to_find(bug, seeds, limit, search).map_or(("over ", limit), |time| ("", time))
        };
        let (bound, uniform) = cell("uniform", 12.0);
        if uniform > HARD {
            let [swarm, aimed] = ["swarm", "aimed"].map(|it| cell(it, 4.0)).map(|(over, it)| format!("{over}{it:.2}"));
            let ratio = uniform / feedback;
            println!("| {bug} | {bound}{uniform:.2} | {swarm} | {aimed} | {feedback:.2} | {bound}{ratio:.1} |");
        }
    }
}

fn main() {
    let arguments = Arguments::read();
    let (seed, planted) = (arguments.seed(), planted(arguments.value("--only").unwrap_or_default()));
    let seeds: Vec<u64> = (seed..seed + SEEDS).collect();
    arguments.run_parts(
        seed,
        &[("costs", &|| costs(seed)), ("bugs", &|| bugs(&planted, &seeds)), ("search", &|| search(&planted, &seeds))],
    );
}
