//! What the `sometimes!` and `always!` macros expand to.

/// Marks a situation that a good campaign should reach, optionally only when a condition holds.
///
/// Faults are aimed at labels, and the report lists those never reached. Outside a run it does nothing.
///
/// ```
/// # let (queue, retries) = (vec![1], 0);
/// ruckus::sometimes!("vote yielded");
/// ruckus::sometimes!(queue.len() > 2, "long queue");
/// ```
#[macro_export]
macro_rules! sometimes {
    ($label:literal $(,)?) => {
        $crate::sometimes!(true, $label)
    };
    ($condition:expr, $label:literal $(,)?) => {{
        $crate::__declare_label!($label);
        if $condition {
            $crate::__marks::reached($label);
        }
    }};
}

/// Asserts a condition inside node code. If it is false the run fails, as an `invariant` with this label.
/// Outside a run it panics, as `assert!` does.
///
/// ```
/// # let (committed, logged) = (1, 2);
/// ruckus::always!(committed <= logged, "only logged entries are committed");
/// ```
#[macro_export]
macro_rules! always {
    ($condition:expr, $label:literal $(,)?) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::__marks::broken($label);
        }
    }};
}

#[cfg(feature = "sim")]
#[doc(hidden)]
#[macro_export]
macro_rules! __declare_label {
    ($label:literal) => {
        $crate::__marks::submit! { $crate::__marks::Label { text: $label, module: ::core::module_path!() } }
    };
}

#[cfg(not(feature = "sim"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __declare_label {
    ($label:literal) => {};
}

#[cfg(feature = "sim")]
pub use inventory::submit;

/// A label that stands somewhere in the binary, reached or not.
pub struct Label {
    /// The label itself.
    pub text: &'static str,
    /// Where it stands.
    pub module: &'static str,
}

#[cfg(feature = "sim")]
inventory::collect!(Label);

/// Counts a label.
#[inline]
pub fn reached(_label: &'static str) {
    #[cfg(feature = "sim")]
    crate::sim::alive(|world| world.happened(crate::sim::Moment::Label(_label), None));
}

/// Fails the run, or panics outside one.
#[track_caller]
pub fn broken(label: &'static str) {
    #[cfg(feature = "sim")]
    if crate::sim::is_running() {
        let what = format!("broke \"{label}\" at {}", std::panic::Location::caller());
        let breakdown = crate::sim::Breakdown { kind: "invariant".into(), cause: label.into(), what };
        crate::sim::alive(|world| world.break_down(breakdown));
        return;
    }
    panic!("broke \"{label}\"");
}
