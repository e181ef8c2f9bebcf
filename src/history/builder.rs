//! Pairs each invocation with its completion.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::value::{Kind, ValueId, shorten};
use super::{Counts, Error, Event, EventKind, Function, History, Marker, Moment, NEVER, Process, Record};

/// Positions and operations are numbered in 32 bits, with room to spare for flags.
const MAX_EVENTS: usize = 1 << 30;

/// An event whose values are interned. A missing field is nil.
pub(super) struct Parsed {
    pub(super) line: u32,
    pub(super) time: Option<u64>,
    pub(super) process: ValueId,
    pub(super) kind: EventKind,
    pub(super) f: ValueId,
    pub(super) value: ValueId,
    pub(super) key: ValueId,
    pub(super) node: ValueId,
    pub(super) error: ValueId,
}

#[derive(Default)]
pub(super) struct Builder {
    pub(super) history: History,
    /// The operation that each process is running.
    running: FxHashMap<ValueId, u32>,
    /// Each function's number, under its name as a string and under every other spelling met, such as a keyword.
    functions: FxHashMap<ValueId, u32>,
}

impl Builder {
    pub(super) fn push_event(&mut self, line: u32, event: &Event) -> Result<(), Error> {
        let values = &mut self.history.values;
        let mut text = |text: &Option<String>| text.as_ref().map_or(ValueId::NIL, |t| values.atom(Kind::String, t));
        let (node, error) = (text(&event.node), text(&event.error));
        let process = match &event.process {
            Process::Client(number) => values.integer((*number).into()),
            Process::Nemesis => values.atom(Kind::String, "nemesis"),
            Process::Named(name) => values.atom(Kind::String, name),
        };
        let key = event.key.as_ref().map_or(ValueId::NIL, |key| values.intern(key));
        let value = values.intern(&event.value);
        let f = values.atom(Kind::String, &event.f);
        self.push(Parsed { line, time: event.time, process, kind: event.kind, f, value, key, node, error })
    }

    pub(super) fn push(&mut self, event: Parsed) -> Result<(), Error> {
        let position = self.history.lines.len();
        if position == MAX_EVENTS {
            return Err(Error::at(event.line, format!("a history may hold at most {MAX_EVENTS} events")));
        }
        self.history.lines.push(event.line);
        self.history.times.push(event.time.unwrap_or(u64::MAX));
        if self.history.values.as_name(event.process).is_some_and(|name| name.contains("nemesis")) {
            self.mark(position, &event);
            Ok(())
        } else if event.kind == EventKind::Invoke {
            self.invoke(position as u32, &event)
        } else {
            self.complete(position as u32, &event)
        }
    }

    fn mark(&mut self, position: usize, event: &Parsed) {
        let values = &self.history.values;
        self.history.markers.push(Marker {
            at: Moment { position, line: event.line as usize, time: event.time },
            kind: event.kind,
            f: values.plain(event.f),
            value: values.json(event.value),
            node: (!event.node.is_nil()).then(|| values.plain(event.node)),
        });
    }

    fn invoke(&mut self, position: u32, event: &Parsed) -> Result<(), Error> {
        let function = self.function(event.f);
        let history = &mut self.history;
        let index = history.records.len() as u32;
        match self.running.entry(event.process) {
            Entry::Vacant(entry) => entry.insert(index),
            Entry::Occupied(entry) => {
                let cause = format!(
                    "process {} invokes {} while its operation of line {} is still running; \
                     a process runs one operation at a time, so record an info for the first or use a new process",
                    history.values.show(event.process),
                    shorten(&history.values.plain(event.f)),
                    history.operation(*entry.get() as usize).line(),
                );
                return Err(Error::at(event.line, cause));
            }
        };
        history.functions[function as usize].counts.info += 1;
        history.keyed |= !event.key.is_nil();
        history.records.push(Record {
            invoke: position,
            complete: NEVER,
            process: event.process,
            function,
            key: event.key,
            input: event.value,
            output: ValueId::NIL,
            node: event.node,
            error: event.error,
            outcome: EventKind::Info,
        });
        Ok(())
    }

    fn complete(&mut self, position: u32, event: &Parsed) -> Result<(), Error> {
        let named = self.function(event.f);
        let History { records, functions, values, lines, keyed, .. } = &mut self.history;
        let refuse = |what: String| {
            let (process, f) = (values.show(event.process), shorten(&values.plain(event.f)));
            Err(Error::at(event.line, format!("process {process} completes {f} ({}), but {what}", event.kind)))
        };
        let Some(index) = self.running.remove(&event.process) else {
            return refuse("it has no invocation running; is the start of the history missing?".to_owned());
        };
        let record = &mut records[index as usize];
        let function = &mut functions[record.function as usize];
        let invoked = || lines[record.invoke as usize];
        if named != record.function {
            return refuse(format!("on line {} it invoked {}", invoked(), shorten(&function.name)));
        }
        if !event.key.is_nil() && event.key != record.key {
            if !record.key.is_nil() {
                let (here, there) = (values.show(event.key), values.show(record.key));
                return refuse(format!("for key {here}, while on line {} it named key {there}", invoked()));
            }
            record.key = event.key;
            *keyed = true;
        }
        record.complete = position;
        record.outcome = event.kind;
        record.output = event.value;
        record.error = event.error;
        if !event.node.is_nil() {
            record.node = event.node;
        }
        function.counts.info -= usize::from(event.kind != EventKind::Info);
        function.counts.ok += usize::from(event.kind == EventKind::Ok);
        function.counts.fail += usize::from(event.kind == EventKind::Fail);
        Ok(())
    }

    fn function(&mut self, f: ValueId) -> u32 {
        if let Some(&known) = self.functions.get(&f) {
            return known;
        }
        let History { functions, values, records, .. } = &mut self.history;
        let name = values.plain(f);
        let number = *self.functions.entry(values.atom(Kind::String, &name)).or_insert_with(|| {
            functions.push(Function { name: name.into(), first: records.len(), counts: Counts::default() });
            functions.len() as u32 - 1
        });
        self.functions.insert(f, number);
        number
    }
}
