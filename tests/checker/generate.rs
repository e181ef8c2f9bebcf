//! Histories whose verdict is known by construction. The benchmark uses this file too.
//!
//! Clients call one correct object, and each call takes effect at a random moment while it runs. A call that times
//! out takes effect before that, long after it, or never.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use fastrand::Rng;
use ruckus::history::{Event, EventKind};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub model: &'static str,
    pub operations: usize,
    pub clients: u64,
    /// The share of calls that time out.
    pub timeouts: f64,
    pub values: Values,
    /// With 0, operations have no key.
    pub keys: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    Unique,
    /// Drawn from so many.
    Few(usize),
    /// Drawn from five that rise by one every hundred operations.
    Drifting,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub process: u64,
    pub f: &'static str,
    pub key: Option<usize>,
    pub input: Value,
    pub output: Value,
    pub outcome: EventKind,
    pub invoked: u64,
    pub completed: u64,
}

impl Call {
    pub fn ok(&self) -> bool {
        self.outcome == EventKind::Ok
    }
}

/// The plainest statement of every model, one call at a time.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Object {
    pub value: Value,
    pub items: VecDeque<Value>,
    /// The highest token granted and the highest accepted.
    pub tokens: [i64; 2],
}

impl Object {
    /// The call's result, or `None` if it fails. An unordered queue gives up the value at `pick`.
    pub fn apply(&mut self, model: &str, f: &str, input: &Value, pick: usize) -> Option<Value> {
        let number = |value: &Value| value.as_i64().unwrap_or(0);
        match (model, f) {
            ("kv", "get") => return Some(self.value.as_str().unwrap_or_default().into()),
            ("kv", "append") => {
                self.value = [&self.value, input].map(|v| v.as_str().unwrap_or_default()).concat().into()
            }
            ("fenced-lock", "acquire") => {
                self.tokens[0] += 1 + pick as i64 % 2;
                return Some(self.tokens[0].into());
            }
            ("fenced-lock", "write") => {
                self.tokens[1] = Some(number(input)).filter(|&token| token >= self.tokens[1])?
            }
            ("fenced-lock", _) => {}
            ("set", "add") => self.items.push_back(input.clone()),
            ("set", _) => return Some(self.items.iter().cloned().collect()),
            ("counter", "add") => self.value = (number(&self.value) + number(input)).into(),
            ("counter", _) => return Some(number(&self.value).into()),
            ("bank", _) => {
                if self.value.is_null() {
                    self.value = json!({"0": 50, "1": 30, "2": 20});
                }
                let [from, to, amount] = [0, 1, 2].map(|at| number(&input[at]));
                for (account, change) in [(from.to_string(), -amount), (to.to_string(), amount)] {
                    self.value[&account] =
                        Some(number(&self.value[&account]) + change).filter(|&left| left >= 0)?.into();
                }
                return Some(if f == "read" { self.value.clone() } else { input.clone() });
            }
            (_, "read") => return Some(self.value.clone()),
            (_, "write" | "put") => self.value = input.clone(),
            (_, "cas") => self.value = (self.value == input[0]).then(|| input[1].clone())?,
            (_, "enqueue") => self.items.push_back(input.clone()),
            ("fifo-queue", _) => return Some(self.items.pop_front().unwrap_or_default()),
            ("unordered-queue", _) => {
                return Some(self.items.remove(pick % self.items.len().max(1)).unwrap_or_default());
            }
            (_, "acquire") => self.value = self.value.is_null().then_some(true.into())?,
            (_, "release") => self.value = (!self.value.is_null()).then_some(Value::Null)?,
            _ => {
                let mut steps = input.clone();
                for step in steps.as_array_mut()? {
                    let name = step[1].as_str()?.to_owned();
                    if step[0] == "read" {
                        step[2] = self.value.get(name).cloned().unwrap_or_default();
                    } else {
                        self.value[name] = step[2].clone();
                    }
                }
                return Some(steps);
            }
        }
        Some(input.clone())
    }
}

