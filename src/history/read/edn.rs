//! One event or value in EDN, as Clojure prints it: that is EDN with more escapes, numbers and `#` forms.

use std::borrow::Cow;

use super::fields::{Field, Fields, Time};
use super::maps::quote;
use super::{MAX_DEPTH, Problem, TooDeep};
use crate::history::value::{Kind, ValueId, Values};

/// The event at the start of `text`, and its length. A discarded form, `#_ {...}`, gives no fields.
pub(super) fn event(
    text: &str,
    values: &mut Values,
    scratch: &mut Vec<ValueId>,
) -> Result<(Option<Fields>, usize), Problem> {
    scratch.clear();
    let mut parser = Parser { rest: text, values, items: scratch, more_may_follow: true };
    let fields = parser.event()?;
    Ok((fields, text.len() - parser.rest.len()))
}

/// The value at the start of a whole line, and the text after it.
pub(super) fn leading_value<'a>(text: &'a str, values: &mut Values) -> Result<(ValueId, &'a str), Problem> {
    let mut parser = Parser { rest: text, values, items: &mut Vec::new(), more_may_follow: false };
    Ok((parser.value::<true>(0)?, parser.rest.trim_start()))
}

/// Drops white space, commas and comments.
pub(super) fn trim_start(text: &str) -> &str {
    let bytes = text.as_bytes();
    let mut at = 0;
    loop {
        match bytes.get(at) {
            Some(b' ' | b',' | b'\n' | b'\r' | b'\t' | b'\x0c') => at += 1,
            Some(b';') => at = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length),
            _ => return &text[at..],
        }
    }
}

const ENDS_TOKEN: [bool; 256] = {
    let (mut table, enders, mut i) = ([false; 256], b" ,\n\r\t\x0c;\"()[]{}", 0);
    while i < enders.len() {
        table[enders[i] as usize] = true;
        i += 1;
    }
    table
};

/// With `KEEP` false, a method only skips its form, and returns nil.
struct Parser<'a, 'v> {
    rest: &'a str,
    values: &'v mut Values,
    /// The members of the collections that are open.
    items: &'v mut Vec<ValueId>,
    /// Whether a token that reaches the end of the text may be cut short.
    more_may_follow: bool,
}

