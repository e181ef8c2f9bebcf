//! An event's fields as any format gives them, and what is required of them.

use crate::history::builder::{Builder, Parsed};
use crate::history::value::ValueId;
use crate::history::{Error, EventKind};

/// A missing field is nil.
#[derive(Default)]
pub(super) struct Fields {
    pub(super) time: Time,
    pub(super) process: ValueId,
    pub(super) kind: ValueId,
    pub(super) f: ValueId,
    pub(super) value: ValueId,
    pub(super) key: ValueId,
    pub(super) node: ValueId,
    pub(super) error: ValueId,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Time {
    #[default]
    Missing,
    Nanoseconds(u64),
    Unusable,
}

impl Time {
    pub(super) fn parse(text: &str) -> Time {
        text.parse().map_or(Time::Unusable, Time::Nanoseconds)
    }
}

const UNUSABLE_TIMES: &str = "times that are not whole nanoseconds were ignored; the verdict never depends on times";

impl Fields {
    pub(super) fn push_to(self, builder: &mut Builder, line: u32) -> Result<(), Error> {
        let Fields { time, process, kind, f, value, key, node, error } = self;
        let history = &mut builder.history;
        for (name, field) in [("type", kind), ("process", process), ("f", f)] {
            if field.is_nil() {
                return Err(Error::at(line, format!("the event has no {name}; each needs process, type and f")));
            }
        }
        let Some(kind) = history.values.as_name(kind).and_then(EventKind::named) else {
            let cause = format!("the type is {}, not invoke, ok, fail or info", history.values.show(kind));
            return Err(Error::at(line, cause));
        };
        if matches!(time, Time::Unusable) && history.notes.is_empty() {
            history.notes.push(UNUSABLE_TIMES.to_owned());
        }
        let time = if let Time::Nanoseconds(time) = time { Some(time) } else { None };
        builder.push(Parsed { line, time, process, kind, f, value, key, node, error })
    }
}