fn choose(shape: &Shape, rng: &mut Rng, n: usize, object: &Object, may_release: bool) -> (&'static str, Value) {
    let value = |rng: &mut Rng| match shape.values {
        Values::Unique => n,
        Values::Few(count) => rng.usize(..count),
        Values::Drifting => n / 100 + rng.usize(..5),
    };
    let text = |rng: &mut Rng| match shape.values {
        // Pieces that begin each other, so that a string splits in several ways.
        Values::Few(count @ ..=5) => json!(["a", "b", "ab", "", "ba"][rng.usize(..count)]),
        _ => json!(format!("<{}>", value(rng))),
    };
    match (shape.model, rng.usize(..30)) {
        ("register" | "counter", ..15) | ("cas-register" | "bank", ..10) => ("read", Value::Null),
        ("register", _) | ("cas-register", ..20) => ("write", value(rng).into()),
        ("cas-register", _) if shape.values == Values::Unique && rng.bool() => ("cas", json!([object.value, n])),
        ("cas-register", _) if shape.values == Values::Unique => ("cas", json!([n.checked_sub(rng.usize(..4)), n])),
        ("cas-register", _) => ("cas", json!([value(rng), value(rng)])),
        ("kv", ..15) => ("get", Value::Null),
        ("kv", ..27) => ("append", text(rng)),
        ("kv", _) => ("put", text(rng)),
        ("fifo-queue" | "unordered-queue", ..15) => ("enqueue", value(rng).into()),
        ("fifo-queue" | "unordered-queue", _) => ("dequeue", Value::Null),
        ("mutex" | "lock", _) => (if may_release { "release" } else { "acquire" }, Value::Null),
        ("fenced-lock", ..12) => ("acquire", Value::Null),
        ("fenced-lock", ..27) => ("write", (object.tokens[0] - rng.i64(0..=1)).into()),
        ("fenced-lock", _) => ("release", Value::Null),
        ("set", _) if rng.usize(..shape.operations) < 3 || n + 1 == shape.operations => ("read", Value::Null),
        ("set", _) => ("add", value(rng).into()),
        ("counter", _) => ("add", rng.i64(-2..6).into()),
        ("bank", _) => ("transfer", json!([rng.u8(..3), rng.u8(..3), rng.u8(1..20)])),
        _ => {
            let steps = (0..rng.usize(1..=3)).map(|_| {
                let name = ["x", "y", "z"][rng.usize(..2 + usize::from(shape.operations > 12))];
                if rng.bool() { json!(["read", name, null]) } else { json!(["write", name, value(rng)]) }
            });
            ("txn", steps.collect())
        }
    }
}

/// A valid history's calls, in order of invocation.
pub fn simulate(shape: &Shape, rng: &mut Rng) -> Vec<Call> {
    let pause = |rng: &mut Rng, mean: f64| ((0.01 - mean * (1.0 - rng.f64()).ln()) * 1e9) as u64;
    let mut objects = vec![Object::default(); shape.keys.max(1)];
    let mut calls: Vec<Call> = Vec::with_capacity(shape.operations);
    // When a process invokes its next call, or when one of its calls takes effect.
    let mut agenda: BinaryHeap<_> =
        (0..shape.clients).map(|process| Reverse((pause(rng, 0.5), process, None::<usize>))).collect();
    // A lock's holder. If it has timed out, anyone may release for it.
    let (mut holder, mut gone) = (None, std::collections::HashSet::new());
    while let Some(Reverse((now, process, due))) = agenda.pop() {
        let may_release = holder.is_some_and(|holder| holder == process || gone.contains(&holder));
        if let Some(due) = due {
            let call = &mut calls[due];
            let refused = call.f == "release" && shape.model != "fenced-lock" && !may_release;
            let result = (!refused)
                .then(|| objects[call.key.unwrap_or(0)].apply(shape.model, call.f, &call.input, rng.usize(..64)));
            if call.outcome == EventKind::Info {
                gone.insert(process);
            }
            let Some(output) = result.flatten() else { continue };
            holder = (call.f == "acquire").then_some(process);
            if call.outcome != EventKind::Info {
                (call.outcome, call.output) = (EventKind::Ok, output);
            }
        } else if calls.len() < shape.operations {
            let key = (shape.keys > 0).then(|| rng.usize(..shape.keys));
            let (f, input) = choose(shape, rng, calls.len(), &objects[key.unwrap_or(0)], may_release);
            let effect = now + pause(rng, 1.0);
            let completed = effect + pause(rng, 1.0);
            let timed_out = rng.f64() < shape.timeouts;
            let effects = [Some(effect), Some(completed + pause(rng, 10.0)), None];
            let effect = effects[if timed_out { rng.usize(..3) } else { 0 }];
            agenda.extend(effect.map(|effect| Reverse((effect, process, Some(calls.len())))));
            agenda.push(Reverse((
                completed + pause(rng, 0.2),
                process + if timed_out { shape.clients } else { 0 },
                None,
            )));
            let outcome = if timed_out { EventKind::Info } else { EventKind::Fail };
            calls.push(Call { process, f, key, output: input.clone(), input, outcome, invoked: now, completed });
        }
    }
    calls
}

pub fn events(calls: &[Call]) -> Vec<Event> {
    let event = |call: &Call, time, kind, value: &Value| Event {
        time: Some(time),
        key: call.key.map(|key| key.to_string().into()),
        ..Event::new(call.process, kind, call.f, value.clone())
    };
    let both = |call| {
        [
            event(call, call.invoked, EventKind::Invoke, &call.input),
            event(call, call.completed, call.outcome, &call.output),
        ]
    };
    let mut events: Vec<Event> = calls.iter().flat_map(both).collect();
    events.sort_by_key(|event| event.time);
    events
}

