//! Transactions over several registers.
//!
//! Each register alone must be linearizable too, which is much cheaper to refute. If no transaction touches two
//! registers, it is also enough.

use serde_json::Value;

use super::subject::{Finding, Objection, Op, Subject, violation};
use super::{register, search};
use crate::history::value::ValueId;
use crate::model::Verb;
use crate::model::machine::Numbering;
use crate::model::multi_register::{Cell, MultiRegister, Transaction};

pub(super) fn check(subject: &Subject<'_>) -> Finding {
    let mut names = Numbering::default();
    let mut transactions = Numbering::default();
    let mut ops = Vec::with_capacity(subject.ops.len());
    for op in subject.ops {
        ops.push(Op { value: ValueId(transactions.number(parse(subject, op, &mut names)?)), ..*op });
    }
    let (names, transactions) = (names.values, transactions.values);
    for op in &mut ops {
        let Transaction { reads, writes } = &transactions[op.value.0 as usize];
        if writes.is_empty() {
            op.verb = Verb::Read;
        } else if reads.is_empty() && writes.len() == names.len() {
            op.verb = Verb::Write;
        }
    }
    let initial: Vec<ValueId> = names.iter().map(|&name| initial(subject, name)).collect();
    let each_register = |method: fn(&Subject<'_>, &[Op], ValueId) -> Finding| {
        let mut undecided = Ok(());
        for (at, projection) in project(&ops, &transactions, names.len()).iter().enumerate() {
            match method(subject, projection, initial[at]) {
                Err(Objection::Violation(found)) => {
                    let explanation = format!("register {}: {}", subject.show(names[at]), found.explanation);
                    return Err(violation(found.operations, explanation));
                }
                finding => undecided = undecided.and(finding),
            }
        }
        undecided
    };
    let touches_one = |txn: &Transaction| {
        let mut registers = txn.reads.iter().chain(&txn.writes).map(|&(register, _)| register);
        registers.next().is_none_or(|first| registers.all(|other| other == first))
    };
    if transactions.iter().all(touches_one) {
        return each_register(register::check_ops);
    }
    let build = |actions: &[_]| MultiRegister::new(actions, &transactions, &initial);
    search::check(
        subject,
        &ops,
        build,
        search::Hints { shortcut: Some(&|| each_register(register::refute)), blur: None },
    )
}

/// A map gives each register its own starting value; anything else is that of all.
fn initial(subject: &Subject<'_>, name: ValueId) -> ValueId {
    let value = match &subject.options.initial {
        Some(Value::Object(each)) => each.get(&subject.values().plain(name)),
        all => all.as_ref(),
    };
    value.map_or(ValueId::NIL, |value| subject.values().find(value))
}

fn parse(subject: &Subject<'_>, op: &Op, names: &mut Numbering<ValueId>) -> Result<Transaction, Objection> {
    let values = subject.values();
    let malformed = || subject.refuse(op, "a list of [read register value] and [write register value]");
    let mut steps = Vec::new();
    for &step in values.as_list(op.value).ok_or_else(malformed)? {
        let Some(&[f, name, value]) = values.as_list(step) else { return Err(malformed()) };
        match values.as_name(f) {
            Some("write" | "w") => steps.push((names.number(name), true, value)),
            // Nobody knows what a timed-out transaction read.
            Some("read" | "r") => steps.extend(op.required.then(|| (names.number(name), false, value))),
            _ => return Err(malformed()),
        }
    }
    steps.sort_by_key(|&(register, ..)| register);
    let mut transaction = Transaction::default();
    for steps in steps.chunk_by(|one, other| one.0 == other.0) {
        let (register, first_writes, first) = steps[0];
        if let Some(pair) = steps.windows(2).find(|pair| !pair[1].1 && pair[1].2 != pair[0].2) {
            let [name, before, read] = [names[register], pair[0].2, pair[1].2].map(|value| subject.show(value));
            let explanation =
                format!("{}, which reads {read} from {name} just after it held {before}", subject.did(op.index));
            return Err(violation([op.index], explanation));
        }
        transaction.reads.extend((!first_writes).then_some((register, first)));
        transaction.writes.extend(steps.iter().rfind(|(_, writes, _)| *writes).map(|&(.., value)| (register, value)));
    }
    Ok(transaction)
}

/// What the transactions do to each register.
fn project(ops: &[Op], transactions: &[Transaction], registers: usize) -> Vec<Vec<Op>> {
    let mut projections = vec![Vec::new(); registers];
    let find =
        |cells: &[Cell], register| cells.binary_search_by_key(&register, |cell| cell.0).ok().map(|at| cells[at].1);
    for op in ops {
        let Transaction { reads, writes } = &transactions[op.value.0 as usize];
        for &(register, from) in reads {
            let value = find(writes, register).unwrap_or(from);
            let verb = if value == from { Verb::Read } else { Verb::Cas };
            projections[register as usize].push(Op { verb, value, from, ..*op });
        }
        for &(register, value) in writes.iter().filter(|&&(register, _)| find(reads, register).is_none()) {
            projections[register as usize].push(Op { verb: Verb::Write, value, ..*op });
        }
    }
    projections
}
