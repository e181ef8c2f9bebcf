//! Runs of timed-out operations. They have no deadline, so one is needed only just before a task that builds on it.
//!
//! Detours are explored shortest first. At first each state is reached by one route only. Other routes are tried
//! only if some failure was due to a spare that the first route had used up.

use rustc_hash::FxHashMap;

use super::blame::Blame;
use super::choices::{Choice, Move};
use super::engine::{Branch, Search};
use crate::check::limits::Limit;
use crate::model::Verb;
use crate::model::machine::{DEAD, Machine, State};

/// A level of the tree can be huge, so it is expanded in parts.
const STOPS_AT_A_TIME: usize = 16;

/// A tree of routes from one configuration, whose root is stop 0.
#[derive(Default)]
pub(super) struct Detours {
    stops: Vec<Stop>,
    /// The latest stop with each state and each value of `overwrote`.
    latest: FxHashMap<(State, bool), u32>,
    /// The stops before this one have their children.
    expanded: usize,
    every_route: bool,
    skipped_a_route: bool,
    route_mattered: bool,
}

#[derive(Clone, Copy)]
struct Stop {
    state: State,
    /// Whether the route begins with a write, behind which tasks can hide.
    overwrote: bool,
    parent: u32,
    spare: u32,
    length: u32,
    /// The previous stop with the same state and `overwrote`.
    twin: Option<u32>,
    /// A pending read matches here. That makes a new configuration, which has its own detours.
    is_final: bool,
}

impl Detours {
    pub(super) fn clear(&mut self) {
        self.stops.clear();
        self.latest.clear();
        (self.expanded, self.every_route, self.skipped_a_route, self.route_mattered) = (0, false, false, false);
    }

    pub(super) fn arrival(&self, stop: u32) -> Option<(State, bool)> {
        (stop > 0).then(|| (self.stops[stop as usize].state, self.stops[stop as usize].overwrote))
    }

    pub(super) fn spares_to(&self, mut stop: u32) -> impl Iterator<Item = u32> + Clone {
        std::iter::from_fn(move || {
            let here = self.stops.get(stop as usize).filter(|_| stop > 0)?;
            stop = here.parent;
            Some(here.spare)
        })
    }

    fn uses(&self, stop: u32, spare: u32) -> u32 {
        self.spares_to(stop).filter(|&other| other == spare).count() as u32
    }

    /// Notes that something failed at `stop` because `count` of a spare were used; `used` are those used at the root.
    pub(super) fn blame(&mut self, blame: &mut Blame, stop: u32, spare: u32, count: u32, used: &[u32]) {
        if count <= used[spare as usize] && !self.every_route {
            // This holds by whichever route the state is reached.
            blame.add([spare, count]);
        } else {
            self.route_mattered = true;
            blame.add([spare, count.saturating_sub(self.uses(stop, spare))]);
        }
    }

    /// Whether an earlier route to the same place uses no spare more often than this one.
    fn is_beaten(&self, stop: &Stop, compared: &mut usize) -> bool {
        let uses = |spare| self.uses(stop.parent, spare) + u32::from(spare == stop.spare);
        std::iter::successors(stop.twin, |&twin| self.stops[twin as usize].twin).any(|twin| {
            *compared += 1;
            self.spares_to(twin).all(|spare| self.uses(twin, spare) <= uses(spare))
        })
    }

    fn push(&mut self, stop: Stop) -> u32 {
        let number = self.stops.len() as u32;
        self.latest.insert((stop.state, stop.overwrote), number);
        self.stops.push(stop);
        number
    }

    fn bytes_held(&self) -> usize {
        size_of::<Stop>() * self.stops.capacity() + 16 * self.latest.capacity()
    }
}

