//! A set that only grows, judged by its last read.

use rustc_hash::FxHashSet;

use super::subject::{Finding, Objection, Subject, violation};
use super::words::counted;
use crate::history::value::{Kind, ValueId};
use crate::model::Verb;

pub(super) fn check(subject: &Subject<'_>) -> Finding {
    let values = subject.values();
    let initial = subject.initial("a list", |value| value.as_array())?.map_or(&[][..], Vec::as_slice);
    let Some(read) = subject.ops.iter().filter(|op| op.verb == Verb::Read).max_by_key(|op| op.end) else {
        return Err(Objection::Undecided("no read succeeded, so nothing shows what the set holds".to_owned()));
    };
    if !matches!(values.kind(read.value), Kind::Nil | Kind::List | Kind::Set) {
        return Err(subject.refuse(read, "a list or a set"));
    }
    let mut members: FxHashSet<ValueId> = values.items(read.value).iter().copied().collect();
    let adds = || subject.ops.iter().filter(|op| op.verb == Verb::Add);
    let the_read = || format!("the last read, by {} {},", subject.who(read.index), subject.at(read.index));

    let mut lost = adds().filter(|add| add.end < read.invoke && !members.contains(&add.value));
    if let Some(first) = lost.next() {
        let mut explanation = format!(
            "{} lacks {}, but {} had finished before that read began",
            the_read(),
            subject.show(first.value),
            subject.the(first.index)
        );
        if let more @ 1.. = lost.count() {
            explanation += &format!("; it also lacks {}", counted(more, "other acknowledged add"));
        }
        return Err(violation([first.index, read.index], explanation));
    }
    if let Some(member) = initial.iter().find(|member| !members.contains(&values.find(member))) {
        return Err(violation([read.index], format!("{} lacks {member}, which the set began with", the_read())));
    }

    let tried = adds().filter(|add| add.invoke < read.end).map(|add| add.value);
    for value in tried.chain(initial.iter().map(|member| values.find(member))) {
        members.remove(&value);
    }
    if let Some(&member) = values.items(read.value).iter().find(|member| members.contains(member)) {
        let opening = format!("{} holds {}", the_read(), subject.show(member));
        return Err(Objection::Violation(subject.unsupplied(read, member, &opening, "added")));
    }
    if let late @ 1.. = adds().filter(|add| add.required && add.end > read.invoke).count() {
        subject
            .note
            .get_or_init(|| format!("{} finished after the last read began, and may be lost", counted(late, "add")));
    }
    Ok(())
}
