//! What the saving thread has been asked to do, what it has done, and when it acts unasked.

use std::time::Duration;

use mooli_config::Config;
use mooli_engine::Ticket;

use crate::store::Location;

const RETRY_DELAY: Duration = Duration::from_secs(5);
/// Compaction rests for this many times as long as the last save took, which
/// caps its share of a core however fast the log grows...
const REST_FACTOR: u32 = 20;
/// ...unless the log has reached this many times the size that calls for it.
const URGENT_FACTOR: u64 = 32;
/// Above the size of a segment with no writes in it.
const SMALLEST_COMPACTED_BYTES: u64 = 1024;
/// Each start adds a segment.
const MAX_CLOSED_SEGMENTS: usize = 16;

/// Every save is the same work, but INFO and the commands tell them apart as Redis does.
#[derive(Clone, Copy, Default)]
pub(super) struct Purpose {
    pub snapshot: bool,
    pub compaction: bool,
    /// A client asked. A save that nobody asked for gives way to one that somebody did.
    pub requested: bool,
    /// The client used BGSAVE.
    pub background: bool,
}

#[derive(Default)]
pub(super) struct Job {
    pub purpose: Purpose,
    /// Clients in BGSAVE, who are answered at the cut, and in SAVE, at the end.
    pub await_cut: Vec<Ticket>,
    pub await_end: Vec<Ticket>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub successes: u64,
    pub consecutive_failures: u64,
    pub last_duration: Option<Duration>,
}

/// The sizes of the files, as of the last change to them.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub snapshot_bytes: u64,
    pub closed_segments: usize,
}

/// Times are since the Unix epoch.
#[derive(Default)]
pub(super) struct Schedule {
    pub wants_logging: bool,
    pub new_location: Option<Location>,
    pub stopping: bool,
    pub pending: Option<Job>,
    /// With the time at which it began.
    pub running: Option<(Purpose, Duration)>,
    pub keys_saved: u64,
    pub keys_to_save: u64,
    pub saved_at: Duration,
    /// The engine's counts of changes and of FLUSHALLs that the snapshot includes.
    pub saved_changes: u64,
    pub saved_flushes: u64,
    pub snapshots: Tally,
    pub compactions: Tally,
    pub sizes: Sizes,
    /// When the last attempt ended, and how long to leave before the next.
    rest: (Duration, Duration),
    failed: bool,
}

/// What decides whether a save is due.
pub(super) struct Situation<'a> {
    pub config: &'a Config,
    pub now: Duration,
    pub changes: u64,
    pub flushes: u64,
    pub log_in_force: bool,
    pub log_bytes: u64,
}

impl Schedule {
    pub fn new(wants_logging: bool, now: Duration) -> Self {
        Self { wants_logging, saved_at: now, ..Self::default() }
    }

    pub fn request(&mut self) -> &mut Job {
        let job = self.pending.get_or_insert_default();
        job.purpose.requested = true;
        job
    }

    pub fn set_logging(&mut self, on: bool) {
        if !std::mem::replace(&mut self.wants_logging, on) && on {
            self.request().purpose.compaction = true;
        }
    }

    pub fn move_to(&mut self, location: Location) {
        self.new_location = Some(location);
        if self.wants_logging {
            self.request().purpose.compaction = true;
        }
    }

    /// Whether a client has asked for a save of this kind that has not ended.
    pub fn has_request(&self, kind: impl Fn(Purpose) -> bool) -> bool {
        let purposes =
            [self.pending.as_ref().map(|job| job.purpose), self.running.map(|run| run.0)];
        purposes.into_iter().flatten().any(|purpose| purpose.requested && kind(purpose))
    }

    /// Whether the running save should be abandoned.
    pub fn is_overtaken(&self) -> bool {
        self.running.is_some_and(|(purpose, _)| {
            self.stopping || (!purpose.requested && self.pending.is_some())
        })
    }

