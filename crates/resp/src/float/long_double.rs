//! The 80-bit arithmetic behind `INCRBYFLOAT`, in which 0.1 + 0.2 prints as `0.3`.

use std::fmt::{self, Write};

use rustc_apfloat::ieee::X87DoubleExtended as Extended;
use rustc_apfloat::{Float, Round};

use super::parse::{MAX_EMULATED_BYTES, bounded_exponent, hexadecimal, is_in_range};

/// Redis prints this many decimals, then drops trailing zeros.
const DECIMALS: usize = 17;

/// An x86 `long double` that is never NaN.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(Extended);

impl std::ops::Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl LongDouble {
    /// The greatest finite number.
    pub fn largest() -> Self {
        Self(Float::largest())
    }

    pub const ZERO: Self = Self(Extended::ZERO);

    /// Reads a number as Redis does: infinity is accepted; NaN, blanks and overflow are not.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if let Some(number) = plain_decimal(text) {
            return Some(Self(number));
        }
        if text.len() >= MAX_EMULATED_BYTES {
            return None;
        }
        let text = str::from_utf8(text).ok()?;
        match text.parse::<f64>() {
            Ok(value) if value.is_nan() => None,
            Ok(value) => {
                let magnitude = decimal(text.trim_start_matches(['+', '-']))?;
                Some(Self(if value.is_sign_negative() { -magnitude } else { magnitude }))
            }
            Err(_) => hexadecimal(text).filter(is_in_range).map(|number| Self(number.value)),
        }
    }

    /// The sum, unless it is infinite or NaN.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let sum = (self.0 + other.0).value;
        sum.is_finite().then_some(Self(sum))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The absolute value as `significand * 2^exponent`.
    pub(super) fn magnitude(self) -> (u64, i32) {
        let bits = self.0.to_bits();
        let biased = (bits >> 64) as i32 & 0x7fff;
        (bits as u64, biased.max(1) - Extended::MAX_EXP - 63)
    }
}

/// Converts digits with at most a minus sign and a point, if they are few enough for one exact
/// division. Those are all that a counter normally holds.
fn plain_decimal(text: &[u8]) -> Option<Extended> {
    const MAX_DIGITS: usize = 38;
    const MAX_PLACES: usize = 27;
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut parts = unsigned.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    if !(1..=MAX_DIGITS).contains(&(whole.len() + fraction.len())) || fraction.len() > MAX_PLACES {
        return None;
    }
    let numerator = whole.iter().chain(fraction).try_fold(0, |sum: u128, digit| {
        digit.is_ascii_digit().then(|| sum * 10 + u128::from(digit - b'0'))
    })?;
    let sign = u128::from(unsigned.len() < text.len()) << 79;
    if numerator == 0 {
        return Some(Extended::from_bits(sign));
    }

    // The divisor is below 2^63, so the quotient has bits to spare. A tie goes to the even one.
    let (places, scale) = (fraction.len() as u32, numerator.leading_zeros());
    let (dividend, divisor) = (numerator << scale, u128::from(5_u64.pow(places)));
    let quotient = dividend / divisor;
    let spare = 64 - quotient.leading_zeros();
    let (kept, lost) = (quotient >> spare, quotient << (128 - spare));
    let lost = lost | u128::from(quotient * divisor != dividend) | kept & 1;
    let rounded = kept + u128::from(lost > 1 << 127);
    let carry = (rounded >> 64) as u32;
    let exponent = Extended::MAX_EXP as u32 + 63 + spare + carry - scale - places;
    Some(Extended::from_bits(sign | u128::from(exponent) << 64 | rounded >> carry))
}

/// Converts an unsigned, well-formed decimal number or the word for infinity.
fn decimal(text: &str) -> Option<Extended> {
    if text.starts_with(['i', 'I']) {
        return Some(Extended::INFINITY);
    }
    let (significand, exponent) = match text.split_once(['e', 'E']) {
        Some((significand, exponent)) => (significand, bounded_exponent(exponent)),
        None => (text, 0),
    };
    Extended::from_str_r(&format!("{significand}e{exponent}"), Round::NearestTiesToEven)
        .ok()
        .filter(is_in_range)
        .map(|number| number.value)
}

