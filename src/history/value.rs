//! Every value of a history, stored once, so that equal values have equal ids.

use std::fmt::Write;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

/// A value in [`Values`]. Small integers are held in the id itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ValueId(pub(crate) u32);

impl ValueId {
    pub(crate) const NIL: ValueId = ValueId(0);
    /// Stands for a value that the history does not hold, and so equals none of its values.
    pub(crate) const FOREIGN: ValueId = ValueId(Self::FIRST_INLINE - 1);
    const FIRST_INLINE: u32 = 1 << 31;
    const INLINE_ZERO: i64 = 3 << 30;

    pub(crate) fn is_nil(self) -> bool {
        self == Self::NIL
    }

    fn inline(number: i64) -> Option<ValueId> {
        let id = u32::try_from(number.checked_add(Self::INLINE_ZERO)?).ok()?;
        (id >= Self::FIRST_INLINE).then_some(ValueId(id))
    }

    fn inlined(self) -> Option<i64> {
        (self.0 >= Self::FIRST_INLINE).then(|| i64::from(self.0) - Self::INLINE_ZERO)
    }
}

/// The type of a value. Values of different kinds are never equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Nil,
    Boolean,
    Integer,
    Float,
    String,
    Keyword,
    /// Any other EDN atom, as it was written: a symbol, character, ratio or decimal.
    Symbol,
    List,
    Set,
    /// Keys and values alternate.
    Map,
    /// A tag and the value that follows it.
    Tagged,
}

impl Kind {
    fn has_items(self) -> bool {
        matches!(self, Kind::List | Kind::Set | Kind::Map | Kind::Tagged)
    }

