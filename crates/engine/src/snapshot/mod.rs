//! Point-in-time snapshots without forking.
//!
//! At the *cut*, each stripe flips its mark, which claims every record in it for the
//! snapshot. The snapshot's thread then walks the tables, and a writer that reaches a
//! claimed record first hands over a copy. Either marks the record, so it is saved once.
//! A fork would do the same by pages, and so copy far more than was changed.
//!
//! Guarantees:
//! - The records are those that existed at one position of the effect stream.
//! - The copies that wait are bounded: past a limit, writers wait before they lock.

mod capture;
mod dataset;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use capture::Capture;
pub use dataset::Dataset;
use mooli_collections::{Contents, Record};

use crate::effects::{Position, Sink};
use crate::keyspace::{Census, Db, Locks};
use crate::locking::{Stalled, give_way};
use crate::state::Conditions;
use crate::{Engine, Keyspace};

/// How many records are read in one hold of a stripe.
const SLICE: usize = 256;

/// An instant at which no transaction is running, and the sinks have every effect so far.
pub struct Cut<'a, 'e> {
    keyspace: &'a mut Keyspace<'e>,
    pub position: Position,
}

impl Engine {
    /// Stops all transactions while `work` runs. It fails while a long script is running,
    /// and must not be called from inside a command.
    pub fn cut<'e, T>(&'e self, work: impl FnOnce(&mut Cut<'_, 'e>) -> T) -> Result<T, Stalled> {
        Keyspace::new(self).transact(Locks::Roaming, |keyspace| {
            keyspace.lock_all();
            work(&mut Cut { keyspace, position: self.effects.cut() })
        })
    }

    /// Whether writers are waiting for the running snapshot to be written out.
    pub fn is_snapshot_holding_writers(&self) -> bool {
        self.capture.is_full()
    }
}

impl<'e> Cut<'_, 'e> {
    pub fn void_leases(&mut self) {
        self.keyspace.void_leases();
    }

    pub fn has_keys(&mut self) -> bool {
        (0..self.keyspace.engine.databases).any(|db| self.keyspace.census(db).keys > 0)
    }

    /// Feeds `sink` every effect from here on.
    pub fn attach(&mut self, sink: Arc<dyn Sink>) {
        self.keyspace.engine.effects.attach(sink);
    }

    /// Starts a snapshot of this instant, unless one is running.
    pub fn snapshot(&mut self) -> Option<Snapshot<'e>> {
        let engine = self.keyspace.engine;
        if engine.state.is(Conditions::SNAPSHOT) {
            return None;
        }
        engine.state.set(Conditions::SNAPSHOT, true);
        self.keyspace.held.for_each(|stripe| {
            stripe.mark = !stripe.mark;
            for (number, db) in stripe.dbs.iter_mut().enumerate() {
                db.cut_as = (!db.table.is_empty()).then_some(number as u16);
            }
        });
        Some(Snapshot {
            position: self.position,
            changes: engine.stats.changes(),
            databases: (0..engine.databases).map(|db| self.keyspace.census(db)).collect(),
            libraries: engine.libraries.lock().clone(),
            keyspace: Keyspace::new(engine),
            unfinished: (0..=u8::MAX).map(|stripe| Place { stripe, walking: None }).collect(),
        })
    }
}

/// The data as it was at a cut. Dropping it early still walks the rest of the tables.
pub struct Snapshot<'e> {
    pub position: Position,
    /// [`Stats::changes`](crate::stats::Stats::changes) at the cut.
    pub changes: u64,
    pub databases: Vec<Census>,
    pub libraries: Vec<Arc<[u8]>>,
    keyspace: Keyspace<'e>,
    /// The stripes take turns. Locking one again and again would starve those who wait for it.
    unfinished: VecDeque<Place>,
}

/// How far the walk of a stripe has got.
struct Place {
    stripe: u8,
    /// The table being walked, by its number at the cut, and the cursor in it.
    walking: Option<(u16, u64)>,
}

impl Snapshot<'_> {
    /// Shows `visit` the next few records, possibly none, each with its database at the cut.
    /// Returns false when there are no more. Databases come interleaved.
    ///
    /// For a packed record a stripe may be held, so `visit` must only encode it into memory.
    /// For a large one no lock is held, and `visit` may wait for a disk.
    pub fn next_slice(&mut self, mut visit: impl FnMut(usize, &Record)) -> bool {
        let capture = &self.keyspace.engine.capture;
        if capture.drain(&mut visit) {
            return true;
        }
        let Some(Place { stripe, mut walking }) = self.unfinished.pop_front() else { return false };
        let mut large = Vec::new();
        // A stall is a long script: the caller comes back.
        let is_finished = self.keyspace.transact(Locks::Stripes(&[stripe]), |keyspace| {
            let stripe = keyspace.held.get_mut(stripe);
            let unread = stripe.dbs.iter_mut().filter(|db| db.cut_as.is_some());
            let Some(Db { table, cut_as, .. }) = unread.min_by_key(|db| db.cut_as) else {
                return true;
            };
            let number = cut_as.expect("the table is unread");
            let cursor = walking.filter(|walking| walking.0 == number).map_or(0, |at| at.1);
            let cursor = table.scan_mut(cursor, SLICE, |record| {
                if record.mark() != stripe.mark {
                    record.set_mark(stripe.mark);
                    match record.contents() {
                        Contents::Packed(_) => visit(number as usize, record),
                        Contents::Large(_) => large.push((number as usize, record.clone())),
                    }
                }
            });
            walking = Some((number, cursor));
            *cut_as = cut_as.filter(|_| cursor != 0);
            false
        });
        give_way();
        if is_finished != Ok(true) {
            self.unfinished.push_back(Place { stripe, walking });
        }
        large.into_iter().for_each(|(db, record)| visit(db, &record));
        true
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        while self.next_slice(|_, _| {}) {}
        self.keyspace.engine.state.set(Conditions::SNAPSHOT, false);
    }
}
