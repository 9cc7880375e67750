//! Six bits to a register, lowest bit first: four registers in three bytes.

use super::{REGISTERS, Register};

pub const BYTES: usize = REGISTERS / 4 * 3;

fn unpack_group([low, middle, high]: [u8; 3]) -> [u8; 4] {
    let bits = u32::from_le_bytes([low, middle, high, 0]);
    let spread = bits & 0x3f | bits << 2 & 0x3f00 | bits << 4 & 0x3f_0000 | bits << 6 & 0x3f00_0000;
    spread.to_le_bytes()
}

fn pack_group([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2]
}

pub fn groups(body: &[u8]) -> impl Iterator<Item = [u8; 4]> {
    body.as_chunks().0.iter().copied().map(unpack_group)
}

pub fn pack(ranks: &[u8; REGISTERS], body: &mut [u8]) {
    for (packed, &group) in body.as_chunks_mut().0.iter_mut().zip(ranks.as_chunks().0) {
        *packed = pack_group(group);
    }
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
