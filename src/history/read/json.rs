//! One event in JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::fields::{Fields, Time};
use super::{MAX_DEPTH, Problem};
use crate::history::value::{Kind, ValueId, Values};

/// Raw text, since `serde_json` would round an integer beyond 64 bits.
#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    time: Option<&'a RawValue>,
    process: Option<&'a RawValue>,
    #[serde(rename = "type")]
    kind: Option<&'a RawValue>,
    f: Option<&'a RawValue>,
    value: Option<&'a RawValue>,
    key: Option<&'a RawValue>,
    node: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

/// The event at the start of `text`, and its length.
pub(super) fn event(text: &str, values: &mut Values) -> Result<(Option<Fields>, usize), Problem> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Line<'_>>();
    let line = match stream.next().ok_or(Problem::Incomplete)? {
        Ok(line) => line,
        // A number that is cut off after its sign, point or exponent counts as a syntax error.
        Err(error) if error.is_eof() || (at_end(&error, text) && text.ends_with(['-', '+', '.', 'e', 'E'])) => {
            return Err(Problem::Incomplete);
        }
        Err(error) => return Err(malformed(&error, text)),
    };
    let mut field = |raw: Option<&RawValue>| raw.map_or(Ok(ValueId::NIL), |raw| intern(raw.get(), values, 0));
    let fields = Fields {
        time: line.time.map_or(Time::Missing, |raw| Time::parse(raw.get())),
        process: field(line.process)?,
        kind: field(line.kind)?,
        f: field(line.f)?,
        value: field(line.value)?,
        key: field(line.key)?,
        node: field(line.node)?,
        error: field(line.error)?,
    };
    Ok((Some(fields), stream.byte_offset()))
}

fn intern(text: &str, values: &mut Values, depth: usize) -> Result<ValueId, Problem> {
    let malformed = |error| malformed(&error, text);
    Ok(match text.as_bytes()[0] {
        b'n' => ValueId::NIL,
        b't' | b'f' => values.atom(Kind::Boolean, text),
        b'"' if !text.contains('\\') => values.atom(Kind::String, &text[1..text.len() - 1]),
        b'"' => values.atom(Kind::String, &serde_json::from_str::<String>(text).map_err(malformed)?),
        b'[' | b'{' if depth == MAX_DEPTH => return Err(Problem::too_deep()),
        b'[' => {
            let members: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
            let items = members.into_iter().map(|member| intern(member.get(), values, depth + 1));
            let mut items = items.collect::<Result<Vec<_>, _>>()?;
            values.collection(Kind::List, &mut items)
        }
        b'{' => {
            let members: BTreeMap<Name<'_>, &RawValue> = serde_json::from_str(text).map_err(malformed)?;
            let mut items = Vec::with_capacity(2 * members.len());
            for (Name(name), member) in members {
                items.extend([values.atom(Kind::String, &name), intern(member.get(), values, depth + 1)?]);
            }
            values.collection(Kind::Map, &mut items)
        }
        _ => values.number(text).ok_or_else(|| Problem::Malformed(format!("{text} is not a number")))?,
    })
}

/// A member's name, borrowed unless it has escapes.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

/// Where in `text` the error is.
fn offset(error: &serde_json::Error, text: &str) -> usize {
    let lines_before: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    lines_before + error.column()
}

fn at_end(error: &serde_json::Error, text: &str) -> bool {
    offset(error, text) >= text.len()
}

fn malformed(error: &serde_json::Error, text: &str) -> Problem {
    // The error's own line and column count from the start of the event, which would mislead.
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let before = text[..text.floor_char_boundary(offset(error, text))].trim_end();
    let context = &before[before.floor_char_boundary(before.len().saturating_sub(40))..];
    Problem::Malformed(format!(
        "malformed JSON: {cause} at {}",
        super::maps::quote(&context.replace(['\r', '\n'], " "))
    ))
}
