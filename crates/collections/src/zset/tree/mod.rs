//! A large sorted set: a counted B+tree whose leaves hold the members themselves.
//!
//! A member is stored once, beside its score and its neighbours, so ranges and ties between equal
//! scores read adjacent bytes. The index names a member's leaf, and every node knows its parent, so
//! a rank is a walk upwards that compares nothing. In exchange, entries that move to another leaf
//! are hashed again, about once per insertion.

mod arena;
mod balance;
mod build;
mod node;

use std::ops::Range;

use arena::Arena;
pub(super) use arena::NodeId;
use arrayvec::ArrayVec;
use node::{Branch, LEAF_ENTRIES, Leaf};

use super::block::{self, Block};
use super::index::{Index, MemberHash};
use super::{Entry, Given, Iter, Stored};
use crate::{SIFTED_AT_ONCE, Stage, prefetch};

#[derive(Clone)]
pub struct LargeZSet {
    index: Index,
    leaves: Arena<Leaf>,
    branches: Arena<Branch>,
    /// A leaf if `height` is 0. No other leaf is empty.
    root: NodeId,
    height: usize,
    len: usize,
}

/// Where an entry is, until the next change.
#[derive(Clone, Copy)]
pub(super) struct Place {
    leaf: NodeId,
    index: usize,
}

impl Default for LargeZSet {
    fn default() -> Self {
        let mut leaves = Arena::default();
        let root = leaves.add(Leaf::default());
        Self {
            index: Index::default(),
            leaves,
            branches: Arena::default(),
            root,
            height: 0,
            len: 0,
        }
    }
}

impl LargeZSet {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(super) fn find(&self, hash: MemberHash, member: &[u8]) -> Option<Place> {
        self.index.leaves(hash).find_map(|leaf| {
            Some(Place { leaf, index: self.leaves[leaf].block().find(hash.tag(), member)? })
        })
    }

    /// Takes each step of all the lookups before the next, so that their cache misses overlap.
    pub(super) fn scores(&self, entries: &[Entry]) -> [Option<f64>; SIFTED_AT_ONCE] {
        let mut probes = ArrayVec::<_, SIFTED_AT_ONCE>::new();
        for entry in entries {
            let probe = self.index.probe(MemberHash::of(&entry.member));
            probe.prefetch();
            probes.push(probe);
        }
        let mut leaves = ArrayVec::<_, SIFTED_AT_ONCE>::new();
        for (number, probe) in probes.iter().enumerate() {
            if let Some(leaf) = probe.leaves().next().map(|id| &self.leaves[id]) {
                prefetch(leaf);
                leaves.push((number, leaf));
            }
        }
        leaves.iter().for_each(|(_, leaf)| leaf.prefetch_directory());
        let mut guesses = ArrayVec::<_, SIFTED_AT_ONCE>::new();
        for &(number, leaf) in &leaves {
            let block = leaf.block();
            let index = block.tagged(probes[number].hash.tag()).next();
            guesses.push((number, block.get(index.expect("an indexed member is in its leaf"))));
        }
        let mut scores = [None; SIFTED_AT_ONCE];
        for &(number, guess) in &guesses {
            let member = &*entries[number].member;
            scores[number] = match guess.is(member) {
                true => Some(guess.score),
                false => self.find(probes[number].hash, member).map(|place| self.score_at(place)),
            };
        }
        scores
    }

    #[inline]
    pub(super) fn score_at(&self, place: Place) -> f64 {
        self.leaves[place.leaf].block().score(place.index)
    }

    #[inline]
    pub(super) fn rank_at(&self, place: Place) -> usize {
        let (mut rank, mut up) = (place.index, self.leaves[place.leaf].up);
        for _ in 0..self.height {
            let branch = &self.branches[up.parent];
            rank += branch.count(0..up.slot as usize);
            up = branch.up;
        }
        rank
    }

