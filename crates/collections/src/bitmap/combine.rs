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
            let size = STRETCH_BYTES.min(len - result.len());
            let parts = sources.iter_mut().map(|rest| {
                let part;
                (part, *rest) = rest.split_at(size.min(rest.len()));
                part
            });
            widest(
                #[inline(always)]
                || self.fold(&mut result, size, parts, &mut scratch),
            );
            // Sources that have ended all act alike, so one stands for them. The first is special.
            let mut has_ended = false;
            let ended = sources
                .extract_if(1.., |rest| rest.is_empty() && std::mem::replace(&mut has_ended, true));
            ended.for_each(drop);
        }
        result
    }

    /// Appends `size` bytes to `result`, given that stretch of each source.
    #[inline(always)]
    fn fold<'a>(
        self,
        result: &mut Vec<u8>,
        size: usize,
        mut others: impl Iterator<Item = &'a [u8]>,
        extra: &mut Vec<u8>,
    ) {
        let (start, first) = (result.len(), others.next().unwrap_or_default());
        // Where order does not matter, the first two sources are read together, which saves a pass.
        let mut shortest = match self {
            Self::And => append(result, first, others.next(), |a, b| a & b),
            Self::Or => append(result, first, others.next(), |a, b| a | b),
            Self::Xor => append(result, first, others.next(), |a, b| a ^ b),
            _ => append(result, first, None, |a, _| a),
        };
        result.resize(start + size, 0);
        let main = &mut result[start..];
        // The union of the others; for `One`, the bits seen more than once.
        extra.clear();
        if matches!(self, Self::Diff | Self::Diff1 | Self::AndOr | Self::One) {
            extra.resize(main.len(), 0);
        }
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

/// Appends the `operation` on two sources, and then the rest of the longer. Returns the length of
/// the shorter.
#[inline(always)]
fn append(
    result: &mut Vec<u8>,
    first: &[u8],
    second: Option<&[u8]>,
    operation: impl Fn(u8, u8) -> u8,
) -> usize {
    let Some(second) = second else {
        result.extend_from_slice(first);
        return first.len();
    };
    result.extend(first.iter().zip(second).map(|(&a, &b)| operation(a, b)));
    let shared = first.len().min(second.len());
    result.extend_from_slice(&first[shared..]);
    result.extend_from_slice(&second[shared..]);
    shared
}

/// Applies `operation` to as much of `target` as `source` covers.
#[inline(always)]
fn apply(target: &mut [u8], source: &[u8], operation: impl Fn(u8, u8) -> u8) {
    for (byte, &other) in target.iter_mut().zip(source) {
        *byte = operation(*byte, other);
    }
}
