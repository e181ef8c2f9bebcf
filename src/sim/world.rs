//! The state of a run, and the life and death of its hosts.

use std::cell::RefCell;
use std::task::{Poll, Waker};

use rustc_hash::FxHashMap;
use turmoil_net::shim::tokio::net::UdpSocket;

use super::agenda::{Agenda, Due};
use super::case::{Case, Crash, MILLISECOND, SECOND, Who, lingering};
use super::disk::Disk;
use super::faults::Faults;
use super::kernel::Kernels;
use super::random::{Dice, stream};
use super::recorder::{Moment, Recorder};
use super::tcp::Tcp;
use super::wire::Wire;
use crate::sys;
use crate::workload::{Ledger, Spec};

/// 2030-01-01, where the wall clock starts.
const WALL_AT_START: u64 = 1_893_456_000 * SECOND;

thread_local!(static WORLD: RefCell<Option<World>> = const { RefCell::new(None) });

pub(super) fn with_world<R>(action: impl FnOnce(&mut World) -> R) -> R {
    WORLD.with_borrow_mut(|world| action(world.as_mut().expect("a run is under way")))
}

/// Whether the caller is node code inside a run.
pub(crate) fn is_running() -> bool {
    WORLD.with_borrow(Option::is_some)
}

pub(super) fn is_busy() -> bool {
    WORLD.with(|world| world.try_borrow_mut().is_err())
}

/// Acts for the running host. Outside a run, or once the host has crashed, it does nothing.
pub(crate) fn alive<R>(action: impl FnOnce(&mut World) -> R) -> Option<R> {
    WORLD.with_borrow_mut(|world| {
        world.as_mut().filter(|world| world.hosts[world.current].is_up && !world.is_burying).map(action)
    })
}

/// A fault's effect on a wall clock.
pub(super) struct Skew {
    pub fault: usize,
    pub since: u64,
    pub jump: i64,
    pub drift_percent: i32,
}

pub(super) struct Host {
    pub who: Who,
    pub is_up: bool,
    has_power: bool,
    /// Counts its starts.
    pub life: u32,
    /// How many faults pause it.
    pub pauses: u32,
    pub skews: Vec<Skew>,
    /// The earliest timer on the agenda.
    timer: u64,
    /// Tasks that the simulator is to wake, each with its time.
    sleepers: Vec<(u64, Waker)>,
    disk: Disk,
    disk_dice: Dice,
    pub udp: FxHashMap<u16, UdpSocket>,
}

pub(crate) struct World {
    pub(super) agenda: Agenda,
    pub(super) hosts: Vec<Host>,
    /// The host that runs or last ran.
    pub(super) current: usize,
    /// Whether a dead process's destructors are running.
    pub(super) is_burying: bool,
    pub(super) wire: Wire,
    pub(super) tcp: Tcp,
    pub(super) datagrams_in_flight: usize,
    pub(super) faults: Faults,
    pub(super) recorder: Recorder,
    pub(super) ledger: Ledger,
    /// The host of each client.
    pub(super) homes: Vec<usize>,
    longest_sync: u64,
    /// When every request must have been served, if no delay lingers.
    pub(super) deadline: u64,
    /// No run of this case goes on beyond it.
    horizon: u64,
    pub(super) kernels: Kernels,
}

impl World {
    /// Makes this thread's world, and returns how many hosts it has.
    pub(super) fn install(spec: &Spec, case: &Case, trace: bool) -> usize {
        let names = spec.hosts(case);
        let mut agenda = Agenda::default();
        let host = |(index, &who): (usize, &Who)| {
            // tokio's timers tick in milliseconds from a runtime's start, so hosts start out of step.
            agenda.at(stream(case.seed, ("boot", who)).u64(..MILLISECOND), Due::Boot(index));
            Host {
                who,
                is_up: false,
                has_power: true,
                life: 0,
                pauses: 0,
                skews: Vec::new(),
                timer: u64::MAX,
                sleepers: Vec::new(),
                disk: Disk::default(),
                disk_dice: Dice::new(stream(case.seed, ("disk", who))),
                udp: FxHashMap::default(),
            }
        };
        let hosts = names.iter().enumerate().map(host).collect();
        let deadline = case.duration.max(case.load.last_scheduled_time()) + spec.liveness_period(case);
        let world = World {
            faults: Faults::new(case, &mut agenda),
            agenda,
            hosts,
            current: 0,
            is_burying: false,
            datagrams_in_flight: 0,
            wire: Wire::new(case.seed, case.network, &names),
            tcp: Tcp::new(names.len()),
            recorder: Recorder::new(&names, trace),
            ledger: Ledger::new(spec, case),
            homes: (0..case.load.clients.len()).map(|client| spec.host_of(case, client)).collect(),
            longest_sync: case.sync,
            deadline,
            horizon: deadline + lingering(&case.faults),
            kernels: Kernels::new(names.len()),
        };
        WORLD.set(Some(world));
        names.len()
    }

