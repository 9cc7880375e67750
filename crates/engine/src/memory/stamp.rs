//! The sixteen bits in each record that say how recently or how often it is used.
//!
//! | Top bits | The other fourteen |
//! |---|---|
//! | `00` | When the key was created, in quarter seconds. It has not been used since |
//! | `01` | When it was last used, in quarter seconds |
//! | `10` | When it was last used, in units of 17 minutes |
//! | `11` | Under LFU: the decay period of its last use (6 bits) and its counter (8 bits) |
//!
//! Quarter seconds wrap after 68 minutes, so a slow background pass [ages](Stamps::age) old stamps
//! into the coarse form. A wider stamp would need no pass, but every key would pay for it.
//! Lookups read no clock: the housekeeper publishes the current stamp.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use std::time::Duration;

use fastrand::Rng;
use mooli_collections::Record;
use mooli_config::{Config, MaxmemoryPolicy};
use parking_lot::Mutex;

const FORM: u16 = 0b11 << 14;
const UNUSED: u16 = 0b00 << 14;
const USED: u16 = 0b01 << 14;
const COARSE: u16 = 0b10 << 14;
const COUNTED: u16 = 0b11 << 14;

const TICKS_PER_SECOND: u64 = 4;
const COARSE_TICKS: u64 = 4096;
/// Together these keep a fine stamp well short of wrapping, even if a pass is slow.
const COARSE_AFTER_TICKS: u64 = 30 * 60 * TICKS_PER_SECOND;
pub(super) const AGE_EVERY: Duration = Duration::from_secs(10 * 60);
/// Idle time stops growing here, short of where a coarse stamp would wrap.
const MAX_IDLE_TICKS: u64 = 180 * 86_400 * TICKS_PER_SECOND;

const PERIOD_MASK: u16 = 0x3f;
const FIRST_COUNT: u8 = 5;
/// Up to here every use counts. The keys on the edge of eviction have had only a few uses, and
/// counting those by chance would leave them all looking alike.
const EXACT_COUNT: u8 = FIRST_COUNT + 3;

/// The clock that stamps are read and written by.
#[repr(align(128))]
#[derive(Default)]
pub struct Stamps {
    /// The stamp of a key that is used now, or under LFU of one that is created now.
    current: AtomicU16,
    log_factor: AtomicU32,
    tick: AtomicU64,
    /// The last tick under LFU, when any stamp that is still a counter may have been used.
    counted_until: AtomicU64,
    writer: Mutex<Writer>,
}

#[derive(Default)]
struct Writer {
    counting: bool,
    /// Zero if counters never decay.
    period_ticks: u64,
    period: u16,
    period_started: u64,
}

impl Stamps {
    pub(super) fn configure(&self, config: &Config) {
        use MaxmemoryPolicy::{AllKeysLfu, VolatileLfu};
        let mut writer = self.writer.lock();
        writer.counting = matches!(config.maxmemory_policy, AllKeysLfu | VolatileLfu);
        writer.period_ticks = u64::from(config.lfu_decay_time) * 60 * TICKS_PER_SECOND;
        self.log_factor.store(config.lfu_log_factor, Relaxed);
        self.publish(&mut writer);
    }

    pub(super) fn advance(&self, uptime: Duration) {
        let tick = uptime.as_millis() as u64 * TICKS_PER_SECOND / 1000;
        if tick > self.tick.load(Relaxed) {
            let mut writer = self.writer.lock();
            self.tick.store(tick, Relaxed);
            self.publish(&mut writer);
        }
    }

    fn publish(&self, writer: &mut Writer) {
        let tick = self.tick.load(Relaxed);
        match (tick - writer.period_started).checked_div(writer.period_ticks) {
            Some(periods) => {
                writer.period = writer.period.wrapping_add(periods as u16) & PERIOD_MASK;
                writer.period_started += periods * writer.period_ticks;
            }
            None => writer.period_started = tick,
        }
        let current = if writer.counting {
            self.counted_until.store(tick, Relaxed);
            COUNTED | writer.period << 8 | u16::from(FIRST_COUNT)
        } else {
            USED | tick as u16 & !FORM
        };
        self.current.store(current, Relaxed);
    }

    /// Whether stamps count uses, as they do under an LFU policy.
    pub fn is_counting(&self) -> bool {
        self.current.load(Relaxed) & FORM == COUNTED
    }