    /// Records the end of the running save: `None` if it was abandoned.
    pub fn finish(&mut self, succeeded: Option<bool>, now: Duration) {
        let (Some((purpose, began)), Some(succeeded)) = (self.running.take(), succeeded) else {
            return;
        };
        let duration = now.saturating_sub(began);
        self.failed = !succeeded;
        self.rest = (now, if succeeded { duration * REST_FACTOR } else { RETRY_DELAY });
        let tallies =
            [(purpose.snapshot, &mut self.snapshots), (purpose.compaction, &mut self.compactions)];
        for (concerned, tally) in tallies {
            if succeeded {
                tally.consecutive_failures = 0;
            }
            if concerned {
                tally.successes += u64::from(succeeded);
                tally.consecutive_failures += u64::from(!succeeded);
                tally.last_duration = Some(duration);
            }
        }
    }

    /// The save that is called for though nobody has asked, if any.
    pub fn due(&self, situation: &Situation) -> Option<Purpose> {
        let Situation { config, now, changes, flushes, log_in_force, log_bytes } = *situation;
        let rested = now.abs_diff(self.rest.0) >= self.rest.1;
        if self.failed && !rested {
            return None;
        }

        let (changes, seconds) = (changes - self.saved_changes, now.saturating_sub(self.saved_at));
        let by_rule = config.save.iter().any(|rule| {
            changes >= rule.changes.max(1) && seconds >= Duration::from_secs(rule.seconds)
        });
        let overdue = flushes != self.saved_flushes || self.snapshots.consecutive_failures > 0;
        let snapshot = by_rule || (overdue && !config.save.is_empty());

        let (sizes, percentage) = (self.sizes, config.auto_aof_rewrite_percentage);
        let limit = (sizes.snapshot_bytes / 100).saturating_mul(percentage);
        let excess =
            log_bytes / limit.max(config.auto_aof_rewrite_min_size).max(SMALLEST_COMPACTED_BYTES);
        let grown = excess >= if rested { 1 } else { URGENT_FACTOR }
            || sizes.closed_segments >= MAX_CLOSED_SEGMENTS;
        let compaction = self.wants_logging && (!log_in_force || (percentage > 0 && grown));

        (snapshot || compaction).then_some(Purpose { snapshot, compaction, ..Purpose::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Whether a snapshot, and a compaction, are due at this second.
    fn due(schedule: &Schedule, second: u64, changes: u64, log_bytes: u64) -> (bool, bool) {
        let (config, now) = (&Config::default(), Duration::from_secs(second));
        let situation =
            Situation { config, now, changes, flushes: 0, log_in_force: true, log_bytes };
        let purpose = schedule.due(&situation).unwrap_or_default();
        (purpose.snapshot, purpose.compaction)
    }

    fn after_one_second_of_saving(succeeded: bool) -> Schedule {
        let mut schedule = Schedule::new(true, Duration::ZERO);
        schedule.running = Some((Purpose::default(), Duration::ZERO));
        schedule.finish(Some(succeeded), Duration::from_secs(1));
        schedule
    }

    #[test]
    fn a_rule_needs_both_its_time_and_its_changes() {
        let schedule = Schedule::new(true, Duration::ZERO);
        assert_eq!(due(&schedule, 299, 100, 0), (false, false));
        assert_eq!(due(&schedule, 300, 99, 0), (false, false));
        assert_eq!(due(&schedule, 300, 100, 0), (true, false));
    }

    #[test]
    fn compaction_follows_the_snapshots_size_and_rests_unless_it_is_urgent() {
        let mut schedule = after_one_second_of_saving(true);
        schedule.sizes.snapshot_bytes = 100 * MIB;
        assert_eq!(due(&schedule, 21, 0, 99 * MIB), (false, false));
        assert_eq!(due(&schedule, 21, 0, 100 * MIB), (false, true));
        assert_eq!(due(&schedule, 20, 0, 3199 * MIB), (false, false));
        assert_eq!(due(&schedule, 20, 0, 3200 * MIB), (false, true));
    }

    #[test]
    fn a_failure_is_not_retried_at_once() {
        let schedule = after_one_second_of_saving(false);
        assert_eq!(due(&schedule, 5, 0, 9000 * MIB), (false, false));
        assert_eq!(due(&schedule, 6, 0, 9000 * MIB), (false, true));
    }
}
