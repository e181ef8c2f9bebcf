//! What the timeline draws, cut down around the witness if the page would be too large.

use std::ops::Range;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::clock::{Axis, Clock};
use super::holds::{self, Holds};
use super::{Description, lanes, window};
use crate::check::Verdict;
use crate::history::{EventKind, History};
use crate::report::text::{self, clip};
use crate::trace::{FaultSpan, LogLine, Message, Trace};

/// What a page may spend on data, leaving room under 10 MB for its markup and scripts.
const BUDGET: usize = 9_500_000;
/// The witness and its nearest neighbours keep long values whatever the rest are cut to.
const NEAR: Detail = Detail { operations: 100, events: 0, characters: 1_000 };
/// The first of these that fits the budget is used.
const DETAILS: [Detail; 6] = [
    Detail { operations: 100_000, events: 30_000, characters: 400 },
    Detail { operations: 100_000, events: 10_000, characters: 80 },
    Detail { operations: 100_000, events: 3_000, characters: 20 },
    Detail { operations: 100_000, events: 1_000, characters: 4 },
    Detail { operations: 30_000, events: 3_000, characters: 20 },
    Detail { operations: 3_000, events: 1_000, characters: 20 },
];

struct Detail {
    operations: usize,
    /// Of each of messages, log lines and faults.
    events: usize,
    /// Of each value, message body and log line.
    characters: usize,
}

/// Operations, faults, messages and log lines on one axis. The report's notes say if any were left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Timeline {
    pub(super) axis: Axis,
    /// Where the axis ends. It starts at 0.
    pub(super) end: u64,
    /// The texts that the operations refer to. The first is empty, and stands for none.
    texts: Vec<String>,
    operations: Columns,
    /// The rows of the witness's operations.
    witness: Vec<usize>,
    /// Pairs of rows that held one lock at once. The second began to hold while the first still did.
    overlaps: Vec<(usize, usize)>,
    /// The stretches of the axis whose operations were left out.
    gaps: Vec<(u64, u64)>,
    pub(super) trace: Trace,
}

/// One row per operation, in order of invocation. Columns take half the space of objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Columns {
    /// The line of the completion, or of the invocation if there is none.
    line: Vec<usize>,
    /// The client, which keeps its lane when its process number changes.
    lane: Vec<u32>,
    /// 0 ok, 1 fail, 2 info, 3 never completed.
    outcome: Vec<u8>,
    start: Vec<u64>,
    length: Vec<u64>,
    /// For how long after its completion an acquire held the lock. Empty unless the model is a lock.
    held: Vec<Option<u64>>,
    /// This and the columns below are indexes into `texts`.
    process: Vec<u32>,
    f: Vec<u32>,
    key: Vec<u32>,
    input: Vec<u32>,
    output: Vec<u32>,
    node: Vec<u32>,
    error: Vec<u32>,
}

/// One operation of the witness, for the page's table.
pub(super) struct Culprit<'a> {
    pub(super) line: usize,
    pub(super) process: &'a str,
    pub(super) f: &'a str,
    pub(super) key: &'a str,
    pub(super) value: &'a str,
    pub(super) outcome: &'static str,
}

/// How many bytes a value takes in a page.
pub(super) fn page_bytes(value: &impl Serialize) -> usize {
    askama::filters::json(value).map_or(0, |json| json.to_string().len())
}

impl Timeline {
    /// `spent` is what the rest of the report takes of the page.
    pub(super) fn new(history: &History, trace: &Trace, clock: &Clock, about: &Description, spent: usize) -> Timeline {
        let spans = about.witness.iter().map(|&index| clock.span(&history.operation(index)));
        let mut moments: Vec<_> = spans.flat_map(|(start, end)| [start, end]).collect();
        if moments.is_empty() && about.verdict == Verdict::Invalid {
            // A panic or a hang has no witness, and ends the run.
            moments.push(clock.end);
        }
        moments.sort_unstable();
        let (lanes, holds) = (lanes::assign(history), holds::find(history, &about.model, clock));
        let source = Source { history, trace, clock, witness: &about.witness, moments, lanes, holds };
        let (least, fuller) = DETAILS.split_last().expect("there are several");
        // The witness's table repeats its values.
        let fits = |timeline: &Timeline| {
            let values: Vec<_> = timeline.culprits().map(|culprit| [culprit.key, culprit.value]).collect();
            spent + page_bytes(&(timeline, values)) <= BUDGET
        };
        fuller.iter().map(|detail| source.cut(detail)).find(fits).unwrap_or_else(|| source.cut(least))
    }

