//! Moving data out of sparse pages, so that they can go back to the system.
//!
//! A pass visits every record, and then each large value in slices. The housekeeper runs it. Keys
//! are visited in hash order, so pages empty only near its end; when waste threatens `maxmemory`,
//! writers therefore help, which both speeds the pass and slows the growth of the waste.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use mooli_collections::{Contents, Record};
use mooli_config::Config;
use parking_lot::Mutex;

use super::walk::Walk;
use super::{for_a_slice, uptime};
use crate::Keyspace;
use crate::keyspace::Locks;

/// While evicting, waste of this fraction of `maxmemory` starts a pass, and of this, gets help.
const TOLERATED_SHARE: usize = 32;
const URGENT_SHARE: usize = 20;
/// A pass is futile if it moved less than this fraction of the waste that it left.
const FUTILE_SHARE: usize = 64;
/// One futile pass may only have missed a burst of deletions.
const MAX_FUTILE_PASSES: u32 = 2;

#[derive(Default)]
pub(super) struct Compaction {
    state: Mutex<State>,
    running: AtomicBool,
    urgent: AtomicBool,
    busy_us: AtomicU64,
}

#[derive(Default)]
struct State {
    pass: Option<Pass>,
    futile_passes: u32,
    /// Waste that passes have failed to remove, because it is not in the data.
    stubborn_bytes: usize,
}

#[derive(Default)]
struct Pass {
    walk: Walk,
    /// Large values from the last segment.
    values: Vec<Value>,
    moved_bytes: usize,
}

struct Value {
    db: usize,
    key: Box<[u8]>,
    cursor: u64,
}

fn tolerated_bytes(config: &Config, evicting: bool) -> usize {
    let usual = mooli_heap::used_bytes() / 100 * config.active_defrag_threshold_lower;
    let share = if evicting { usual.min(config.maxmemory / TOLERATED_SHARE) } else { usual };
    share.max(config.active_defrag_ignore_bytes)
}

impl Compaction {
    pub fn is_running(&self) -> bool {
        self.running.load(Relaxed)
    }

    pub fn busy_ms(&self) -> u64 {
        self.busy_us.load(Relaxed) / 1000
    }

    /// Starts, continues or ends a pass, and returns whether one is running.
    pub fn tend(&self, keyspace: &mut Keyspace, evicting: bool) -> bool {
        let (engine, config) = (keyspace.engine, keyspace.config());
        let mut state = self.state.lock();
        let all_waste = mooli_heap::compactable_bytes();
        state.stubborn_bytes = state.stubborn_bytes.min(all_waste);
        if let Some(pass) = state.pass.take_if(|pass| pass.is_done() || !config.activedefrag) {
            let futile = pass.is_done() && pass.moved_bytes < all_waste / FUTILE_SHARE;
            state.futile_passes = if futile { state.futile_passes + 1 } else { 0 };
            let stubborn = state.futile_passes >= MAX_FUTILE_PASSES;
            state.stubborn_bytes = if stubborn { all_waste } else { 0 };
        }

        let waste = all_waste - state.stubborn_bytes;
        if config.activedefrag && waste > tolerated_bytes(config, evicting) {
            state.pass.get_or_insert_default();
        }
        let urgent_bytes = (config.maxmemory / URGENT_SHARE).max(config.active_defrag_ignore_bytes);
        self.urgent.store(evicting && state.pass.is_some() && waste > urgent_bytes, Relaxed);
        self.running.store(state.pass.is_some(), Relaxed);

        let Some(pass) = &mut state.pass else { return false };
        self.timed(keyspace, |keyspace| for_a_slice(engine, || pass.step(keyspace)));
        true
    }

    /// Lets a thread that has just evicted take one step of an urgent pass.
    #[inline]
    pub fn assist(&self, keyspace: &mut Keyspace) {
        if self.urgent.load(Relaxed)
            && let Some(mut state) = self.state.try_lock()
            && let Some(pass) = &mut state.pass
        {
            self.timed(keyspace, |keyspace| _ = pass.step(keyspace));
        }
    }

    fn timed(&self, keyspace: &mut Keyspace, work: impl FnOnce(&mut Keyspace)) {
        let started = uptime(keyspace.engine);
        work(keyspace);
        let spent = uptime(keyspace.engine).saturating_sub(started);
        self.busy_us.fetch_add(spent.as_micros() as u64, Relaxed);
    }
}

impl Pass {
    fn is_done(&self) -> bool {
        self.walk.is_done() && self.values.is_empty()
    }

    /// Compacts one segment or one slice of a value. Returns false if it cannot go on for now.
    fn step(&mut self, keyspace: &mut Keyspace) -> bool {
        let mut progressed = false;
        let moved_bytes = mooli_heap::without_thread_cache(|| {
            progressed = if self.values.is_empty() {
                self.compact_segment(keyspace)
            } else {
                self.compact_value(keyspace)
            };
        });
        self.moved_bytes += moved_bytes;
        progressed
    }

    fn compact_segment(&mut self, keyspace: &mut Keyspace) -> bool {
        let (mut hits, mut misses) = (0, 0);
        let progressed = self.walk.step(keyspace, |db, table, cursor| {
            table.compact(cursor, |record| {
                *(if record.compact() { &mut hits } else { &mut misses }) += 1;
                if matches!(record.contents(), Contents::Large(_)) {
                    self.values.push(Value { db, key: record.key().into(), cursor: 0 });
                }
            })
        });
        keyspace.counters.active_defrag_key_hits.add(hits);
        keyspace.counters.active_defrag_key_misses.add(misses);
        progressed
    }

    fn compact_value(&mut self, keyspace: &mut Keyspace) -> bool {
        let Some(value) = self.values.last_mut() else { return false };
        let key = keyspace.key(&value.key);
        let next = keyspace.transact(Locks::Stripes(&[key.stripe()]), |keyspace| {
            let table = &mut keyspace.held.get_mut(key.stripe()).dbs[value.db].table;
            let slot = table.find(key.hash, key.bytes)?;
            // Changing a value that a snapshot is reading would copy it whole.
            let unshared = Some(&mut table[slot]).filter(|record| !record.is_shared());
            unshared.and_then(Record::large_mut).map(|large| large.compact(value.cursor))
        });
        match next {
            Ok(None | Some(0)) => _ = self.values.pop(),
            Ok(Some(cursor)) => value.cursor = cursor,
            Err(_) => return false,
        }
        true
    }
}
