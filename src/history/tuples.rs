//! Jepsen's way to put many keys in one history: every value is a `[key value]` tuple.

use super::value::{Kind, ValueId};
use super::{Error, EventKind, History, Record};

/// Whether the values in a file are `[key value]` tuples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Keys {
    /// Tell from the invocations, and refuse the file if they leave it open
    #[default]
    Auto,
    /// Every value is a tuple of a key and a value
    Tuples,
    /// Values are just values; only a key field names a key
    Plain,
}

/// Operations that are invoked with nil, so that `[key nil]` can only be a tuple.
const WITHOUT_ARGUMENT: [&str; 5] = ["read", "get", "dequeue", "acquire", "release"];

impl History {
    pub(super) fn settle_keys(&mut self, keys: Keys) -> Result<(), Error> {
        let tuples = match keys {
            Keys::Auto => !self.keyed && self.holds_tuples()?,
            Keys::Tuples => true,
            Keys::Plain => false,
        };
        if tuples {
            for index in 0..self.records.len() {
                self.records[index] = self.split(self.records[index])?;
            }
            self.keyed = true;
        }
        Ok(())
    }

    fn holds_tuples(&self) -> Result<bool, Error> {
        let values = &self.values;
        let is_list = |id| values.kind(id) == Kind::List;
        let (mut not_a_pair, mut keyed_read, mut pair_read, mut nested) = (None, None, None, false);
        for record in &self.records {
            let Some([key, value]) = values.as_pair(record.input).filter(|[key, _]| !key.is_nil()) else {
                not_a_pair.get_or_insert(record);
                continue;
            };
            let name = &*self.functions[record.function as usize].name;
            if !WITHOUT_ARGUMENT.contains(&name) {
                nested |= matches!(name, "cas" | "txn") && !is_list(key) && is_list(value);
            } else if value.is_nil() {
                keyed_read.get_or_insert(record);
            } else if !is_list(key) {
                pair_read.get_or_insert(record);
            }
        }
        let ask = |record: &Record, doubt: String| {
            let cause =
                format!("{doubt}; say whether values are [key value] tuples with --keys tuples or --keys plain");
            Err(Error::at(self.lines[record.invoke as usize], cause))
        };
        match (not_a_pair, keyed_read, pair_read) {
            (Some(plain), Some(keyed), _) => {
                let (here, there) = (values.show(plain.input), values.show(keyed.input));
                let line = self.lines[keyed.invoke as usize];
                ask(plain, format!("{here} names no key, but {there} on line {line} seems to"))
            }
            (None, None, Some(read)) if !nested => {
                ask(read, format!("{} may be one value, or a key and a value", values.show(read.input)))
            }
            _ => Ok(not_a_pair.is_none() && (keyed_read.is_some() || nested)),
        }
    }

    fn split(&self, record: Record) -> Result<Record, Error> {
        let values = &self.values;
        let refuse = |position: u32, value: ValueId, expected: String| {
            let cause = format!("{} is not {expected}; if values hold no keys, pass --keys plain", values.show(value));
            Err(Error::at(self.lines[position as usize], cause))
        };
        let succeeded = record.outcome == EventKind::Ok;
        let (key, input) = match (values.as_pair(record.input), values.as_pair(record.output)) {
            (Some([key, input]), _) => (key, input),
            (None, Some([key, _])) if record.input.is_nil() => (key, ValueId::NIL),
            (None, None) if record.input.is_nil() && self.had_no_effect(&record) => return Ok(record),
            _ => return refuse(record.invoke, record.input, "a [key value] tuple".to_owned()),
        };
        if !record.key.is_nil() && record.key != key {
            return refuse(record.invoke, record.input, format!("a tuple for key {}", values.show(record.key)));
        }
        let output = match values.as_pair(record.output) {
            Some([same, output]) if same == key => output,
            _ if !succeeded || record.output.is_nil() => record.output,
            _ => return refuse(record.complete, record.output, format!("a tuple for key {}", values.show(key))),
        };
        Ok(Record { key, input, output, ..record })
    }

    fn had_no_effect(&self, record: &Record) -> bool {
        let reads = matches!(&*self.functions[record.function as usize].name, "read" | "get");
        record.outcome == EventKind::Fail || (reads && record.outcome == EventKind::Info)
    }
}
