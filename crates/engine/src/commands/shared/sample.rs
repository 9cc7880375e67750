//! Drawing several random elements, as SRANDMEMBER, HRANDFIELD and ZRANDMEMBER do.

use std::hash::Hash;

use fastrand::Rng;
use foldhash::{HashSet, HashSetExt};
use mooli_resp::Reply;

use crate::{Args, Error, Result};

/// A negative count asks for a reply that no stored data bounds, so these do.
const MAX_REPEATING_DRAWS: usize = 10_000_000;
const MAX_REPEATING_BYTES: usize = 512 << 20;
/// Up to this size a collection is usually packed, and walking it once beats drawing one by one.
const WALKED_WHOLE: usize = 512;

/// A collection to draw from.
pub trait Population: Copy {
    type Item: Copy;

    fn size(self) -> usize;
    fn items(self) -> impl Iterator<Item = Self::Item>;
    /// Called only if there are items.
    fn draw(self, rng: &mut Rng) -> Self::Item;
    /// What tells an item from the others.
    fn identity(item: Self::Item) -> impl Hash + Eq;
}

#[derive(Clone, Copy)]
pub struct Count {
    wanted: usize,
    repeats: bool,
}

fn out_of_range() -> Error {
    Error::other("ERR value is out of range")
}

impl Count {
    /// Reads a count, which is negative to allow repeats.
    pub fn parse(args: &mut Args) -> Result<Self> {
        let count = args.integer_in(-i64::MAX..=i64::MAX)?;
        Ok(Self { wanted: count.unsigned_abs() as usize, repeats: count < 0 })
    }

    /// Reads the last word, if there is one: a `keyword` that asks for pairs.
    pub fn in_pairs(self, mut args: Args, keyword: &str) -> Result<bool> {
        let pairs = args.eat(keyword);
        args.end()?;
        if pairs && self.wanted > i64::MAX as usize / 2 { Err(out_of_range()) } else { Ok(pairs) }
    }

    /// Replies with an array of drawn items. `write` gives one reply for each, or two if they
    /// are `pairs`.
    pub fn reply<P: Population>(
        self,
        population: Option<P>,
        pairs: bool,
        rng: &mut Rng,
        reply: &mut Reply,
        write: impl Fn(&mut Reply, P::Item),
    ) -> Result<()> {
        let Some(population) = population.filter(|population| population.size() > 0) else {
            reply.array(0);
            return Ok(());
        };
        let size = population.size();
        let mut left = if self.repeats { self.wanted } else { self.wanted.min(size) };
        let (start, nested) = (reply.bytes.len(), pairs && reply.is_resp3());
        reply.array(if pairs && !nested { 2 * left } else { left });
        let emit = |reply: &mut Reply, item| {
            if nested {
                reply.array(2);
            }
            write(reply, item);
        };
        let walk = left > size / 3 || (size <= WALKED_WHOLE && left > 1);
        if self.repeats {
            if left > MAX_REPEATING_DRAWS {
                return Err(out_of_range());
            }
            let all: Option<Vec<_>> = walk.then(|| population.items().collect());
            while left > 0 && !reply.is_overflowed() {
                let listed = all.as_ref().map(|all| all[rng.usize(..size)]);
                emit(reply, listed.unwrap_or_else(|| population.draw(rng)));
                left -= 1;
                if reply.bytes.len() - start > MAX_REPEATING_BYTES {
                    return Err(out_of_range());
                }
            }
        } else if walk {
            // Taking each with probability wanted / remaining makes every subset equally likely.
            let mut remaining = size;
            population.items().for_each(|item| {
                if rng.usize(..remaining) < left {
                    emit(reply, item);
                    left -= 1;
                }
                remaining -= 1;
            });
        } else {
            let mut seen = HashSet::with_capacity(left);
            while seen.len() < left {
                let item = population.draw(rng);
                if seen.insert(P::identity(item)) {
                    emit(reply, item);
                }
            }
        }
        Ok(())
    }
}
