//! What one lock guards: a share of every database, and the clients interested in it.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use mooli_collections::table::Slot;
use mooli_collections::{KeyHash, Record, Table};

use super::leases::Leases;
use super::watch::Watcher;
use crate::blocking::Waiter;
use crate::effects::Position;
use crate::fence::Tokens;
use crate::housekeeping::shrink_if_sparse;
use crate::pubsub::tracking::Readers;

pub(crate) struct Stripe {
    pub dbs: Box<[Db]>,
    /// A reply that has seen this stripe waits until the stream is safe up to here.
    pub last_write: Position,
    /// The mark of records that no snapshot needs. Flipping it claims them all.
    pub mark: bool,
    /// How many of the waiters go on to write another key, as BLMOVE does.
    pub movers: u32,
    /// Some key is on its way to another server, so writers must wait.
    pub in_transit: bool,
    pub leases: Leases,
    pub interests: HashMap<Box<[u8]>, Interest>,
    pub readers: Readers,
    pub tokens: Tokens,
    /// The slot whose keys were last listed, and the cursor at which the first was found.
    pub slot_walk: (crate::routing::Slot, u64),
}

/// The clients that care about one key name, in any database.
#[derive(Default)]
pub(crate) struct Interest {
    /// Those that have not seen the key change.
    pub watchers: Vec<Watcher>,
    /// By database, and then oldest first.
    pub waiters: VecDeque<Arc<Waiter>>,
    /// Some waiter may want to hear that the key has gone.
    pub minds_deletion: bool,
    /// The waiters of some database have not all been of one command.
    pub mixed: bool,
    /// When the waiters try again even if nothing has changed.
    pub alarm_ms: Option<u64>,
}

impl Interest {
    /// Where the waiters of one database are.
    pub fn queue(&self, db: usize) -> Range<usize> {
        let start_of = |db| match (self.waiters.front(), self.waiters.back()) {
            (Some(first), _) if first.db >= db => 0,
            (_, Some(last)) if last.db < db => self.waiters.len(),
            _ => self.waiters.partition_point(|waiter| waiter.db < db),
        };
        start_of(db)..start_of(db + 1)
    }
}

impl Stripe {
    pub fn new(databases: usize) -> Self {
        Self {
            dbs: (0..databases).map(|_| Db::default()).collect(),
            last_write: 0,
            mark: false,
            movers: 0,
            in_transit: false,
            interests: HashMap::new(),
            readers: Readers::new(),
            leases: Leases::default(),
            tokens: Tokens::default(),
            slot_walk: (0, 0),
        }
    }

    /// Forgets the finished watchers of `key`, and one finished waiter in `db`. Each waiter calls
    /// this once, and is usually at the front of its queue.
    pub fn prune(&mut self, db: usize, key: &[u8]) {
        let Some(interest) = self.interests.get_mut(key) else { return };
        interest.watchers.retain(Watcher::is_live);
        let finished = interest.queue(db).find(|&index| !interest.waiters[index].ticket.is_open());
        if let Some(waiter) = finished.and_then(|index| interest.waiters.remove(index)) {
            self.movers -= u32::from(waiter.moves());
        }
        if interest.watchers.is_empty() && interest.waiters.is_empty() {
            self.interests.remove(key);
            shrink_if_sparse(&mut self.interests);
        }
    }
}

/// One stripe's share of a database. It is one cache line.
#[repr(C, align(64))]
#[derive(Default)]
pub(crate) struct Db {
    pub table: Table<Record>,
    /// This table's database at the running snapshot's cut, until the snapshot has read it.
    pub cut_as: Option<u16>,
    /// How many keys have a deadline, and the sum of those deadlines.
    pub expiring: u32,
    pub deadline_sum: u128,
}

const _: () = assert!(size_of::<Db>() == 64);

impl Db {
    #[inline]
    pub fn count_deadline(&mut self, before: Option<u64>, after: Option<u64>) {
        if before != after {
            self.expiring =
                self.expiring + u32::from(after.is_some()) - u32::from(before.is_some());
            self.deadline_sum += u128::from(after.unwrap_or(0));
            self.deadline_sum -= u128::from(before.unwrap_or(0));
        }
    }

    /// Adds a record whose key is not there.
    #[inline]
    pub fn insert(&mut self, hash: KeyHash, record: Record) -> Slot {
        self.count_deadline(None, record.deadline());
        let due = record.due();
        let slot = self.table.insert(hash, record);
        self.table.note_due(slot, due);
        slot
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) -> Record {
        let record = self.table.remove(slot);
        self.count_deadline(record.deadline(), None);
        record
    }
}
