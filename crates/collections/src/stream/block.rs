//! A run of consecutive entries.
//!
//! Headers and payload are kept apart, so that finding, deleting and trimming entries never
//! expands a compressed payload. A header is usually one or two bytes: a varint of the
//! milliseconds since the previous entry and three flags, then whichever of the sequence number
//! and the payload length cannot be guessed. The payload opens with the first entry's names,
//! which later entries leave out if theirs are the same.

use mooli_heap::{allocation_size, should_move};

use super::StreamId;
use super::node::Node;
use super::payload::Payload;
use super::value::{Scratch, put_name, put_value, put_varint, take_name, take_value, take_varint};

pub const MAX_ENTRIES: usize = u128::BITS as usize;
const MAX_PAYLOAD_BYTES: usize = 8 * 1024;

const HAS_SEQ: u64 = 1;
const HAS_LENGTH: u64 = 2;
const HAS_NAMES: u64 = 4;
const FLAG_BITS: u32 = 3;

#[derive(Clone, Debug)]
pub struct Block {
    /// The first and last IDs ever appended, whether or not they are still live.
    pub base: StreamId,
    pub last: StreamId,
    /// The node as it was after this block's last entry.
    pub node: Node,
    pub payload: Payload,
    headers: Vec<u8>,
    /// One bit for each entry that has not been deleted.
    live: [u64; 2],
    names_length: u32,
}

/// A place between two entries of a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub previous_id: StreamId,
    previous_length: u32,
    pub ordinal: u32,
    header_offset: u32,
    payload_offset: u32,
}

/// Where an entry is within its block.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub id: StreamId,
    pub ordinal: u32,
    payload_offset: u32,
    own_names: bool,
}

impl Block {
    pub fn new<T: AsRef<[u8]>>(base: StreamId, node: Node, pairs: &[[T; 2]]) -> Self {
        let mut payload = Payload::default();
        put_varint(&mut payload.stored, pairs.len() as u64);
        pairs.iter().for_each(|[name, _]| put_name(&mut payload.stored, name.as_ref()));
        let names_length = payload.stored.len() as u32;
        Self { base, last: base, node, payload, headers: Vec::new(), live: [0; 2], names_length }
    }

    pub fn start(&self) -> Cursor {
        Cursor { previous_id: self.base, payload_offset: self.names_length, ..Cursor::default() }
    }

    /// Whether `id` can follow `end`, the place after the last entry.
    pub fn accepts(&self, end: &Cursor, id: StreamId) -> bool {
        (end.ordinal as usize) < MAX_ENTRIES
            && self.payload.stored.len() < MAX_PAYLOAD_BYTES
            && !self.payload.is_compressed()
            && id > self.last
            && (id.ms - self.last.ms).leading_zeros() >= FLAG_BITS
    }

    /// Appends an entry at `end` and moves that past it.
    pub fn push<T: AsRef<[u8]>>(&mut self, end: &mut Cursor, id: StreamId, pairs: &[[T; 2]]) {
        let own_names = !self.shares_names(pairs);
        let payload = &mut self.payload.stored;
        if own_names {
            put_varint(payload, pairs.len() as u64);
        }
        for [name, value] in pairs {
            if own_names {
                put_name(payload, name.as_ref());
            }
            put_value(payload, value.as_ref());
        }
        let length = payload.len() as u32 - end.payload_offset;

        let elapsed = id.ms - end.previous_id.ms;
        let has_seq = id.seq != guess_seq(end.previous_id, elapsed);
        let has_length = length != end.previous_length;
        let flags = u64::from(has_seq) * HAS_SEQ
            + u64::from(has_length) * HAS_LENGTH
            + u64::from(own_names) * HAS_NAMES;
        put_varint(&mut self.headers, elapsed << FLAG_BITS | flags);
        if has_seq {
            put_varint(&mut self.headers, id.seq);
        }
        if has_length {
            put_varint(&mut self.headers, length.into());
        }

        self.live[end.ordinal as usize / 64] |= 1 << (end.ordinal % 64);
        self.last = id;
        self.node.add(self.base, id, pairs, own_names);
        end.pass(id, length, self.headers.len());
    }

