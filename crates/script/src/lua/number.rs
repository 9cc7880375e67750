//! Lua's conversions between numbers and text.
//!
//! `strtod` and `sprintf` would take a third of a typical rate limiter's time. These give the same
//! results, bit for bit, and leave the unusual spellings to the C library.

use std::ffi::{c_char, c_int};
use std::io::Write;

/// The significant digits of `tostring`.
pub const PRECISION: usize = 14;

/// Enough for any number that [`format`] writes, and a terminator.
pub type Buffer = [u8; 32];

/// Converts as C does on x86-64, where scripts have come to see the minimum for what does not fit.
pub fn truncate(number: f64) -> i64 {
    if number < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}

/// Writes `number` as `%.{precision}g` does, for a precision from 1 to 14.
pub fn format(number: f64, precision: usize, buffer: &mut Buffer) -> &[u8] {
    let mut rest = &mut buffer[..];
    let mut put = |bytes: &[u8]| rest.write_all(bytes).expect("the buffer fits any number");
    if number.is_sign_negative() {
        put(b"-");
    }
    let magnitude = number.abs();
    let whole = magnitude as u64;
    if whole as f64 == magnitude && whole < 10u64.pow(precision as u32) {
        put(itoa::Buffer::new().format(whole).as_bytes());
    } else if magnitude.is_finite() {
        format_fraction(magnitude, precision, put);
    } else {
        put(if magnitude.is_nan() { b"nan" } else { b"inf" });
    }
    let unused = rest.len();
    &buffer[..size_of::<Buffer>() - unused]
}

fn format_fraction(magnitude: f64, precision: usize, mut put: impl FnMut(&[u8])) {
    let mut scientific = Buffer::default();
    write!(&mut scientific[..], "{magnitude:.*e}", precision - 1).expect("the buffer fits");
    let mut parts = scientific.split_mut(|&byte| byte == b'e' || byte == 0);
    let (mut digits, exponent) = parts.next().zip(parts.next()).expect("there is an exponent");
    let exponent: i32 = str::from_utf8(exponent).ok().and_then(|e| e.parse().ok()).unwrap_or(0);
    if precision > 1 {
        digits[1] = digits[0];
        digits = &mut digits[1..];
    }

    let plain = (-4..precision as i32).contains(&exponent);
    let before_point = if plain { exponent + 1 } else { 1 };
    let (whole, fraction) = digits.split_at(before_point.max(0) as usize);
    put(if whole.is_empty() { b"0" } else { whole });
    if let Some(last) = fraction.iter().rposition(|&digit| digit != b'0') {
        put(&b".000"[..1 + (-before_point).max(0) as usize]);
        put(&fraction[..=last]);
    }
    if !plain {
        put(if exponent < 0 { b"e-" } else { b"e+" });
        put(if exponent.abs() < 10 { b"0" } else { b"" });
        put(itoa::Buffer::new().format(exponent.abs()).as_bytes());
    }
}

/// Parses text that is a decimal number and nothing else.
fn parse_decimal(text: &[u8]) -> Option<f64> {
    if (1..=15).contains(&text.len()) {
        let push =
            |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte & 15));
        if let Some(whole) = text.iter().try_fold(0, push) {
            return Some(whole as f64);
        }
    }
    // The last byte rules out the spellings of infinity and NaN.
    text.last().filter(|last| last.is_ascii_digit())?;
    str::from_utf8(text).ok()?.parse().ok()
}

/// Parses the longest number that `text` begins with, as `strtod` does, and returns its length too.
pub fn parse_prefix(text: &[u8]) -> Option<(f64, usize)> {
    let could_belong = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let word = &text[..text.iter().take_while(could_belong).count()];
    if let Some(number) = parse_decimal(word) {
        return Some((number, word.len()));
    }
    let terminated = [word, b"\0"].concat();
    let mut end = std::ptr::null_mut();
    // SAFETY: the text is terminated, and `strtod` leaves `end` within it.
    let (number, length) = unsafe {
        let start = terminated.as_ptr().cast::<c_char>();
        (libc::strtod(start, &raw mut end), end.offset_from_unsigned(start))
    };
    (length > 0).then_some((number, length))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mooli_parse_number(text: *const u8, length: usize, number: &mut f64) -> c_int {
    // SAFETY: Lua passes one of its strings.
    let parsed = parse_decimal(unsafe { std::slice::from_raw_parts(text, length) });
    parsed.map(|parsed| *number = parsed).is_some().into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mooli_format_number(text: *mut Buffer, number: f64) {
    let mut buffer = Buffer::default();
    format(number, PRECISION, &mut buffer);
    // SAFETY: Lua passes LUAI_MAXNUMBER2STR (32) bytes. The unused ones terminate the text.
    unsafe { text.write(buffer) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> impl Iterator<Item = f64> {
        let mut random = fastrand::Rng::with_seed(14);
        let edges = [0.0, -0.0, 0.5, 2.5, 1e14, 1e14 - 0.5, 1e-4, 9.99999999999999e-5, 1e100];
        let specials = [f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324];
        edges.into_iter().chain(specials).chain((0..20_000).map(move |round| match round % 4 {
            0 => f64::from_bits(random.u64(..0x7ff << 52)),
            1 => (random.i64(..) >> random.u32(..64)) as f64,
            2 => f64::from(random.i32(..)) / f64::from(1 << random.u32(..20)),
            _ => random.f64() * 10f64.powi(random.i32(-7..17)),
        }))
    }

    #[test]
    fn formats_as_the_c_library_does() {
        for (round, number) in samples().enumerate() {
            for precision in [PRECISION, round % PRECISION + 1] {
                let mut expected = [0u8; 64];
                let (text, digits) = (expected.as_mut_ptr().cast(), precision as c_int);
                // SAFETY: the format matches its arguments and the size is the buffer's.
                let length = unsafe { libc::snprintf(text, 64, c"%.*g".as_ptr(), digits, number) };
                let mut buffer = Buffer::default();
                let actual = format(number, precision, &mut buffer);
                assert_eq!(actual, &expected[..length as usize], "{number:e} to {precision}");
            }
        }
    }

    #[test]
    fn parses_as_the_c_library_does() {
        let odd = ["1e", "1e5x", "0x1F", "-.5", "+1", "1.", "1-2", "007", "1e999", "-0"];
        for text in samples().map(|number| number.to_string()).chain(odd.map(String::from)) {
            let terminated = std::ffi::CString::new(text.as_str()).unwrap();
            // SAFETY: the text is terminated.
            let expected = unsafe { libc::strtod(terminated.as_ptr(), std::ptr::null_mut()) };
            let (actual, _) = parse_prefix(text.as_bytes()).unwrap();
            assert_eq!(actual.to_bits(), expected.to_bits(), "{text}");
        }
    }
}
