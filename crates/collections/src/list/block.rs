//! A run of list elements in one allocation, with room to grow at either end.

use std::ops::Range;

use super::End;
use crate::packed::mirrored::{self, Mirrored};

/// The most that a block holds, unless it holds a single element.
pub(super) const BLOCK_BYTES: usize = 4096;

#[derive(Clone)]
pub(super) struct Block {
    /// The position of the first element. Positions are consecutive across a list and start
    /// anywhere, so a change at one end renumbers nothing.
    pub(super) first: i64,
    buffer: Vec<u8>,
    /// Unused bytes at the start of `buffer`.
    gap: u32,
    len: u32,
}

impl Block {
    pub(super) fn new(first: i64, bytes: &[u8], len: usize) -> Self {
        Self { first, buffer: bytes.to_vec(), gap: 0, len: len as u32 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len as usize
    }

    /// The position after the last element.
    #[inline]
    pub(super) fn end(&self) -> i64 {
        self.first + i64::from(self.len)
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[self.gap as usize..]
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.buffer.capacity()
    }

    /// Where element `index` of this block starts in [`Self::bytes`].
    #[inline]
    pub(super) fn offset(&self, index: usize) -> usize {
        mirrored::offset(self.bytes(), self.len(), index)
    }

    /// Adds an element. If the block must grow, it takes up to `slack` bytes more than it needs.
    #[inline]
    pub(super) fn push(&mut self, end: End, element: Mirrored, slack: usize) {
        let size = element.size();
        let room = match end {
            End::Head => self.gap as usize,
            End::Tail => self.buffer.capacity() - self.buffer.len(),
        };
        if room < size {
            let slack = slack.min(BLOCK_BYTES.saturating_sub(self.bytes().len() + size));
            // Neighbours tend to be alike, so a whole number of them is likely to fit exactly.
            self.reallocate(end, size + slack - slack % size);
        }
        let start = match end {
            End::Head => {
                self.first -= 1;
                self.gap -= size as u32;
                self.gap as usize
            }
            End::Tail => {
                let start = self.buffer.len();
                self.buffer.resize(start + size, 0);
                start
            }
        };
        element.write(&mut self.buffer[start..start + size]);
        self.len += 1;
    }

    /// Drops `count` elements, fewer than all, from one end.
    #[inline]
    pub(super) fn trim(&mut self, end: End, count: usize) {
        match end {
            End::Head => {
                self.gap += self.offset(count) as u32;
                self.first += count as i64;
            }
            End::Tail => self.buffer.truncate(self.gap as usize + self.offset(self.len() - count)),
        }
        self.len -= count as u32;
    }

    /// Replaces the elements in `range` with one. The block may then be too big.
    pub(super) fn replace(&mut self, range: Range<usize>, element: Mirrored) {
        let old = super::byte_range(self.bytes(), self.len(), range.clone());
        if old.len() != element.size() {
            let bytes = self.bytes();
            let mut buffer = Vec::with_capacity(bytes.len() - old.len() + element.size());
            buffer.extend_from_slice(&bytes[..old.start]);
            buffer.resize(old.start + element.size(), 0);
            buffer.extend_from_slice(&bytes[old.end..]);
            (self.buffer, self.gap) = (buffer, 0);
        }
        element.write(&mut self.buffer[self.gap as usize + old.start..][..element.size()]);
        self.len = self.len + 1 - range.len() as u32;
    }

    /// Removes up to `limit` copies of `element`, nearest to `from` first, and counts them.
    /// The caller renumbers the block.
    pub(super) fn remove_matches(&mut self, from: End, element: Mirrored, limit: usize) -> usize {
        let gap = self.gap as usize;
        let (removed, kept) = super::squeeze(&mut self.buffer[gap..], from, element, limit);
        self.buffer.truncate(gap + kept.end);
        self.gap += kept.start as u32;
        self.len -= removed as u32;
        if self.bytes().len() < self.allocated_bytes() / 2 {
            self.shrink();
        }
        removed
    }

    /// Moves the later half of the elements to a new block.
    pub(super) fn split(&mut self) -> Self {
        let kept = self.len() / 2;
        let (early, late) = self.bytes().split_at(self.offset(kept));
        let later = Self::new(self.first + kept as i64, late, self.len() - kept);
        *self = Self::new(self.first, early, kept);
        later
    }

    /// Takes in the elements of the block that follows this one.
    pub(super) fn append(&mut self, next: &Self) {
        self.reallocate(End::Tail, next.bytes().len());
        self.buffer.extend_from_slice(next.bytes());
        self.len += next.len;
    }

    /// Gives back unused room.
    pub(super) fn shrink(&mut self) {
        if self.allocated_bytes() > self.bytes().len() {
            self.reallocate(End::Tail, 0);
        }
    }

    /// Moves the block if that helps to empty a page. One with spare room is at an end of its
    /// list, and moves soon enough by itself.
    pub(super) fn compact(&mut self) {
        if self.buffer.len() == self.buffer.capacity() && mooli_heap::should_move(&*self.buffer) {
            self.reallocate(End::Tail, 0);
        }
    }

    /// Moves to a new allocation whose only spare bytes are `room` at one end.
    fn reallocate(&mut self, end: End, room: usize) {
        let mut buffer = Vec::with_capacity(self.bytes().len() + room);
        let gap = if end == End::Head { room } else { 0 };
        buffer.resize(gap, 0);
        buffer.extend_from_slice(self.bytes());
        (self.buffer, self.gap) = (buffer, gap as u32);
    }
}
