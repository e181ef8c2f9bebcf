//! Locks with owners, and their fencing tokens. Both take one pass.

use rustc_hash::FxHashMap;

use super::subject::{Finding, Objection, Op, Step, Subject, in_time_order, violation};
use crate::history::EventKind;
use crate::history::value::ValueId;
use crate::model::Verb;

/// Holds never overlap, and their tokens rise.
pub(super) fn check_holds(subject: &Subject<'_>) -> Finding {
    let ops = subject.ops;
    let process = |op: &Op| subject.record(op.index).process;
    let mut holder: Option<&Op> = None;
    let mut highest: Option<(i128, &Op)> = None;
    for step in in_time_order(ops) {
        match step {
            Step::Invoke(at) if ops[at].verb == Verb::Release => {
                holder.take_if(|holder| process(holder) == process(&ops[at]));
            }
            Step::Complete(at) if ops[at].verb == Verb::Acquire => {
                let op = &ops[at];
                if let Some(holder) = holder.replace(op) {
                    return Err(overlap(subject, holder, op));
                }
                if let Some(token) = token(subject, op.value) {
                    if let Some(earlier) = highest.replace((token, op)).filter(|&(earlier, _)| earlier >= token) {
                        return Err(not_rising(subject, earlier, (token, op)));
                    }
                } else if !op.value.is_nil() {
                    subject.note.get_or_init(|| {
                        format!(
                            "acquire returned {}, which is no integer and was not checked as a token",
                            subject.show(op.value)
                        )
                    });
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Tokens are unique and rise, and no write is accepted below an accepted one.
///
/// Concurrent operations may take effect in either order, so only an operation that finished before another began
/// constrains it. If no such pair is out of order, sorting by token gives an order that respects real time.
pub(super) fn check_fences(subject: &Subject<'_>) -> Finding {
    let mut ops: Vec<Op> = Vec::with_capacity(subject.ops.len());
    let mut tokens = Vec::with_capacity(subject.ops.len());
    for op in subject.ops.iter().filter(|op| op.required && op.verb != Verb::Release) {
        let values = subject.values();
        let in_write =
            |value| token(subject, values.as_list(value).and_then(<[_]>::first).map_or(value, |&first| first));
        tokens.push(if op.verb == Verb::Acquire {
            token(subject, op.value).ok_or_else(|| subject.refuse(op, "an integer token"))?
        } else {
            let found = in_write(op.value).or_else(|| in_write(subject.record(op.index).input));
            found.ok_or_else(|| subject.refuse(op, "an integer token, [token ...] or a map with a token"))?
        });
        ops.push(*op);
    }
    let mut granted = FxHashMap::default();
    // Among the acquires and among the writes that have finished.
    let mut highest: [Option<usize>; 2] = [None, None];
    for step in in_time_order(&ops) {
        let (Step::Invoke(at) | Step::Complete(at)) = step;
        let (op, token) = (&ops[at], tokens[at]);
        let highest = &mut highest[usize::from(op.verb == Verb::Write)];
        match (step, *highest) {
            (Step::Invoke(_), Some(earlier)) if tokens[earlier] > token && op.verb == Verb::Write => {
                let explanation = format!(
                    "the store accepted a write by {} with token {token} {}, but before that write began it had \
                     accepted one by {} with the higher token {} {}",
                    subject.who(op.index),
                    subject.at(op.index),
                    subject.who(ops[earlier].index),
                    tokens[earlier],
                    subject.at(ops[earlier].index),
                );
                return Err(violation([ops[earlier].index, op.index], explanation));
            }
            (Step::Invoke(_), Some(earlier)) if tokens[earlier] > token => {
                return Err(not_rising(subject, (tokens[earlier], &ops[earlier]), (token, op)));
            }
            (Step::Invoke(_), _) => {}
            (Step::Complete(_), _) => {
                *highest = highest.filter(|&earlier| tokens[earlier] >= token).or(Some(at));
                if op.verb == Verb::Acquire
                    && let Some(earlier) = granted.insert(token, op)
                {
                    return Err(not_rising(subject, (token, earlier), (token, op)));
                }
            }
        }
    }
    Ok(())
}

fn token(subject: &Subject<'_>, value: ValueId) -> Option<i128> {
    subject.values().as_integer(subject.values().field(value, "token").unwrap_or(value))
}

fn not_rising(subject: &Subject<'_>, (high, first): (i128, &Op), (low, second): (i128, &Op)) -> Objection {
    let given = |op: &Op| format!("{} {}", subject.who(op.index), subject.at(op.index));
    let earlier = if high == low { "the same token".to_owned() } else { format!("the higher token {high}") };
    let explanation =
        format!("token {low} went to {}, but {earlier} had already gone to {}", given(second), given(first));
    violation([first.index, second.index], explanation)
}

fn overlap(subject: &Subject<'_>, holder: &Op, second: &Op) -> Objection {
    let process = subject.record(holder.index).process;
    let release = subject
        .records()
        .find(|&(_, record, verb)| verb == Verb::Release && record.process == process && record.invoke > holder.end);
    let ending = match release {
        Some((index, record, _)) if record.outcome == EventKind::Fail => {
            format!("its release failed {}", subject.at(index))
        }
        Some((index, ..)) => format!("began to release it only later {}", subject.at(index)),
        None => "never released it".to_owned(),
    };
    let explanation = format!(
        "{} while {} held it: that process had acquired it {} and {ending}",
        subject.did(second.index),
        subject.who(holder.index),
        subject.at(holder.index),
    );
    violation([holder.index, second.index].into_iter().chain(release.map(|(index, ..)| index)), explanation)
}
