//! Cases on disk: finding, reading, vetting and saving them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::CampaignError;
use super::options::{check_bug, check_nodes};
use crate::report::CASE;
use crate::sim::case::{CASE_VERSION, Case, Effect, Fault, MICROSECOND, SECOND, Turn, When, Who};
use crate::workload::{MOST_NODES, Spec};

/// The longest time in a case. Sums of such times cannot overflow.
pub(super) const LONGEST: u64 = 30 * 24 * 3600 * SECOND;
/// Real cases take a few kilobytes.
const LARGEST_FILE: u64 = 16 << 20;
const MOST_KEYS: u64 = 100_000;
const MOST_TURNS: u32 = 1_000_000_000;
const DEEPEST_FOLDER: usize = 32;

/// The case files at or under `path`, in order: every `.json` file but a report's.
pub(crate) fn find_cases(path: &Path) -> Result<Vec<PathBuf>, CampaignError> {
    fn walk(path: &Path, depth: usize, found: &mut Vec<PathBuf>) -> io::Result<()> {
        if depth > DEEPEST_FOLDER {
            return Err(io::Error::other(format!("folders are nested more than {DEEPEST_FOLDER} deep")));
        }
        let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.retain(|entry| !entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
        entries.sort();
        for entry in entries {
            if entry.is_dir() {
                walk(&entry, depth + 1, found)?;
            } else if entry.extension().is_some_and(|extension| extension == "json") && !entry.ends_with("report.json")
            {
                found.push(entry);
            }
        }
        Ok(())
    }
    let mut found = Vec::new();
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => walk(path, 0, &mut found).map(|()| found),
        other => other.map(|_| vec![path.to_owned()]),
    }
    .map_err(|error| CampaignError::bad_input(format!("{}: {error}", path.display())))
}

pub(crate) fn load_case(path: &Path) -> Result<Case, CampaignError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let load = || -> Result<Case, Box<dyn std::error::Error>> {
        let mut text = String::new();
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?);
        if decoded.take(LARGEST_FILE + 1).read_to_string(&mut text)? as u64 > LARGEST_FILE {
            return Err("a case may take at most 16 MiB".into());
        }
        match serde_json::from_str(&text)
            .map_err(|error| format!("this is not a case, such as a report's {CASE}: {error}"))?
        {
            Versioned { version: CASE_VERSION } => Ok(serde_json::from_str(&text)?),
            Versioned { version } => {
                Err(format!("its format is version {version}, and this ruckus reads {CASE_VERSION}").into())
            }
        }
    };
    load().map_err(|error| CampaignError::bad_input(format!("{}: {error}", path.display())))
}

pub(super) fn to_json(case: &Case) -> Vec<u8> {
    let mut json = serde_json::to_vec_pretty(case).expect("a case is plain data");
    json.push(b'\n');
    json
}

/// Saves a case whole, under a name that its digest makes unique. A file that has the name already is left alone.
pub(super) fn save_case(folder: &Path, case: &Case) -> io::Result<PathBuf> {
    let recorded = case.recorded.as_ref().expect("only cases that have run are saved");
    let parts = [Some(&case.workload), case.bug.as_ref(), recorded.failure.as_ref(), Some(&recorded.digest)];
    let name = parts.into_iter().flatten().cloned().collect::<Vec<_>>().join("-");
    let path = folder.join(name.replace(|c: char| !c.is_ascii_alphanumeric(), "-") + ".json");
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(&to_json(case))?;
    match file.persist_noclobber(&path) {
        Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => Err(refused.error),
        _ => Ok(path),
    }
}

/// Refuses a case that the workload cannot run, such as one edited by hand.
pub(super) fn check_case(case: &Case, spec: &Spec) -> Result<(), CampaignError> {
    check_bug(spec, case.bug.as_deref())?;
    check_nodes(spec, case.nodes as i64)?;
    let (network, load) = (case.network, &case.load);
    let times = [case.duration, case.sync, network.slowest, network.stall_limit, load.start, load.think, load.hold];
    let ids: BTreeSet<usize> = load.clients.iter().map(|client| client.id).collect();
    let last_scheduled = load.last_scheduled_time();
    let has_sound_numbers = |turns: &Vec<Turn>| {
        let numbers: BTreeSet<u32> = turns.iter().map(|turn| turn.number).collect();
        numbers.len() == turns.len() && numbers.last() < Some(&MOST_TURNS)
    };
    let rules = [
        (times.iter().all(|&time| time.max(last_scheduled) <= LONGEST), "a time may be at most 30 days"),
        (
            (MICROSECOND..=network.slowest).contains(&network.fastest),
            "\"fastest\" must lie between 1000 and \"slowest\"",
        ),
        ((1..=MOST_KEYS).contains(&load.keys), "\"keys\" must lie between 1 and 100000"),
        (ids.len() == load.clients.len() && ids.last() < Some(&MOST_NODES), "clients need different ids below 100"),
        (
            load.clients.iter().flat_map(|client| &client.schedule).all(has_sound_numbers),
            "a client's turns need different numbers below 1000000000",
        ),
        (load.clients.iter().all(|client| client.node < case.nodes), "a client's node does not exist"),
        (!spec.clients_on_nodes || load.clients.iter().all(|it| it.id == it.node), "a client's id must be its node"),
    ];
    if let Some((_, broken)) = rules.iter().find(|(holds, _)| !holds) {
        return Err(CampaignError::bad_input(broken));
    }
    case.faults
        .iter()
        .try_for_each(|fault| check_fault(&mut fault.clone(), spec, case.nodes))
        .map_err(CampaignError::BadInput)
}

pub(super) fn check_fault(fault: &mut Fault, spec: &Spec, nodes: usize) -> Result<(), String> {
    let (start, is_aimed) = match fault.when {
        When::At(time) => (time, false),
        When::After { count: 0, .. } => return Err("events are counted from 1".into()),
        When::After { since, delay, .. } => (since.max(delay), true),
    };
    let length = match &fault.effect {
        Effect::Partition { flap: Some(period), .. } if *period < 100 * MICROSECOND => {
            return Err("a partition flaps no faster than every 100us".into());
        }
        Effect::Clock { drift_percent, .. } if drift_percent.unsigned_abs() > 100 => {
            return Err("a clock drifts by at most 100%".into());
        }
        Effect::Operation { name, .. } if !spec.own_faults.contains(&name.as_str()) => {
            return Err(format!("{} has no fault called {name:?}", spec.name));
        }
        Effect::Partition { flap, .. } => flap.unwrap_or(0),
        Effect::Delay { extra, .. } => *extra,
        Effect::Clock { jump, .. } => jump.unsigned_abs(),
        _ => 0,
    };
    if start.max(length).max(fault.lasts) > LONGEST {
        return Err("a time may be at most 30 days".into());
    }
    fault.hosts_mut().into_iter().try_for_each(|host| match *host {
        Who::Node(id) if id >= nodes => Err(format!("there is no n{id} among {nodes} nodes")),
        Who::Client(id) if spec.clients_on_nodes || id >= MOST_NODES => Err(format!("there is no host c{id}")),
        Who::Here | Who::Peer if !is_aimed => Err(format!("\"{host}\" means something only after an event")),
        _ => Ok(()),
    })
}
