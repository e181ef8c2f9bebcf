//! What a check reports.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::history::{Counts, EventKind, Operation, Process};

/// Whether a history obeys its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It does.
    Valid,
    /// It does not, and the witness shows why.
    Invalid,
    /// A limit was reached, or the history shows nothing either way.
    Unknown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Verdict::Valid => "valid",
            Verdict::Invalid => "invalid",
            Verdict::Unknown => "unknown",
        })
    }
}

/// The result of checking one history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// The name of the model.
    pub model: String,
    /// Whether the history obeys it.
    pub verdict: Verdict,
    /// How many operations the clients invoked.
    pub operations: usize,
    /// Why the verdict is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why the verdict is invalid, shown on the first of the failing keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
    /// The keys that break the model, in order of first use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_keys: Vec<Value>,
    /// The keys that were not decided.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undecided_keys: Vec<Value>,
    /// How the operations ended, by name.
    pub counts: BTreeMap<String, Counts>,
    /// What else to know, such as an operation that never succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A few operations that cannot all have happened as recorded, whether or not the other operations did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Witness {
    /// The violation in a sentence.
    pub explanation: String,
    /// The operations, in order of invocation.
    pub operations: Vec<WitnessOperation>,
}

/// One operation of a [`Witness`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WitnessOperation {
    /// The line of its completion, or of its invocation if it has none.
    pub line: usize,
    /// The client that ran it.
    pub process: Process,
    /// Its name.
    pub f: String,
    /// What it wrote or returned.
    pub value: Value,
    /// Its key, if the history has keys.
    pub key: Option<Value>,
    /// How it ended.
    #[serde(rename = "type")]
    pub outcome: EventKind,
    /// The line of its invocation.
    pub invoke_line: usize,
    /// Its place among the history's operations, in order of invocation and from 0.
    pub index: usize,
}

impl From<Operation<'_>> for WitnessOperation {
    fn from(operation: Operation<'_>) -> Self {
        WitnessOperation {
            line: operation.line(),
            process: operation.process(),
            f: operation.f().to_owned(),
            value: operation.value(),
            key: operation.key(),
            outcome: operation.outcome(),
            invoke_line: operation.invoked().line,
            index: operation.index(),
        }
    }
}

/// A history that does not fit its model, such as one with an operation that the model does not know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct Error {
    /// The line at fault, if there is one.
    pub line: Option<usize>,
    /// What was found, and what to try.
    pub cause: String,
}

impl Error {
    pub(crate) fn at(line: usize, cause: impl Into<String>) -> Error {
        Error { line: Some(line), cause: cause.into() }
    }
}
