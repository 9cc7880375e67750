//! Work on whole databases. All but selecting needs the roaming lock.

use std::sync::atomic::Ordering;

use mooli_collections::Record;

use super::{Db, Keyspace};
use crate::locking::STRIPES;
use crate::{Error, Result};

const EVEN_SHARE: usize = 16;

/// The size of one database.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub keys: usize,
    pub expiring: usize,
    deadline_sum: u128,
}

impl Census {
    pub(crate) fn add(&mut self, db: &Db) {
        self.keys += db.table.len();
        self.expiring += db.expiring as usize;
        self.deadline_sum += db.deadline_sum;
    }

    /// The mean time left to the keys that have a deadline.
    pub fn mean_ttl_ms(&self, now_ms: u64) -> u64 {
        let mean = self.deadline_sum.checked_div(self.expiring as u128);
        mean.map_or(0, |deadline| (deadline as u64).saturating_sub(now_ms))
    }
}

impl Keyspace<'_> {
    /// The number of the selected database.
    #[inline]
    pub fn db(&self) -> usize {
        self.db
    }

    /// Checks that a client's number names a database.
    pub fn database(&self, number: i64) -> Result<usize> {
        let db = usize::try_from(number).ok();
        db.filter(|&db| db < self.engine.databases).ok_or(Error::NoSuchDatabase)
    }

    /// Runs `work` with another database selected, and selects this one again.
    pub fn in_db<T>(&mut self, db: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.db, db);
        let outcome = work(self);
        self.db = before;
        outcome
    }

    /// The number of keys in the selected database, expired ones too.
    pub fn count_keys(&mut self) -> usize {
        self.survey().total
    }

    /// The size of any database, which takes every stripe.
    pub fn census(&mut self, db: usize) -> Census {
        self.lock_all();
        let mut census = Census::default();
        self.held.for_each(|stripe| census.add(&stripe.dbs[db]));
        census
    }

    /// How many keys are watched, how many are waited for, and how many of those by a client
    /// that minds their deletion.
    pub(crate) fn count_interests(&mut self) -> [usize; 3] {
        self.lock_all();
        let mut counts = [0; 3];
        self.held.for_each(|stripe| {
            for interest in stripe.interests.values() {
                let waiting = || interest.waiters.iter().filter(|waiter| waiter.ticket.is_open());
                counts[0] += usize::from(interest.watchers.iter().any(|watcher| watcher.is_live()));
                counts[1] += usize::from(waiting().next().is_some());
                counts[2] += usize::from(waiting().any(|waiter| waiter.on_any_change));
            }
        });
        counts
    }

    /// Every live record of the selected database.
    pub fn records(&mut self) -> impl Iterator<Item = &Record> {
        let (stripes, keyspace) = (self.hold_occupied().occupied.clone(), &*self);
        let shares = stripes.into_iter().map(|stripe| &keyspace.held.get(stripe).dbs[keyspace.db]);
        shares.flat_map(|share| share.table.iter()).filter(|record| !keyspace.has_expired(record))
    }

    /// Visits about `count` records from `cursor`, expired ones too, and returns the next
    /// cursor. Its low byte is a stripe, and the rest a place in that stripe's table.
    pub fn scan(&mut self, cursor: u64, count: usize, mut visit: impl FnMut(&Record)) -> u64 {
        let (mut next, mut place, mut seen) = (Some(cursor as u8), cursor >> 8, 0);
        // Meeting an empty stripe shows that there are likely more to skip.
        let mut counts = None;
        while let Some(stripe) = next {
            let table = &self.held.get_mut(stripe).dbs[self.db].table;
            if table.is_empty() {
                counts = counts.or_else(|| Some(self.survey()));
                place = 0;
            } else if seen >= count {
                return stripe.into();
            } else {
                place = table.scan(place, count - seen, |record| {
                    seen += 1;
                    visit(record);
                });
            }
            if place != 0 {
                return place << 8 | u64::from(stripe);
            }
            next = counts
                .as_ref()
                .map_or(stripe.checked_add(1), |counts| counts.occupied_after(stripe));
        }
        0
    }

    /// Any key of the selected database, possibly an expired one.
    pub fn random_key(&mut self) -> Option<Box<[u8]>> {
        // Outside a cluster, a stripe with this many keys has about as many as any other.
        let mut fair = Some(self.rng.u8(..)).filter(|&stripe| {
            self.engine.routing.is_none()
                && self.held.get_mut(stripe).dbs[self.db].table.len() >= EVEN_SHARE
        });
        // A stripe that the survey chooses may be emptied before it is held.
        loop {
            let stripe = fair.take().or_else(|| self.survey().random_stripe(&mut self.rng))?;
            let table = &self.held.get_mut(stripe).dbs[self.db].table;
            if let Some(slot) = table.random(&mut self.rng) {
                return Some(table[slot].key().into());
            }
        }
    }

    /// Tells the clients interested in keys of `db` that exist there, or in `other`.
    pub(crate) fn signal_database(&mut self, db: usize, other: usize) {
        for stripe in 0..=u8::MAX {
            let stripe_data = self.held.get_mut(stripe);
            let names: Vec<_> = stripe_data.interests.keys().cloned().collect();
            for name in names {
                let key = self.key(&name);
                let exists = |db| self.in_db(db, |keyspace| keyspace.peek(key).is_some());
                if [db, other].map(exists).contains(&true) {
                    self.in_db(db, |keyspace| keyspace.signal_interested(key, true));
                }
            }
        }
    }

    /// Empties a database. The memory is freed in the background if `lazily`, and otherwise
    /// once the stripes have been released.
    pub fn flush(&mut self, db: usize, lazily: bool) {
        let keys = self.census(db).keys;
        self.count_changes(keys);
        self.void_leases_if(|other, _| other == db);
        self.invalidations.everything = true;
        if let Some(routing) = &self.engine.routing {
            routing.flushes.fetch_add(1, Ordering::Relaxed);
        }
        if keys == 0 {
            return;
        }
        self.signal_database(db, db);
        self.engine.survey.mark_all();
        let mut tables = Vec::with_capacity(STRIPES);
        self.held.for_each(|stripe| {
            let share = std::mem::take(&mut stripe.dbs[db]);
            tables.extend(self.engine.capture.keep_if_needed(share, stripe.mark));
        });
        if lazily {
            self.engine.chores.free_later(Box::new(tables), keys);
        } else {
            self.litter.push(Box::new(tables));
        }
    }

    pub fn swap(&mut self, first: usize, second: usize) {
        self.lock_all();
        self.count_changes(1);
        if first != second {
            self.invalidations.everything = true;
            self.void_leases_if(|db, _| db == first || db == second);
            self.signal_database(first, second);
            self.signal_database(second, first);
            self.engine.survey.mark_all();
            self.held.for_each(|stripe| stripe.dbs.swap(first, second));
        }
    }
}