    fn shares_names<T: AsRef<[u8]>>(&self, pairs: &[[T; 2]]) -> bool {
        let mut names = self.payload.stored.as_slice();
        take_varint(&mut names) == pairs.len() as u64
            && pairs.iter().all(|[name, _]| take_name(&mut names) == name.as_ref())
    }

    /// Moves `cursor` past the next entry, live or not.
    #[inline]
    pub fn step(&self, cursor: &mut Cursor) -> Option<Slot> {
        let mut headers = &self.headers[cursor.header_offset as usize..];
        if headers.is_empty() {
            return None;
        }
        let head = take_varint(&mut headers);
        let elapsed = head >> FLAG_BITS;
        let seq = match head & HAS_SEQ {
            0 => guess_seq(cursor.previous_id, elapsed),
            _ => take_varint(&mut headers),
        };
        let length = match head & HAS_LENGTH {
            0 => cursor.previous_length,
            _ => take_varint(&mut headers) as u32,
        };
        let slot = Slot {
            id: StreamId::new(cursor.previous_id.ms + elapsed, seq),
            ordinal: cursor.ordinal,
            payload_offset: cursor.payload_offset,
            own_names: head & HAS_NAMES != 0,
        };
        cursor.pass(slot.id, length, self.headers.len() - headers.len());
        Some(slot)
    }

    /// The live entries from `cursor` on.
    #[inline]
    pub fn slots(&self, mut cursor: Cursor) -> impl Iterator<Item = Slot> {
        std::iter::from_fn(move || self.step(&mut cursor)).filter(|slot| self.is_live(slot.ordinal))
    }

    #[inline]
    pub fn is_live(&self, ordinal: u32) -> bool {
        self.live[ordinal as usize / 64] >> (ordinal % 64) & 1 == 1
    }

    pub fn delete(&mut self, ordinal: u32) {
        self.live[ordinal as usize / 64] &= !(1 << (ordinal % 64));
    }

    pub fn live_count(&self) -> u64 {
        (self.live[0].count_ones() + self.live[1].count_ones()).into()
    }

    /// Gives back the room kept for appending.
    pub fn seal(&mut self) {
        self.headers.shrink_to_fit();
        self.payload.stored.shrink_to_fit();
    }

    /// Makes room for as much as `like` holds, since neighbouring blocks are much the same size.
    pub fn reserve_like(&mut self, like: &Self) {
        self.headers.reserve_exact(like.headers.len());
        self.payload.stored.reserve_exact(like.payload.stored.len().min(MAX_PAYLOAD_BYTES));
    }

    pub fn memory_bytes(&self) -> usize {
        [size_of::<Self>(), self.headers.capacity(), self.payload.stored.capacity()]
            .map(allocation_size)
            .iter()
            .sum()
    }

    /// Whether any of the block's allocations keeps a sparse page in use.
    pub fn should_move(&self) -> bool {
        should_move(self) || should_move(&*self.headers) || should_move(&*self.payload.stored)
    }
}

impl Cursor {
    #[inline]
    fn pass(&mut self, id: StreamId, length: u32, header_offset: usize) {
        self.previous_id = id;
        self.previous_length = length;
        self.ordinal += 1;
        self.header_offset = header_offset as u32;
        self.payload_offset += length;
    }
}

#[inline]
fn guess_seq(previous: StreamId, elapsed: u64) -> u64 {
    if elapsed == 0 { previous.seq.wrapping_add(1) } else { 0 }
}

/// An entry, borrowed from its block.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub id: StreamId,
    pair_count: usize,
    shared_names: Option<&'a [u8]>,
    body: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub(super) fn new(slot: Slot, payload: &'a [u8]) -> Self {
        let mut body = &payload[slot.payload_offset as usize..];
        let mut names = payload;
        let pair_count = take_varint(if slot.own_names { &mut body } else { &mut names }) as usize;
        Self { id: slot.id, pair_count, shared_names: (!slot.own_names).then_some(names), body }
    }

    pub fn pair_count(&self) -> usize {
        self.pair_count
    }

    /// Visits each name and its value, in the order they were given.
    #[inline]
    pub fn for_each(mut self, mut visit: impl FnMut(&'a [u8], &[u8])) {
        let mut scratch = Scratch::new();
        for _ in 0..self.pair_count {
            let name = take_name(self.shared_names.as_mut().unwrap_or(&mut self.body));
            visit(name, take_value(&mut self.body, &mut scratch));
        }
    }
}
