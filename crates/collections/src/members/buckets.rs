//! A hash table that packs its entries, about sixteen to an allocation.
//!
//! ```text
//! (tag: u8, size: u8) for each entry | the entries
//! ```
//!
//! Buckets split and merge one at a time. Hashes are first skewed, so that the next bucket to
//! split is twice as likely as the newest (spiral storage). The spread of bucket sizes is then
//! the same at any length; otherwise all would grow in step, and leave one size class of the
//! allocator after another partly empty.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;

use super::Member;
use crate::table::CURSOR_BITS;
use crate::{Blob, Element, KeyHash, SIFTED_AT_ONCE, Stage, prefetch, prefetch_64_bytes, short};

/// Mean bucket lengths at which one is added, and at which one is taken away.
const SPLIT_ABOVE: usize = 16;
const MERGE_BELOW: usize = 8;
/// Hardly any bucket is longer.
const USUAL_MOST: usize = 40;
/// No bucket is longer, even if a client keeps only entries that a scan shows side by side.
const MOST: u16 = 256;
/// The cache lines that hold most of a usual bucket.
const USUAL_LINES: usize = 4;
const HEAD_BYTES: usize = 2;
/// How many entries ahead of the one that it copies a builder asks for.
const BUILD_LOOKAHEAD: usize = 32;
const BUCKETS_PER_COMPACTION: usize = 256;
/// Fewer entries are in too few buckets to tell how much size classes round them up.
const MIN_SAMPLES: usize = 256;

#[derive(Clone)]
pub(crate) struct Buckets<T> {
    /// The leaves of a binary tree over the high bits of a position. With nodes numbered level by
    /// level from 1, n leaves are nodes n to 2n - 1. A blob's tag counts its entries.
    buckets: VecDeque<Blob>,
    len: usize,
    /// The total length of the buckets.
    bytes: usize,
    /// Gives the table an order of its own. Filled in another's order, it would be crowded
    /// wherever it had entries at all.
    salt: u64,
    format: PhantomData<T>,
}

/// Where an entry is, until the next change.
pub(crate) struct Place {
    bucket: usize,
    index: usize,
    bytes: Range<usize>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Self { buckets: VecDeque::new(), len: 0, bytes: 0, salt: 1, format: PhantomData }
    }
}

#[inline]
fn tag(hash: KeyHash) -> u8 {
    hash.0 as u8
}

/// The node on `level` of the tree that covers `position`.
#[inline]
fn node(position: u64, level: u32) -> usize {
    ((position >> 1 | 1 << 63) >> (63 - level)) as usize
}

/// Which of `count` buckets covers `position`.
#[inline]
fn bucket_of(position: u64, count: usize) -> usize {
    let deeper = node(position, count.ilog2() + 1);
    std::hint::select_unpredictable(deeper < 2 * count, deeper, deeper / 2) - count
}

/// The tag of each entry of a bucket, and where its bytes are.
#[inline]
fn layout(bucket: &Blob) -> impl Iterator<Item = (u8, Range<usize>)> + Clone {
    let heads = &bucket[..HEAD_BYTES * usize::from(bucket.tag())];
    spans(heads, heads.len())
}

#[inline]
fn spans(heads: &[u8], mut end: usize) -> impl Iterator<Item = (u8, Range<usize>)> + Clone {
    heads.as_chunks().0.iter().map(move |&[tag, size]| {
        end += usize::from(size);
        (tag, end - usize::from(size)..end)
    })
}

#[inline]
fn entries(bucket: &Blob) -> impl Iterator<Item = &[u8]> + Clone {
    let bytes = &**bucket;
    layout(bucket).map(|(_, range)| &bytes[range])
}

/// A bucket's heads, and its entries.
#[inline]
fn halves(bucket: &Blob) -> (&[u8], &[u8]) {
    bucket.split_at(HEAD_BYTES * usize::from(bucket.tag()))
}

/// A bucket of these heads followed by these entries.
#[inline]
fn assemble(parts: [&[u8]; 4]) -> Blob {
    let count = (parts[0].len() + parts[1].len()) / HEAD_BYTES;
    let mut bucket = Blob::concat(parts);
    bucket.set_tag(count as u16);
    bucket
}

#[inline]
fn size_of_entry(entry: &[u8]) -> u8 {
    entry.len().try_into().expect("entries are short")
}

impl<T: Member> Buckets<T> {
    /// Lays out hashed entries, each of which is at some place in `staged`, after a byte of its
    /// size. Repeated keys are dropped.
    pub(super) fn build(hashed: &[(KeyHash, usize)], staged: &[u8]) -> Self {
        let Some((first, _)) = hashed.first() else { return Self::default() };
        let mut salts = fastrand::Rng::with_seed(first.0);
        loop {
            if let Some(table) = Self::try_build(hashed, staged, salts.u64(..) | 1) {
                return table;
            }
        }
    }

