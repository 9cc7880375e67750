//! Which leaf of a large set holds a member.
//!
//! A slot is one word, 32 bits of the member's hash over a leaf number, and a match is confirmed in
//! the leaf. A [`Table`](crate::Table) would need each member in an allocation of its own, which
//! costs a pointer in the leaf and a cache miss for every member compared or listed.
//!
//! Words lie in ascending order, each at or after its home slot, so a scan cursor is just a hash.
//! Segments split and merge one at a time, and no operation waits for more than one of them. Equal
//! words may repeat and are interchangeable.

use std::hint::select_unpredictable;

use super::tree::NodeId;
use crate::{KeyHash, prefetch_64_bytes};

/// Sorts after every word, which ends any search that reaches a gap.
const VACANT: u64 = u64::MAX;
/// Mean segment sizes at which one is added, and at which one is taken away.
const SPLIT_ABOVE: usize = 512;
const MERGE_BELOW: usize = 128;
/// Slots past the last home.
const SPARE_SLOTS: usize = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct MemberHash(u32);

impl MemberHash {
    #[inline]
    pub fn of(member: &[u8]) -> Self {
        Self((KeyHash::of(member).0 >> 32) as u32)
    }

    /// The byte that marks the member in a block.
    #[inline]
    pub fn tag(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    fn word(self, leaf: NodeId) -> u64 {
        u64::from(self.0) << 32 | u64::from(leaf)
    }

    #[inline]
    fn in_word(word: u64) -> Self {
        Self((word >> 32) as u32)
    }
}

#[derive(Clone)]
pub(super) struct Index {
    /// Indexed by the high bits of the hash, reversed, so that a split appends.
    segments: Vec<Segment>,
    len: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self { segments: vec![Segment::new(&[], 0)], len: 0 }
    }
}

impl Index {
    #[inline]
    fn locate(&self, hash: MemberHash) -> usize {
        let count = self.segments.len();
        let mask = usize::MAX >> count.leading_zeros();
        let number = hash.0.reverse_bits() as usize & mask;
        select_unpredictable(number < count, number, number & (mask >> 1))
    }

    /// Starts a search, which has not read any slot yet.
    #[inline]
    pub fn probe(&self, hash: MemberHash) -> Probe<'_> {
        let segment = &self.segments[self.locate(hash)];
        Probe { hash, slots: &segment.slots[segment.home(hash.word(0))..] }
    }

    #[inline(always)]
    pub fn leaves(&self, hash: MemberHash) -> impl Iterator<Item = NodeId> {
        self.probe(hash).leaves()
    }

    #[inline]
    pub fn prefetch(&self, hash: MemberHash) {
        self.probe(hash).prefetch();
    }

    pub fn insert(&mut self, hash: MemberHash, leaf: NodeId) {
        if self.len >= self.segments.len() * SPLIT_ABOVE {
            self.split();
        }
        let number = self.locate(hash);
        self.segments[number].insert(hash.word(leaf));
        self.len += 1;
    }

    pub fn remove(&mut self, hash: MemberHash, leaf: NodeId) {
        let number = self.locate(hash);
        self.segments[number].remove(hash.word(leaf));
        self.len -= 1;
        if self.len < (self.segments.len() - 1) * MERGE_BELOW {
            self.merge();
        }
    }

    /// Records that a member has moved between leaves.
    #[inline]
    pub fn relink(&mut self, hash: MemberHash, from: NodeId, to: NodeId) {
        let number = self.locate(hash);
        let segment = &mut self.segments[number];
        let start = segment.seek(hash.word(0));
        let rest = &mut segment.slots[start..];
        let count = rest.iter().take_while(|&&word| word < hash.word(NodeId::MAX)).count();
        let alike = &mut rest[..count];
        *alike.iter_mut().find(|word| **word == hash.word(from)).expect("the member is indexed") =
            hash.word(to);
        alike.sort_unstable();
    }

    /// Visits the distinct words of about `count` members from `cursor`, in hash order.
    /// Returns the next cursor, which is 0 at the end.
    pub fn scan(
        &self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(MemberHash, NodeId),
    ) -> u64 {
        let (mut next, mut seen, mut last) = (cursor, 0, VACANT);
        while let Ok(hash) = u32::try_from(next).map(MemberHash) {
            let segment = &self.segments[self.locate(hash)];
            for word in words(&segment.slots[segment.seek(hash.word(0))..]) {
                let hash = MemberHash::in_word(word);
                if seen >= count.max(1) && hash != MemberHash::in_word(last) {
                    return hash.0.into();
                }
                if word != last {
                    visit(hash, word as NodeId);
                }
                (seen, last) = (seen + 1, word);
            }
            next = (next | u64::from(u32::MAX >> segment.depth)) + 1;
        }
        0
    }

    #[cold]
    fn split(&mut self) {
        let number = parent(self.segments.len());
        let old = &mut self.segments[number];
        let all: Vec<_> = words(&old.slots).collect();
        let (low, high) = all.split_at(all.partition_point(|word| word << old.depth >> 63 == 0));
        let depth = old.depth + 1;
        *old = Segment::new(low, depth);
        self.segments.push(Segment::new(high, depth));
    }

    #[cold]
    fn merge(&mut self) {
        let high = self.segments.pop().expect("there are two segments");
        let number = parent(self.segments.len());
        let low = &mut self.segments[number];
        let all: Vec<_> = words(&low.slots).chain(words(&high.slots)).collect();
        *low = Segment::new(&all, low.depth - 1);
    }

    pub fn memory_bytes(&self) -> usize {
        let slots = self.segments.iter().map(|segment| size_of_val(&*segment.slots));
        let directory = self.segments.capacity() * size_of::<Segment>();
        slots.chain([directory]).map(mooli_heap::allocation_size).sum()
    }

    /// Moves a segment if that helps to empty a page. Returns whether there is such a segment.
    pub fn compact(&mut self, number: usize) -> bool {
        let Some(segment) = self.segments.get_mut(number) else { return false };
        if mooli_heap::should_move(&*segment.slots) {
            *segment = segment.clone();
        }
        true
    }
}

