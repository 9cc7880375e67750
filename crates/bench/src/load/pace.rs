//! Decides when the next batch goes out.

use std::time::{Duration, Instant};

use fastrand::Rng;

pub enum Next {
    /// Send now, and count the round trip from this moment.
    Send(Instant),
    WaitUntil(Instant),
    Stop,
}

/// Batches that fall due at random, as from many independent users.
///
/// A round trip counts from when its batch was due. Counted from when it left, a stalled server
/// would delay only the few batches in flight, and hide the queue behind them.
pub struct Arrivals {
    due: Instant,
    end: Instant,
    mean_gap: Duration,
    rng: Rng,
}

impl Arrivals {
    pub fn new(start: Instant, length: Duration, per_second: f64) -> Self {
        let mean_gap = Duration::from_secs_f64(per_second.recip());
        Self { due: start, end: start + length, mean_gap, rng: Rng::with_seed(1) }
    }

    pub fn next(&mut self, now: Instant) -> Next {
        let due = self.due;
        if due >= self.end {
            return Next::Stop;
        }
        if due > now {
            return Next::WaitUntil(due);
        }
        self.due += self.mean_gap.mul_f64((1.0 - self.rng.f64()).recip().ln());
        Next::Send(due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_skips_no_batch_and_is_charged_to_each() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut arrivals = Arrivals::new(start, second, 10_000.0);
        assert!(matches!(arrivals.next(start), Next::Send(due) if due == start));
        assert!(matches!(arrivals.next(start), Next::WaitUntil(due) if due > start));
        let mut sent = 0;
        while let Next::Send(due) = arrivals.next(start + 5 * second) {
            assert!(due < start + second);
            sent += 1;
        }
        assert!((9_700..10_300).contains(&sent), "{sent}");
    }
}
