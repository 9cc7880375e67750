//! The three ways to name a stretch of a sorted set, each of which comes down to ranks.

use std::ops::{Bound, Range};

use mooli_collections::zset::ZSet;
use mooli_resp::float::parse_double_lenient;
use mooli_resp::parse_integer;

use super::{Order, ZSetError};
use crate::commands::shared::range::span;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Member,
}

#[derive(Clone, Copy)]
pub enum Interval<'a> {
    /// Both ends are included, and a negative one counts from the far end.
    Ranks(i64, i64, Order),
    Scores(Bound<f64>, Bound<f64>),
    Members(Bound<&'a [u8]>, Bound<&'a [u8]>),
    Empty,
}

impl<'a> Interval<'a> {
    /// Reads the ends of an interval that is walked in `order`.
    #[inline]
    pub fn parse(by: By, order: Order, from: &'a [u8], to: &'a [u8]) -> Result<Self> {
        let (min, max) = if order == Order::Ascending { (from, to) } else { (to, from) };
        Ok(match by {
            By::Rank => {
                let ends = parse_integer(from).zip(parse_integer(to));
                ends.map(|(from, to)| Self::Ranks(from, to, order)).ok_or(Error::NotInteger)?
            }
            By::Score => {
                Self::Scores(score_bound(min, f64::NEG_INFINITY)?, score_bound(max, f64::INFINITY)?)
            }
            By::Member => {
                let members = Self::Members(member_bound(min)?, member_bound(max)?);
                if min.starts_with(b"+") || max.starts_with(b"-") { Self::Empty } else { members }
            }
        })
    }

    #[inline]
    pub fn ranks(self, set: ZSet) -> Range<usize> {
        match self {
            Self::Ranks(from, to, order) => {
                let steps = span(from, to, set.len());
                order.page(0..set.len(), steps.start, steps.len())
            }
            Self::Scores(min, max) => set.ranks_by_score(min, max),
            Self::Members(min, max) => set.ranks_by_member(min, max),
            Self::Empty => 0..0,
        }
    }
}

/// A bound that includes `extreme` needs no search.
#[inline]
fn score_bound(word: &[u8], extreme: f64) -> Result<Bound<f64>, ZSetError> {
    let number = |text| parse_double_lenient(text).ok_or(ZSetError::BadScoreBound);
    match word {
        [b'(', rest @ ..] => number(rest).map(Bound::Excluded),
        _ => number(word)
            .map(|score| if score == extreme { Bound::Unbounded } else { Bound::Included(score) }),
    }
}

fn member_bound(word: &[u8]) -> Result<Bound<&[u8]>, ZSetError> {
    match word {
        [b'[', member @ ..] => Ok(Bound::Included(member)),
        [b'(', member @ ..] => Ok(Bound::Excluded(member)),
        [b'+' | b'-'] | [b'+' | b'-', 0, ..] => Ok(Bound::Unbounded),
        _ => Err(ZSetError::BadMemberBound),
    }
}
