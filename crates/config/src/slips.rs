//! Slips in a typed or pasted line that are hard to see, named without quoting the line.

/// Characters that word processors and web pages put in place of plain ones.
const LOOKALIKES: [(&[char], &str); 4] = [
    (
        &['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}', '\u{201e}'],
        "The line has curly quotes, which do not quote",
    ),
    (
        &['\u{a0}', '\u{2009}', '\u{202f}', '\u{3000}'],
        "The line has a no-break or other special space, which does not separate words",
    ),
    (
        &['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'],
        "The line has a typographic dash, which is not '-'",
    ),
    (
        &['\u{ad}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{feff}'],
        "The line has an invisible character, such as a byte order mark",
    ),
];

/// What in `line` looks like syntax and is not. It may be meant, as in a password.
pub fn lookalike(line: &[u8]) -> Option<&'static str> {
    let holds = |set: &[char]| line.utf8_chunks().any(|chunk| chunk.valid().contains(set));
    LOOKALIKES.into_iter().find(|(set, _)| holds(set)).map(|(_, remark)| remark)
}

/// Why `line` was refused: `cause`, and any slip that may lie behind it.
pub fn explain(line: &[u8], cause: impl std::fmt::Display) -> String {
    let has_comment = || line.split(u8::is_ascii_whitespace).any(|word| word == b"#");
    match lookalike(line) {
        Some(remark) => format!("{cause}. {remark}"),
        None if has_comment() => format!("{cause}. A comment needs a line of its own"),
        None => cause.to_string(),
    }
}