    pub(crate) fn described(self) -> &'static str {
        match self {
            Kind::Nil => "nil",
            Kind::Boolean => "a boolean",
            Kind::Integer => "an integer",
            Kind::Float => "a float",
            Kind::String => "a string",
            Kind::Keyword => "a keyword",
            Kind::Symbol => "a symbol",
            Kind::List => "a list",
            Kind::Set => "a set",
            Kind::Map => "a map",
            Kind::Tagged => "a tagged value",
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    kind: Kind,
    start: usize,
    len: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Values {
    nodes: Vec<Node>,
    text: String,
    items: Vec<ValueId>,
    /// Each entry keeps its hash, so that growing the table never reads the values again.
    index: HashTable<(u32, ValueId)>,
}

/// Sentences quote this many characters of a value.
const SHOWN_CHARACTERS: usize = 80;

/// A table looks at both ends of a 64-bit hash, but 32 bits are enough to keep.
pub(crate) fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn float_text(number: f64) -> String {
    // Adding zero turns -0.0 into 0.0, which it equals.
    format!("{:?}", number + 0.0)
}

impl Default for Values {
    fn default() -> Self {
        let nil = Node { kind: Kind::Nil, start: 0, len: 0 };
        Values { nodes: vec![nil], text: String::new(), items: Vec::new(), index: HashTable::new() }
    }
}

impl Values {
    pub(crate) fn kind(&self, id: ValueId) -> Kind {
        self.nodes.get(id.0 as usize).map_or(Kind::Integer, |node| node.kind)
    }

    /// The text of an atom that is not a small integer; otherwise empty.
    pub(crate) fn text(&self, id: ValueId) -> &str {
        match self.nodes.get(id.0 as usize) {
            Some(node) if !node.kind.has_items() => &self.text[node.start..node.start + node.len as usize],
            _ => "",
        }
    }

    /// The members of a collection; otherwise empty.
    pub(crate) fn items(&self, id: ValueId) -> &[ValueId] {
        match self.nodes.get(id.0 as usize) {
            Some(node) if node.kind.has_items() => &self.items[node.start..node.start + node.len as usize],
            _ => &[],
        }
    }

    pub(crate) fn as_integer(&self, id: ValueId) -> Option<i128> {
        match id.inlined() {
            Some(number) => Some(number.into()),
            None => (self.kind(id) == Kind::Integer).then(|| self.text(id).parse().ok())?,
        }
    }

    /// The text of a string or keyword.
    pub(crate) fn as_name(&self, id: ValueId) -> Option<&str> {
        matches!(self.kind(id), Kind::String | Kind::Keyword).then(|| self.text(id))
    }

    pub(crate) fn as_list(&self, id: ValueId) -> Option<&[ValueId]> {
        (self.kind(id) == Kind::List).then(|| self.items(id))
    }

    pub(crate) fn as_pair(&self, id: ValueId) -> Option<[ValueId; 2]> {
        self.as_list(id)?.try_into().ok()
    }

    pub(crate) fn as_map(&self, id: ValueId) -> Option<&[[ValueId; 2]]> {
        (self.kind(id) == Kind::Map).then(|| self.items(id).as_chunks().0)
    }

    pub(crate) fn field(&self, map: ValueId, name: &str) -> Option<ValueId> {
        self.as_map(map)?.iter().find(|[key, _]| self.as_name(*key) == Some(name)).map(|[_, value]| *value)
    }

    pub(crate) fn bytes_held(&self) -> usize {
        self.nodes.len() * size_of::<Node>() + self.text.len() + self.items.len() * 4 + self.index.capacity() * 9
    }

    pub(crate) fn integer(&mut self, number: i128) -> ValueId {
        let inline = i64::try_from(number).ok().and_then(ValueId::inline);
        inline.unwrap_or_else(|| self.atom(Kind::Integer, &number.to_string()))
    }

    /// An integer of any size or a float, from its decimal digits.
    pub(crate) fn number(&mut self, text: &str) -> Option<ValueId> {
        if let Ok(number) = text.parse::<i64>() {
            return Some(self.integer(number.into()));
        }
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let sign = if text.starts_with('-') { "-" } else { "" };
            return Some(self.atom(Kind::Integer, &format!("{sign}{}", digits.trim_start_matches('0'))));
        }
        text.parse().ok().map(|number| self.float(number))
    }

    pub(crate) fn float(&mut self, number: f64) -> ValueId {
        self.atom(Kind::Float, &float_text(number))
    }

    pub(crate) fn atom(&mut self, kind: Kind, text: &str) -> ValueId {
        self.find_atom(kind, text).unwrap_or_else(|hash| {
            let node = Node { kind, start: self.text.len(), len: text.len() as u32 };
            self.text.push_str(text);
            self.insert(hash, node)
        })
    }

    pub(crate) fn collection(&mut self, kind: Kind, items: &mut [ValueId]) -> ValueId {
        self.find_collection(kind, items).unwrap_or_else(|hash| {
            let node = Node { kind, start: self.items.len(), len: items.len() as u32 };
            self.items.extend_from_slice(items);
            self.insert(hash, node)
        })
    }

    /// The atom's id, or else its hash.
    fn find_atom(&self, kind: Kind, text: &str) -> Result<ValueId, u32> {
        self.lookup(FxBuildHasher.hash_one((kind, text)) as u32, |id| self.kind(id) == kind && self.text(id) == text)
    }

    /// The collection's id, or else its hash. Sorts the members of a set or a map, whose order means nothing.
    fn find_collection(&self, kind: Kind, items: &mut [ValueId]) -> Result<ValueId, u32> {
        match kind {
            Kind::Set => items.sort_unstable(),
            Kind::Map => items.as_chunks_mut::<2>().0.sort_unstable(),
            _ => {}
        }
        let items = &*items;
        self.lookup(FxBuildHasher.hash_one((kind, items)) as u32, |id| self.kind(id) == kind && self.items(id) == items)
    }

    fn lookup(&self, hash: u32, is_it: impl Fn(ValueId) -> bool) -> Result<ValueId, u32> {
        self.index.find(spread(hash), |&(other, id)| other == hash && is_it(id)).map(|&(_, id)| id).ok_or(hash)
    }

    /// The id of a value given in JSON, or [`ValueId::FOREIGN`]. As JSON has no keywords and no sets, a string may stand
    /// for a keyword and an array for a set.
    pub(crate) fn find(&self, value: &Value) -> ValueId {
        let found = match value {
            Value::Null => Ok(ValueId::NIL),
            Value::Bool(truth) => self.find_atom(Kind::Boolean, &truth.to_string()),
            Value::Number(number) if number.is_f64() => {
                self.find_atom(Kind::Float, &float_text(number.as_f64().unwrap_or(f64::NAN)))
            }
            Value::Number(number) => match number.as_i64().and_then(ValueId::inline) {
                Some(inline) => Ok(inline),
                None => self.find_atom(Kind::Integer, &number.to_string()),
            },
            Value::String(text) => self.find_name(text),
            Value::Array(members) => {
                let mut items: Vec<_> = members.iter().map(|member| self.find(member)).collect();
                self.find_collection(Kind::List, &mut items).or_else(|_| self.find_collection(Kind::Set, &mut items))
            }
            Value::Object(fields) => {
                let name = |name| self.find_name(name).unwrap_or(ValueId::FOREIGN);
                let mut items: Vec<_> = fields.iter().flat_map(|(key, value)| [name(key), self.find(value)]).collect();
                self.find_collection(Kind::Map, &mut items)
            }
        };
        found.unwrap_or(ValueId::FOREIGN)
    }

    fn find_name(&self, text: &str) -> Result<ValueId, u32> {
        self.find_atom(Kind::Keyword, text).or_else(|_| self.find_atom(Kind::String, text))
    }

    fn insert(&mut self, hash: u32, node: Node) -> ValueId {
        let id = ValueId(self.nodes.len() as u32);
        self.nodes.push(node);
        self.index.insert_unique(spread(hash), (hash, id), |&(hash, _)| spread(hash));
        id
    }

    pub(crate) fn intern(&mut self, value: &Value) -> ValueId {
        match value {
            Value::Null => ValueId::NIL,
            Value::Bool(truth) => self.atom(Kind::Boolean, if *truth { "true" } else { "false" }),
            Value::Number(number) => match number.as_i128() {
                Some(integer) => self.integer(integer),
                None => self.float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => self.atom(Kind::String, text),
            Value::Array(members) => {
                let mut items: Vec<_> = members.iter().map(|member| self.intern(member)).collect();
                self.collection(Kind::List, &mut items)
            }
            Value::Object(fields) => {
                let pairs = fields.iter().flat_map(|(name, value)| [self.atom(Kind::String, name), self.intern(value)]);
                let mut items: Vec<_> = pairs.collect();
                self.collection(Kind::Map, &mut items)
            }
        }
    }

    /// The value as JSON, which has no keywords, sets or tags: they become strings, arrays and the tagged value.
    /// Numbers that JSON readers would round become strings.
    pub(crate) fn json(&self, id: ValueId) -> Value {
        if let Some(number) = id.inlined() {
            return number.into();
        }
        let (text, items) = (self.text(id), self.items(id));
        let number = |parsed: Option<serde_json::Number>| parsed.map_or_else(|| text.into(), Value::Number);
        match self.kind(id) {
            Kind::Nil => Value::Null,
            Kind::Boolean => (text == "true").into(),
            Kind::Integer => number(text.parse().ok().and_then(serde_json::Number::from_i128)),
            Kind::Float => number(text.parse().ok().and_then(serde_json::Number::from_f64)),
            Kind::String | Kind::Keyword | Kind::Symbol => text.into(),
            Kind::List | Kind::Set => items.iter().map(|&item| self.json(item)).collect(),
            Kind::Map => items.chunks_exact(2).map(|pair| (self.plain(pair[0]), self.json(pair[1]))).collect(),
            Kind::Tagged => self.json(items[1]),
        }
    }

    /// A name without its quotes or colon, or any other value in full.
    pub(crate) fn plain(&self, id: ValueId) -> String {
        let mut out = String::new();
        match self.as_name(id) {
            Some(name) => out.push_str(name),
            None => self.write(id, &mut out, usize::MAX),
        }
        out
    }

    /// The value for a sentence: in EDN, short, and free of control characters.
    pub(crate) fn show(&self, id: ValueId) -> String {
        let text = self.text(id);
        if self.kind(id) == Kind::String && text.len() > SHOWN_CHARACTERS {
            // Strings that grow by appends differ at their ends.
            let start = &text[..text.floor_char_boundary(SHOWN_CHARACTERS / 4)];
            let end = &text[text.ceil_char_boundary(text.len() - SHOWN_CHARACTERS / 2)..];
            return format!("{:?}", format!("{start}…{end}"));
        }
        let mut out = String::new();
        self.write(id, &mut out, SHOWN_CHARACTERS * 4);
        shorten(&out)
    }

    fn write(&self, id: ValueId, out: &mut String, limit: usize) {
        let text = self.text(id);
        let (open, close) = match self.kind(id) {
            Kind::List => ("[", "]"),
            Kind::Set => ("#{", "}"),
            Kind::Map => ("{", "}"),
            Kind::Tagged => ("#", ""),
            kind => {
                // Writing to a String cannot fail.
                let _ = match (kind, id.inlined()) {
                    (_, Some(number)) => write!(out, "{number}"),
                    (Kind::Nil, _) => write!(out, "nil"),
                    (Kind::String, _) => write!(out, "{text:?}"),
                    (Kind::Keyword, _) => write!(out, ":{text}"),
                    _ => write!(out, "{text}"),
                };
                return;
            }
        };
        out.push_str(open);
        for (position, &item) in self.items(id).iter().enumerate() {
            if out.len() > limit {
                return;
            }
            if position > 0 {
                out.push_str(if open == "{" && position % 2 == 0 { ", " } else { " " });
            }
            self.write(item, out, limit);
        }
        out.push_str(close);
    }
}

/// Users' text for a sentence: its start, with control characters escaped.
pub(crate) fn shorten(text: &str) -> String {
    let mut out = String::new();
    for (count, character) in text.chars().enumerate() {
        if count == SHOWN_CHARACTERS {
            out.push('…');
            break;
        } else if character.is_control() {
            out.extend(character.escape_debug());
        } else {
            out.push(character);
        }
    }
    out
}
