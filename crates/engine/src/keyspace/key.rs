//! A key with its hash, which decides its stripe and its place in that stripe's table.

use mooli_collections::KeyHash;

use crate::routing::{SLOTS, Slot, slot_of};

const SLOT_BITS: u64 = SLOTS as u64 - 1;

#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub bytes: &'a [u8],
    pub(crate) hash: KeyHash,
}

impl Key<'_> {
    #[inline]
    pub fn stripe(self) -> u8 {
        stripe_of(self.hash)
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

#[inline]
pub(crate) fn stripe_of(hash: KeyHash) -> u8 {
    hash.0 as u8
}

/// The slot of a key that was placed by slot.
#[inline]
pub(crate) fn slot_in(hash: KeyHash) -> Slot {
    (hash.0 & SLOT_BITS) as Slot
}

/// How keys are spread over the stripes.
#[derive(Clone, Copy, Debug, Default)]
pub enum Placement {
    /// By the secret hash, so that no choice of keys crowds one stripe.
    #[default]
    ByHash,
    /// By the cluster slot, which replaces bits of the hash that tables do not use.
    BySlot,
}

impl Placement {
    #[inline]
    pub fn key(self, bytes: &[u8]) -> Key<'_> {
        let hash = KeyHash::of(bytes);
        match self {
            Self::ByHash => Key { bytes, hash },
            Self::BySlot => {
                Key { bytes, hash: KeyHash((hash.0 & !SLOT_BITS) | u64::from(slot_of(bytes))) }
            }
        }
    }
}