    /// Stamps a record that is entering the keyspace, unless it brings a history with it.
    #[inline]
    pub(crate) fn start(&self, record: &mut Record) {
        if record.stamp() & FORM == UNUSED {
            let current = self.current.load(Relaxed);
            record.set_stamp(if current & FORM == USED { current & !FORM } else { current });
        }
    }

    /// Notes a use. Most uses of a hot key write nothing, so cores can share its cache line.
    #[inline(always)]
    pub(crate) fn touch(&self, record: &mut Record, rng: &mut Rng) {
        let current = self.current.load(Relaxed);
        if current & FORM == COUNTED {
            self.count_use(record, current, rng);
        } else if record.stamp() != current {
            record.set_stamp(current);
        }
    }

    #[inline(never)]
    fn count_use(&self, record: &mut Record, current: u16, rng: &mut Rng) {
        let count = count_at(record.stamp(), current);
        let steps = (count.saturating_add(1)).saturating_sub(EXACT_COUNT);
        let odds = u64::from(steps) * u64::from(self.log_factor.load(Relaxed));
        let stamp = with_count(current, count.saturating_add(u8::from(rng.u64(..=odds) == 0)));
        if record.stamp() != stamp {
            record.set_stamp(stamp);
        }
    }

    fn idle_ticks(&self, stamp: u16) -> u64 {
        let tick = self.tick.load(Relaxed);
        let since = |now: u64| u64::from((now as u16).wrapping_sub(stamp) & !FORM);
        match stamp & FORM {
            COUNTED => tick.saturating_sub(self.counted_until.load(Relaxed)),
            COARSE => since(tick / COARSE_TICKS) * COARSE_TICKS + tick % COARSE_TICKS,
            _ => since(tick),
        }
    }

    fn idle_for(&self, ticks: u64) -> u16 {
        let then = self.tick.load(Relaxed).wrapping_sub(ticks.min(MAX_IDLE_TICKS));
        let (form, time) =
            if ticks < COARSE_AFTER_TICKS { (USED, then) } else { (COARSE, then / COARSE_TICKS) };
        form | time as u16 & !FORM
    }

    /// Rewrites a stamp that would otherwise wrap.
    pub(super) fn age(&self, record: &mut Record) {
        let (stamp, current) = (record.stamp(), self.current.load(Relaxed));
        let aged = match self.idle_ticks(stamp) {
            _ if stamp & current & FORM == COUNTED => with_count(current, count_at(stamp, current)),
            ticks @ COARSE_AFTER_TICKS.. => self.idle_for(ticks),
            _ => stamp,
        };
        if aged != stamp {
            record.set_stamp(aged);
        }
    }

    /// The higher this is, the sooner the key should be evicted.
    ///
    /// Under LRU a key that was never used after its creation ages twice as fast, so that a scan
    /// displaces less of the working set.
    pub(super) fn coldness(&self, stamp: u16) -> u64 {
        let current = self.current.load(Relaxed);
        if current & FORM == COUNTED {
            return (u8::MAX - count_at(stamp, current)).into();
        }
        (self.idle_ticks(stamp) + 1) << u8::from(stamp & FORM != USED)
    }

    /// The time since the key was used, unless the policy is LFU.
    pub fn idle_seconds(&self, record: &Record) -> Option<u64> {
        (!self.is_counting()).then(|| self.idle_ticks(record.stamp()) / TICKS_PER_SECOND)
    }

    /// The key's logarithmic counter, if the policy is LFU.
    pub fn frequency(&self, record: &Record) -> Option<u8> {
        self.is_counting().then(|| count_at(record.stamp(), self.current.load(Relaxed)))
    }

    /// Gives a record that is not in the keyspace yet whichever history suits the policy.
    pub fn restore(&self, record: &mut Record, idle_seconds: Option<u64>, frequency: Option<u8>) {
        let stamp = if self.is_counting() {
            frequency.map(|count| with_count(self.current.load(Relaxed), count))
        } else {
            idle_seconds.map(|seconds| self.idle_for(seconds.saturating_mul(TICKS_PER_SECOND)))
        };
        record.set_stamp(stamp.unwrap_or(UNUSED));
        self.start(record);
    }
}

/// The counter after decay. A key last used under another policy counts as new.
fn count_at(stamp: u16, current: u16) -> u8 {
    if stamp & FORM != COUNTED {
        return FIRST_COUNT;
    }
    let periods = (current >> 8).wrapping_sub(stamp >> 8) & PERIOD_MASK;
    (stamp as u8).saturating_sub(periods as u8)
}

fn with_count(current: u16, count: u8) -> u16 {
    current & 0xff00 | u16::from(count)
}
