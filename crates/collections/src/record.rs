//! A key with its value, in one allocation.
//!
//! ```text
//! flags:1  stamp:2  key length:1 or 5  key  deadline:0, 5, 8 or 16  payload
//! ```
//!
//! A deadline of 16 bytes includes the time at which a cached value turns stale.
//!
//! The payload is a string or a packed collection, or else a pointer to a [`Large`] value.
//! Large values are shared between clones and copied on the first write, so a snapshot
//! can take one without holding a lock while it is written out.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{self, Ordering};
use std::{fmt, ptr};

use crate::table::{Element, NEVER};
use crate::{Blob, Large};

const KIND_MASK: u8 = 0b111;
const BOXED: u8 = 1 << 3;
const NEAR_DEADLINE: u8 = 1 << 4;
const FAR_DEADLINE: u8 = 1 << 5;
const STALE_AND_DEADLINE: u8 = NEAR_DEADLINE | FAR_DEADLINE;
const MARK: u8 = 1 << 6;
/// In place of a one-byte key length: the length follows as a `u32`.
const LONG_KEY: u8 = u8::MAX;
/// Deadlines in the 34 years from the start of 2020 take five bytes.
const NEAR_EPOCH_MS: u64 = 1_577_836_800_000;

/// The type of a value, as TYPE reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    String,
    List,
    Set,
    ZSet,
    Hash,
    Stream,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::String, Self::List, Self::Set, Self::ZSet, Self::Hash, Self::Stream];

    pub fn name(self) -> &'static str {
        ["string", "list", "set", "zset", "hash", "stream"][self as usize]
    }
}

