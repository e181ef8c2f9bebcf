//! Where a run's randomness comes from.

use std::hash::{Hash, Hasher};

use fastrand::Rng;

/// The random stream called `name`. Streams are independent, so a change to one part of a case leaves the rest alone.
pub(crate) fn stream(seed: u64, name: impl Hash) -> Rng {
    let mut hasher = rustc_hash::FxHasher::default();
    (Rng::with_seed(seed).u64(..), name).hash(&mut hasher);
    Rng::with_seed(hasher.finish()).fork()
}

/// A number whose order of magnitude is uniform, so that small and large values are both common.
pub(crate) fn any_scale(random: &mut Rng, least: u64, most: u64) -> u64 {
    let (least, most) = (least.max(1), most.max(least).max(1));
    let floor = 1 << random.u32(least.ilog2()..=most.ilog2());
    random.u64(least.max(floor)..=most.min(2 * floor - 1))
}

/// A stream that starts afresh at each instant. What it gives then does not depend on how much was drawn earlier, so
/// removing the start of a case leaves the latencies of its end as they were.
pub(super) struct Dice {
    seed: u64,
    instant: u64,
    random: Rng,
}

impl Dice {
    pub fn new(mut stream: Rng) -> Self {
        Dice { seed: stream.u64(..), instant: 0, random: stream }
    }

    pub fn at(&mut self, now: u64) -> &mut Rng {
        if self.instant != now {
            (self.instant, self.random) = (now, Rng::with_seed(self.seed ^ now).fork());
        }
        &mut self.random
    }
}
