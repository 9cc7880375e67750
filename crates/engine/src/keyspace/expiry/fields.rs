//! The removal of hash fields whose deadline has passed.
//!
//! A lookup clears a small hash whole. In a big one that could take as long as the hash is big,
//! so readers pass over such fields, writers remove those they name, and the sweep does the rest
//! a slice at a time. Each removal is logged as an HDEL.

use mooli_collections::hash::{Hash, HashMut};
use mooli_collections::table::Slot;
use mooli_collections::{Blob, Kind, NEVER};

use super::{Expiry, Swept};
use crate::keyspace::check_kind;
use crate::{Event, Key, Keyspace, Result};

/// The most fields that a lookup will examine.
const CLEARED_ON_LOOKUP: usize = 512;
/// About how many fields of one hash the sweep examines before it lets go of the stripe.
const SWEPT_AT_ONCE: usize = 2000;
/// How long the sweep leaves a hash that a snapshot is still reading, or that is mirrored.
const SNAPSHOT_PAUSE_MS: u64 = 100;

impl Keyspace<'_> {
    /// Reads the hash at `key`. Its fields with deadlines before the time beside it have expired.
    #[inline]
    pub(crate) fn read_hash(&mut self, key: Key) -> Result<Option<(Hash<'_>, u64)>> {
        let Some(slot) = self.look_up(key) else { return Ok(None) };
        // The lookup has read the clock if any field has a deadline.
        let now = self.expiry_ms.get();
        Ok(Some((Hash::new(check_kind(self.touch(key, slot), Kind::Hash)?), now)))
    }

    fn hash_at(&mut self, key: Key, slot: Slot) -> Hash<'_> {
        Hash::new(&self.db_mut(key).table[slot])
    }

    /// Deals with a hash that a lookup found due, and returns its slot if it is still alive.
    pub(super) fn expire_few_fields(&mut self, key: Key, slot: Slot) -> Option<Slot> {
        if self.expiry != Expiry::Delete || self.hash_at(key, slot).len() > CLEARED_ON_LOOKUP {
            return Some(slot);
        }
        self.expire_due_fields(key, slot, usize::MAX).0
    }

    /// Removes every expired field, if `key` holds a hash, however long that takes.
    pub(crate) fn expire_all_fields(&mut self, key: Key) {
        if let Some(slot) = self.locate(key).filter(|_| self.expiry == Expiry::Delete) {
            let record = &self.db_mut(key).table[slot];
            let due = if record.kind() == Kind::Hash { record.due() } else { NEVER };
            if due != NEVER && due < self.expiry_ms() {
                self.expire_due_fields(key, slot, usize::MAX);
            }
        }
    }

    /// Removes a slice of what a lookup has left in a record, and notes when it is next due.
    pub(super) fn sweep_fields(&mut self, key: Key, slot: Slot) -> Swept {
        let now = self.expiry_ms();
        let (mut slot, mut swept, mut soonest) = (Some(slot), Swept::default(), 0);
        if let Some(found) = slot.filter(|&slot| self.db_mut(key).table[slot].due() < now) {
            if self.is_mirrored(key) || self.awaits_snapshot(key) {
                soonest = now + SNAPSHOT_PAUSE_MS;
            } else {
                (slot, swept) = self.expire_due_fields(key, found, SWEPT_AT_ONCE);
            }
        }
        if let Some(slot) = slot {
            let table = &mut self.db_mut(key).table;
            table.note_due(slot, table[slot].due().max(soonest));
        }
        swept
    }

    /// Removes those of `names` that have expired, and returns the slot if the hash is still alive.
    #[cold]
    pub(in crate::keyspace) fn expire_named_fields(
        &mut self,
        key: Key,
        slot: Slot,
        names: &mut dyn Iterator<Item = &[u8]>,
    ) -> Option<Slot> {
        let (now, mut removed) = (self.expiry_ms(), Vec::new());
        for name in names {
            let deadline = self.hash_at(key, slot).get(name).and_then(|(_, deadline)| deadline);
            if deadline.is_some_and(|deadline| deadline < now) {
                self.preserve(key, slot);
                HashMut::new(&mut self.db_mut(key).table[slot]).remove(name);
                removed.push(name.into());
            }
        }
        self.report_expired_fields(key, slot, &removed)
    }

    fn expire_due_fields(&mut self, key: Key, slot: Slot, budget: usize) -> (Option<Slot>, Swept) {
        let (now, mut examined, mut removed) = (self.expiry_ms(), 0, Vec::new());
        self.preserve(key, slot);
        let mut hash = HashMut::new(&mut self.db_mut(key).table[slot]);
        while examined < budget && hash.view().due() < now {
            examined += hash.remove_due(now, |name| removed.push(name.into()));
        }
        (
            self.report_expired_fields(key, slot, &removed),
            Swept { examined, expired: removed.len() },
        )
    }

    fn report_expired_fields(&mut self, key: Key, slot: Slot, names: &[Blob]) -> Option<Slot> {
        if names.is_empty() {
            return Some(slot);
        }
        self.counters.expired_subkeys.add(names.len() as u64);
        let words = [b"HDEL", key.bytes].into_iter().chain(names.iter().map(|name| &name[..]));
        self.log_aside(&words.collect::<Vec<_>>());
        self.signal(key);
        self.announce(Event::hash("hexpired"), key);
        if !self.hash_at(key, slot).is_empty() {
            return Some(slot);
        }
        let record = self.unlink(key, slot);
        self.discard(record);
        self.announce(Event::DEL, key);
        None
    }
}
