//! What the bench sees of a run: its digest, its trace, and the moments that faults are aimed at.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashSet, FxHasher};
use serde::{Deserialize, Serialize};

use super::case::{Turn, Who};
use super::world::World;
use crate::history::{Event, EventKind};
use crate::trace::{LogLine, Message, Trace};

/// A traced message keeps this much of its contents.
const LONGEST_BODY: usize = 1000;

/// Something that a host did. Cases name these by how they print.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Moment {
    Send(&'static str),
    Receive(&'static str),
    Operation(EventKind, &'static str),
    Label(&'static str),
    Connect,
    Write,
    Sync,
    Restart,
}

impl Moment {
    /// Equality by where the text lies, which is far cheaper. Two copies of one text are merged when counts are summed.
    fn is(self, other: Moment) -> bool {
        match (self, other) {
            (Moment::Send(one), Moment::Send(other))
            | (Moment::Receive(one), Moment::Receive(other))
            | (Moment::Label(one), Moment::Label(other)) => std::ptr::eq(one, other),
            _ => self == other,
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Moment::Send(kind) => write!(out, "send {}", kind.to_lowercase()),
            Moment::Receive(kind) => write!(out, "receive {}", kind.to_lowercase()),
            Moment::Operation(kind, f) => write!(out, "{kind} {f}"),
            Moment::Label(label) => write!(out, "label {label}"),
            Moment::Connect => out.write_str("connect"),
            Moment::Write => out.write_str("write"),
            Moment::Sync => out.write_str("sync"),
            Moment::Restart => out.write_str("restart"),
        }
    }
}

/// Node code went wrong in a way that ends the run.
#[derive(Clone, Debug)]
pub(crate) struct Breakdown {
    pub kind: String,
    /// The same for every run that breaks in the same place.
    pub cause: String,
    /// What the host did, to follow its name.
    pub what: String,
}

struct Counted {
    moment: Moment,
    hash: u64,
    count: u32,
    last: u64,
    /// The faults that wait for it.
    aimed: Vec<usize>,
}

/// A message's kind, its other end and its time.
pub(crate) type Exchange = (&'static str, usize, u64);

#[derive(Clone, Default)]
pub(crate) struct HostRecord {
    pub last_sent: Option<Exchange>,
    pub last_received: Option<Exchange>,
    /// Hashes of its last two different sends and receives.
    recent: [u64; 2],
}

pub(super) struct Recorder {
    digest: FxHasher,
    is_tracing: bool,
    pub trace: Trace,
    moments: Vec<Counted>,
    hosts: Vec<HostRecord>,
    sequences: FxHashSet<u32>,
    pub breakdown: Option<Breakdown>,
}

/// A fault of the case that fired.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Fired {
    pub fault: usize,
    pub time: u64,
    pub cue: Option<Cue>,
}

/// The event that an aimed fault followed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Cue {
    pub here: Who,
    pub peer: Option<Who>,
    /// Its place among the like events on that host at that instant, from 1.
    pub count: u32,
}

impl Cue {
    pub fn resolve(self, who: Who) -> Option<Who> {
        match who {
            Who::Here => Some(self.here),
            Who::Peer => self.peer,
            _ => Some(who),
        }
    }
}

/// All that is known of a finished run, before it is judged.
#[derive(Default)]
pub(crate) struct Observed {
    pub digest: u64,
    /// How many times a host ran, as a measure of cost that is the same on every machine.
    pub steps: u64,
    /// Each client's turns, as it took them.
    pub turns: Vec<Vec<Turn>>,
    pub events: Vec<Event>,
    pub trace: Trace,
    /// How often each moment came, by name.
    pub moments: BTreeMap<String, u32>,
    /// When each label was last reached, by the name of its moment.
    pub labels: Vec<(String, u64)>,
    /// Hashes of the sequences of three message kinds that some host sent and received.
    pub sequences: Vec<u32>,
    pub fired: Vec<Fired>,
    pub breakdown: Option<Breakdown>,
    /// Empty for a real run, whose messages the bench does not see.
    pub hosts: Vec<HostRecord>,
    /// The host that ran last, or was about to.
    pub last_host: usize,
    /// Each client that did not finish: its host, and the index of the event that began its last operation.
    pub unfinished: Vec<(usize, Option<usize>)>,
}

impl Recorder {
    pub fn new(hosts: &[Who], is_tracing: bool) -> Self {
        Recorder {
            digest: FxHasher::default(),
            is_tracing,
            trace: Trace { hosts: hosts.iter().map(Who::to_string).collect(), ..Trace::default() },
            moments: Vec::new(),
            hosts: vec![HostRecord::default(); hosts.len()],
            sequences: FxHashSet::default(),
            breakdown: None,
        }
    }

    pub fn absorb(&mut self, what: impl Hash) {
        what.hash(&mut self.digest);
    }

    /// Returns the message's index, if the run is traced.
    pub fn trace_message(
        &mut self,
        sent: u64,
        from: usize,
        to: usize,
        kind: &str,
        body: &[u8],
        typed: bool,
    ) -> Option<usize> {
        self.is_tracing.then(|| {
            let text = typed.then(|| String::from_utf8_lossy(&body[..body.len().min(LONGEST_BODY)]).into_owned());
            let (kind, bytes) = (kind.to_lowercase(), body.len());
            self.trace.messages.push(Message { from, to, kind, body: text, bytes, sent, received: None, held: false });
            self.trace.messages.len() - 1
        })
    }

    pub fn message_arrived(&mut self, message: usize, now: u64, receiver_is_paused: bool) {
        let message = &mut self.trace.messages[message];
        message.received = Some(now);
        message.held |= receiver_is_paused;
    }

    pub fn message_held(&mut self, message: usize) {
        self.trace.messages[message].held = true;
    }
}

impl World {
    /// Notes that the running host did something, and fires the faults aimed at that.
    pub(crate) fn happened(&mut self, moment: Moment, peer: Option<usize>) {
        let recorder = &mut self.recorder;
        let index = recorder.moments.iter().position(|known| known.moment.is(moment)).unwrap_or_else(|| {
            let (hash, aimed) = (FxBuildHasher.hash_one(moment), self.faults.aimed_at(&moment.to_string()));
            recorder.moments.push(Counted { moment, hash, count: 0, last: 0, aimed });
            recorder.moments.len() - 1
        });
        let (counted, recent) = (&mut recorder.moments[index], &mut recorder.hosts[self.current].recent);
        (counted.count, counted.last) = (counted.count + 1, self.agenda.now);
        (self.agenda.now, self.current, counted.hash).hash(&mut recorder.digest);
        if recent[1] != counted.hash && matches!(moment, Moment::Send(_) | Moment::Receive(_)) {
            recorder.sequences.insert(FxBuildHasher.hash_one((recent[0], recent[1], counted.hash)) as u32);
            *recent = [recent[1], counted.hash];
        }
        for position in 0..counted.aimed.len() {
            self.count_towards(self.recorder.moments[index].aimed[position], peer);
        }
    }

    pub(super) fn sent(&mut self, kind: &'static str, to: usize) {
        self.recorder.hosts[self.current].last_sent = Some((kind, to, self.agenda.now));
        self.happened(Moment::Send(kind), Some(to));
    }

    pub(crate) fn received(&mut self, kind: &'static str, from: usize) {
        self.recorder.hosts[self.current].last_received = Some((kind, from, self.agenda.now));
        self.happened(Moment::Receive(kind), Some(from));
    }

    /// Notes a change to the running host's disk.
    pub(crate) fn wrote(&mut self, what: impl Hash) {
        self.recorder.absorb(what);
        self.happened(Moment::Write, None);
    }

    pub(crate) fn break_down(&mut self, breakdown: Breakdown) {
        self.recorder.breakdown.get_or_insert(breakdown);
    }

    pub(super) fn log(&mut self, level: &str, text: String) {
        self.recorder.trace.logs.push(LogLine { host: self.current, time: self.agenda.now, level: level.into(), text });
    }

    pub(super) fn finish(&mut self, steps: u64) -> Observed {
        let (recorder, now) = (&mut self.recorder, self.agenda.now);
        let events = std::mem::take(&mut self.ledger.events);
        events.iter().for_each(|event| recorder.absorb((event.time, &event.process, event.kind, &event.value)));
        let mut trace = std::mem::take(&mut recorder.trace);
        trace.faults.iter_mut().for_each(|span| span.end = span.end.min(now));
        (trace.healed, trace.end) = (self.faults.heal_time.min(now), now);
        let mut moments = BTreeMap::new();
        for counted in &recorder.moments {
            *moments.entry(counted.moment.to_string()).or_default() += counted.count;
        }
        let labels = recorder.moments.iter().filter(|counted| matches!(counted.moment, Moment::Label(_)));
        Observed {
            labels: labels.map(|counted| (counted.moment.to_string(), counted.last)).collect(),
            digest: recorder.digest.finish(),
            steps,
            turns: self.ledger.take_turns(),
            events,
            trace,
            moments,
            sequences: recorder.sequences.drain().collect(),
            fired: std::mem::take(&mut self.faults.fired),
            breakdown: recorder.breakdown.take(),
            hosts: std::mem::take(&mut recorder.hosts),
            last_host: self.current,
            unfinished: self.ledger.unfinished().map(|(client, event)| (self.homes[client], event)).collect(),
        }
    }
}
