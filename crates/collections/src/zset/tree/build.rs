//! Building a tree from left to right, a full leaf at a time.

use arrayvec::ArrayVec;

use super::node::{self, Child, Fence, LEAF_ENTRIES, Leaf};
use super::{LargeZSet, NodeId};
use crate::zset::Entry;
use crate::zset::block::Writer;
use crate::zset::index::MemberHash;

impl LargeZSet {
    /// A set of entries that are in ascending order, unless a member is repeated.
    pub(in crate::zset) fn from_sorted<'a>(
        entries: impl Iterator<Item = Entry<'a>>,
    ) -> Option<Self> {
        let (mut set, mut writer) = (Self::default(), Writer::default());
        let (mut entries, mut last) = (entries.peekable(), set.root);
        while entries.peek().is_some() {
            let mut hashes = ArrayVec::<_, LEAF_ENTRIES>::new();
            while let Some(entry) = entries
                .next_if(|entry| node::has_room_for(writer.len(), writer.size(), &entry.member))
            {
                let hash = MemberHash::of(&entry.member);
                set.index.prefetch(hash);
                writer.push(hash.tag(), entry.given());
                hashes.push(hash);
            }
            last = set.append_leaf(last, writer.take())?;
            for (index, hash) in hashes.into_iter().enumerate() {
                let member = || set.leaves[last].block().get(index).member();
                let holds = |leaf: NodeId| set.leaves[leaf].block().find(hash.tag(), &member());
                if set
                    .index
                    .leaves(hash)
                    .any(|leaf| holds(leaf).is_some_and(|at| (leaf, at) != (last, index)))
                {
                    return None;
                }
                set.index.insert(hash, last);
            }
        }
        Some(set)
    }

    /// Adds a block after the leaf `last`, unless it starts with the entry that ends that.
    fn append_leaf(&mut self, last: NodeId, bytes: Vec<u8>) -> Option<NodeId> {
        let leaf = Leaf { up: self.leaves[last].up, bytes };
        let count = leaf.block().len();
        if self.len == 0 {
            (self.leaves[last], self.len) = (leaf, count);
            return Some(last);
        }
        let previous = self.leaves[last].block();
        let (low, high) = (previous.get(previous.len() - 1).entry(), leaf.block().get(0).entry());
        let fence = (low != high).then(|| Fence::between(low, high))?;
        let id = self.leaves.add(leaf);
        self.recount(last, count.cast_signed());
        self.add_sibling(0, last, Child { id, count, fence });
        Some(id)
    }
}
