//! Spares the builder of a packed collection nearly all its searches for repeats.

use super::{Element, Form};
use crate::short;

/// A Bloom filter.
pub(crate) struct Seen([u64; 64]);

impl Default for Seen {
    #[inline]
    fn default() -> Self {
        Self([0; 64])
    }
}

impl Seen {
    /// Notes `element`, and says whether it may have been noted before.
    #[inline(always)]
    pub(crate) fn note(&mut self, element: Element) -> bool {
        self.note_digest(match element.0 {
            Form::Text(text) => short::digest(text),
            Form::Integer(number) => short::digest(&number.to_le_bytes()),
        })
    }

    /// The same for a string with this [`short::digest`].
    #[inline(always)]
    pub(crate) fn note_digest(&mut self, digest: u64) -> bool {
        let word = &mut self.0[digest as usize % 64];
        let bits = [8, 16, 24].iter().fold(0, |bits, shift| bits | 1 << ((digest >> shift) % 64));
        let was_seen = *word & bits == bits;
        *word |= bits;
        was_seen
    }
}
