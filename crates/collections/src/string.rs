//! String values. Numbers stay text: it is as short as a machine word for any counter
//! below a hundred million, and GET never has to format one.

use std::ops::Range;
use std::sync::Arc;

use crate::{Contents, Kind, Large, Record};

/// Longer strings get an allocation of their own, which can grow by doubling and is not
/// copied when the key or its deadline changes.
const MAX_PACKED_BYTES: usize = 8 << 10;

/// A long string. Its buffer is shared with the replies that are still sending it, and may be
/// the one that its request was read into.
#[derive(Clone)]
pub struct LargeString {
    pub buffer: Arc<Vec<u8>>,
    pub range: Range<usize>,
}

impl LargeString {
    /// `value` where it is, if it lies in `buffer` and nearly fills it.
    pub fn within(buffer: &Arc<Vec<u8>>, value: &[u8]) -> Option<Self> {
        let start = buffer.element_offset(value.first()?)?;
        let spare = buffer.capacity() - value.len();
        (value.len() > MAX_PACKED_BYTES && spare <= value.len() / 64)
            .then(|| Self { buffer: buffer.clone(), range: start..start + value.len() })
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    /// See [`write`].
    fn write(&mut self, min_len: usize) -> &mut [u8] {
        let len = self.range.len();
        let roomy = if min_len > len { min_len + len / 4 } else { len };
        if len < self.buffer.len() || Arc::strong_count(&self.buffer) > 1 {
            let mut copy = Vec::with_capacity(roomy);
            copy.extend_from_slice(self.bytes());
            *self = copy.into();
        }
        let bytes = Arc::make_mut(&mut self.buffer);
        if min_len > bytes.capacity() {
            bytes.reserve_exact(roomy - len);
        }
        bytes.resize(bytes.len().max(min_len), 0);
        self.range.end = bytes.len();
        bytes
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        mooli_heap::allocation_size(self.buffer.capacity())
    }

    pub(crate) fn compact(&mut self) {
        if self.range.len() == self.buffer.capacity() && mooli_heap::should_move(self.bytes()) {
            *self = self.bytes().to_vec().into();
        }
    }
}

impl From<Vec<u8>> for LargeString {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), buffer: Arc::new(bytes) }
    }
}

#[inline]
pub fn record(key: &[u8], value: &[u8], deadline: Option<u64>) -> Record {
    if value.len() <= MAX_PACKED_BYTES {
        return Record::packed(Kind::String, key, value, deadline);
    }
    let mut record = Record::large(key, Large::String(value.to_vec().into()));
    record.set_deadline(deadline);
    record
}

/// Like [`record`], but a long value is moved instead of copied.
pub fn record_from_vec(key: &[u8], mut value: Vec<u8>) -> Record {
    if value.len() <= MAX_PACKED_BYTES {
        return record(key, &value, None);
    }
    value.shrink_to_fit();
    Record::large(key, Large::String(value.into()))
}

#[inline(always)]
pub fn read(record: &Record) -> &[u8] {
    match record.contents() {
        Contents::Packed(bytes) => bytes,
        Contents::Large(Large::String(string)) => string.bytes(),
        Contents::Large(_) => unreachable!("the caller checked the kind"),
    }
}

/// The string, if it is long enough to have an allocation that a reply can borrow.
#[inline(always)]
pub fn shared(record: &Record) -> Option<&LargeString> {
    match record.contents() {
        Contents::Large(Large::String(string)) => Some(string),
        _ => None,
    }
}

/// Replaces the record's value, whatever its kind, keeping its allocation where possible.
#[inline]
pub fn set(record: &mut Record, value: &[u8]) {
    if value.len() <= MAX_PACKED_BYTES {
        record.set_packed(Kind::String, value);
    } else {
        record.set_large(Large::String(value.to_vec().into()));
    }
}

/// The whole string for changing in place, first padded with zeros to `min_len` bytes.
pub fn write(record: &mut Record, min_len: usize) -> &mut [u8] {
    if let Contents::Packed(bytes) = record.contents() {
        let len = bytes.len();
        if min_len <= MAX_PACKED_BYTES {
            return record.reshape(0..len, len.max(min_len));
        }
        let mut padded = vec![0; min_len.max(len)];
        padded[..len].copy_from_slice(bytes);
        record.set_large(Large::String(padded.into()));
    }
    match record.large_mut() {
        Some(Large::String(string)) => string.write(min_len),
        _ => unreachable!("the caller checked the kind"),
    }
}
