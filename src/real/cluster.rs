//! Runs one case on real processes: starts, kills and pauses them, and records their clients.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, oneshot};
use tokio::task::JoinSet;

use super::{Answer, Request};
use crate::history::EventKind;
use crate::sim::case::{Case, Effect, When, Who};
use crate::sim::{Breakdown, Fired, Observed};
use crate::sys;
use crate::trace::{FaultSpan, Trace};
use crate::workload::{Ledger, Op, OpError, Spec, Stage, Workload, drive};

const TICK: Duration = Duration::from_millis(2);
/// Below the ports that Linux gives to outgoing connections, so that a restarted node finds its own free.
const PORTS: std::ops::Range<u16> = 15_000..32_000;

struct Bench {
    began: Instant,
    ledger: RefCell<Ledger>,
    /// The first host to go wrong, and how.
    breakdown: RefCell<Option<(usize, Breakdown)>>,
}

impl Bench {
    fn now(&self) -> u64 {
        self.began.elapsed().as_nanos() as u64
    }
}

/// The bench's line to one life of one host.
struct Line {
    bench: Rc<Bench>,
    is_dead: Cell<bool>,
    writer: Mutex<OwnedWriteHalf>,
    asked: Cell<u64>,
    waiting: RefCell<BTreeMap<u64, oneshot::Sender<Result<Value, OpError>>>>,
}

struct Remote {
    line: Rc<Line>,
    session: (usize, u64),
}

impl Stage for Remote {
    fn with_ledger<R>(&self, action: impl FnOnce(&mut Ledger, u64) -> R) -> Option<R> {
        let bench = &self.line.bench;
        (!self.line.is_dead.get()).then(|| action(&mut bench.ledger.borrow_mut(), bench.now()))
    }

    fn recorded(&self, _: EventKind, _: &Op) {}

    async fn sleep_until(&self, time: u64) {
        let wait = Duration::from_nanos(time.saturating_sub(self.line.bench.now()));
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }

    async fn perform(&mut self, op: &Op) -> Result<Value, OpError> {
        let (id, (sender, answer)) = (self.line.asked.replace(self.line.asked.get() + 1), oneshot::channel());
        self.line.waiting.borrow_mut().insert(id, sender);
        let request = Request {
            id,
            session: self.session,
            f: op.f.into(),
            value: op.value.clone(),
            key: op.key.clone(),
            node: op.node,
        };
        self.line.writer.lock().await.write_all(&serde_json::to_vec(&request)?).await?;
        answer.await?
    }

    fn forget(&mut self) {
        self.session.1 += 1;
    }
}

async fn take_answers(host: usize, line: Rc<Line>, reader: OwnedReadHalf) {
    let mut lines = BufReader::new(reader).lines();
    let (kind, what) = loop {
        match lines.next_line().await.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()) {
            Some(Answer::Done(id, result)) => {
                drop(line.waiting.borrow_mut().remove(&id).map(|asker| asker.send(result)))
            }
            Some(Answer::Broke(kind, what)) => break (kind, what),
            None => break ("abort".into(), "ended its process".into()),
        }
    };
    if !line.is_dead.get() {
        line.bench.breakdown.borrow_mut().get_or_insert((host, Breakdown { kind, cause: String::new(), what }));
    }
}

struct Process {
    child: Child,
    line: Rc<Line>,
    tasks: JoinSet<()>,
    pauses: u32,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.line.is_dead.set(true);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Cluster<'a> {
    spec: &'a Spec,
    case: &'a Case,
    bench: Rc<Bench>,
    hosts: Vec<Who>,
    peers: String,
    // Before the folder, so that the processes are gone when it is removed.
    processes: Vec<Option<Process>>,
    folder: tempfile::TempDir,
    trace: Trace,
    fired: Vec<Fired>,
    /// When each active fault ends, and its place in the trace.
    active: Vec<(u64, usize)>,
}

/// Two neighbouring loopback ports for each node, free for TCP and UDP.
fn free_addresses(nodes: usize) -> io::Result<Vec<SocketAddr>> {
    let at = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let is_free = |port| TcpListener::bind(at(port)).is_ok() && UdpSocket::bind(at(port)).is_ok();
    let first = fastrand::u16(PORTS.start..PORTS.end - 2000);
    let free: Vec<_> =
        (first..PORTS.end).step_by(2).filter(|&port| is_free(port) && is_free(port + 1)).take(nodes).map(at).collect();
    if free.len() == nodes { Ok(free) } else { Err(io::Error::other("too few loopback ports are free")) }
}

/// Returns `None` if it was interrupted.
pub(crate) fn run<W: Workload>(
    spec: &Spec,
    case: &Case,
    is_interrupted: &dyn Fn() -> bool,
) -> io::Result<Option<Observed>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default())?;
    let (hosts, ledger) = (spec.hosts(case), Ledger::new(spec, case).into());
    let mut cluster = Cluster {
        spec,
        case,
        bench: Rc::new(Bench { began: Instant::now(), ledger, breakdown: RefCell::new(None) }),
        peers: free_addresses(case.nodes)?.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(","),
        processes: hosts.iter().map(|_| None).collect(),
        folder: tempfile::Builder::new().prefix("ruckus-").tempdir()?,
        trace: Trace { hosts: hosts.iter().map(Who::to_string).collect(), ..Trace::default() },
        hosts,
        fired: Vec::new(),
        active: Vec::new(),
    };
    runtime.block_on(async move {
        (0..cluster.hosts.len()).try_for_each(|host| cluster.start::<W>(host))?;
        let mut planned: Vec<usize> = (0..case.faults.len()).collect();
        while !cluster.tick::<W>(&mut planned)? {
            if is_interrupted() {
                return Ok(None);
            }
            tokio::time::sleep(TICK).await;
        }
        Ok(Some(cluster.finish()))
    })
}

