//! Linearizability without search, for when every value names the one operation that produced it.
//!
//! A write starts a chain. A compare-and-set or an append continues one, and a read joins the link that it saw.
//! Any linearization runs each chain in one piece and in its own order. So a history is linearizable exactly when
//! real time contradicts no chain's order, and no two chains must each start before the other ends. (Longer cycles
//! of chains imply such a pair: take the chain with the earliest completion and the one before it.) For writes and
//! reads alone, this is Gibbons and Korach's test of zones.

use super::subject::{Finding, Objection, Op, Subject, violation};
use crate::model::Verb;

const NONE: u32 = u32::MAX;

/// Links are numbered like the operations that produce them. The last is the initial value.
pub(super) struct Chains<'a> {
    ops: &'a [Op],
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    place: Place,
    next: u32,
    /// The successful operation that shows that this link follows the one before.
    proof: u32,
    /// Of its reads, the one that finished first and the one that began last.
    first_read: u32,
    last_read: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Nothing shows that the operation happened.
    Nowhere,
    Head,
    Follower,
}

/// An operation in a chain.
#[derive(Clone, Copy)]
struct Member {
    op: u32,
    link: u32,
    /// Its place in the chain's order.
    rank: u32,
}

/// The time that a chain must span. If it starts after it ends, the chain fits into any one moment between the two.
#[derive(Clone, Copy)]
struct Zone {
    start: i64,
    end: i64,
    /// The initial value's chain has started before any operation.
    first_to_finish: Option<Member>,
    last_to_begin: Member,
}

impl<'a> Chains<'a> {
    pub(super) fn new(ops: &'a [Op]) -> Self {
        let link = Link { place: Place::Nowhere, next: NONE, proof: NONE, first_read: NONE, last_read: NONE };
        let mut links = vec![link; ops.len() + 1];
        links[ops.len()].place = Place::Head;
        Chains { ops, links }
    }

    pub(super) fn initial(&self) -> u32 {
        self.ops.len() as u32
    }

    pub(super) fn is_placed(&self, link: u32) -> bool {
        self.links[link as usize].place != Place::Nowhere
    }

    pub(super) fn next(&self, link: u32) -> Option<u32> {
        Some(self.links[link as usize].next).filter(|&next| next != NONE)
    }

    /// The operation that placed a follower.
    pub(super) fn proof(&self, link: u32) -> u32 {
        self.links[link as usize].proof
    }

    pub(super) fn start(&mut self, link: u32) {
        self.links[link as usize].place = Place::Head;
    }

    pub(super) fn join(&mut self, before: u32, link: u32, proof: u32) {
        self.links[before as usize].next = link;
        self.links[link as usize] = Link { place: Place::Follower, proof, ..self.links[link as usize] };
    }

    /// Reads must come in order of invocation.
    pub(super) fn read(&mut self, link: u32, read: u32) {
        let link = &mut self.links[link as usize];
        if link.first_read == NONE || self.ops[read as usize].end < self.ops[link.first_read as usize].end {
            link.first_read = read;
        }
        link.last_read = read;
    }

    pub(super) fn check(&self, subject: &Subject<'_>) -> Finding {
        let (mut spans, mut moments) = (Vec::new(), Vec::new());
        for head in (0..self.links.len() as u32).filter(|&link| self.links[link as usize].place == Place::Head) {
            if let Some(zone) = self.zone(subject, head)? {
                if zone.start < zone.end { spans.push(zone) } else { moments.push((zone.end, zone.start, head)) }
            }
        }
        spans.sort_by_key(|zone| zone.start);
        if let Some(pair) = spans.windows(2).find(|pair| pair[1].start < pair[0].end) {
            return Err(self.entangled(subject, pair[0], pair[1]));
        }
        for (from, until, head) in moments {
            let around = spans[..spans.partition_point(|span| span.start < from)].last();
            if let Some(&span) = around.filter(|span| until < span.end)
                && let Some(zone) = self.zone(subject, head)?
            {
                return Err(self.entangled(subject, span, zone));
            }
        }
        Ok(())
    }

