//! Collects members, and then lays them out once at their final size.
//!
//! Inserting them one by one would copy a bucket each time. It is slower still when they come in
//! hash order, as those of another collection do, since a small table then has them all in one spot.

use super::{Buckets, Member, Members};
use crate::{KeyHash, Table, short};

pub(crate) struct Staging<T> {
    /// Each short member's hash, and where in `bytes` it is, after a byte of its size.
    short: Vec<(KeyHash, usize)>,
    bytes: Vec<u8>,
    long: Vec<(KeyHash, T)>,
}

impl<T> Default for Staging<T> {
    fn default() -> Self {
        Self { short: Vec::new(), bytes: Vec::new(), long: Vec::new() }
    }
}

impl<T: Member> Staging<T> {
    #[inline]
    pub fn push_short(&mut self, hash: KeyHash, entry: &[u8]) {
        self.short.push((hash, self.bytes.len()));
        short::append(&mut self.bytes, [entry.len() as u8], 1, entry);
    }

    #[inline]
    pub fn push_long(&mut self, hash: KeyHash, member: T) {
        self.long.push((hash, member));
    }

    /// Of members with one key, any one is kept. `due` sees each long one that is kept, once.
    pub fn finish(mut self, due: impl FnMut(&T) -> u64) -> Members<T> {
        let short = Buckets::build(&self.short, &self.bytes);
        self.long.sort_unstable_by(|(a, first), (b, second)| {
            a.0.cmp(&b.0).then_with(|| first.key().cmp(second.key()))
        });
        self.long.dedup_by(|(a, first), (b, second)| a == b && first.key() == second.key());
        if short.len() > 0 {
            self.long.retain(|(hash, member)| short.find(*hash, member.key().into()).is_none());
        }
        let Ok(long) = Table::build(self.long, due) else { unreachable!("the keys are distinct") };
        Members { short, long }
    }
}