/// The slots from the home of a hash on.
#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    pub hash: MemberHash,
    slots: &'a [u64],
}

impl Probe<'_> {
    #[inline]
    pub fn prefetch(self) {
        prefetch_64_bytes(self.slots.as_ptr().cast());
    }

    /// The leaves that hold a member with this hash.
    #[inline(always)]
    pub fn leaves(self) -> impl Iterator<Item = NodeId> {
        self.slots[count_below(self.slots, self.hash.word(0))..]
            .iter()
            .take_while(move |&&word| word < self.hash.word(NodeId::MAX))
            .map(|&word| word as NodeId)
    }
}

/// How far `word` is or belongs from its home, where `slots` start.
#[inline(always)]
fn count_below(slots: &[u64], word: u64) -> usize {
    // All that follows a gap is greater, so the nearest slots can be searched without a branch.
    let nearest = slots.first_chunk::<8>().expect("spare slots follow the homes");
    let mut at = 0;
    for step in [4, 2, 1] {
        at = select_unpredictable(nearest[at + step - 1] < word, at + step, at);
    }
    at + slots[at..].iter().take_while(|&&other| other < word).count()
}

/// The segment that `number` is split from, and merges back into.
#[inline]
fn parent(number: usize) -> usize {
    number - (1 << number.ilog2())
}

fn words(slots: &[u64]) -> impl Iterator<Item = u64> {
    slots.iter().copied().filter(|&word| word != VACANT)
}

/// The words whose first `depth` bits are the same. The last slot is always vacant.
#[derive(Clone)]
struct Segment {
    slots: Box<[u64]>,
    /// How many of the slots are homes. The rest take what overflows.
    homes: u32,
    len: u32,
    depth: u32,
}

impl Segment {
    fn new(sorted: &[u64], depth: u32) -> Self {
        // Four sizes per doubling: all segments grow in step, and each size that they pass
        // through leaves pages behind in the allocator.
        let wanted = sorted.len() + sorted.len() / 4 + SPARE_SLOTS + 1;
        let size = wanted.next_multiple_of(1 << (wanted.ilog2() - 2));
        let (homes, len) = ((size - SPARE_SLOTS) as u32, sorted.len() as u32);
        let mut segment = Self { slots: Box::default(), homes, len, depth };
        let mut slots = vec![VACANT; size];
        let mut free = 0;
        for &word in sorted {
            let at = segment.home(word).max(free);
            free = at + 1;
            if free == slots.len() {
                slots.extend([VACANT; SPARE_SLOTS]);
            }
            slots[at] = word;
        }
        segment.slots = slots.into();
        segment
    }

    #[inline]
    fn home(&self, word: u64) -> usize {
        let rest = MemberHash::in_word(word).0 << self.depth;
        ((u64::from(rest) * u64::from(self.homes)) >> 32) as usize
    }

    /// Where `word` is or belongs.
    #[inline]
    fn seek(&self, word: u64) -> usize {
        let home = self.home(word);
        home + count_below(&self.slots[home..], word)
    }

    fn insert(&mut self, word: u64) {
        let mut at = self.seek(word);
        let mut carried = word;
        while carried != VACANT {
            carried = std::mem::replace(&mut self.slots[at], carried);
            at += 1;
        }
        self.len += 1;
        if at == self.slots.len() || self.len > self.homes - self.homes / 7 {
            self.resize();
        }
    }

    fn remove(&mut self, word: u64) {
        let mut at = self.seek(word);
        assert_eq!(self.slots[at], word, "the member is indexed");
        while self.slots[at + 1] != VACANT && self.home(self.slots[at + 1]) <= at {
            self.slots[at] = self.slots[at + 1];
            at += 1;
        }
        self.slots[at] = VACANT;
        self.len -= 1;
        if self.len + 4 < self.homes / 3 {
            self.resize();
        }
    }

    #[cold]
    fn resize(&mut self) {
        let mut all = Vec::with_capacity(self.len as usize);
        all.extend(words(&self.slots));
        *self = Self::new(&all, self.depth);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colliding_hashes_keep_their_leaves() {
        let mut index = Index::default();
        for hash in [0, 77, u32::MAX].map(MemberHash) {
            (0..40).for_each(|leaf| index.insert(hash, leaf / 2));
            index.relink(hash, 0, 30);
            (1..19).for_each(|leaf| (0..2).for_each(|_| index.remove(hash, leaf)));
            assert_eq!(index.leaves(hash).collect::<Vec<_>>(), [0, 19, 19, 30]);
        }
        let mut leaves = Vec::new();
        assert_eq!(index.scan(0, 1, |_, leaf| leaves.push(leaf)), 77);
        assert_eq!(leaves, [0, 19, 30]);
    }
}
