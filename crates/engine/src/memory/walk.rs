//! A pass over every table, which holds one stripe for one segment at a time.

use mooli_collections::{Record, Table};

use crate::Keyspace;
use crate::keyspace::Locks;

#[derive(Default)]
pub(super) struct Walk {
    stripe: usize,
    db: usize,
    cursor: u64,
}

impl Walk {
    pub fn stripes_done(&self) -> usize {
        self.stripe
    }

    pub fn is_done(&self) -> bool {
        u8::try_from(self.stripe).is_err()
    }

    /// Gives `visit` a database's number, a table and a cursor, for which it returns the next
    /// cursor. Returns false if the walk is done, or its stripe is busy for now.
    pub fn step(
        &mut self,
        keyspace: &mut Keyspace,
        visit: impl FnOnce(usize, &mut Table<Record>, u64) -> u64,
    ) -> bool {
        let Ok(stripe) = u8::try_from(self.stripe) else { return false };
        let step = |keyspace: &mut Keyspace| {
            let dbs = keyspace.held.get_mut(stripe).dbs.iter_mut().enumerate();
            let Some((db, share)) = dbs.skip(self.db).find(|(_, share)| !share.table.is_empty())
            else {
                *self = Self { stripe: self.stripe + 1, db: 0, cursor: 0 };
                return;
            };
            self.cursor = visit(db, &mut share.table, if db == self.db { self.cursor } else { 0 });
            self.db = db + usize::from(self.cursor == 0);
        };
        keyspace.transact(Locks::Stripes(&[stripe]), step).is_ok()
    }
}
