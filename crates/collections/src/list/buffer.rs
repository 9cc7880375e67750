//! The bytes of a block, which clones share until one of them writes.
//!
//! So copying a list, as `COPY` does and as a write does during a snapshot, copies only its index.

#![allow(unsafe_code)]

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

/// No weak pointer is ever made to it.
#[derive(Clone)]
pub(super) struct Buffer(Arc<[u8]>);

impl Buffer {
    /// The counts of an `Arc`.
    pub(super) const OVERHEAD_BYTES: usize = 2 * size_of::<usize>();

    /// `zeros` zero bytes between two others.
    pub(super) fn around(before: &[u8], zeros: usize, after: &[u8]) -> Self {
        let mut bytes = Arc::new_uninit_slice(before.len() + zeros + after.len());
        let room = Arc::get_mut(&mut bytes).expect("the buffer is new");
        room[..before.len()].write_copy_of_slice(before);
        room[before.len()..][..zeros].fill(std::mem::MaybeUninit::new(0));
        room[before.len() + zeros..].write_copy_of_slice(after);
        // SAFETY: the three parts cover it.
        Self(unsafe { bytes.assume_init() })
    }

    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The bytes, no longer shared. `Arc::make_mut` would take a locked instruction every time.
    #[inline]
    pub(super) fn edit(&mut self) -> &mut [u8] {
        if self.is_shared() {
            std::hint::cold_path();
            *self = Self::from(&**self);
        }
        atomic::fence(Ordering::Acquire);
        // SAFETY: this is the only owner and is borrowed exclusively, so no other can appear. The
        // fence puts the reads of owners that have let go before this.
        unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let size = Self::OVERHEAD_BYTES + self.len();
        mooli_heap::allocation_size(size.next_multiple_of(align_of::<usize>()))
    }
}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}
