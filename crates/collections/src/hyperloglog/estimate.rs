//! Otmar Ertl's improved estimator for HyperLogLog, which needs no tables of bias.

use super::REGISTERS;
use super::register::RANK_BITS;

/// Estimates the cardinality from how many registers hold each value.
pub fn cardinality(histogram: &[u32; 64]) -> u64 {
    const ALPHA: f64 = 0.5 * std::f64::consts::LOG2_E;
    let registers = REGISTERS as f64;
    let saturated = registers * tau(1.0 - f64::from(histogram[RANK_BITS + 1]) / registers);
    let middle = histogram[1..=RANK_BITS]
        .iter()
        .rfold(saturated, |sum, &count| (sum + f64::from(count)) * 0.5);
    let sum = middle + registers * sigma(f64::from(histogram[0]) / registers);
    // Only forged registers reach the cap, which keeps the cache's stale bit clear.
    (ALPHA * registers * registers / sum).round() as i64 as u64
}

/// Adds terms to `sum` until they no longer change it.
fn converge(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}

/// The correction for the share of registers that are zero.
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut weight) = (share, 0.5);
    converge(share, || {
        power *= power;
        weight *= 2.0;
        power * weight
    })
}

/// The correction for the share of registers that are below their maximum.
fn tau(share: f64) -> f64 {
    if share == 0.0 || share == 1.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (share, 1.0);
    let sum = converge(1.0 - share, || {
        root = root.sqrt();
        weight *= 0.5;
        -(1.0 - root) * (1.0 - root) * weight
    });
    sum / 3.0
}
