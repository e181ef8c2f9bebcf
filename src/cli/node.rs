//! `ruckus node`: one real node, for a cluster started by hand.

use std::net::SocketAddr;
use std::path::PathBuf;

use super::{Exit, Stop};
use crate::campaign::{Subject, check_bug, check_nodes};
use crate::real::Place;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// One of the workloads that `list` shows
    workload: String,
    /// This node's place among the peers, from 0
    #[arg(long)]
    id: usize,
    /// Every node's address, this one's included, in the same order on each. A node may also use the next port
    #[arg(long, required = true, value_name = "IP:PORT,...", value_delimiter = ',')]
    peers: Vec<SocketAddr>,
    /// Where it keeps its files [default: WORKLOAD-nID]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Switch on a planted bug
    #[arg(long, value_name = "NAME")]
    bug: Option<String>,
    /// Take operations from `run --real`, which has chosen the working directory
    #[arg(long, hide = true)]
    driven: bool,
}

pub(super) fn execute(arguments: Arguments, subjects: &[Subject]) -> Result<Exit, Stop> {
    let Arguments { workload, id, peers, dir, bug, driven } = arguments;
    let subject = Subject::named(subjects, &workload)?;
    check_bug(&subject.spec, bug.as_deref())?;
    check_nodes(&subject.spec, peers.len() as i64)?;
    if !driven {
        let address =
            peers.get(id).ok_or_else(|| Stop::bad_input(format!("--id must be from 0 to {}", peers.len() - 1)))?;
        // Nodes that shared a folder would overwrite each other's files.
        let dir = dir.unwrap_or_else(|| format!("{workload}-n{id}").into());
        let entered = std::fs::create_dir_all(&dir).and_then(|()| std::env::set_current_dir(&dir));
        entered.map_err(|error| Stop::bad_input(format!("{}: {error}", dir.display())))?;
        eprintln!("n{id} starts on {address}, with its files in {}; type an operation to perform it", dir.display());
        let _ = tracing::subscriber::set_global_default(crate::sim::Capture::new(|level, text| {
            eprintln!("{level} {text}")
        }));
    }
    let place = Place { id, peers, bug: bug.and_then(|bug| subject.spec.bug_named(&bug)), is_driven: driven };
    (subject.real().serve)(place).map_err(|error| Stop::bad_input(format!("n{id} stopped: {error}")))?;
    Ok(Exit::Held)
}
