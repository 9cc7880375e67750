//! Walks a range of ranks from either end.

use std::ops::{ControlFlow, Range};

use super::block::Block;
use super::{Entry, LargeZSet, Stored};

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

    /// Shows each member and its score to `visit`. That is quicker than moving an [`Entry`] out
    /// for each, as one has room for a member's text.
    #[inline]
    pub fn visit(mut self, descending: bool, mut visit: impl FnMut(&[u8], f64) -> ControlFlow<()>) {
        while let Some(rank) = if descending { self.ranks.next_back() } else { self.ranks.next() } {
            let stored = self.read(rank);
            if stored.with_member(|member| visit(member, stored.score)).is_break() {
                break;
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, rank: usize) -> Stored<'a> {
        if rank.wrapping_sub(self.first) >= self.block.len()
            && let Some(tree) = self.tree
        {
            let (block, index) = tree.block_of_rank(rank);
            (self.block, self.first) = (block, rank - index);
        }
        self.block.get(rank - self.first)
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Entry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry<'a>> {
        let rank = self.ranks.next()?;
        Some(self.read(rank).entry())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.ranks.next_back().map(|rank| self.read(rank).entry())
    }
}

impl ExactSizeIterator for Iter<'_> {}
