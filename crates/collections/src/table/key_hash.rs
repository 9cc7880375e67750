//! The hash of a key. SCAN shows hash order to any client, so the function is keyed and
//! strong enough that seeing the order does not help to make collisions.

use std::sync::OnceLock;

static SECRET: OnceLock<[u64; 2]> = OnceLock::new();

/// The bits below these are free for choosing a stripe, and those above order a table.
const HINT_SHIFT: u32 = 14;
const HINT_MASK: u64 = 63 << HINT_SHIFT;

/// Tables order their elements by the high 44 bits, and never use the lowest fourteen. The six
/// between may carry a hint of how far from its home slot the element was last seen.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyHash(pub u64);

impl PartialEq for KeyHash {
    fn eq(&self, other: &Self) -> bool {
        (self.0 ^ other.0) & !HINT_MASK == 0
    }
}

impl Eq for KeyHash {}

impl KeyHash {
    /// Chooses the process's secret. It has no effect once any key has been hashed, which
    /// fixes a secret of zeros so that tests repeat.
    pub fn seed(secret: [u8; 16]) {
        let secret = u128::from_le_bytes(secret);
        SECRET.get_or_init(|| [secret as u64, (secret >> 64) as u64]);
    }

    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self(sip_hash_1_3(*SECRET.get_or_init(|| [0; 2]), key) & !HINT_MASK)
    }

    #[inline]
    pub(super) fn hint(self) -> Option<usize> {
        (((self.0 & HINT_MASK) >> HINT_SHIFT) as usize).checked_sub(1)
    }

    #[inline]
    pub(super) fn set_hint(&mut self, distance: usize) {
        self.0 = self.0 & !HINT_MASK | (distance as u64 + 1) << HINT_SHIFT & HINT_MASK;
    }
}

/// The libraries' hashers are built to be fed in pieces, which makes a short key cost half as
/// much again. A test holds this one to theirs.
#[inline]
fn sip_hash_1_3([k0, k1]: [u64; 2], bytes: &[u8]) -> u64 {
    let round = |[a, b, c, d]: [u64; 4]| {
        let (a, c) = (a.wrapping_add(b), c.wrapping_add(d));
        let (b, d) = (b.rotate_left(13) ^ a, d.rotate_left(16) ^ c);
        let (c, a) = (c.wrapping_add(b), a.rotate_left(32).wrapping_add(d));
        [a, b.rotate_left(17) ^ c, c.rotate_left(32), d.rotate_left(21) ^ a]
    };
    let absorb = |[a, b, c, d]: [u64; 4], word: u64| {
        let [a, b, c, d] = round([a, b, c, d ^ word]);
        [a ^ word, b, c, d]
    };
    let word = |text: &[u8; 8]| u64::from_be_bytes(*text);
    let [a, b, c, d] = [word(b"somepseu"), word(b"dorandom"), word(b"lygenera"), word(b"tedbytes")];
    let (words, tail) = bytes.as_chunks();
    let state = words.iter().fold([a ^ k0, b ^ k1, c ^ k0, d ^ k1], |state, word| {
        absorb(state, u64::from_le_bytes(*word))
    });
    let tail = match bytes.last_chunk() {
        Some(last) => u64::from_le_bytes(*last) >> 8 >> (56 - 8 * tail.len()),
        None => tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let [a, b, c, d] = absorb(state, tail | (bytes.len() as u64) << 56);
    let [a, b, c, d] = round(round(round([a, b, c ^ 0xff, d])));
    a ^ b ^ c ^ d
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_siphasher_crate() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..300 {
            let (bytes, k0, k1) =
                ((0..len).map(|_| rng.u8(..)).collect::<Vec<_>>(), rng.u64(..), rng.u64(..));
            let expected = siphasher::sip::SipHasher13::new_with_keys(k0, k1).hash(&bytes);
            assert_eq!(super::sip_hash_1_3([k0, k1], &bytes), expected, "{len} bytes");
        }
    }
}
