//! Long strings that a reply borrows instead of copying.
//!
//! Each belongs at some offset of the reply's own bytes, between its length line and its line end.
//! Whoever changes a string that is on loan makes a copy first, so a reply never changes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// Below this, a copy costs less than a longer list of pieces for the kernel.
pub const MIN_LOAN_BYTES: usize = 8 << 10;

#[derive(Debug)]
struct Loan {
    at: usize,
    buffer: Arc<Vec<u8>>,
    unsent: Range<usize>,
}

impl Loan {
    fn unsent(&self) -> &[u8] {
        &self.buffer[self.unsent.clone()]
    }
}

/// In the order of their offsets.
#[derive(Debug, Default)]
pub struct Loans {
    queue: VecDeque<Loan>,
    bytes: usize,
}

impl Loans {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// How many of the borrowed bytes have not been sent.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn add(&mut self, at: usize, buffer: &Arc<Vec<u8>>, range: Range<usize>) {
        self.bytes += range.len();
        self.queue.push_back(Loan { at, buffer: buffer.clone(), unsent: range });
    }

    /// Takes on `other`'s loans too, whose own bytes now begin at `start`.
    pub(crate) fn extend(&mut self, start: usize, other: &Self) {
        for loan in &other.queue {
            self.add(start + loan.at, &loan.buffer, loan.unsent.clone());
        }
    }

    /// Gives back those that belong beyond `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        while let Some(loan) = self.queue.pop_back_if(|loan| loan.at > len) {
            self.bytes -= loan.unsent().len();
        }
    }

    /// Follows the reply's own bytes from `from` on, which now begin at `to`.
    pub fn shift(&mut self, from: usize, to: usize) {
        let moved = self.queue.iter_mut().rev().take_while(|loan| loan.at >= from);
        moved.for_each(|loan| loan.at = loan.at - from + to);
    }

    /// That `range` of the reply's `own` bytes, with the loans in their places.
    pub fn pieces<'a>(
        &'a self,
        own: &'a [u8],
        range: Range<usize>,
    ) -> impl Iterator<Item = &'a [u8]> {
        let [first, last] =
            [range.start, range.end].map(|at| self.queue.partition_point(|loan| loan.at < at));
        let tail = if first < last { self.queue[last - 1].at } else { range.start }..range.end;
        let mut cursor = range.start;
        self.queue
            .range(first..last)
            .flat_map(move |loan| {
                [&own[std::mem::replace(&mut cursor, loan.at)..loan.at], loan.unsent()]
            })
            .chain([&own[tail]])
            .filter(|piece| !piece.is_empty())
    }

    /// Notes that `count` bytes of the pieces from `offset` on have been sent, and returns the
    /// offset that this reaches.
    #[inline]
    pub fn pass(&mut self, mut offset: usize, mut count: usize) -> usize {
        while let Some(loan) = self.queue.front_mut().filter(|loan| loan.at < offset + count) {
            count -= loan.at - offset;
            let share = count.min(loan.unsent().len());
            (offset, count, self.bytes) = (loan.at, count - share, self.bytes - share);
            loan.unsent.start += share;
            if loan.unsent().is_empty() {
                self.queue.pop_front();
            }
        }
        offset + count
    }
}
