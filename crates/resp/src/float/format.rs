//! Prints doubles as Redis prints scores.

use super::grisu;

/// Whole numbers up to this size are printed with every digit.
const MAX_PLAIN_INTEGER: f64 = (1_u64 << 62) as f64;

/// Room on the stack for the text of one double.
#[derive(Default)]
pub struct DoubleBuffer {
    integer: itoa::Buffer,
    bytes: [u8; 32],
    len: usize,
}

impl DoubleBuffer {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// The text of `value`: `3`, `0.25`, `1.5e+300`, `-0`, `inf`, `-inf` or `nan`.
    #[inline]
    pub fn format(&mut self, value: f64) -> &[u8] {
        let whole = value as i64;
        if (whole as f64).to_bits() == value.to_bits() && value.abs() <= MAX_PLAIN_INTEGER {
            return self.integer.format(whole).as_bytes();
        }
        self.format_general(value)
    }

    fn format_general(&mut self, value: f64) -> &[u8] {
        if value.is_nan() {
            return b"nan";
        }
        self.len = 0;
        if value.is_sign_negative() {
            self.push(b"-");
        }
        if value == 0.0 {
            self.push(b"0");
        } else if value.is_infinite() {
            self.push(b"inf");
        } else {
            let (digits, place) = grisu::decimal(value.abs());
            self.lay_out(itoa::Buffer::new().format(digits).as_bytes(), place);
        }
        &self.bytes[..self.len]
    }

    /// Writes `digits * 10^place` in the notation that Redis picks for it.
    fn lay_out(&mut self, digits: &[u8], place: i32) {
        const ZEROS: &[u8] = b"0000000";
        let whole_digits = digits.len() as i32 + place;
        let exponent = whole_digits - 1;
        if (0..=7).contains(&place) {
            self.push(digits);
            self.push(&ZEROS[..place as usize]);
        } else if place < 0 && (place > -7 || exponent.abs() < 4) {
            let (whole, fraction) = digits.split_at(whole_digits.max(0) as usize);
            self.push(if whole.is_empty() { b"0" } else { whole });
            self.push(b".");
            self.push(&ZEROS[..(-whole_digits).max(0) as usize]);
            self.push(fraction);
        } else {
            let (first, rest) = digits.split_at(1);
            self.push(first);
            if !rest.is_empty() {
                self.push(b".");
                self.push(rest);
            }
            self.push(if exponent < 0 { b"e-" } else { b"e+" });
            self.push(itoa::Buffer::new().format(exponent.abs()).as_bytes());
        }
    }

    fn push(&mut self, text: &[u8]) {
        self.bytes[self.len..][..text.len()].copy_from_slice(text);
        self.len += text.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::float::parse_double;

    #[test]
    fn prints_what_redis_prints() {
        for (value, text) in [
            (0.0, "0"),
            (-0.0, "-0"),
            (-17.0, "-17"),
            (1e18, "1000000000000000000"),
            (4611686018427387904.0, "4611686018427387904"),
            (4611686018427388928.0, "4611686018427389000"),
            (1e19, "1e+19"),
            (1e23, "99999999999999990000000"),
            (-1.5e300, "-1.5e+300"),
            (0.1 + 0.2, "0.30000000000000004"),
            (0.000001, "0.000001"),
            (0.0000001, "1e-7"),
            (0.00001234, "1.234e-5"),
            (1234.56789012345, "1234.56789012345"),
            (123456.789012345, "1.23456789012345e+5"),
            (46.80026829998992, "46.800268299989924"),
            (8706.0459983879, "8706.045998387901"),
            (5e-324, "5e-324"),
            (f64::MAX, "1.7976931348623157e+308"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN, "nan"),
        ] {
            assert_eq!(str::from_utf8(DoubleBuffer::new().format(value)), Ok(text));
        }
    }

    #[test]
    fn every_binade_reads_back() {
        let mut buffer = DoubleBuffer::new();
        for exponent in 0..2047_u64 {
            let scrambled = exponent.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 12;
            for fraction in [0, 1, 1 << (exponent % 52), scrambled, (1 << 52) - 1] {
                let value = f64::from_bits(exponent << 52 | fraction);
                assert_eq!(parse_double(buffer.format(value)), Some(value));
            }
        }
    }
}
