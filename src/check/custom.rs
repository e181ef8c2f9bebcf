//! A user's own model, which gets the general search.

use rustc_hash::FxHashMap;

use super::search;
use super::subject::{Finding, Op, Subject};
use crate::history::value::ValueId;
use crate::model::custom::{Custom, Erased};
use crate::model::{Call, Verb};

pub(super) fn check(subject: &Subject<'_>, specification: &dyn Erased) -> Finding {
    let by_process = specification.depends_on_process();
    let mut numbers = FxHashMap::default();
    let mut calls = Vec::new();
    let mut ops = Vec::with_capacity(subject.ops.len());
    for op in subject.ops {
        let (record, operation) = (subject.record(op.index), subject.history.operation(op.index as usize));
        let identity =
            (record.function, record.input, op.required.then_some(record.output), by_process.then_some(record.process));
        let number = *numbers.entry(identity).or_insert_with(|| {
            let output = op.required.then(|| operation.output());
            calls.push(Call {
                process: operation.process(),
                f: operation.f().to_owned(),
                input: operation.input(),
                output,
            });
            calls.len() as u32 - 1
        });
        let verb = if specification.is_read(operation.f()) { Verb::Read } else { Verb::Other };
        ops.push(Op { verb, value: ValueId(number), ..*op });
    }
    search::check(subject, &ops, |actions| Custom::new(actions, &calls, specification), search::Hints::default())
}
