//! Lists. A short one is its length and then its elements, packed in the record; a long one is a
//! [`LargeList`]. Both forms hold the same bytes, so changing form is a copy.

mod block;
mod builder;
mod large;
#[cfg(test)]
mod tests;

use std::collections::vec_deque;
use std::ops::Range;

use block::{BLOCK_BYTES, Block};
pub use builder::ListBuilder;
pub use large::LargeList;

use crate::packed::mirrored::{self, Mirrored};
use crate::packed::{self, Encoded};
use crate::{Contents, Element, Kind, Large, Record};

/// A long list that shrinks to this is packed again. The distance from [`BLOCK_BYTES`] keeps a
/// queue from changing form at every step.
const REPACK_BYTES: usize = BLOCK_BYTES / 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Head,
    Tail,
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
    #[inline]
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
    #[inline]
    pub fn walk(self, from: End, skip: usize) -> Walk<'a> {
        let run = match self.0 {
            _ if skip >= self.len() => &[],
            Form::Large(list) => return list.walk(from, skip),
            Form::Packed(Run { len, bytes, .. }) => match from {
                End::Head => &bytes[mirrored::offset(bytes, len, skip)..],
                End::Tail => &bytes[..mirrored::offset(bytes, len, len - skip)],
            },
        };
        Walk { from, run, blocks: vec_deque::Iter::default() }
    }
}

/// Elements in order, away from one end of a list.
#[derive(Clone)]
pub struct Walk<'a> {
    from: End,
    run: &'a [u8],
    blocks: vec_deque::Iter<'a, Block>,
}