/// Where a record's value is.
#[derive(Clone, Copy)]
pub enum Contents<'a> {
    /// In the record. No bytes at all are an empty value, whatever the kind.
    Packed(&'a [u8]),
    Large(&'a Large),
}

/// A key, its deadline and its value.
pub struct Record(Blob);

/// The flag and bytes that stand for a deadline, and how many of the bytes count.
#[inline]
fn encode_deadline(deadline: Option<u64>) -> (u8, [u8; 8], usize) {
    match deadline.map(|far| (far, far.wrapping_sub(NEAR_EPOCH_MS))) {
        None => (0, [0; 8], 0),
        Some((_, near)) if near < 1 << 40 => (NEAR_DEADLINE, near.to_le_bytes(), 5),
        Some((far, _)) => (FAR_DEADLINE, far.to_le_bytes(), 8),
    }
}

impl Record {
    /// A record whose value is packed into it. Deadlines are Unix times in milliseconds.
    #[inline]
    pub fn packed(kind: Kind, key: &[u8], payload: &[u8], deadline: Option<u64>) -> Self {
        let (flag, deadline, deadline_bytes) = encode_deadline(deadline);
        let (flags, deadline) = (kind as u8 | flag, &deadline[..deadline_bytes]);
        Self(match u8::try_from(key.len()) {
            Ok(len) if len != LONG_KEY => {
                Blob::concat([&[flags, 0, 0, len], key, deadline, payload])
            }
            _ => {
                let len = (key.len() as u32).to_le_bytes();
                Blob::concat([&[flags, 0, 0, LONG_KEY], &len, key, deadline, payload])
            }
        })
    }

    /// A record of an empty value, for a write view to fill.
    pub fn empty(kind: Kind, key: &[u8]) -> Self {
        match kind {
            Kind::Stream => Self::large(key, Large::Stream(Default::default())),
            _ => Self::packed(kind, key, &[], None),
        }
    }

    /// A record that points at `value`.
    pub fn large(key: &[u8], value: Large) -> Self {
        let mut record = Self::packed(value.kind(), key, &[0; size_of::<usize>()], None);
        record.set_large(value);
        record
    }

    /// Bytes at a place that the header gives. A check would make every lookup read the record's length again.
    ///
    /// # Safety
    /// The header says that the record has them, or they are the header.
    #[inline(always)]
    unsafe fn front<const N: usize>(&self, start: usize) -> [u8; N] {
        // SAFETY: the caller's promise. No method leaves a record shorter than its header says.
        unsafe { *self.0.get_unchecked(start..start + N).as_array().unwrap_unchecked() }
    }

    #[inline(always)]
    fn header(&self) -> [u8; 4] {
        // SAFETY: this is the header.
        unsafe { self.front(0) }
    }

    #[inline(always)]
    fn flags(&self) -> u8 {
        self.header()[0]
    }

    #[inline(always)]
    fn key_range(&self) -> Range<usize> {
        if self.header()[3] != LONG_KEY {
            return 4..4 + usize::from(self.header()[3]);
        }
        std::hint::cold_path();
        // SAFETY: the header says that the length follows.
        8..8 + u32::from_le_bytes(unsafe { self.front(4) }) as usize
    }

    #[inline(always)]
    fn payload_start(&self) -> usize {
        const DEADLINE_BYTES: [u8; 4] = [0, 5, 8, 16];
        self.key_range().end + usize::from(DEADLINE_BYTES[usize::from(self.flags() >> 4 & 3)])
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        match self.flags() & KIND_MASK {
            0 => Kind::String,
            1 => Kind::List,
            2 => Kind::Set,
            3 => Kind::ZSet,
            4 => Kind::Hash,
            _ => Kind::Stream,
        }
    }

    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        // SAFETY: as in `front`.
        unsafe { self.0.get_unchecked(self.key_range()) }
    }

    #[inline(always)]
    pub fn deadline(&self) -> Option<u64> {
        if self.flags() & (NEAR_DEADLINE | FAR_DEADLINE) == 0 {
            return None;
        }
        let start = self.key_range().end;
        if self.flags() & FAR_DEADLINE != 0 {
            // SAFETY: the flag says that eight bytes follow the key.
            return Some(u64::from_le_bytes(unsafe { self.front(start) }));
        }
        // SAFETY: the other flag says that five do.
        let [a, b, c, d, e] = unsafe { self.front(start) };
        Some(u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]) + NEAR_EPOCH_MS)
    }

    #[inline]
    pub fn set_deadline(&mut self, deadline: Option<u64>) {
        let (flag, bytes, len) = encode_deadline(deadline);
        let range = self.key_range().end..self.payload_start();
        match self.0.reshape(range, len) {
            near @ [_, _, _, _, _] => near.copy_from_slice(&bytes[..5]),
            other => other.copy_from_slice(&bytes[..len]),
        }
        self.0[0] = self.flags() & !(NEAR_DEADLINE | FAR_DEADLINE) | flag;
    }

    /// When a cached value turns stale. Any change of the deadline removes this.
    #[inline]
    pub fn stale_at(&self) -> Option<u64> {
        if self.flags() & STALE_AND_DEADLINE != STALE_AND_DEADLINE {
            return None;
        }
        self.0[self.key_range().end + 8..].first_chunk().map(|at| u64::from_le_bytes(*at))
    }

    /// Has no effect on a record without a deadline.
    pub fn set_stale_at(&mut self, at: u64) {
        let Some(deadline) = self.deadline() else { return };
        let range = self.key_range().end..self.payload_start();
        self.0.splice(range, [deadline, at].map(u64::to_le_bytes).as_flattened());
        self.0[0] |= STALE_AND_DEADLINE;
    }

    /// No part of this record expires before this time: neither the key nor a hash field.
    #[inline(always)]
    pub fn due(&self) -> u64 {
        let key = self.deadline().unwrap_or(NEVER);
        if self.kind() == Kind::Hash { key.min(crate::hash::due(self)) } else { key }
    }

    /// Sixteen bits that eviction uses to remember how the key is used.
    #[inline(always)]
    pub fn stamp(&self) -> u16 {
        u16::from_le_bytes([self.header()[1], self.header()[2]])
    }

    #[inline]
    pub fn set_stamp(&mut self, stamp: u16) {
        // SAFETY: every record has a header.
        unsafe { self.0.get_unchecked_mut(1..3) }.copy_from_slice(&stamp.to_le_bytes());
    }

    /// One bit that snapshots use to tell the records they still need.
    #[inline(always)]
    pub fn mark(&self) -> bool {
        self.flags() & MARK != 0
    }

    #[inline]
    pub fn set_mark(&mut self, mark: bool) {
        self.0[0] = self.flags() & !MARK | if mark { MARK } else { 0 };
    }

    /// The pointer in the payload, which owns one count of an `Arc`.
    #[inline(always)]
    fn pointer(&self) -> Option<*const Large> {
        // SAFETY: the flag says that the payload is a pointer.
        let address = || unsafe { self.front(self.payload_start()) };
        (self.flags() & BOXED != 0)
            .then(|| ptr::with_exposed_provenance(usize::from_ne_bytes(address())))
    }

    #[inline]
    fn write_pointer(&mut self, pointer: *const Large) {
        let address = pointer.expose_provenance().to_ne_bytes();
        *self.0.last_chunk_mut().expect("the payload has room") = address;
    }

    /// Gives up the large value, leaving the payload meaningless.
    #[inline(always)]
    fn take_large(&mut self) -> Option<Arc<Large>> {
        let pointer = self.pointer()?;
        self.0[0] &= !BOXED;
        // SAFETY: the record owned this count, and has just stopped claiming it.
        Some(unsafe { Arc::from_raw(pointer) })
    }

    #[inline(always)]
    pub fn contents(&self) -> Contents<'_> {
        match self.pointer() {
            // SAFETY: the record keeps the value alive, and changes it only through `&mut`.
            Some(pointer) => Contents::Large(unsafe { &*pointer }),
            // SAFETY: as in `front`.
            None => Contents::Packed(unsafe { self.0.get_unchecked(self.payload_start()..) }),
        }
    }

    /// The large value, if that is what the record has, no longer shared with any clone.
    #[inline]
    pub fn large_mut(&mut self) -> Option<&mut Large> {
        // SAFETY: the count stays the record's, as this `Arc` is never dropped.
        let mut shared = ManuallyDrop::new(unsafe { Arc::from_raw(self.pointer()?) });
        // `make_mut` alone would take a locked instruction, for weak pointers that never exist.
        if Arc::strong_count(&shared) > 1 {
            Arc::make_mut(&mut shared);
            self.write_pointer(Arc::as_ptr(&shared));
        }
        atomic::fence(Ordering::Acquire);
        // SAFETY: this record is the only owner and is borrowed exclusively, so no other can
        // appear. The fence puts the reads of owners that have let go before this.
        Some(unsafe { &mut *Arc::as_ptr(&shared).cast_mut() })
    }

    /// Whether a clone still has this large value, so that a write would have to copy it.
    pub fn is_shared(&self) -> bool {
        // SAFETY: the count stays the record's, as this `Arc` is never dropped.
        let borrow = |pointer| ManuallyDrop::new(unsafe { Arc::from_raw(pointer) });
        self.pointer().is_some_and(|pointer| Arc::strong_count(&borrow(pointer)) > 1)
    }

    /// Replaces the value with a large one.
    pub fn set_large(&mut self, value: Large) {
        self.set_packed(value.kind(), &[0; size_of::<usize>()]);
        self.write_pointer(Arc::into_raw(Arc::new(value)));
        self.0[0] |= BOXED;
    }

    /// Replaces the value with a packed one.
    #[inline(always)]
    pub fn set_packed(&mut self, kind: Kind, payload: &[u8]) {
        drop(self.take_large());
        self.0[0] = self.flags() & !KIND_MASK | kind as u8;
        let range = self.payload_start()..self.0.len();
        self.0.splice(range, payload);
    }

    /// Makes `range` of the packed value hold `size` bytes, and returns them. Those that
    /// fit keep their values, and new ones are zero.
    #[inline]
    pub fn reshape(&mut self, range: Range<usize>, size: usize) -> &mut [u8] {
        assert!(self.flags() & BOXED == 0, "the value is packed");
        let start = self.payload_start();
        self.0.reshape(start.strict_add(range.start)..start.strict_add(range.end), size)
    }

    /// Replaces `range` of the packed value with `bytes`.
    #[inline]
    pub fn splice(&mut self, range: Range<usize>, bytes: &[u8]) {
        self.reshape(range, bytes.len()).copy_from_slice(bytes);
    }

    /// The same value, deadline and stamp under another key.
    pub fn renamed(mut self, key: &[u8]) -> Self {
        let payload = &self.0[self.payload_start()..];
        let mut renamed = Self::packed(self.kind(), key, payload, self.deadline());
        if let Some(at) = self.stale_at() {
            renamed.set_stale_at(at);
        }
        renamed.0[..3].copy_from_slice(&self.0[..3]);
        self.0[0] &= !BOXED;
        renamed
    }

    /// Becomes `other`, which has the same key, and returns what it was.
    #[inline]
    pub fn replace(&mut self, mut other: Self) -> Self {
        other.0.set_tag(self.0.tag());
        std::mem::replace(self, other)
    }

    /// Whether this is a collection that has lost its last element, and so its key.
    #[inline(always)]
    pub fn is_drained(&self) -> bool {
        !matches!(self.kind(), Kind::String | Kind::Stream)
            && match self.contents() {
                Contents::Packed(payload) => payload.is_empty(),
                Contents::Large(value) => value.elements() == 0,
            }
    }

    /// The memory that the key and its value take from the allocator.
    pub fn memory_bytes(&self) -> usize {
        self.sampled_bytes(usize::MAX)
    }

    /// Like [`memory_bytes`](Self::memory_bytes), reading at most `samples` members or fields.
    pub fn sampled_bytes(&self, samples: usize) -> usize {
        self.0.memory_bytes()
            + match self.contents() {
                Contents::Packed(_) => 0,
                Contents::Large(value) => size_of::<Large>() + value.memory_bytes(samples),
            }
    }

    /// Moves the record, though not a large value, if that helps to empty a page.
    pub fn compact(&mut self) -> bool {
        self.0.compact()
    }
}

