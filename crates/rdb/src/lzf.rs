//! LZF decompression. mooli reads compressed strings but never writes them.

use crate::cursor::{Cursor, MAX_STRING_BYTES, TOO_LONG};
use crate::error::{Fault, Result, ensure};

/// The densest instruction turns 3 bytes into 264.
const MAX_EXPANSION: usize = 88;
const BROKEN: &str = "broken LZF string";

pub(crate) fn inflate(compressed: &[u8], declared_len: u64) -> Result<Vec<u8>> {
    ensure(declared_len <= compressed.len().saturating_mul(MAX_EXPANSION) as u64, BROKEN)?;
    ensure(declared_len < MAX_STRING_BYTES, TOO_LONG)?;
    run(Cursor::new(compressed), declared_len as usize).map_err(|_| Fault::Invalid(BROKEN))
}

fn run(mut input: Cursor, len: usize) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(len);
    while !input.is_empty() {
        let control = usize::from(input.byte()?);
        if control < 32 {
            ensure(control < len - out.len(), BROKEN)?;
            out.extend_from_slice(input.take(control as u64 + 1)?);
            continue;
        }
        let mut remaining = (control >> 5) + 2;
        if remaining == 9 {
            remaining += usize::from(input.byte()?);
        }
        let distance = ((control & 31) << 8) + usize::from(input.byte()?) + 1;
        ensure(distance <= out.len() && remaining <= len - out.len(), BROKEN)?;
        // A match may overlap its own output, which then repeats.
        let start = out.len() - distance;
        while remaining > 0 {
            let step = remaining.min(out.len() - start);
            out.extend_from_within(start..start + step);
            remaining -= step;
        }
    }
    ensure(out.len() == len, BROKEN)?;
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::inflate;

    #[test]
    fn overlapping_matches_repeat() {
        assert_eq!(inflate(b"\x01ab\xe0\x00\x01", 11).unwrap(), b"abababababa");
    }

    #[test]
    fn lengths_and_distances_are_checked() {
        assert!(inflate(b"\x01ab\xe0\x00\x01", 10).is_err());
        assert!(inflate(b"\x01ab\xe0\x00\x01", 12).is_err());
        assert!(inflate(b"\x01ab\xe0\x00\x02", 11).is_err());
        assert!(inflate(b"\x01ab", u64::MAX).is_err());
    }
}
