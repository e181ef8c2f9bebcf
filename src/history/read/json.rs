//! One event in JSON, interned as `serde_json` reads it.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::{Field, Fields, Time};
use super::{MAX_DEPTH, Problem, TooDeep};
use crate::history::value::{Kind, ValueId, Values};

/// The event at the start of `text`, and its length.
pub(super) fn event(
    text: &str,
    values: &mut Values,
    items: &mut Vec<ValueId>,
) -> Result<(Option<Fields>, usize), Problem> {
    let mut read = |by_digits| {
        items.clear();
        let mut json = serde_json::Deserializer::from_str(text);
        let fields = json.deserialize_map(Event(Interner { values, items, depth: 0, by_digits }))?;
        Ok((Some(fields), json.into_iter::<IgnoredAny>().byte_offset()))
    };
    read(false).or_else(|_: serde_json::Error| read(true)).map_err(|error| {
        // A number that is cut off after its sign, point or exponent counts as a syntax error.
        let in_number = offset(&error, text) >= text.len() && text.ends_with(['-', '+', '.', 'e', 'E']);
        if error.is_eof() || in_number { Problem::Incomplete } else { malformed(&error, text) }
    })
}

struct Event<'a>(Interner<'a>);

impl<'de> Visitor<'de> for Event<'_> {
    type Value = Fields;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an event in braces")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Fields, A::Error> {
        let mut fields = Fields::default();
        while let Some(field) = map.next_key()? {
            match field {
                Field::Other => drop(map.next_value::<IgnoredAny>()?),
                Field::Time => {
                    let time: Value = map.next_value()?;
                    fields.time = time
                        .as_u64()
                        .map_or(if time.is_null() { Time::Missing } else { Time::Unusable }, Time::Nanoseconds);
                }
                _ => fields.set(field, map.next_value_seed(&mut self.0)?).map_err(A::Error::custom)?,
            }
        }
        Ok(fields)
    }
}

struct Interner<'a> {
    values: &'a mut Values,
    /// The members of the collections that are open.
    items: &'a mut Vec<ValueId>,
    depth: usize,
    /// `serde_json` rounds what does not fit a 64-bit integer. So an event with such a number is read again, more
    /// slowly, taking each number from its digits.
    by_digits: bool,
}

impl Interner<'_> {
    fn collection<E: Error>(
        &mut self,
        kind: Kind,
        mut next: impl FnMut(&mut Self) -> Result<Option<ValueId>, E>,
    ) -> Result<ValueId, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(TooDeep));
        }
        let start = self.items.len();
        self.depth += 1;
        while let Some(item) = next(self)? {
            self.items.push(item);
        }
        self.depth -= 1;
        let id = self.values.collection(kind, &mut self.items[start..]);
        self.items.truncate(start);
        Ok(id)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Interner<'_> {
    type Value = ValueId;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<ValueId, D::Error> {
        if !self.by_digits {
            return json.deserialize_any(self);
        }
        let text = <&RawValue>::deserialize(json)?.get();
        match self.values.number(text) {
            Some(number) => Ok(number),
            None => serde_json::Deserializer::from_str(text)
                .deserialize_any(self)
                .map_err(|error| D::Error::custom(cause(&error))),
        }
    }
}

impl<'de> Visitor<'de> for &mut Interner<'_> {
    type Value = ValueId;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value that is exact")
    }

    fn visit_unit<E>(self) -> Result<ValueId, E> {
        Ok(ValueId::NIL)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<ValueId, E> {
        Ok(self.values.intern(&truth.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<ValueId, E> {
        Ok(self.values.integer(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<ValueId, E> {
        Ok(self.values.integer(number.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<ValueId, E> {
        Ok(self.values.atom(Kind::String, text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut members: A) -> Result<ValueId, A::Error> {
        self.collection(Kind::List, |interner| members.next_element_seed(interner))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<ValueId, A::Error> {
        self.collection(Kind::Map, |interner| {
            let Some(name) = members.next_key_seed(Name(interner))? else { return Ok(None) };
            interner.items.push(name);
            members.next_value_seed(interner).map(Some)
        })
    }
}

/// A member's name, which is never a number.
struct Name<'a, 'b>(&'a mut Interner<'b>);

impl<'de> DeserializeSeed<'de> for Name<'_, '_> {
    type Value = ValueId;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<ValueId, D::Error> {
        json.deserialize_str(self.0)
    }
}

/// Where in `text` the error is.
fn offset(error: &serde_json::Error, text: &str) -> usize {
    let lines_before: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    lines_before + error.column()
}

/// The message without its line and column, which count from the start of the event and would mislead.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}

fn malformed(error: &serde_json::Error, text: &str) -> Problem {
    if error.is_data() {
        return Problem::Malformed(cause(error));
    }
    let before = text[..text.floor_char_boundary(offset(error, text))].trim_end();
    let context = before[before.floor_char_boundary(before.len().saturating_sub(40))..].replace(['\r', '\n'], " ");
    Problem::Malformed(format!("malformed JSON: {} at {}", cause(error), super::maps::quote(&context)))
}
