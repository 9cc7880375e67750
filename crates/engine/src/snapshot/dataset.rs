//! Data that is loaded beside the live keyspace, by many threads, and replaces it at once.
//!
//! Threads first pile records up, each by itself, and then build each table once, at its
//! final size. Inserting them one by one would miss the cache and contend for every key.

use std::collections::{BTreeMap, HashMap};
use std::thread::{self, ThreadId};

use mooli_collections::{KeyHash, NEVER, Record, Table};
use parking_lot::Mutex;

use super::Cut;
use crate::Engine;
use crate::keyspace::{Db, Placement, stripe_of};
use crate::locking::STRIPES;

/// One thread's records for one stripe of one database.
#[derive(Default)]
struct Pile {
    records: Vec<(KeyHash, Record)>,
    /// Counts their deadlines. Its table is empty.
    share: Db,
    any_due: bool,
}

pub struct Dataset {
    /// By database and thread, the piles for the stripes that have not been indexed.
    piles: Mutex<BTreeMap<usize, HashMap<ThreadId, Vec<Pile>>>>,
    stripes: Mutex<Vec<Box<[Db]>>>,
    placement: Placement,
}

impl Dataset {
    pub fn new(engine: &Engine) -> Self {
        let stripe = |_| (0..engine.databases).map(|_| Db::default()).collect();
        let stripes = Mutex::new((0..STRIPES).map(stripe).collect());
        Self { piles: Mutex::default(), stripes, placement: engine.placement }
    }

    /// Adds records to a database that exists; a few hundred at a time is quickest.
    pub fn extend(&self, db: usize, records: impl IntoIterator<Item = Record>) {
        let thread = thread::current().id();
        let piles = self.piles.lock().entry(db).or_default().remove(&thread);
        let mut piles = piles.unwrap_or_else(|| (0..STRIPES).map(|_| Pile::default()).collect());
        for mut record in records {
            let hash = self.placement.key(record.key()).hash;
            let pile = &mut piles[usize::from(stripe_of(hash))];
            record.set_mark(false);
            pile.share.count_deadline(None, record.deadline());
            pile.any_due |= record.due() != NEVER;
            pile.records.push((hash, record));
        }
        self.piles.lock().entry(db).or_default().insert(thread, piles);
    }

    /// Builds the tables, once all records have been added. Several threads can share the work
    /// by calling it together. If a key was added twice, one of its records is the error.
    pub fn index(&self) -> Result<(), Record> {
        while let Some((db, stripe, piles)) = self.next_piles() {
            let mut all = Pile::default();
            all.records.reserve_exact(piles.iter().map(|pile| pile.records.len()).sum());
            for Pile { records, share, any_due } in piles {
                all.records.extend(records);
                all.share.expiring += share.expiring;
                all.share.deadline_sum += share.deadline_sum;
                all.any_due |= any_due;
            }
            let due = |record: &Record| if all.any_due { record.due() } else { NEVER };
            let table = Table::build(all.records, due)?;
            self.stripes.lock()[stripe][db] = Db { table, ..all.share };
        }
        Ok(())
    }

    /// A database and a stripe, with every thread's pile for them.
    fn next_piles(&self) -> Option<(usize, usize, Vec<Pile>)> {
        let mut piles = self.piles.lock();
        let mut entry = piles.first_entry()?;
        let (db, stripe) = (*entry.key(), entry.get().values().next()?.len() - 1);
        let taken = entry.get_mut().values_mut().filter_map(Vec::pop).collect();
        if stripe == 0 {
            entry.remove();
        }
        Some((db, stripe, taken))
    }
}

impl Cut<'_, '_> {
    /// Replaces every database with `dataset`, which has been indexed. The effect stream says
    /// nothing of it.
    pub fn adopt(&mut self, dataset: Dataset) {
        assert!(dataset.piles.into_inner().is_empty(), "the dataset was indexed");
        let keyspace = &mut *self.keyspace;
        let databases = 0..keyspace.engine.databases;
        databases.clone().for_each(|db| keyspace.flush(db, true));
        for (number, mut dbs) in dataset.stripes.into_inner().into_iter().enumerate() {
            let stripe = keyspace.held.get_mut(number as u8);
            stripe.dbs.swap_with_slice(&mut dbs);
            stripe.mark = false;
            // The history that held this stripe's ceiling may be the one being dropped.
            stripe.tokens.ceiling = 0;
        }
        keyspace.engine.survey.mark_all();
        databases.for_each(|db| keyspace.signal_database(db, db));
    }
}
