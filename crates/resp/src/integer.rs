//! Integers as Redis reads them.

/// Parses the one spelling that an `i64` has: no plus sign, spaces or leading zeros.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if digits.len() > 19 || !(b'1'..=b'9').contains(digits.first()?) {
        return None;
    }
    let (words, rest) = digits.as_chunks();
    let high =
        words.iter().try_fold(0, |total, &word| Some(total * 100_000_000 + eight_digits(word)?))?;
    let magnitude = rest.iter().try_fold(high, |total: u64, digit| {
        digit.is_ascii_digit().then(|| total * 10 + u64::from(digit - b'0'))
    })?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// The value of eight bytes, if all are digits.
#[inline]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    const ONES: u64 = u64::MAX / 0xff;
    let digits = u64::from_le_bytes(text) ^ (ONES * u64::from(b'0'));
    // A byte above 9 has a high half, or gains one when 6 is added.
    if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_byte_in_any_place_reads_as_in_the_standard_library() {
        for len in 1..=20 {
            for (at, byte) in (0..len).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
                let mut text = b"91827364599999990123"[..len].to_vec();
                text[at] = byte;
                let parsed = str::from_utf8(&text).ok().and_then(|text| text.parse::<i64>().ok());
                let expected = parsed.filter(|number| number.to_string().as_bytes() == text);
                assert_eq!(parse_integer(&text), expected, "{}", text.escape_ascii());
            }
        }
    }

    #[test]
    fn only_the_canonical_spelling_parses() {
        for number in [0, 7, -7, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(number.to_string().as_bytes()), Some(number));
        }
        let refused = ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "9223372036854775808"];
        for text in refused.into_iter().chain(["-9223372036854775809", "99999999999999999999"]) {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }
}
