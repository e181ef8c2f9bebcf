//! Applies a case's faults: fires each at its time or event, and undoes it when it ends or the run heals.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;

use super::agenda::{Agenda, Due};
use super::case::{Case, Direction, Effect, Fault, Links, When, Who, lingering};
use super::recorder::{Cue, Fired};
use super::wire::Impairment;
use super::world::{Skew, World};
use crate::trace::FaultSpan;

pub(super) enum Change {
    Start(usize),
    Flap(usize),
    End(usize),
    HealAll,
}

#[derive(Default)]
struct State {
    /// How often its event has come.
    seen: u32,
    /// The last event that counted, and its time.
    cue: Option<(Cue, u64)>,
    /// Its place in the trace, while it is active.
    span: Option<usize>,
    /// The links that a partition cuts, and whether they are cut just now.
    links: Vec<(usize, usize)>,
    is_cutting: bool,
}

pub(super) struct Faults {
    planned: Vec<Fault>,
    states: Vec<State>,
    /// Hosts that a crash keeps down.
    down: Vec<usize>,
    pub fired: Vec<Fired>,
    pub heal_time: u64,
    pub are_healed: bool,
    /// Reaches the task that performs the workload's own faults.
    pub admin: Option<UnboundedSender<(String, u64)>>,
}

impl Faults {
    pub fn new(case: &Case, agenda: &mut Agenda) -> Self {
        agenda.at(case.duration, Due::Fault(Change::HealAll));
        for (index, fault) in case.faults.iter().enumerate() {
            if let When::At(time) = fault.when {
                agenda.at(time, Due::Fault(Change::Start(index)));
            }
        }
        Faults {
            planned: case.faults.clone(),
            states: case.faults.iter().map(|_| State::default()).collect(),
            down: Vec::new(),
            fired: Vec::new(),
            heal_time: case.duration,
            are_healed: false,
            admin: None,
        }
    }

    pub fn aimed_at(&self, moment: &str) -> Vec<usize> {
        let is_aimed =
            |&index: &usize| matches!(&self.planned[index].when, When::After { event, .. } if event == moment);
        (0..self.planned.len()).filter(is_aimed).collect()
    }

    pub fn holds_down(&self, host: usize) -> bool {
        self.down.contains(&host)
    }
}

fn span_of(nanos: u64) -> String {
    format!("{:.1?}", Duration::from_nanos(nanos))
}

impl World {
    /// Counts one occurrence, on the running host, of the event that this fault waits for.
    pub(super) fn count_towards(&mut self, index: usize, peer: Option<usize>) {
        let When::After { host, since, count, delay, .. } = self.faults.planned[index].when else { return };
        let (state, here, now) = (&mut self.faults.states[index], self.hosts[self.current].who, self.agenda.now);
        if state.seen >= count || now < since || host.is_some_and(|host| host != here) {
            return;
        }
        let before = state.cue.filter(|&(cue, time)| (cue.here, time) == (here, now)).map_or(0, |(cue, _)| cue.count);
        state.cue = Some((Cue { here, peer: peer.map(|peer| self.hosts[peer].who), count: before + 1 }, now));
        state.seen += 1;
        if state.seen == count {
            match delay {
                0 => self.change_faults(Change::Start(index)),
                _ => self.agenda.after(delay, Due::Fault(Change::Start(index))),
            }
        }
    }

    pub(super) fn change_faults(&mut self, change: Change) {
        match change {
            Change::Start(index) if !self.faults.are_healed => self.start_fault(index),
            Change::Start(_) => {}
            Change::Flap(index) => self.flap(index),
            Change::End(index) => self.end_fault(index),
            Change::HealAll => {
                self.faults.are_healed = true;
                (0..self.faults.planned.len()).for_each(|index| self.end_fault(index));
                let fired = self.faults.fired.iter().map(|fired| &self.faults.planned[fired.fault]);
                self.agenda.at(self.deadline + lingering(fired), Due::Deadline);
            }
        }
    }