impl Element for Record {
    #[inline(always)]
    fn key(&self) -> &[u8] {
        self.key()
    }

    #[inline]
    fn blob(&self) -> &Blob {
        &self.0
    }

    #[inline]
    fn set_tag(&mut self, tag: u16) {
        self.0.set_tag(tag);
    }
}

impl Clone for Record {
    fn clone(&self) -> Self {
        if let Some(pointer) = self.pointer() {
            // SAFETY: this record holds a count, and the copy of its bytes takes the new one.
            unsafe { Arc::increment_strong_count(pointer) };
        }
        Self(self.0.clone())
    }
}

impl Drop for Record {
    #[inline]
    fn drop(&mut self) {
        drop(self.take_large());
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} \"{}\"", self.kind().name(), self.key().escape_ascii())
    }
}

/// Sharing a record shares its large value.
const _: fn() = || {
    fn shareable<T: Send + Sync>() {}
    shareable::<Large>();
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::string;

    #[test]
    fn parts_survive_changes_to_one_another() {
        let deadlines = [None, Some(0), Some(NEAR_EPOCH_MS + 5), Some(u64::MAX >> 1), None];
        for key_len in [0, 10, 254, 255, 70_000] {
            for value_len in [0, 16, 300, 100_000] {
                let (key, value) = (vec![b'k'; key_len], vec![b'v'; value_len]);
                let mut record = string::record(b"old", &value, None);
                record.set_stamp(0x1234);
                record.set_mark(true);
                let mut record = record.renamed(&key);
                for deadline in deadlines {
                    record.set_deadline(deadline);
                    assert_eq!((record.key(), string::read(&record)), (&*key, &*value));
                    assert_eq!(record.deadline(), deadline);
                    assert_eq!((record.stamp(), record.mark()), (0x1234, true));
                }
            }
        }
    }

    #[test]
    fn a_clone_does_not_see_later_writes() {
        let mut record = string::record(b"k", &[1; 100_000], None);
        let before = record.clone();
        string::write(&mut record, 0)[0] = 2;
        assert_eq!((string::read(&before)[0], string::read(&record)[0]), (1, 2));
    }
}
