//! The keys of one slot, in cluster mode.
//!
//! They are found by walking the slot's stripe, a 256th of the data. An index by slot would
//! cost memory for every key, to speed up commands that only resharding uses.

use super::{Route, Slot, slot_of};
use crate::keyspace::slot_in;
use crate::{Event, Key, Keyspace};

/// How many records are looked at between checks of whether enough have been found.
const STRIDE: usize = 64;

/// The stripe that holds the keys of `slot`.
pub fn stripe_of_slot(slot: Slot) -> u8 {
    slot as u8
}

impl Keyspace<'_> {
    /// Counts the keys of `slot`, whose stripe is held or can be had.
    pub fn count_in_slot(&mut self, slot: Slot) -> usize {
        let table = &self.held.get_mut(stripe_of_slot(slot)).dbs[0].table;
        table.iter().filter(|record| slot_of(record.key()) == slot).count()
    }

    /// Up to `count` keys of `slot`, whose stripe is held or can be had. The walk starts where
    /// the previous one first found any, so emptying a slot in batches takes linear time.
    pub fn keys_in_slot(&mut self, slot: Slot, count: usize) -> Vec<Box<[u8]>> {
        let stripe = self.held.get_mut(stripe_of_slot(slot));
        let resumed = if stripe.slot_walk.0 == slot { stripe.slot_walk.1 } else { 0 };
        let mut keys = Vec::new();
        for mut cursor in [resumed, 0].into_iter().skip(usize::from(resumed == 0)) {
            keys.clear();
            loop {
                if keys.is_empty() {
                    stripe.slot_walk = (slot, cursor);
                }
                cursor = stripe.dbs[0].table.scan(cursor, STRIDE, |record| {
                    if slot_of(record.key()) == slot {
                        keys.push(record.key().into());
                    }
                });
                if keys.len() >= count {
                    keys.truncate(count);
                    return keys;
                }
                if cursor == 0 {
                    break;
                }
            }
        }
        keys
    }

    /// Takes a short step from `cursor` through a held stripe, deleting the keys of the `chosen`
    /// slots. Returns the next cursor, unless the walk is over.
    pub fn drop_slots(
        &mut self,
        stripe: u8,
        cursor: u64,
        chosen: impl Fn(Slot) -> bool,
    ) -> Option<u64> {
        let mut names = Vec::new();
        let next = self.held.get_mut(stripe).dbs[0].table.scan(cursor, STRIDE, |record| {
            names.extend(chosen(slot_of(record.key())).then(|| record.key().into()));
        });
        self.drop_keys(&names);
        (next != 0).then_some(next)
    }

    /// Whether `key` must stay the same as another node's copy, and so may not expire or be evicted.
    pub(crate) fn is_mirrored(&self, key: Key) -> bool {
        self.engine.routing.as_ref().is_some_and(|routing| {
            let route = routing.routes.lock().slots[usize::from(slot_in(key.hash))];
            matches!(route, Route::Departing | Route::Arriving(_))
        })
    }

    fn drop_keys(&mut self, names: &[Box<[u8]>]) {
        for name in names {
            let key = self.key(name);
            if let Some(place) = self.db_mut(key).table.find(key.hash, name) {
                self.expel(key, place, Event::generic("del"));
            }
        }
    }
}