    fn start_fault(&mut self, index: usize) {
        let (Fault { when, effect, lasts }, now) = (self.faults.planned[index].clone(), self.agenda.now);
        let Some((hosts, mut label)) = self.apply(index, &effect) else { return };
        let cue = self.cue_of(index);
        if let (When::After { event, delay, .. }, Some(Cue { here, .. })) = (&when, cue) {
            let gap = if *delay == 0 { "just".to_owned() } else { span_of(*delay) };
            label += &format!(", {gap} after \"{event}\" on {here}");
        }
        self.ledger.fault_begins(now, &effect, &label);
        self.faults.fired.push(Fired { fault: index, time: now, cue });
        let (spans, end) = (&mut self.recorder.trace.faults, if effect.is_instant() { now } else { u64::MAX });
        if !effect.is_instant() {
            self.faults.states[index].span = Some(spans.len());
            self.agenda.after(lasts, Due::Fault(Change::End(index)));
        }
        spans.push(FaultSpan { kind: effect.kind().into(), label, hosts: hosts.clone(), start: now, end });
        match effect {
            Effect::Crash { how, .. } => self.crash(hosts[0], how),
            Effect::Partition { .. } => self.flap(index),
            _ => {}
        }
    }

    fn cue_of(&self, index: usize) -> Option<Cue> {
        self.faults.states[index].cue.map(|(cue, _)| cue)
    }

    fn resolve(&self, index: usize, who: Who) -> Option<usize> {
        let who = self.cue_of(index).map_or(Some(who), |cue| cue.resolve(who))?;
        self.hosts.iter().position(|host| host.who == who)
    }

    /// Whether it is up, or has yet to start for the first time, as it has when a script strikes at time zero.
    fn can_be_stopped(&self, host: usize) -> bool {
        self.hosts[host].is_up || self.hosts[host].life == 0 && !self.faults.holds_down(host)
    }

    fn names(&self, hosts: &[usize]) -> String {
        hosts.iter().map(|&host| self.hosts[host].who.to_string()).collect::<Vec<_>>().join(", ")
    }

    /// The links, the hosts at their ends, and how to say where they are.
    fn resolve_links(&self, index: usize, links: Links) -> Option<(Links<usize>, Vec<usize>, String)> {
        Some(match links {
            Links::All => (Links::All, (0..self.hosts.len()).collect(), "on every link".into()),
            Links::Of(host) => {
                let host = self.resolve(index, host)?;
                (Links::Of(host), vec![host], format!("to and from {}", self.hosts[host].who))
            }
            Links::Between(one, other) => {
                let (one, other) = (self.resolve(index, one)?, self.resolve(index, other)?);
                let place = format!("between {} and {}", self.hosts[one].who, self.hosts[other].who);
                (one != other).then_some((Links::Between(one, other), vec![one, other], place))?
            }
        })
    }

    /// Returns the hosts hit and what happened to them, or `None` if the fault found nothing to hit.
    fn apply(&mut self, index: usize, effect: &Effect) -> Option<(Vec<usize>, String)> {
        let mut impair = |links, impairment, what: String| {
            let (links, hosts, place) = self.resolve_links(index, links)?;
            self.wire.impair(index, links, impairment);
            Some((hosts, what.replace("{}", &place)))
        };
        match *effect {
            Effect::Delay { links, extra, jitter: false } => {
                impair(links, Impairment::Slow(extra), format!("packets {{}} take {} longer", span_of(extra)))
            }
            Effect::Delay { links, extra, jitter: true } => {
                impair(links, Impairment::Jitter(extra), format!("packets {{}} take up to {} longer", span_of(extra)))
            }
            Effect::Loss { links, percent } => {
                impair(links, Impairment::Loss(percent), format!("{percent}% of datagrams {{}} are lost"))
            }
            Effect::Duplicate { links, percent } => {
                impair(links, Impairment::Duplicate(percent), format!("{percent}% of datagrams {{}} arrive twice"))
            }
            Effect::Reorder { links, percent } => {
                impair(links, Impairment::Reorder(percent), format!("{percent}% of datagrams {{}} are overtaken"))
            }
            Effect::Withhold { from, to } => {
                let (from, to) = (self.resolve(index, from)?, self.resolve(index, to)?);
                if from == to {
                    return None;
                }
                let until = self.faults.heal_time.min(self.agenda.now + self.faults.planned[index].lasts);
                let label = format!("messages from {} to {} are withheld", self.hosts[from].who, self.hosts[to].who);
                self.wire.withhold(from, to, until);
                Some((vec![from, to], label))
            }
            Effect::Reset { links } => {
                let (links, hosts, place) = self.resolve_links(index, links)?;
                self.reset_connections(links).then(|| (hosts, format!("connections {place} reset")))
            }
            Effect::Partition { ref side, bridge, direction, flap } => {
                self.partition(index, side, bridge, direction, flap)
            }
            Effect::Crash { host, .. } => {
                let host = self.resolve(index, host).filter(|&host| self.can_be_stopped(host))?;
                self.faults.down.push(host);
                Some((vec![host], effect.on_process(self.hosts[host].who)?))
            }
            Effect::Pause { host } => {
                let host = self.resolve(index, host).filter(|&host| self.can_be_stopped(host))?;
                self.hosts[host].pauses += 1;
                Some((vec![host], effect.on_process(self.hosts[host].who)?))
            }
            Effect::Clock { host, jump, drift_percent } => {
                let host = self.resolve(index, host)?;
                self.hosts[host].skews.push(Skew { fault: index, since: self.agenda.now, jump, drift_percent });
                let (way, who) = (if jump < 0 { "back" } else { "ahead" }, self.hosts[host].who);
                let drift = if drift_percent == 0 { String::new() } else { format!(" and drifts {drift_percent:+}%") };
                Some((vec![host], format!("{who}'s wall clock jumps {} {way}{drift}", span_of(jump.unsigned_abs()))))
            }
            Effect::Operation { ref name, argument } => {
                let admin = self.resolve(index, Who::Admin)?;
                self.faults.admin.as_ref()?.send((name.clone(), argument)).ok()?;
                self.agenda.after(0, Due::Wake(admin));
                Some((vec![admin], effect.on_process(Who::Admin)?))
            }
        }
    }

