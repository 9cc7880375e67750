//! A sorted array of integers, after one byte that gives their common width.

use std::ops::Range;

use crate::packed;

#[derive(Clone, Copy)]
pub(super) struct Integers<'a> {
    /// Zero when there is no payload yet.
    width: usize,
    len: usize,
    payload: &'a [u8],
}

/// Where integer `index` starts in a payload.
#[inline]
pub(super) fn offset(width: usize, index: usize) -> usize {
    1 + index * width
}

/// The payload for distinct numbers in ascending order.
pub(super) fn payload(numbers: &[i64]) -> Vec<u8> {
    let Some((&least, &greatest)) = numbers.first().zip(numbers.last()) else { return Vec::new() };
    let width = packed::signed_width(least).max(packed::signed_width(greatest));
    let mut payload = Vec::with_capacity(offset(width, numbers.len()) + size_of::<i64>());
    payload.push(width as u8);
    numbers.iter().for_each(|&number| packed::append_number(number as u64, width, &mut payload));
    payload
}

impl<'a> Integers<'a> {
    #[inline]
    pub(super) fn new(payload: &'a [u8]) -> Self {
        let (width, len) = match payload {
            [] => (0, 0),
            [width, rest @ ..] => (*width, rest.len() as u32 / u32::from(*width)),
        };
        Self { width: width.into(), len: len as usize, payload }
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn width(self) -> usize {
        self.width
    }

    #[inline]
    pub(super) fn place(self, index: usize) -> Range<usize> {
        offset(self.width, index)..offset(self.width, index + 1)
    }

    #[inline]
    pub(super) fn get(self, index: usize) -> i64 {
        let place = self.place(index);
        // One load of the eight bytes that end with the integer, where there are eight.
        match self.payload[..place.end].last_chunk() {
            Some(word) => i64::from_le_bytes(*word) >> (64 - 8 * self.width),
            None => packed::read_signed(&self.payload[place]),
        }
    }

    #[inline]
    pub(super) fn iter(self) -> impl Iterator<Item = i64> + Clone {
        (0..self.len).map(move |index| self.get(index))
    }

    /// The index of `number`, or else where it belongs.
    #[inline]
    pub(super) fn search(self, number: i64) -> Result<usize, usize> {
        let (mut low, mut size) = (0, self.len);
        while size > 1 {
            let middle = low + size / 2;
            low = std::hint::select_unpredictable(self.get(middle) <= number, middle, low);
            size -= size / 2;
        }
        match (size == 1).then(|| self.get(low)) {
            Some(found) if found == number => Ok(low),
            found => Err(low + usize::from(found.is_some_and(|found| found < number))),
        }
    }

    /// Like [`search`](Self::search), first trying the few places from `index` on.
    #[inline]
    pub(super) fn search_near(self, index: usize, number: i64) -> Result<usize, usize> {
        const STEPS: usize = 4;
        if index == 0 || self.get(index - 1) < number {
            for index in index..index + STEPS {
                match (index < self.len).then(|| self.get(index)) {
                    Some(found) if found < number => {}
                    found => return if found == Some(number) { Ok(index) } else { Err(index) },
                }
            }
        }
        self.search(number)
    }

    /// The payload with a new `width`, unless that is what it has.
    #[inline]
    pub(super) fn widened(self, width: usize) -> Option<Vec<u8>> {
        (width != self.width).then(|| {
            let bytes = self.iter().flat_map(|number| number.to_le_bytes().into_iter().take(width));
            [width as u8].into_iter().chain(bytes).collect()
        })
    }
}
