//! A string with get, put and append.

use super::chains::Chains;
use super::subject::{Finding, Objection, Op, Subject, violation};
use super::{register, search};
use crate::history::value::{Kind, ValueId, shorten};
use crate::model::Verb;
use crate::model::kv::Kv;

pub(super) fn check(subject: &Subject<'_>) -> Finding {
    let (ops, values) = (subject.ops, subject.values());
    if !ops.iter().any(|op| op.verb == Verb::Append) {
        let empty = values.find(&"".into());
        let or_nil = |value| if value == empty && empty != ValueId::FOREIGN { ValueId::NIL } else { value };
        let initial = subject.options.initial.as_ref().filter(|initial| **initial != "");
        let ops: Vec<Op> = ops.iter().map(|op| Op { value: or_nil(op.value), ..*op }).collect();
        return register::check_ops(subject, &ops, initial.map_or(ValueId::NIL, |initial| values.find(initial)));
    }
    if let Some(op) = ops.iter().find(|op| !matches!(values.kind(op.value), Kind::String | Kind::Nil)) {
        return Err(subject.refuse(op, "a string, since the key has appends"));
    }
    let initial = subject.initial("a string", serde_json::Value::as_str)?.unwrap_or_default();
    match Pieces::if_unambiguous(subject, initial) {
        Some(pieces) => pieces.link(subject)?.check(subject),
        None => search::check(subject, ops, |actions| Kv::new(actions, values, initial), search::Hints::default()),
    }
}

/// The strings that were put or appended, sorted, with their links. None begins another, so every string splits
/// into them in at most one way, and a get names the operations that it saw and their order.
struct Pieces<'a> {
    sorted: Vec<Piece<'a>>,
    initial: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Piece<'a> {
    /// Orders like the text, and settles most comparisons.
    start: u128,
    text: &'a str,
    link: u32,
}

impl<'a> Piece<'a> {
    fn new(text: &'a str, link: u32) -> Self {
        let mut start = [0; 16];
        let length = text.len().min(16);
        start[..length].copy_from_slice(&text.as_bytes()[..length]);
        Piece { start: u128::from_be_bytes(start), text, link }
    }
}

/// The longest string seen so far that begins with one put.
struct Longest<'a> {
    text: &'a str,
    /// Where each piece ends, and its link.
    ends: Vec<(usize, u32)>,
}

impl<'a> Pieces<'a> {
    fn if_unambiguous(subject: &Subject<'a>, initial: &'a str) -> Option<Self> {
        let writes = (0..).zip(subject.ops).filter(|(_, op)| op.verb != Verb::Read);
        let mut sorted: Vec<_> = writes.map(|(at, op)| Piece::new(subject.values().text(op.value), at)).collect();
        if !initial.is_empty() {
            sorted.push(Piece::new(initial, subject.ops.len() as u32));
        }
        sorted.sort_unstable();
        let ambiguous =
            sorted[0].text.is_empty() || sorted.windows(2).any(|pair| pair[1].text.starts_with(pair[0].text));
        (!ambiguous).then_some(Pieces { sorted, initial })
    }

    fn first_in(&self, text: &str) -> Option<Piece<'a>> {
        let probe = Piece::new(text, u32::MAX);
        let before = &self.sorted[..self.sorted.partition_point(|piece| *piece <= probe)];
        before.last().copied().filter(|piece| text.starts_with(piece.text))
    }

    fn link(&self, subject: &Subject<'a>) -> Result<Chains<'a>, Objection> {
        let ops = subject.ops;
        let mut chains = Chains::new(ops);
        let is_append = |link: u32| ops.get(link as usize).is_some_and(|op| op.verb == Verb::Append);
        let mut longest: Vec<Option<Longest<'a>>> = std::iter::repeat_with(|| None).take(ops.len() + 1).collect();
        for (at, get) in (0..).zip(ops).filter(|(_, op)| op.verb == Verb::Read) {
            let text = subject.values().text(get.value);
            let (length, head) = match self.first_in(text).filter(|piece| !is_append(piece.link)) {
                Some(piece) => (piece.text.len(), piece.link),
                None if self.initial.is_empty() => (0, chains.initial()),
                None => return Err(unwritten(subject, get, text)),
            };
            chains.start(head);
            let known = longest[head as usize]
                .get_or_insert_with(|| Longest { text: &text[..length], ends: vec![(length, head)] });
            let agrees = |&(end, _): &(usize, u32)| text.as_bytes().starts_with(&known.text.as_bytes()[..end]);
            let mut shared = known.ends.partition_point(|&(end, _)| end <= text.len());
            if !agrees(&known.ends[shared - 1]) {
                shared = known.ends.partition_point(agrees);
            }
            let (mut end, mut link) = known.ends[shared - 1];
            while end < text.len() {
                let piece = self.first_in(&text[end..]).filter(|piece| is_append(piece.link));
                let piece = piece.ok_or_else(|| unwritten(subject, get, &text[end..]))?;
                if let Some(placed) = chains.next(link).or(chains.is_placed(piece.link).then_some(piece.link)) {
                    return Err(disagreement(subject, [chains.proof(placed), at], [placed, piece.link]));
                }
                chains.join(link, piece.link, at);
                (end, link) = (end + piece.text.len(), piece.link);
                known.ends.push((end, link));
                known.text = &text[..end];
            }
            chains.read(link, at);
        }
        // An append that no get saw leaves a string that nobody reads, just as a put would.
        for (at, _) in (0..).zip(ops).filter(|(_, op)| op.required && op.verb != Verb::Read) {
            if !chains.is_placed(at) {
                chains.start(at);
            }
        }
        Ok(chains)
    }
}

fn unwritten(subject: &Subject<'_>, get: &Op, rest: &str) -> Objection {
    let did = subject.did(get.index);
    let begins_rest =
        |value| subject.values().as_name(value).is_some_and(|piece| !piece.is_empty() && rest.starts_with(piece));
    match subject.records().find(|&(_, record, verb)| verb != Verb::Read && begins_rest(record.argument())) {
        Some((index, ..)) => {
            violation([get.index, index], format!("{did}, but {} cannot have put its text there", subject.the(index)))
        }
        None if rest.is_empty() => violation([get.index], format!("{did}, but the key never was empty")),
        None => violation(
            [get.index],
            format!("{did}, but no put or append accounts for {}", shorten(&format!("{rest:?}"))),
        ),
    }
}

/// Two gets, or one alone, put one append in two places or two appends in one.
fn disagreement(subject: &Subject<'_>, gets: [u32; 2], appends: [u32; 2]) -> Objection {
    let [[earlier, get], [placed, append]] = [gets, appends].map(|pair| pair.map(|at| subject.ops[at as usize].index));
    let (did, the_append) = (subject.did(get), subject.the(append));
    let explanation = if earlier == get {
        format!("{did}, which holds {the_append} twice")
    } else if placed == append {
        format!("{did}, but {}, which has {the_append} in another place", subject.did(earlier))
    } else {
        format!("{did}, but {}: one has {the_append} where the other has {}", subject.did(earlier), subject.the(placed))
    };
    violation([earlier, get, placed, append], explanation)
}