    fn place_of_rank(&self, mut rank: usize) -> Place {
        let mut id = self.root;
        for _ in 0..self.height {
            let branch = &self.branches[id];
            let mut slot = 0;
            while rank >= branch.counts[slot] {
                rank -= branch.counts[slot];
                slot += 1;
            }
            id = branch.children[slot];
        }
        Place { leaf: id, index: rank }
    }

    /// The block that holds the entry of `rank`, and the entry's index there.
    pub(super) fn block_of_rank(&self, rank: usize) -> (Block<'_>, usize) {
        let place = self.place_of_rank(rank);
        let leaf = &self.leaves[place.leaf];
        leaf.prefetch();
        (leaf.block(), place.index)
    }

    /// The leaf in which `is_before` stops holding.
    #[inline]
    fn descend(&self, is_before: impl Fn(Stored) -> bool + Copy) -> NodeId {
        let leaf = (0..self.height).fold(self.root, |id, _| {
            let branch = &self.branches[id];
            branch.children[branch.search(is_before)]
        });
        self.leaves[leaf].prefetch();
        leaf
    }

    #[inline]
    pub(super) fn partition_point(&self, is_before: impl Fn(Stored) -> bool + Copy) -> usize {
        let leaf = self.descend(is_before);
        self.rank_at(Place { leaf, index: self.leaves[leaf].block().partition_point(is_before) })
    }

    #[inline]
    fn leaf_for(&self, entry: Given) -> NodeId {
        self.descend(|fence| !fence.follows(entry))
    }

    /// Adds an entry whose member is not in the set.
    pub(super) fn insert(&mut self, hash: MemberHash, entry: Given) {
        let leaf = self.put(self.leaf_for(entry), hash, entry);
        self.index.insert(hash, leaf);
    }

    /// Gives the member at `place` the score in `entry`.
    pub(super) fn rescore(&mut self, place: Place, hash: MemberHash, entry: Given) {
        let leaf = &mut self.leaves[place.leaf];
        if leaf.surrounds(entry) && node::has_bytes_for(leaf.bytes.len(), entry.member) {
            let preceding = leaf.block().partition_point(|other| other.precedes(entry));
            return block::rescore(leaf, place.index, preceding, entry);
        }
        // Descending first lets the new leaf load while the old one is edited.
        let leaf = self.leaf_for(entry);
        self.take(place.leaf, place.index..place.index + 1);
        let leaf = self.put(leaf, hash, entry);
        if leaf != place.leaf {
            self.index.relink(hash, place.leaf, leaf);
            self.settle_leaf(place.leaf);
        }
    }

    pub(super) fn remove(&mut self, place: Place, hash: MemberHash) {
        self.index.remove(hash, place.leaf);
        self.take(place.leaf, place.index..place.index + 1);
        self.settle_leaf(place.leaf);
        self.shrink();
    }

    pub(super) fn remove_range(&mut self, mut ranks: Range<usize>) {
        while !ranks.is_empty() {
            let Place { leaf, index } = self.place_of_rank(ranks.start);
            let range = index..self.leaves[leaf].block().len().min(index + ranks.len());
            for &hash in &self.hashes(leaf, range.clone())[..range.len()] {
                self.index.remove(hash, leaf);
            }
            ranks.end -= range.len();
            self.take(leaf, range);
            self.settle_leaf(leaf);
        }
        self.shrink();
    }

    /// Stores `entry` in the leaf where it belongs, splitting as needed. Returns the leaf that took it.
    #[inline]
    fn put(&mut self, mut id: NodeId, hash: MemberHash, entry: Given) -> NodeId {
        loop {
            let leaf = &mut self.leaves[id];
            let index = leaf.block().partition_point_near_ends(|other| other.precedes(entry));
            if leaf.has_room_for(entry.member) {
                block::insert(leaf, index, hash.tag(), entry);
                self.recount(id, 1);
                return id;
            }
            self.split_leaf(Place { leaf: id, index }, entry);
            id = self.leaf_for(entry);
        }
    }

