//! The dead ends that the search has met, and which shortage of spares each one is due to.
//!
//! A dead end rarely depends on which timed-out operations were used on the way there. So we record only the spares
//! that some move below it wanted and could not have. With at least as many of those used, the same configuration
//! has no move that was not tried, and fails too.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::history::value::spread;

/// Pairs of a spare and a count: the failure holds whenever at least so many of each are used.
#[derive(Clone, Default)]
pub(super) struct Blame(pub(super) Vec<[u32; 2]>);

impl Blame {
    pub(super) fn add(&mut self, [spare, count]: [u32; 2]) {
        match self.0.iter_mut().find(|[known, _]| *known == spare) {
            Some([_, known]) => *known = count.max(*known),
            None if count > 0 => self.0.push([spare, count]),
            None => {}
        }
    }
}

#[derive(Default)]
pub(super) struct DeadEnds {
    /// The hash of a configuration, and where its entry starts in `words`.
    index: HashTable<(u32, u32)>,
    /// Entries: the length of a configuration, the configuration, the length of its blame, and the blame.
    words: Vec<u32>,
}

impl DeadEnds {
    pub(super) fn insert(&mut self, configuration: &[u32], blame: &Blame) {
        // Forgetting a dead end only costs time.
        let Ok(start) = u32::try_from(self.words.len()) else { return };
        let hash = FxBuildHasher.hash_one(configuration) as u32;
        self.index.insert_unique(spread(hash), (hash, start), |&(hash, _)| spread(hash));
        self.words.push(configuration.len() as u32);
        self.words.extend_from_slice(configuration);
        self.words.push(blame.0.len() as u32);
        self.words.extend_from_slice(blame.0.as_flattened());
    }

    /// The blame of a dead end that rules out this configuration, with so many of each spare used.
    pub(super) fn find(&self, configuration: &[u32], used: &[u32], compared: &mut usize) -> Option<&[[u32; 2]]> {
        let hash = FxBuildHasher.hash_one(configuration) as u32;
        self.index.iter_hash(spread(hash)).filter(|(other, _)| *other == hash).find_map(|&(_, start)| {
            *compared += 1;
            let (known, rest) = self.words[start as usize + 1..].split_at(self.words[start as usize] as usize);
            let blame = rest[1..][..2 * rest[0] as usize].as_chunks().0;
            (known == configuration && blame.iter().all(|&[spare, count]| used[spare as usize] >= count))
                .then_some(blame)
        })
    }

    /// Counts the table three times over, as it is when it doubles.
    pub(super) fn bytes_held(&self) -> usize {
        4 * self.words.len() + 3 * self.index.allocation_size()
    }
}
