//! Entry IDs and their order.

/// A time in milliseconds and a sequence number within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    pub ms: u64,
    pub seq: u64,
}

impl StreamId {
    /// `0-0`, which no entry can have.
    pub const MIN: Self = Self::new(0, 0);
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    /// The lowest ID above this one.
    pub fn successor(self) -> Option<Self> {
        u128::from(self).checked_add(1).map(Self::from)
    }

    /// The highest ID below this one.
    pub fn predecessor(self) -> Option<Self> {
        u128::from(self).checked_sub(1).map(Self::from)
    }
}

/// Keeps the order; the big-endian bytes of the number are an ID's form in RDB files.
impl From<StreamId> for u128 {
    fn from(id: StreamId) -> Self {
        u128::from(id.ms) << 64 | u128::from(id.seq)
    }
}

impl From<u128> for StreamId {
    fn from(number: u128) -> Self {
        Self::new((number >> 64) as u64, number as u64)
    }
}