impl<'a> Parser<'a, '_> {
    fn event(&mut self) -> Result<Option<Fields>, Problem> {
        if self.eat("#_") {
            return self.value::<false>(0).map(|_| None);
        }
        // A record's tag, as in #jepsen.history.Op{...}.
        if self.eat("#") {
            self.token()?;
        }
        if self.peek(0)? != b'{' {
            return Err(self.unexpected("an event in braces"));
        }
        self.rest = &self.rest[1..];
        let mut fields = Fields::default();
        loop {
            let name = match self.peek(0)? {
                b'}' => break,
                b':' => &self.token()?[1..],
                b'{' | b']' | b')' => return Err(self.unexpected("a field's name or }")),
                _ => self.value::<false>(0).map(|_| "")?,
            };
            match Field::named(name) {
                Field::Other => drop(self.value::<false>(0)?),
                Field::Time => {
                    self.peek(0)?;
                    let start = self.rest;
                    self.value::<false>(0)?;
                    fields.time = match &start[..start.len() - self.rest.len()] {
                        "nil" => Time::Missing,
                        text => text.parse().map_or(Time::Unusable, Time::Nanoseconds),
                    };
                }
                field => fields.set(field, self.value::<true>(0)?).map_err(Problem::Malformed)?,
            }
        }
        self.rest = &self.rest[1..];
        Ok(Some(fields))
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The first byte of the next form, past blanks and discarded forms.
    #[inline]
    fn peek(&mut self, depth: usize) -> Result<u8, Problem> {
        loop {
            self.rest = trim_start(self.rest);
            if !self.eat("#_") {
                return self.rest.bytes().next().ok_or(Problem::Incomplete);
            }
            self.value::<false>(depth + 1)?;
        }
    }

    fn token(&mut self) -> Result<&'a str, Problem> {
        let length = match self.rest.bytes().position(|byte| ENDS_TOKEN[usize::from(byte)]) {
            Some(length) => length,
            None if self.more_may_follow => return Err(Problem::Incomplete),
            None => self.rest.len(),
        };
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest;
        Ok(token)
    }

    fn unexpected(&self, expected: &str) -> Problem {
        Problem::Malformed(format!("malformed EDN: expected {expected}, found {}", quote(self.rest)))
    }

    fn atom<const KEEP: bool>(&mut self, kind: Kind, text: &str) -> ValueId {
        if KEEP { self.values.atom(kind, text) } else { ValueId::NIL }
    }

    fn value<const KEEP: bool>(&mut self, depth: usize) -> Result<ValueId, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::Malformed(TooDeep.to_string()));
        }
        match self.peek(depth)? {
            b'[' => self.collection::<KEEP>(Kind::List, b']', depth),
            b'(' => self.collection::<KEEP>(Kind::List, b')', depth),
            b'{' => self.collection::<KEEP>(Kind::Map, b'}', depth),
            b']' | b')' | b'}' => Err(self.unexpected("a value")),
            b'"' => {
                let raw = self.string()?;
                Ok(if KEEP { self.values.atom(Kind::String, &unescape(raw)?) } else { ValueId::NIL })
            }
            b'#' => self.dispatch::<KEEP>(depth),
            b'^' => {
                self.rest = &self.rest[1..];
                self.value::<false>(depth + 1)?;
                self.value::<KEEP>(depth + 1)
            }
            b'\\' => {
                // The first character of a character's name may be one that ends tokens, as in \(.
                let start = self.rest;
                let first = start[1..].chars().next().ok_or(Problem::Incomplete)?;
                self.rest = &start[1 + first.len_utf8()..];
                self.token()?;
                Ok(self.atom::<KEEP>(Kind::Symbol, &start[..start.len() - self.rest.len()]))
            }
            _ => {
                let token = self.token()?;
                if KEEP { self.bare(token) } else { Ok(ValueId::NIL) }
            }
        }
    }

    fn collection<const KEEP: bool>(&mut self, kind: Kind, closer: u8, depth: usize) -> Result<ValueId, Problem> {
        if depth == MAX_DEPTH {
            return Err(Problem::Malformed(TooDeep.to_string()));
        }
        self.rest = &self.rest[1..];
        let start = self.items.len();
        while self.peek(depth)? != closer {
            let item = self.value::<KEEP>(depth + 1)?;
            if KEEP {
                self.items.push(item);
            }
        }
        if kind == Kind::Map && (self.items.len() - start) % 2 == 1 {
            return Err(self.unexpected("a value for the map's last key"));
        }
        self.rest = &self.rest[1..];
        let id = if KEEP { self.values.collection(kind, &mut self.items[start..]) } else { ValueId::NIL };
        self.items.truncate(start);
        Ok(id)
    }

    /// The text between a string's quotes.
    fn string(&mut self) -> Result<&'a str, Problem> {
        let bytes = self.rest.as_bytes();
        let mut at = 1;
        loop {
            at += bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)).ok_or(Problem::Incomplete)?;
            if bytes[at] == b'"' {
                let raw = &self.rest[1..at];
                self.rest = &self.rest[at + 1..];
                return Ok(raw);
            }
            at += 2;
        }
    }

    /// A form that starts with `#`.
    fn dispatch<const KEEP: bool>(&mut self, depth: usize) -> Result<ValueId, Problem> {
        let start = self.rest;
        self.rest = &start[1..];
        match self.rest.bytes().next().ok_or(Problem::Incomplete)? {
            b'{' => return self.collection::<KEEP>(Kind::Set, b'}', depth),
            b'#' => {
                let number = match self.token()? {
                    "#Inf" => f64::INFINITY,
                    "#-Inf" => f64::NEG_INFINITY,
                    "#NaN" => f64::NAN,
                    _ => return Err(Problem::Malformed(format!("malformed EDN: unknown constant {}", quote(start)))),
                };
                return Ok(if KEEP { self.values.float(number) } else { ValueId::NIL });
            }
            // A regular expression, a var, and an object as old versions of Clojure print it.
            b'"' => drop(self.string()?),
            b'\'' => drop(self.token()?),
            b'<' => self.rest = self.rest.split_once('>').ok_or(Problem::Incomplete)?.1,
            _ => {
                let tag = self.token()?;
                let tagged = self.value::<KEEP>(depth + 1)?;
                let tag = self.atom::<KEEP>(Kind::Symbol, tag);
                return Ok(if KEEP { self.values.collection(Kind::Tagged, &mut [tag, tagged]) } else { ValueId::NIL });
            }
        }
        Ok(self.atom::<KEEP>(Kind::Symbol, &start[..start.len() - self.rest.len()]))
    }

    fn bare(&mut self, token: &str) -> Result<ValueId, Problem> {
        Ok(match token.as_bytes() {
            [b':', ..] => self.values.atom(Kind::Keyword, &token[1..]),
            [b'0'..=b'9', ..] | [b'-' | b'+', b'0'..=b'9', ..] => self
                .number(token)
                .ok_or_else(|| Problem::Malformed(format!("malformed EDN: {} is not a number", quote(token))))?,
            b"nil" => ValueId::NIL,
            b"true" | b"false" => self.values.atom(Kind::Boolean, token),
            b"..." => {
                let cause = "the recorder shortened a value with `...`; history.edn should have it whole";
                return Err(Problem::Malformed(cause.to_owned()));
            }
            _ => self.values.atom(Kind::Symbol, token),
        })
    }

    fn number(&mut self, token: &str) -> Option<ValueId> {
        if let Some(number) = self.values.number(token.strip_suffix('N').unwrap_or(token)) {
            return Some(number);
        }
        if let Some(digits) = token.strip_prefix("0x") {
            return i128::from_str_radix(digits, 16).ok().map(|number| self.values.integer(number));
        }
        let is_number = |text: &str| text.parse::<f64>().is_ok();
        let ratio = token.split_once('/').is_some_and(|(above, below)| is_number(above) && is_number(below));
        (ratio || token.strip_suffix('M').is_some_and(is_number)).then(|| self.values.atom(Kind::Symbol, token))
    }
}

fn unescape(raw: &str) -> Result<Cow<'_, str>, Problem> {
    if !raw.contains('\\') {
        return Ok(Cow::Borrowed(raw));
    }
    let bad = || Problem::Malformed(format!("malformed EDN: a bad escape in the string {}", quote(raw)));
    // Escapes stand for UTF-16 units, two of which may make one character.
    let mut units = Vec::with_capacity(raw.len());
    let mut rest = raw;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let code =
            |digits: Option<&str>, radix| digits.and_then(|d| u16::from_str_radix(d, radix).ok()).ok_or_else(bad);
        let (unit, length) = match escape.bytes().next().ok_or_else(bad)? {
            b'n' => (0x0a, 1),
            b't' => (0x09, 1),
            b'r' => (0x0d, 1),
            b'b' => (0x08, 1),
            b'f' => (0x0c, 1),
            literal @ (b'"' | b'\\' | b'/' | b'\'') => (literal.into(), 1),
            b'u' => (code(escape.get(1..5), 16)?, 5),
            _ => {
                let length = escape.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
                (code(escape.get(..length), 8)?, length)
            }
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).map(Cow::Owned).map_err(|_| bad())
}
