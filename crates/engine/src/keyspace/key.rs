//! A key with its hash, which decides its stripe and its place in that stripe's table.

use mooli_collections::KeyHash;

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

/// How keys are spread over the stripes.
#[derive(Clone, Copy, Debug, Default)]
pub enum Placement {
    /// By the secret hash, so that no choice of keys crowds one stripe.
    #[default]
    ByHash,
}

impl Placement {
    #[inline]
    pub fn key(self, bytes: &[u8]) -> Key<'_> {
        Key { bytes, hash: KeyHash::of(bytes) }
    }
}