impl Cluster<'_> {
    fn clients_on(&self, host: usize) -> Vec<usize> {
        (0..self.case.load.clients.len()).filter(|&client| self.spec.host_of(self.case, client) == host).collect()
    }

    fn start<W: Workload>(&mut self, host: usize) -> io::Result<()> {
        let folder = self.folder.path().join(self.hosts[host].to_string());
        std::fs::create_dir_all(&folder)?;
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command.args(["node", self.spec.name, "--driven", "--id", &host.to_string(), "--peers", &self.peers]);
        command.args(self.case.bug.iter().map(|bug| format!("--bug={bug}"))).current_dir(folder);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        ours.set_nonblocking(true)?;
        let (reader, writer) = UnixStream::from_std(ours)?.into_split();
        let (bench, writer) = (self.bench.clone(), Mutex::new(writer));
        let line = Rc::new(Line { bench, is_dead: false.into(), writer, asked: 0.into(), waiting: RefCell::default() });
        let mut tasks = JoinSet::new();
        tasks.spawn_local(take_answers(host, line.clone(), reader));
        for client in self.clients_on(host) {
            let remote = Remote { line: line.clone(), session: (client, 0) };
            tasks.spawn_local(async move { _ = drive::<W>(client, remote).await });
        }
        self.processes[host] = Some(Process { child: sys::die_with_us(&mut command).spawn()?, line, tasks, pauses: 0 });
        Ok(())
    }

    /// Starts and ends the faults that are due. Returns whether the run is over.
    fn tick<W: Workload>(&mut self, planned: &mut Vec<usize>) -> io::Result<bool> {
        let (now, case) = (self.bench.now(), self.case);
        let is_due = |&mut index: &mut usize| matches!(case.faults[index].when, When::At(time) if time <= now && now < case.duration);
        planned.extract_if(.., is_due).for_each(|index| _ = self.start_fault(index));
        for (_, span) in self.active.extract_if(.., |&mut (end, _)| end.min(case.duration) <= now).collect::<Vec<_>>() {
            let span = &mut self.trace.faults[span];
            span.end = self.bench.now();
            self.bench.ledger.borrow_mut().fault_ends(span);
            match (span.hosts[0], span.kind == "crash") {
                (host, true) => self.start::<W>(host)?,
                (host, false) => {
                    self.processes[host].iter_mut().filter(|process| process.pauses > 0).for_each(|process| {
                        process.pauses -= 1;
                        sys::set_stopped(&process.child, process.pauses > 0);
                    })
                }
            }
        }
        let mut ledger = self.bench.ledger.borrow_mut();
        let is_finished = !ledger.open_gate(now >= case.duration) && ledger.is_finished();
        Ok(is_finished
            || self.bench.breakdown.borrow().is_some()
            || now > case.duration + self.spec.liveness_period(case))
    }

    /// Returns `None` if the fault found nothing to hit.
    fn start_fault(&mut self, index: usize) -> Option<()> {
        let (fault, now) = (&self.case.faults[index], self.bench.now());
        let who = match fault.effect {
            Effect::Crash { host, .. } | Effect::Pause { host } => host,
            _ => Who::Admin,
        };
        let label = fault.effect.on_process(who)?;
        let host = self.hosts.iter().position(|&known| known == who)?;
        let (process, kind) = (self.processes[host].as_mut()?, fault.effect.kind());
        self.bench.ledger.borrow_mut().fault_begins(now, &fault.effect, &label);
        match fault.effect {
            Effect::Operation { argument, .. } => {
                let op = self.spec.own_fault_op(kind, argument, self.case.nodes)?;
                let mut remote = Remote { line: process.line.clone(), session: (index, 0) };
                process.tasks.spawn_local(async move { drop(remote.perform(&op).await) });
            }
            Effect::Pause { .. } => {
                process.pauses += 1;
                sys::set_stopped(&process.child, true);
            }
            _ => {
                self.clients_on(host)
                    .into_iter()
                    .for_each(|client| self.bench.ledger.borrow_mut().client_dies(client, now));
                self.processes[host] = None;
            }
        }
        self.active.extend((!fault.effect.is_instant()).then_some((now + fault.lasts, self.trace.faults.len())));
        self.trace.faults.push(FaultSpan { kind: kind.into(), label, hosts: vec![host], start: now, end: now });
        self.fired.push(Fired { fault: index, time: now, cue: None });
        Some(())
    }

    fn finish(mut self) -> Observed {
        self.processes.clear();
        let (mut ledger, end) = (self.bench.ledger.borrow_mut(), self.bench.now());
        self.active.iter().for_each(|&(_, span)| self.trace.faults[span].end = end);
        let (last_host, breakdown) = self.bench.breakdown.take().unzip();
        Observed {
            unfinished: ledger
                .unfinished()
                .map(|(client, event)| (self.spec.host_of(self.case, client), event))
                .collect(),
            events: std::mem::take(&mut ledger.events),
            trace: Trace { healed: self.case.duration.min(end), end, ..self.trace },
            fired: self.fired,
            breakdown,
            last_host: last_host.unwrap_or(0),
            ..Observed::default()
        }
    }
}
