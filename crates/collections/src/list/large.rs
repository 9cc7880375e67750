//! A long list: a deque of packed blocks.
//!
//! Both ends change in constant time. Blocks know their positions, so an index is found by
//! binary search and a short walk, where a linked list of blocks would visit them all.
//!
//! Guarantees:
//! - No block is empty.
//! - A block of several elements holds at most [`BLOCK_BYTES`].

use std::collections::VecDeque;
use std::ops::Range;

use super::block::{BLOCK_BYTES, Block};
use super::{End, Walk};
use crate::packed::mirrored::Mirrored;

/// How much spare room an end block may take for each block in the list.
const SLACK_PER_BLOCK: usize = BLOCK_BYTES / 16;
const BLOCKS_PER_COMPACTION: usize = 64;

/// The boxed form of a list.
#[derive(Clone)]
pub struct LargeList {
    blocks: VecDeque<Block>,
}

impl LargeList {
    pub(super) fn new(bytes: &[u8], len: usize) -> Self {
        let mut blocks = VecDeque::with_capacity(2);
        if len > 0 {
            blocks.push_back(Block::new(0, bytes, len));
        }
        Self { blocks }
    }

    pub(super) fn of_blocks(blocks: VecDeque<Block>) -> Self {
        Self { blocks }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match (self.blocks.front(), self.blocks.back()) {
            (Some(front), Some(back)) => (back.end() - front.first) as usize,
            _ => 0,
        }
    }

    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let index = self.blocks.capacity() * size_of::<Block>();
        let blocks = self.blocks.iter().map(Block::allocated_bytes);
        blocks.chain([index]).map(mooli_heap::allocation_size).sum()
    }

    /// Moves some blocks, from number `cursor` on, out of sparse pages.
    pub(crate) fn compact(&mut self, cursor: u64) -> u64 {
        let next = cursor as usize + BLOCKS_PER_COMPACTION;
        self.blocks.iter_mut().take(next).skip(cursor as usize).for_each(Block::compact);
        if next < self.blocks.len() { next as u64 } else { 0 }
    }

    /// All the elements in one piece, if they take at most `limit` bytes.
    #[inline]
    pub(super) fn bytes_within(&self, limit: usize) -> Option<Vec<u8>> {
        let runs = || self.blocks.iter().map(Block::bytes);
        (self.blocks.len() <= 2 && runs().map(<[u8]>::len).sum::<usize>() <= limit)
            .then(|| runs().collect::<Vec<_>>().concat())
    }

    /// The elements from one end onwards, leaving out the first `skip`, fewer than all.
    #[inline]
    pub(super) fn walk(&self, from: End, skip: usize) -> Walk<'_> {
        let (at, index) = self.locate(if from == End::Head { skip } else { self.len() - 1 - skip });
        let block = &self.blocks[at];
        let (run, blocks) = match from {
            End::Head => (&block.bytes()[block.offset(index)..], self.blocks.range(at + 1..)),
            End::Tail => (&block.bytes()[..block.offset(index + 1)], self.blocks.range(..at)),
        };
        Walk { from, run, blocks }
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, element: Mirrored) {
        let slack = self.blocks.len() * SLACK_PER_BLOCK;
        match self.outermost(end) {
            Some(block) if block.bytes().len() + element.size() <= BLOCK_BYTES => {
                block.push(end, element, slack);
            }
            full => {
                let first = full.map_or(0, |full| {
                    full.shrink();
                    if end == End::Head { full.first } else { full.end() }
                });
                let mut block = Block::new(first, &[], 0);
                block.push(end, element, slack);
                self.insert_block(if end == End::Head { 0 } else { self.blocks.len() }, block);
            }
        }
    }

    #[inline]
    pub(super) fn trim(&mut self, end: End, mut count: usize) {
        while let Some(block) = self.outermost(end) {
            if count < block.len() {
                return block.trim(end, count);
            }
            count -= block.len();
            match end {
                End::Head => self.blocks.pop_front(),
                End::Tail => self.blocks.pop_back(),
            };
            self.release_index();
        }
    }

    /// Puts `element` in place of `removed` (zero or one) elements at `index`, which exists.
    pub(super) fn replace(&mut self, index: usize, removed: usize, element: Mirrored) {
        let (at, index) = self.locate(index);
        self.blocks[at].replace(index..index + removed, element);
        if removed == 0 {
            if at < self.blocks.len() / 2 {
                self.blocks.range_mut(..=at).for_each(|block| block.first -= 1);
            } else {
                self.blocks.range_mut(at + 1..).for_each(|block| block.first += 1);
            }
        }
        self.split(at);
    }

    /// Removes up to `limit` copies of `element`, nearest to `from` first, and counts them.
    /// Blocks beyond the last copy are not touched.
    pub(super) fn remove_matches(&mut self, from: End, element: Mirrored, limit: usize) -> usize {
        let count = self.blocks.len();
        let nth = |step: usize| if from == End::Head { step } else { count - 1 - step };
        let (mut removed, mut visited, mut edge) = (0, 0, 0);
        while visited < count && removed < limit {
            let block = &mut self.blocks[nth(visited)];
            edge = if from == End::Head { block.end() } else { block.first };
            removed += block.remove_matches(from, element, limit - removed);
            visited += 1;
        }
        if removed == 0 {
            return 0;
        }
        for step in (0..visited).rev() {
            let block = &mut self.blocks[nth(step)];
            block.first = if from == End::Head { edge - block.len() as i64 } else { edge };
            edge = if from == End::Head { block.first } else { block.end() };
        }
        self.merge(if from == End::Head { 0..visited } else { count - visited..count });
        removed
    }

    #[inline]
    fn outermost(&mut self, end: End) -> Option<&mut Block> {
        match end {
            End::Head => self.blocks.front_mut(),
            End::Tail => self.blocks.back_mut(),
        }
    }

    /// The block that holds element `index`, and the index within it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let position = self.blocks[0].first + index as i64;
        let last = self.blocks.len() - 1;
        let at = if position < self.blocks[0].end() {
            0
        } else if position >= self.blocks[last].first {
            last
        } else {
            self.blocks.partition_point(|block| block.end() <= position)
        };
        (at, (position - self.blocks[at].first) as usize)
    }

    fn insert_block(&mut self, at: usize, block: Block) {
        if self.blocks.len() == self.blocks.capacity() {
            self.blocks.reserve_exact(self.blocks.len() / 4 + 1);
        }
        self.blocks.insert(at, block);
    }

    fn release_index(&mut self) {
        if self.blocks.capacity() > 4 * (self.blocks.len() + 1) {
            self.blocks.shrink_to(2 * self.blocks.len());
        }
    }

    /// Halves a block until its parts are small enough.
    fn split(&mut self, at: usize) {
        let block = &mut self.blocks[at];
        if block.bytes().len() > BLOCK_BYTES && block.len() > 1 {
            let later = block.split();
            self.insert_block(at + 1, later);
            self.split(at + 1);
            self.split(at);
        }
    }

    /// Drops the empty blocks in `range` and joins neighbours that fit in one.
    fn merge(&mut self, range: Range<usize>) {
        let mut kept = range.start;
        for at in range.clone() {
            let size = self.blocks[at].bytes().len();
            if size == 0 {
                continue;
            }
            if kept > 0 && self.blocks[kept - 1].bytes().len() + size <= BLOCK_BYTES {
                let block = std::mem::replace(&mut self.blocks[at], Block::new(0, &[], 0));
                self.blocks[kept - 1].append(&block);
            } else {
                self.blocks.swap(kept, at);
                kept += 1;
            }
        }
        self.blocks.drain(kept..range.end);
        self.release_index();
    }
}
