//! Bitwise operations across strings. The result is as long as the longest, and the others go on
//! with zeros.

use crate::vector::widest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Xor,
    /// Set in none of the sources.
    Not,
    /// Set in the first source and in no other.
    Diff,
    /// Set in some other source and not in the first.
    Diff1,
    /// Set in the first source and in some other.
    AndOr,
    /// Set in exactly one source.
    One,
}

/// How much of the result is worked on at a time, so that it stays in the nearest cache.
const STRETCH_BYTES: usize = 4096;

impl Operator {
    pub fn combine(self, mut sources: Vec<&[u8]>) -> Vec<u8> {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let (mut result, mut scratch) = (Vec::with_capacity(len), Vec::new());
        while result.len() < len {
            let (start, size) = (result.len(), STRETCH_BYTES.min(len - result.len()));
            let mut parts = sources.iter_mut().map(|rest| {
                let part;
                (part, *rest) = rest.split_at(size.min(rest.len()));
                part
            });
            result.extend_from_slice(parts.next().unwrap_or_default());
            result.resize(start + size, 0);
            widest(
                #[inline(always)]
                || self.fold(&mut result[start..], parts, &mut scratch),
            );
            // Sources that have ended all act alike, so one stands for them. The first is special.
            let mut has_ended = false;
            let ended = sources
                .extract_if(1.., |rest| rest.is_empty() && std::mem::replace(&mut has_ended, true));
            ended.for_each(drop);
        }
        result
    }

    /// Turns a stretch of the first source into that of the result.
    #[inline(always)]
    fn fold<'a>(
        self,
        main: &mut [u8],
        others: impl Iterator<Item = &'a [u8]>,
        extra: &mut Vec<u8>,
    ) {
        // The union of the others; for `One`, the bits seen more than once.
        extra.clear();
        if matches!(self, Self::Diff | Self::Diff1 | Self::AndOr | Self::One) {
            extra.resize(main.len(), 0);
        }
        let mut shortest = main.len();
        for other in others {
            shortest = shortest.min(other.len());
            match self {
                Self::And => apply(main, other, |a, b| a & b),
                Self::Or | Self::Not => apply(main, other, |a, b| a | b),
                Self::Xor => apply(main, other, |a, b| a ^ b),
                Self::Diff | Self::Diff1 | Self::AndOr => apply(extra, other, |a, b| a | b),
                Self::One => {
                    for ((repeated, seen), new) in extra.iter_mut().zip(&mut *main).zip(other) {
                        *repeated |= *seen & new;
                        *seen |= new;
                    }
                }
            }
        }
        match self {
            Self::Or | Self::Xor => {}
            Self::And => main[shortest..].fill(0),
            Self::Not => main.iter_mut().for_each(|byte| *byte = !*byte),
            Self::Diff | Self::One => apply(main, extra, |a, b| a & !b),
            Self::Diff1 => apply(main, extra, |a, b| !a & b),
            Self::AndOr => apply(main, extra, |a, b| a & b),
        }
    }
}

/// Applies `operation` to as much of `target` as `source` covers.
#[inline(always)]
fn apply(target: &mut [u8], source: &[u8], operation: impl Fn(u8, u8) -> u8) {
    for (byte, &other) in target.iter_mut().zip(source) {
        *byte = operation(*byte, other);
    }
}
