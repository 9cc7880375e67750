//! The packed hash table, which spends about ten bytes on an element at any size.
//!
//! A slot is one word: a pointer with sixteen bits of the hash on top. The high bits of a
//! hash choose a segment of a thousand or so elements. Segments split and merge one at a
//! time (linear hashing), and each is resized on its own in steps of about a fifth, so the table
//! is always dense and no operation waits for more than one segment. A table that doubles
//! would be half empty after each step.
//!
//! Guarantees:
//! - Elements are visited in hash order at every size, so a scan finds each element that
//!   is present throughout, and repeats one only if the table shrank.
//! - A segment remembers when its first element is due, so deadlines need no second table.

mod key_hash;
mod segment;
#[cfg(test)]
mod tests;

pub use key_hash::KeyHash;
use segment::{Segment, look_ahead};

use crate::{Blob, Stage, prefetch, prefetch_64_bytes};

/// The due time of something that has no deadline.
pub const NEVER: u64 = u64::MAX;
/// Scan cursors are below two to this power.
pub const CURSOR_BITS: u32 = 44;

/// Mean segment sizes at which one is added, and at which one is taken away.
const SPLIT_ABOVE: usize = 768;
const MERGE_BELOW: usize = 192;

/// Something a [`Table`] can hold: a [`Blob`] with a key in it.
pub trait Element {
    fn key(&self) -> &[u8];
    fn blob(&self) -> &Blob;
    /// Passes the tag on to the blob.
    fn set_tag(&mut self, tag: u16);
}

impl Element for Blob {
    #[inline]
    fn key(&self) -> &[u8] {
        self
    }

    #[inline]
    fn blob(&self) -> &Blob {
        self
    }

    #[inline]
    fn set_tag(&mut self, tag: u16) {
        self.set_tag(tag);
    }
}

/// Equality, without a call for keys of the usual lengths.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.last_chunk::<N>() == b.last_chunk() && a.first_chunk::<N>() == b.first_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            8..16 => same_ends::<8>(a, b),
            16..=32 => same_ends::<16>(a, b),
            33..=64 => same_ends::<32>(a, b),
            _ => a == b,
        }
}

/// Where an element is, until the next insertion or removal. Index a table with it.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    segment: u32,
    index: u32,
}

/// A set of elements with distinct keys. An element changed in place must keep its key and
/// its blob's tag, as `Blob::reshape` and `Record::replace` do.
#[derive(Clone)]
pub struct Table<T> {
    /// A complete binary tree over the high bits of the hash, level by level. Only its leaves,
    /// the second half, hold elements; a split appends the children of the first of them.
    segments: Vec<Segment<T>>,
    len: usize,
    due: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { segments: Vec::new(), len: 0, due: NEVER }
    }
}