/// Changes results late in a history so that no linearization allows them. False if there is no place for that.
pub fn spoil(model: &str, calls: &mut Vec<Call>) -> bool {
    let late = |f: &str| (calls.len() * 8 / 10..calls.len()).filter(|&at| calls[at].ok() && calls[at].f == f).collect();
    let changes = match model {
        "register" | "cas-register" => stale_read(calls, late("read")),
        "kv" => lost_append(calls, late("get")),
        "fifo-queue" => overtaking(calls, late("dequeue")),
        "mutex" | "lock" => return too_many_holders(calls),
        _ => {
            let (f, wrong) = match model {
                "unordered-queue" => ("dequeue", json!(-1)),
                "multi-register" => ("txn", json!([["read", "x", -1]])),
                "fenced-lock" => ("acquire", json!(-1)),
                "set" => ("read", json!([])),
                "counter" => ("read", json!(-1_000_000)),
                _ => ("read", json!({"0": 50, "1": 30, "2": 21})),
            };
            let late: Vec<usize> = late(f);
            late.into_iter().max_by_key(|&at| calls[at].completed).map(|at| vec![(at, wrong)])
        }
    };
    changes.map(|changes| changes.into_iter().for_each(|(at, output)| calls[at].output = output)).is_some()
}

type Changes = Option<Vec<(usize, Value)>>;

/// Every write of the value had finished, and another had followed, before the read began.
fn stale_read(calls: &[Call], reads: Vec<usize>) -> Changes {
    let mut gone: HashMap<(Option<usize>, &Value), u64> = HashMap::new();
    for call in calls.iter().filter(|call| call.f != "read" && call.outcome != EventKind::Fail) {
        let last = gone.entry((call.key, if call.f == "cas" { &call.input[1] } else { &call.input })).or_default();
        *last = (*last).max(if call.ok() { call.completed } else { u64::MAX });
    }
    reads.into_iter().find_map(|at| {
        let read = &calls[at];
        let before =
            |call: &&Call| call.f == "write" && call.ok() && call.key == read.key && call.completed < read.invoked;
        let overwritten = calls.iter().rfind(before)?.invoked;
        let stale = gone.iter().filter(|&(&(key, _), &last)| key == read.key && last < overwritten);
        stale.max_by_key(|&(_, last)| last).map(|(&(_, value), _)| vec![(at, value.clone())])
    })
}

/// A get lacks its last piece, although that append came after the put and finished before the get began.
fn lost_append(calls: &[Call], gets: Vec<usize>) -> Changes {
    let writes: HashMap<_, _> =
        calls.iter().filter(|call| call.ok()).filter_map(|call| Some((call.input.as_str()?, call))).collect();
    gets.into_iter().find_map(|at| {
        let text = calls[at].output.as_str()?;
        let cut = text.rfind('<')?;
        let (put, append) = (writes.get(&text[..=text.find('>')?])?, writes.get(&text[cut..])?);
        let pinned = put.f == "put" && put.completed < append.invoked && append.completed < calls[at].invoked;
        pinned.then(|| vec![(at, text[..cut].into())])
    })
}

/// Two values that were enqueued one after the other leave in the opposite order.
fn overtaking(calls: &[Call], dequeues: Vec<usize>) -> Changes {
    let enqueues: HashMap<_, _> =
        calls.iter().filter(|call| call.f == "enqueue").map(|call| (&call.input, call)).collect();
    let mut pairs = dequeues
        .iter()
        .enumerate()
        .flat_map(|(at, &first)| dequeues[at..].iter().take(500).map(move |&second| (first, second)));
    pairs.find_map(|(first, second)| {
        let (a, b) = (enqueues.get(&calls[first].output)?, enqueues.get(&calls[second].output)?);
        let ordered = a.ok() && a.completed < b.invoked && calls[first].completed < calls[second].invoked;
        ordered.then(|| vec![(first, b.input.clone()), (second, a.input.clone())])
    })
}

/// More acquires succeed at the end than all releases can account for.
fn too_many_holders(calls: &mut Vec<Call>) -> bool {
    let releases = calls.iter().filter(|call| call.f == "release" && call.outcome != EventKind::Fail).count();
    let extra = releases + 2 - calls.iter().filter(|call| call.f == "acquire" && call.ok()).count();
    let (end, process) =
        calls.iter().fold((0, 0), |(end, process), call| (call.completed.max(end), call.process.max(process)));
    calls.extend((1..=extra as u64).map(|n| Call {
        process: process + n,
        f: "acquire",
        key: None,
        input: Value::Null,
        output: Value::Null,
        outcome: EventKind::Ok,
        invoked: end + 2 * n,
        completed: end + 2 * n + 1,
    }));
    true
}
