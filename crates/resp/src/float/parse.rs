//! Reads numbers in the grammar of C's `strtod`: decimal, hexadecimal or infinite.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round, Status, StatusAnd};

/// Reads a score or any other double argument.
///
/// Refuses NaN, surrounding blanks, and numbers that overflow or underflow a double.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    if let Some(value) = short_decimal(text) {
        return Some(value);
    }
    let (value, in_range) = read(text)?;
    in_range.then_some(value)
}

/// Reads one end of a score range, where Redis is laxer than in [`parse_double`].
///
/// The text ends at a NUL, may start with blanks and means zero when empty. A number out of range
/// becomes infinite or zero.
#[inline]
pub fn parse_double_lenient(text: &[u8]) -> Option<f64> {
    if let Some(value) = short_decimal(text) {
        return Some(value);
    }
    let text = text.split(|&byte| byte == 0).next()?;
    if text.is_empty() {
        return Some(0.0);
    }
    let start = text.iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
    read(&text[start..]).map(|(value, _)| value)
}

/// Reads an integer of up to 18 digits, or up to 15 digits with a point. Those and their power
/// of ten are exact as doubles, so one division rounds correctly.
#[inline]
fn short_decimal(text: &[u8]) -> Option<f64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if !(1..=18).contains(&unsigned.len()) {
        return None;
    }
    let (mut digits, mut rest) = (0, unsigned);
    while let [digit @ b'0'..=b'9', later @ ..] = rest {
        (digits, rest) = (digits * 10 + i64::from(digit - b'0'), later);
    }
    let magnitude = match rest {
        [] => digits as f64,
        [b'.', fraction @ ..] if (2..=16).contains(&unsigned.len()) => {
            let (digits, scale) =
                fraction.iter().try_fold((digits, 1_i64), |(sum, scale), digit| {
                    digit.is_ascii_digit().then(|| (sum * 10 + i64::from(digit - b'0'), scale * 10))
                })?;
            digits as f64 / scale as f64
        }
        _ => return None,
    };
    Some(if unsigned.len() < text.len() { -magnitude } else { magnitude })
}

/// The nearest double, and whether it was reached without overflow or underflow to zero.
fn read(text: &[u8]) -> Option<(f64, bool)> {
    let text = str::from_utf8(text).ok()?;
    let Ok(value) = text.parse::<f64>() else {
        let number = hexadecimal::<Double>(text)?;
        return Some((f64::from_bits(number.value.to_bits() as u64), is_in_range(&number)));
    };
    let significand_is_zero = || {
        let mut significand = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
        !significand.any(|byte| matches!(byte, b'1'..=b'9'))
    };
    // The word "inf" has no digits, so it passes the same test as a true zero.
    let in_range = (value.is_finite() && value != 0.0) || significand_is_zero();
    (!value.is_nan()).then_some((value, in_range))
}

/// Reads `0x1.8p3` and the like. The exponent is optional, as in `strtod`.
pub(super) fn hexadecimal<F: Float>(text: &str) -> Option<StatusAnd<F>> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let body = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"))?;
    let (significand, exponent) = body.split_once(['p', 'P']).unwrap_or((body, "0"));
    let exponent_digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let well_formed = significand.bytes().any(|byte| byte.is_ascii_hexdigit())
        && significand.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'.')
        && !exponent_digits.is_empty()
        && exponent_digits.bytes().all(|byte| byte.is_ascii_digit());
    if !well_formed || text.len() >= MAX_EMULATED_BYTES {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let exponent = bounded_exponent(exponent);
    F::from_str_r(&format!("{sign}0x{significand}p{exponent}"), Round::NearestTiesToEven).ok()
}

/// Redis' limit for a `long double`. It also bounds the work of emulated parsing.
pub(super) const MAX_EMULATED_BYTES: usize = 5 * 1024;

/// Clamps a well-formed exponent to a size that is still out of every range.
pub(super) fn bounded_exponent(text: &str) -> i32 {
    const BOUND: f64 = 100_000.0;
    text.parse().map_or(0, |exponent: f64| exponent.clamp(-BOUND, BOUND) as i32)
}

pub(super) fn is_in_range<F: Float>(number: &StatusAnd<F>) -> bool {
    number.value.is_finite_non_zero() || number.status == Status::OK
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_follow_strtod() {
        for (text, value) in [
            ("007", 7.0),
            ("-0", -0.0),
            ("+1", 1.0),
            ("1.", 1.0),
            ("-.5", -0.5),
            ("1E5", 1e5),
            ("9007199254740993", 9007199254740992.0),
            ("0e999999", 0.0),
            ("4.9e-324", 5e-324),
            ("0x10", 16.0),
            ("+0X1p3", 8.0),
            ("-0x.8", -0.5),
            ("0x0p99999999999999999999", 0.0),
            ("-INF", f64::NEG_INFINITY),
            ("+infinity", f64::INFINITY),
        ] {
            let parsed = parse_double(text.as_bytes());
            assert_eq!(parsed.map(f64::to_bits), Some(value.to_bits()), "{text}");
        }
    }

    #[test]
    fn short_decimals_round_as_the_standard_library_does() {
        for round in 0..20_000_usize {
            let digits = (round as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let mut text = format!("{digits:020}")[2 + round % 18..].to_owned();
            text.insert(round / 18 % (text.len() + 1), '.');
            assert_eq!(parse_double(text.as_bytes()), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn malformed_and_unrepresentable_scores_are_refused() {
        let texts = "|-| 1|1 |+-1|.|1e|1e+|1_0|1\0|nan|-NaN|infinit|1e309|1e-400|0x|0x.|0x1p|0x1..|\
                     0x1p1024|0x1p-1080|0x1p99999999999999999999|0x1p-99999999999999999999";
        for text in texts.split('|') {
            assert_eq!(parse_double(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn range_ends_are_laxer() {
        for (text, value) in [
            ("", Some(0.0)),
            (" \t1", Some(1.0)),
            ("1\0x", Some(1.0)),
            ("1e309", Some(f64::INFINITY)),
            ("1e-400", Some(0.0)),
            (" ", None),
            ("1 ", None),
            ("nan", None),
        ] {
            assert_eq!(parse_double_lenient(text.as_bytes()), value, "{text:?}");
        }
    }
}
