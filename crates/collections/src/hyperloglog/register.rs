//! From an element to the register that it raises.

use super::REGISTERS;

/// How many bits of the hash are left once the register has been chosen.
pub const RANK_BITS: usize = 64 - REGISTERS.ilog2() as usize;

/// A register, and the least value that it has once some element is in the sketch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub(super) index: usize,
    pub(super) rank: u8,
}

impl Register {
    pub fn of(element: &[u8]) -> Self {
        let hash = murmur64a(element);
        let rest = (hash / REGISTERS as u64) | 1 << RANK_BITS;
        Self { index: hash as usize % REGISTERS, rank: rest.trailing_zeros() as u8 + 1 }
    }
}

/// Austin Appleby's MurmurHash64A, with the seed that the format fixes.
fn murmur64a(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xadc8_3b19;
    let multiply = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ word >> 47;

    let (words, rest) = bytes.as_chunks();
    let mut hash = words.iter().fold(SEED ^ multiply(bytes.len() as u64), |hash, &word| {
        multiply(hash ^ multiply(fold(multiply(u64::from_le_bytes(word)))))
    });
    if !rest.is_empty() {
        hash = multiply(hash ^ rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(multiply(fold(hash)))
}
