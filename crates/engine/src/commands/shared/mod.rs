//! What several families of commands have in common.

pub mod deadline;
pub mod pop;
pub mod range;
pub mod sample;
pub mod scan;
pub mod sift;

use mooli_collections::{Contents, Stage};

use crate::{Args, Keyspace, Refusal, Result};

/// Fewer elements than this are likely to be in the cache.
pub const LEAST_WORTH_PREFETCHING: usize = 30_000;

#[derive(Debug, thiserror::Error)]
#[error("ERR {0} should be greater than 0")]
pub struct NotAboveZero(pub &'static str);

impl Refusal for NotAboveZero {}

/// A limit for which zero means none.
#[inline]
pub fn zero_is_all(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

/// Reads the `[LIMIT limit]` that ends SINTERCARD and ZINTERCARD.
pub fn cardinality_limit(mut args: Args) -> Result<usize> {
    #[derive(Debug, thiserror::Error)]
    #[error("ERR LIMIT can't be negative")]
    struct Negative;
    impl Refusal for Negative {}

    let mut limit = 0;
    while args.eat("LIMIT") {
        limit = args.count(0, Negative)?;
    }
    args.end().map(|()| zero_is_all(limit))
}

/// Given a key and then members, lets the cache misses of looking those up overlap.
#[inline]
pub fn prefetch_members(keyspace: &mut Keyspace, mut args: Args) {
    const MOST_MEMBERS: usize = 128;
    if args.len() > 2
        && let Ok(key) = args.key()
        && let Some(record) = keyspace.db_mut(key).table.get(key.hash, key.bytes)
        && let Contents::Large(value) = record.contents()
        && value.elements() >= LEAST_WORTH_PREFETCHING
    {
        for stage in [Stage::Slot, Stage::Element, Stage::Beyond] {
            args.rest().iter().take(MOST_MEMBERS).for_each(|member| value.prefetch(member, stage));
        }
    }
}