    /// What was left out.
    pub(super) fn notes(&self, history: &History, trace: &Trace) -> Option<String> {
        let parts = [
            (self.operations.line.len(), history.operations().len(), "operations"),
            (self.trace.messages.len(), trace.messages.len(), "messages"),
            (self.trace.logs.len(), trace.logs.len(), "log lines"),
            (self.trace.faults.len(), trace.faults.len(), "faults"),
        ];
        let cut = parts.into_iter().filter(|(kept, all, _)| kept < all);
        let cut: Vec<_> =
            cut.map(|(kept, all, what)| format!("{} of {} {what}", text::count(kept), text::count(all))).collect();
        let which = if self.witness.is_empty() { "" } else { ", those nearest the witness" };
        (!cut.is_empty()).then(|| {
            let cut = cut.join(" and ");
            format!("The timeline shows {cut}{which}. The overview, counts and latencies cover the whole history.")
        })
    }

    pub(super) fn culprits(&self) -> impl Iterator<Item = Culprit<'_>> {
        let Timeline { operations: columns, texts, .. } = self;
        self.witness.iter().map(move |&row| {
            let text = |column: &[u32]| texts[column[row] as usize].as_str();
            let value =
                if columns.outcome[row] == 0 && columns.output[row] != 0 { &columns.output } else { &columns.input };
            Culprit {
                line: columns.line[row],
                process: text(&columns.process),
                f: text(&columns.f),
                key: text(&columns.key),
                value: text(value),
                outcome: ["ok", "failed", "timed out", "never completed"][usize::from(columns.outcome[row])],
            }
        })
    }

    pub(super) fn has_keys(&self) -> bool {
        self.operations.key.iter().any(|&key| key != 0)
    }

    pub(super) fn has_holds(&self) -> bool {
        !self.operations.held.is_empty()
    }

    pub(super) fn has_diagram(&self) -> bool {
        !self.trace.messages.is_empty() || !self.trace.logs.is_empty()
    }

    /// Whether a timeline that was read from a file has every row and text that its witness refers to.
    pub(super) fn is_consistent(&self) -> bool {
        let Columns { line, outcome, process, f, key, input, output, .. } = &self.operations;
        self.witness.iter().all(|&row| {
            let has_text = |column: &&Vec<u32>| column.get(row).is_some_and(|&text| (text as usize) < self.texts.len());
            row < line.len()
                && outcome.get(row).is_some_and(|&outcome| outcome < 4)
                && [process, f, key, input, output].iter().all(has_text)
        })
    }
}

/// The whole run, from which timelines are cut.
struct Source<'a> {
    history: &'a History,
    trace: &'a Trace,
    clock: &'a Clock,
    witness: &'a [usize],
    /// The places that matter most, in order.
    moments: Vec<u64>,
    lanes: Vec<u32>,
    holds: Holds,
}

