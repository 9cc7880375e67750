//! Deleting the keys of slots that this shard no longer has.
//!
//! Left alone they would take up memory for good, and come back to life with their slot. The
//! topology lists such slots until their keys are gone, so the work outlives a crash or failover.
//! Deleting whatever is in another shard's slot would need no list, but would also hit the keys of
//! an interrupted import, which are the only copy.

use std::time::{Duration, Instant};

use mooli_engine::effects::Position;
use mooli_engine::keyspace::Locks;
use mooli_engine::routing::stripe_of_slot;
use mooli_engine::{Engine, Keyspace};

use crate::topology::{Change, SlotSet};
use crate::view::View;

/// A resharding moves slot after slot, and one report can cover many.
const REPORT_DELAY: Duration = Duration::from_secs(1);

/// A walk that deletes the keys of some slots, stripe by stripe.
#[derive(Default)]
pub struct Sweep {
    slots: SlotSet,
    /// How far it has come in the stripe of the first slot.
    cursor: u64,
}

impl Sweep {
    pub fn of(slots: SlotSet) -> Self {
        Self { slots, cursor: 0 }
    }

    /// Takes a short step, unless a script is in the way. Returns false if nothing was left.
    fn step(&mut self, keyspace: &mut Keyspace) -> bool {
        let Some(stripe) = self.slots.first().map(stripe_of_slot) else { return false };
        let stepped = keyspace.transact(Locks::Stripes(&[stripe]), |keyspace| {
            keyspace.drop_slots(stripe, self.cursor, |slot| self.slots.contains(slot))
        });
        match stepped {
            Ok(Some(cursor)) => self.cursor = cursor,
            Ok(None) => {
                let others = self.slots.iter().filter(|slot| stripe_of_slot(*slot) != stripe);
                *self = Self::of(others.collect());
            }
            Err(_) => {}
        }
        true
    }

    pub fn finish(mut self, keyspace: &mut Keyspace) {
        while self.step(keyspace) {}
    }
}

/// A primary's work on its shard's abandoned slots. It must delete only while it replicates.
#[derive(Default)]
pub struct Sweeper {
    listed: SlotSet,
    sweep: Sweep,
    /// Slots that came off the list unswept, and may be about to be served.
    urgent: SlotSet,
    /// The end of the effect stream when the last key had gone, and when that was.
    finished: Option<(Position, Instant)>,
}

impl Sweeper {
    pub fn follow(&mut self, view: &View) {
        let shard = view.shard();
        if shard.primary != view.me {
            *self = Self::default();
            return;
        }
        let unswept = self.sweep.slots.with(&self.urgent);
        let unswept = unswept.with(&shard.abandoned.without(&self.listed));
        // An atomic import clears its slots itself.
        self.urgent = unswept.without(&shard.abandoned).without(&view.topology.arriving(shard));
        if self.listed != shard.abandoned {
            self.sweep = Sweep::of(unswept.within(&shard.abandoned));
            (self.listed, self.finished) = (shard.abandoned.clone(), None);
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.sweep.slots.is_empty()
    }

    /// Does what cannot wait until the routes of the latest view are in effect.
    pub fn make_way(&mut self, keyspace: &mut Keyspace) {
        if !self.urgent.is_empty() {
            Sweep::of(std::mem::take(&mut self.urgent)).finish(keyspace);
        }
    }

    /// Works for about as long as `allowance`.
    pub fn advance(&mut self, keyspace: &mut Keyspace, allowance: Duration) {
        let started = Instant::now();
        while started.elapsed() < allowance && self.sweep.step(keyspace) {}
    }

    /// The change that clears the list, once the deletions are safe.
    pub fn report(&mut self, engine: &Engine, view: &View) -> Option<Change> {
        if self.listed.is_empty() || self.is_busy() {
            return None;
        }
        let (position, at) = *self.finished.get_or_insert((engine.effects.head(), Instant::now()));
        let is_due = at.elapsed() >= REPORT_DELAY && engine.effects.safe() >= position;
        is_due.then(|| Change::Swept { by: view.me.node, slots: self.listed.clone() })
    }
}
