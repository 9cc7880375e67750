//! Making room before a command takes its stripes.
//!
//! Commands keep memory under a *ceiling*, which is normally `maxmemory`. When the limit is
//! lowered the ceiling starts near what is in use and the housekeeper works it down, so a command
//! pays only for what it adds. If each chipped away at the whole excess, all would crawl meanwhile.
//!
//! Guarantees:
//! - One stripe is held at a time, and one command does a bounded amount of work.
//! - A write that has not made enough room waits, so writers cannot outrun eviction.
//! - An eviction is logged and announced as an expiry is.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use mooli_collections::{Contents, Record};
use mooli_config::{Config, MaxmemoryPolicy};
use parking_lot::Mutex;

use super::sampling::{Sample, Victim, may_evict};
use crate::keyspace::{Expiry, Locks};
use crate::locking::Stalled;
use crate::state::Conditions;
use crate::{Event, Keyspace};

/// The records that one attempt may examine or free, which takes about a millisecond.
const WORK_PER_ATTEMPT: usize = 20_000;
/// How much of a lowering the next command makes good at once.
const IMMEDIATE_BYTES: usize = 256 << 10;
/// An attempt may use the rest of its sample to free this fraction of the limit ahead of need.
const AHEAD_SHARE: usize = 8192;
/// The least that an element takes, for crediting a value that has yet to be freed.
const MIN_ELEMENT_BYTES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Room {
    Enough,
    /// Not yet, but it is being made.
    Coming,
    /// Nothing is left that the policy may evict.
    Exhausted,
}

#[derive(Default)]
pub(super) struct Eviction {
    /// Where this is above `maxmemory`, it applies instead.
    ceiling_bytes: AtomicUsize,
    exhausted: AtomicBool,
    /// Something was evicted since the housekeeper last looked.
    active: AtomicBool,
    /// Evicted values that are too big for a client's thread to free, and their least size.
    condemned: Mutex<Vec<Record>>,
    condemned_bytes: AtomicUsize,
}

impl Keyspace<'_> {
    /// Evicts if memory is over the limit, and returns `None` if it is not. No stripe may be held.
    /// Once there is nothing to evict, only a caller that is `needy` looks again.
    #[inline]
    pub(crate) fn make_room(&mut self, needy: bool) -> Option<Room> {
        let limit = self.config().maxmemory;
        let over = limit > 0 && self.engine.memory.counted_bytes() > limit;
        let room = over.then(|| self.engine.memory.eviction.make_room(self, needy));
        self.out_of_memory = room == Some(Room::Exhausted);
        room
    }

    /// Whether there is memory and disk for writes that are about to be replayed. No stripe is held.
    pub fn check_room(&mut self) -> crate::Result<()> {
        self.engine.state.check(Conditions::WRITES_REFUSED)?;
        if self.make_room(true) == Some(Room::Exhausted) {
            Err(crate::Error::OutOfMemory)
        } else {
            Ok(())
        }
    }

    /// Whether the running command started over `maxmemory` with nothing left to evict.
    #[inline]
    pub fn was_out_of_memory(&self) -> bool {
        self.out_of_memory && self.config().maxmemory > 0
    }
}

impl Eviction {
    pub fn configure(&self, config: &Config) {
        let ceiling = mooli_heap::used_bytes().saturating_sub(IMMEDIATE_BYTES);
        self.ceiling_bytes.store(if ceiling > config.maxmemory { ceiling } else { 0 }, Relaxed);
        self.exhausted.store(false, Relaxed);
    }

    pub fn take_activity(&self) -> bool {
        self.active.load(Relaxed) && self.active.swap(false, Relaxed)
    }

    #[inline(never)]
    fn make_room(&self, keyspace: &mut Keyspace, needy: bool) -> Room {
        let exhausted = self.exhausted.load(Relaxed);
        if exhausted && !needy {
            return Room::Exhausted;
        }
        let config = keyspace.config();
        let evicts = config.maxmemory_policy != MaxmemoryPolicy::NoEviction && !exhausted;
        let ceiling = if evicts { self.ceiling_bytes.load(Relaxed) } else { 0 };
        self.evict_in_step(keyspace, ceiling.max(config.maxmemory))
    }

    /// Evicts no faster than compaction can close the holes.
    fn evict_in_step(&self, keyspace: &mut Keyspace, ceiling: usize) -> Room {
        let engine = keyspace.engine;
        if !engine.state.is(Conditions::BUSY) && !engine.memory.compaction.assist(keyspace) {
            return Room::Coming;
        }
        let (room, freed) = self.evict_to(keyspace, ceiling);
        engine.memory.compaction.charge(keyspace.config(), freed);
        room
    }

