//! Where Redis would end one node of a stream and begin the next.
//!
//! Approximate trimming removes whole nodes, so clients can see these boundaries. Our blocks
//! are smaller than Redis' listpacks for the same entries, so the size that the listpack would
//! have is worked out here instead of being measured.

use super::StreamId;
use super::value::canonical_number;

/// The settings `stream-node-max-entries` and `stream-node-max-bytes`; zero lifts a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeLimits {
    pub entries: u64,
    pub bytes: u64,
}

impl Default for NodeLimits {
    fn default() -> Self {
        Self { entries: 100, bytes: 4096 }
    }
}

/// The most that the names and values of one entry may add up to, and the size of any node.
pub const MAX_ENTRY_BYTES: usize = 1 << 30;

/// A listpack's header and end mark, and a node's count of deleted entries and terminator.
const FIXED_BYTES: usize = 7 + 2 + 2;

/// How full a node is. Deleted entries still count, as they do in Redis.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Neighbouring blocks belong to one node if they have the same number.
    pub number: u32,
    entries: u32,
    bytes: u32,
}

impl Node {
    pub fn new<T: AsRef<[u8]>>(number: u32, pairs: &[[T; 2]]) -> Self {
        let bytes = FIXED_BYTES + names_bytes(pairs);
        Self { number, entries: 0, bytes: bytes as u32 }
    }

    pub fn has_room(&self, text_bytes: usize, limits: NodeLimits) -> bool {
        let max_bytes = match limits.bytes {
            0 => MAX_ENTRY_BYTES,
            bytes => bytes.min(MAX_ENTRY_BYTES as u64) as usize,
        };
        let bytes = self.bytes as usize + integer_bytes(self.entries.into());
        bytes + text_bytes < max_bytes
            && (limits.entries == 0 || u64::from(self.entries) < limits.entries)
    }

    pub fn add<T: AsRef<[u8]>>(
        &mut self,
        base: StreamId,
        id: StreamId,
        pairs: &[[T; 2]],
        own_names: bool,
    ) {
        let (names, elements) = if own_names {
            (names_bytes(pairs), pairs.len() * 2 + 4)
        } else {
            (0, pairs.len() + 3)
        };
        let values: usize = pairs.iter().map(|[_, value]| element_bytes(value.as_ref())).sum();
        let frame = integer_bytes(0)
            + integer_bytes(id.ms.wrapping_sub(base.ms) as i64)
            + integer_bytes(id.seq.wrapping_sub(base.seq) as i64)
            + integer_bytes(elements as i64);
        self.entries += 1;
        self.bytes = self.bytes.saturating_add((frame + names + values) as u32);
    }
}

fn names_bytes<T: AsRef<[u8]>>(pairs: &[[T; 2]]) -> usize {
    let names: usize = pairs.iter().map(|[name, _]| element_bytes(name.as_ref())).sum();
    integer_bytes(pairs.len() as i64) + names
}

fn integer_bytes(number: i64) -> usize {
    match number {
        0..128 => 2,
        -4096..4096 => 3,
        -0x8000..0x8000 => 4,
        -0x80_0000..0x80_0000 => 5,
        -0x8000_0000..0x8000_0000 => 6,
        _ => 10,
    }
}

fn element_bytes(text: &[u8]) -> usize {
    let number = match text {
        [b'-', digits @ ..] => canonical_number(digits)
            .filter(|&magnitude| magnitude != 0)
            .and_then(|magnitude| 0i64.checked_sub_unsigned(magnitude)),
        digits => canonical_number(digits).and_then(|number| number.try_into().ok()),
    };
    if let Some(number) = number {
        return integer_bytes(number);
    }
    let coded = match text.len() {
        length @ ..64 => length + 1,
        length @ 64..4096 => length + 2,
        length => length + 5,
    };
    let back_length = coded.ilog2() as usize / 7 + 1;
    coded + back_length
}
