//! A sorted run of entries in one byte string: the whole of a small set, or a leaf of a large one.
//!
//! ```text
//! count: u8 | tags: [u8; count] | slots: [u16; count] | (score, member) ...
//! ```
//!
//! A tag is a byte of the member's hash, so finding a member is one vector search. A slot holds the
//! entry's offset and the width of its score, so finding a score is a binary search. Whole scores
//! take as few bytes as they need. An empty string is an empty block.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::PACKED_ENTRIES;
use super::member::{self, Given, Scratch, Stored};
use crate::packed::{self, bare::Bare};
use crate::vector::places_of;

/// Entries must start within this many bytes of the first. The last may be of any length.
pub(super) const MAX_OFFSET: usize = 1 << (16 - WIDTH_BITS);

/// The most that an entry takes besides its text: a place, a score and a mark.
pub(super) const MAX_OVERHEAD: usize = DIRECTORY_BYTES + 8 + 1;

const WIDTH_BITS: u32 = 3;
const DIRECTORY_BYTES: usize = 3;
pub(super) const USUAL_ENTRY_BYTES: usize = 32;

/// Where a block is kept.
pub(super) trait Buffer {
    fn bytes(&self) -> &[u8];

    /// Cuts or extends the bytes at their end.
    fn resize_to(&mut self, len: usize) -> &mut [u8];
}

#[derive(Clone, Copy, Default)]
pub(super) struct Block<'a> {
    tags: &'a [u8],
    slots: &'a [[u8; 2]],
    entries: &'a [u8],
    /// The whole block, which ends with `entries`.
    bytes: &'a [u8],
}

impl<'a> Block<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let Some((&count, rest)) = bytes.split_first() else { return Self::default() };
        let (tags, rest) = rest.split_at(count.into());
        let (slots, entries) = rest.split_at(2 * tags.len());
        Self { tags, slots: slots.as_chunks().0, entries, bytes }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Stored<'a> {
        let (offset, width) = unpack(self.slots[index]);
        // Without a panic here, a search that reads only scores does not look for the member.
        let bytes = self.entries.get(offset + width..self.offset(index + 1)).unwrap_or_default();
        Stored { bytes, score: self.score(index) }
    }

    #[inline(always)]
    pub fn score(&self, index: usize) -> f64 {
        let (offset, width) = unpack(self.slots[index]);
        let head = &self.bytes[..self.bytes.len() - self.entries.len() + offset + width];
        // One load of the eight bytes that end with the score, unless the block is tiny.
        let Some(&word) = head.last_chunk() else {
            std::hint::cold_path();
            return packed::read_signed(&head[head.len() - width..]) as f64;
        };
        let whole = (i64::from_le_bytes(word) >> (64 - 8 * width)) as f64;
        if width == 8 { f64::from_le_bytes(word) } else { whole }
    }

    /// The indexes of the entries that carry `tag`.
    #[inline]
    pub fn tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<'a> {
        places_of(tag, self.bytes.get(1..).unwrap_or_default(), self.len())
    }

    #[inline(always)]
    pub fn find(&self, tag: u8, member: &[u8]) -> Option<usize> {
        self.tagged(tag).find(|&index| self.get(index).is(member))
    }

    /// How many entries satisfy `is_before`, which must hold for a prefix of them.
    #[inline]
    pub fn partition_point(&self, is_before: impl Fn(Stored) -> bool) -> usize {
        partition_point(self.len(), |index| is_before(self.get(index)))
    }

    /// As [`partition_point_near_ends`].
    #[inline]
    pub fn partition_point_near_ends(&self, is_before: impl Fn(Stored) -> bool) -> usize {
        partition_point_near_ends(self.len(), |index| is_before(self.get(index)))
    }

    /// Whether two entries have the same member.
    pub fn has_repeats(&self) -> bool {
        let mut seen = [false; 256];
        self.tags.iter().enumerate().any(|(index, &tag)| {
            std::mem::replace(&mut seen[usize::from(tag)], true)
                && self.find(tag, &self.get(index).member()) != Some(index)
        })
    }

    #[inline]
    fn offset(&self, index: usize) -> usize {
        self.slots.get(index).map_or(self.entries.len(), |&slot| unpack(slot).0)
    }
}

/// The first index below `len` for which `is_before` fails, or else `len`.
#[inline]
pub(super) fn partition_point(len: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut size) = (0, len + 1);
    while size > 1 {
        let half = size / 2;
        low = std::hint::select_unpredictable(is_before(low + half - 1), low + half, low);
        size -= half;
    }
    low
}

