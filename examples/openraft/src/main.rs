//! A key-value store on unmodified openraft, and the workload that tests it.

mod client;
mod disk;
mod log;
mod machine;
mod monitor;
mod network;
mod node;
mod workload;

use std::io::Cursor;

openraft::declare_raft_types!(Types: D = machine::Command, R = (), Node = openraft::EmptyNode);

type NodeId = u64;
type Raft = openraft::Raft<Types>;
type Entry = openraft::Entry<Types>;
type LogId = openraft::LogId<NodeId>;
type Metrics = openraft::RaftMetrics<NodeId, openraft::EmptyNode>;
type Stored<T> = Result<T, openraft::StorageError<NodeId>>;

fn main() -> std::process::ExitCode {
    ruckus::Cli::new().with::<workload::Store>().main()
}
