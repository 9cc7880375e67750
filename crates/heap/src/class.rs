//! Size classes: every size from 8 to 64 bytes, steps of 4 bytes to 128, then sixteen per doubling.
//!
//! Every step is a power of two, so a size that is a multiple of its alignment rounds up to a class
//! that is one too. Spans are aligned to their size, which makes each block aligned.

use std::alloc::Layout;

use crate::span::Width;

/// A free block holds the address of the next one.
pub const MIN_BYTES: usize = 8;
const MAX_BYTES: usize = 16 << 10;
/// Up to here a table lookup replaces the arithmetic.
const TABLE_BYTES: usize = 1024;
/// A span holds at least this many blocks, which bounds the unusable tail.
const MIN_BLOCKS_PER_SPAN: usize = 16;
/// What a thread moves to or from the central lists at once.
const BATCH_BYTES: usize = 4096;
const MAX_BATCH: usize = 64;

/// The classes up to 64 bytes.
const FINE_CLASSES: usize = 64 - MIN_BYTES + 1;
pub const COUNT: usize = index_of(MAX_BYTES) + 1;

const fn index_of(bytes: usize) -> usize {
    if bytes <= 64 {
        bytes.saturating_sub(MIN_BYTES)
    } else {
        let doubling = (bytes - 1).ilog2() as usize;
        FINE_CLASSES + (doubling - 6) * 16 + (((bytes - 1) >> (doubling - 4)) & 15)
    }
}

static INDEX_BY_SIZE: [u8; TABLE_BYTES + 1] = {
    let mut table = [0; TABLE_BYTES + 1];
    let mut bytes = 0;
    while bytes < table.len() {
        table[bytes] = index_of(bytes) as u8;
        bytes += 1;
    }
    table
};

/// Indexed by any `u8`, which spares the fast path a bounds check.
static BLOCK_BYTES: [u16; 256] = {
    let mut table = [0; 256];
    let mut bytes = MIN_BYTES;
    while bytes <= MAX_BYTES {
        table[index_of(bytes)] = bytes as u16;
        bytes += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(u8);

impl Class {
    /// The class that serves `layout`, or `None` if it is too large for any.
    #[inline]
    pub fn of(layout: Layout) -> Option<Self> {
        Self::of_size(layout.pad_to_align().size())
    }

    #[inline]
    pub fn of_size(bytes: usize) -> Option<Self> {
        // Elsewhere the standard mutex allocates, so it cannot guard an allocator.
        if !cfg!(target_os = "linux") {
            None
        } else if bytes <= TABLE_BYTES {
            Some(Self(INDEX_BY_SIZE[bytes]))
        } else {
            (bytes <= MAX_BYTES).then(|| Self(index_of(bytes) as u8))
        }
    }

    pub fn from_index(index: u8) -> Option<Self> {
        (usize::from(index) < COUNT).then_some(Self(index))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COUNT as u8).map(Self)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub fn block_bytes(self) -> usize {
        BLOCK_BYTES[self.index()].into()
    }

    pub fn width(self) -> Width {
        if self.block_bytes() * MIN_BLOCKS_PER_SPAN <= Width::Narrow.bytes() {
            Width::Narrow
        } else {
            Width::Wide
        }
    }

    pub fn blocks_per_span(self) -> usize {
        self.width().bytes() / self.block_bytes()
    }

    pub fn batch(self) -> usize {
        (BATCH_BYTES / self.block_bytes()).clamp(1, MAX_BATCH)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn every_layout_gets_a_tight_aligned_block() {
        for align in (0..=14).map(|bits| 1 << bits) {
            for size in 1..=MAX_BYTES {
                let layout = Layout::from_size_align(size, align).unwrap();
                let padded = layout.pad_to_align().size().max(MIN_BYTES);
                let block = Class::of(layout).unwrap().block_bytes();
                assert!(block >= size && block.is_multiple_of(align), "{layout:?}: {block}");
                assert!(block - padded <= (padded / 16).max(1), "{layout:?}: {block}");
            }
        }
        assert_eq!(Class::of_size(MAX_BYTES + 1), None);
    }
}
