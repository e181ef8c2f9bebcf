//! The bench's record of its clients: the history, and what each client must remember across a crash.

use std::ops::Range;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

use super::load::Draw;
use super::op::{Op, OpError};
use super::spec::Spec;
use crate::history::{Event, EventKind, Process};
use crate::model::Model;
use crate::sim::case::{Case, ClientPlan, Effect, Load, Turn};
use crate::sim::random::stream;
use crate::trace::FaultSpan;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Working,
    /// It waits for the others to finish the round.
    Resting,
    Drained,
    Finished,
}

struct Client {
    plan: ClientPlan,
    node_name: String,
    process: u64,
    taken: Vec<Turn>,
    /// The number of the first turn beyond its schedule.
    first_free_number: u32,
    phase: Phase,
    /// The event that began its last operation.
    last: Option<usize>,
    is_pending: bool,
    /// The event that began the acquire of a lock that it holds.
    holding: Option<usize>,
    last_seen: Value,
}

impl Client {
    fn schedule(&self) -> &[Turn] {
        self.plan.schedule.as_deref().unwrap_or_default()
    }

    fn next_number(&self) -> u32 {
        let beyond = || self.first_free_number + (self.taken.len() - self.schedule().len()) as u32;
        self.schedule().get(self.taken.len()).map_or_else(beyond, |turn| turn.number)
    }
}

pub(crate) struct Ledger {
    pub events: Vec<Event>,
    pub(super) load: Load,
    pub(super) duration: u64,
    pub(super) timeout: Option<Duration>,
    seed: u64,
    model: Model,
    has_keys: bool,
    clients: Vec<Client>,
    /// What a client's process number grows by, as in Jepsen, when an outcome is unknown.
    stride: u64,
    /// The phase of the client that is furthest behind.
    slowest: Phase,
    /// Tells clients that a round, or the final operations, have begun.
    gate: watch::Sender<()>,
    rounds_begun: u64,
    pub(super) finals_begun: bool,
}

impl Ledger {
    pub fn new(spec: &Spec, case: &Case) -> Self {
        let client = |plan: &ClientPlan| Client {
            plan: plan.clone(),
            node_name: format!("n{}", plan.node),
            process: plan.id as u64,
            taken: Vec::new(),
            first_free_number: plan.schedule.iter().flatten().map(|turn| turn.number + 1).max().unwrap_or(0),
            phase: Phase::Working,
            last: None,
            is_pending: false,
            holding: None,
            last_seen: Value::Null,
        };
        Ledger {
            events: Vec::new(),
            load: case.load.clone(),
            duration: case.duration,
            timeout: spec.timeout,
            seed: case.seed,
            model: spec.model.clone(),
            has_keys: spec.keys > 1,
            clients: case.load.clients.iter().map(client).collect(),
            stride: case.load.clients.iter().map(|plan| plan.id as u64 + 1).max().unwrap_or(1),
            slowest: if case.load.clients.is_empty() { Phase::Finished } else { Phase::Working },
            gate: watch::Sender::new(()),
            rounds_begun: 1,
            finals_begun: false,
        }
    }

    /// The draw for the client's next turn. Each turn has a stream of its own, whatever the turns before it did.
    pub(super) fn draw(&self, client: usize) -> Draw {
        let client = &self.clients[client];
        let turn = client.next_number().into();
        Draw {
            random: stream(self.seed, ("client", client.plan.id, turn)),
            model: self.model.clone(),
            client: client.plan.id,
            turn,
            values: 0,
            keys: self.has_keys.then_some(self.load.keys),
            last_seen: client.last_seen.clone(),
        }
    }

    pub(super) fn has_turns_left(&self, client: usize) -> bool {
        let Client { plan, taken, .. } = &self.clients[client];
        plan.turns.is_none_or(|turns| taken.len() < turns as usize)
            && plan.schedule.as_ref().is_none_or(|schedule| taken.len() < schedule.len())
    }

    pub(super) fn final_turns(&self, client: usize) -> Range<usize> {
        if self.load.finals { self.clients[client].plan.finals.clone().unwrap_or(0..usize::MAX) } else { 0..0 }
    }

    /// When the client's next turn begins, if the case says.
    pub(super) fn scheduled_start(&self, client: usize) -> Option<u64> {
        let client = &self.clients[client];
        client.schedule().get(client.taken.len()).map(Turn::start)
    }

    /// When the next operation of the client's present turn begins, if the case says.
    pub(super) fn scheduled_follow_up(&self, client: usize) -> Option<u64> {
        let client = &self.clients[client];
        let turn = client.taken.len() - 1;
        client.schedule().get(turn)?.at.get(client.taken[turn].at.len()).copied()
    }

    /// The turns that each client took, final ones included.
    pub fn take_turns(&mut self) -> Vec<Vec<Turn>> {
        self.clients.iter_mut().map(|client| std::mem::take(&mut client.taken)).collect()
    }

