//! String values. Numbers stay text: it is as short as a machine word for any counter
//! below a hundred million, and GET never has to format one.

use crate::{Contents, Kind, Large, Record};

/// Longer strings get an allocation of their own, which can grow by doubling and is not
/// copied when the key or its deadline changes.
const MAX_PACKED_BYTES: usize = 8 << 10;

#[inline]
pub fn record(key: &[u8], value: &[u8], deadline: Option<u64>) -> Record {
    if value.len() <= MAX_PACKED_BYTES {
        return Record::packed(Kind::String, key, value, deadline);
    }
    let mut record = Record::large(key, Large::String(value.to_vec()));
    record.set_deadline(deadline);
    record
}

/// Like [`record`], but a long value is moved instead of copied.
pub fn record_from_vec(key: &[u8], mut value: Vec<u8>) -> Record {
    if value.len() <= MAX_PACKED_BYTES {
        return record(key, &value, None);
    }
    value.shrink_to_fit();
    Record::large(key, Large::String(value))
}

#[inline(always)]
pub fn read(record: &Record) -> &[u8] {
    match record.contents() {
        Contents::Packed(bytes) => bytes,
        Contents::Large(Large::String(bytes)) => bytes,
        Contents::Large(_) => unreachable!("the caller checked the kind"),
    }
}

/// Replaces the record's value, whatever its kind, keeping its allocation where possible.
#[inline]
pub fn set(record: &mut Record, value: &[u8]) {
    if value.len() <= MAX_PACKED_BYTES {
        record.set_packed(Kind::String, value);
    } else {
        record.set_large(Large::String(value.to_vec()));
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
        record.set_large(Large::String(padded));
    }
    let Some(Large::String(bytes)) = record.large_mut() else {
        unreachable!("the caller checked the kind")
    };
    if min_len > bytes.capacity() {
        bytes.reserve_exact(min_len - bytes.len() + bytes.len() / 4);
    }
    bytes.resize(bytes.len().max(min_len), 0);
    bytes
}
