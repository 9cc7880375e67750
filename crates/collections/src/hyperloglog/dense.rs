//! Six bits to a register, lowest bit first: four registers in three bytes.

use super::{REGISTERS, Register};

pub const BYTES: usize = REGISTERS / 4 * 3;

#[inline(always)]
pub fn unpack_group([low, middle, high]: [u8; 3]) -> [u8; 4] {
    [low & 63, (low >> 6 | middle << 2) & 63, (middle >> 4 | high << 4) & 63, high >> 2]
}

#[inline(always)]
pub fn pack_group([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2]
}

pub fn raise(body: &mut [u8], Register { index, rank }: Register) -> bool {
    let packed = &mut body.as_chunks_mut().0[index / 4];
    let mut group = unpack_group(*packed);
    let is_below = group[index % 4] < rank;
    if is_below {
        group[index % 4] = rank;
        *packed = pack_group(group);
    }
    is_below
}
