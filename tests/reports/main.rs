//! Reports, `merge` and `compare`, on made-up campaigns whose truth is known. The pages are opened in tests/browser.
#![cfg(feature = "sim")]

mod campaign;
mod compare;
mod folders;
mod made_up;
mod merge;
mod run;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Text that would break out of any place where it is not escaped.
const HOSTILE: &str =
    "</script><!--<img src=x onerror=alert(1)>]]>&\"'\n# *a* `b` [c](d) |e| \x1b[2J\0\u{202e}\u{ffff}";

struct Ran {
    code: i32,
    out: String,
    error: String,
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.error))
    }

    #[track_caller]
    fn assert_refused(&self, words: &str) {
        assert_eq!(self.code, 2, "{}{}", self.out, self.error);
        assert!(self.error.contains(words), "{words:?} is not in {:?}", self.error);
    }
}

/// Runs `ruckus` in a folder. The arguments are split at spaces.
fn ruckus(folder: impl AsRef<Path>, arguments: &str) -> Ran {
    let output =
        Command::new(env!("CARGO_BIN_EXE_ruckus")).current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().expect("it was not killed"), out, error }
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn data(folder: impl AsRef<Path>) -> Value {
    serde_json::from_str(&read(folder.as_ref().join("report.json"))).unwrap()
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/report.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, format!("{:#}\n", ruckus::report::schema())).unwrap();
    }
    let published: Value = serde_json::from_str(&read(path)).unwrap();
    assert!(published == ruckus::report::schema(), "run UPDATE_SCHEMA=1 cargo test --test reports schema");
}
