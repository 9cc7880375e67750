//! Lists. A short one is its length and then its elements, packed in the record; a long one is a
//! [`LargeList`]. Both forms hold the same bytes, so changing form is a copy.

mod block;
mod buffer;
mod builder;
mod large;
#[cfg(test)]
mod tests;

use std::collections::vec_deque;
use std::ops::Range;

use block::{BLOCK_BYTES, Block};
pub use builder::ListBuilder;
pub use large::LargeList;
use mooli_resp::MIN_LOAN_BYTES;

use crate::packed::linked::{self, Gap, Linked, Rest};
use crate::packed::{self, Encoded};
use crate::string::LargeString;
use crate::{Contents, Element, Kind, Large, Record};

/// A long list that shrinks to this is packed again. The distance from [`BLOCK_BYTES`] keeps a
/// queue from changing form at every step.
const REPACK_BYTES: usize = BLOCK_BYTES / 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Head,
    Tail,
}

/// An element as a list holds it.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Packed(Element<'a>),
    /// In a buffer that replies and other lists can share.
    Long(&'a LargeString),
}

impl<'a> Item<'a> {
    #[inline(always)]
    pub fn element(self) -> Element<'a> {
        match self {
            Self::Packed(element) => element,
            Self::Long(long) => long.bytes().into(),
        }
    }

    /// The element as part of a run, unless it is too long for one.
    #[inline]
    fn linked(self) -> Option<Linked<'a>> {
        match self {
            Self::Packed(element) if element.borrowed_bytes() <= MIN_LOAN_BYTES => {
                Some(Linked::new(element))
            }
            _ => None,
        }
    }
}

impl<'a> From<Element<'a>> for Item<'a> {
    #[inline]
    fn from(element: Element<'a>) -> Self {
        Self::Packed(element)
    }
}

impl<'a> From<&'a [u8]> for Item<'a> {
    #[inline]
    fn from(text: &'a [u8]) -> Self {
        Self::Packed(text.into())
    }
}

/// Reads a list.
#[derive(Clone, Copy)]
pub struct List<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Packed(Run<'a>),
    Large(&'a LargeList),
}

/// The packed form.
#[derive(Clone, Copy)]
struct Run<'a> {
    header_bytes: usize,
    len: usize,
    bytes: &'a [u8],
}

impl<'a> List<'a> {
    /// `record` holds a list.
    #[inline(always)]
    pub fn new(record: &'a Record) -> Self {
        debug_assert_eq!(record.kind(), Kind::List);
        Self(match record.contents() {
            Contents::Packed(payload) => {
                let mut bytes = payload;
                let len = if bytes.is_empty() { 0 } else { packed::read_integer(&mut bytes) };
                let header_bytes = payload.len() - bytes.len();
                Form::Packed(Run { header_bytes, len: len as usize, bytes })
            }
            Contents::Large(Large::List(list)) => Form::Large(list),
            Contents::Large(_) => unreachable!("the record holds a list"),
        })
    }

    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Packed(run) => run.len,
            Form::Large(list) => list.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The elements from head to tail.
    pub fn iter(self) -> Walk<'a> {
        self.walk(End::Head, 0)
    }

    /// The elements from one end onwards, leaving out the first `skip`.
    #[inline(always)]
    pub fn walk(self, from: End, skip: usize) -> Walk<'a> {
        let rest = match self.0 {
            _ if skip >= self.len() => Rest::default(),
            Form::Large(list) => return list.walk(from, skip),
            Form::Packed(Run { len, bytes, .. }) => Rest::after(bytes, len, from, skip),
        };
        Walk { from, rest, blocks: vec_deque::Iter::default() }
    }
}

/// Elements in order, away from one end of a list.
#[derive(Clone)]
pub struct Walk<'a> {
    from: End,
    rest: Rest<'a>,
    blocks: vec_deque::Iter<'a, Block>,
}

impl<'a> Walk<'a> {
    /// Like `next`, for a caller that can share a long element.
    #[inline(always)]
    pub fn next_item(&mut self) -> Option<Item<'a>> {
        if self.rest.is_empty() {
            let block = self.next_block()?;
            if let Some(long) = block.long() {
                return Some(Item::Long(long));
            }
            self.rest = Rest::new(block.run());
        }
        Some(Item::Packed(self.rest.read(self.from)))
    }

    /// Goes just past the first of the next `reach` elements that is `sought`, and returns how many
    /// came before it.
    pub fn seek(&mut self, sought: Element, reach: usize) -> Option<usize> {
        for passed in 0..reach {
            if self.next_item()?.element() == sought {
                return Some(passed);
            }
        }
        None
    }

    #[inline]
    fn next_block(&mut self) -> Option<&'a Block> {
        match self.from {
            End::Head => self.blocks.next(),
            End::Tail => self.blocks.next_back(),
        }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        self.next_item().map(Item::element)
    }
}

/// Changes a list.
pub struct ListMut<'a>(&'a mut Record);

impl<'a> ListMut<'a> {
    /// `record` holds a list.
    #[inline]
    pub fn new(record: &'a mut Record) -> Self {
        Self(record)
    }

