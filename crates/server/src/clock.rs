//! The machine's clocks.

use std::time::{Duration, SystemTime};

use mooli_engine::Clock;

/// The wall clock, and the processor's cycle counter for timing commands.
#[derive(Default)]
pub struct SystemClock(quanta::Clock);

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn ticks(&self) -> u64 {
        self.0.raw()
    }

    fn span(&self, ticks: u64) -> Duration {
        self.0.delta(0, ticks)
    }
}
