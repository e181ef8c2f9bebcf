//! Each model's definition, applied with no cleverness at all.

use std::collections::HashSet;

use ruckus::history::EventKind;
use serde_json::Value;

use crate::generate::{Call, Object};

/// Whether the calls obey the model. A successful call that is not `required` may happen while it ran, or not at all.
pub fn holds(model: &str, initial: &Object, calls: &[Call], required: &dyn Fn(usize) -> bool) -> bool {
    let possible = || calls.iter().filter(|call| call.outcome != EventKind::Fail);
    let sure = |f: &'static str| {
        (0..calls.len()).filter(move |&at| calls[at].ok() && required(at) && calls[at].f == f).map(|at| &calls[at])
    };
    let number = |value: &Value| value.as_i64().unwrap_or(0);
    match model {
        "lock" => sure("acquire").all(|first| {
            let releases = possible().filter(|call| call.f == "release" && call.process == first.process);
            let until = releases.map(|call| call.invoked).filter(|&at| at > first.completed).min().unwrap_or(u64::MAX);
            sure("acquire").filter(|second| second.completed > first.completed).all(|second| {
                let tokens = first.output.as_i64().zip(second.output.as_i64());
                second.completed > until && tokens.is_none_or(|(earlier, later)| earlier < later)
            })
        }),
        "set" => sure("read").max_by_key(|read| read.completed).is_none_or(|read| {
            let members = read.output.as_array().expect("a list");
            let was_tried = |member: &Value| {
                possible().any(|add| add.f == "add" && add.input == *member && add.invoked < read.completed)
            };
            sure("add").all(|add| add.completed > read.invoked || members.contains(&add.input))
                && initial.items.iter().all(|member| members.contains(member))
                && members.iter().all(|member| was_tried(member) || initial.items.contains(member))
        }),
        "counter" => sure("read").all(|read| {
            let mut sums = vec![number(&initial.value)];
            for add in possible().filter(|add| add.f == "add" && add.invoked < read.completed) {
                let with: Vec<_> = sums.iter().map(|sum| sum + number(&add.input)).collect();
                if sure("add").any(|other| std::ptr::eq(other, add)) && add.completed < read.invoked {
                    sums.clear();
                }
                sums.extend(with);
                sums.sort_unstable();
                sums.dedup();
            }
            (sums[0]..=sums[sums.len() - 1]).contains(&number(&read.output))
        }),
        "bank" => sure("read").all(|one| {
            let summary = |read: &Call| {
                let balances = read.output.as_object().expect("a map");
                (
                    balances.keys().cloned().collect::<Vec<_>>(),
                    balances.values().map(Value::as_u64).sum::<Option<u64>>(),
                )
            };
            summary(one).1.is_some() && sure("read").all(|other| summary(one) == summary(other))
        }),
        "fenced-lock" => linearizable(model, &Object { tokens: [i64::MIN; 2], ..Object::default() }, calls, required),
        _ => linearizable(model, initial, calls, required),
    }
}

fn linearizable(model: &str, initial: &Object, calls: &[Call], required: &dyn Fn(usize) -> bool) -> bool {
    let mask =
        |test: &dyn Fn(usize) -> bool| (0..calls.len()).filter(|&at| test(at)).map(|at| 1_u64 << at).sum::<u64>();
    let must = mask(&|at| calls[at].ok() && required(at));
    let earlier: Vec<u64> =
        calls.iter().map(|call| mask(&|at| calls[at].ok() && calls[at].completed < call.invoked)).collect();
    let mut stack = vec![(mask(&|at| calls[at].outcome != EventKind::Fail), initial.clone())];
    let mut seen = HashSet::new();
    while let Some((left, object)) = stack.pop() {
        if left & must == 0 {
            return true;
        }
        for (at, call) in
            calls.iter().enumerate().filter(|&(at, _)| left >> at & 1 == 1 && earlier[at] & left & must == 0)
        {
            // The optional calls that finished before this one began have missed their chance.
            let left = left & !(1 << at) & !earlier[at];
            stack.extend(after(model, &object, call).map(|next| (left, next)).filter(|next| seen.insert(next.clone())));
        }
    }
    false
}

/// The states in which a call may leave an object.
pub fn after(model: &str, object: &Object, call: &Call) -> impl Iterator<Item = Object> {
    let picks = if model == "unordered-queue" && call.f == "dequeue" { object.items.len().max(1) } else { 1 };
    (0..picks).filter_map(move |pick| {
        let mut next = object.clone();
        if model == "fenced-lock" && call.f == "acquire" {
            next.tokens[0] = call.output.as_i64().filter(|&token| token > next.tokens[0])?;
            return Some(next);
        }
        let output = next.apply(model, call.f, &call.input, pick)?;
        (!call.ok() || output == call.output).then_some(next)
    })
}
