//! A run of list elements in one allocation, with room to grow at either end, or one long element.
//!
//! Clones of a block share its bytes until one of them is changed.

use std::ops::Range;
use std::sync::Arc;

use super::buffer::Buffer;
use super::{End, Item};
use crate::Element;
use crate::packed::linked::{self, Gap, Linked, Rest};
use crate::string::LargeString;

/// The most that a block holds, unless it holds a single element.
pub(super) const BLOCK_BYTES: usize = 4096 - Buffer::OVERHEAD_BYTES;

#[derive(Clone)]
pub(super) struct Block {
    /// The position of the first element. Positions are consecutive across a list and start
    /// anywhere, so a change at one end renumbers nothing.
    pub(super) first: i64,
    contents: Contents,
    /// Where the run lies in its buffer.
    used: Range<u16>,
    len: u16,
}

#[derive(Clone)]
enum Contents {
    Run(Buffer),
    Long(Arc<LargeString>),
}

impl Block {
    /// A block of the `len` elements in `run`.
    pub(super) fn new(first: i64, run: &[u8], len: usize) -> Self {
        let contents = Contents::Run(run.into());
        Self { first, contents, used: 0..run.len() as u16, len: len as u16 }
    }

    /// A block of one element, with up to `slack` bytes to spare at that `end`.
    pub(super) fn of(item: Item, end: End, slack: usize) -> Self {
        if let Some(element) = item.linked() {
            let mut block = Self::new(0, &[0], 0);
            block.push(end, element, slack);
            return block;
        }
        let long = match item {
            Item::Long(long) => long.clone(),
            Item::Packed(element) => element.text().to_vec().into(),
        };
        Self { first: 0, contents: Contents::Long(Arc::new(long)), used: 0..0, len: 1 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    /// The position after the last element.
    #[inline]
    pub(super) fn end(&self) -> i64 {
        self.first + i64::from(self.len)
    }

    /// The run, which is empty if the block is a long element.
    #[inline]
    pub(super) fn run(&self) -> &[u8] {
        match &self.contents {
            Contents::Run(buffer) => &buffer[self.used.start.into()..self.used.end.into()],
            Contents::Long(_) => &[],
        }
    }

    #[inline]
    pub(super) fn long(&self) -> Option<&LargeString> {
        match &self.contents {
            Contents::Run(_) => None,
            Contents::Long(long) => Some(long),
        }
    }

    /// Whether `size` more bytes of run may be added.
    #[inline]
    pub(super) fn has_room(&self, size: usize) -> bool {
        self.long().is_none() && self.used.len() + size <= BLOCK_BYTES
    }

    pub(super) fn memory_bytes(&self) -> usize {
        match &self.contents {
            Contents::Run(buffer) => buffer.memory_bytes(),
            Contents::Long(long) => long.memory_bytes(),
        }
    }

    /// Adds an element. If the block must grow, it takes up to `slack` bytes more than it needs.
    #[inline(always)]
    pub(super) fn push(&mut self, end: End, element: Linked, slack: usize) {
        let size = element.size();
        let room = match end {
            End::Head => self.used.start.into(),
            End::Tail => self.capacity() - usize::from(self.used.end),
        };
        if room < size {
            let slack = slack.min(BLOCK_BYTES.saturating_sub(self.used.len() + size));
            // Neighbours tend to be alike, so a whole number of them is likely to fit exactly.
            self.reallocate(end, size + slack - slack % size);
        }
        let index = if end == End::Head { 0 } else { self.len() };
        let gap = self.gap(index..index);
        match end {
            End::Head => {
                self.first -= 1;
                self.used.start -= size as u16;
            }
            End::Tail => self.used.end += size as u16,
        }
        gap.fill(&mut self.run_mut()[gap.bytes.start..], [element]);
        self.len += 1;
    }

    /// Drops `count` elements, fewer than all, from one end.
    #[inline]
    pub(super) fn trim(&mut self, end: End, count: usize) {
        let kept = self.len() - count;
        let gap = self.gap(if end == End::Head { 0..count } else { kept..self.len() });
        let size = gap.bytes.len() as u16 - 1;
        match end {
            End::Head => {
                self.first += count as i64;
                self.used.start += size;
            }
            End::Tail => self.used.end -= size,
        }
        gap.fill(&mut self.run_mut()[gap.bytes.start..], []);
        self.len = kept as u16;
    }

    /// Replaces the elements in `range` of a run with one. The block may then be too big.
    pub(super) fn replace(&mut self, range: Range<usize>, element: Linked) {
        let (gap, size) = (self.gap(range.clone()), element.size() + 1);
        if gap.bytes.len() != size {
            let (before, after) = (&self.run()[..gap.bytes.start], &self.run()[gap.bytes.end..]);
            let buffer = Buffer::around(before, size, after);
            (self.used, self.contents) = (0..buffer.len() as u16, Contents::Run(buffer));
        }
        gap.fill(&mut self.run_mut()[gap.bytes.start..], [element]);
        self.len = self.len + 1 - range.len() as u16;
    }

    /// Removes up to `limit` copies of `element`, nearest to `from` first, and counts them.
    /// The caller renumbers the block, or drops it if it is left empty.
    pub(super) fn remove_matches(&mut self, from: End, element: Element, limit: usize) -> usize {
        let mut rest = Rest::new(self.run());
        match &self.contents {
            Contents::Long(long) => {
                self.len = (Item::Long(long).element() != element).into();
                return 1 - self.len();
            }
            Contents::Run(buffer) if buffer.is_shared() => {
                if (0..self.len).all(|_| rest.read(End::Head) != element) {
                    return 0;
                }
            }
            Contents::Run(_) => {}
        }
        let (removed, kept) = linked::squeeze(self.run_mut(), from, element, limit);
        self.used = self.used.start + kept.start as u16..self.used.start + kept.end as u16;
        self.len -= removed as u16;
        if self.used.len() < self.capacity() / 2 {
            self.shrink();
        }
        removed
    }

    /// A block of the elements in `range`, if there are any.
    pub(super) fn part(&self, range: Range<usize>) -> Option<Self> {
        if range.is_empty() || range.len() == self.len() {
            return (!range.is_empty()).then(|| self.clone());
        }
        let gap = self.gap(range.clone());
        let first = self.first + range.start as i64;
        let mut part = Self::new(first, &self.run()[gap.bytes.clone()], range.len());
        gap.detach(part.run_mut());
        Some(part)
    }

    /// This block and the `next` as one, if they fit.
    pub(super) fn joined(&self, next: &Self) -> Option<Self> {
        (next.long().is_none() && self.has_room(next.used.len() - 1)).then(|| {
            let mut run = self.run().to_vec();
            linked::join(&mut run, next.run());
            Self::new(self.first, &run, self.len() + next.len())
        })
    }

    /// Gives back unused room.
    pub(super) fn shrink(&mut self) {
        if self.capacity() > self.used.len() {
            self.reallocate(End::Tail, 0);
        }
    }

    /// Moves the block if that helps to empty a page. One with spare room is at an end of its
    /// list, and moves soon enough by itself. Moving a shared one would leave the original.
    pub(super) fn compact(&mut self) {
        match &mut self.contents {
            Contents::Long(long) => Arc::get_mut(long).into_iter().for_each(LargeString::compact),
            Contents::Run(buffer) => {
                let is_movable = buffer.len() == self.used.len() && !buffer.is_shared();
                if is_movable && mooli_heap::should_move(&**buffer) {
                    self.reallocate(End::Tail, 0);
                }
            }
        }
    }

    #[inline(always)]
    fn gap(&self, range: Range<usize>) -> Gap {
        Gap::new(self.run(), self.len(), range)
    }

    #[inline]
    fn capacity(&self) -> usize {
        match &self.contents {
            Contents::Run(buffer) => buffer.len(),
            Contents::Long(_) => 0,
        }
    }

    #[inline]
    fn run_mut(&mut self) -> &mut [u8] {
        match &mut self.contents {
            Contents::Run(buffer) => {
                &mut buffer.edit()[self.used.start.into()..self.used.end.into()]
            }
            Contents::Long(_) => unreachable!("the block is a run"),
        }
    }

    /// Moves the run to a new allocation whose only spare bytes are `room` at one end.
    fn reallocate(&mut self, end: End, room: usize) {
        let (start, buffer) = match end {
            End::Head => (room as u16, Buffer::around(&[], room, self.run())),
            End::Tail => (0, Buffer::around(self.run(), room, &[])),
        };
        (self.contents, self.used) = (Contents::Run(buffer), start..start + self.used.len() as u16);
    }
}
