//! INFO's figures per second, over the last second or two.

use std::collections::VecDeque;

use super::Stats;

const SAMPLE_MS: u64 = 100;
const SAMPLES: usize = 16;

/// Times in milliseconds, each with the totals of commands, bytes received and bytes sent.
pub(super) type Samples = VecDeque<(u64, [u64; 3])>;

impl Stats {
    pub(crate) fn sample(&self, now_ms: u64) {
        let mut samples = self.samples.lock();
        if samples.back().is_some_and(|(at, _)| now_ms.abs_diff(*at) < SAMPLE_MS) {
            return;
        }
        let bytes_in = self.sum(|counters| counters.total_net_input_bytes.get());
        let bytes_out = self.sum(|counters| counters.total_net_output_bytes.get());
        if samples.len() == SAMPLES {
            samples.pop_front();
        }
        samples.push_back((now_ms, [self.commands_processed(), bytes_in, bytes_out]));
    }

    /// Commands, bytes received and bytes sent, per second.
    pub fn rates(&self) -> [f64; 3] {
        let samples = self.samples.lock();
        let Some(((from, old), (to, new))) = samples.front().zip(samples.back()) else {
            return [0.0; 3];
        };
        [0, 1, 2].map(|at| {
            new[at].saturating_sub(old[at]) as f64 * 1000.0 / to.saturating_sub(*from).max(1) as f64
        })
    }
}
