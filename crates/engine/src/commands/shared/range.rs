//! Positions that count from the end when they are negative.

use std::ops::Range;

#[inline]
fn resolve(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}

/// The element that `index` names, if it exists.
#[inline]
pub fn position(index: i64, len: usize) -> Option<usize> {
    usize::try_from(resolve(index, len)).ok().filter(|&index| index < len)
}

/// The elements from `start` to `stop` inclusive, of those that exist.
#[inline]
pub fn span(start: i64, stop: i64, len: usize) -> Range<usize> {
    let start = resolve(start, len).clamp(0, len as i64);
    start as usize..resolve(stop, len).saturating_add(1).clamp(start, len as i64) as usize
}

/// Like [`span`], but in a string a `stop` before the beginning still takes the first unit.
#[inline]
pub fn string_span(start: i64, stop: i64, len: usize) -> Range<usize> {
    span(start, resolve(stop, len).max(0), len)
}

/// Whether GETRANGE and BITCOUNT take nothing, whatever the string's length.
#[inline]
pub fn is_crossed(start: i64, stop: i64) -> bool {
    stop < start && start < 0
}
