//! Jepsen's `history.txt`, whose lines are `process type f value [error]`, and `jepsen.log`, which has the same lines
//! behind a logger's prefix and among other messages.

use super::fields::{Field, Fields};
use super::maps::quote;
use super::source::Source;
use super::{Problem, edn};
use crate::history::Error;
use crate::history::builder::Builder;
use crate::history::value::{Kind, ValueId, Values};

/// The loggers through which versions of Jepsen print operations.
const LOGGERS: [&str; 2] = ["util", "print"];

pub(super) fn read(source: &mut Source<'_>, builder: &mut Builder) -> Result<(), Error> {
    let jepsen = memchr::memmem::Finder::new("jepsen.");
    let mut is_log = None;
    let mut first_line = String::new();
    // An error's message is printed raw, and so may run over several lines.
    let mut in_error = false;
    let mut other_lines = 0_usize;
    while let Some(length) = next_line(source, builder)? {
        let (whole, number) = (&source.rest()[..length], source.line());
        let line = whole.trim();
        if !line.is_empty() {
            let is_log = *is_log.get_or_insert_with(|| {
                first_line = quote(line);
                !starts_like_event(line)
            });
            let message = if is_log { logged(line, &jepsen) } else { Some(line) };
            let ended = whole.ends_with('\n');
            match message.filter(|message| starts_like_event(message)) {
                Some(message) => {
                    let cut_off = |cause| format!("the last line is cut off at {}: {cause}", quote(message));
                    let located = |cause| Error::at(number, if ended { cause } else { cut_off(cause) });
                    let fields = event(message, &mut builder.history.values).map_err(located)?;
                    in_error = fields.values[Field::Error as usize] != Some(ValueId::NIL);
                    fields.push_to(builder, number)?;
                }
                None if is_log || in_error => other_lines += 1,
                None => {
                    return Err(Error::at(number, format!("expected `process type f value`, found {}", quote(line))));
                }
            }
            if !ended {
                builder.history.notes.push(format!("line {number} has no line end, so it may have been cut off"));
            }
        }
        source.consume(length);
    }
    if builder.history.lines.is_empty() {
        let formats = "JSON Lines, a JSON array, EDN, history.txt or jepsen.log";
        return Err(Error::at(1, format!("found no events in a file that starts {first_line}; expected {formats}")));
    }
    if other_lines > 0 {
        builder.history.notes.push(format!("lines that hold messages and no event: {other_lines}"));
    }
    Ok(())
}

/// The length of the next line, with its end.
fn next_line(source: &mut Source<'_>, builder: &Builder) -> Result<Option<usize>, Error> {
    loop {
        if let Some(end) = memchr::memchr(b'\n', source.rest().as_bytes()) {
            return Ok(Some(end + 1));
        }
        if !source.refill(&builder.history)? {
            return Ok(Some(source.rest().len()).filter(|&length| length > 0));
        }
    }
}

/// The message of a line from a logger that prints operations.
fn logged<'a>(line: &'a str, jepsen: &memchr::memmem::Finder<'_>) -> Option<&'a str> {
    let name = &line[jepsen.find(line.as_bytes())? + jepsen.needle().len()..];
    let rest = LOGGERS.iter().find_map(|logger| name.strip_prefix(logger))?;
    Some([": ", " - "].iter().find_map(|separator| rest.strip_prefix(separator)).unwrap_or(rest).trim_start())
}

/// Whether a process comes first and a type, or the start of one, second. From there on the line must be an event.
fn starts_like_event(line: &str) -> bool {
    let mut words = line.split_ascii_whitespace();
    let is_process = |word: &str| word.starts_with(':') || word.parse::<i64>().is_ok();
    words.next().is_some_and(is_process) && words.next().is_none_or(|word| word.starts_with(':'))
}

fn event(line: &str, values: &mut Values) -> Result<Fields, String> {
    let mut rest = line;
    let mut next = |name: &str| match edn::leading_value(rest, values) {
        Ok((value, after)) => {
            rest = after;
            Ok(value)
        }
        Err(Problem::Incomplete) => Err(format!("the event's {name} is missing or unfinished")),
        Err(Problem::Malformed(cause)) => Err(cause),
    };
    let (process, kind, f) = (next("process")?, next("type")?, next("f")?);
    let (value, error) = match next("value") {
        // Only a tab, where the line has them, separates a value from an error.
        Ok(_) if line.contains('\t') && !rest.is_empty() && !line[..line.len() - rest.len()].ends_with('\t') => {
            (Err(format!("expected one value, but {} follows it", quote(rest))), "")
        }
        value => (value, rest),
    };
    let mut text = |text: &str| if text.is_empty() { ValueId::NIL } else { values.atom(Kind::String, text) };
    let (value, error) = match value {
        Ok(value) => (value, text(error)),
        // What a nemesis reports is only shown, so it need not be EDN.
        Err(_) if line.starts_with(":nemesis") && !rest.is_empty() => (text(rest), ValueId::NIL),
        Err(cause) => return Err(cause),
    };
    let values = [Some(process), Some(kind), Some(f), Some(value), None, None, Some(error)];
    Ok(Fields { values, ..Fields::default() })
}
