//! Wakes the clients that wait for a time as well as for a key: a lock's deadline, or the end of
//! a lease. The expiry sweep would be tens of milliseconds late.
//!
//! An alarm is kept with its key's waiters, and so goes when they do. The housekeeper knows only
//! each stripe's earliest, and sleeps until the first of those.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, Thread};

use mooli_collections::NEVER;
use parking_lot::Mutex;

use crate::housekeeping::IDLE;
use crate::keyspace::{Expiry, Locks};
use crate::locking::STRIPES;
use crate::{Key, Keyspace};

const IDLE_MS: u64 = IDLE.as_millis() as u64;

pub(crate) struct Alarms {
    /// Each is written only under its stripe.
    earliest_ms: [AtomicU64; STRIPES],
    sleeper: Mutex<Option<Thread>>,
}

impl Default for Alarms {
    fn default() -> Self {
        Self { earliest_ms: [const { AtomicU64::new(NEVER) }; STRIPES], sleeper: Mutex::default() }
    }
}

impl Alarms {
    /// Has this thread unparked whenever an alarm is set that it might sleep through.
    pub fn listen(&self) {
        *self.sleeper.lock() = Some(thread::current());
    }

    pub fn next_ms(&self) -> u64 {
        self.earliest_ms.iter().map(|at| at.load(Ordering::Acquire)).fold(NEVER, u64::min)
    }
}

impl Keyspace<'_> {
    /// Lets the waiters of `key` try again at `at_ms`, or sooner. Those that still wait then must
    /// ask again.
    pub(crate) fn wake_waiters_at(&mut self, key: Key, at_ms: u64) {
        if let Some(interest) = self.held.get_mut(key.stripe()).interests.get_mut(key.bytes) {
            interest.alarm_ms = Some(interest.alarm_ms.map_or(at_ms, |other| other.min(at_ms)));
            self.set_alarm(key.stripe(), at_ms);
        }
    }

    /// Has the housekeeper visit a stripe, which is held, no later than `at_ms`.
    pub(crate) fn set_alarm(&self, stripe: u8, at_ms: u64) {
        let Alarms { earliest_ms, sleeper } = &self.engine.alarms;
        let earliest = &earliest_ms[usize::from(stripe)];
        if at_ms < earliest.load(Ordering::Relaxed) {
            earliest.store(at_ms, Ordering::Release);
            if at_ms <= self.now_ms() + IDLE_MS {
                sleeper.lock().iter().for_each(Thread::unpark);
            }
        }
    }

    /// Visits the stripes whose alarms are due. One that a script holds stays due.
    pub(crate) fn ring_alarms(&mut self) {
        let (engine, now) = (self.engine, self.engine.clock.now_ms());
        for (stripe, earliest) in (0..=u8::MAX).zip(&engine.alarms.earliest_ms) {
            if earliest.load(Ordering::Acquire) <= now {
                let _ = self.transact(Locks::Stripes(&[stripe]), |keyspace| {
                    earliest.store(keyspace.ring(stripe), Ordering::Release);
                });
            }
        }
    }

    /// Does what is due in a stripe, and returns when to come back.
    fn ring(&mut self, stripe: u8) -> u64 {
        let (now, may_write) = (self.now_ms(), self.expiry == Expiry::Delete);
        let stripe = self.held.get_mut(stripe);
        let mut next = stripe.leases.sweep(now);
        for (key, interest) in &mut stripe.interests {
            match interest.alarm_ms {
                None => {}
                Some(at) if at > now => next = next.min(at),
                Some(_) if !may_write => next = next.min(now + IDLE_MS),
                Some(_) => {
                    interest.alarm_ms = None;
                    let mut dbs: Vec<_> = interest.waiters.iter().map(|waiter| waiter.db).collect();
                    dbs.dedup();
                    self.ready.extend(dbs.into_iter().map(|db| (db, key.clone())));
                }
            }
        }
        next
    }
}
