//! Values too big to pack into their record, and what all of them can do.

use crate::hash::LargeHash;
use crate::list::LargeList;
use crate::set::LargeSet;
use crate::stream::Stream;
use crate::string::LargeString;
use crate::zset::LargeZSet;
use crate::{Kind, Stage};

#[derive(Clone)]
pub enum Large {
    String(LargeString),
    List(LargeList),
    Set(LargeSet),
    ZSet(LargeZSet),
    Hash(LargeHash),
    Stream(Box<Stream>),
}

impl Large {
    pub fn kind(&self) -> Kind {
        match self {
            Self::String(_) => Kind::String,
            Self::List(_) => Kind::List,
            Self::Set(_) => Kind::Set,
            Self::ZSet(_) => Kind::ZSet,
            Self::Hash(_) => Kind::Hash,
            Self::Stream(_) => Kind::Stream,
        }
    }

    /// How many elements the value has. A string is one.
    #[inline]
    pub fn elements(&self) -> usize {
        match self {
            Self::String(_) => 1,
            Self::List(list) => list.len(),
            Self::Set(set) => set.len(),
            Self::ZSet(zset) => zset.len(),
            Self::Hash(hash) => hash.len(),
            Self::Stream(stream) => stream.entries.len() as usize,
        }
    }

    /// Roughly how much work it is to free the value.
    #[inline]
    pub fn pieces(&self) -> usize {
        match self {
            Self::List(list) => list.block_count(),
            _ => self.elements(),
        }
    }

    /// The memory that the value takes from the allocator, beyond `size_of::<Large>()`.
    /// For a set or hash it is worked out from at most `samples` elements.
    pub fn memory_bytes(&self, samples: usize) -> usize {
        match self {
            Self::String(string) => string.memory_bytes(),
            Self::List(list) => list.memory_bytes(),
            Self::Set(set) => set.memory_bytes(samples),
            Self::ZSet(zset) => zset.memory_bytes(),
            Self::Hash(hash) => hash.memory_bytes(samples),
            Self::Stream(stream) => stream.memory_bytes(),
        }
    }

    /// Moves a bounded share of the value out of sparse pages. Start with cursor 0 and pass
    /// back what is returned, until that is 0. The value may change between calls.
    pub fn compact(&mut self, cursor: u64) -> u64 {
        match self {
            Self::String(string) => {
                string.compact();
                0
            }
            Self::List(list) => list.compact(cursor),
            Self::Set(set) => set.compact(cursor),
            Self::ZSet(zset) => zset.compact(cursor),
            Self::Hash(hash) => hash.compact(cursor),
            Self::Stream(stream) => stream.compact(cursor),
        }
    }

    /// Asks for the cache lines that looking up `member` will need.
    #[inline]
    pub fn prefetch(&self, member: &[u8], stage: Stage) {
        /// Hashing a longer member for each stage costs more than the misses do.
        const MOST_BYTES: usize = 256;
        match self {
            _ if member.len() > MOST_BYTES => {}
            Self::Set(set) => set.prefetch(member, stage),
            Self::ZSet(zset) => zset.prefetch(member, stage),
            Self::Hash(hash) => hash.prefetch(member, stage),
            Self::String(_) | Self::List(_) | Self::Stream(_) => {}
        }
    }
}
