//! Strings seen as arrays of bits. Bit 0 is the highest bit of the first byte, and a string
//! reads as zeros past its end.

mod combine;
mod field;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use combine::Operator;
pub use field::{FieldType, Overflow};

use crate::prefetch;
use crate::vector::widest;

pub fn get(bytes: &[u8], offset: u64) -> bool {
    bytes.get((offset / 8) as usize).is_some_and(|byte| byte << (offset % 8) >= 0x80)
}

/// Sets a bit that lies within `bytes`.
pub fn set(bytes: &mut [u8], offset: u64, bit: bool) {
    let (byte, mask) = (&mut bytes[(offset / 8) as usize], 0x80 >> (offset % 8));
    *byte = if bit { *byte | mask } else { *byte & !mask };
}

/// Splits a range of bits into those before its whole bytes, those bytes, and the bits after.
fn split(bits: Range<u64>) -> (Range<u64>, Range<usize>, Range<u64>) {
    let (first, end) = (bits.start.div_ceil(8), bits.end / 8);
    if first > end {
        return (bits, 0..0, 0..0);
    }
    (bits.start..first * 8, first as usize..end as usize, end * 8..bits.end)
}

/// Counts the ones among `bits`, which lie within `bytes`.
pub fn count(bytes: &[u8], bits: Range<u64>) -> u64 {
    let (before, whole, after) = split(bits);
    before.chain(after).filter(|&offset| get(bytes, offset)).count() as u64
        + count_bytes(&bytes[whole])
}

fn count_bytes(bytes: &[u8]) -> u64 {
    const STRETCH_BYTES: usize = 512;
    // A wide load that straddles two cache lines costs double.
    let (head, aligned) = bytes.split_at(bytes.as_ptr().align_offset(64).min(bytes.len()));
    let (stretches, rest) = aligned.as_chunks::<STRETCH_BYTES>();
    widest(
        #[inline(always)]
        || {
            let mut total = count_words(head) + count_words(rest);
            for stretch in stretches {
                // The processor's own guesses stop at the end of each page.
                let ahead = stretch.as_ptr().wrapping_add(4 * STRETCH_BYTES);
                (0..STRETCH_BYTES / 64).for_each(|line| prefetch(ahead.wrapping_add(64 * line)));
                total += count_words(stretch);
            }
            total
        },
    )
}

#[inline(always)]
fn count_words(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let last = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let mut total = u64::from(last.count_ones());
    for &word in words {
        total += u64::from(u64::from_ne_bytes(word).count_ones());
    }
    total
}

/// The first of `bits`, which lie within `bytes`, that equals `bit`.
pub fn position(bytes: &[u8], bits: Range<u64>, bit: bool) -> Option<u64> {
    let (before, whole, after) = split(bits);
    let find = |mut bits: Range<u64>| bits.find(|&offset| get(bytes, offset) == bit);
    let find_in_whole = || {
        let index = whole.start + first_other(&bytes[whole], if bit { 0 } else { 0xff })?;
        find(index as u64 * 8..index as u64 * 8 + 8)
    };
    find(before).or_else(find_in_whole).or_else(|| find(after))
}

fn first_other(bytes: &[u8], filler: u8) -> Option<usize> {
    const STRIDE: usize = 128;
    let is_filler =
        |chunk: &&[u8; STRIDE]| chunk.iter().fold(0, |other, byte| other | byte ^ filler) == 0;
    let skipped = bytes.as_chunks().0.iter().take_while(is_filler).count() * STRIDE;
    Some(skipped + bytes[skipped..].iter().position(|&byte| byte != filler)?)
}