    /// Fails if this `salt` would overfill a bucket.
    fn try_build(hashed: &[(KeyHash, usize)], staged: &[u8], salt: u64) -> Option<Self> {
        let count = hashed.len().div_ceil(SPLIT_ABOVE);
        let mut table = Self { buckets: VecDeque::with_capacity(count), salt, ..Self::default() };
        // A counting sort, after which `ends` says where each bucket's entries end.
        let mut ends = vec![0; count + 1];
        hashed.iter().for_each(|&(hash, _)| ends[bucket_of(table.position(hash), count) + 1] += 1);
        (1..count).for_each(|number| ends[number] += ends[number - 1]);
        let mut sorted = vec![0; hashed.len()];
        for &(hash, at) in hashed {
            let end = &mut ends[bucket_of(table.position(hash), count)];
            sorted[*end] = at << 8 | usize::from(tag(hash));
            *end += 1;
        }

        let (mut heads, mut body, mut start) = (Vec::new(), Vec::new(), 0);
        for &end in &ends[..count] {
            let mut tags = [false; 256];
            for (index, &word) in (start..).zip(&sorted[start..end]) {
                if let Some(later) = sorted.get(index + BUILD_LOOKAHEAD) {
                    prefetch_64_bytes(staged.as_ptr().wrapping_add(later >> 8));
                }
                let (tag, at) = (word as u8, word >> 8);
                let entry = &staged[at + 1..][..staged[at].into()];
                let is_repeat = std::mem::replace(&mut tags[usize::from(tag)], true)
                    && spans(&heads, 0).any(|(other, bytes)| {
                        other == tag && T::short_key(&body[bytes]) == T::short_key(entry)
                    });
                if !is_repeat {
                    if heads.len() == HEAD_BYTES * usize::from(MOST) {
                        return None;
                    }
                    heads.extend_from_slice(&[tag, size_of_entry(entry)]);
                    short::append(&mut body, [], 0, entry);
                }
            }
            table.len += heads.len() / HEAD_BYTES;
            table.bytes += heads.len() + body.len();
            table.buckets.push_back(assemble([&heads, &[], &body, &[]]));
            heads.clear();
            body.clear();
            start = end;
        }
        table.merge_while_sparse();
        Some(table)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Maps x to (2x + x²) / 3, taking both as fractions of one.
    #[inline]
    fn position(&self, hash: KeyHash) -> u64 {
        let x = hash.0.wrapping_mul(self.salt);
        x / 3 * 2 + (x >> 32) * (x >> 32) / 3
    }

    /// The index of the bucket that covers `position`, if there are any.
    #[inline]
    fn locate(&self, position: u64) -> Option<usize> {
        (!self.buckets.is_empty()).then(|| bucket_of(position, self.buckets.len()))
    }

    #[inline]
    pub fn find(&self, hash: KeyHash, key: Element) -> Option<Place> {
        self.find_in(self.locate(self.position(hash))?, hash, key)
    }

    /// Marks in `found` those `keys`, with these `hashes`, that are here. Their buckets load at once.
    #[inline]
    pub fn find_each(&self, hashes: &[KeyHash], keys: &[Element], found: &mut [bool]) {
        let mut numbers = [0; SIFTED_AT_ONCE];
        for (number, &hash) in numbers.iter_mut().zip(hashes) {
            let Some(located) = self.locate(self.position(hash)) else { return };
            let base = self.buckets[located].base();
            (0..USUAL_LINES).for_each(|line| prefetch(base.wrapping_add(64 * line)));
            *number = located;
        }
        for (index, (&hash, &key)) in hashes.iter().zip(keys).enumerate() {
            found[index] = self.find_in(numbers[index], hash, key).is_some();
        }
    }

    #[inline(always)]
    fn find_in(&self, number: usize, hash: KeyHash, key: Element) -> Option<Place> {
        let bucket = &self.buckets[number];
        let (index, (_, bytes)) = layout(bucket).enumerate().find(|(_, (other, bytes))| {
            *other == tag(hash) && T::short_key(&bucket[bytes.clone()]) == key
        })?;
        Some(Place { bucket: number, index, bytes })
    }

    #[inline]
    pub fn get(&self, place: &Place) -> &[u8] {
        &self.buckets[place.bucket][place.bytes.clone()]
    }

    /// Adds an entry whose key has this hash and is not in the table, unless its bucket is full.
    #[inline]
    #[must_use]
    pub fn try_insert(&mut self, hash: KeyHash, entry: &[u8]) -> bool {
        if self.buckets.is_empty() {
            self.salt = hash.0 | 1;
            self.buckets = [Blob::concat([])].into();
        }
        if self.len >= self.buckets.len() * SPLIT_ABOVE {
            self.split();
        }
        let number = self.locate(self.position(hash)).expect("there is a bucket");
        let bucket = &mut self.buckets[number];
        if bucket.tag() >= MOST {
            return false;
        }
        let (heads, others) = halves(bucket);
        *bucket = assemble([heads, &[tag(hash), size_of_entry(entry)], others, entry]);
        self.len += 1;
        self.bytes += HEAD_BYTES + entry.len();
        true
    }

    /// Puts an entry in place of one with the same key.
    #[inline]
    pub fn replace(&mut self, place: Place, entry: &[u8]) {
        self.bytes = self.bytes - place.bytes.len() + entry.len();
        let bucket = &mut self.buckets[place.bucket];
        bucket[HEAD_BYTES * place.index + 1] = size_of_entry(entry);
        bucket.splice(place.bytes, entry);
    }

    #[inline]
    pub fn remove(&mut self, Place { bucket, index, bytes }: Place) {
        let bucket = &mut self.buckets[bucket];
        let (heads, head) = (halves(bucket).0, HEAD_BYTES * index);
        let (before, after) = (&bucket[heads.len()..bytes.start], &bucket[bytes.end..]);
        *bucket = assemble([&heads[..head], &heads[head + HEAD_BYTES..], before, after]);
        self.len -= 1;
        self.bytes -= HEAD_BYTES + bytes.len();
        self.merge_while_sparse();
    }

    #[inline]
    fn merge_while_sparse(&mut self) {
        while self.len < (self.buckets.len() - 1) * MERGE_BELOW && self.try_merge() {}
    }

    #[inline(never)]
    fn split(&mut self) {
        let count = self.buckets.len();
        if count == self.buckets.capacity() {
            self.buckets.reserve_exact(count / 4 + 1);
        }
        let old = self.buckets.pop_front().expect("there is a bucket");
        self.prefetch_bucket(0);
        let side = |entry| {
            let hash = T::short_hash(T::short_key(entry));
            node(self.position(hash), count.ilog2() + 1) % 2
        };
        let sides: Vec<_> = entries(&old).map(side).collect();
        let mut sizes = [(0, 0); 2];
        for (&side, (_, bytes)) in sides.iter().zip(layout(&old)) {
            sizes[side] = (sizes[side].0 + 1, sizes[side].1 + bytes.len());
        }
        // Each half, with where its next head and its next entry go.
        let mut halves = sizes.map(|(count, bytes)| {
            let mut half = Blob::zeroed(HEAD_BYTES * usize::from(count) + bytes);
            half.set_tag(count);
            (half, 0, HEAD_BYTES * usize::from(count))
        });
        for (&side, (tag, bytes)) in sides.iter().zip(layout(&old)) {
            let ((half, head, end), entry) = (&mut halves[side], &old[bytes]);
            half[*head..][..HEAD_BYTES].copy_from_slice(&[tag, size_of_entry(entry)]);
            half[*end..][..entry.len()].copy_from_slice(entry);
            (*head, *end) = (*head + HEAD_BYTES, *end + entry.len());
        }
        self.buckets.extend(halves.map(|(half, ..)| half));
    }

    #[inline(never)]
    fn try_merge(&mut self) -> bool {
        if self.buckets.iter().rev().take(2).map(Blob::tag).sum::<u16>() > MOST {
            return false;
        }
        let pair = [(); 2].map(|()| self.buckets.pop_back().expect("there are two buckets"));
        let [high, low] = pair.each_ref().map(halves);
        self.buckets.push_front(assemble([low.0, high.0, low.1, high.1]));
        if self.buckets.len() * 2 < self.buckets.capacity() {
            self.buckets.shrink_to_fit();
        }
        true
    }

    /// Asks for as much of a bucket as its count and the mean entry suggest that it holds.
    #[inline]
    fn prefetch_bucket(&self, number: usize) {
        if let Some(bucket) = self.buckets.get(number) {
            let bytes = usize::from(bucket.tag()) * self.bytes / self.len.max(1);
            Blob::prefetch_at(bucket.base(), bytes);
        }
    }

    /// Asks for what finding `hash` will read at this stage.
    #[inline]
    pub fn prefetch(&self, hash: KeyHash, stage: Stage) {
        match self.locate(self.position(hash)) {
            Some(number) if stage == Stage::Slot => prefetch(&self.buckets[number]),
            Some(number) => self.prefetch_bucket(number),
            None => {}
        }
    }

    /// Every entry, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.buckets.iter().enumerate().flat_map(|(number, bucket)| {
            self.prefetch_bucket(number + 2);
            entries(bucket)
        })
    }

    /// Visits whole buckets from `cursor` until `count` entries have been seen. Returns the next
    /// cursor, which is 0 at the end, and what is left of `count`.
    pub fn scan<'a>(
        &'a self,
        mut cursor: u64,
        mut count: usize,
        mut visit: impl FnMut(&'a [u8]),
    ) -> (u64, usize) {
        while let Some(number) = self.locate(cursor << (64 - CURSOR_BITS)) {
            self.prefetch_bucket(number + 1);
            let (bucket, node) = (&self.buckets[number], (self.buckets.len() + number) as u64);
            entries(bucket).for_each(&mut visit);
            count = count.saturating_sub(bucket.tag().into());
            cursor = ((node + 1) << (CURSOR_BITS - node.ilog2())) % (1 << CURSOR_BITS);
            if cursor == 0 || count == 0 {
                return (cursor, count);
            }
        }
        (0, count)
    }

    /// An entry chosen with nearly equal chances, of which there must be one.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Place {
        assert!(self.len > 0, "there is an entry");
        loop {
            let number = rng.usize(..self.buckets.len());
            let bucket = &self.buckets[number];
            let count = usize::from(bucket.tag());
            let index = rng.usize(..USUAL_MOST.min(self.len).max(count));
            if index < count {
                let (_, bytes) = layout(bucket).nth(index).expect("the entries were counted");
                return Place { bucket: number, index, bytes };
            }
        }
    }

    /// The memory that the table takes from the allocator, going by about `samples` entries.
    pub fn sampled_bytes(&self, samples: usize) -> usize {
        let (mut seen, mut length, mut taken) = (0, 0, 0);
        for bucket in &self.buckets {
            (length, taken) = (length + bucket.len(), taken + bucket.memory_bytes());
            seen += usize::from(bucket.tag());
            if seen >= samples.max(MIN_SAMPLES) {
                break;
            }
        }
        mooli_heap::allocation_size(self.buckets.capacity() * size_of::<Blob>())
            + (taken as u128 * self.bytes as u128 / length.max(1) as u128) as usize
    }

    /// Moves some buckets, from number `cursor` on, out of sparse pages. Returns 0 at the end.
    pub fn compact(&mut self, cursor: u64) -> u64 {
        let next = cursor as usize + BUCKETS_PER_COMPACTION;
        for bucket in self.buckets.iter_mut().take(next).skip(cursor as usize) {
            bucket.compact();
        }
        if next < self.buckets.len() { next as u64 } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(keys: impl Iterator<Item = Vec<u8>>, table: &mut Buckets<Blob>) -> usize {
        keys.filter(|key| !table.try_insert(KeyHash::of(key), key)).count()
    }

    fn keys(numbers: Range<usize>) -> impl Iterator<Item = Vec<u8>> {
        numbers.map(|number| format!("k{number}").into_bytes())
    }

    fn longest(table: &Buckets<Blob>) -> u16 {
        table.buckets.iter().map(Blob::tag).max().unwrap()
    }

    #[test]
    fn the_start_of_one_table_spreads_over_another() {
        let (mut source, mut copy) = Default::default();
        fill(keys(0..20_000), &mut source);
        fill(source.iter().take(1000).map(Vec::from), &mut copy);
        assert!(longest(&copy) < 60, "{}", longest(&copy));
    }

    #[test]
    fn removing_in_scan_order_does_not_crowd_what_is_left() {
        let (mut table, mut order) = (Buckets::default(), Vec::new());
        fill(keys(0..20_000), &mut table);
        table.scan(0, usize::MAX, |key| order.push(key.to_vec()));
        for (left, key) in order.iter().enumerate().rev() {
            table.remove(table.find(KeyHash::of(key), key[..].into()).unwrap());
            assert!(left % 100 != 0 || longest(&table) <= MOST);
        }
        assert_eq!((table.buckets.len(), table.bytes), (1, 0));
    }

    #[test]
    fn a_full_bucket_refuses_entries() {
        let mut table = Buckets::default();
        fill(keys(0..1), &mut table);
        let early = |key: &Vec<u8>| table.position(KeyHash::of(key)) < u64::MAX / 64;
        let crowd: Vec<_> = keys(1..30_000).filter(early).collect();
        let refused = fill(crowd.iter().cloned(), &mut table);
        assert!(refused > 0 && longest(&table) == MOST);
        assert_eq!(table.iter().count() + refused, crowd.len() + 1);
    }
}
