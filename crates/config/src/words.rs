//! The lines and words of a configuration file, and their quoting.

use mooli_resp::{quote, split_words};

/// Splits a text file at LF, CRLF or CR, dropping a UTF-8 byte order mark.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let end = rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len());
        let (line, ending) = rest.split_at(end);
        rest = ending.strip_prefix(b"\r\n").or(ending.get(1..)).unwrap_or_default();
        Some(line)
    })
}

/// A line's words: none for a comment or a blank line, and `None` if its quotes do not balance.
pub(crate) fn split(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    if line.trim_ascii_start().starts_with(b"#") { Some(Vec::new()) } else { split_words(line) }
}

/// Spells a word so that [`split`] reads it back, in quotes only if it needs them.
pub(crate) fn spelled(word: &[u8]) -> String {
    let plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'".contains(byte);
    if !word.is_empty() && word.iter().all(plain) {
        String::from_utf8_lossy(word).into_owned()
    } else {
        quote(word)
    }
}

/// The parts of a value that is a list, such as `3600 1 300 100`.
pub(crate) fn parts(value: &[u8]) -> Vec<&[u8]> {
    value.split(u8::is_ascii_whitespace).filter(|part| !part.is_empty()).collect()
}
