//! Data that is loaded beside the live keyspace, by many threads, and replaces it at once.

use mooli_collections::{Record, Stage};
use parking_lot::Mutex;

use super::Cut;
use crate::Engine;
use crate::keyspace::{Db, Placement, stripe_of};
use crate::locking::STRIPES;

pub struct Dataset {
    stripes: Vec<Mutex<Box<[Db]>>>,
    placement: Placement,
}

impl Dataset {
    pub fn new(engine: &Engine) -> Self {
        let stripe = |_| Mutex::new((0..engine.databases).map(|_| Db::default()).collect());
        Self { stripes: (0..STRIPES).map(stripe).collect(), placement: engine.placement }
    }

    /// Adds records to a database that exists; a few hundred at a time is quickest. If a key
    /// is already there, its second record comes back as the error.
    pub fn extend(
        &self,
        db: usize,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<(), Record> {
        let hashed =
            records.into_iter().map(|record| (self.placement.key(record.key()).hash, record));
        let hashed: Vec<_> = hashed.collect();
        for batch in hashed.chunk_by(|a, b| stripe_of(a.0) == stripe_of(b.0)) {
            if let Some(dbs) = self.stripes[usize::from(stripe_of(batch[0].0))].try_lock() {
                batch.iter().for_each(|(hash, _)| _ = dbs[db].table.prefetch(*hash, Stage::Slot));
            }
        }
        for (hash, mut record) in hashed {
            let share = &mut self.stripes[usize::from(stripe_of(hash))].lock()[db];
            if share.table.find(hash, record.key()).is_some() {
                return Err(record);
            }
            record.set_mark(false);
            share.insert(hash, record);
        }
        Ok(())
    }
}

impl Cut<'_, '_> {
    /// Replaces every database with `dataset`. The effect stream says nothing of it.
    pub fn adopt(&mut self, dataset: Dataset) {
        let keyspace = &mut *self.keyspace;
        let databases = 0..keyspace.engine.databases;
        databases.clone().for_each(|db| keyspace.flush(db, true));
        for (number, dbs) in dataset.stripes.into_iter().enumerate() {
            let stripe = keyspace.held.get_mut(number as u8);
            (stripe.dbs, stripe.mark) = (dbs.into_inner(), false);
        }
        databases.for_each(|db| keyspace.signal_database(db, db));
    }
}
