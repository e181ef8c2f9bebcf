//! An event's fields as any format gives them, and what is required of them.

use serde::Deserialize;
use serde::de::value::StrDeserializer;

use crate::history::builder::{Builder, Parsed};
use crate::history::value::ValueId;
use crate::history::{Error, EventKind};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
pub(super) enum Field {
    Process,
    Type,
    F,
    Value,
    Key,
    Node,
    Error,
    Time,
    #[serde(other)]
    Other,
}

impl Field {
    pub(super) fn named(name: &str) -> Field {
        Field::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).unwrap_or(Field::Other)
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Default)]
pub(super) struct Fields {
    /// The fields before [`Field::Time`], in order.
    pub(super) values: [Option<ValueId>; 7],
    pub(super) time: Time,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Time {
    #[default]
    Missing,
    Nanoseconds(u64),
    Unusable,
}

const UNUSABLE_TIMES: &str = "times that are not whole nanoseconds were ignored; the verdict never depends on times";

impl Fields {
    pub(super) fn set(&mut self, field: Field, value: ValueId) -> Result<(), String> {
        self.values[field as usize]
            .replace(value)
            .map_or(Ok(()), |_| Err(format!("the event has its {} twice", field.name())))
    }

    pub(super) fn push_to(self, builder: &mut Builder, line: u32) -> Result<(), Error> {
        let (time, [process, kind, f, value, key, node, error]) =
            (self.time, self.values.map(Option::unwrap_or_default));
        let history = &mut builder.history;
        for (field, value) in [(Field::Type, kind), (Field::Process, process), (Field::F, f)] {
            if value.is_nil() {
                return Err(Error::at(
                    line,
                    format!("the event has no {}; each needs process, type and f", field.name()),
                ));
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
