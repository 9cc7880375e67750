//! Choosing keys to evict.
//!
//! A sample is a run of neighbours in a table. They are unrelated, as the hash is secret, and
//! unlike scattered picks their cache misses overlap. That makes a large sample cheap, and the
//! coldest few of a large sample are a better choice than the coldest one of a small sample.

use fastrand::Rng;
use mooli_collections::Record;
use mooli_collections::table::CURSOR_BITS;
use mooli_config::MaxmemoryPolicy::{self, *};

use super::Stamps;
use crate::Keyspace;
use crate::keyspace::{Db, Locks};
use crate::locking::{STRIPES, Stalled};

/// The most victims that one sample gives.
const VICTIMS: usize = 4;
/// A sample has this many keys for each of `maxmemory-samples`.
const KEYS_PER_SAMPLE: usize = 8;
/// A sample ends after this much work, in case few keys have a deadline.
const MAX_EXAMINED: usize = 4096;

pub(super) struct Victim {
    coldness: u64,
    pub db: usize,
    pub key: Box<[u8]>,
}

pub(super) struct Sample<'e> {
    policy: MaxmemoryPolicy,
    stamps: &'e Stamps,
    wanted: usize,
    seen: usize,
    /// The records looked at, and the stripes locked.
    pub examined: usize,
    /// The server has no key that the policy may evict.
    pub exhausted: bool,
    /// Coldest first.
    pub victims: Vec<Victim>,
}

fn is_volatile(policy: MaxmemoryPolicy) -> bool {
    matches!(policy, VolatileLru | VolatileLfu | VolatileRandom | VolatileTtl)
}

pub(super) fn may_evict(policy: MaxmemoryPolicy, record: &Record) -> bool {
    !is_volatile(policy) || record.deadline().is_some()
}

impl<'e> Sample<'e> {
    /// Samples as many stripes as it takes, one at a time.
    pub fn take(keyspace: &mut Keyspace<'e>, policy: MaxmemoryPolicy) -> Result<Self, Stalled> {
        let wanted = match policy {
            AllKeysRandom | VolatileRandom => VICTIMS * 2,
            _ => keyspace.config().maxmemory_samples * KEYS_PER_SAMPLE,
        };
        let (stamps, victims) = (&keyspace.engine.memory.stamps, Vec::with_capacity(VICTIMS + 1));
        let mut sample =
            Self { policy, stamps, wanted, seen: 0, examined: 0, exhausted: true, victims };
        let first = keyspace.rng.u8(..);
        for stripe in (0..STRIPES).map(|step| first.wrapping_add(step as u8)) {
            keyspace.transact(Locks::Stripes(&[stripe]), |keyspace| {
                sample.add_stripe(&keyspace.held.get(stripe).dbs, &mut keyspace.rng);
            })?;
            if sample.seen >= wanted || sample.examined >= MAX_EXAMINED {
                break;
            }
        }
        // A sample that is short, because the server has few keys, has fewer that are cold.
        sample.victims.truncate((sample.seen * VICTIMS).div_ceil(wanted));
        Ok(sample)
    }

    /// Each database contributes in proportion to its size, so that all compete on equal terms.
    fn add_stripe(&mut self, dbs: &[Db], rng: &mut Rng) {
        let volatile = is_volatile(self.policy);
        let eligible =
            |share: &Db| if volatile { share.expiring as usize } else { share.table.len() };
        let total: usize = dbs.iter().map(eligible).sum();
        let wanted = (self.wanted - self.seen).min(total);
        self.examined += 1;
        for (db, share) in dbs.iter().enumerate().filter(|(_, share)| eligible(share) > 0) {
            self.exhausted = false;
            let quota = (wanted * eligible(share) + rng.usize(..total)) / total;
            let records = (quota * share.table.len() / eligible(share)).min(MAX_EXAMINED);
            self.add_table(db, share, records, rng);
        }
    }

    fn add_table(&mut self, db: usize, share: &Db, count: usize, rng: &mut Rng) {
        let start = if count < share.table.len() { rng.u64(..1 << CURSOR_BITS) } else { 0 };
        let mut left = count;
        // A run that reaches the end goes on from the start, or the first keys would be favoured.
        for cursor in [start, 0] {
            if left > 0 {
                share.table.scan(cursor, left, |record| {
                    left = left.saturating_sub(1);
                    self.consider(db, record, rng);
                });
            }
        }
    }

    #[inline]
    fn consider(&mut self, db: usize, record: &Record, rng: &mut Rng) {
        self.examined += 1;
        if !may_evict(self.policy, record) {
            return;
        }
        self.seen += 1;
        let coldness = match self.policy {
            AllKeysRandom | VolatileRandom => rng.u64(..),
            VolatileTtl => !record.deadline().unwrap_or_default(),
            _ => self.stamps.coldness(record.stamp()),
        };
        if self.victims.get(VICTIMS - 1).is_none_or(|last| last.coldness < coldness) {
            let place = self.victims.partition_point(|other| other.coldness >= coldness);
            self.victims.insert(place, Victim { coldness, db, key: record.key().into() });
            self.victims.truncate(VICTIMS);
        }
    }
}
