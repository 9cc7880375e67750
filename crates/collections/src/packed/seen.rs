//! Spares the builder of a packed collection nearly all its searches for repeats.

use std::hash::BuildHasher;

use super::Element;

/// A Bloom filter. No secret is needed: a collision costs one search of a small collection.
pub(crate) struct Seen([u64; 64]);

impl Default for Seen {
    #[inline]
    fn default() -> Self {
        Self([0; 64])
    }
}

impl Seen {
    /// Notes `element`, and says whether it may have been noted before.
    #[inline]
    pub(crate) fn note(&mut self, element: Element) -> bool {
        let digest = foldhash::quality::FixedState::default().hash_one(element);
        let word = &mut self.0[digest as usize % 64];
        let bits = [8, 16, 24].iter().fold(0, |bits, shift| bits | 1 << ((digest >> shift) % 64));
        let was_seen = *word & bits == bits;
        *word |= bits;
        was_seen
    }
}