    #[inline]
    fn take(&mut self, leaf: NodeId, range: Range<usize>) {
        self.recount(leaf, -range.len().cast_signed());
        block::remove(&mut self.leaves[leaf], range);
    }

    #[inline]
    fn recount(&mut self, leaf: NodeId, change: isize) {
        let mut up = self.leaves[leaf].up;
        for _ in 0..self.height {
            let branch = &mut self.branches[up.parent];
            let count = &mut branch.counts[up.slot as usize];
            *count = count.wrapping_add_signed(change);
            up = branch.up;
        }
        self.len = self.len.wrapping_add_signed(change);
    }

    /// The hashes of some members of a leaf, with their index slots on the way to the cache.
    fn hashes(&self, leaf: NodeId, range: Range<usize>) -> [MemberHash; LEAF_ENTRIES] {
        let block = self.leaves[leaf].block();
        let mut hashes = [MemberHash::default(); LEAF_ENTRIES];
        for (hash, index) in hashes.iter_mut().zip(range) {
            *hash = block.get(index).with_member(MemberHash::of);
            self.index.prefetch(*hash);
        }
        hashes
    }

    /// Arenas never shrink, so the set is built anew once most of their nodes must be free.
    fn shrink(&mut self) {
        if self.len + LEAF_ENTRIES < self.leaves.nodes.len() / 2 {
            *self =
                Self::from_sorted(Iter::large(self, 0..self.len)).expect("members are distinct");
        }
    }

    pub(super) fn scan(&self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8], f64)) -> u64 {
        self.index.scan(cursor, count, |hash, leaf| {
            let block = self.leaves[leaf].block();
            for stored in block.tagged(hash.tag()).map(|index| block.get(index)) {
                stored.with_member(|member| {
                    if MemberHash::of(member) == hash {
                        visit(member, stored.score);
                    }
                });
            }
        })
    }

    /// Asks for the index slot of `member`, then its leaf's header, then the leaf's entries.
    #[inline]
    pub fn prefetch(&self, member: &[u8], stage: Stage) {
        let hash = MemberHash::of(member);
        if stage == Stage::Slot {
            return self.index.prefetch(hash);
        }
        let Some(leaf) = self.index.leaves(hash).next().map(|id| &self.leaves[id]) else { return };
        if stage == Stage::Element {
            return prefetch(leaf);
        }
        leaf.prefetch();
        if self.height > 0 {
            let parent = &self.branches[leaf.up.parent];
            prefetch(parent);
            parent.counts[..=leaf.up.slot as usize]
                .iter()
                .step_by(8)
                .for_each(|count| prefetch(count));
        }
    }

    pub fn memory_bytes(&self) -> usize {
        let blocks = self.leaves.nodes.iter().map(|leaf| leaf.bytes.capacity());
        let fences = self.branches.nodes.iter().flat_map(Branch::prefixes).map(<[u8]>::len);
        blocks.chain(fences).map(mooli_heap::allocation_size).sum::<usize>()
            + self.leaves.memory_bytes()
            + self.branches.memory_bytes()
            + self.index.memory_bytes()
    }

    /// Moves a share of the set out of sparse pages. Returns the next cursor, or 0 at the end.
    pub fn compact(&mut self, cursor: u64) -> u64 {
        let step = cursor as usize;
        let mut found = self.index.compact(step);
        if let Some(branch) = self.branches.nodes.get_mut(step) {
            branch.compact();
            found = true;
        }
        for leaf in self.leaves.nodes.chunks_mut(node::FANOUT).nth(step).unwrap_or_default() {
            if mooli_heap::should_move(&*leaf.bytes) {
                leaf.bytes = leaf.bytes.clone();
            }
            found = true;
        }
        if found { cursor + 1 } else { 0 }
    }
}