impl<T: Element> Table<T> {
    /// Builds a table at its final size, reading no element unless `due` does or two hashes
    /// are equal. If two keys are equal too, one of the elements comes back as the error.
    pub fn build(mut hashed: Vec<(KeyHash, T)>, mut due: impl FnMut(&T) -> u64) -> Result<Self, T> {
        hashed.sort_unstable_by_key(|(hash, _)| hash.0);
        let is_repeat = |&index: &usize| {
            let (hash, element) = &hashed[index];
            let mut equal = hashed[..index].iter().rev().take_while(|other| other.0.0 == hash.0);
            equal.any(|other| other.1.key() == element.key())
        };
        if let Some(index) = (0..hashed.len()).find(is_repeat) {
            return Err(hashed.swap_remove(index).1);
        }

        let count = (hashed.len().div_ceil(SPLIT_ABOVE) * 2).saturating_sub(1);
        let segments = std::iter::repeat_with(Segment::empty).take(count).collect();
        let mut table = Self { segments, len: hashed.len(), due: NEVER };
        for number in count / 2..count {
            let depth = (number + 1).ilog2() as u8;
            table.segments[number] = Segment::from_sorted(Vec::new(), depth, NEVER);
        }
        let mut hashed = hashed.into_iter();
        while let [(first, _), ..] = hashed.as_slice() {
            let number = table.locate(first.0);
            let len = hashed.as_slice().partition_point(|(hash, _)| table.locate(hash.0) == number);
            let segment = &mut table.segments[number];
            let tagged = hashed.by_ref().take(len).map(|(hash, mut element)| {
                element.set_tag(segment.tag(hash.0));
                element
            });
            let elements: Vec<_> = tagged.collect();
            let first_due = elements.iter().map(&mut due).fold(NEVER, u64::min);
            *segment = Segment::from_sorted(elements, segment.depth, first_due);
            table.due = table.due.min(first_due);
        }
        Ok(table)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of the segment for `hash`, or 0 if there is none yet.
    #[inline]
    fn locate(&self, hash: u64) -> usize {
        let count = self.segments.len() | 1;
        let node = ((hash >> 1 | 1 << 63) >> (63 - count.ilog2())) as usize;
        (if node <= count { node } else { node >> 1 }) - 1
    }

    /// How many segments hold elements.
    #[inline]
    fn leaves(&self) -> usize {
        self.segments.len().div_ceil(2)
    }

    #[inline(always)]
    pub fn find(&self, hash: KeyHash, key: &[u8]) -> Option<Slot> {
        let number = self.locate(hash.0);
        let segment = self.segments.get(number)?;
        let index = segment.find(hash, key)?;
        Some(Slot { segment: number as u32, index: index as u32 })
    }

    #[inline]
    pub fn get(&self, hash: KeyHash, key: &[u8]) -> Option<&T> {
        self.find(hash, key).map(|slot| &self[slot])
    }

    /// Adds an element whose key has this hash and is not in the table.
    pub fn insert(&mut self, hash: KeyHash, element: T) -> Slot {
        if self.len >= self.leaves() * SPLIT_ABOVE {
            self.split();
        }
        self.len += 1;
        let number = self.locate(hash.0);
        let segment = &mut self.segments[number];
        let index = segment.insert(segment.tag(hash.0), element);
        Slot { segment: number as u32, index: index as u32 }
    }

    pub fn remove(&mut self, slot: Slot) -> T {
        let element = self.segments[slot.segment as usize].remove(slot.index as usize);
        self.len -= 1;
        if self.len < (self.leaves() - 1) * MERGE_BELOW {
            self.merge();
        }
        element
    }

    #[cold]
    fn split(&mut self) {
        if self.segments.is_empty() {
            self.segments = vec![Segment::empty()];
            return;
        }
        let parent = self.leaves() - 1;
        let mut old = std::mem::replace(&mut self.segments[parent], Segment::empty());
        let (depth, due) = (old.depth + 1, old.due);
        let mut halves = [(); 2].map(|()| Vec::with_capacity(old.len as usize));
        for index in 0..old.slots.len() {
            look_ahead(&old.slots, index);
            let Some(mut element) = old.slots[index].take() else { continue };
            let rest = KeyHash::of(element.key()).0 << old.depth;
            let tag = (rest >> 47) as u16;
            element.set_tag(tag);
            // Only elements whose old tags were equal can be out of order.
            let half: &mut Vec<T> = &mut halves[(rest >> 63) as usize];
            let later = half.iter().rev().take_while(|other| other.blob().tag() > tag).count();
            half.insert(half.len() - later, element);
        }
        self.segments.extend(halves.map(|half| Segment::from_sorted(half, depth, due)));
    }

    #[cold]
    fn merge(&mut self) {
        let [mut high, mut low] =
            [(); 2].map(|()| self.segments.pop().expect("there are two leaves"));
        let parent = self.leaves() - 1;
        let mut elements = low.drain();
        let low_len = elements.len();
        elements.append(&mut high.drain());
        for (index, element) in elements.iter_mut().enumerate() {
            element.set_tag(u16::from(index >= low_len) << 15 | element.blob().tag() >> 1);
        }
        self.segments[parent] =
            Segment::from_sorted(elements, low.depth - 1, low.due.min(high.due));
        if self.segments.len() * 4 < self.segments.capacity() {
            self.segments.shrink_to_fit();
        }
    }

    /// The element that probably has `hash`, found without reading it. The hash keeps a hint
    /// of where that was, which spares the next lookup its search.
    #[inline(always)]
    pub fn likely(&self, hash: &mut KeyHash) -> Option<&T> {
        let segment = self.segments.get(self.locate(hash.0))?;
        let tag = segment.tag(hash.0);
        let index = segment.seek(tag);
        hash.set_hint(index - segment.home(tag));
        segment.tagged(index, tag)
    }

    /// The start of the 64 bytes that finding `hash` will read at this stage.
    #[inline(always)]
    pub fn address(&self, hash: &mut KeyHash, stage: Stage) -> Option<*const u8> {
        if stage != Stage::Slot {
            return Some(self.likely(hash)?.blob().base());
        }
        let segment = self.segments.get(self.locate(hash.0))?;
        Some(segment.slots.as_ptr().wrapping_add(segment.home(segment.tag(hash.0))).cast())
    }

    /// Asks for what finding `hash` will read at this stage.
    #[inline]
    pub fn prefetch(&self, mut hash: KeyHash, stage: Stage) {
        self.address(&mut hash, stage).into_iter().for_each(prefetch_64_bytes);
    }

    /// Every element, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.segments[self.segments.len() / 2..].iter().flat_map(|segment| {
            segment.slots.iter().enumerate().filter_map(|(index, slot)| {
                look_ahead(&segment.slots, index);
                slot.as_ref()
            })
        })
    }

    /// The slots that a scan from `cursor` visits next, all in one segment and holding
    /// about `count` elements, and the cursor that follows them.
    fn stretch(&self, cursor: u64, count: usize) -> (usize, std::ops::Range<usize>, u64) {
        let hash = cursor << (64 - CURSOR_BITS);
        let number = self.locate(hash);
        let segment = &self.segments[number];
        let prefix = hash & !(u64::MAX >> segment.depth);
        let start = segment.seek(segment.tag(hash));
        let (mut seen, mut last_tag) = (0, None);
        let mut end = (segment.slots.len(), 1 << 16);
        for (index, slot) in segment.slots.iter().enumerate().skip(start) {
            let Some(tag) = slot.as_ref().map(|element| element.blob().tag()) else { continue };
            if seen >= count.max(1) && last_tag != Some(tag) {
                end = (index, u128::from(tag));
                break;
            }
            (seen, last_tag) = (seen + 1, Some(tag));
        }
        let next = prefix.wrapping_add((end.1 << 48 >> segment.depth) as u64);
        (number, start..end.0, next >> (64 - CURSOR_BITS))
    }

    /// Visits about `count` elements from `cursor`, which starts at 0, and returns the next
    /// cursor, which is 0 at the end.
    pub fn scan<'a>(&'a self, mut cursor: u64, count: usize, mut visit: impl FnMut(&'a T)) -> u64 {
        let mut seen = 0;
        while !self.is_empty() {
            let (number, range, next) = self.stretch(cursor, count - seen);
            let slots = &self.segments[number].slots[range];
            slots.iter().take(16).flatten().for_each(|first| prefetch(first.blob().base()));
            for (index, slot) in slots.iter().enumerate() {
                look_ahead(slots, index);
                seen += usize::from(slot.as_ref().map(&mut visit).is_some());
            }
            if next == 0 || seen >= count {
                return next;
            }
            cursor = next;
        }
        0
    }

    /// Like [`scan`](Self::scan), for changing elements in place. It stops at the end of a
    /// segment, so it may visit fewer than `count`.
    pub fn scan_mut(&mut self, cursor: u64, count: usize, mut visit: impl FnMut(&mut T)) -> u64 {
        if self.is_empty() {
            return 0;
        }
        let (number, range, next) = self.stretch(cursor, count);
        let slots = &mut self.segments[number].slots[range];
        for index in 0..slots.len() {
            look_ahead(slots, index);
            slots[index].as_mut().map(&mut visit);
        }
        next
    }

    /// Moves the segment at `cursor` if that helps to empty a page, reading no element.
    /// Returns the cursor of the next.
    pub fn compact_slots(&mut self, cursor: u64) -> u64 {
        let hash = cursor << (64 - CURSOR_BITS);
        let number = self.locate(hash);
        let Some(segment) = self.segments.get_mut(number) else { return 0 };
        if mooli_heap::should_move(&*segment.slots) {
            segment.slots = segment.slots.iter_mut().map(Option::take).collect();
        }
        (hash | u64::MAX >> segment.depth).wrapping_add(1) >> (64 - CURSOR_BITS)
    }

    /// Like [`compact_slots`](Self::compact_slots), and visits the segment's elements too.
    pub fn compact(&mut self, cursor: u64, visit: impl FnMut(&mut T)) -> u64 {
        self.compact_slots(cursor);
        self.scan_mut(cursor, usize::MAX, visit)
    }

    /// An element chosen with nearly equal chances.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Slot> {
        while !self.is_empty() {
            let number = self.locate(rng.u64(..));
            let slots = &self.segments[number].slots;
            let index = rng.usize(..slots.len());
            if slots[index].is_some() {
                return Some(Slot { segment: number as u32, index: index as u32 });
            }
        }
        None
    }

    /// No element is due before this time.
    #[inline]
    pub fn due(&self) -> u64 {
        self.due
    }

    /// Records that the element at `slot` needs attention at `time`.
    #[inline]
    pub fn note_due(&mut self, slot: Slot, time: u64) {
        let segment = &mut self.segments[slot.segment as usize];
        segment.due = segment.due.min(time);
        self.due = self.due.min(time);
    }

    /// Looks through the segment that has been due longest, if one was due before `now`,
    /// and returns how many elements that was. Those with `due_of` before `now` go to
    /// `found`; the caller then removes each, or notes when it is next due.
    pub fn sweep(
        &mut self,
        now: u64,
        due_of: impl Fn(&T) -> u64,
        mut found: impl FnMut(&T),
    ) -> Option<usize> {
        if self.due >= now {
            return None;
        }
        let oldest = self.segments.iter_mut().min_by_key(|segment| segment.due);
        let examined = oldest.filter(|segment| segment.due < now).map(|segment| {
            segment.due = NEVER;
            for (index, slot) in segment.slots.iter().enumerate() {
                look_ahead(&segment.slots, index);
                match slot.as_ref().map(|element| (element, due_of(element))) {
                    Some((element, due)) if due < now => found(element),
                    Some((_, due)) => segment.due = segment.due.min(due),
                    None => {}
                }
            }
            segment.len as usize
        });
        self.due = self.segments.iter().map(|segment| segment.due).min().unwrap_or(NEVER);
        examined
    }

    /// The memory that the table takes from the allocator, without its elements.
    pub fn memory_bytes(&self) -> usize {
        let slots = self.segments.iter().map(|segment| size_of_val(&*segment.slots));
        let index = self.segments.capacity() * size_of::<Segment<T>>();
        slots.chain([index]).map(mooli_heap::allocation_size).sum()
    }

    /// The memory of the table with its elements, going by at most `samples` of them.
    pub fn sampled_bytes(&self, samples: usize) -> usize {
        let scale = |sum: usize, seen: usize| {
            (sum as u128 * self.len as u128 / seen.max(1) as u128) as usize
        };
        let elements = self.iter().take(samples).map(|item| item.blob().memory_bytes()).sum();
        let leaves = self.segments.iter().rev().take(samples.min(self.leaves()));
        let (slots, seen) = leaves.fold((0, 0), |(bytes, seen), leaf| {
            (
                bytes + mooli_heap::allocation_size(size_of_val(&*leaf.slots)),
                seen + leaf.len as usize,
            )
        });
        let index = mooli_heap::allocation_size(self.segments.capacity() * size_of::<Segment<T>>());
        index + scale(slots, seen) + scale(elements, samples.min(self.len))
    }
}

impl<T> std::ops::Index<Slot> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: Slot) -> &T {
        let slots = &self.segments[slot.segment as usize].slots;
        slots[slot.index as usize].as_ref().expect("the slot is current")
    }
}

impl<T> std::ops::IndexMut<Slot> for Table<T> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        let slots = &mut self.segments[slot.segment as usize].slots;
        slots[slot.index as usize].as_mut().expect("the slot is current")
    }
}
