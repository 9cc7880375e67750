//! What writers hand to a running snapshot before they change it.

use std::sync::atomic::{AtomicUsize, Ordering};

use mooli_collections::table::Slot;
use mooli_collections::{Contents, Record};
use parking_lot::Mutex;

use crate::keyspace::Db;
use crate::{Key, Keyspace};

/// Writers wait while more than this has been handed over and not saved.
const MAX_WAITING_BYTES: usize = 4 << 20;
/// A value with more elements is not copied for the snapshot: its writers wait instead.
const MAX_COPIED_ELEMENTS: usize = 4096;
/// What an element of a large value is taken to weigh, as measuring would mean reading it.
const ELEMENT_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct Capture {
    records: Mutex<Vec<(u16, Record)>>,
    /// Flushed tables, each with the mark of its records that were already saved.
    tables: Mutex<Vec<(Db, bool)>>,
    waiting_bytes: AtomicUsize,
}

fn weight(record: &Record) -> usize {
    match record.contents() {
        Contents::Large(value) if value.elements() > 1 => value.elements() * ELEMENT_BYTES,
        _ => record.memory_bytes(),
    }
}

impl Capture {
    pub fn is_full(&self) -> bool {
        self.waiting_bytes.load(Ordering::Relaxed) > MAX_WAITING_BYTES
    }

    #[inline(never)]
    fn keep(&self, db: u16, record: &Record) {
        if !is_huge(record) {
            self.waiting_bytes.fetch_add(weight(record), Ordering::Relaxed);
        }
        self.records.lock().push((db, record.clone()));
    }

    /// Keeps a flushed table that the snapshot has not read, and returns any other.
    pub fn keep_if_needed(&self, share: Db, mark: bool) -> Option<Db> {
        if share.cut_as.is_none() {
            return Some(share);
        }
        self.tables.lock().push((share, mark));
        None
    }

    /// Shows `visit` some of what was handed over, and says whether there may be more to
    /// take before the walk goes on.
    pub(super) fn drain(&self, visit: &mut impl FnMut(usize, &Record)) -> bool {
        let records = std::mem::take(&mut *self.records.lock());
        let bytes =
            records.iter().filter(|(_, record)| !is_huge(record)).map(|(_, record)| weight(record));
        let bytes: usize = bytes.sum();
        records.into_iter().for_each(|(db, record)| visit(db as usize, &record));
        self.waiting_bytes.fetch_sub(bytes, Ordering::Relaxed);
        let Some((Db { table, cut_as: Some(db), .. }, mark)) = self.tables.lock().pop() else {
            return false;
        };
        table
            .iter()
            .filter(|record| record.mark() != mark)
            .for_each(|record| visit(db as usize, record));
        true
    }
}

fn is_huge(record: &Record) -> bool {
    matches!(record.contents(), Contents::Large(value) if value.elements() > MAX_COPIED_ELEMENTS)
}

impl Keyspace<'_> {
    /// Hands the record to the snapshot if that still needs it as it is.
    #[inline(always)]
    pub(crate) fn preserve(&mut self, key: Key, slot: Slot) -> Slot {
        let stripe = self.held.get_mut(key.stripe());
        let db = &mut stripe.dbs[self.db];
        if let Some(number) = db.cut_as
            && db.table[slot].mark() != stripe.mark
        {
            db.table[slot].set_mark(stripe.mark);
            self.engine.capture.keep(number, &db.table[slot]);
        }
        slot
    }

    /// Whether a write to `key` should wait, because the snapshot has yet to finish with a
    /// value too big to copy.
    pub(crate) fn awaits_snapshot(&mut self, key: Key) -> bool {
        let table = &self.db_mut(key).table;
        let Some(slot) = table.find(key.hash, key.bytes).filter(|&slot| is_huge(&table[slot]))
        else {
            return false;
        };
        self.preserve(key, slot);
        self.db_mut(key).table[slot].is_shared()
    }
}
