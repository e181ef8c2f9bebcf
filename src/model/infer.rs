//! Tells a history's model from its operations.

use super::{BuiltIn, Model, Rules, names};
use crate::check::Error;
use crate::history::value::{Kind, ValueId, shorten};
use crate::history::{EventKind, History};

impl Model {
    /// The built-in model that a history's operations call for. A lock's history is taken for a `mutex`.
    ///
    /// # Errors
    /// If several models fit, in which case they are listed, or none does.
    pub fn infer(history: &History) -> Result<Model, Error> {
        refuse_elle(history, &["r", "w", "append"])?;
        let mut fitting = BuiltIn::ALL.to_vec();
        for (known, function) in history.functions.iter().enumerate() {
            fitting.retain(|model| model.verb(&function.name).is_some());
            if fitting.is_empty() {
                let mut cause = format!("no built-in model knows {}", shorten(&function.name));
                if BuiltIn::ALL.iter().any(|model| model.verb(&function.name).is_some()) {
                    let earlier: Vec<_> = history.functions[..known].iter().map(|earlier| &*earlier.name).collect();
                    cause += &format!(" together with {}", earlier.join(" and "));
                }
                return Err(Error::at(history.operation(function.first).invoked().line, cause));
            }
        }
        if fitting.len() > 1 {
            narrow(history, &mut fitting);
        }
        if let [model] = fitting[..] {
            return Ok(Model(Rules::BuiltIn(model)));
        }
        let cause = format!("the operations fit several models; choose with --model: {}", names(fitting.into_iter()));
        Err(Error { line: None, cause })
    }
}

fn narrow(history: &History, fitting: &mut Vec<BuiltIn>) {
    use BuiltIn::{Bank, CasRegister, Counter, MultiRegister, Mutex, Register, Set};
    let uses = |name: &str| history.functions.iter().any(|function| *function.name == *name);
    let first_read = history.records.iter().find(|record| {
        let read = *history.functions[record.function as usize].name == *"read";
        read && record.outcome == EventKind::Ok && !record.output.is_nil()
    });
    let read = first_read.map(|record| history.values.kind(record.output));
    let transacts =
        history.records.iter().any(|record| steps(history, record.input).any(|f| matches!(f, "read" | "write")));
    let chosen = match read {
        _ if uses("acquire") || uses("release") => Mutex,
        _ if transacts => MultiRegister,
        _ if uses("write") => Register,
        Some(Kind::Integer) if uses("add") => Counter,
        Some(Kind::List | Kind::Set) if uses("add") => Set,
        Some(Kind::Map) => Bank,
        _ => return fitting.retain(|model| !matches!(model, CasRegister | MultiRegister)),
    };
    if fitting.contains(&chosen) {
        *fitting = vec![chosen];
    }
}

/// The names of a transaction's steps, as in `[[:r 1 nil] [:append 1 5]]`.
fn steps(history: &History, value: ValueId) -> impl Iterator<Item = &str> {
    let values = &history.values;
    let steps = values.as_list(value).unwrap_or_default().iter();
    steps.filter_map(|&step| {
        values.as_list(step).filter(|step| step.len() == 3).and_then(|step| values.as_name(step[0]))
    })
}

/// Refuses a history that has a transaction with one of these steps.
pub(crate) fn refuse_elle(history: &History, refused: &[&str]) -> Result<(), Error> {
    let found = history.records.iter().position(|record| steps(history, record.input).any(|f| refused.contains(&f)));
    found.map_or(Ok(()), |index| {
        let cause = "Elle-style transactional histories are not supported: ruckus checks linearizability, not isolation \
                     levels; use Elle, or --model multi-register for strictly serializable reads and writes";
        Err(Error::at(history.operation(index).invoked().line, cause))
    })
}
