//! A run of elements that can be read from either end, at no cost in bytes.
//!
//! ```text
//! link body link body ... link
//! ```
//!
//! A body is an element without its tag, and with a second copy of its length if it is long text.
//! A link is the XOR of the tags on its two sides, taking zero beyond the ends. So whoever knows
//! the tag that they have just passed learns the next, whichever way they go. A copy of each tag
//! after its element would do the same for one more byte each.

use std::ops::Range;

use super::{Element, Encoded, LONG, append_number, long_width, read_number, write_number};
use crate::list::End;

/// An element ready to be written into a run.
#[derive(Clone, Copy)]
pub(crate) struct Linked<'a>(pub(crate) Encoded<'a>);

impl<'a> Linked<'a> {
    #[inline]
    pub(crate) fn new(element: Element<'a>) -> Self {
        Self(Encoded::new(element))
    }

    /// The bytes that it adds to a run: its body and one link.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.0.size() + if self.0.tag >= LONG { self.0.width.into() } else { 0 }
    }

    /// Adds it to a run that lacks its last link, and updates what that link should be.
    #[inline(always)]
    pub(crate) fn append_to(&self, run: &mut Vec<u8>, last_link: &mut u8) {
        Encoded { tag: *last_link ^ self.0.tag, ..self.0 }.append_to(run);
        if self.0.tag >= LONG {
            append_number(self.0.number, self.0.width.into(), run);
        }
        *last_link = self.0.tag;
    }
}

/// What is left to read of a run, going away from one of its ends.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rest<'a> {
    bytes: &'a [u8],
    /// The tag of the element that was last passed.
    passed: u8,
}

impl<'a> Rest<'a> {
    #[inline]
    pub(crate) fn new(run: &'a [u8]) -> Self {
        Self { bytes: run, passed: 0 }
    }

    /// The rest of a `run` of `len` elements, after `count` at one end.
    #[inline(always)]
    pub(crate) fn after(run: &'a [u8], len: usize, from: End, count: usize) -> Self {
        if count == 0 {
            return Self::new(run);
        }
        let index = if from == End::Head { count } else { len - count };
        let Gap { bytes, before, after } = Gap::new(run, len, index..index);
        match from {
            End::Head => Self { bytes: &run[bytes.start..], passed: before },
            End::Tail => Self { bytes: &run[..bytes.end], passed: after },
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.len() <= 1
    }

    /// Takes the next element, which exists.
    #[inline(always)]
    pub(crate) fn read(&mut self, from: End) -> Element<'a> {
        let body = self.pass(from);
        if self.passed < LONG {
            return super::read_short(self.passed, body);
        }
        let width = long_width(self.passed);
        Element(super::Form::Text(&body[width..body.len() - width]))
    }

    /// Passes the next element, which exists, and returns its body.
    #[inline(always)]
    fn pass(&mut self, from: End) -> &'a [u8] {
        let next =
            if from == End::Head { self.bytes.split_first() } else { self.bytes.split_last() };
        let (link, rest) = next.expect("the run has another element");
        self.passed ^= link;
        let size = match self.passed {
            tag @ ..LONG => super::short_size(tag) - 1,
            tag => {
                let width = long_width(tag);
                let at = if from == End::Head { 0 } else { rest.len() - width };
                2 * width + read_number(&rest[at..][..width]) as usize
            }
        };
        let body;
        match from {
            End::Head => (body, self.bytes) = rest.split_at(size),
            End::Tail => (self.bytes, body) = rest.split_at(rest.len() - size),
        }
        body
    }

    #[inline(always)]
    fn skip(mut self, from: End, count: usize) -> Self {
        for _ in 0..count {
            self.pass(from);
        }
        self
    }
}

/// Where some neighbouring elements lie in a run, with the links around them.
pub(crate) struct Gap {
    pub bytes: Range<usize>,
    /// The tags of the elements on either side.
    before: u8,
    after: u8,
}

impl Gap {
    /// Finds `range` of the `len` elements in `run`, from the nearer end. A run without elements
    /// may lack its one link.
    #[inline(always)]
    pub(crate) fn new(run: &[u8], len: usize, range: Range<usize>) -> Self {
        if len == 0 {
            return Self { bytes: 0..run.len(), before: 0, after: 0 };
        }
        // The place of a link, and the tag before it.
        let forwards = |rest: Rest| (run.len() - rest.bytes.len(), rest.passed);
        let backwards = |rest: Rest| {
            let at = rest.bytes.len() - 1;
            (at, rest.passed ^ run[at])
        };
        let (head, tail) = (range.start, len - range.end);
        let ((start, before), (end, last)) = if range.len() >= head.max(tail) {
            let whole = Rest::new(run);
            (forwards(whole.skip(End::Head, head)), backwards(whole.skip(End::Tail, tail)))
        } else if head <= tail {
            let near = Rest::new(run).skip(End::Head, head);
            (forwards(near), forwards(near.skip(End::Head, range.len())))
        } else {
            let near = Rest::new(run).skip(End::Tail, tail);
            (backwards(near.skip(End::Tail, range.len())), backwards(near))
        };
        Self { bytes: start..end + 1, before, after: last ^ run[end] }
    }

    /// Writes what replaces the gap's bytes. `out` is one byte longer than the `elements`.
    #[inline(always)]
    pub(crate) fn fill<'a>(
        &self,
        mut out: &mut [u8],
        elements: impl IntoIterator<Item = Linked<'a>>,
    ) {
        let mut before = self.before;
        for Linked(element) in elements {
            out = Encoded { tag: before ^ element.tag, ..element }.write(out);
            if element.tag >= LONG {
                let length;
                (length, out) = out.split_at_mut(element.width.into());
                write_number(element.number, length);
            }
            before = element.tag;
        }
        out[0] = before ^ self.after;
    }

    /// Makes `copy`, which has the gap's bytes, a run of its own.
    pub(crate) fn detach(&self, copy: &mut [u8]) {
        copy[0] ^= self.before;
        copy[copy.len() - 1] ^= self.after;
    }
}

/// Adds the elements of the run `next` to `run`.
pub(crate) fn join(run: &mut Vec<u8>, next: &[u8]) {
    let (seam, link) = (run.len().saturating_sub(1), run.pop().unwrap_or(0));
    run.extend_from_slice(next);
    run[seam] ^= link;
}

/// Closes up over at most `limit` copies of `element`, nearest to `from` first. Returns how many
/// went, and where in `run` the remaining run is.
#[inline(always)]
pub(crate) fn squeeze(
    run: &mut [u8],
    from: End,
    element: Element,
    limit: usize,
) -> (usize, Range<usize>) {
    let (len, mut kept, mut removed) = (run.len(), 0..run.len(), 0);
    let mut rest = Rest::new(run);
    while removed < limit && !rest.is_empty() {
        let (unread, passed) = (rest.bytes.len(), rest.passed);
        if rest.read(from) != element {
            continue;
        }
        let (left, relink) = (rest.bytes.len(), passed ^ rest.passed);
        removed += 1;
        let bytes = if from == End::Head {
            run.copy_within(kept.start..len - unread, kept.start + unread - left);
            kept.start += unread - left;
            run[len - left] ^= relink;
            &run[len - left..]
        } else {
            run.copy_within(unread..kept.end, left);
            kept.end -= unread - left;
            run[left - 1] ^= relink;
            &run[..left]
        };
        rest = Rest { bytes, passed };
    }
    (removed, kept)
}
