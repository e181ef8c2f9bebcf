//! One run on madsim. Takes a seed, the nodes, and think, hold and total milliseconds; prints the messages sent.

use tokio::net::{TcpListener, TcpStream};
include!("../../simulation/node.rs");

fn main() {
    let numbers: Vec<u64> = std::env::args().skip(1).map(|number| number.parse().unwrap()).collect();
    let [think, hold, length] = [2, 3, 4].map(|index| Duration::from_millis(numbers[index]));
    // Its default latency is the benchmark's: 1 to 10 ms.
    let runtime = madsim::runtime::Runtime::with_seed_and_config(numbers[0], Default::default());
    let addresses: Vec<SocketAddr> = (1..=numbers[1] as u8).map(|node| ([10, 0, 0, node], 7000).into()).collect();
    for (node, address) in addresses.iter().enumerate() {
        runtime.create_node().ip(address.ip()).build().spawn(node_with_client(node, addresses.clone(), think, hold));
    }
    runtime.block_on(async move { tokio::time::sleep(length).await });
    println!("{}", SENT.load(Relaxed));
    std::process::exit(0);
}
