//! Notices when one case runs in two ways, and finds where the two part.

use super::CampaignError;
use super::judge::RunResult;
use super::publish::happenings;
use super::runner::Runner;
use crate::sim::case::Case;

pub(super) const CAUSES: &str = "The usual causes are threads, real files, real sockets, the process id, and \
    randomness or time that does not come through libc.";
/// A case that differs only sometimes gets this many chances to show where.
const ATTEMPTS: usize = 8;

/// Fails unless two runs of `case` were the same.
pub(super) fn confirm(
    runner: &mut Runner,
    case: &Case,
    one: &RunResult,
    other: &RunResult,
) -> Result<(), CampaignError> {
    // A hang is judged by CPU time, which a step near the limit may or may not reach.
    let hangs = [one, other].iter().any(|result| result.judgement.kind() == Some("hang"));
    if hangs || one.digest == other.digest && one.judgement.kind() == other.judgement.kind() {
        return Ok(());
    }
    let mut lines =
        || runner.trace(case).map(|result| result.detail.map(|run| happenings(&run.events, &run.trace, true, true)));
    let first = lines()?.unwrap_or_default();
    let mut place = "They differ in bytes written to a disk or a raw socket, or did not differ again.".to_owned();
    for _ in 0..ATTEMPTS {
        let second = lines()?.unwrap_or_default();
        if let Some(at) = (0..first.len().max(second.len())).find(|&at| first.get(at) != second.get(at)) {
            let [one, other] =
                [&first, &second].map(|lines| lines.get(at).map_or("(the run is over)", |line| line.trim_start()));
            place = format!("The first differing event:\n  {one}\n  {other}");
            break;
        }
    }
    Err(CampaignError::BenchFailed(format!("the case with seed {} ran in two ways. {place}\n{CAUSES}", case.seed)))
}