/// Like [`partition_point`], and quicker for a log or a queue, which changes at its ends.
#[inline]
pub(super) fn partition_point_near_ends(len: usize, is_before: impl Fn(usize) -> bool) -> usize {
    match len {
        _ if len == 0 || is_before(len - 1) => len,
        _ if !is_before(0) => 0,
        _ => 1 + partition_point(len - 2, |index| is_before(index + 1)),
    }
}

/// An entry ready to be written.
struct Encoded<'a> {
    score: u64,
    width: usize,
    member: Bare<'a>,
}

impl<'a> Encoded<'a> {
    /// The score becomes an integer of 1 to 7 bytes, or else stays a double. Negative zero
    /// becomes zero.
    #[inline(always)]
    fn new(Given { member, score }: Given<'a>, scratch: &'a mut Scratch) -> Self {
        let (whole, member) = (score as i64, member::encode(member, score, scratch));
        match packed::signed_width(whole) {
            width @ ..8 if whole as f64 == score => Self { score: whole as u64, width, member },
            _ => Self { score: score.to_bits(), width: 8, member },
        }
    }

    #[inline]
    fn size(&self) -> usize {
        self.width + self.member.size()
    }

    /// Fills `out`, which is exactly [`Self::size`] bytes long.
    #[inline]
    fn write(&self, out: &mut [u8]) {
        match out.first_chunk_mut() {
            Some(word) => *word = self.score.to_le_bytes(),
            None => packed::write_number(self.score, &mut out[..self.width]),
        }
        self.member.write(&mut out[self.width..]);
    }
}

/// Collects entries, given in order, into a new block.
#[derive(Default)]
pub(super) struct Writer {
    tags: ArrayVec<u8, PACKED_ENTRIES>,
    slots: ArrayVec<[u8; 2], PACKED_ENTRIES>,
    entries: Vec<u8>,
}

impl Writer {
    /// With room for `count` short entries.
    pub fn with_capacity(count: usize) -> Self {
        Self { entries: Vec::with_capacity(count * USUAL_ENTRY_BYTES), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    /// How many bytes the block has.
    #[inline]
    pub fn size(&self) -> usize {
        if self.len() == 0 { 0 } else { Layout(self.len()).entry(self.entries.len()) }
    }

    #[inline(always)]
    pub fn push(&mut self, tag: u8, entry: Given) {
        let (mut scratch, offset) = (Scratch::default(), self.entries.len());
        let entry = Encoded::new(entry, &mut scratch);
        self.tags.push(tag);
        self.slots.push(pack(offset, entry.width));
        packed::append_number(entry.score, entry.width, &mut self.entries);
        entry.member.append_to(&mut self.entries);
    }

    /// Returns the block, and starts another.
    pub fn take(&mut self) -> Vec<u8> {
        let count = (self.len() > 0).then_some(self.len() as u8);
        let block =
            [count.as_slice(), &self.tags, self.slots.as_flattened(), &self.entries].concat();
        self.tags.clear();
        self.slots.clear();
        self.entries.clear();
        block
    }
}

/// Puts one entry at `index`.
#[inline]
pub(super) fn insert(buffer: &mut impl Buffer, index: usize, tag: u8, entry: Given) {
    let mut scratch = Scratch::default();
    let entry = Encoded::new(entry, &mut scratch);
    let gap = open_gap(buffer, index, 1, entry.size());
    gap.tags[0] = tag;
    gap.slots[0] = pack(gap.offset, entry.width);
    entry.write(gap.entries);
}

/// Gives the member at `from` a score that `preceding` of the present entries come before. Only
/// the entries that it passes move, unless its size changes.
pub(super) fn rescore(buffer: &mut impl Buffer, from: usize, preceding: usize, entry: Given) {
    let mut scratch = Scratch::default();
    let entry = Encoded::new(entry, &mut scratch);
    let (block, size) = (Block::new(buffer.bytes()), entry.size());
    let (layout, len) = (Layout(block.len()), block.bytes.len());
    let (start, end, target) =
        (block.offset(from), block.offset(from + 1), block.offset(preceding));
    let new_len = len + size - (end - start);

    let bytes = buffer.resize_to(len.max(new_len));
    let (tags, rest) = bytes[1..].split_at_mut(layout.0);
    let (slots, entries) = rest.split_at_mut(2 * layout.0);
    let slots = slots.as_chunks_mut().0;
    if new_len != len {
        entries.copy_within(end..len - layout.entry(0), start + size);
        shift(&mut slots[from + 1..], new_len.wrapping_sub(len));
    }
    let (tag, mut to, mut offset) = (tags[from], from, start);
    if preceding > from + 1 {
        (to, offset) = (preceding - 1, target - (end - start));
        entries.copy_within(start + size..offset + size, start);
        tags.copy_within(from + 1..preceding, from);
        slots.copy_within(from + 1..preceding, from);
        shift(&mut slots[from..to], size.wrapping_neg());
    } else if preceding < from {
        (to, offset) = (preceding, target);
        entries.copy_within(offset..start, offset + size);
        tags.copy_within(to..from, to + 1);
        slots.copy_within(to..from, to + 1);
        shift(&mut slots[to + 1..=from], size);
    }
    (tags[to], slots[to]) = (tag, pack(offset, entry.width));
    entry.write(&mut entries[offset..][..size]);
    if new_len < len {
        buffer.resize_to(new_len);
    }
}

/// Puts a copy of `range` of another block at `index`.
pub(super) fn insert_from(
    buffer: &mut impl Buffer,
    index: usize,
    from: Block,
    range: Range<usize>,
) {
    let (start, end) = (from.offset(range.start), from.offset(range.end));
    let gap = open_gap(buffer, index, range.len(), end - start);
    gap.tags.copy_from_slice(&from.tags[range.clone()]);
    gap.slots.copy_from_slice(&from.slots[range]);
    shift(gap.slots, gap.offset.wrapping_sub(start));
    gap.entries.copy_from_slice(&from.entries[start..end]);
}

pub(super) fn remove(buffer: &mut impl Buffer, range: Range<usize>) {
    let block = Block::new(buffer.bytes());
    let (old, new) = (Layout(block.len()), Layout(block.len() - range.len()));
    if new.0 == 0 {
        buffer.resize_to(0);
        return;
    }
    let (start, end) = (block.offset(range.start), block.offset(range.end));
    let bytes = buffer.resize_to(buffer.bytes().len());
    let len = bytes.len() - DIRECTORY_BYTES * range.len() - (end - start);

    bytes[0] = new.0 as u8;
    bytes.copy_within(old.tag(range.end)..old.slot(range.start), new.tag(range.start));
    bytes.copy_within(old.slot(range.end)..old.entry(start), new.slot(range.start));
    bytes.copy_within(old.entry(end).., new.entry(start));
    let later = &mut bytes[new.slot(range.start)..new.entry(0)];
    shift(later.as_chunks_mut().0, start.wrapping_sub(end));
    buffer.resize_to(len);
}

/// Room for new entries, the first of which will start at `offset`.
struct Gap<'a> {
    tags: &'a mut [u8],
    slots: &'a mut [[u8; 2]],
    entries: &'a mut [u8],
    offset: usize,
}

#[inline]
fn open_gap(buffer: &mut impl Buffer, index: usize, count: usize, size: usize) -> Gap<'_> {
    let block = Block::new(buffer.bytes());
    let (old, new) = (Layout(block.len()), Layout(block.len() + count));
    let (offset, end) = (block.offset(index), block.entries.len());
    let bytes = buffer.resize_to(new.entry(end + size));
    let next = index + count;