impl fmt::Display for LongDouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0.is_negative() { "-" } else { "" };
        if !self.is_finite() {
            return write!(f, "{sign}inf");
        }
        let (significand, exponent) = self.magnitude();
        if exponent >= 0 {
            f.write_str(sign)?;
            return write_shifted(f, significand, exponent as u32);
        }

        let scale = 10_u128.pow(DECIMALS as u32);
        let scaled = shift_rounding(u128::from(significand) * scale, exponent.unsigned_abs());
        if scaled == 0 {
            return f.write_str("0");
        }
        let whole = scaled / scale;
        f.write_str(sign)?;
        f.write_str(itoa::Buffer::new().format(whole as u64))?;
        // The leading 1 keeps the fraction's zeros.
        let mut digits = itoa::Buffer::new();
        match digits.format((scaled - whole * scale + scale) as u64)[1..].trim_end_matches('0') {
            "" => Ok(()),
            fraction => f.write_char('.').and_then(|()| f.write_str(fraction)),
        }
    }
}

/// `value / 2^shift`, rounded to nearest with ties to even. `value` is below 2^126.
fn shift_rounding(value: u128, shift: u32) -> u128 {
    let shift = shift.min(127);
    let odd = value >> shift & 1;
    (value + (1 << (shift - 1)) - 1 + odd) >> shift
}

/// Writes every decimal digit of `significand * 2^shift`.
fn write_shifted(f: &mut fmt::Formatter<'_>, significand: u64, mut shift: u32) -> fmt::Result {
    const BASE: u64 = 1_000_000_000;
    let mut limbs = vec![significand % BASE, significand / BASE % BASE, significand / BASE / BASE];
    while shift > 0 {
        let step = shift.min(29);
        let mut carry = 0;
        for limb in &mut limbs {
            let product = (*limb << step) + carry;
            (*limb, carry) = (product % BASE, product / BASE);
        }
        if carry > 0 {
            limbs.push(carry);
        }
        shift -= step;
    }
    let mut limbs = limbs.iter().rev();
    write!(f, "{}", limbs.next().unwrap_or(&0))?;
    limbs.try_for_each(|limb| write!(f, "{limb:09}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(left: &str, right: &str) -> Option<String> {
        let parse = |text: &str| LongDouble::parse(text.as_bytes()).expect(text);
        parse(left).checked_add(parse(right)).map(|sum| sum.to_string())
    }

    #[test]
    fn sums_print_as_in_redis() {
        for (left, right, text) in [
            ("0.1", "0.2", "0.3"),
            ("10.50", "-5.0e3", "-4989.5"),
            ("1", "-1", "0"),
            ("0", "-1e-20", "0"),
            ("0", "1e-4940", "0"),
            ("0x1p3", "-0x.8", "7.5"),
            ("0", "123456.789012345", "123456.78901234500000328"),
            ("0", "0.000003814697265625", "0.00000381469726562"),
            ("9223372036854775807", "1", "9223372036854775808"),
            ("0", "-123456789012345678901234", "-123456789012345678897152"),
        ] {
            assert_eq!(sum(left, right).as_deref(), Some(text), "{left} + {right}");
        }
        let huge = sum("0", "1e4932").unwrap();
        assert!(huge.starts_with("1000000000000000000006018949387963891323"));
        assert_eq!(huge.len(), 4933);
    }

    #[test]
    fn plain_decimals_round_as_the_general_parser_does() {
        let mut texts = [
            "0",
            "-0.0",
            "18446744073709551617",
            "18446744073709551619",
            "36893488147419103231",
            ".5",
            "1.",
        ]
        .map(String::from)
        .to_vec();
        let mut digits = 1_u128;
        for round in 0..5000 {
            digits = digits.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
            let mut text = format!("{digits:039}")[1..][..1 + round % 38].to_owned();
            text.insert(text.len().saturating_sub(round / 38 % 28), '.');
            texts.push(text);
        }
        for text in texts {
            let general = Extended::from_str_r(&text, Round::NearestTiesToEven).unwrap().value;
            assert_eq!(
                plain_decimal(text.as_bytes()).map(Float::to_bits),
                Some(general.to_bits()),
                "{text}"
            );
        }
    }

    #[test]
    fn sums_must_be_finite() {
        assert_eq!(sum("1e4932", "1e4932"), None);
        assert_eq!(sum("+Infinity", "-inf"), None);
    }

    #[test]
    fn malformed_and_unrepresentable_numbers_are_refused() {
        let long = "1".repeat(MAX_EMULATED_BYTES);
        let texts =
            "| 1|1 |nan|1e|1\0|1e4933|1e-4960|1e99999999999999999999|1e-99999999999999999999";
        for text in texts.split('|').chain([long.as_str()]) {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
    }
}
