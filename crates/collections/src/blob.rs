//! An owned byte string that is one word wide.
//!
//! The length sits in front of the bytes, in one byte when it is short, and the top
//! sixteen bits of the pointer carry a table's tag. A `Box<[u8]>` beside a tag would make
//! every table slot three times the size.
//!
//! The pointer is always to the byte before the bytes, so finding them takes no branch.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::{self, NonNull};
use std::{fmt, slice};

use crate::prefetch::prefetch_bytes;

const TAG_SHIFT: u32 = 48;
const ADDRESS_MASK: usize = (1 << TAG_SHIFT) - 1;
/// In place of a one-byte length: the length comes before this, as a `u32`.
const LONG: u8 = u8::MAX;

/// Owned bytes, fewer than 4 GiB of them, in an allocation of exactly their size.
pub struct Blob(NonNull<u8>);

// SAFETY: a blob owns its allocation alone, as a `Box<[u8]>` does.
unsafe impl Send for Blob {}
// SAFETY: shared access only reads.
unsafe impl Sync for Blob {}

#[inline]
fn prefix_bytes(len: usize) -> usize {
    if len < usize::from(LONG) { 1 } else { 1 + size_of::<u32>() }
}

#[inline]
fn layout(len: usize) -> Layout {
    assert!(u32::try_from(len).is_ok(), "a blob is shorter than 4 GiB");
    Layout::array::<u8>(prefix_bytes(len) + len).expect("the length was checked")
}

/// Writes the prefix into a fresh allocation, and returns its last byte with `tag` on top.
///
/// # Safety
/// `start` is null, or an allocation of `layout(len)`.
#[inline]
unsafe fn label(start: *mut u8, len: usize, tag: u16) -> NonNull<u8> {
    let Some(start) = NonNull::new(start) else { alloc::handle_alloc_error(layout(len)) };
    // SAFETY: the allocation has room for the prefix.
    let base = unsafe {
        if prefix_bytes(len) > 1 {
            start.cast::<u32>().write_unaligned(len as u32);
        }
        let base = start.add(prefix_bytes(len) - 1);
        base.write(len.min(LONG.into()) as u8);
        base
    };
    assert!(base.addr().get() <= ADDRESS_MASK, "addresses fit in 48 bits");
    base.map_addr(|address| address | usize::from(tag) << TAG_SHIFT)
}

impl Blob {
    /// The parts, one after another.
    #[inline]
    pub fn concat<const N: usize>(parts: [&[u8]; N]) -> Self {
        let len = parts.iter().map(|part| part.len()).sum();
        // SAFETY: the layout is never empty, and the parts fill all of it after the prefix.
        unsafe {
            let blob = Self(label(alloc::alloc(layout(len)), len, 0));
            let mut at = blob.base().add(1);
            for part in parts {
                ptr::copy_nonoverlapping(part.as_ptr(), at, part.len());
                at = at.add(part.len());
            }
            blob
        }
    }

    /// `len` zero bytes.
    #[inline]
    pub(crate) fn zeroed(len: usize) -> Self {
        // SAFETY: the layout is never empty, and is the one that `label` asks for.
        Self(unsafe { label(alloc::alloc_zeroed(layout(len)), len, 0) })
    }

    /// The byte before the bytes. It stays put until the blob is reshaped or compacted.
    #[inline]
    pub(crate) fn base(&self) -> *mut u8 {
        self.0.as_ptr().map_addr(|address| address & ADDRESS_MASK)
    }

    /// Asks for the blob whose base this is or was, on the guess that it has `len` bytes.
    #[inline]
    pub fn prefetch_at(base: *const u8, len: usize) {
        prefetch_bytes(base.wrapping_sub(prefix_bytes(len) - 1), prefix_bytes(len) + len);
    }

    #[inline(always)]
    fn parts(&self) -> (*mut u8, usize) {
        let base = self.base();
        // SAFETY: `label` wrote the prefix.
        unsafe {
            let len = match base.read() {
                LONG => base.cast::<u32>().sub(1).read_unaligned() as usize,
                len => usize::from(len),
            };
            (base.add(1), len)
        }
    }

    /// Where the allocation starts, and its layout.
    #[inline]
    fn allocation(&self) -> (*mut u8, Layout) {
        let (data, len) = self.parts();
        (data.wrapping_sub(prefix_bytes(len)), layout(len))
    }

    #[inline]
    pub(crate) fn tag(&self) -> u16 {
        (self.0.addr().get() >> TAG_SHIFT) as u16
    }

