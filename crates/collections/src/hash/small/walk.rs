//! Searches the fields of a packed hash.
//!
//! Finding where a field ends takes a chain of loads, each of which waits for the last. But the
//! fields of a long hash tend to be all of one shape, so the walk guesses that the next is like
//! this one and merely checks that, which the processor can do for many fields at once. It stops
//! guessing when that does not pay.

use crate::hash::read_deadline;
use crate::packed;

/// With fewer fields to go, a wrong guess costs more than right ones save.
const MIN_FIELDS_TO_GUESS: usize = 16;
/// What a wrong guess costs, and how much may be lost to them, counted in right guesses.
const MISS_COST: usize = 2;
const ALLOWANCE: usize = 4 * MISS_COST;

/// The start of a field, or the end of the last.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub index: usize,
    pub at: usize,
}

/// Where a field's parts start, counted from its name.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub value: usize,
    pub deadline: usize,
    pub size: usize,
}

impl Shape {
    #[inline(always)]
    fn of<const TIMED: bool>(bytes: &[u8]) -> Self {
        let value = packed::size(bytes);
        let deadline = value + packed::size(&bytes[value..]);
        let mut rest = &bytes[deadline..];
        if TIMED {
            read_deadline(&mut rest);
        }
        Self { value, deadline, size: bytes.len() - rest.len() }
    }

    /// Whether `field`, which starts at a name, is sure to have this shape.
    #[inline(always)]
    fn fits<const TIMED: bool>(self, field: &[u8]) -> bool {
        let spans = |start: usize, end: usize| packed::tag_has_size(field[start], end - start);
        spans(0, self.value)
            && spans(self.value, self.deadline)
            && (!TIMED || spans(self.deadline, self.size))
    }
}

impl Spot {
    /// The first field from here that `is_sought`, or else the spot numbered `end`. Those between
    /// have deadlines if `TIMED`. `is_sought` sees a name, and the bytes from its deadline on.
    #[inline(always)]
    pub fn seek<const TIMED: bool>(
        self,
        payload: &[u8],
        end: usize,
        is_sought: impl Fn(&[u8], &[u8]) -> bool,
    ) -> Result<(Self, Shape), Self> {
        let (mut index, mut rest) = (self.index, &payload[self.at..]);
        let spot = |index, rest: &[u8]| Self { index, at: payload.len() - rest.len() };
        let mut credit = if end - index < MIN_FIELDS_TO_GUESS { 0 } else { ALLOWANCE };
        while index < end {
            let shape = Shape::of::<TIMED>(rest);
            if is_sought(&rest[..shape.value], &rest[shape.deadline..]) {
                return Ok((spot(index, rest), shape));
            }
            (index, rest) = (index + 1, &rest[shape.size..]);
            if credit > 0 {
                let first = index;
                while index < end
                    && let Some((field, after)) = rest.split_at_checked(shape.size)
                    && shape.fits::<TIMED>(field)
                {
                    if is_sought(&field[..shape.value], &field[shape.deadline..]) {
                        return Ok((spot(index, rest), shape));
                    }
                    (index, rest) = (index + 1, after);
                }
                credit = (credit + index - first).saturating_sub(MISS_COST);
            }
        }
        Err(spot(index, rest))
    }
}
