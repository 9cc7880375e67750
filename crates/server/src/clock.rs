//! The machine's clocks.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use mooli_engine::Clock;

thread_local! {
    /// The millisecond that this thread last read, and ticks that surely fall within it.
    static LAST_READ: Cell<(u64, Range<u64>)> = const { Cell::new((0, 0..0)) };
}

/// The wall clock, and the processor's cycle counter for timing commands.
#[derive(Default)]
pub struct SystemClock(quanta::Clock);

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// Reading the wall clock stalls the processor for a third of a whole SETEX, so it is
    /// read only once the cycle counter says that the millisecond may be over.
    fn now_ms(&self) -> u64 {
        let (ticks, (mut ms, mut within)) = (self.ticks(), LAST_READ.take());
        if !within.contains(&ticks) {
            const SAMPLE: u64 = 1 << 20;
            let now = self.now();
            let nanos_left = 1_000_000 - u64::from(now.subsec_nanos() % 1_000_000);
            let ticks_left = nanos_left * SAMPLE / (self.span(SAMPLE).as_nanos() as u64).max(1);
            // The margin covers the error in the counter's measured rate.
            (ms, within) = (now.as_millis() as u64, ticks..ticks + ticks_left / 8 * 7);
        }
        LAST_READ.set((ms, within));
        ms
    }

    fn ticks(&self) -> u64 {
        self.0.raw()
    }

    fn span(&self, ticks: u64) -> Duration {
        self.0.delta(0, ticks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_millisecond_is_never_stale() {
        let clock = SystemClock::default();
        for _ in 0..200_000 {
            let before = clock.now().as_millis() as u64;
            assert!(clock.now_ms() >= before);
        }
    }
}
