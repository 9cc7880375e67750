//! Splits a line into words as Redis does for inline commands.

/// The words of `line`, or `None` if a quote is left open or runs into the next word.
/// Double quotes take C's escapes and `\xHH`; single quotes take only `\'`.
pub fn split_words(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let is_space = |byte: &u8| matches!(byte, b' ' | b'\t'..=b'\r');
    let mut rest = &line[..memchr::memchr(0, line).unwrap_or(line.len())];
    let mut words = Vec::new();
    while let Some(start) = rest.iter().position(|byte| !is_space(byte)) {
        rest = &rest[start..];
        let bare = rest.iter().position(|byte| b" \t\r\n\"'".contains(byte)).unwrap_or(rest.len());
        let mut word = rest[..bare].to_vec();
        rest = &rest[bare..];
        if let [quote @ (b'"' | b'\''), quoted @ ..] = rest {
            rest = unquote(*quote, quoted, &mut word)?;
            if !rest.first().is_none_or(is_space) {
                return None;
            }
        }
        words.push(word);
    }
    Some(words)
}

/// Appends what stands before the closing quote to `word`, and returns what follows it.
fn unquote<'a>(quote: u8, mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    loop {
        let (byte, taken) = match (quote, rest) {
            (b'"', &[b'\\', b'x', high, low, ..]) if hex(high).and(hex(low)).is_some() => {
                (hex(high)? << 4 | hex(low)?, 4)
            }
            (b'"', &[b'\\', letter, ..]) => {
                let known = b"nrtba".iter().position(|&known| known == letter);
                (known.map_or(letter, |index| b"\n\r\t\x08\x07"[index]), 2)
            }
            (b'\'', [b'\\', b'\'', ..]) => (b'\'', 2),
            (_, [byte, after @ ..]) if *byte == quote => return Some(after),
            (_, [byte, ..]) => (*byte, 1),
            (_, []) => return None,
        };
        word.push(byte);
        rest = &rest[taken..];
    }
}

/// Writes `bytes` between double quotes, so that [`split_words`] reads them back.
pub fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'\'' => text.push('\''),
            0x07 => text.push_str("\\a"),
            0x08 => text.push_str("\\b"),
            _ => text.extend(byte.escape_ascii().map(char::from)),
        }
    }
    text + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_escape() {
        let words = split_words(br#" set  a"b c" '\'\n' "\x41\n\q" "" "#).unwrap();
        assert_eq!(words, [&b"set"[..], b"ab c", b"'\\n", b"A\nq", b""]);
        assert_eq!(split_words(br#"set "a"b"#), None);
        assert_eq!(split_words(b"set 'a"), None);
    }

    #[test]
    fn every_byte_survives_quoting() {
        let bytes: Vec<u8> = (0..=255).collect();
        assert_eq!(split_words(quote(&bytes).as_bytes()), Some(vec![bytes]));
    }
}