    bytes.copy_within(old.entry(offset)..old.entry(end), new.entry(offset + size));
    bytes.copy_within(old.slot(index)..old.entry(offset), new.slot(next));
    bytes.copy_within(old.tag(index)..old.slot(index), new.tag(next));
    bytes[0] = new.0 as u8;

    let (tags, rest) = bytes[1..].split_at_mut(new.0);
    let (slots, entries) = rest.split_at_mut(2 * new.0);
    let (slots, later) = slots.as_chunks_mut().0.split_at_mut(next);
    shift(later, size);
    Gap {
        tags: &mut tags[index..next],
        slots: &mut slots[index..],
        entries: &mut entries[offset..][..size],
        offset,
    }
}

/// Byte positions in a block of this many entries.
#[derive(Clone, Copy)]
struct Layout(usize);

impl Layout {
    fn tag(self, index: usize) -> usize {
        1 + index
    }

    fn slot(self, index: usize) -> usize {
        1 + self.0 + 2 * index
    }

    fn entry(self, offset: usize) -> usize {
        1 + DIRECTORY_BYTES * self.0 + offset
    }
}

#[inline]
fn pack(offset: usize, width: usize) -> [u8; 2] {
    debug_assert!(offset < MAX_OFFSET);
    ((offset << WIDTH_BITS | (width - 1)) as u16).to_le_bytes()
}

#[inline]
fn unpack(slot: [u8; 2]) -> (usize, usize) {
    let slot = usize::from(u16::from_le_bytes(slot));
    (slot >> WIDTH_BITS, slot % (1 << WIDTH_BITS) + 1)
}

/// Adds `distance`, which wraps when negative, to each offset.
#[inline]
fn shift(slots: &mut [[u8; 2]], distance: usize) {
    let step = (distance as u16) << WIDTH_BITS;
    for slot in slots {
        *slot = u16::from_le_bytes(*slot).wrapping_add(step).to_le_bytes();
    }
}
