//! The leaves and branches of the tree, each by itself.

use std::ops::Range;

use super::NodeId;
use crate::packed::bare::Bare;
use crate::prefetch::{prefetch, prefetch_bytes};
use crate::zset::block::{self, Block, Buffer};
use crate::zset::{Entry, Given, Stored};

pub(super) const FANOUT: usize = 32;
pub(super) const LEAF_ENTRIES: usize = 48;
/// Only a leaf of one entry is longer.
pub(super) const LEAF_BYTES: usize = block::MAX_OFFSET / 2;

#[inline]
fn prefetch_all<T>(items: &[T]) {
    prefetch_bytes(items.as_ptr().cast(), size_of_val(items));
}

/// Whether a leaf of `len` entries in `bytes` bytes may take in `member`.
#[inline]
pub(super) fn has_room_for(len: usize, bytes: usize, member: &[u8]) -> bool {
    len == 0 || (len < LEAF_ENTRIES && has_bytes_for(bytes, member))
}

#[inline]
pub(super) fn has_bytes_for(bytes: usize, member: &[u8]) -> bool {
    bytes + block::MAX_OVERHEAD + member.len() <= LEAF_BYTES
}

/// A node's place under its parent. That of the root means nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub parent: NodeId,
    pub slot: u32,
}

#[derive(Clone, Default)]
pub(super) struct Leaf {
    pub up: Link,
    pub bytes: Vec<u8>,
}

impl Leaf {
    #[inline]
    pub fn block(&self) -> Block<'_> {
        Block::new(&self.bytes)
    }

    #[inline]
    pub fn has_room_for(&self, member: &[u8]) -> bool {
        has_room_for(self.block().len(), self.bytes.len(), member)
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_all(&self.bytes[..self.bytes.len().min(LEAF_BYTES / 4)]);
    }

    /// Asks for the tags and slots.
    #[inline]
    pub fn prefetch_directory(&self) {
        for offset in [0, 64, 128] {
            prefetch(self.bytes.as_ptr().wrapping_add(offset));
        }
    }

    /// Whether `entry` lies strictly between this leaf's first and last.
    #[inline]
    pub fn surrounds(&self, entry: Given) -> bool {
        let block = self.block();
        block.get(0).precedes(entry) && block.get(block.len() - 1).follows(entry)
    }
}

/// A leaf keeps a little slack, so that most changes leave it where it is.
impl Buffer for Leaf {
    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn resize_to(&mut self, len: usize) -> &mut [u8] {
        const STEP: usize = 128;
        let capacity = len.next_multiple_of(STEP);
        if len > self.bytes.capacity() {
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.resize(len, 0);
        if self.bytes.capacity() > capacity + STEP {
            self.bytes.shrink_to(capacity);
        }
        &mut self.bytes
    }
}

/// A point in the order of entries: above all in one child, and above none in the next.
#[derive(Default)]
pub(super) struct Fence {
    pub score: f64,
    /// The start of a member, stored as members are.
    pub prefix: Box<[u8]>,
}

impl Fence {
    /// The shortest fence between two neighbours.
    pub fn between(low: Entry, high: Entry) -> Self {
        let shared = || low.member.iter().zip(&*high.member).take_while(|(a, b)| a == b).count();
        let prefix = if low.score == high.score { &high.member[..=shared()] } else { &[] };
        let prefix = Bare::text(prefix);
        let mut bytes = vec![0; prefix.size()];
        prefix.write(&mut bytes);
        Self { score: high.score, prefix: bytes.into() }
    }
}

/// What a branch knows of a child.
pub(super) struct Child {
    pub id: NodeId,
    /// How many entries are under the child.
    pub count: usize,
    /// The fence before the child. That of a first child is never consulted.
    pub fence: Fence,
}

/// Children are stored by column, so that a search or a sum reads adjacent words.
#[derive(Clone, Default)]
#[repr(C)]
pub(super) struct Branch {
    pub up: Link,
    pub len: usize,
    pub children: [NodeId; FANOUT],
    pub counts: [usize; FANOUT],
    scores: [f64; FANOUT],
    prefixes: [Box<[u8]>; FANOUT],
}

impl Branch {
    /// The slot of the child in which `is_before` stops holding.
    #[inline]
    pub fn search(&self, is_before: impl Fn(Stored) -> bool) -> usize {
        prefetch_all(&self.scores);
        prefetch_all(&self.children);
        block::partition_point_near_ends(self.len - 1, |index| {
            let slot = (index + 1) % FANOUT;
            is_before(Stored { bytes: &self.prefixes[slot], score: self.scores[slot] })
        })
    }

    #[inline]
    pub fn count(&self, slots: Range<usize>) -> usize {
        self.counts[slots].iter().sum()
    }

    pub fn insert(&mut self, slot: usize, child: Child) {
        fn put<T>(column: &mut [T], value: T) {
            column.rotate_right(1);
            column[0] = value;
        }
        self.len += 1;
        put(&mut self.children[slot..self.len], child.id);
        put(&mut self.counts[slot..self.len], child.count);
        put(&mut self.scores[slot..self.len], child.fence.score);
        put(&mut self.prefixes[slot..self.len], child.fence.prefix);
    }

    pub fn remove(&mut self, slot: usize) -> Child {
        fn take<T: Default>(column: &mut [T]) -> T {
            let value = std::mem::take(&mut column[0]);
            column.rotate_left(1);
            value
        }
        let slots = slot..self.len;
        self.len -= 1;
        Child {
            id: take(&mut self.children[slots.clone()]),
            count: take(&mut self.counts[slots.clone()]),
            fence: Fence {
                score: take(&mut self.scores[slots.clone()]),
                prefix: take(&mut self.prefixes[slots]),
            },
        }
    }

    /// Takes the fence before `slot`, leaving a meaningless one.
    pub fn take_fence(&mut self, slot: usize) -> Fence {
        Fence { score: self.scores[slot], prefix: std::mem::take(&mut self.prefixes[slot]) }
    }

    pub fn set_fence(&mut self, slot: usize, fence: Fence) {
        (self.scores[slot], self.prefixes[slot]) = (fence.score, fence.prefix);
    }

    /// Moves the children from `slot` on to the end of `other`.
    pub fn move_tail(&mut self, slot: usize, other: &mut Self) {
        let (from, to) = (slot..self.len, other.len..other.len + self.len - slot);
        (self.len, other.len) = (from.start, to.end);
        other.children[to.clone()].copy_from_slice(&self.children[from.clone()]);
        other.counts[to.clone()].copy_from_slice(&self.counts[from.clone()]);
        other.scores[to.clone()].copy_from_slice(&self.scores[from.clone()]);
        other.prefixes[to].swap_with_slice(&mut self.prefixes[from]);
    }

    /// The allocations behind the fences.
    pub fn prefixes(&self) -> impl Iterator<Item = &[u8]> {
        self.prefixes.iter().map(|prefix| &**prefix).filter(|prefix| !prefix.is_empty())
    }

    pub fn compact(&mut self) {
        for prefix in &mut self.prefixes {
            if mooli_heap::should_move(&**prefix) {
                *prefix = prefix.clone();
            }
        }
    }
}
