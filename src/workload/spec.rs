//! What a workload declares about itself.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::Op;
use crate::check;
use crate::history::{History, Operation};
use crate::model::Model;
use crate::sim::case::{Case, FaultKind, SECOND, Who};

/// The largest cluster. A full mesh of this size has 4,950 connections.
pub(crate) const MOST_NODES: usize = 100;

type Invariant = fn(&History) -> Result<(), Violation>;
type Bounds = fn(usize) -> RangeInclusive<usize>;

/// A workload's name, model and claims.
///
/// ```
/// use ruckus::{FaultKind, Model, Spec};
///
/// let spec = Spec::new("store", Model::register())
///     .about("A primary with backups")
///     .nodes(2..=5)
///     .tolerates([FaultKind::Partition, FaultKind::Crash])
///     .bug("no-sync", "acknowledges a write before syncing it");
/// ```
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) model: Model,
    pub(crate) check_options: check::Options,
    pub(crate) nodes: RangeInclusive<usize>,
    pub(crate) usual_nodes: RangeInclusive<usize>,
    pub(crate) faults: Vec<FaultKind>,
    pub(crate) own_faults: Vec<&'static str>,
    pub(crate) bugs: Vec<(&'static str, &'static str)>,
    pub(crate) clients_on_nodes: bool,
    pub(crate) keys: u64,
    pub(crate) duration: Option<Duration>,
    pub(crate) timeout: Option<Duration>,
    liveness: Option<Duration>,
    pub(crate) overtaking_limit: Option<usize>,
    pub(crate) invariants: Vec<(&'static str, Invariant)>,
    pub(crate) formula: Option<(&'static str, Bounds)>,
}

impl Spec {
    /// A workload whose histories must obey `model`, and which tolerates every kind of fault.
    ///
    /// With [`Model::lock`], clients live on the nodes and never time out. With any other model they have hosts of
    /// their own, and time out after a second.
    pub fn new(name: &'static str, model: Model) -> Self {
        let is_lock = model.name() == Model::lock().name();
        Spec {
            name,
            description: "",
            model,
            check_options: check::Options::default(),
            nodes: 1..=MOST_NODES,
            usual_nodes: 3..=5,
            faults: FaultKind::ALL.into(),
            own_faults: Vec::new(),
            bugs: Vec::new(),
            clients_on_nodes: is_lock,
            keys: 1,
            duration: None,
            timeout: (!is_lock).then_some(Duration::from_secs(1)),
            liveness: None,
            overtaking_limit: None,
            invariants: Vec::new(),
            formula: None,
        }
    }

    /// One line for `list`.
    pub fn about(self, description: &'static str) -> Self {
        Spec { description, ..self }
    }

    /// The cluster sizes that work. Unless a campaign fixes the size, its runs draw from those up to seven.
    ///
    /// # Panics
    /// Unless the range lies within 1 to 100.
    pub fn nodes(self, nodes: RangeInclusive<usize>) -> Self {
        let (&least, &most) = (nodes.start(), nodes.end());
        assert!(1 <= least && least <= most && most <= MOST_NODES, "a cluster has 1 to {MOST_NODES} nodes");
        Spec { usual_nodes: least..=most.min(7).max(least), nodes, ..self }
    }

    /// The faults that the system claims to survive, which campaigns inject by default.
    pub fn tolerates(self, faults: impl IntoIterator<Item = FaultKind>) -> Self {
        Spec { faults: faults.into_iter().collect(), ..self }
    }

    /// Adds a fault of your own, such as a membership change. To inject it, the bench calls
    /// [`perform`](crate::Workload::perform) on a host of its own, with this name and a random number below 1,000.
    pub fn own_fault(mut self, name: &'static str) -> Self {
        self.own_faults.push(name);
        self
    }

    /// Declares a planted bug, which node code asks about with [`Host::bug`](crate::Host::bug).
    pub fn bug(mut self, name: &'static str, description: &'static str) -> Self {
        self.bugs.push((name, description));
        self
    }

    /// Whether each client lives on a node and dies with it, rather than on a host of its own.
    pub fn clients_on_nodes(self, clients_on_nodes: bool) -> Self {
        Spec { clients_on_nodes, ..self }
    }

    /// Spreads operations over up to this many keys. The default is one, and then operations have no key.
    pub fn keys(self, keys: u64) -> Self {
        Spec { keys: keys.max(1), ..self }
    }

    /// About how long load and faults go on. Set it to many times the system's own timeouts, if it has any.
    /// By default a run lasts some tens of round trips.
    pub fn duration(self, duration: Duration) -> Self {
        Spec { duration: Some(duration), ..self }
    }

    /// How long a client waits before it records an operation's outcome as unknown.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Spec { timeout, ..self }
    }

    /// Once faults are healed, every request must be served within this much simulated time. The default is 30 s,
    /// plus the time that the run's clients could fairly need to take two turns each, one after another.
    pub fn liveness(self, liveness: Duration) -> Self {
        Spec { liveness: Some(liveness), ..self }
    }

    /// Reports starvation if, with no fault about, a request waits while one other client is served this many times.
    pub fn overtaking_limit(self, times: usize) -> Self {
        Spec { overtaking_limit: Some(times), ..self }
    }

    /// The starting value, a bank's total, and limits for the checker.
    pub fn check_options(self, check_options: check::Options) -> Self {
        Spec { check_options, ..self }
    }

    /// Adds a property of the whole history. A run that breaks it fails with `name` as the kind of failure.
    pub fn invariant(mut self, name: &'static str, holds: fn(&History) -> Result<(), Violation>) -> Self {
        self.invariants.push((name, holds));
        self
    }

    /// What an entry into a lock should cost without faults, which `costs` shows beside what it measures: a formula
    /// in words, and its least and greatest value for a number of nodes.
    ///
    /// ```
    /// # let spec = ruckus::Spec::new("ring", ruckus::Model::lock());
    /// spec.messages_per_entry("1 to N", |nodes| 1..=nodes);
    /// ```
    pub fn messages_per_entry(self, formula: &'static str, bounds: fn(usize) -> RangeInclusive<usize>) -> Self {
        Spec { formula: Some((formula, bounds)), ..self }
    }

    /// The period after healing within which every request must be served, in nanoseconds.
    pub(crate) fn liveness_period(&self, case: &Case) -> u64 {
        let turn = case.load.hold + 4 * (case.network.slowest + case.sync);
        let default = 30 * SECOND + 2 * case.load.clients.len() as u64 * turn;
        self.liveness.map_or(default - default % SECOND, |period| period.as_nanos() as u64)
    }

    pub(crate) fn bug_named(&self, name: &str) -> Option<&'static str> {
        self.bugs.iter().map(|&(known, _)| known).find(|&known| known == name)
    }

    /// What `perform` is given for one of the workload's own faults.
    pub(crate) fn own_fault_op(&self, name: &str, argument: u64, nodes: usize) -> Option<Op> {
        let f = self.own_faults.iter().find(|&&known| known == name)?;
        Some(Op { node: argument as usize % nodes, ..Op::new(f, argument) })
    }

    /// The names of the faults that it claims to tolerate, its own included.
    pub(crate) fn tolerated(&self) -> Vec<&'static str> {
        self.faults.iter().map(|kind| kind.name()).chain(self.own_faults.iter().copied()).collect()
    }

    pub(crate) fn every_fault(&self) -> Vec<&'static str> {
        FaultKind::ALL.iter().map(|kind| kind.name()).chain(self.own_faults.iter().copied()).collect()
    }

    /// The nodes, then the clients' own hosts, then the host for the workload's own faults.
    pub(crate) fn hosts(&self, case: &Case) -> Vec<Who> {
        let clients = case.load.clients.iter().filter(|_| !self.clients_on_nodes).map(|client| Who::Client(client.id));
        (0..case.nodes).map(Who::Node).chain(clients).chain(self.own_faults.first().map(|_| Who::Admin)).collect()
    }

    /// The index in [`Spec::hosts`] of the host that a case's `client`th client runs on.
    pub(crate) fn host_of(&self, case: &Case, client: usize) -> usize {
        if self.clients_on_nodes { case.load.clients[client].node } else { case.nodes + client }
    }
}

/// How a history breaks an [invariant](Spec::invariant).
#[derive(Clone, Debug)]
pub struct Violation(pub(crate) check::Witness);

impl Violation {
    /// A sentence, and the operations that show it.
    pub fn new<'a>(explanation: impl Into<String>, operations: impl IntoIterator<Item = Operation<'a>>) -> Self {
        let operations = operations.into_iter().map(Into::into).collect();
        Violation(check::Witness { explanation: explanation.into(), operations })
    }
}
