//! The patterns after BY and GET, which lead from an element to a string or a field of a hash.

use mooli_collections::{Kind, string};
use smallvec::SmallVec;

use crate::Keyspace;
use crate::commands::hash::Live;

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

    /// Shows `consume` what `element` leads to. A key of the wrong kind counts as missing.
    pub fn look_up<T>(
        self,
        keyspace: &mut Keyspace,
        element: &[u8],
        consume: impl FnOnce(Option<&[u8]>) -> T,
    ) -> T {
        let Self::Key { prefix, suffix, field } = self else {
            return consume(matches!(self, Self::Element).then_some(element));
        };
        let mut name = SmallVec::<[u8; 128]>::new();
        [prefix, element, suffix].iter().for_each(|part| name.extend_from_slice(part));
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