    pub(super) fn is_unreachable(&self, from: usize, to: usize) -> bool {
        self.wire.is_cut(from, to) || !self.hosts[to].has_power
    }

    /// Lets clients go on that were waiting for each other, and says whether all have finished.
    pub(super) fn is_over(&mut self) -> bool {
        if self.ledger.open_gate(self.faults.are_healed) {
            self.homes.iter().for_each(|&host| self.agenda.after(0, Due::Wake(host)));
        }
        self.faults.are_healed && self.ledger.is_finished()
    }

    /// Makes `index` the running host, and returns its life unless it is down.
    pub(super) fn enter(&mut self, index: usize) -> Option<u32> {
        let (host, now) = (&self.hosts[index], self.agenda.now);
        let skew = |skew: &Skew| skew.jump + (now - skew.since) as i64 / 100 * i64::from(skew.drift_percent);
        sys::set_clocks(now, (WALL_AT_START + now).saturating_add_signed(host.skews.iter().map(skew).sum()));
        self.current = index;
        self.kernels.select(index);
        host.is_up.then_some(host.life)
    }

    /// Has a task woken when its host next runs. Woken from outside, its runtime would take a lock and park twice.
    pub(super) fn wake_inside(&mut self, host: usize, waker: Option<Waker>) {
        self.hosts[host].sleepers.extend(waker.map(|waker| (0, waker)));
    }

    /// Call it inside the running host's runtime.
    pub(super) fn wake_sleepers(&mut self) {
        let due = self.hosts[self.current].sleepers.extract_if(.., |&mut (until, _)| until <= self.agenda.now);
        due.for_each(|(_, waker)| waker.wake());
    }

    pub(super) fn set_timer(&mut self, index: usize, time: u64) {
        let host = &mut self.hosts[index];
        if time < host.timer.min(self.horizon) {
            host.timer = time;
            self.agenda.at(time, Due::Timer(index));
        }
    }

    /// Returns the host unless an earlier timer has replaced this one.
    pub(super) fn timer_fires(&mut self, index: usize) -> Option<usize> {
        let host = &mut self.hosts[index];
        (host.timer <= self.agenda.now).then(|| {
            host.timer = u64::MAX;
            index
        })
    }

    pub(super) fn boot(&mut self, index: usize) -> Option<usize> {
        let host = &mut self.hosts[index];
        if host.is_up || self.faults.holds_down(index) {
            return None;
        }
        (host.is_up, host.has_power, host.life) = (true, true, host.life + 1);
        let is_restart = host.life > 1;
        self.resume_stalled();
        if is_restart {
            self.current = index;
            self.happened(Moment::Restart, None);
        }
        Some(index)
    }

    /// Takes effect at once, even in the middle of the host's own step: all that its code does from here on is inert.
    pub(super) fn crash(&mut self, index: usize, how: Crash) {
        self.close_connections(index, how == Crash::Kill);
        self.close_listeners(index);
        self.kernels.select(index);
        let host = &mut self.hosts[index];
        host.udp.clear();
        self.kernels.select(self.current);
        (host.is_up, host.has_power) = (false, how == Crash::Kill);
        host.sleepers.clear();
        host.disk.close_all();
        if how != Crash::Kill {
            host.disk.lose_power((how == Crash::TornWrites).then(|| host.disk_dice.at(self.agenda.now)));
        }
        for client in (0..self.homes.len()).filter(|&client| self.homes[client] == index) {
            self.ledger.client_dies(client, self.agenda.now);
        }
    }

    /// Names the running process, so that a handle kept in a static is useless to any other.
    pub(crate) fn process(&self) -> (usize, u32) {
        (self.current, self.hosts[self.current].life)
    }

    pub(crate) fn disk(&mut self) -> &mut Disk {
        &mut self.hosts[self.current].disk
    }

    /// When a sync that begins now completes.
    pub(crate) fn sync_completion(&mut self) -> u64 {
        let now = self.agenda.now;
        now + self.hosts[self.current].disk_dice.at(now).u64(self.longest_sync / 2..=self.longest_sync)
    }

    /// Waits to the nanosecond, which tokio's timers cannot.
    pub(crate) fn sleep_until(&mut self, time: u64, waker: &Waker) -> Poll<()> {
        if time <= self.agenda.now {
            return Poll::Ready(());
        }
        let sleepers = &mut self.hosts[self.current].sleepers;
        if sleepers.iter().all(|&(until, _)| until != time) {
            self.agenda.at(time, Due::Wake(self.current));
        }
        sleepers.push((time, waker.clone()));
        Poll::Pending
    }

    /// The address of the host with this name.
    pub(crate) fn look_up(&self, name: &str) -> Option<std::net::IpAddr> {
        let who = name.parse::<Who>().ok()?;
        let host = self.hosts.iter().position(|host| host.who == who)?;
        Some(super::address::ip(super::address::Range::Public, host))
    }

    /// The host that sent from `address`.
    pub(crate) fn host_at(&self, address: std::net::SocketAddr) -> usize {
        super::address::host_at(address.ip(), self.hosts.len()).unwrap_or(self.current)
    }
}
