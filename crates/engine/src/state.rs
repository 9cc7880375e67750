//! Conditions of the whole server that decide whether a command may run.
//!
//! They share one word with a count of changes. A command is admitted before it locks,
//! and reads the word again under its stripes; so once a change has been followed by
//! [`Keyspace::lock_all`](crate::Keyspace::lock_all), nothing admitted earlier can run.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::Error;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Conditions: u32 {
        /// The data is being read from disk.
        const LOADING = 1;
        /// A script has run past `busy-reply-threshold`.
        const BUSY = 1 << 1;
        /// Writes are refused, as when the disk is full.
        const WRITES_REFUSED = 1 << 2;
        /// Writes wait, and nothing expires, while the server prepares to stop.
        const STOPPING = 1 << 3;
        /// The server has stopped, so every thread must end and let go of the engine.
        const STOPPED = 1 << 31;
        /// A snapshot is being taken.
        const SNAPSHOT = 1 << 4;
        /// Memory has a limit, so a command may have to make room first.
        const MAXMEMORY = 1 << 5;
        /// CLIENT PAUSE holds back writes, and expiry with them, or else all commands.
        const WRITES_PAUSED = 1 << 6;
        const ALL_PAUSED = 1 << 7;
        /// Some client has sent MONITOR.
        const MONITORED = 1 << 8;
        /// The server follows a primary, which alone expires and evicts keys.
        const REPLICA = 1 << 16;
        /// Clients' writes are refused, because they belong on the primary.
        const READ_ONLY = 1 << 17;
        /// Writes are refused, because they would reach too few replicas.
        const TOO_FEW_REPLICAS = 1 << 18;
        /// The data may be out of date, and is not to be served.
        const STALE = 1 << 19;
        /// Writes wait, and nothing expires, until the server has its new role.
        const CHANGING_ROLE = 1 << 20;
        /// MIGRATE is waiting for another server to take some keys.
        const IN_TRANSIT = 1 << 24;
    }
}

/// The conditions at one moment. Two readings are equal only if nothing changed between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading(u64);

impl Reading {
    #[inline]
    pub fn conditions(self) -> Conditions {
        Conditions::from_bits_retain(self.0 as u32)
    }
}

#[repr(align(128))]
#[derive(Default)]
struct OwnLine(AtomicU64);

#[derive(Default)]
pub struct State {
    word: OwnLine,
    /// The time at which the running script started, or 0.
    frozen_ms: OwnLine,
    flushes: AtomicU64,
    /// What clients are told under each condition that has a message.
    reasons: Mutex<Vec<(Conditions, Error)>>,
}

impl State {
    #[inline]
    pub fn read(&self) -> Reading {
        Reading(self.word.0.load(Ordering::Acquire))
    }

    #[inline]
    pub fn is(&self, any_of: Conditions) -> bool {
        self.read().conditions().intersects(any_of)
    }

    pub fn set(&self, conditions: Conditions, on: bool) {
        let bits = u64::from(conditions.bits());
        self.word.0.update(Ordering::SeqCst, Ordering::SeqCst, |word| {
            (if on { word | bits } else { word & !bits }).wrapping_add(1 << 32)
        });
    }

    /// Makes every command that has not locked yet go through admission again.
    pub fn renew(&self) {
        self.set(Conditions::empty(), true);
    }

    /// Starts `condition` with the error that refused commands get, or with `None` ends it.
    pub fn refuse(&self, condition: Conditions, reason: Option<Error>) {
        let mut reasons = self.reasons.lock();
        reasons.retain(|(other, _)| *other != condition);
        self.set(condition, reason.is_some());
        reasons.extend(reason.map(|reason| (condition, reason)));
    }

    /// The error given to [`refuse`](Self::refuse), while the condition lasts.
    pub fn check(&self, condition: Conditions) -> Result<(), Error> {
        if !self.is(condition) {
            return Ok(());
        }
        let reasons = self.reasons.lock();
        reasons
            .iter()
            .find(|(other, _)| *other == condition)
            .map_or(Ok(()), |(_, why)| Err(why.clone()))
    }

    /// Whether a client may write.
    #[inline]
    pub fn check_writable(&self) -> Result<(), Error> {
        self.check(Conditions::WRITES_REFUSED)?;
        self.check(Conditions::TOO_FEW_REPLICAS)?;
        self.check(Conditions::READ_ONLY)
    }

    /// How often FLUSHALL has run, which calls for a new snapshot.
    pub fn flushes(&self) -> u64 {
        self.flushes.load(Ordering::Relaxed)
    }

    pub(crate) fn count_flush(&self) {
        self.flushes.fetch_add(1, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn freeze(&self, at_ms: Option<u64>) {
        self.frozen_ms.0.store(at_ms.unwrap_or(0), Ordering::Release);
    }

    #[inline]
    pub(crate) fn frozen_ms(&self) -> Option<u64> {
        Some(self.frozen_ms.0.load(Ordering::Acquire)).filter(|&at_ms| at_ms != 0)
    }
}
