//! Keeping to `maxmemory`, and keeping resident memory close to what is in use.
//!
//! The limit applies to what the heap has handed out, whoever asked for it, so nothing keeps a
//! tally that could drift from the truth. Under another allocator that reads as zero, and
//! nothing is ever evicted or compacted.

mod clients;
mod compaction;
mod echo;
mod eviction;
mod report;
mod sampling;
mod slack;
mod stamp;
mod walk;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use clients::ClientLimit;
use compaction::Compaction;
use echo::Echo;
use eviction::Eviction;
pub(crate) use eviction::Room;
use mooli_config::Config;
use parking_lot::Mutex;
pub(crate) use report::{Usage, human, percent, ratio};
use slack::Slack;
pub use stamp::Stamps;
use walk::Walk;

use crate::info::Section;
use crate::state::Conditions;
use crate::{Engine, Keyspace};

/// How long one tick may spend on each background job.
const SLICE: Duration = Duration::from_millis(1);
/// The wait between ticks while compacting, which makes that a quarter of a core.
const COMPACTING_WAIT: Duration = Duration::from_millis(3);
/// The wait while clients are evicting, when pages may empty at the speed of the network.
const EVICTING_WAIT: Duration = Duration::from_millis(5);
/// The wait while working down to a lowered limit.
const CATCHING_UP_WAIT: Duration = Duration::from_micros(500);
/// Pages that stay empty for this long go back to the system.
const RELEASE_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Memory {
    pub stamps: Stamps,
    eviction: Eviction,
    echo: Echo,
    clients: ClientLimit,
    compaction: Compaction,
    slack: Slack,
    schedule: Mutex<Schedule>,
    started_ticks: u64,
    startup_bytes: usize,
    exempt_bytes: AtomicUsize,
}

impl Memory {
    /// Leaves this much out of what `maxmemory` limits: what is kept for replicas that are
    /// behind. Evicting keys for it would only give them more to catch up on.
    pub fn exempt(&self, bytes: usize) {
        self.exempt_bytes.store(bytes, Ordering::Relaxed);
    }

    #[inline]
    fn counted_bytes(&self) -> usize {
        mooli_heap::used_bytes().saturating_sub(self.exempt_bytes.load(Ordering::Relaxed))
    }
}

/// Times are since the engine started.
#[derive(Default)]
struct Schedule {
    released_at: Duration,
    faded_at: Duration,
    aged_at: Duration,
    ageing: Option<Walk>,
}

pub(crate) fn install(engine: &mut Engine) {
    engine.memory.started_ticks = engine.clock.ticks();
    engine.memory.startup_bytes = mooli_heap::used_bytes();
    engine.info.add(Section::Memory, report::memory_section);
    engine.info.add(Section::Stats, report::stats_section);
    configure(engine, &engine.settings.get());
    engine.settings.listen(|engine, _, new| {
        configure(engine, new);
        Ok(())
    });
}

fn configure(engine: &Engine, config: &Config) {
    engine.memory.stamps.configure(config);
    engine.memory.eviction.configure(config);
    engine.state.set(Conditions::MAXMEMORY, config.maxmemory > 0);
}

fn uptime(engine: &Engine) -> Duration {
    engine.clock.span(engine.clock.ticks().saturating_sub(engine.memory.started_ticks))
}

/// Calls `step` until it returns false or a slice of time has gone.
fn for_a_slice(engine: &Engine, mut step: impl FnMut() -> bool) {
    let until = uptime(engine) + SLICE;
    while step() && uptime(engine) < until {}
}

/// Does a slice of background work, and returns the longest that the next may wait.
pub(crate) fn tend(keyspace: &mut Keyspace) -> Duration {
    let engine = keyspace.engine;
    let (memory, now) = (&engine.memory, uptime(engine));
    engine.settings.refresh(&mut keyspace.settings);
    memory.stamps.advance(now);

    memory.clients.enforce(keyspace);
    let catching_up = memory.eviction.catch_up(keyspace);
    let evicting = memory.eviction.take_activity();
    let compacting = memory.compaction.tend(keyspace, evicting);

    let mut schedule = memory.schedule.lock();
    schedule.age_stamps(keyspace, now);
    if now >= schedule.faded_at + echo::PERIOD {
        schedule.faded_at = now;
        memory.echo.fade();
    }
    if evicting {
        memory.slack.tend(keyspace.config().maxmemory);
    }
    if now >= schedule.released_at + RELEASE_EVERY {
        schedule.released_at = now;
        mooli_heap::flush_thread_cache();
        mooli_heap::release_idle_pages();
    }

    [(catching_up, CATCHING_UP_WAIT), (compacting, COMPACTING_WAIT), (evicting, EVICTING_WAIT)]
        .into_iter()
        .find_map(|(busy, wait)| busy.then_some(wait))
        .unwrap_or(Duration::MAX)
}

impl Schedule {
    fn age_stamps(&mut self, keyspace: &mut Keyspace, now: Duration) {
        if self.ageing.is_none() && now >= self.aged_at + stamp::AGE_EVERY {
            (self.aged_at, self.ageing) = (now, Some(Walk::default()));
        }
        let engine = keyspace.engine;
        let Some(walk) = &mut self.ageing else { return };
        for_a_slice(engine, || {
            walk.step(keyspace, |_, table, cursor| {
                table.scan_mut(cursor, usize::MAX, |record| engine.memory.stamps.age(record))
            })
        });
        self.ageing.take_if(|walk| walk.is_done());
    }
}
