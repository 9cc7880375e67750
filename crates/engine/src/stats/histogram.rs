//! How long a command's calls take, to within an eighth.

use super::Counter;

/// Each doubling is cut into two to this power buckets.
const FINE_BITS: u32 = 3;
/// Longer times, of minutes, share the last bucket.
pub const BUCKETS: usize = 38 << FINE_BITS;

pub struct Histogram(pub [Counter; BUCKETS]);

impl Default for Histogram {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Counter::default()))
    }
}

#[inline]
fn bucket(ticks: u64) -> usize {
    let shift = (ticks | 1 << FINE_BITS).ilog2() - FINE_BITS;
    (((shift as usize) << FINE_BITS) + (ticks >> shift) as usize).min(BUCKETS - 1)
}

/// The most ticks that fall into a bucket.
pub fn ceiling(bucket: usize) -> u64 {
    let shift = (bucket >> FINE_BITS).saturating_sub(1);
    (((bucket - (shift << FINE_BITS) + 1) as u64) << shift) - 1
}

impl Histogram {
    #[inline]
    pub fn record(&self, ticks: u64, calls: u64) {
        self.0[bucket(ticks)].add(calls);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_the_numbers() {
        for index in 0..BUCKETS - 1 {
            assert_eq!((bucket(ceiling(index)), bucket(ceiling(index) + 1)), (index, index + 1));
        }
    }
}
