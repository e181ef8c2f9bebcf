//! Reports: a page and a `report.json` for a run, a campaign or a comparison. They only present what they are given.
//!
//! Any history can have one, whatever recorded it:
//!
//! ```
//! use ruckus::history::{Event, EventKind::{Invoke, Ok}, History};
//! use ruckus::{check, report::RunReport};
//!
//! let history = History::from_events([
//!     Event::new(0, Invoke, "write", 1),
//!     Event::new(0, Ok, "write", 1),
//!     Event::new(1, Invoke, "read", ()),
//!     Event::new(1, Ok, "read", 2),
//! ])?;
//! let outcome = check::check(&history, &"register".parse()?, &Default::default())?;
//! # let folder = tempfile::tempdir()?;
//! let page = RunReport::of("my store", &history, &outcome).write(&folder)?;
//! assert!(page.ends_with("index.html"));
//! # Result::<(), Box<dyn std::error::Error>>::Ok(())
//! ```

mod campaign;
pub(crate) mod costs;
mod document;
mod folder;
mod index;
mod latency;
mod page;
mod run;
pub(crate) mod text;

pub use campaign::{Budget, CampaignReport, CaseResult, Ending, Failure, RunTally, Sample, Settings, Shard, Tally};
pub(crate) use campaign::{Comparison, Merger};
pub use document::{Digest, schema};
pub(crate) use folder::{CASE, Contents, HISTORY, new_subfolder, prepare_folder, write_atomically};
pub(crate) use index::Batch;
pub use run::{Description, RunReport};
