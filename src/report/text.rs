//! Numbers as people read them, and users' text made harmless in each place that it is written.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::path::Path;

use askama::filters::{Escaper, Html};

/// Whether a character acts instead of showing: it moves the cursor, reorders its neighbours or is not allowed in XML.
fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn spell_out(text: &str, should: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&should) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if should(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out.into()
}

/// One line that is safe to print on a terminal: control characters, newlines included, are spelled out.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    spell_out(text, acts)
}

/// Lines that are safe to print on a terminal, each after `indent` spaces and before a newline.
pub(crate) fn indented(text: &str, indent: usize) -> String {
    text.lines().map(|line| format!("{:indent$}{}\n", "", printable(line))).collect()
}

/// At most `limit` characters, and an ellipsis if there were more.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// `program replay CASE`, quoted so that a shell takes the path as one word and the program does not take it as an option.
pub(crate) fn replay_command(program: &str, case: &Path) -> String {
    let case = case.to_string_lossy();
    let case = if case.starts_with('-') { format!("./{case}") } else { case.into_owned() };
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join([program, "replay", &case]).expect("only a NUL is ever refused")
}

/// Nanoseconds to three digits, such as `12.5 ms`.
pub(crate) fn duration(nanos: u64) -> String {
    // Each unit's name, its size, and the least value that rounds to it.
    const UNITS: [(&str, f64, f64); 5] =
        [("h", 3.6e12, 3.6e12), ("min", 6e10, 1.2e11), ("s", 1e9, 999.5e6), ("ms", 1e6, 999.5e3), ("µs", 1e3, 999.5)];
    match UNITS.iter().find(|(_, _, least)| nanos as f64 >= *least) {
        Some((unit, size, _)) => format!("{} {unit}", three_digits(nanos as f64 / size)),
        None => format!("{nanos} ns"),
    }
}

/// A number to three digits, or whole if it has more.
pub(crate) fn three_digits(value: f64) -> String {
    let decimals = [99.95, 9.995].iter().take_while(|&&from| value.abs() < from).count();
    format!("{value:.decimals$}")
}

/// A count with its thousands set apart, such as `12,345`.
pub(crate) fn count(number: impl fmt::Display) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A count and its noun, such as `1 run` or `2,000 runs`.
pub(crate) fn counted(number: impl fmt::Display, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Aligned columns for a terminal. The first `left` are set to the left, the rest to the right.
pub(crate) fn table(rows: &[Vec<String>], left: usize) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &Cow<str>| cell.chars().count()).max();
    // Padding cannot be wider than `u16::MAX`, and a terminal is far narrower.
    let widths: Vec<_> = (0..).map_while(width).map(|width| width.min(200)).collect();
    let line = |row: &Vec<Cow<str>>| {
        let cell = |(column, (cell, width)): (usize, (&Cow<str>, &usize))| {
            if column < left { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") }
        };
        row.iter().zip(&widths).enumerate().map(cell).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Escapes text for HTML and XML. XML cannot hold most control characters even as references.
#[derive(Clone, Copy)]
pub(crate) struct Markup;

impl Escaper for Markup {
    fn write_escaped_str<W: Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &spell_out(text, |c| acts(c) && c != '\n' && c != '\t'))
    }
}

/// Escapes text for the middle of a line of GitHub's Markdown, table cells included.
#[derive(Clone, Copy)]
pub(crate) struct Markdown;

impl Escaper for Markdown {
    fn write_escaped_str<W: Write>(&self, mut out: W, text: &str) -> fmt::Result {
        for c in spell_out(text, |c| acts(c) && c != '\n').chars() {
            match c {
                '\n' => out.write_str("<br>")?,
                '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' | '#' | '@' | ':' => {
                    write!(out, "\\{c}")?
                }
                _ => out.write_char(c)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_three_digits() {
        let cases = [
            (0, "0 ns"),
            (999, "999 ns"),
            (1_000, "1.00 µs"),
            (999_600, "1.00 ms"),
            (12_480_000, "12.5 ms"),
            (119_000_000_000, "119 s"),
            (150_000_000_000, "2.50 min"),
            (7_200_000_000_000, "2.00 h"),
        ];
        for (nanos, text) in cases {
            assert_eq!(duration(nanos), text);
        }
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!([count(0), count(999), count(1234567)], ["0", "999", "1,234,567"]);
        assert_eq!([counted(1, "run"), counted(1000, "run")], ["1 run", "1,000 runs"]);
    }

    #[test]
    fn text_cannot_drive_a_terminal() {
        assert_eq!(printable("é\x1b[2J\r\n\u{9b}\u{202e}"), r"é\u{1b}[2J\r\n\u{9b}\u{202e}");
        assert_eq!(indented("a\x07\nb", 2), "  a\\u{7}\n  b\n");
    }

    #[test]
    fn a_replay_command_keeps_its_path_one_word() {
        for path in ["a b/case.json", "$(date)'; x", "plain/case.json"] {
            assert_eq!(shlex::split(&replay_command("ruckus", Path::new(path))).unwrap(), ["ruckus", "replay", path]);
        }
        assert_eq!(replay_command("ruckus", Path::new("-x")), "ruckus replay ./-x");
    }
}