    #[inline(always)]
    pub fn view(&self) -> List<'_> {
        List::new(self.0)
    }

    #[inline]
    pub fn push(&mut self, end: End, item: Item) {
        let index = if end == End::Head { 0 } else { self.view().len() };
        if let Some(list) = self.put_packed(index..index, item) {
            list.push(end, item);
        }
    }

    /// Pushes each of `elements` in turn. A packed list is moved once.
    #[inline]
    pub fn push_all(&mut self, end: End, elements: &[&[u8]]) {
        if let ([_, _, ..], Form::Packed(Run { len, .. })) = (elements, self.view().0) {
            let linked = elements.iter().map(|&element| Linked::new(element.into()));
            let fitted = match end {
                End::Head => self.splice_packed(0..0, linked.rev()),
                End::Tail => self.splice_packed(len..len, linked),
            };
            if fitted {
                return;
            }
        }
        elements.iter().for_each(|&element| self.push(end, element.into()));
    }

    /// Adds an element, which then has this `index`: at most the length.
    pub fn insert(&mut self, index: usize, element: Element) {
        if index == self.view().len() {
            return self.push(End::Tail, element.into());
        }
        if let Some(list) = self.put_packed(index..index, element.into()) {
            list.replace(index, 0, element.into());
        }
    }

    /// Replaces the element at `index`, which exists.
    pub fn set(&mut self, index: usize, element: Element) {
        if let Some(list) = self.put_packed(index..index + 1, element.into()) {
            list.replace(index, 1, element.into());
        }
    }

    /// Drops up to `count` elements from one end.
    #[inline]
    pub fn trim(&mut self, end: End, count: usize) {
        if count == 0 {
            return;
        }
        let Form::Packed(Run { len, .. }) = self.view().0 else {
            self.large().trim(end, count);
            return self.repack();
        };
        if count >= len {
            return self.set_packed(&[], 0);
        }
        let dropped = if end == End::Head { 0..count } else { len - count..len };
        self.splice_packed(dropped, std::iter::empty());
    }

    /// Removes up to `limit` copies of `element`, nearest to `from` first, and counts them.
    pub fn remove_matches(&mut self, from: End, element: Element, limit: usize) -> usize {
        let Form::Packed(Run { header_bytes: header, len, bytes }) = self.view().0 else {
            let removed = self.large().remove_matches(from, element, limit);
            self.repack();
            return removed;
        };
        let size = bytes.len();
        let run = self.0.reshape(header..header + size, size);
        let (removed, kept) = linked::squeeze(run, from, element, limit);
        if removed == len {
            self.set_packed(&[], 0);
        } else {
            self.0.reshape(header + kept.end..header + size, 0);
            self.0.reshape(header..header + kept.start, 0);
            self.write_header(header, len - removed);
        }
        removed
    }

    /// Replaces the elements in `range` with one if the result is a packed list. Otherwise
    /// returns the large form for the caller to do it.
    #[inline]
    fn put_packed(&mut self, range: Range<usize>, item: Item) -> Option<&mut LargeList> {
        if item.linked().is_some_and(|element| self.splice_packed(range, std::iter::once(element)))
        {
            return None;
        }
        if let Form::Packed(Run { len, bytes, .. }) = self.view().0 {
            let list = LargeList::new(bytes, len);
            self.0.set_large(Large::List(list));
        }
        Some(self.large())
    }

    /// Replaces `range` with `elements` if the list is packed and can stay so, and says whether
    /// it did. The list is not left empty.
    #[inline(always)]
    fn splice_packed<'e>(
        &mut self,
        range: Range<usize>,
        elements: impl ExactSizeIterator<Item = Linked<'e>> + Clone,
    ) -> bool {
        let Form::Packed(Run { header_bytes: header, len, bytes }) = self.view().0 else {
            return false;
        };
        let size = 1 + elements.clone().map(|element| element.size()).sum::<usize>();
        let (gap, len) = (Gap::new(bytes, len, range.clone()), len - range.len() + elements.len());
        let fits = bytes.len() - gap.bytes.len() + size <= BLOCK_BYTES;
        if fits {
            let old = header + gap.bytes.start..header + gap.bytes.end;
            gap.fill(self.0.reshape(old, size), elements);
            self.write_header(header, len);
        }
        fits
    }

    /// Makes the list the `len` elements of `run`.
    fn set_packed(&mut self, run: &[u8], len: usize) {
        self.0.set_packed(Kind::List, if len == 0 { &[] } else { run });
        if len > 0 {
            self.write_header(0, len);
        }
    }

    #[inline(always)]
    fn write_header(&mut self, old_bytes: usize, len: usize) {
        let header = Encoded::integer(len as i64);
        header.write(self.0.reshape(0..old_bytes, header.size()));
    }

    #[inline]
    fn large(&mut self) -> &mut LargeList {
        match self.0.large_mut() {
            Some(Large::List(list)) => list,
            _ => unreachable!("the record holds a large list"),
        }
    }

    #[inline]
    fn repack(&mut self) {
        if let Form::Large(list) = self.view().0
            && let Some(run) = list.run_within(REPACK_BYTES)
        {
            let len = list.len();
            self.set_packed(&run, len);
        }
    }
}