impl Source<'_> {
    fn cut(&self, detail: &Detail) -> Timeline {
        let Source { history, clock, witness, .. } = self;
        let length = history.operations().len();
        let anchors = if witness.is_empty() && !self.moments.is_empty() { &[length] } else { *witness };
        let kept = window::around(anchors, length, detail.operations);
        let near = window::around(anchors, length, NEAR.operations);
        let indexes: Vec<_> = kept.iter().cloned().flatten().collect();
        let row = |index: &usize| indexes.binary_search(index).ok();

        let (mut columns, mut texts) = (Columns::default(), Texts::new());
        for &index in &indexes {
            let is_near =
                near.get(near.partition_point(|range| range.end <= index)).is_some_and(|range| range.start <= index);
            self.push(index, if is_near { NEAR.characters } else { detail.characters }, &mut columns, &mut texts);
        }
        let start = |index| if index < length { clock.span(&history.operation(index)).0 } else { clock.end };
        let edges: Vec<_> =
            [0].into_iter().chain(kept.iter().flat_map(|range| [range.start, range.end])).chain([length]).collect();
        Timeline {
            axis: clock.axis,
            end: clock.end,
            texts: texts.list,
            operations: columns,
            witness: witness.iter().filter_map(row).collect(),
            overlaps: self.holds.overlaps.iter().filter_map(|(first, second)| row(first).zip(row(second))).collect(),
            gaps: edges.chunks(2).filter(|gap| gap[0] < gap[1]).map(|gap| (start(gap[0]), start(gap[1]))).collect(),
            trace: self.cut_trace(detail),
        }
    }

    fn push(&self, index: usize, characters: usize, columns: &mut Columns, texts: &mut Texts) {
        let operation = self.history.operation(index);
        let (start, end) = self.clock.span(&operation);
        columns.line.push(operation.line());
        columns.lane.push(self.lanes[index]);
        columns.outcome.push(match operation.outcome() {
            EventKind::Ok => 0,
            EventKind::Fail => 1,
            _ => 2 + u8::from(operation.completed().is_none()),
        });
        columns.start.push(start);
        columns.length.push(end - start);
        if self.holds.is_lock {
            columns.held.push(self.holds.until.get(&index).map(|until| until - end));
        }
        // Names and keys are cut alike everywhere, since they are compared.
        let mut name = |name: Option<String>| name.map_or(0, |name| texts.index(&clip(&name, 100)));
        columns.process.push(name(Some(operation.process().to_string())));
        columns.f.push(name(Some(operation.f().to_owned())));
        columns.key.push(name(operation.key().map(|key| key.to_string())));
        columns.node.push(name(operation.node()));
        let mut value =
            |value: Value| if value.is_null() { 0 } else { texts.index(&clip(&value.to_string(), characters)) };
        columns.input.push(value(operation.input()));
        columns.output.push(value(operation.output()));
        columns.error.push(operation.error().map_or(0, |error| texts.index(&clip(&error, characters))));
    }

    fn cut_trace(&self, detail: &Detail) -> Trace {
        let Trace { hosts, faults, messages, logs, healed, end } = self.trace;
        let short = |text: &String| clip(text, detail.characters.max(80)).into_owned();
        let faults = self.nearest(faults, |fault| fault.start, detail);
        let messages = self.nearest(messages, |message| message.sent, detail);
        let logs = self.nearest(logs, |line| line.time, detail);
        Trace {
            hosts: hosts.iter().map(short).collect(),
            faults: faults
                .map(|it| FaultSpan { kind: short(&it.kind), label: short(&it.label), ..it.clone() })
                .collect(),
            messages: messages.map(|it| Message { body: it.body.as_ref().map(short), ..it.clone() }).collect(),
            logs: logs.map(|it| LogLine { text: short(&it.text), ..it.clone() }).collect(),
            healed: *healed,
            end: *end,
        }
    }

    fn nearest<'a, T>(&self, list: &'a [T], time: fn(&T) -> u64, detail: &Detail) -> impl Iterator<Item = &'a T> {
        let place = |&moment: &u64| list.partition_point(|event| time(event) < moment);
        let mut anchors: Vec<_> = self.moments.iter().map(place).collect();
        anchors.sort_unstable();
        window::around(&anchors, list.len(), detail.events).into_iter().flat_map(|range: Range<usize>| &list[range])
    }
}

/// Each distinct text once.
struct Texts {
    list: Vec<String>,
    indexes: FxHashMap<String, u32>,
}

impl Texts {
    fn new() -> Texts {
        Texts { list: vec![String::new()], indexes: FxHashMap::default() }
    }

    fn index(&mut self, text: &str) -> u32 {
        self.indexes.get(text).copied().unwrap_or_else(|| {
            let index = self.list.len() as u32;
            self.list.push(text.to_owned());
            self.indexes.insert(text.to_owned(), index);
            index
        })
    }
}
