//! Time, and the removal of keys whose deadline has passed.
//!
//! Lookups hide such keys, so a late sweep wastes memory but never changes an answer.
//!
//! Guarantees:
//! - A transaction sees one time, read while it holds its stripes.
//! - An expiry is logged as a DEL, and nothing expires while effects are replayed.

mod fields;

use mooli_collections::table::Slot;
use mooli_collections::{Contents, Record};

use super::{Event, Key, Keyspace};

/// Values with more pieces than this are freed off the request path.
const FREED_AT_ONCE: usize = 64;

/// What a lookup does with a key whose deadline has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expiry {
    Delete,
    /// Treat it as missing but leave it, as the data must not change.
    Hide,
    /// Treat it as alive, as the stream being replayed will say when it went.
    Ignore,
}

/// What one step of sweeping did.
#[derive(Default)]
pub(crate) struct Swept {
    pub examined: usize,
    pub expired: usize,
}

impl Keyspace<'_> {
    /// The transaction's time, in milliseconds since the Unix epoch.
    #[inline]
    pub fn now_ms(&self) -> u64 {
        if self.now_ms.get() == 0 {
            self.now_ms.set(self.engine.clock.now_ms());
        }
        self.now_ms.get()
    }

    /// Deadlines before this time have passed.
    #[inline]
    pub fn expiry_ms(&self) -> u64 {
        if self.expiry_ms.get() == 0 && self.expiry != Expiry::Ignore {
            let now = self.now_ms();
            self.expiry_ms.set(self.engine.state.frozen_ms().map_or(now, |frozen| frozen.min(now)));
        }
        self.expiry_ms.get()
    }

    /// Whether something given this deadline should be deleted at once instead.
    #[inline]
    pub fn is_past(&self, deadline: u64) -> bool {
        self.expiry == Expiry::Delete && deadline <= self.now_ms()
    }

    #[inline]
    pub fn has_expired(&self, record: &Record) -> bool {
        record.deadline().is_some_and(|deadline| deadline < self.expiry_ms())
    }

    /// Stops expiry on every thread until this roaming transaction ends, so that no key
    /// that a script has yet to touch is taken from under it.
    #[inline]
    pub fn freeze_clock(&mut self) {
        debug_assert!(self.held.is_roaming());
        self.engine.state.freeze(Some(self.now_ms()));
    }

    #[inline(always)]
    pub(super) fn locate_for_writing(&mut self, key: Key) -> Option<Slot> {
        let expiry = self.expiry;
        if expiry == Expiry::Hide {
            self.expiry = Expiry::Delete;
        }
        let slot = self.locate(key);
        self.expiry = expiry;
        slot
    }

    /// Deals with a record that is due, and returns its slot if it is still alive.
    #[cold]
    pub(super) fn expire(&mut self, key: Key, slot: Slot) -> Option<Slot> {
        let deadline = self.db_mut(key).table[slot].deadline();
        let is_alive = deadline.is_none_or(|deadline| deadline >= self.expiry_ms());
        if self.is_mirrored(key) {
            return is_alive.then_some(slot);
        }
        if is_alive {
            return self.expire_few_fields(key, slot);
        }
        if self.expiry == Expiry::Delete {
            self.counters.expired_keys.add(1);
            self.expel(key, slot, Event::EXPIRED);
        }
        None
    }

    /// Deletes a key on the server's own initiative.
    pub(crate) fn expel(&mut self, key: Key, slot: Slot, event: Event) {
        let record = self.banish(key, slot, event);
        self.discard(record);
    }

    /// Like [`expel`](Self::expel), leaving the caller to free the record.
    pub(crate) fn banish(&mut self, key: Key, slot: Slot, event: Event) -> Record {
        let record = self.unlink(key, slot);
        self.log_aside(&[b"DEL", key.bytes]);
        let author = std::mem::take(&mut self.author);
        self.signal(key);
        self.author = author;
        self.announce(event, key);
        record
    }

    #[inline]
    pub(super) fn unlink(&mut self, key: Key, slot: Slot) -> Record {
        self.preserve(key, slot);
        self.engine.survey.mark(key.stripe());
        self.db_mut(key).remove(slot)
    }

    #[inline]
    pub(super) fn discard(&mut self, record: Record) {
        if matches!(record.contents(), Contents::Large(value) if value.pieces() > FREED_AT_ONCE) {
            self.engine.chores.free_later(Box::new(record), 1);
        }
    }

    /// Expires what is due in one segment of a held stripe, if any segment is due.
    pub(crate) fn sweep(&mut self, stripe: u8) -> Option<Swept> {
        let now = self.expiry_ms();
        let dbs = &mut self.held.get_mut(stripe).dbs;
        let (mut names, mut ends) = (Vec::new(), Vec::new());
        let (db, data) = dbs.iter_mut().enumerate().min_by_key(|(_, db)| db.table.due())?;
        let examined = data.table.sweep(now, Record::due, |record| {
            names.extend_from_slice(record.key());
            ends.push(names.len());
        })?;
        self.db = db;
        let mut swept = Swept { examined, expired: ends.len() };
        for (start, end) in [0].iter().chain(&ends).zip(&ends) {
            let key = self.key(&names[*start..*end]);
            if let Some(slot) = self.locate(key) {
                let fields = self.sweep_fields(key, slot);
                swept.examined += fields.examined;
                swept.expired += fields.expired;
            }
        }
        Some(swept)
    }
}
