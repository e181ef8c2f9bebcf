//! What it means for a history to be right.
//!
//! A [`Model`] is one of the built-in ones, or wraps a [`Specification`] of your own.

pub(crate) mod custom;
pub(crate) mod infer;
pub(crate) mod kv;
pub(crate) mod machine;
pub(crate) mod multi_register;
pub(crate) mod queue;
pub(crate) mod register;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use custom::{Call, Specification};

/// The rules that a history is checked against.
///
/// ```
/// use ruckus::model::Model;
///
/// assert_eq!("cas-register".parse::<Model>()?.name(), Model::cas_register().name());
/// # Ok::<(), ruckus::model::UnknownModel>(())
/// ```
#[derive(Clone)]
pub struct Model(pub(crate) Rules);

#[derive(Clone)]
pub(crate) enum Rules {
    BuiltIn(BuiltIn),
    Custom(Arc<dyn custom::Erased>),
}

/// What an operation does, whichever of its names it goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Verb {
    Read,
    Write,
    Cas,
    Append,
    Transact,
    Enqueue,
    Dequeue,
    Acquire,
    Release,
    Add,
    Transfer,
    /// An operation of a user's own model.
    Other,
}

macro_rules! built_in_models {
    ($($(#[$doc:meta])* $constructor:ident, $variant:ident, $name:literal, [$($f:literal => $verb:ident),*];)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum BuiltIn {
            $($variant),*
        }

        impl BuiltIn {
            pub(crate) const ALL: &[BuiltIn] = &[$(BuiltIn::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(BuiltIn::$variant => $name),*
                }
            }

            pub(crate) fn operations(self) -> &'static [(&'static str, Verb)] {
                match self {
                    $(BuiltIn::$variant => &[$(($f, Verb::$verb)),*]),*
                }
            }
        }

        impl Model {
            $(
                $(#[$doc])*
                pub const fn $constructor() -> Model {
                    Model(Rules::BuiltIn(BuiltIn::$variant))
                }
            )*
        }
    };
}

built_in_models! {
    /// A linearizable value with `read` and `write`. It starts as nil.
    register, Register, "register", ["read" => Read, "write" => Write];
    /// A register that also has `cas`, whose value is `[from, to]`.
    cas_register, CasRegister, "cas-register", ["read" => Read, "write" => Write, "cas" => Cas];
    /// Several registers under one atomic `txn`, a list of `["read", name, value]` and `["write", name, value]`.
    multi_register, MultiRegister, "multi-register", ["txn" => Transact, "read" => Transact, "write" => Transact];
    /// Linearizable strings with `get`, `put` and `append`. Each key starts as `""`.
    kv, Kv, "kv", ["get" => Read, "put" => Write, "append" => Append];
    /// A linearizable first-in, first-out queue with `enqueue` and `dequeue`.
    fifo_queue, FifoQueue, "fifo-queue", ["enqueue" => Enqueue, "dequeue" => Dequeue];
    /// A linearizable queue whose `dequeue` may return any value in it.
    unordered_queue, UnorderedQueue, "unordered-queue", ["enqueue" => Enqueue, "dequeue" => Dequeue];
    /// A linearizable lock with `acquire` and `release`, which any process may release.
    mutex, Mutex, "mutex", ["acquire" => Acquire, "release" => Release];
    /// Holds never overlap, and the tokens that `acquire` returns, if any, rise. A process holds from its
    /// `acquire`'s `ok` until it invokes a `release` that does not fail.
    lock, Lock, "lock", ["acquire" => Acquire, "release" => Release];
    /// For leases, whose holds may overlap: the tokens that `acquire` returns are unique and rise, and no `write`
    /// is accepted after one with a higher token. A write's value is its token, `[token, ...]` or `{"token": token}`.
    fenced_lock, FencedLock, "fenced-lock", ["acquire" => Acquire, "release" => Release, "write" => Write];
    /// The last `read` has every `add` that succeeded before it began, and nothing that failed or was never tried.
    set, Set, "set", ["add" => Add, "read" => Read];
    /// Each `read` lies between the sums of the `add`s that surely and that possibly came before it.
    counter, Counter, "counter", ["add" => Add, "read" => Read];
    /// Whatever `transfer`s run, every `read` has the same accounts, the same total and no negative balance.
    bank, Bank, "bank", ["transfer" => Transfer, "read" => Read];
}

impl BuiltIn {
    pub(crate) fn verb(self, f: &str) -> Option<Verb> {
        self.operations().iter().find(|(name, _)| *name == f).map(|&(_, verb)| verb)
    }
}

impl Model {
    /// Linearizability to a specification of your own.
    pub fn custom(specification: impl Specification) -> Model {
        Model(Rules::Custom(Arc::new(specification)))
    }

    /// The name that `--model` takes and results show.
    pub fn name(&self) -> &str {
        match &self.0 {
            Rules::BuiltIn(model) => model.name(),
            Rules::Custom(specification) => specification.name(),
        }
    }

    /// A set is judged by its last read, and only one made after the load has to see everything.
    #[cfg(feature = "sim")]
    pub(crate) fn needs_final_read(&self) -> bool {
        matches!(self.0, Rules::BuiltIn(BuiltIn::Set))
    }

    pub(crate) fn verb(&self, f: &str) -> Option<Verb> {
        match &self.0 {
            Rules::BuiltIn(model) => model.verb(f),
            Rules::Custom(specification) => specification.knows(f).then_some(Verb::Other),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Model").field(&self.name()).finish()
    }
}

/// A name that no built-in model has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no model {0:?}; the models are {all}", all = names(BuiltIn::ALL.iter().copied()))]
pub struct UnknownModel(String);

impl FromStr for Model {
    type Err = UnknownModel;

    fn from_str(name: &str) -> Result<Model, UnknownModel> {
        let found = BuiltIn::ALL.iter().find(|model| model.name() == name);
        found.map(|&model| Model(Rules::BuiltIn(model))).ok_or_else(|| UnknownModel(name.to_owned()))
    }
}

pub(crate) fn names(models: impl Iterator<Item = BuiltIn>) -> String {
    models.map(BuiltIn::name).collect::<Vec<_>>().join(", ")
}
