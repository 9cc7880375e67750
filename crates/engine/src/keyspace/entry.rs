//! The place of one key, held for writing.

use mooli_collections::string::LargeString;
use mooli_collections::table::Slot;
use mooli_collections::{Contents, Kind, Large, NEVER, Record, string};

use super::{Event, Key, Keyspace, check_kind};
use crate::Result;

/// A key that may or may not exist. Change it with [`edit`](Self::edit), [`put`](Self::put)
/// or [`remove`](Self::remove), and then say what happened with [`changed`](Self::changed).
///
/// Dropping the entry removes a collection that was left empty, and a value that `edit`
/// created if nothing was then said to have changed.
pub struct Entry<'a, 'e> {
    keyspace: &'a mut Keyspace<'e>,
    key: Key<'a>,
    kind: Kind,
    slot: Option<Slot>,
    /// The key is new, and nobody has been told.
    created: bool,
    edited: bool,
}

impl<'a, 'e> Entry<'a, 'e> {
    #[inline(always)]
    pub(super) fn new(keyspace: &'a mut Keyspace<'e>, key: Key<'a>) -> Self {
        let slot = keyspace.locate_for_writing(key);
        if let Some(slot) = slot {
            keyspace.touch(key, slot);
        }
        Self { keyspace, key, kind: Kind::String, slot, created: false, edited: false }
    }

    /// Fails if the key holds another kind, and makes this the kind that `edit` creates.
    #[inline(always)]
    pub fn of_kind(mut self, kind: Kind) -> Result<Self> {
        self.get().map(|record| check_kind(record, kind)).transpose()?;
        self.kind = kind;
        Ok(self)
    }

    #[inline]
    pub fn exists(&self) -> bool {
        self.slot.is_some()
    }

    #[inline]
    pub fn get(&self) -> Option<&Record> {
        let dbs = &self.keyspace.held.get(self.key.stripe()).dbs;
        self.slot.map(|slot| &dbs[self.keyspace.db].table[slot])
    }