    /// Client hosts keep their links unless they are on the `side`, so they can still ask a node that is cut off.
    fn partition(
        &mut self,
        index: usize,
        side: &[Who],
        bridge: Option<Who>,
        direction: Direction,
        flap: Option<u64>,
    ) -> Option<(Vec<usize>, String)> {
        let bridge = bridge.and_then(|who| self.resolve(index, who));
        // "here" may be a node that is also named by number.
        let mut seen = BTreeSet::new();
        let side: Vec<usize> =
            side.iter().filter_map(|&who| self.resolve(index, who)).filter(|&host| seen.insert(host)).collect();
        let is_other = |&host: &usize| matches!(self.hosts[host].who, Who::Node(_)) && !side.contains(&host);
        let others: Vec<usize> = (0..self.hosts.len()).filter(is_other).filter(|&host| Some(host) != bridge).collect();
        if side.is_empty() || others.is_empty() {
            return None;
        }
        let links = &mut self.faults.states[index].links;
        for (&near, &far) in side.iter().flat_map(|near| others.iter().map(move |far| (near, far))) {
            links.extend((direction != Direction::Incoming).then_some((near, far)));
            links.extend((direction != Direction::Outgoing).then_some((far, near)));
        }
        let far = if others.len() > 4 { format!("the other {} nodes", others.len()) } else { self.names(&others) };
        let mut label = match direction {
            Direction::Both => format!("{} cut off from {far}", self.names(&side)),
            Direction::Outgoing => format!("packets from {} to {far} are stopped", self.names(&side)),
            Direction::Incoming => format!("packets from {far} to {} are stopped", self.names(&side)),
        };
        label.extend(bridge.map(|bridge| format!(", with {} as a bridge", self.hosts[bridge].who)));
        label.extend(flap.map(|period| format!(", flapping every {}", span_of(period))));
        Some((side, label))
    }

    /// Cuts or joins an active partition's links, whichever they are not.
    fn flap(&mut self, index: usize) {
        if self.faults.states[index].span.is_some() {
            self.set_cutting(index, !self.faults.states[index].is_cutting);
            if let Effect::Partition { flap: Some(period), .. } = self.faults.planned[index].effect {
                self.agenda.after(period, Due::Fault(Change::Flap(index)));
            }
        }
    }

    fn set_cutting(&mut self, index: usize, cut: bool) {
        let state = &mut self.faults.states[index];
        if std::mem::replace(&mut state.is_cutting, cut) != cut {
            state.links.iter().for_each(|&(from, to)| self.wire.set_cut(from, to, cut));
            self.resume_stalled();
        }
    }

    fn end_fault(&mut self, index: usize) {
        let Some(span) = self.faults.states[index].span.take() else { return };
        let span = &mut self.recorder.trace.faults[span];
        span.end = self.agenda.now;
        self.ledger.fault_ends(span);
        let host = span.hosts[0];
        match self.faults.planned[index].effect {
            Effect::Partition { .. } => self.set_cutting(index, false),
            Effect::Crash { .. } => {
                self.faults.down.retain(|&down| down != host);
                self.agenda.after(0, Due::Boot(host));
            }
            Effect::Pause { .. } => {
                self.hosts[host].pauses -= 1;
                self.agenda.after(0, Due::Wake(host));
            }
            Effect::Clock { .. } => self.hosts[host].skews.retain(|skew| skew.fault != index),
            _ => self.wire.repair(index),
        }
    }
}