impl<M: Machine> Search<'_, M> {
    /// Adds the moves behind the next few detours. False if there are no more detours.
    pub(super) fn add_detours(&mut self, branch: &mut Branch) -> Result<bool, Limit> {
        self.live.seek(self.now());
        if self.live.spares.is_empty() {
            return Ok(false);
        }
        if !self.rationing.permits(self.now()) {
            branch.blame.add(self.rationed());
            return Ok(false);
        }
        let detours = &mut branch.detours;
        if detours.expanded == detours.stops.len() {
            let start_over = detours.skipped_a_route && detours.route_mattered && !detours.every_route;
            if !detours.stops.is_empty() && !start_over {
                return Ok(false);
            }
            detours.clear();
            detours.every_route = start_over;
            let state = self.state;
            detours.push(Stop { state, overwrote: false, parent: 0, spare: 0, length: 0, twin: None, is_final: false });
        }
        // A pending task can do whatever an equal spare can, and leaves the spare for later.
        let tasks = self.distinct_tasks();
        let mut spares = self.live.spares.clone();
        spares.retain(|&spare| tasks.iter().all(|&task| self.task(task).class != self.spares[spare as usize].class));

        branch.choices.clear();
        branch.tried = 0;
        let level = branch.detours.expanded..branch.detours.stops.len().min(branch.detours.expanded + STOPS_AT_A_TIME);
        branch.detours.expanded = level.end;
        for parent in level {
            let bytes = |branch: &Branch| branch.detours.bytes_held() + size_of::<Choice>() * branch.choices.capacity();
            let before = bytes(branch);
            self.expand(branch, parent as u32, &spares, &tasks);
            self.branch_bytes += bytes(branch).saturating_sub(before);
            self.look()?;
        }
        // Serve the due task first, and keep timed-out writes, which fit anywhere, for last.
        let (due, detours) = (self.due(), &branch.detours);
        let due_class = self.task(due).class;
        branch.choices.sort_by_cached_key(|choice| {
            let stop = detours.stops[choice.via as usize];
            let serves_due = match choice.action {
                Move::Arrive => self.machine.step(stop.state, due_class).is_some(),
                action => action == Move::Take(due),
            };
            (!serves_due, stop.overwrote)
        });
        Ok(true)
    }

    fn expand(&mut self, branch: &mut Branch, parent: u32, spares: &[u32], tasks: &[u32]) {
        let Branch { detours, blame, choices, .. } = branch;
        let (from, now) = (detours.stops[parent as usize], self.now());
        let mut work = spares.len() / 4;
        for &number in spares.iter().filter(|_| !from.is_final) {
            let spare = &self.spares[number as usize];
            let writes = spare.verb == Verb::Write;
            // A write would erase the route before it, and a state that nothing observes is no use.
            if writes && parent > 0 {
                continue;
            }
            let Some(state) = self.machine.step(from.state, spare.class).filter(|&state| state != DEAD) else {
                continue;
            };
            let overwrote = from.overwrote || writes;
            let twin = detours.latest.get(&(state, overwrote)).copied();
            let mut stop =
                Stop { state, overwrote, parent, spare: number, length: from.length + 1, twin, is_final: false };
            work += 1;
            if twin.is_some() {
                let known_to_skip = detours.skipped_a_route && !detours.every_route;
                if known_to_skip || detours.is_beaten(&stop, &mut work) {
                    continue;
                }
                if !detours.every_route {
                    detours.skipped_a_route = true;
                    continue;
                }
            }
            let invoked = spare.invokes.partition_point(|&invoke| invoke < now) as u32;
            let usable = invoked.min(self.rationing.cap(number, now));
            if self.used[number as usize] + detours.uses(parent, number) >= usable {
                detours.blame(blame, parent, number, usable, &self.used);
                if usable < invoked {
                    blame.add(self.rationed());
                }
                if self.machine.step(state, self.task(self.due()).class).is_some() {
                    self.restarts.note_shortage(now, number, usable);
                }
                continue;
            }
            if stop.length > self.longest_detour {
                self.detour_was_cut = true;
                break;
            }
            let (via, start) = (detours.stops.len() as u32, choices.len());
            work += tasks.len() / 4;
            for &number in tasks {
                let task = self.task(number);
                match (task.verb, self.machine.step(state, task.class)) {
                    (Verb::Write, _) | (_, None) | (Verb::Append, Some(DEAD)) => {}
                    (Verb::Read, Some(after)) if after == state => stop.is_final = true,
                    _ => choices.push(Choice { via, action: Move::Take(number) }),
                }
            }
            if stop.is_final {
                choices.truncate(start);
                choices.push(Choice { via, action: Move::Arrive });
            }
            detours.push(stop);
        }
        self.subject.meter.spend(work);
    }
}
