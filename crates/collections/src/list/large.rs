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
use super::{End, Item, Walk};
use crate::Element;
use crate::packed::linked::{self, Rest};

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
        mooli_heap::allocation_size(self.blocks.capacity() * size_of::<Block>())
            + self.blocks.iter().map(Block::memory_bytes).sum::<usize>()
    }

    /// Moves some blocks, from number `cursor` on, out of sparse pages.
    pub(crate) fn compact(&mut self, cursor: u64) -> u64 {
        let next = cursor as usize + BLOCKS_PER_COMPACTION;
        self.blocks.iter_mut().take(next).skip(cursor as usize).for_each(Block::compact);
        if next < self.blocks.len() { next as u64 } else { 0 }
    }

    /// All the elements in one run, if they take at most `limit` bytes.
    #[inline]
    pub(super) fn run_within(&self, limit: usize) -> Option<Vec<u8>> {
        let size = |block: &Block| block.long().is_none().then(|| block.run().len());
        (self.blocks.len() <= 2 && self.blocks.iter().map(size).sum::<Option<usize>>()? <= limit)
            .then(|| {
                let mut run = Vec::new();
                self.blocks.iter().for_each(|block| linked::join(&mut run, block.run()));
                run
            })
    }

    /// The elements from one end onwards, leaving out the first `skip`, fewer than all.
    #[inline]
    pub(super) fn walk(&self, from: End, skip: usize) -> Walk<'_> {
        let (at, index) = self.locate(if from == End::Head { skip } else { self.len() - 1 - skip });
        let block = &self.blocks[at];
        let (skip, blocks) = match from {
            End::Head => (index, at..self.blocks.len()),
            End::Tail => (block.len() - 1 - index, 0..at + 1),
        };
        let mut walk = Walk { from, rest: Rest::default(), blocks: self.blocks.range(blocks) };
        if skip > 0 {
            walk.next_block();
            walk.rest = Rest::after(block.run(), block.len(), from, skip);
        }
        walk
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, item: Item) {
        let slack = self.blocks.len() * SLACK_PER_BLOCK;
        match (self.outermost(end), item.linked()) {
            (Some(block), Some(element)) if block.has_room(element.size()) => {
                block.push(end, element, slack);
            }
            (full, _) => {
                let mut block = Block::of(item, end, slack);
                if let Some(full) = full {
                    full.shrink();
                    block.first = if end == End::Head { full.first - 1 } else { full.end() };
                }
                self.insert_block(if end == End::Head { 0 } else { self.blocks.len() }, block);
            }
        }
    }

    #[inline]
    pub(super) fn trim(&mut self, end: End, mut count: usize) {
        while count > 0
            && let Some(block) = self.outermost(end)
        {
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

    /// Puts `item` in place of `removed` (zero or one) elements at `index`, which exists.
    pub(super) fn replace(&mut self, index: usize, removed: usize, item: Item) {
        let (at, index) = self.locate(index);
        if removed == 0 {
            if at < self.blocks.len() / 2 {
                self.blocks.range_mut(..=at).for_each(|block| block.first -= 1);
            } else {
                self.blocks.range_mut(at + 1..).for_each(|block| block.first += 1);
            }
        }
        let block = &mut self.blocks[at];
        if let (None, Some(element)) = (block.long(), item.linked()) {
            block.replace(index..index + removed, element);
            return self.split(at);
        }
        let old = std::mem::replace(block, Block::of(item, End::Tail, 0));
        block.first = old.first + index as i64;
        if let Some(mut later) = old.part(index + removed..old.len()) {
            later.first = block.end();
            self.insert_block(at + 1, later);
        }
        if let Some(earlier) = old.part(0..index) {
            self.insert_block(at, earlier);
        }
    }

    /// Removes up to `limit` copies of `element`, nearest to `from` first, and counts them.
    /// Blocks beyond the last copy are not touched.
    pub(super) fn remove_matches(&mut self, from: End, element: Element, limit: usize) -> usize {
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
        let half = block.len() / 2;
        if block.run().len() > BLOCK_BYTES
            && let Some(earlier) = block.part(0..half)
            && let Some(later) = block.part(half..block.len())
        {
            *block = earlier;
            self.insert_block(at + 1, later);
            self.split(at + 1);
            self.split(at);
        }
    }

    /// Drops the empty blocks in `range` and joins neighbours that fit in one.
    fn merge(&mut self, range: Range<usize>) {
        let mut kept = range.start;
        for at in range.clone() {
            if self.blocks[at].len() == 0 {
                continue;
            }
            if kept > 0
                && let Some(joined) = self.blocks[kept - 1].joined(&self.blocks[at])
            {
                self.blocks[kept - 1] = joined;
            } else {
                self.blocks.swap(kept, at);
                kept += 1;
            }
        }
        self.blocks.drain(kept..range.end);
        self.release_index();
    }
}
