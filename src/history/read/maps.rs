//! Histories that are a run of maps, in JSON or EDN: one after another, or wrapped in brackets.

use super::source::Source;
use super::{Problem, edn, json};
use crate::history::builder::Builder;
use crate::history::value::shorten;
use crate::history::{Error, History};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Json,
    Edn,
}

/// Looks at the start of the text without consuming it. `None` means that it is no run of maps.
pub(super) fn dialect(source: &mut Source<'_>) -> Result<Option<Dialect>, Error> {
    loop {
        let mut rest = edn::trim_start(source.rest());
        let wrapped = rest.starts_with(['[', '(']);
        if wrapped {
            rest = edn::trim_start(&rest[1..]);
        }
        let mut start = rest.bytes().filter(|byte| !byte.is_ascii_whitespace());
        let found = match (start.next(), start.next()) {
            (Some(b'{'), Some(b'"')) => Some(Dialect::Json),
            (Some(b'{' | b']' | b')'), _) => Some(Dialect::Edn),
            (Some(b'#'), _) if !rest.starts_with("# ") => Some(Dialect::Edn),
            (Some(b'[' | b'('), _) | (None, _) => Some(Dialect::Edn),
            _ => None,
        };
        if start.next().is_some() || !source.refill(&History::default())? {
            return Ok(found);
        }
    }
}

pub(super) fn read(dialect: Dialect, source: &mut Source<'_>, builder: &mut Builder) -> Result<(), Error> {
    // The bracket that will close the wrapper, and the line that opened it.
    let mut wrapper: Option<(u8, u32)> = None;
    let mut scratch = Vec::new();
    while let Some(first) = skip_blanks(source, &builder.history)? {
        let line = source.line();
        match (first, wrapper) {
            (b'[', None) => wrapper = Some((b']', line)),
            (b'(', None) => wrapper = Some((b')', line)),
            (_, Some((closer, _))) if first == closer => wrapper = None,
            (b'{' | b'#', _) => {
                let values = &mut builder.history.values;
                let parsed = match dialect {
                    Dialect::Json => json::event(source.rest(), values, &mut scratch),
                    Dialect::Edn => edn::event(source.rest(), values, &mut scratch),
                };
                match parsed {
                    Ok((fields, length)) => {
                        fields.map_or(Ok(()), |fields| fields.push_to(builder, line))?;
                        source.consume(length);
                    }
                    Err(Problem::Incomplete) if source.refill(&builder.history)? => {}
                    Err(Problem::Incomplete) => return Err(Error::at(line, cut_off(source.rest()))),
                    Err(Problem::Malformed(cause)) => return Err(Error::at(line, cause)),
                }
                continue;
            }
            _ => return Err(Error::at(line, format!("expected an event in braces, found {}", quote(source.rest())))),
        }
        source.consume(1);
    }
    match wrapper {
        None => Ok(()),
        Some((closer, opened)) => {
            let line = builder.history.lines.last().copied().unwrap_or(opened);
            let closer = char::from(closer);
            Err(Error::at(
                line,
                format!("the file is cut off: no {closer} closes the list that opens on line {opened}"),
            ))
        }
    }
}

/// Consumes white space, commas and comments, and returns the byte after them.
fn skip_blanks(source: &mut Source<'_>, so_far: &History) -> Result<Option<u8>, Error> {
    loop {
        let rest = source.rest();
        let trimmed = edn::trim_start(rest);
        if let Some(first) = trimmed.bytes().next() {
            source.consume(rest.len() - trimmed.len());
            return Ok(Some(first));
        }
        // Keep the last line, which may be the start of a comment.
        source.consume(rest.rfind('\n').map_or(0, |end| end + 1));
        if !source.refill(so_far)? {
            return Ok(None);
        }
    }
}

fn cut_off(rest: &str) -> String {
    if rest.trim_end().contains('\n') {
        format!("the file ends inside {}: it is cut off, or a bracket or quote is never closed", quote(rest))
    } else {
        format!("the last line is cut off at {}; if its recorder crashed, remove that line", quote(rest))
    }
}

pub(super) fn quote(text: &str) -> String {
    format!("`{}`", shorten(text.lines().next().unwrap_or_default()))
}
