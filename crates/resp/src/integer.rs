//! Integers as Redis reads them.

/// Parses the one spelling that an `i64` has: no plus sign, spaces or leading zeros.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if digits.len() > 19 || *digits.first()? == b'0' {
        return None;
    }
    let magnitude = digits.iter().try_fold(0, |total: u64, digit| {
        digit.is_ascii_digit().then(|| total * 10 + u64::from(digit - b'0'))
    })?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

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
