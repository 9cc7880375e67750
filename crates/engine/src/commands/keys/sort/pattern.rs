//! The patterns after BY and GET, which lead from an element to a string or a field of a hash.

use mooli_collections::{Blob, Kind, Stage, string};
use smallvec::SmallVec;

use crate::commands::hash::Live;
use crate::commands::shared::LEAST_WORTH_PREFETCHING;
use crate::{Key, Keyspace};

const PREFETCHED_AT_ONCE: usize = 32;

type Name = SmallVec<[u8; 128]>;

#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    /// `#`: the element itself.
    Element,
    /// Any other word without a `*`, which finds nothing.
    Constant,
    /// `prefix*suffix`, or `prefix*suffix->field`.
    Key { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    pub fn parse(word: &'a [u8]) -> Self {
        let Some(star) = memchr::memchr(b'*', word) else {
            return if word == b"#" { Self::Element } else { Self::Constant };
        };
        let (prefix, rest) = (&word[..star], &word[star + 1..]);
        match memchr::memmem::find(rest, b"->").filter(|arrow| arrow + 2 < rest.len()) {
            Some(arrow) => {
                Self::Key { prefix, suffix: &rest[..arrow], field: Some(&rest[arrow + 2..]) }
            }
            None => Self::Key { prefix, suffix: rest, field: None },
        }
    }

    /// Shows `consume` what the element at `index` leads to. A key of the wrong kind counts as
    /// missing. It is quickest to go through the elements in order.
    pub fn look_up<T>(
        self,
        keyspace: &mut Keyspace,
        elements: &[Blob],
        index: usize,
        consume: impl FnOnce(Option<&[u8]>) -> T,
    ) -> T {
        let Self::Key { prefix, suffix, field } = self else {
            return consume(matches!(self, Self::Element).then_some(&elements[index]));
        };
        if elements.len() >= LEAST_WORTH_PREFETCHING && index.is_multiple_of(PREFETCHED_AT_ONCE) {
            prefetch(keyspace, prefix, &elements[index..], suffix);
        }
        let mut name = Name::new();
        spell(&mut name, [prefix, &elements[index], suffix]);
        let key = keyspace.key(&name);
        match field {
            Some(field) => {
                let found =
                    Live::read(keyspace, key).ok().flatten().and_then(|hash| hash.field(field));
                consume(found.map(|(value, _)| value.text()).as_deref())
            }
            None => consume(keyspace.read(key, Kind::String).ok().flatten().map(string::read)),
        }
    }
}

#[inline]
fn spell(name: &mut Name, parts: [&[u8]; 3]) {
    name.clear();
    parts.iter().for_each(|part| name.extend_from_slice(part));
}

/// Asks for the keys that the first few `elements` lead to, so that their cache misses overlap.
fn prefetch(keyspace: &mut Keyspace, prefix: &[u8], elements: &[Blob], suffix: &[u8]) {
    let mut name = Name::new();
    let hash = |element: &Blob| {
        spell(&mut name, [prefix, element, suffix]);
        keyspace.key(&name).hash
    };
    let hashes: Vec<_> = elements.iter().take(PREFETCHED_AT_ONCE).map(hash).collect();
    for stage in [Stage::Slot, Stage::Element] {
        for &hash in &hashes {
            keyspace.db_mut(Key { bytes: &[], hash }).table.prefetch(hash, stage);
        }
    }
}
