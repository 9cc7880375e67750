//! Decimal digits of a double by Loitsch's Grisu2.
//!
//! The digits always read back as the same double but are not always the fewest: `1e23` comes out
//! as `9999999999999999e7`. Redis prints those digits and clients compare scores as text, which is
//! why we do not use a shortest-digits library.

use std::f64::consts::LOG10_2;
use std::sync::LazyLock;

use super::LongDouble;

/// The cached powers of ten are 10^-348, 10^-340 and so on.
const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;
const POWER_COUNT: usize = 87;

/// Each power as a 64-bit significand and a binary exponent, just what a `long double` holds.
static POWERS: LazyLock<[(u64, i32); POWER_COUNT]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let text = format!("1e{}", FIRST_POWER + POWER_STEP * index as i32);
        LongDouble::parse(text.as_bytes()).expect("within the range of a long double").magnitude()
    })
});

/// Returns `(digits, exponent)` such that `digits * 10^exponent` reads as `value`, which must be
/// finite and above zero.
pub(super) fn decimal(value: f64) -> (u64, i32) {
    const HIDDEN_BIT: u64 = 1 << 52;
    let fraction = value.to_bits() & (HIDDEN_BIT - 1);
    let (significand, exponent) = match (value.to_bits() >> 52) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | HIDDEN_BIT, biased - 1075),
    };

    // Whatever lies between the midpoints to the neighbouring doubles reads back as `value`.
    let shift = significand.leading_zeros();
    let middle = significand << shift;
    let half_step = 1 << (shift - 1);
    let below = if fraction == 0 { half_step / 2 } else { half_step };
    let exponent = exponent - shift as i32;

    let (factor, point, power) = scaling_power(exponent);
    let scale = |x: u64| ((u128::from(x) * u128::from(factor) + (1 << 63)) >> 64) as u64;
    let upper = scale(middle + half_step) - 1;
    let lower = scale(middle - below) + 1;
    let (digits, place) = cut(upper, point, upper - lower, upper - scale(middle));
    (digits, place - power)
}

/// Finds a power of ten that leaves 32 to 60 bits after the binary point.
/// Returns its significand, that number of bits, and its decimal exponent.
fn scaling_power(exponent: i32) -> (u64, u32, i32) {
    // Two powers may fit and give different digits; Redis' search starts here.
    let guess = (f64::from(-(exponent + POWER_COUNT as i32)) * LOG10_2) as i32;
    let mut index = (guess - FIRST_POWER) / POWER_STEP;
    loop {
        let (factor, factor_exponent) = POWERS[index as usize];
        match -(exponent + factor_exponent + 64) {
            61.. => index += 1,
            ..32 => index -= 1,
            point => return (factor, point as u32, FIRST_POWER + POWER_STEP * index),
        }
    }
}

/// Cuts the fixed-point number `upper` after as few decimal digits as lose no more than `slack`,
/// then steps the last digit down towards `upper - excess`. Returns the digits and their place.
fn cut(upper: u64, point: u32, mut slack: u64, mut excess: u64) -> (u64, i32) {
    let mut unit = 1 << point;
    let (mut digits, mut lost) = (upper >> point, upper & (unit - 1));
    let mut place = 0;
    if lost <= slack {
        while digits >= 10 && lost + digits % 10 * unit <= slack {
            lost += digits % 10 * unit;
            digits /= 10;
            unit *= 10;
            place += 1;
        }
    } else {
        while lost >= slack {
            lost *= 10;
            digits = digits * 10 + (lost >> point);
            lost &= unit - 1;
            slack *= 10;
            excess *= 10;
            place -= 1;
        }
    }
    while lost < excess
        && slack - lost >= unit
        && (lost + unit < excess || excess - lost > lost + unit - excess)
    {
        digits -= 1;
        lost += unit;
    }
    (digits, place)
}
