//! The checker, from its library API and from the command line.
#![cfg(feature = "sim")]

mod brute_force;
mod command;
mod explanations;
mod formats;
mod generate;
mod limits;
mod properties;

use ruckus::history::{self, History, ReadOptions};

fn read(text: impl AsRef<[u8]>) -> Result<History, history::Error> {
    History::from_reader(text.as_ref(), &ReadOptions::default())
}

/// A history in short: `0 invoke write 1; 0 ok write 1`. A step without a type is both, and a read's value is
/// then its result.
fn history(script: &str) -> History {
    let mut text = String::new();
    for step in script.split(';') {
        let mut line = |process: &str, kind: &str, call: &str| {
            let (f, value) = call.split_once(' ').unwrap_or((call, "nil"));
            text += &format!("{{:process {process}, :type :{kind}, :f :{f}, :value {value}}}\n");
        };
        let (process, call) = step.trim().split_once(' ').unwrap();
        match call.split_once(' ').unwrap_or((call, "")) {
            (kind @ ("invoke" | "ok" | "fail" | "info"), call) => line(process, kind, call),
            (f, _) => {
                line(process, "invoke", if matches!(f, "read" | "get" | "dequeue" | "acquire") { f } else { call });
                line(process, "ok", call);
            }
        }
    }
    read(text).unwrap()
}
