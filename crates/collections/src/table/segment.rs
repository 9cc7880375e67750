//! One part of a table: an array of elements sorted by tag, with gaps.
//!
//! An element sits at the slot that its tag points to, or as soon after it as order allows.
//! Order ends a failed search early, and lets the array be rebuilt at any size from the
//! tags alone, without touching an element.

use std::hint::select_unpredictable;

use super::{Element, KeyHash, NEVER, same_bytes};
use crate::{Blob, prefetch};

/// How many slots a search looks at in one step.
const WINDOW: usize = 8;

#[derive(Clone)]
pub(super) struct Segment<T> {
    pub slots: Box<[Option<T>]>,
    /// No element is due before this time.
    pub due: u64,
    pub len: u32,
    /// How many of the slots tags point to.
    homes: u16,
    /// How many high bits the hashes here have in common. The next sixteen are the tag.
    pub depth: u8,
}

#[inline]
fn home(tag: u16, homes: u16) -> usize {
    (usize::from(tag) * usize::from(homes)) >> 16
}

/// Past nine tenths, the runs that an insertion must shift grow long.
fn is_full(len: usize, homes: u16) -> bool {
    len * 10 >= usize::from(homes) * 9
}

/// How many slots to give `len` elements. There are only four sizes to a doubling: a table's
/// segments grow in step, and each size in use keeps a page of the allocator partly empty.
fn size_for(len: usize) -> usize {
    let least = len + len / 7 + 3;
    least.next_multiple_of(1 << least.ilog2().saturating_sub(2))
}

impl<T: Element> Segment<T> {
    pub fn empty() -> Self {
        Self { slots: Box::default(), due: NEVER, len: 0, homes: 0, depth: 0 }
    }

    /// Lays out elements, already in tag order, with room for a few more.
    pub fn from_sorted(elements: Vec<T>, depth: u8, due: u64) -> Self {
        let len = elements.len();
        let mut size = size_for(len);
        let mut homes = u16::try_from(size - 1).unwrap_or(u16::MAX);
        let place = |homes, next: usize, element: &T| next.max(home(element.blob().tag(), homes));
        // The last slot is left free, by making room for those that are pushed off the end.
        while let excess @ 1.. =
            (elements.iter().fold(0, |next, element| place(homes, next, element) + 1) + 1)
                .saturating_sub(size)
        {
            match homes.checked_sub(excess as u16 + 1).filter(|&fewer| !is_full(len, fewer)) {
                Some(fewer) => homes = fewer,
                None => size += excess,
            }
        }
        let mut slots: Box<[Option<T>]> = std::iter::repeat_with(|| None).take(size).collect();
        let mut next = 0;
        for element in elements {
            next = place(homes, next, &element);
            slots[next] = Some(element);
            next += 1;
        }
        Self { slots, due, len: len as u32, homes, depth }
    }

    /// Takes out every element, in tag order.
    pub fn drain(&mut self) -> Vec<T> {
        let mut elements = Vec::with_capacity(self.len as usize);
        elements.extend(std::mem::take(&mut self.slots).into_iter().flatten());
        elements
    }

    pub fn rebuild(&mut self) {
        *self = Self::from_sorted(self.drain(), self.depth, self.due);
    }

    #[inline]
    pub fn tag(&self, hash: u64) -> u16 {
        (hash << self.depth >> 48) as u16
    }

    /// Where a search for this tag starts.
    #[inline]
    pub fn home(&self, tag: u16) -> usize {
        home(tag, self.homes)
    }

    /// Where the elements with this tag start, or would.
    #[inline(always)]
    pub fn seek(&self, tag: u16) -> usize {
        let precedes = |slot: &Option<T>| Blob::precedes(slot.as_ref().map(T::blob), tag);
        let mut index = home(tag, self.homes);
        // Lesser tags come first, with no gap, so halving finds their end. Stopping at the first
        // that is not would be a branch that cannot be predicted.
        while let Some(window) = self.slots.get(index..).and_then(<[_]>::first_chunk::<WINDOW>) {
            let step = |lesser: usize, width: usize| {
                select_unpredictable(precedes(&window[lesser + width - 1]), lesser + width, lesser)
            };
            let lesser = step(step(step(step(0, 4), 2), 1), 1);
            index += lesser;
            if lesser < WINDOW {
                return index;
            }
        }
        index + self.slots[index..].iter().take_while(|slot| precedes(slot)).count()
    }

    /// The element at `index`, if it has this tag.
    #[inline]
    pub fn tagged(&self, index: usize, tag: u16) -> Option<&T> {
        self.slots.get(index)?.as_ref().filter(|element| element.blob().tag() == tag)
    }

    #[inline(always)]
    pub fn find(&self, hash: KeyHash, key: &[u8]) -> Option<usize> {
        let tag = self.tag(hash.0);
        if let Some(index) = hash.hint().map(|distance| self.home(tag) + distance)
            && let Some(element) = self.tagged(index, tag)
            && same_bytes(element.key(), key)
        {
            return Some(index);
        }
        self.search(tag, key)
    }

    #[inline(never)]
    fn search(&self, tag: u16, key: &[u8]) -> Option<usize> {
        let mut index = self.seek(tag);
        while !same_bytes(self.tagged(index, tag)?.key(), key) {
            index += 1;
        }
        Some(index)
    }

    pub fn insert(&mut self, tag: u16, mut element: T) -> usize {
        element.set_tag(tag);
        if is_full(self.len as usize, self.homes) {
            self.rebuild();
        }
        loop {
            let index = self.seek(tag);
            if let Some(run) = self.slots[index..].iter().position(Option::is_none) {
                self.slots[index + run] = Some(element);
                self.slots[index..=index + run].rotate_right(1);
                self.len += 1;
                return index;
            }
            self.rebuild();
        }
    }

    pub fn remove(&mut self, index: usize) -> T {
        let element = self.slots[index].take().expect("the slot is occupied");
        let displaced = |(slot, at): &(&Option<T>, usize)| {
            slot.as_ref().is_some_and(|other| home(other.blob().tag(), self.homes) < *at)
        };
        let run = self.slots[index + 1..].iter().zip(index + 1..).take_while(displaced).count();
        self.slots[index..=index + run].rotate_left(1);
        self.len -= 1;
        if self.len * 2 + 8 < u32::from(self.homes) {
            self.rebuild();
        }
        element
    }
}

/// Asks for the element some way past `index`, for walks that read every element.
#[inline]
pub(super) fn look_ahead<T: Element>(slots: &[Option<T>], index: usize) {
    if let Some(Some(element)) = slots.get(index + 16) {
        prefetch(element.blob().base());
    }
}
