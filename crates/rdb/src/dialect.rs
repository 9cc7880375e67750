//! RDB versions, and what a type byte means in each.
//!
//! Redis and Valkey share the numbers up to 21 and disagree after that.

use crate::cursor::Cursor;
use crate::error::{Fault, Result};
use crate::packed::Container;

pub(crate) const MAGIC_BYTES: usize = 9;

/// An RDB version that mooli can read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u16);

impl Version {
    /// Loads in Redis from 7.2 and in every Valkey.
    pub const PORTABLE: Self = Self(11);
    /// Needed for hash-field deadlines. Loads in Redis from 7.4.
    pub const FIELD_DEADLINES: Self = Self(12);
    /// Has hash-field deadlines as Valkey 9 reads them.
    pub const VALKEY_9: Self = Self(80);

    pub(crate) fn new(number: u16) -> Result<Self> {
        if matches!(number, 1..=14 | 80) { Ok(Self(number)) } else { Err(Fault::Version(number)) }
    }

    pub fn number(self) -> u16 {
        self.0
    }

    pub(crate) fn from_magic(magic: &[u8; MAGIC_BYTES]) -> Result<Self> {
        let digits = magic.strip_prefix(b"REDIS").or_else(|| magic.strip_prefix(b"VALKEY"));
        let digits = digits.filter(|digits| digits.iter().all(u8::is_ascii_digit));
        let digits = digits.ok_or(Fault::NotRdb)?.iter();
        let version = Self::new(digits.fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0')))?;
        if version.magic() == magic { Ok(version) } else { Err(Fault::Version(version.0)) }
    }

    /// The first bytes of a file of this version.
    pub fn magic(self) -> Vec<u8> {
        let Self(number) = self;
        if self.is_valkey() { format!("VALKEY{number:03}") } else { format!("REDIS{number:04}") }
            .into_bytes()
    }

    pub(crate) fn is_valkey(self) -> bool {
        self == Self::VALKEY_9
    }

    pub(crate) fn has_checksum(self) -> bool {
        self.0 >= 5
    }
}

/// The type bytes that mooli writes.
pub(crate) mod type_byte {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const STREAM: u8 = 21;
    pub const VALKEY_HASH_WITH_DEADLINES: u8 = 22;
    pub const HASH_WITH_DEADLINES: u8 = 24;
}

/// How a value is laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    String,
    List(Sequence),
    Set(Sequence),
    Hash(Sequence),
    SortedSet(Scores),
    ExpiringHash(Deadlines),
    /// From 1 to 5; each revision adds fields to the one before.
    Stream {
        revision: u8,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sequence {
    /// A count of elements, then their strings.
    Plain,
    Packed(Container),
    /// A count, then that many ziplists.
    Ziplists,
    /// A count of nodes, each a listpack or one large element.
    Quicklist,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scores {
    Decimal,
    Binary,
    Packed(Container),
}

/// Where a hash keeps its fields' deadlines. With `earliest`, the value opens
/// with the earliest of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Deadlines {
    BeforeField { earliest: bool },
    InListpack { earliest: bool },
    AfterValue,
}

impl Encoding {
    /// `value` is only consulted to name the module behind a module's value.
    #[inline]
    pub fn of(byte: u8, version: Version, value: &Cursor) -> Result<Self> {
        use Container::{Intset, Listpack, Ziplist, Zipmap};
        use Sequence::{Packed, Plain};
        Ok(match (byte, version.is_valkey()) {
            (type_byte::STRING, _) => Self::String,
            (type_byte::LIST, _) => Self::List(Plain),
            (type_byte::SET, _) => Self::Set(Plain),
            (3, _) => Self::SortedSet(Scores::Decimal),
            (type_byte::HASH, _) => Self::Hash(Plain),
            (type_byte::SORTED_SET, _) => Self::SortedSet(Scores::Binary),
            (6 | 7, _) => {
                let name = module_name(value.clone().length()?);
                return Err(Fault::Unsupported(format!("a value of the module type {name}")));
            }
            (9, _) => Self::Hash(Packed(Zipmap)),
            (10, _) => Self::List(Packed(Ziplist)),
            (11, _) => Self::Set(Packed(Intset)),
            (12, _) => Self::SortedSet(Scores::Packed(Ziplist)),
            (13, _) => Self::Hash(Packed(Ziplist)),
            (14, _) => Self::List(Sequence::Ziplists),
            (15, _) => Self::Stream { revision: 1 },
            (16, _) => Self::Hash(Packed(Listpack)),
            (17, _) => Self::SortedSet(Scores::Packed(Listpack)),
            (18, _) => Self::List(Sequence::Quicklist),
            (19, _) => Self::Stream { revision: 2 },
            (20, _) => Self::Set(Packed(Listpack)),
            (type_byte::STREAM, _) => Self::Stream { revision: 3 },
            (22, true) => Self::ExpiringHash(Deadlines::AfterValue),
            (22 | 24, false) => Self::ExpiringHash(Deadlines::BeforeField { earliest: byte == 24 }),
            (23 | 25, false) => Self::ExpiringHash(Deadlines::InListpack { earliest: byte == 25 }),
            (26, false) => Self::Stream { revision: 4 },
            (27, false) => Self::Stream { revision: 5 },
            (28, false) => return Err(Fault::Unsupported("a value of type array".into())),
            _ => return Err(Fault::Unsupported(format!("a value of the unknown type {byte}"))),
        })
    }
}

/// A module type's ID holds nine six-bit characters above a ten-bit version.
pub(crate) fn module_name(id: u64) -> String {
    const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    (0..9).map(|index| char::from(ALPHABET[(id >> (58 - 6 * index)) as usize & 63])).collect()
}
