//! The hash slot of a key: CRC-16/XMODEM of its hash tag, or else of all of it.

pub type Slot = u16;
pub const SLOTS: usize = 16_384;

/// `TABLES[n][byte]` is the CRC of `byte` followed by `n` zeros. Eight lookups that do not wait
/// for each other are several times faster than a byte at a time.
static TABLES: [[u16; 256]; 8] = {
    let mut tables = [[0; 256]; 8];
    let mut byte = 0;
    while byte < 256 {
        let (mut crc, mut bits) = ((byte as u16) << 8, 0);
        while bits < 64 {
            crc = (crc << 1) ^ ((crc >> 15) * 0x1021);
            tables[bits / 8][byte] = crc;
            bits += 1;
        }
        byte += 1;
    }
    tables
};

#[inline]
fn crc16(bytes: &[u8]) -> u16 {
    let of_few = |few: &[u8]| {
        let lookups = few.iter().rev().zip(&TABLES);
        lookups.fold(0, |crc, (&byte, table)| crc ^ table[usize::from(byte)])
    };
    let (head, chunks) = bytes.as_rchunks::<8>();
    chunks.iter().fold(of_few(head), |crc, chunk| {
        of_few(&(u64::from_be_bytes(*chunk) ^ (u64::from(crc) << 48)).to_be_bytes())
    })
}

/// What lies between the first `{` and the next `}`, unless that is nothing.
#[inline]
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[memchr::memchr(b'{', key)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

#[inline]
pub fn slot_of(key: &[u8]) -> Slot {
    crc16(hash_tag(key).unwrap_or(key)) % SLOTS as Slot
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crc_is_xmodem_at_every_length() {
        assert_eq!(crc16(b"123456789"), 0x31c3);
        let bytes: Vec<u8> = (0..40u8).map(|n| n.wrapping_mul(157)).collect();
        let mut crc = 0u16;
        for (length, &byte) in bytes.iter().enumerate() {
            assert_eq!(crc16(&bytes[..length]), crc);
            crc ^= u16::from(byte) << 8;
            (0..8).for_each(|_| crc = (crc << 1) ^ ((crc >> 15) * 0x1021));
        }
    }

    #[test]
    fn only_the_first_whole_tag_counts() {
        assert_eq!(slot_of(b"foo"), 12182);
        assert_eq!(slot_of(b"a{foo}{bar}"), 12182);
        assert_eq!(hash_tag(b"a{{b}}"), Some(&b"{b"[..]));
        assert_eq!([hash_tag(b"a{}{b}"), hash_tag(b"a}{b")], [None, None]);
    }
}
