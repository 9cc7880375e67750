//! The right to refill a cached key, which any write to that key takes away.
//!
//! Leases are not data. They are neither saved nor replicated, because losing one is always
//! safe: its holder's value is refused, and somebody else fetches it again. A placeholder under
//! the key would show in GET, EXISTS and snapshots.

use std::collections::HashMap;

use mooli_collections::NEVER;
use smallvec::SmallVec;

use super::{Key, Keyspace};
use crate::Result;

/// A lapsed lease that nobody has taken over stays good this long, so that a refill which is
/// always slower than its lease still gets stored.
const LINGER_MS: u64 = 60_000;
const MIN_SWEEP_INTERVAL_MS: u64 = 1000;

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    db: usize,
    pub token: u64,
    /// From this time, another client may take over.
    pub lapses_ms: u64,
}

/// One stripe's leases, by key name.
#[derive(Default)]
pub(crate) struct Leases(HashMap<Box<[u8]>, SmallVec<[Lease; 1]>>);

impl Leases {
    /// Forgets those that lapsed long ago, and returns when to do so again.
    pub fn sweep(&mut self, now_ms: u64) -> u64 {
        let mut next = NEVER;
        self.0.retain(|_, leases| {
            leases.retain(|lease| lease.lapses_ms + LINGER_MS > now_ms);
            leases.iter().for_each(|lease| next = next.min(lease.lapses_ms + LINGER_MS));
            !leases.is_empty()
        });
        self.0.shrink_to(self.0.len() * 2);
        next.max(now_ms + MIN_SWEEP_INTERVAL_MS)
    }
}

impl Keyspace<'_> {
    pub(crate) fn lease(&self, key: Key) -> Option<Lease> {
        let leases = self.held.get(key.stripe()).leases.0.get(key.bytes)?;
        leases.iter().find(|lease| lease.db == self.db).copied()
    }

    /// Gives a new lease on `key` in place of any other, and returns its token.
    pub(crate) fn grant_lease(&mut self, key: Key, length_ms: u64) -> Result<u64> {
        let (db, token, lapses_ms) = (self.db, self.next_token(key)?, self.now_ms() + length_ms);
        let leases = self.held.get_mut(key.stripe()).leases.0.entry(key.bytes.into()).or_default();
        leases.retain(|lease| lease.db != db);
        leases.push(Lease { db, token, lapses_ms });
        self.set_alarm(key.stripe(), lapses_ms + LINGER_MS);
        Ok(token)
    }

    /// Ends the lease on `key`, if there is one, and lets its waiters try again.
    #[inline]
    pub(crate) fn void_lease(&mut self, key: Key) {
        if !self.held.get(key.stripe()).leases.0.is_empty() {
            self.remove_lease(key);
        }
    }

    #[inline(never)]
    fn remove_lease(&mut self, key: Key) {
        let Leases(all) = &mut self.held.get_mut(key.stripe()).leases;
        let Some(leases) = all.get_mut(key.bytes) else { return };
        leases.retain(|lease| lease.db != self.db);
        if leases.is_empty() {
            all.remove(key.bytes);
        }
        self.signal_interested(key, false);
    }

    /// Ends every lease, as when another server may have taken writes. It needs the roaming lock.
    pub fn void_leases(&mut self) {
        self.void_leases_if(|_, _| true);
    }

    /// Ends the leases whose database and key are `chosen`. It needs the roaming lock.
    pub(crate) fn void_leases_if(&mut self, chosen: impl Fn(usize, &[u8]) -> bool) {
        self.lock_all();
        self.held.for_each(|stripe| {
            stripe.leases.0.retain(|key, leases| {
                leases.retain(|lease| {
                    let ends = chosen(lease.db, key);
                    if ends && stripe.interests.contains_key(key) {
                        self.ready.push((lease.db, key.clone()));
                    }
                    !ends
                });
                !leases.is_empty()
            });
        });
    }
}
