//! Moving data out of sparse pages, so that they can go back to the system.
//!
//! A pass visits every record, and then each large value in slices. The housekeeper runs it. Keys
//! are visited in hash order, so pages empty only near its end; when waste threatens `maxmemory`,
//! writers therefore help. Each byte that they evict may become waste, so they owe a share of a pass
//! for it, and wait if they owe too much.
//!
//! Growth leaves its waste among the tables' own segments. So, unless keys are being evicted, a pass
//! over those alone comes first, at a small fraction of the cost.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use mooli_collections::{Contents, Record};
use mooli_config::Config;
use parking_lot::Mutex;

use super::walk::Walk;
use super::{SLICE, for_a_slice, uptime};
use crate::Keyspace;
use crate::keyspace::Locks;
use crate::locking::STRIPES;

/// While evicting, waste of this fraction of `maxmemory` starts a pass, and of this, gets help.
const TOLERATED_SHARE: usize = 32;
const URGENT_SHARE: usize = 20;
/// While nothing is being written a pass is cheap and lasts, so this much less new waste starts one.
const QUIET_SHARE: usize = 8;
/// With help, a pass ends before this fraction of `maxmemory` has been evicted.
const PASS_SHARE: usize = 50;
/// Writers wait while they are this many stripes behind.
const MAX_OWED_STRIPES: usize = STRIPES / 4;
/// Any step pays for this much, so that a huge value slows writers without stopping them.
const STEP_BYTES: usize = 256;
/// The most steps that one command takes, which is a few milliseconds of work.
const MAX_STEPS: usize = 48;
/// A pass is futile if it moved less than this fraction of the waste that it left.
const FUTILE_SHARE: usize = 64;
/// One futile pass may only have missed a burst of deletions.
const MAX_FUTILE_PASSES: u32 = 2;

#[derive(Default)]
pub(super) struct Compaction {
    state: Mutex<State>,
    running: AtomicBool,
    busy_us: AtomicU64,
    /// What writers have evicted that the pass has yet to make up for.
    owed_bytes: AtomicUsize,
}

#[derive(Default)]
struct State {
    pass: Option<Pass>,
    futile_passes: u32,
    /// Waste that passes have failed to remove, because it is not in the data.
    stubborn_bytes: usize,
    /// The count of changes at the last tick, and whether that was the same as the one before.
    changes: u64,
    quiet: bool,
    /// The least waste since the last pass ended.
    left_bytes: usize,
}

#[derive(Default)]
struct Pass {
    walk: Walk,
    skips_records: bool,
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

fn is_urgent(config: &Config) -> bool {
    let waste = mooli_heap::active_bytes().saturating_sub(mooli_heap::used_bytes());
    waste > (config.maxmemory / URGENT_SHARE).max(config.active_defrag_ignore_bytes)
}

/// The evictions that a stripe's compaction makes up for.
fn stripe_bytes(config: &Config) -> usize {
    config.maxmemory / PASS_SHARE / STRIPES
}

impl Compaction {
    pub fn is_running(&self) -> bool {
        self.running.load(Relaxed)
    }

    pub fn busy_ms(&self) -> u64 {
        self.busy_us.load(Relaxed) / 1000
    }

    /// Does a slice of work if any is called for, and returns whether it was.
    pub fn tend(&self, keyspace: &mut Keyspace, evicting: bool) -> bool {
        let (engine, mut state) = (keyspace.engine, self.state.lock());
        let changes = engine.stats.changes();
        state.quiet = std::mem::replace(&mut state.changes, changes) == changes;
        let Some(pass) = self.review(&mut state, keyspace.config(), evicting) else { return false };
        self.timed(keyspace, |keyspace| for_a_slice(engine, || self.step(pass, keyspace)));
        true
    }

    /// Notes that a writer has evicted this much.
    pub fn charge(&self, config: &Config, bytes: usize) {
        if is_urgent(config) {
            self.owed_bytes.fetch_add(bytes, Relaxed);
        }
    }

    /// Has a writer do some of the work that is owed. Returns whether it may evict more.
    pub fn assist(&self, keyspace: &mut Keyspace) -> bool {
        let stripe_bytes = stripe_bytes(keyspace.config());
        let owes = |stripes| self.owed_bytes.load(Relaxed) > stripes * stripe_bytes;
        if !owes(1) {
            return true;
        }
        if let Some(mut state) = self.state.try_lock_for(2 * SLICE) {
            let config = keyspace.config();
            match self.review(&mut state, config, true).filter(|_| is_urgent(config)) {
                Some(pass) => self.timed(keyspace, |keyspace| {
                    _ = (0..MAX_STEPS).all(|_| owes(1) && self.step(pass, keyspace));
                }),
                None => self.owed_bytes.store(0, Relaxed),
            }
        }
        !owes(MAX_OWED_STRIPES)
    }

    fn step(&self, pass: &mut Pass, keyspace: &mut Keyspace) -> bool {
        let stripes_before = pass.walk.stripes_done();
        let progressed = pass.step(keyspace);
        let paid = (pass.walk.stripes_done() - stripes_before) * stripe_bytes(keyspace.config())
            + usize::from(progressed) * STEP_BYTES;
        self.owed_bytes.update(Relaxed, Relaxed, |owed| owed.saturating_sub(paid));
        progressed
    }

    /// Ends or starts a pass as the waste requires, and returns the one that is running.
    fn review<'s>(
        &self,
        state: &'s mut State,
        config: &Config,
        evicting: bool,
    ) -> Option<&'s mut Pass> {
        let waste = mooli_heap::compactable_bytes();
        state.stubborn_bytes = state.stubborn_bytes.min(waste);
        state.left_bytes = state.left_bytes.min(waste);
        let skipped_records =
            state.pass.take_if(|pass| pass.skips_records && (pass.is_done() || evicting));
        if let Some(pass) = state.pass.take_if(|pass| pass.is_done() || !config.activedefrag) {
            let futile = pass.is_done() && pass.moved_bytes < waste / FUTILE_SHARE;
            state.left_bytes = waste;
            state.futile_passes = if futile { state.futile_passes + 1 } else { 0 };
            state.stubborn_bytes = if state.futile_passes >= MAX_FUTILE_PASSES { waste } else { 0 };
        }
        let tolerated = tolerated_bytes(config, evicting);
        let worthwhile = waste - state.stubborn_bytes > tolerated
            || state.quiet && waste - state.left_bytes > tolerated / QUIET_SHARE;
        if config.activedefrag && worthwhile {
            let skips_records = !evicting && skipped_records.is_none();
            state.pass.get_or_insert_with(|| Pass { skips_records, ..Pass::default() });
        }
        self.running.store(state.pass.is_some(), Relaxed);
        state.pass.as_mut()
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
            if self.skips_records {
                return table.compact_slots(cursor);
            }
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
