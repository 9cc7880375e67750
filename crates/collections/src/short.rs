//! Copies, comparisons and hashes of byte strings that are mostly short.
//!
//! For a length that it cannot foresee the compiler calls the C library, which costs more than
//! the work itself and spills the caller's registers. Two overlapping words do it in place.

#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::ptr;

/// # Safety
/// `out` has room for `bytes`, and does not overlap them.
#[inline(always)]
unsafe fn write(out: *mut u8, bytes: &[u8]) {
    let (from, len) = (bytes.as_ptr(), bytes.len());
    // SAFETY: the caller's promise, and no word is longer than the bytes.
    unsafe {
        let ends = |word: usize| {
            ptr::copy_nonoverlapping(from, out, word);
            ptr::copy_nonoverlapping(from.add(len - word), out.add(len - word), word);
        };
        match len {
            16..=32 => ends(16),
            8..16 => ends(8),
            4..8 => ends(4),
            0 => {}
            _ => ptr::copy_nonoverlapping(from, out, len),
        }
    }
}

/// Fills `out` with `bytes`, which is as long.
#[inline(always)]
pub(crate) fn copy(out: &mut [u8], bytes: &[u8]) {
    assert!(out.len() == bytes.len());
    // SAFETY: `out` is long enough, and is borrowed exclusively.
    unsafe { write(out.as_mut_ptr(), bytes) }
}

/// Adds `head`, cut to `head_len` bytes, and then `bytes` to the end of `out`.
#[inline(always)]
pub fn append<const N: usize>(out: &mut Vec<u8>, head: [u8; N], head_len: usize, bytes: &[u8]) {
    assert!(head_len <= N);
    let len = out.len();
    if out.capacity() - len < N + bytes.len() {
        std::hint::cold_path();
        out.reserve(N + bytes.len());
    }
    // SAFETY: the reservation covers the whole head, and the bytes after any part of it. All up
    // to the new length are then written.
    unsafe {
        let end = out.as_mut_ptr().add(len);
        end.cast::<[u8; N]>().write(head);
        write(end.add(head_len), bytes);
        out.set_len(len + head_len + bytes.len());
    }
}

/// Orders two strings as slices are ordered.
#[inline(always)]
pub(crate) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let common @ 8..=16 = a.len().min(b.len()) else { return a.cmp(b) };
    let word = |word: Option<&[u8; 8]>| u64::from_be_bytes(*word.expect("there are eight bytes"));
    let words = |text: &[u8]| {
        u128::from(word(text.first_chunk())) << 64 | u128::from(word(text[..common].last_chunk()))
    };
    words(a).cmp(&words(b)).then(a.len().cmp(&b.len()))
}

/// A hash without a secret, for where a collision costs no more than a short search.
#[inline(always)]
pub(crate) fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_appended_whole() {
        let bytes = Vec::from_iter(1..=70);
        let (mut out, mut model) = (Vec::new(), Vec::new());
        for (len, head_len) in (0..=bytes.len()).flat_map(|len| (0..=3).map(move |n| (len, n))) {
            append(&mut out, *b"abc", head_len, &bytes[..len]);
            model.extend([&b"abc"[..head_len], &bytes[..len]].concat());
            out.shrink_to_fit();
        }
        assert_eq!(out, model);
    }

    #[test]
    fn strings_are_ordered_as_slices_are() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = || Vec::from_iter((0..rng.usize(..20)).map(|_| 0x7f + rng.u8(..20) / 19));
        for (a, b) in std::iter::repeat_with(|| (text(), text())).take(20_000) {
            assert_eq!(compare(&a, &b), a.cmp(&b));
        }
    }
}
