//! Records a history from a test that ruckus does not run.

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::{Error, Event, EventKind, History, Process};

/// Collects what clients do on any thread, task or simulated host. Clones share one history.
///
/// Events are kept in the order of the calls, so invoke before a request is sent and complete after its answer came.
///
/// ```
/// use ruckus::check::{Verdict, check};
/// use ruckus::{Model, history::Recorder};
///
/// let start = std::time::Instant::now();
/// let recorder = Recorder::new(move || start.elapsed());
///
/// recorder.invoke(0, "write", 3).ok(3);
/// recorder.fault("crash", "the server is killed");
/// recorder.invoke(1, "read", ()).ok(());
///
/// let outcome = check(&recorder.history()?, &Model::register(), &Default::default())?;
/// assert_eq!(outcome.verdict, Verdict::Invalid);
/// # Result::<(), Box<dyn std::error::Error>>::Ok(())
/// ```
#[derive(Clone)]
pub struct Recorder {
    clock: Arc<dyn Fn() -> Duration + Send + Sync>,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Recorder {
    /// `clock` gives the time since the test began. Only latencies and drawings use it, and a reading below the one
    /// before counts as that one.
    pub fn new(clock: impl Fn() -> Duration + Send + Sync + 'static) -> Recorder {
        Recorder { clock: Arc::new(clock), events: Arc::default() }
    }

    /// Begins an operation. Each client has one at a time.
    pub fn invoke(&self, client: u64, f: impl Into<String>, value: impl Into<Value>) -> Pending {
        self.begin(Event::new(client, EventKind::Invoke, f, value))
    }

    /// Begins an operation on one of several objects, each of which is checked on its own.
    pub fn invoke_on(
        &self,
        key: impl Into<Value>,
        client: u64,
        f: impl Into<String>,
        value: impl Into<Value>,
    ) -> Pending {
        self.begin(Event { key: Some(key.into()), ..Event::new(client, EventKind::Invoke, f, value) })
    }

    /// Marks a fault. A report draws a band from `start-NAME` to `stop-NAME`, with `description` as its label.
    pub fn fault(&self, name: impl Into<String>, description: impl Into<Value>) {
        self.push(
            Event { process: Process::Nemesis, ..Event::new(0, EventKind::Info, name, description) },
            (self.clock)(),
        );
    }

    /// The events so far, as [`write_jsonl`](super::write_jsonl) takes them.
    pub fn events(&self) -> Vec<Event> {
        self.lock().clone()
    }

    /// The history so far. An operation that is still pending may or may not have taken effect.
    ///
    /// # Errors
    /// If a client began an operation while it had one pending.
    pub fn history(&self) -> Result<History, Error> {
        History::from_events(self.lock().iter())
    }

    fn begin(&self, invocation: Event) -> Pending {
        self.push(invocation.clone(), (self.clock)());
        Pending { recorder: self.clone(), invocation: Some(invocation) }
    }

    fn push(&self, event: Event, now: Duration) {
        let mut events = self.lock();
        let time = Some(now.as_nanos() as u64).max(events.last().and_then(|last| last.time));
        events.push(Event { time, ..event });
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Event>> {
        self.events.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Recorder").field("events", &self.lock().len()).finish_non_exhaustive()
    }
}

/// An operation that a [`Recorder`] has seen begin.
///
/// Dropping it, as a timeout, a `?` or a crashed host does, records that the outcome is unknown.
#[derive(Debug)]
#[must_use = "dropping it records that the outcome is unknown"]
pub struct Pending {
    recorder: Recorder,
    invocation: Option<Event>,
}

impl Pending {
    /// It took effect. `value` is what a read saw, or else usually the argument.
    pub fn ok(self, value: impl Into<Value>) {
        self.complete(EventKind::Ok, Some(value.into()), None);
    }

    /// It surely had no effect.
    pub fn fail(self, reason: impl Display) {
        self.complete(EventKind::Fail, None, Some(reason.to_string()));
    }

    /// It may take effect, now or later, or never.
    pub fn info(self, reason: impl Display) {
        self.complete(EventKind::Info, None, Some(reason.to_string()));
    }

    fn complete(mut self, kind: EventKind, value: Option<Value>, error: Option<String>) {
        let now = (self.recorder.clock)();
        if let Some(invocation) = self.invocation.take() {
            self.recorder.push(Event { kind, value: value.unwrap_or(invocation.value), error, ..invocation }, now);
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        // The clock is not asked: a simulator's may panic outside its hosts, which is where a crash drops their tasks.
        if let Some(invocation) = self.invocation.take() {
            let abandoned = Event { kind: EventKind::Info, error: Some("abandoned".into()), ..invocation };
            self.recorder.push(abandoned, Duration::ZERO);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::EventKind::{Fail, Info, Invoke, Ok};
    use super::*;
    use crate::check::{Verdict, check};
    use crate::model::Model;

    fn verdict(recorder: &Recorder) -> Verdict {
        check(&recorder.history().unwrap(), &Model::register(), &Default::default()).unwrap().verdict
    }

    #[test]
    fn records_each_ending_at_a_time_that_never_falls() {
        let readings = Mutex::new([1, 2, 5, 3, 6, 7, 8, 9].into_iter());
        let recorder = Recorder::new(move || Duration::from_nanos(readings.lock().unwrap().next().unwrap()));
        recorder.invoke_on("x", 0, "read", ()).ok(4);
        recorder.invoke(0, "write", 1).fail("refused");
        recorder.invoke(0, "write", 2).info("timed out");
        recorder.fault("crash", "n0");
        drop(recorder.invoke(0, "write", 3));

        let events = recorder.events();
        let kinds_and_times: Vec<_> = events.iter().map(|event| (event.kind, event.time.unwrap())).collect();
        let expected =
            [(Invoke, 1), (Ok, 2), (Invoke, 5), (Fail, 5), (Invoke, 6), (Info, 7), (Info, 8), (Invoke, 9), (Info, 9)];
        assert_eq!(kinds_and_times, expected);
        assert_eq!((&events[1].key, &events[1].value), (&Some("x".into()), &4.into()));
        assert_eq!((&events[3].value, events[3].error.as_deref()), (&1.into(), Some("refused")));
        assert_eq!(events[6].process, Process::Nemesis);
    }

    #[test]
    fn an_abandoned_write_may_land_after_its_client_has_moved_on() {
        let recorder = Recorder::new(Duration::default);
        drop(recorder.invoke(0, "write", 1));
        recorder.invoke(0, "read", ()).ok(());
        recorder.invoke(0, "read", ()).ok(1);
        assert_eq!(verdict(&recorder), Verdict::Valid);
        recorder.invoke(0, "read", ()).ok(());
        assert_eq!(verdict(&recorder), Verdict::Invalid);
    }

    #[test]
    fn refuses_two_operations_at_once_from_one_client() {
        let recorder = Recorder::new(Duration::default);
        let _both = [recorder.invoke(0, "write", 1), recorder.invoke(0, "write", 2)];
        assert!(recorder.history().is_err());
    }

    #[test]
    fn threads_on_an_atomic_give_a_linearizable_history() {
        let (recorder, register) = (Recorder::new(Duration::default), AtomicU64::new(0));
        std::thread::scope(|scope| {
            for client in 0..4 {
                let (recorder, register) = (&recorder, &register);
                scope.spawn(move || {
                    for value in (0..500).map(|round| 4 * round + client) {
                        let write = recorder.invoke(client, "write", value);
                        register.store(value, SeqCst);
                        write.ok(value);
                        recorder.invoke(client, "read", ()).ok(register.load(SeqCst));
                    }
                });
            }
        });
        assert_eq!((recorder.events().len(), verdict(&recorder)), (8000, Verdict::Valid));
    }
}
