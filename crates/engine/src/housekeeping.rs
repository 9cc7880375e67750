//! Work that no client asks for: sweeping expired keys, and freeing what is too big to free
//! on the request path. One background thread calls [`Housekeeper::tick`].

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::keyspace::{Expiry, Locks};
use crate::locking::STRIPES;
use crate::pubsub::tracking::Purge;
use crate::stats::Counters;
use crate::{Engine, Keyspace, memory};

/// The wait between ticks when there is nothing to catch up on.
pub(crate) const IDLE: Duration = Duration::from_millis(50);
/// The wait when there is.
const BRIEF: Duration = Duration::from_micros(500);
/// The records that a tick examines if none has expired. A worker may be waiting for the same
/// processor, so this is about as much work as a few batches of commands.
const EXAMINATIONS_PER_TICK: usize = 2000;
/// The rest that follows each examination. When deadlines are spread evenly every segment is
/// always a little due, and sweeping each at once would cost far more than the memory is worth.
const REST_PER_EXAMINATION: Duration = Duration::from_nanos(2500);
/// For each expired key, this many examinations need no rest, and the tick lasts for this many more.
const RESTLESS_PER_EXPIRY: usize = 50;
const LONGER_PER_EXPIRY: usize = 8;
/// A tick ends after this many expiries in any case.
const EXPIRIES_PER_TICK: usize = 4000;
/// It also ends after looking at this many shares of databases in a row and finding nothing due.
const QUIET_SHARES_PER_TICK: usize = 20_000;

/// Gives back the room that a burst left in a map, after a removal.
#[inline]
pub(crate) fn shrink_if_sparse<K: Eq + Hash, V>(map: &mut HashMap<K, V>) {
    map.shrink_to(4 * (map.len() + 1));
}

/// A stripe, a database and a key.
type Place = (u8, usize, Box<[u8]>);

/// Jobs that other threads have left.
#[derive(Default)]
pub(crate) struct Chores {
    /// Each with the number of keys' values that it holds.
    garbage: Mutex<Vec<(Box<dyn Send>, usize)>>,
    pending_objects: AtomicUsize,
    /// Keys with finished watchers or waiters, whose stripes were busy.
    unpruned: Mutex<Vec<Place>>,
}

impl Chores {
    pub fn free_later(&self, garbage: Box<dyn Send>, objects: usize) {
        self.pending_objects.fetch_add(objects, Ordering::Relaxed);
        self.garbage.lock().push((garbage, objects));
    }

    pub fn pending_objects(&self) -> usize {
        self.pending_objects.load(Ordering::Relaxed)
    }

    fn free_now(&self, counters: &Counters) {
        let garbage = std::mem::take(&mut *self.garbage.lock());
        for (garbage, objects) in garbage {
            drop(garbage);
            counters.lazyfreed_objects.add(objects as u64);
            self.pending_objects.fetch_sub(objects, Ordering::Relaxed);
        }
    }
}

impl Engine {
    /// Forgets the finished watchers and waiters of `key`, now or soon, without waiting.
    pub(crate) fn prune(&self, stripe: u8, db: usize, key: &[u8]) {
        match self.stripes.try_lock(stripe) {
            Some(mut stripe) => stripe.prune(db, key),
            None => self.chores.unpruned.lock().push((stripe, db, key.into())),
        }
    }
}

pub struct Housekeeper<'e> {
    keyspace: Keyspace<'e>,
    next_stripe: u8,
    purge: Purge,
}

impl<'e> Housekeeper<'e> {
    /// The calling thread is unparked when a tick is needed sooner than the last one said.
    pub fn new(engine: &'e Engine) -> Self {
        engine.alarms.listen();
        Self { keyspace: Keyspace::new(engine), next_stripe: 0, purge: Purge::default() }
    }

    /// Does a short slice of work, and returns how long to wait before the next.
    pub fn tick(&mut self) -> Duration {
        let engine = self.keyspace.engine;
        engine.stats.sample(engine.clock.now_ms());
        engine.end_pauses(engine.clock.now_ms());
        self.keyspace.ring_alarms();
        let rest = self.sweep();
        self.purge.advance(&mut self.keyspace);
        self.keyspace.limit_tracking();
        let unpruned = std::mem::take(&mut *engine.chores.unpruned.lock());
        unpruned.into_iter().for_each(|(stripe, db, key)| engine.prune(stripe, db, &key));
        engine.chores.free_now(&self.keyspace.counters);
        let wait = memory::tend(&mut self.keyspace);
        if engine.effects.safe() < engine.effects.head() {
            engine.effects.pump();
        }
        let alarm =
            Duration::from_millis(engine.alarms.next_ms()).saturating_sub(engine.clock.now());
        rest.min(alarm).max(BRIEF).min(wait)
    }

    /// Sweeps a segment of each stripe in turn, and returns how long to rest.
    fn sweep(&mut self) -> Duration {
        let enough_quiet =
            STRIPES.min(QUIET_SHARES_PER_TICK.div_ceil(self.keyspace.engine.databases));
        let (mut examined, mut expired, mut quiet) = (0, 0, 0);
        while examined < EXAMINATIONS_PER_TICK + expired * LONGER_PER_EXPIRY
            && expired < EXPIRIES_PER_TICK
        {
            let stripe = self.next_stripe;
            self.next_stripe = stripe.wrapping_add(1);
            let swept = self.keyspace.transact(Locks::Stripes(&[stripe]), |keyspace| {
                (keyspace.expiry == Expiry::Delete).then(|| keyspace.sweep(stripe)).flatten()
            });
            match swept {
                Ok(Some(swept)) => {
                    (examined, expired, quiet) =
                        (examined + swept.examined, expired + swept.expired, 0)
                }
                _ => quiet += 1,
            }
            if quiet == enough_quiet {
                return IDLE;
            }
        }
        IDLE.min(
            REST_PER_EXAMINATION * examined.saturating_sub(expired * RESTLESS_PER_EXPIRY) as u32,
        )
    }
}