    /// The keyspace, for its time and configuration.
    #[inline]
    pub fn keyspace(&self) -> &Keyspace<'e> {
        self.keyspace
    }

    /// The record for changing its value, created empty if the key is missing. Its deadline
    /// is changed through [`set_deadline`](Self::set_deadline).
    #[inline(always)]
    pub fn edit(&mut self) -> &mut Record {
        self.edit_with_rng().0
    }

    /// Like [`edit`](Self::edit), for a change that involves chance.
    #[inline(always)]
    pub fn edit_with_rng(&mut self) -> (&mut Record, &mut fastrand::Rng) {
        let slot = match self.slot {
            Some(slot) => self.keyspace.preserve(self.key, slot),
            None => self.insert(Record::empty(self.kind, self.key.bytes)),
        };
        self.edited = true;
        let Keyspace { held, db, rng, .. } = &mut *self.keyspace;
        (&mut held.get_mut(self.key.stripe()).dbs[*db].table[slot], rng)
    }

    fn insert(&mut self, mut record: Record) -> Slot {
        self.keyspace.engine.memory.stamps.start(&mut record);
        self.keyspace.engine.survey.mark(self.key.stripe());
        let stripe = self.keyspace.held.get_mut(self.key.stripe());
        record.set_mark(stripe.mark);
        self.created = true;
        *self.slot.insert(stripe.dbs[self.keyspace.db].insert(self.key.hash, record))
    }

    /// Stores `record`, which has this key, in place of the key's value and deadline.
    pub fn put(&mut self, mut record: Record) {
        debug_assert_eq!(record.key(), self.key.bytes);
        if !self.exists() {
            self.insert(record);
            return;
        }
        let (deadline, current) = (record.deadline(), self.edit());
        record.set_mark(current.mark());
        record.set_stamp(current.stamp());
        let old = current.replace(record);
        self.keyspace.db_mut(self.key).count_deadline(old.deadline(), deadline);
        self.keyspace.discard(old);
    }

    /// Stores a string in place of the key's value and deadline.
    #[inline]
    pub fn put_string(&mut self, value: &[u8], deadline: Option<u64>) {
        let key = self.key;
        if let Some(buffer) = &self.keyspace.request
            && let Some(string) = LargeString::within(buffer, value)
        {
            let mut record = Record::large(key.bytes, Large::String(string));
            record.set_deadline(deadline);
            return self.put(record);
        }
        let reusable = self.exists().then(|| self.edit()).filter(|record| {
            record.deadline().is_some() == deadline.is_some()
                && matches!(record.contents(), Contents::Packed(_))
        });
        let Some(record) = reusable else {
            return self.put(string::record(key.bytes, value, deadline));
        };
        string::set(record, value);
        if deadline.is_some() {
            self.set_deadline(deadline);
        }
    }

    /// Sets or clears the deadline of a key that exists.
    #[inline]
    pub fn set_deadline(&mut self, deadline: Option<u64>) {
        let record = self.edit();
        let before = record.deadline();
        record.set_deadline(deadline);
        self.keyspace.db_mut(self.key).count_deadline(before, deadline);
    }

    /// Notes and logs that the value turns stale at `at`, which is before the key's deadline.
    pub fn mark_stale_at(&mut self, at: u64) {
        self.edit().set_stale_at(at);
        let key = self.key.bytes;
        self.log(&[b"PEXPIREAT", key, itoa::Buffer::new().format(at).as_bytes(), b"GT"]);
    }

    /// Removes those of `names` that are expired fields of this hash, before a write to them.
    #[inline]
    pub fn expire_fields<'n>(&mut self, names: impl IntoIterator<Item = &'n &'n [u8]>) {
        let due = self.get().map_or(NEVER, Record::due);
        if let Some(slot) = self.slot.filter(|_| due != NEVER && due < self.keyspace.expiry_ms()) {
            let mut names = names.into_iter().copied();
            self.slot = self.keyspace.expire_named_fields(self.key, slot, &mut names);
        }
    }

    /// Takes the record out of the keyspace.
    pub fn take(&mut self) -> Option<Record> {
        self.slot.take().map(|slot| self.keyspace.unlink(self.key, slot))
    }

    /// Deletes the key, and says whether it existed.
    pub fn remove(&mut self) -> bool {
        self.take().map(|record| self.keyspace.discard(record)).is_some()
    }

    /// Deletes the key as DEL does, reporting that too, and says whether it existed.
    pub fn delete(&mut self) -> bool {
        let existed = self.remove();
        if existed {
            self.changed(Event::DEL);
        } else {
            // Whoever is fetching the missing value may have read what this invalidates.
            self.keyspace.void_lease(self.key);
        }
        existed
    }

    /// Like [`delete`](Self::delete), and logs a DEL in place of the running command.
    pub fn delete_and_log(&mut self) -> bool {
        let existed = self.delete();
        if existed {
            self.log(&[b"DEL", self.key.bytes]);
        }
        existed
    }

    /// Stores a collection that a command has worked out, or deletes the key if that is empty.
    pub fn put_or_delete(&mut self, record: Record, event: Event) {
        if record.is_drained() {
            self.delete();
        } else {
            self.put(record);
            self.changed(event);
        }
    }

    /// Lets `remove` take elements from the value, if there is one, and reports how many it took.
    #[inline(always)]
    pub fn remove_elements(
        &mut self,
        event: Event,
        remove: impl FnOnce(&mut Record) -> usize,
    ) -> usize {
        let removed = if self.exists() { remove(self.edit()) } else { 0 };
        if removed > 0 {
            self.changed_by(event, removed);
        }
        removed
    }

    /// Removes all `count` elements of a collection without visiting them, and reports that.
    pub fn remove_all_elements(&mut self, event: Event, count: usize) {
        self.remove();
        self.changed_by(event, count);
        self.announce(Event::DEL);
    }

    /// Reports one change: to the effect stream, watchers, waiters and subscribers.
    #[inline(always)]
    pub fn changed(&mut self, event: Event) {
        self.changed_by(event, 1);
    }

    /// Reports a change to this many elements, which is what `save` rules count.
    #[inline(always)]
    pub fn changed_by(&mut self, event: Event, changes: usize) {
        self.changed_quietly(changes);
        self.keyspace.void_lease(self.key);
        self.keyspace.signal(self.key);
        self.announce(event);
    }

    /// Reports a change that must be logged but does not disturb WATCH, as XACK's.
    #[inline(always)]
    pub fn changed_quietly(&mut self, changes: usize) {
        self.keyspace.count_changes(changes);
        if std::mem::take(&mut self.created) {
            self.announce(Event::NEW);
        }
    }

    /// Lets the key's blocked clients try again, after a change that was reported quietly.
    pub fn wake_waiters(&mut self) {
        self.keyspace.signal_interested(self.key, false);
    }

    /// Sends a further notification about the same change.
    #[inline(always)]
    pub fn announce(&mut self, event: Event) {
        self.keyspace.announce(event, self.key);
    }

    /// See [`Keyspace::log`].
    #[inline(always)]
    pub fn log(&mut self, words: &[&[u8]]) {
        self.keyspace.log(words);
    }

    #[cold]
    fn remove_leftover(&mut self) {
        self.remove();
        if !self.created {
            self.announce(Event::DEL);
        }
    }
}

impl Drop for Entry<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        let Some(slot) = self.slot.filter(|_| self.edited || self.created) else { return };
        let table = &mut self.keyspace.db_mut(self.key).table;
        let record = &table[slot];
        if self.created || record.is_drained() {
            return self.remove_leftover();
        }
        let due = record.due();
        if due != NEVER {
            table.note_due(slot, due);
        }
    }
}
