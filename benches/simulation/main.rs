//! CPU per protocol message in ruckus, `turmoil::Sim` and madsim, for the same node source.
//!
//! `cargo bench --bench simulation`. It first builds madsim's side, which needs flags of its own.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code)]
mod on_ruckus {
    use ruckus::net::{TcpListener, TcpStream};
    include!("node.rs");
}

mod on_turmoil {
    use turmoil::net::{TcpListener, TcpStream};
    include!("node.rs");
}

use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ruckus::{Campaign, Host, Model, Op, OpError, Spec, Value, Workload};
use support::{Arguments, timed};
use tokio::sync::mpsc;

const HOLD: Duration = Duration::from_millis(2);
const LATENCY: std::ops::RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_millis(10);
const ROUNDS: u64 = 5;

struct Shape {
    name: &'static str,
    nodes: usize,
    /// Zero saturates the lock. Anything else also turns heartbeats on.
    think: Duration,
    /// Enough for 30,000 messages or more.
    length: Duration,
}

#[derive(Default)]
struct Lock<const HEARTBEATS: bool>;

impl<const HEARTBEATS: bool> Workload for Lock<HEARTBEATS> {
    fn spec() -> Spec {
        Spec::new("lock", Model::lock())
    }

    async fn node(host: Host) -> std::io::Result<()> {
        let (inbox, inputs) = mpsc::unbounded_channel();
        host.share(inbox.clone());
        on_ruckus::node(host.id(), host.addresses().into(), HEARTBEATS, (inbox, inputs)).await
    }

    async fn perform(&mut self, host: &Host, op: &Op) -> Result<Value, OpError> {
        on_ruckus::perform(&*host.shared().await, op.f).await;
        Ok(Value::Null)
    }
}

/// A whole campaign: process starts, history, checking and the repeat of its first run are all in the time.
fn ruckus(shape: &Shape, seed: u64) -> f64 {
    const RUNS: u64 = 10;
    let campaign = if shape.think.is_zero() { Campaign::of::<Lock<false>>() } else { Campaign::of::<Lock<true>>() };
    let campaign = campaign.seed(seed).runs(RUNS).jobs(1).faults("none").nodes(shape.nodes).clients(shape.nodes);
    let (finished, seconds) =
        timed(|| campaign.latency(LATENCY).think(shape.think).hold(HOLD).duration(shape.length).run().unwrap());
    assert!(finished.folder.is_none(), "{finished}");
    seconds / (finished.report.tally.messages["tcp"] as f64 * (RUNS + 1) as f64 / RUNS as f64)
}

fn turmoil(shape: &Shape, seed: u64) -> f64 {
    let ((), seconds) = timed(|| {
        let mut builder = turmoil::Builder::new();
        builder.rng_seed(seed).simulation_duration(shape.length * 2).tcp_capacity(1024);
        let mut sim = builder.min_message_latency(*LATENCY.start()).max_message_latency(*LATENCY.end()).build();
        // Its latencies are exponential, cut off at the maximum. This rate gives the same mean as the others.
        sim.set_message_latency_curve(1.6);
        let addresses: Vec<_> = (0..shape.nodes).map(|node| (sim.lookup(format!("n{node}")), 7000).into()).collect();
        let &Shape { think, length, .. } = shape;
        for node in 0..shape.nodes {
            let addresses = addresses.clone();
            sim.host(format!("n{node}"), move || {
                let running = on_turmoil::node_with_client(node, addresses.clone(), think, HOLD);
                async move {
                    running.await;
                    Ok(())
                }
            });
        }
        while sim.elapsed() < length {
            sim.step().unwrap();
        }
    });
    seconds / on_turmoil::SENT.swap(0, Relaxed) as f64
}

const MADSIM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/madsim");

fn madsim(shape: &Shape, seed: u64) -> f64 {
    let arguments =
        [seed as u128, shape.nodes as u128, shape.think.as_millis(), HOLD.as_millis(), shape.length.as_millis()];
    let mut command = Command::new(format!("{MADSIM}/target/release/madsim-bench"));
    let (output, seconds) = timed(|| command.args(arguments.map(|number| number.to_string())).output().unwrap());
    seconds / String::from_utf8_lossy(&output.stdout).trim().parse::<f64>().expect("it prints a count")
}

fn main() {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--release", "--target-dir", "target"]).current_dir(MADSIM).env("RUSTFLAGS", "--cfg madsim");
    assert!(build.status().unwrap().success());
    let shape = |name, nodes, think, length| Shape {
        name,
        nodes,
        think: Duration::from_secs(think),
        length: Duration::from_secs(length),
    };
    let shapes = [
        shape("3 nodes", 3, 0, 70),
        shape("5 nodes", 5, 0, 35),
        shape("13 nodes", 13, 0, 12),
        shape("49 nodes", 49, 0, 6),
        shape("5, heartbeats", 5, 4, 150),
    ];
    println!("µs of CPU per message, the least of {ROUNDS} rounds\n");
    println!("| Shape | ruckus | turmoil::Sim | madsim | times turmoil | times madsim |\n|---|---|---|---|---|---|");
    let (first_seed, mut products) = (Arguments::read().seed(), [1.0, 1.0]);
    for shape in &shapes {
        let mut least = [f64::NAN; 3];
        for seed in first_seed..first_seed + ROUNDS {
            let round = [ruckus(shape, seed), turmoil(shape, seed), madsim(shape, seed)];
            least = std::array::from_fn(|index| least[index].min(round[index] * 1e6));
        }
        let [ours, turmoil, madsim] = least;
        products = [products[0] * turmoil / ours, products[1] * madsim / ours];
        println!(
            "| {} | {ours:.2} | {turmoil:.2} | {madsim:.2} | {:.1} | {:.2} |",
            shape.name,
            turmoil / ours,
            madsim / ours
        );
    }
    let [turmoil, madsim] = products.map(|product| product.powf(1.0 / shapes.len() as f64));
    println!("| geometric mean | | | | {turmoil:.1} | {madsim:.2} |");
}
