//! The machine's clocks.

use std::cell::Cell;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use mooli_engine::Clock;

thread_local! {
    /// The millisecond that this thread last read, and ticks that surely fall within it.
    static LAST_READ: Cell<(u64, Range<u64>)> = const { Cell::new((0, 0..0)) };
}

/// How long the cycle counter's rate is measured for, which is good to a part in ten thousand.
const CALIBRATION: Duration = Duration::from_millis(2);

/// The wall clock, and for timing commands the processor's cycle counter if that runs evenly.
pub struct SystemClock {
    started: Instant,
    counts_cycles: bool,
    nanos_per_tick: f64,
}

#[cfg(target_arch = "x86_64")]
mod cycles {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    pub fn are_even() -> bool {
        const POWER_LEAF: u32 = 0x8000_0007;
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & 1 << 8 != 0
    }

    #[allow(unsafe_code)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { _rdtsc() }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod cycles {
    pub fn are_even() -> bool {
        false
    }

    pub fn read() -> u64 {
        unreachable!("there is no counter")
    }
}

impl Default for SystemClock {
    fn default() -> Self {
        let mut clock = Self {
            started: Instant::now(),
            counts_cycles: cycles::are_even(),
            nanos_per_tick: 1.0,
        };
        if clock.counts_cycles {
            // Of several readings, the quickest was not interrupted.
            let sample = |_| (clock.ticks(), Instant::now(), clock.ticks());
            let read = || {
                (0..8)
                    .map(sample)
                    .min_by_key(|(before, _, after)| after.wrapping_sub(*before))
                    .expect("there are eight")
            };
            let (first, (), last) = (read(), thread::sleep(CALIBRATION), read());
            clock.nanos_per_tick =
                (last.1 - first.1).as_nanos() as f64 / last.0.wrapping_sub(first.0) as f64;
        }
        clock
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// Reading the wall clock stalls the processor for a third of a whole SETEX, so it is
    /// read only once the cycle counter says that the millisecond may be over.
    fn now_ms(&self) -> u64 {
        let (ticks, (mut ms, mut within)) = (self.ticks(), LAST_READ.take());
        if !within.contains(&ticks) {
            let now = self.now();
            let nanos_left = 1_000_000 - u64::from(now.subsec_nanos() % 1_000_000);
            let ticks_left = (nanos_left as f64 / self.nanos_per_tick) as u64;
            // The margin covers the error in the counter's measured rate.
            (ms, within) = (now.as_millis() as u64, ticks..ticks + ticks_left / 8 * 7);
        }
        LAST_READ.set((ms, within));
        ms
    }

    fn ticks(&self) -> u64 {
        if self.counts_cycles { cycles::read() } else { self.started.elapsed().as_nanos() as u64 }
    }

    fn span(&self, ticks: u64) -> Duration {
        Duration::from_nanos((ticks as f64 * self.nanos_per_tick) as u64)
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
