//! The compact containers that Redis embeds in RDB strings.
//!
//! One reader serves all four, since each is a sequence of strings and
//! integers. It checks every header and back-link as it goes, so whatever
//! reads a container to its end has validated it.

mod listpack;
mod ziplist;

pub(crate) use listpack::ListpackWriter;

use mooli_collections::Element;

use crate::cursor::Cursor;
use crate::error::{Fault, Result, ensure};
use crate::text::Text;

const END: u8 = 0xff;
const BROKEN: &str = "broken packed container";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Container {
    Listpack,
    Ziplist,
    Intset,
    Zipmap,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Item<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
}

impl<'a> Item<'a> {
    /// The item's text, which for bytes is cheaper than [`text`](Self::text).
    #[inline(always)]
    pub fn spell(self, digits: &'a mut itoa::Buffer) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Integer(number) => digits.format(number).as_bytes(),
        }
    }

    pub fn text(self) -> Text<'a> {
        match self {
            Self::Bytes(bytes) => bytes.into(),
            Self::Integer(number) => number.into(),
        }
    }

    #[inline(always)]
    pub fn element(self) -> Element<'a> {
        match self {
            Self::Bytes(bytes) => bytes.into(),
            Self::Integer(number) => number.into(),
        }
    }

    pub fn integer(self) -> Result<i64> {
        match self {
            Self::Bytes(bytes) => mooli_resp::parse_integer(bytes),
            Self::Integer(number) => Some(number),
        }
        .ok_or(Fault::Invalid("an integer was expected"))
    }
}

enum Layout {
    Listpack,
    Ziplist { previous_len: usize, last_len: usize },
    Intset { width: usize, previous: Option<i64> },
    Zipmap,
}

pub(crate) struct Items<'a> {
    body: Cursor<'a>,
    layout: Layout,
    /// Absent when the count was too large for the header.
    declared: Option<u64>,
    seen: u64,
}

impl<'a> Items<'a> {
    pub fn new(container: Container, bytes: &'a [u8]) -> Result<Self> {
        Self::open(container, bytes).map_err(|_| Fault::Invalid(BROKEN))
    }

    fn open(container: Container, bytes: &'a [u8]) -> Result<Self> {
        let mut body = Cursor::new(match container {
            Container::Intset => bytes,
            _ => bytes.strip_suffix(&[END]).ok_or(Fault::Truncated)?,
        });
        let word = |body: &mut Cursor| body.array().map(|word| u32::from_le_bytes(word) as usize);
        let count = |body: &mut Cursor| {
            body.array().map(u16::from_le_bytes).map(|n| (n != u16::MAX).then_some(n.into()))
        };
        let (layout, declared) = match container {
            Container::Listpack => {
                ensure(word(&mut body)? == bytes.len(), BROKEN)?;
                (Layout::Listpack, count(&mut body)?)
            }
            Container::Ziplist => {
                ensure(word(&mut body)? == bytes.len(), BROKEN)?;
                let last_len = (bytes.len() - 1).wrapping_sub(word(&mut body)?);
                (Layout::Ziplist { previous_len: 0, last_len }, count(&mut body)?)
            }
            Container::Intset => {
                let width = word(&mut body)?;
                ensure(matches!(width, 2 | 4 | 8), BROKEN)?;
                (Layout::Intset { width, previous: None }, Some(word(&mut body)? as u64))
            }
            Container::Zipmap => {
                let pairs = body.byte()?;
                (Layout::Zipmap, (pairs < 254).then_some(2 * u64::from(pairs)))
            }
        };
        Ok(Self { body, layout, declared, seen: 0 })
    }

    pub fn next(&mut self) -> Result<Option<Item<'a>>> {
        if self.body.is_empty() {
            if let Layout::Ziplist { previous_len, last_len } = self.layout {
                ensure(previous_len == last_len, BROKEN)?;
            }
            ensure(self.declared.is_none_or(|declared| declared == self.seen), BROKEN)?;
            return Ok(None);
        }
        self.seen += 1;
        self.item().map(Some).map_err(|_| Fault::Invalid(BROKEN))
    }

    /// The next item, where the container may not end.
    pub fn expect(&mut self) -> Result<Item<'a>> {
        self.next()?.ok_or(Fault::Invalid("a packed container ends in the middle of an element"))
    }

    fn item(&mut self) -> Result<Item<'a>> {
        let body = &mut self.body;
        match &mut self.layout {
            Layout::Listpack => listpack::item(body),
            Layout::Ziplist { previous_len, .. } => ziplist::item(body, previous_len),
            Layout::Intset { width, previous } => {
                let number = body.signed(*width)?;
                ensure(previous.replace(number) < Some(number), BROKEN)?;
                Ok(Item::Integer(number))
            }
            Layout::Zipmap => {
                let len = ziplist::short_length(body)?;
                let is_value = self.seen.is_multiple_of(2);
                let padding = if is_value { body.byte()? } else { 0 };
                let bytes = body.take(len.into())?;
                body.take(padding.into())?;
                Ok(Item::Bytes(bytes))
            }
        }
    }
}