    /// The housekeeper's share of the work. Returns whether there is more.
    pub fn catch_up(&self, keyspace: &mut Keyspace) -> bool {
        let condemned = std::mem::take(&mut *self.condemned.lock());
        for record in condemned {
            let bytes = elements(&record) * MIN_ELEMENT_BYTES;
            drop(record);
            self.condemned_bytes.fetch_sub(bytes, Relaxed);
        }
        let limit = keyspace.config().maxmemory;
        if limit == 0 {
            return false;
        }
        if self.ceiling_bytes.load(Relaxed) == 0 {
            return self.evict_in_step(keyspace, limit) == Room::Coming;
        }
        let before = mooli_heap::used_bytes();
        let (room, _) = self.evict_to(keyspace, limit);
        let freed = before.saturating_sub(mooli_heap::used_bytes());
        self.ceiling_bytes.update(Relaxed, Relaxed, |ceiling| match room {
            Room::Coming => ceiling.min(before).saturating_sub(freed),
            Room::Enough | Room::Exhausted => 0,
        });
        room == Room::Coming
    }

    /// Also returns the bytes that were freed.
    fn evict_to(&self, keyspace: &mut Keyspace, ceiling: usize) -> (Room, usize) {
        let mut freed = 0;
        let room = self.try_evict_to(keyspace, ceiling, &mut freed).unwrap_or(Room::Coming);
        if self.exhausted.load(Relaxed) != (room == Room::Exhausted) {
            self.exhausted.store(room == Room::Exhausted, Relaxed);
        }
        if freed > 0 {
            keyspace.engine.memory.slack.after_evicting(freed, keyspace.config().maxmemory);
        }
        (room, freed)
    }

    fn try_evict_to(
        &self,
        keyspace: &mut Keyspace,
        ceiling: usize,
        freed: &mut usize,
    ) -> Result<Room, Stalled> {
        let engine = keyspace.engine;
        let (policy, conditions) =
            (keyspace.config().maxmemory_policy, engine.state.read().conditions());
        let frozen = conditions.contains(Conditions::BUSY)
            || Keyspace::expiry_under(conditions) != Expiry::Delete;
        let excused = engine.memory.echo.excused_bytes(keyspace.config().maxmemory);
        let ceiling = ceiling.saturating_add(excused);
        // The goal is fixed now, so the log entries and messages that evictions cause cannot
        // feed further evictions.
        let excess = || {
            let credit = self.condemned_bytes.load(Relaxed);
            engine.memory.counted_bytes().saturating_sub(ceiling.saturating_add(credit))
        };
        let goal = excess();
        if goal == 0 || frozen {
            return Ok(Room::Enough);
        }
        if engine.memory.clients.enforce(keyspace) {
            return Ok(Room::Coming);
        }
        let mut work = 0;
        while *freed < goal && excess() > 0 {
            // Neither a condemned value nor one handed to a snapshot shows as freed yet.
            let unsettled = self.condemned_bytes.load(Relaxed) > 0 || engine.capture.is_full();
            if work >= WORK_PER_ATTEMPT || unsettled {
                return Ok(Room::Coming);
            }
            let sample = match policy {
                MaxmemoryPolicy::NoEviction => None,
                _ => Some(Sample::take(keyspace, policy)?).filter(|sample| !sample.exhausted),
            };
            let Some(sample) = sample else {
                let freeing = engine.chores.pending_objects() > 0;
                return Ok(if freeing { Room::Coming } else { Room::Exhausted });
            };
            work += sample.examined;
            for victim in &sample.victims {
                keyspace.pushed_bytes.set(0);
                let evicted = evict(keyspace, policy, victim)?;
                engine.memory.echo.add(keyspace.pushed_bytes.get());
                let Some((record, tracked_bytes)) = evicted else { continue };
                work += elements(&record);
                *freed += self.free(record) + tracked_bytes;
                if *freed >= goal + ceiling / AHEAD_SHARE || work >= WORK_PER_ATTEMPT {
                    break;
                }
            }
        }
        Ok(Room::Enough)
    }

    /// Frees an evicted record now or soon, and returns the bytes that this is sure to give.
    fn free(&self, record: Record) -> usize {
        if !self.active.load(Relaxed) {
            self.active.store(true, Relaxed);
        }
        if elements(&record) < WORK_PER_ATTEMPT {
            return record.memory_bytes();
        }
        let bytes = elements(&record) * MIN_ELEMENT_BYTES;
        self.condemned_bytes.fetch_add(bytes, Relaxed);
        self.condemned.lock().push(record);
        bytes
    }
}

fn elements(record: &Record) -> usize {
    match record.contents() {
        Contents::Packed(_) => 1,
        Contents::Large(value) => value.elements(),
    }
}

/// Takes the victim out of the keyspace, if it is still there and may still be evicted. Also
/// returns what tracking its readers took.
fn evict(
    keyspace: &mut Keyspace,
    policy: MaxmemoryPolicy,
    victim: &Victim,
) -> Result<Option<(Record, usize)>, Stalled> {
    let key = keyspace.key(&victim.key);
    keyspace.transact(Locks::Stripes(&[key.stripe()]), |keyspace| {
        keyspace.db = victim.db;
        let slot = keyspace.locate(key).filter(|_| keyspace.expiry == Expiry::Delete)?;
        (may_evict(policy, &keyspace.db_mut(key).table[slot]) && !keyspace.is_mirrored(key)).then(
            || {
                keyspace.counters.evicted_keys.add(1);
                let tracked_bytes = keyspace.tracked_bytes(key);
                (keyspace.banish(key, slot, Event::EVICTED), tracked_bytes)
            },
        )
    })
}