    /// Checks one chain's own order. Only the initial chain can be empty.
    fn zone(&self, subject: &Subject<'_>, head: u32) -> Result<Option<Zone>, Objection> {
        let invoke = |member: Member| i64::from(self.ops[member.op as usize].invoke);
        let end = |member: Member| i64::from(self.ops[member.op as usize].end);
        let (mut first, mut last): (Option<Member>, Option<Member>) = (None, None);
        let (mut link, mut rank) = (head, 0);
        while link != NONE {
            let Link { first_read, last_read, next, .. } = self.links[link as usize];
            let producer = if link == self.initial() { NONE } else { link };
            for (finishing, beginning) in [(producer, producer), (first_read, last_read)] {
                rank += 1;
                if finishing == NONE {
                    continue;
                }
                let [finishing, beginning] = [finishing, beginning].map(|op| Member { op, link, rank });
                if let Some(earlier) = last.filter(|&earlier| end(finishing) < invoke(earlier)) {
                    return Err(self.out_of_order(subject, earlier, finishing));
                }
                first = first.filter(|&first| end(first) < end(finishing)).or(Some(finishing));
                last = last.filter(|&last| invoke(last) > invoke(beginning)).or(Some(beginning));
            }
            link = next;
        }
        let first_to_finish = first.filter(|_| head != self.initial());
        let start = first_to_finish.map_or(-1, end);
        Ok(last.map(|last| Zone { start, end: invoke(last), first_to_finish, last_to_begin: last }))
    }

    fn index(&self, member: Member) -> u32 {
        self.ops[member.op as usize].index
    }

    /// The other operation that a witness needs to tie a member, and all before it, to its chain.
    fn tie(&self, member: Member) -> Option<u32> {
        let proof = self.proof(member.link);
        (member.op == member.link && proof != NONE && proof != member.op).then(|| self.ops[proof as usize].index)
    }

    /// The operation whose value a read saw.
    fn source(&self, member: Member) -> Option<u32> {
        self.ops.get(member.link as usize).map(|op| op.index)
    }

    /// `later` comes after `earlier` in their chain, but finished before it began.
    fn out_of_order(&self, subject: &Subject<'_>, earlier: Member, later: Member) -> Objection {
        let (slow, quick, tie) = (self.index(earlier), self.index(later), self.tie(later));
        let mut explanation = if self.ops[earlier.op as usize].verb == Verb::Read {
            subject.too_late(slow, quick)
        } else if let Some(tie) = tie {
            format!(
                "{}, which puts {} before {}, but the second had finished before the first began",
                subject.did(tie),
                subject.the(slow),
                subject.the(quick)
            )
        } else {
            let (did, needed, name) = (subject.did(quick), subject.the(slow), subject.name(quick));
            format!("{did}, which needs {needed}, but that began only after this {name} had finished")
        };
        if let Some(tie) = tie.filter(|_| self.ops[earlier.op as usize].verb == Verb::Read) {
            explanation += &format!(", and {} shows that it made a later value", subject.the(tie));
        }
        violation([slow, quick].into_iter().chain(tie).chain(self.source(earlier)), explanation)
    }

    /// Each chain has an operation that finished before one of the other began.
    fn entangled(&self, subject: &Subject<'_>, one: Zone, other: Zone) -> Objection {
        let (outer, inner) =
            if one.first_to_finish.is_none() || one.end > other.end { (one, other) } else { (other, one) };
        let late = outer.last_to_begin;
        let intruder = inner.first_to_finish.unwrap_or(inner.last_to_begin);
        let mut explanation = subject.too_late(self.index(late), self.index(intruder));
        let mut members = [vec![late], vec![intruder]];
        if let Some(early) = outer.first_to_finish {
            // The intruder alone makes the point if it began late enough.
            let began_after = |member: Member| i64::from(self.ops[member.op as usize].invoke) > outer.start;
            let the_early = subject.the(self.index(early));
            if began_after(intruder) {
                explanation += &format!(", and had itself begun after {the_early} finished");
            } else {
                let the_last = subject.the(self.index(inner.last_to_begin));
                explanation += &format!(", and {the_last} shows that its value came after {the_early}");
                members[1].push(inner.last_to_begin);
            }
            members[0].push(early);
        }
        let mut operations: Vec<u32> = members.iter().flatten().map(|&member| self.index(member)).collect();
        let deepest = members.iter().filter_map(|chain| chain.iter().max_by_key(|member| member.rank));
        for (member, tie) in deepest.filter_map(|&member| Some((member, self.tie(member)?))) {
            explanation += &format!("; {} shows what {} followed", subject.the(tie), subject.the(self.index(member)));
            operations.push(tie);
        }
        violation(operations, explanation)
    }
}
