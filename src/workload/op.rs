//! One operation, and the two ways in which it can go wrong.

use std::fmt::{self, Display};

use serde_json::Value;

/// What a client is about to ask for.
#[derive(Clone, Debug, PartialEq)]
pub struct Op {
    /// The operation's name, such as `read`.
    pub f: &'static str,
    /// Its argument.
    pub value: Value,
    /// The object that it acts on, where there are several.
    pub key: Option<Value>,
    /// The node to ask: the one that the client lives on or is assigned to. The bench fills this in.
    pub node: usize,
}

impl Op {
    /// An operation without a key.
    pub fn new(f: &'static str, value: impl Into<Value>) -> Self {
        Op { f, value: value.into(), key: None, node: 0 }
    }

    /// The same operation on `key`.
    pub fn on(self, key: impl Into<Value>) -> Self {
        Op { key: Some(key.into()), ..self }
    }
}

/// Why an operation did not succeed. Any error converts to the safe case, [`OpError::Unknown`].
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum OpError {
    /// It surely had no effect, and is recorded as `fail`.
    Failed(String),
    /// It may take effect, now or later, and is recorded as `info`.
    Unknown(String),
}

impl OpError {
    /// The operation surely had no effect.
    pub fn failed(reason: impl Display) -> Self {
        OpError::Failed(reason.to_string())
    }

    /// The operation may have had an effect.
    pub fn unknown(reason: impl Display) -> Self {
        OpError::Unknown(reason.to_string())
    }
}

impl<E: std::error::Error> From<E> for OpError {
    fn from(error: E) -> Self {
        OpError::unknown(error)
    }
}

impl Display for OpError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (OpError::Failed(reason) | OpError::Unknown(reason)) = self;
        out.write_str(reason)
    }
}