impl<'a> Iterator for Walk<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.run.is_empty() {
            let block = match self.from {
                End::Head => self.blocks.next(),
                End::Tail => self.blocks.next_back(),
            };
            self.run = block?.bytes();
        }
        let mut own;
        match self.from {
            End::Head => (own, self.run) = self.run.split_at(mirrored::first_size(self.run)),
            End::Tail => {
                (self.run, own) = self.run.split_at(self.run.len() - mirrored::last_size(self.run));
            }
        }
        Some(packed::read(&mut own))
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

    #[inline]
    pub fn view(&self) -> List<'_> {
        List::new(self.0)
    }

    #[inline]
    pub fn push(&mut self, end: End, element: Element) {
        let element = Mirrored::new(element);
        let index = if end == End::Head { 0 } else { self.view().len() };
        if let Some(list) = self.put_packed(index..index, element) {
            list.push(end, element);
        }
    }

    /// Pushes each of `elements` in turn. A packed list is moved once.
    #[inline]
    pub fn push_all(&mut self, end: End, elements: &[&[u8]]) {
        let encoded = elements.iter().map(|&element| Mirrored::new(element.into()));
        if let ([_, _, ..], Form::Packed(run)) = (elements, self.view().0) {
            let Run { header_bytes: header, len, bytes } = run;
            let size = encoded.clone().map(|element| element.size()).sum();
            if bytes.len() + size <= BLOCK_BYTES {
                let at = header + if end == End::Head { 0 } else { bytes.len() };
                let mut gap = self.0.reshape(at..at, size);
                for element in encoded {
                    let own = match end {
                        End::Head => gap.split_off_mut(gap.len() - element.size()..),
                        End::Tail => gap.split_off_mut(..element.size()),
                    };
                    element.write(own.expect("the gap fits them all"));
                }
                return self.write_header(header, len + elements.len());
            }
        }
        elements.iter().for_each(|&element| self.push(end, element.into()));
    }

    /// Adds an element, which then has this `index`: at most the length.
    pub fn insert(&mut self, index: usize, element: Element) {
        if index == self.view().len() {
            return self.push(End::Tail, element);
        }
        let element = Mirrored::new(element);
        if let Some(list) = self.put_packed(index..index, element) {
            list.replace(index, 0, element);
        }
    }

    /// Replaces the element at `index`, which exists.
    pub fn set(&mut self, index: usize, element: Element) {
        let element = Mirrored::new(element);
        if let Some(list) = self.put_packed(index..index + 1, element) {
            list.replace(index, 1, element);
        }
    }

    /// Drops up to `count` elements from one end.
    #[inline]
    pub fn trim(&mut self, end: End, count: usize) {
        if count == 0 {
            return;
        }
        let Form::Packed(run) = self.view().0 else {
            self.large().trim(end, count);
            return self.repack();
        };
        let kept = run.len.saturating_sub(count);
        let dropped = if end == End::Head { 0..run.len - kept } else { kept..run.len };
        let (header, bytes) = (run.header_bytes, byte_range(run.bytes, run.len, dropped));
        self.0.reshape(header + bytes.start..header + bytes.end, 0);
        self.write_header(header, kept);
    }

    /// Removes up to `limit` copies of `element`, nearest to `from` first, and counts them.
    pub fn remove_matches(&mut self, from: End, element: Element, limit: usize) -> usize {
        let element = Mirrored::new(element);
        let Form::Packed(Run { header_bytes: header, len, bytes }) = self.view().0 else {
            let removed = self.large().remove_matches(from, element, limit);
            self.repack();
            return removed;
        };
        let size = bytes.len();
        let bytes = self.0.reshape(header..header + size, size);
        let (removed, kept) = squeeze(bytes, from, element, limit);
        self.0.reshape(header + kept.end..header + size, 0);
        self.0.reshape(header..header + kept.start, 0);
        self.write_header(header, len - removed);
        removed
    }

    /// Replaces the elements in `range` with one if the result is a packed list. Otherwise
    /// returns the large form for the caller to do it.
    #[inline]
    fn put_packed(&mut self, range: Range<usize>, element: Mirrored) -> Option<&mut LargeList> {
        if let Form::Packed(Run { header_bytes: header, len, bytes }) = self.view().0 {
            let old = byte_range(bytes, len, range.clone());
            if bytes.len() - old.len() + element.size() <= BLOCK_BYTES {
                element.write(self.0.reshape(header + old.start..header + old.end, element.size()));
                self.write_header(header, len - range.len() + 1);
                return None;
            }
            let list = LargeList::new(bytes, len);
            self.0.set_large(Large::List(list));
        }
        Some(self.large())
    }

    #[inline]
    fn write_header(&mut self, old_bytes: usize, len: usize) {
        let header = (len > 0).then(|| Encoded::integer(len as i64));
        packed::splice(self.0, 0..old_bytes, header.as_slice());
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
            && let Some(bytes) = list.bytes_within(REPACK_BYTES)
        {
            let len = list.len();
            self.0.set_packed(Kind::List, &bytes);
            self.write_header(0, len);
        }
    }
}

/// Where the elements in `range` lie, among the `len` in `bytes`.
#[inline]
fn byte_range(bytes: &[u8], len: usize, range: Range<usize>) -> Range<usize> {
    let start = mirrored::offset(bytes, len, range.start);
    start..start + mirrored::offset(&bytes[start..], len - range.start, range.len())
}

/// Closes up over at most `limit` copies of `element`, nearest to `from` first. Returns how many
/// went, and where in `bytes` the remaining elements are.
fn squeeze(bytes: &mut [u8], from: End, element: Mirrored, limit: usize) -> (usize, Range<usize>) {
    let (mut unread, mut kept, mut removed) = (0..bytes.len(), 0..bytes.len(), 0);
    while removed < limit && !unread.is_empty() {
        let own = match from {
            End::Head => unread.start..unread.start + mirrored::first_size(&bytes[unread.start..]),
            End::Tail => unread.end - mirrored::last_size(&bytes[..unread.end])..unread.end,
        };
        unread = if from == End::Head { own.end..unread.end } else { unread.start..own.start };
        if element.starts(&bytes[own.start..]) {
            removed += 1;
            if from == End::Head {
                bytes.copy_within(kept.start..own.start, kept.start + own.len());
                kept.start += own.len();
            } else {
                bytes.copy_within(own.end..kept.end, own.start);
                kept.end -= own.len();
            }
        }
    }
    (removed, kept)
}
