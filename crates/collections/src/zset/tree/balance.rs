//! Splitting nodes that are full and merging those that have dwindled.
//!
//! A node merges only when it is under a quarter full and the result has room to spare, so a set
//! that wavers around a boundary does not split and merge by turns. Nothing is borrowed from a
//! sibling: leaves are allocated to size, so a thin one wastes little.

use std::ops::Range;

use super::node::{Branch, Child, FANOUT, Fence, LEAF_BYTES, LEAF_ENTRIES, Leaf, Link};
use super::{LargeZSet, NodeId, Place};
use crate::zset::{Entry, Given, block};

impl LargeZSet {
    /// Splits a leaf that has no room for `entry`, which belongs at `place`.
    #[cold]
    pub(super) fn split_leaf(&mut self, place: Place, entry: Given) {
        let block = self.leaves[place.leaf].block();
        let len = block.len();
        // Cutting at the newcomer leaves full leaves behind a set that grows at either end, and
        // gives a long member a leaf of its own.
        let cut_at_entry = len == 1
            || entry.member.len() > LEAF_BYTES / 4
            || [0, self.len].contains(&self.rank_at(place));
        // Even halves would make all leaves grow in step, emptying one size class after another.
        let margin = if cut_at_entry { 0 } else { len.div_ceil(4) };
        let cut = place.index.clamp(margin, len - margin);
        let entry = Entry { member: entry.member.into(), score: entry.score };
        let fence = Fence::between(
            if cut == 0 { entry } else { block.get(cut - 1).entry() },
            if cut == len { entry } else { block.get(cut).entry() },
        );

        let fresh = self.leaves.add(Leaf::default());
        let (low, high, moved) = match cut {
            0 => (fresh, place.leaf, 0..0),
            _ => (place.leaf, fresh, cut..len),
        };
        self.move_entries(place.leaf, moved, fresh, 0);
        self.leaves[low].up = self.leaves[place.leaf].up;
        self.add_sibling(0, low, Child { id: high, count: len - cut, fence });
    }

    /// Puts `high` after `low`, in whose count its entries still are.
    pub(super) fn add_sibling(&mut self, level: usize, low: NodeId, high: Child) {
        if level == self.height {
            let mut root = Branch::default();
            root.insert(0, Child { id: low, count: self.len, fence: Fence::default() });
            self.root = self.branches.add(root);
            self.height += 1;
            *self.link(level, low) = Link { parent: self.root, slot: 0 };
        }
        let Link { parent, slot } = *self.link(level, low);
        let (branch, slot) = (&mut self.branches[parent], slot as usize);
        branch.children[slot] = low;
        branch.counts[slot] -= high.count;
        branch.insert(slot + 1, high);
        self.adopt(level + 1, parent, slot + 1);

        let branch = &mut self.branches[parent];
        if branch.len == FANOUT {
            let mut half = Branch::default();
            branch.move_tail(FANOUT / 2, &mut half);
            let (count, fence) = (half.count(0..half.len), half.take_fence(0));
            let id = self.branches.add(half);
            self.adopt(level + 1, id, 0);
            self.add_sibling(level + 1, parent, Child { id, count, fence });
        }
    }

    /// Merges a leaf that has lost entries into a sibling, if it is small enough.
    #[inline]
    pub(super) fn settle_leaf(&mut self, id: NodeId) {
        let leaf = &self.leaves[id];
        let len = leaf.block().len();
        if self.height > 0 && len < LEAF_ENTRIES / 4 && leaf.bytes.len() < LEAF_BYTES / 4 {
            self.merge_leaf(id, len);
        }
    }

    fn merge_leaf(&mut self, id: NodeId, len: usize) {
        let Link { parent, slot } = self.leaves[id].up;
        let (branch, slot) = (&self.branches[parent], slot as usize);
        if len > 0 {
            let Some(other) = siblings(branch, slot).find(|&other| {
                len + branch.counts[other] <= LEAF_ENTRIES * 3 / 4
                    && self.leaves[branch.children[other]].bytes.len() <= LEAF_BYTES / 2
            }) else {
                return;
            };
            let at = if other < slot { branch.counts[other] } else { 0 };
            self.move_entries(id, 0..len, branch.children[other], at);
            let branch = &mut self.branches[parent];
            branch.counts[other] += len;
            if other > slot {
                let fence = branch.take_fence(slot);
                branch.set_fence(other, fence);
            }
        }
        self.leaves.take(id);
        self.remove_child(1, parent, slot);
    }

    /// Forgets a child that has been freed, and merges the branch if that leaves it small.
    fn remove_child(&mut self, level: usize, id: NodeId, slot: usize) {
        self.branches[id].remove(slot);
        self.adopt(level, id, slot);
        let Branch { len, up, .. } = self.branches[id];
        if level == self.height {
            while self.height > 0 && self.branches[self.root].len == 1 {
                self.root = self.branches.take(self.root).children[0];
                self.height -= 1;
            }
        } else if len == 0 {
            self.branches.take(id);
            self.remove_child(level + 1, up.parent, up.slot as usize);
        } else if len < FANOUT / 4 {
            let (parent, slot) = (&self.branches[up.parent], up.slot as usize);
            if let Some(other) = siblings(parent, slot)
                .find(|&other| len + self.branches[parent.children[other]].len <= FANOUT * 3 / 4)
            {
                self.merge_branches(level, up.parent, slot.max(other));
            }
        }
    }

    /// Empties the branch at `slot` of `parent` into the one before it.
    fn merge_branches(&mut self, level: usize, parent: NodeId, slot: usize) {
        let branch = &mut self.branches[parent];
        let (low, high) = (branch.children[slot - 1], branch.children[slot]);
        branch.counts[slot - 1] += branch.counts[slot];
        let fence = branch.take_fence(slot);
        let mut high = self.branches.take(high);
        high.set_fence(0, fence);
        high.move_tail(0, &mut self.branches[low]);
        self.adopt(level, low, 0);
        self.remove_child(level + 1, parent, slot);
    }

    fn move_entries(&mut self, from: NodeId, range: Range<usize>, to: NodeId, at: usize) {
        if range.is_empty() {
            return;
        }
        for &hash in &self.hashes(from, range.clone())[..range.len()] {
            self.index.relink(hash, from, to);
        }
        let [source, target] = (self.leaves.nodes.get_disjoint_mut([from as usize, to as usize]))
            .expect("two different leaves");
        block::insert_from(target, at, source.block(), range.clone());
        block::remove(source, range);
    }

    /// Points the children of a branch, from `first` on, back at it.
    fn adopt(&mut self, level: usize, parent: NodeId, first: usize) {
        for slot in first..self.branches[parent].len {
            let child = self.branches[parent].children[slot];
            *self.link(level - 1, child) = Link { parent, slot: slot as u32 };
        }
    }

    /// Leaves are at level 0.
    fn link(&mut self, level: usize, id: NodeId) -> &mut Link {
        if level == 0 { &mut self.leaves[id].up } else { &mut self.branches[id].up }
    }
}

fn siblings(parent: &Branch, slot: usize) -> impl Iterator<Item = usize> + use<> {
    let len = parent.len;
    [slot.wrapping_sub(1), slot + 1].into_iter().filter(move |&other| other < len)
}
