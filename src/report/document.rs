//! `report.json`: its version, its schema, and reading it back.

use std::path::Path;
use std::{fmt, fs};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::costs::Costs;
use super::folder::DATA;
use super::index::Index;
use super::{CampaignReport, Comparison, RunReport};

const VERSION: u32 = 1;
pub(super) const RUN: &str = "ruckus-run";
pub(super) const CAMPAIGN: &str = "ruckus-campaign";

/// A ruckus report. Times are nanoseconds unless a field's name says otherwise.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "report.json")]
pub(super) struct Document<'a> {
    /// The version of this format.
    #[schemars(extend("const" = VERSION))]
    version: u32,
    #[serde(flatten)]
    report: Report<'a>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "format")]
pub(super) enum Report<'a> {
    #[serde(rename = "ruckus-run")]
    Run(&'a RunReport),
    #[serde(rename = "ruckus-campaign")]
    Campaign(&'a CampaignReport),
    #[serde(rename = "ruckus-comparison")]
    Comparison(&'a Comparison),
    #[serde(rename = "ruckus-costs")]
    Costs(&'a Costs),
    #[serde(rename = "ruckus-index")]
    Index(&'a Index),
}

impl Report<'_> {
    pub(super) fn into_json(self) -> Vec<u8> {
        let mut json = serde_json::to_vec(&Document { version: VERSION, report: self }).expect("keys are strings");
        json.push(b'\n');
        json
    }
}

/// The JSON Schema of `report.json`.
pub fn schema() -> serde_json::Value {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<Document>().to_value()
}

/// Reads the report in a folder, if it has this `format`. The error names the file and the cause.
pub(super) fn read<T: DeserializeOwned>(folder: &Path, format: &str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Header {
        format: String,
        version: u32,
    }
    let path = folder.join(DATA);
    let fault = |cause: String| format!("{}: {cause}", path.display());
    let json = fs::read_to_string(&path)
        .map_err(|error| fault(format!("{error}; give a folder that ruckus wrote a report into")))?;
    let json = json.trim_start_matches('\u{feff}');
    let header: Header = serde_json::from_str(json).map_err(|error| fault(format!("not a ruckus report: {error}")))?;
    if header.format != format {
        return Err(fault(format!("its format is {:?}, and {format:?} is needed here", header.format)));
    }
    if header.version != VERSION {
        return Err(fault(format!("it has version {}, and this ruckus reads version {VERSION}", header.version)));
    }
    serde_json::from_str(json).map_err(|error| fault(format!("the report is damaged: {error}")))
}

/// A hash of everything that happened, written as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub u64);

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Digest)
    }
}
