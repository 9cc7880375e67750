//! Times commands with as few readings of the clock as the figures need.
//!
//! One command's end is the next one's start. A reading still costs a tenth of a GET, so a
//! run of quick commands in a pipeline shares one, and each is taken to have lasted the mean.
//! A stall anywhere in the run still reaches the slow log, under its last command.
//!
//! Lua runs between a script's commands, so those cannot share. Only a sample of them is timed.

use std::time::Duration;

use mooli_config::Config;

use crate::Clock;

/// How many quick commands may share a reading.
const MAX_RUN: u64 = 8;
/// Odd, so that a script that makes the same call twice has both of them timed in turn.
const SAMPLE_INTERVAL: u64 = 7;
/// A command that has had fewer calls is always timed.
const FEW_CALLS: u64 = 64;
/// With a lower threshold than this, someone is looking closely, and no reading is shared.
const CLOSE_LOOK: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct Stopwatch {
    /// The latest reading.
    pub tick: u64,
    /// How many commands have ended since, and how many more may before the next.
    unread: u64,
    allowance: u64,
    max_run: u64,
    /// A call of this many ticks is shown to the slow log and the latency monitor.
    pub slow_ticks: u64,
}

impl Stopwatch {
    pub fn configure(&mut self, config: &Config, clock: &dyn Clock) {
        const SAMPLE: u64 = 1 << 30;
        let monitor =
            Some(config.latency_monitor_threshold).filter(|threshold| !threshold.is_zero());
        let threshold = config
            .slowlog_log_slower_than
            .into_iter()
            .chain(monitor)
            .min()
            .unwrap_or(Duration::MAX);
        self.slow_ticks = (threshold.div_duration_f64(clock.span(SAMPLE)) * SAMPLE as f64) as u64;
        self.max_run = if threshold < CLOSE_LOOK { 1 } else { MAX_RUN };
    }

    /// Whether to time a script's quick command, which has had this many `calls` so far.
    #[inline]
    pub fn samples(&self, calls: u64) -> bool {
        calls < FEW_CALLS || calls.is_multiple_of(SAMPLE_INTERVAL) || self.max_run == 1
    }

    /// Starts afresh. The next command is timed by itself.
    #[inline]
    pub fn restart(&mut self, clock: &dyn Clock) {
        (self.tick, self.unread, self.allowance) = (clock.ticks(), 0, 0);
    }

    /// Leaves out the commands that have not been read for, before one that is not quick.
    #[inline]
    pub fn settle(&mut self, clock: &dyn Clock) {
        if self.unread > 0 {
            self.restart(clock);
        }
    }

    /// Ends a command. If that takes a reading, returns how many commands share it.
    #[inline]
    pub fn lap(&mut self, clock: &dyn Clock, was_quick: bool) -> Option<u64> {
        self.unread += 1;
        if was_quick && self.unread < self.allowance {
            return None;
        }
        (self.tick, self.allowance) = (clock.ticks(), self.max_run);
        Some(std::mem::take(&mut self.unread))
    }
}