    pub(super) fn begin_turn(&mut self, client: usize) {
        let client = &mut self.clients[client];
        client.taken.push(Turn { number: client.next_number(), at: Vec::new() });
    }

    /// Invokes the next operation of the client's turn.
    pub(super) fn begin_operation(&mut self, client: usize, now: u64, op: &mut Op) {
        let times = &mut self.clients[client].taken.last_mut().expect("a turn has begun").at;
        // A pause can put a turn off until the healing, but a turn that is scheduled for then is never taken.
        times.push(if times.is_empty() && !self.finals_begun { now.min(self.duration - 1) } else { now });
        self.invoke(client, now, op);
    }

    fn invoke(&mut self, client: usize, now: u64, op: &mut Op) {
        let client = &mut self.clients[client];
        op.node = client.plan.node;
        (client.last, client.is_pending) = (Some(self.events.len()), true);
        let event = Event::new(client.process, EventKind::Invoke, op.f, op.value.clone());
        self.events.push(Event { time: Some(now), key: op.key.clone(), node: Some(client.node_name.clone()), ..event });
    }

    pub(super) fn complete(&mut self, client: usize, now: u64, result: &Result<Value, OpError>) -> EventKind {
        let client = &mut self.clients[client];
        let invocation = &self.events[client.last.expect("an operation was invoked")];
        let mut event = Event { time: Some(now), ..invocation.clone() };
        (event.kind, event.error) = match result {
            Ok(_) => (EventKind::Ok, None),
            Err(OpError::Failed(reason)) => (EventKind::Fail, Some(reason.clone())),
            Err(OpError::Unknown(reason)) => (EventKind::Info, Some(reason.clone())),
        };
        if let Ok(value) = result {
            event.value = value.clone();
        }
        match (event.kind, event.f.as_str()) {
            (EventKind::Ok, "acquire") if self.model.name() == Model::lock().name() => client.holding = client.last,
            (EventKind::Ok | EventKind::Info, "release") => client.holding = None,
            (EventKind::Ok, "read" | "write") => client.last_seen = event.value.clone(),
            _ => {}
        }
        client.is_pending = false;
        client.process += if event.kind == EventKind::Info { self.stride } else { 0 };
        let kind = event.kind;
        self.events.push(event);
        kind
    }

    /// The client's operation may or may not happen, and a lock that it held is no longer in use.
    pub fn client_dies(&mut self, client: usize, now: u64) {
        if let Client { is_pending: false, holding: Some(acquire), .. } = self.clients[client] {
            self.invoke(client, now, &mut Op { key: self.events[acquire].key.clone(), ..Op::new("release", ()) });
        }
        if self.clients[client].is_pending {
            self.complete(client, now, &Err(OpError::unknown("its host crashed")));
        }
    }

    pub fn fault_begins(&mut self, now: u64, effect: &Effect, label: &str) {
        let start = if effect.is_instant() { "" } else { "start-" };
        self.mark_fault(now, format!("{start}{}", effect.kind()), label);
    }

    pub fn fault_ends(&mut self, span: &FaultSpan) {
        self.mark_fault(span.end, format!("stop-{}", span.kind), &span.label);
    }

    pub fn mark_fault(&mut self, now: u64, f: String, label: &str) {
        self.events.push(Event {
            time: Some(now),
            process: Process::Nemesis,
            ..Event::new(0, EventKind::Info, f, label)
        });
    }

    pub(super) fn has_finished_round(&self, client: usize) -> bool {
        let turns = self.clients[client].taken.len() as u64;
        self.load.round.is_some_and(|round| turns >= self.rounds_begun * u64::from(round.get()))
    }

    /// Returns what will tell the client to go on, if it has to wait in this phase.
    pub(super) fn reach(&mut self, client: usize, phase: Phase) -> watch::Receiver<()> {
        self.clients[client].phase = phase;
        self.slowest = self.clients.iter().map(|client| client.phase).min().unwrap_or(Phase::Finished);
        self.gate.subscribe()
    }

    /// Begins the next round, or the final operations, if every client is ready. Returns whether it did.
    pub fn open_gate(&mut self, is_healed: bool) -> bool {
        match self.slowest {
            Phase::Resting => {
                self.clients
                    .iter_mut()
                    .filter(|client| client.phase == Phase::Resting)
                    .for_each(|client| client.phase = Phase::Working);
                (self.slowest, self.rounds_begun) = (Phase::Working, self.rounds_begun + 1);
            }
            Phase::Drained if is_healed && !self.finals_begun => self.finals_begun = true,
            _ => return false,
        }
        self.gate.send_replace(());
        true
    }

    pub fn is_finished(&self) -> bool {
        self.slowest == Phase::Finished
    }

    /// The clients that hold the run up, each with the event that began its last operation.
    pub fn unfinished(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let is_late = |client: &Client| client.phase == self.slowest && client.phase != Phase::Finished;
        self.clients
            .iter()
            .enumerate()
            .filter(move |(_, client)| is_late(client))
            .map(|(index, client)| (index, client.last))
    }
}