    /// Whether there is a blob and its tag is less than `tag`, in one comparison.
    #[inline(always)]
    pub(crate) fn precedes(blob: Option<&Self>, tag: u16) -> bool {
        blob.map_or(0, |blob| blob.0.addr().get()).wrapping_sub(1) < usize::from(tag) << TAG_SHIFT
    }

    #[inline]
    pub(crate) fn set_tag(&mut self, tag: u16) {
        let tagged = self.base().map_addr(|address| address | usize::from(tag) << TAG_SHIFT);
        // SAFETY: the base is not null, and setting more bits keeps it so.
        self.0 = unsafe { NonNull::new_unchecked(tagged) };
    }

    /// Takes over `other`'s bytes, keeping this blob's place in its table.
    #[inline]
    pub(crate) fn replace(&mut self, mut other: Self) -> Self {
        other.set_tag(self.tag());
        std::mem::replace(self, other)
    }

    /// Makes `range` hold `size` bytes, and returns them. Those that fit keep their
    /// values, and new ones are zero.
    #[inline(always)]
    pub fn reshape(&mut self, range: Range<usize>, size: usize) -> &mut [u8] {
        if range.len() != size {
            self.resize_range(range.clone(), size);
        }
        &mut self[range.start..range.start + size]
    }

    fn resize_range(&mut self, range: Range<usize>, size: usize) {
        let (old_len, old_size) = (self.len(), self[range.clone()].len());
        let len = (old_len - old_size).strict_add(size);
        let (head, tail) = (range.start + size.min(old_size), old_len - range.end);
        if prefix_bytes(len) != prefix_bytes(old_len) {
            let gap = vec![0; size.saturating_sub(old_size)];
            let moved = Self::concat([&self[..head], &gap, &self[range.end..]]);
            self.replace(moved);
            return;
        }
        let (tag, (start, old_layout)) = (self.tag(), self.allocation());
        // SAFETY: `range` was checked to lie within the blob. The tail moves while the
        // allocation has the greater of its two sizes, and the gap is then initialised.
        unsafe {
            let shift = |base: *mut u8| {
                let data = base.add(1);
                ptr::copy(data.add(range.end), data.add(range.start + size), tail);
                data.add(head).write_bytes(0, size.saturating_sub(old_size));
            };
            if len < old_len {
                shift(self.base());
            }
            self.0 = label(alloc::realloc(start, old_layout, layout(len).size()), len, tag);
            if len > old_len {
                shift(self.base());
            }
        }
    }

    /// Replaces `range` with `bytes`.
    #[inline(always)]
    pub fn splice(&mut self, range: Range<usize>, bytes: &[u8]) {
        self.reshape(range, bytes.len()).copy_from_slice(bytes);
    }

    /// The memory that this blob takes from the allocator.
    pub fn memory_bytes(&self) -> usize {
        mooli_heap::allocation_size(layout(self.len()).size())
    }

    /// Moves the bytes if that helps to empty a page, and says whether it did.
    pub fn compact(&mut self) -> bool {
        let (start, layout) = self.allocation();
        // SAFETY: the prefix and the bytes are one initialised allocation.
        let whole = unsafe { slice::from_raw_parts(start, layout.size()) };
        let sparse = mooli_heap::should_move(whole);
        if sparse {
            *self = self.clone();
        }
        sparse
    }
}

impl Deref for Blob {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let (data, len) = self.parts();
        // SAFETY: the blob owns `len` initialised bytes at `data`.
        unsafe { slice::from_raw_parts(data, len) }
    }
}

impl DerefMut for Blob {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let (data, len) = self.parts();
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(data, len) }
    }
}

impl From<&[u8]> for Blob {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self::concat([bytes])
    }
}

impl Clone for Blob {
    #[inline]
    fn clone(&self) -> Self {
        let mut copy = Self::from(&**self);
        copy.set_tag(self.tag());
        copy
    }
}

impl Drop for Blob {
    #[inline]
    fn drop(&mut self) {
        let (start, layout) = self.allocation();
        // SAFETY: this is the layout that the allocation was last given.
        unsafe { alloc::dealloc(start, layout) }
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reshaping_matches_a_vector_and_keeps_the_tag() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut blob, mut model) = (Blob::concat([]), Vec::new());
        blob.set_tag(0xbeef);
        for _ in 0..5000 {
            let start = rng.usize(..=model.len());
            let range = start..rng.usize(start..=model.len());
            let mut part = model[range.clone()].to_vec();
            part.resize(rng.usize(..200), 0);
            let gap = blob.reshape(range.clone(), part.len());
            assert_eq!(gap, part);
            rng.fill(gap);
            model.splice(range, gap.iter().copied());
            assert_eq!((&*blob, blob.tag()), (&*model, 0xbeef));
        }
    }
}
