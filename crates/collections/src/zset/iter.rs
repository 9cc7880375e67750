//! Walks a range of ranks from either end.

use std::ops::Range;

use super::block::Block;
use super::{Entry, LargeZSet};

/// The entries of a range of ranks, in ascending order.
#[derive(Clone)]
pub struct Iter<'a> {
    ranks: Range<usize>,
    /// The block last read, which holds the ranks from `first` on.
    block: Block<'a>,
    first: usize,
    tree: Option<&'a LargeZSet>,
}

impl<'a> Iter<'a> {
    pub(super) fn packed(block: Block<'a>, ranks: Range<usize>) -> Self {
        Self { ranks, block, first: 0, tree: None }
    }

    pub(super) fn large(tree: &'a LargeZSet, ranks: Range<usize>) -> Self {
        Self { ranks, block: Block::default(), first: 0, tree: Some(tree) }
    }

    #[inline]
    fn read(&mut self, rank: usize) -> Entry<'a> {
        if rank.wrapping_sub(self.first) >= self.block.len()
            && let Some(tree) = self.tree
        {
            let (block, index) = tree.block_of_rank(rank);
            (self.block, self.first) = (block, rank - index);
        }
        self.block.get(rank - self.first).entry()
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        self.ranks.next().map(|rank| self.read(rank))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.ranks.next_back().map(|rank| self.read(rank))
    }
}

impl ExactSizeIterator for Iter<'_> {}
