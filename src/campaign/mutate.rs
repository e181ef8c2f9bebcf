//! Cases near a given one.

use fastrand::Rng;

use super::draw::{chance, new_seed};
use crate::sim::case::{Case, When, any_scale};

/// The same faults with slightly different timing.
pub(super) fn nudge(case: &Case, random: &mut Rng) -> Case {
    let mut case = Case { recorded: None, ..case.clone() };
    let slowest = case.network.slowest;
    if case.faults.is_empty() || chance(random, 60) {
        case.seed = new_seed(random);
    }
    for fault in &mut case.faults {
        if random.bool() {
            continue;
        }
        let sign = if random.bool() { 1 } else { -1 };
        match &mut fault.when {
            When::At(time) => {
                *time = time.saturating_add_signed(sign * any_scale(random, slowest / 16, 4 * slowest) as i64)
            }
            When::After { count, .. } => *count = count.saturating_add_signed(sign as i32 * random.i32(1..=2)).max(1),
        }
    }
    case
}
