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
        match self {
            Self::And => {
                let mut shortest = first.len();
                let others = others.inspect(|other| shortest = shortest.min(other.len()));
                reduce(result, size, first, others, |a, b| a & b);
                result[start + shortest..].fill(0);
            }
            Self::Or => reduce(result, size, first, others, |a, b| a | b),
            Self::Xor => reduce(result, size, first, others, |a, b| a ^ b),
            Self::Not => {
                result.extend(first.iter().map(|byte| !byte));
                result.resize(start + size, 0xff);
                for other in others {
                    apply(&mut result[start..], other, |a, b| a & !b);
                }
            }
            Self::Diff | Self::Diff1 | Self::AndOr | Self::One => {
                result.extend_from_slice(first);
                result.resize(start + size, 0);
                self.weigh_against(&mut result[start..], others, extra);
            }
        }
    }

    /// Turns a stretch of the first source into that of the result.
    #[inline(always)]
    fn weigh_against<'a>(
        self,
        main: &mut [u8],
        others: impl Iterator<Item = &'a [u8]>,
        extra: &mut Vec<u8>,
    ) {
        // The union of the others; for `One`, the bits seen more than once.
        extra.clear();
        extra.resize(main.len(), 0);
        for other in others {
            if self == Self::One {
                for ((repeated, seen), new) in extra.iter_mut().zip(&mut *main).zip(other) {
                    *repeated |= *seen & new;
                    *seen |= new;
                }
            } else {
                apply(extra, other, |a, b| a | b);
            }
        }
        match self {
            Self::Diff1 => apply(main, extra, |a, b| !a & b),
            Self::AndOr => apply(main, extra, |a, b| a & b),
            _ => apply(main, extra, |a, b| a & !b),
        }
    }
}

/// Appends `size` bytes that are the `operation` on all the sources, as far as each goes.
/// Memory serves two sources faster together than in turn.
#[inline(always)]
fn reduce<'a>(
    result: &mut Vec<u8>,
    size: usize,
    first: &[u8],
    mut others: impl Iterator<Item = &'a [u8]>,
    operation: impl Fn(u8, u8) -> u8,
) {
    let start = result.len();
    let (both, rest) = join(first, others.next().unwrap_or_default(), &operation);
    result.extend(both);
    result.extend_from_slice(rest);
    result.resize(start + size, 0);
    while let Some(first) = others.next() {
        let (both, rest) = join(first, others.next().unwrap_or_default(), &operation);
        let (head, tail) = result[start..].split_at_mut(both.len());
        for (byte, other) in head.iter_mut().zip(both) {
            *byte = operation(*byte, other);
        }
        apply(tail, rest, &operation);
    }
}

/// The `operation` on two sources as far as both go, and the rest of the longer.
#[inline(always)]
fn join<'a>(
    a: &'a [u8],
    b: &'a [u8],
    operation: impl Fn(u8, u8) -> u8,
) -> (impl ExactSizeIterator<Item = u8>, &'a [u8]) {
    let rest = a.get(b.len()..).unwrap_or_else(|| &b[a.len()..]);
    (a.iter().zip(b).map(move |(&a, &b)| operation(a, b)), rest)
}

/// Applies `operation` to as much of `target` as `source` covers.
#[inline(always)]
fn apply(target: &mut [u8], source: &[u8], operation: impl Fn(u8, u8) -> u8) {
    for (byte, &other) in target.iter_mut().zip(source) {
        *byte = operation(*byte, other);
    }
}
