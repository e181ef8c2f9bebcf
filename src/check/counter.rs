//! A counter whose reads lie between the adds that surely and those that possibly came before them.

use std::cmp::Reverse;

use super::subject::{Finding, Objection, Op, Step, Subject, in_time_order, violation};
use crate::model::Verb;

pub(super) fn check(subject: &Subject<'_>) -> Finding {
    let ops = subject.ops;
    let initial = i128::from(subject.initial("an integer", serde_json::Value::as_i64)?.unwrap_or(0));
    let amount = |op: &Op| match subject.values().as_integer(op.value).filter(|&amount| i64::try_from(amount).is_ok()) {
        None if op.verb == Verb::Read && op.value.is_nil() => Ok(0),
        amount => amount.ok_or_else(|| subject.refuse(op, "an integer of at most 64 bits")),
    };
    let amounts = ops.iter().map(amount).collect::<Result<Vec<i128>, _>>()?;
    if !ops.iter().any(|op| op.verb == Verb::Read) {
        return Err(Objection::Undecided("no read succeeded, so nothing shows what the counter holds".to_owned()));
    }
    // Sums of the decrements and of the increments.
    let (mut begun, mut finished) = ([0, 0], [0, 0]);
    let mut finished_before = rustc_hash::FxHashMap::default();
    for step in in_time_order(ops) {
        match step {
            Step::Invoke(at) if ops[at].verb == Verb::Add => begun[usize::from(amounts[at] > 0)] += amounts[at],
            Step::Complete(at) if ops[at].verb == Verb::Add => finished[usize::from(amounts[at] > 0)] += amounts[at],
            Step::Invoke(at) => drop(finished_before.insert(at, finished)),
            Step::Complete(at) => {
                let sure = finished_before.remove(&at).unwrap_or_default();
                let (low, high) = (initial + sure[1] + begun[0], initial + begun[1] + sure[0]);
                if amounts[at] < low {
                    return Err(out_of_bounds(subject, &amounts, at, low, low - sure[1]));
                } else if amounts[at] > high {
                    return Err(out_of_bounds(subject, &amounts, at, high, high - sure[0]));
                }
            }
        }
    }
    Ok(())
}

/// `loosest` is what the bound would be if no add were sure. The witness has the fewest adds that move it past the read.
fn out_of_bounds(subject: &Subject<'_>, amounts: &[i128], at: usize, bound: i128, loosest: i128) -> Objection {
    let (read, sign) = (&subject.ops[at], (bound - amounts[at]).signum());
    let adds = || subject.ops.iter().zip(amounts).filter(|(op, _)| op.verb == Verb::Add && op.invoke < read.end);
    let mut sure: Vec<_> = adds().filter(|&(op, amount)| op.end < read.invoke && amount * sign > 0).collect();
    sure.sort_by_key(|&(op, amount)| Reverse((amount * sign, op.end)));
    let mut operations = vec![read.index];
    let mut reached = loosest;
    for (op, amount) in sure {
        if (reached - amounts[at]) * sign > 0 {
            break;
        }
        reached += amount;
        operations.push(op.index);
    }
    if operations.len() == 1 {
        operations.extend(adds().next_back().map(|(op, _)| op.index));
    }
    let because = if sign > 0 {
        format!("the adds that had finished before that read began make at least {bound}")
    } else {
        format!("the adds that had begun before that read finished make at most {bound}")
    };
    violation(operations, format!("{}, but {because}", subject.did(read.index)))
}
