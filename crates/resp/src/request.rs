//! Reads commands from a byte stream, without copying them.
//!
//! Guarantees:
//! - Nothing is allocated for a length that is only declared.
//! - A command that arrives in many pieces costs time in proportion to its size.

use crate::{parse_integer, split_words};

/// The longest inline command, and the longest line that may hold a length.
const MAX_LINE_BYTES: usize = 64 << 10;

/// A malformed request. The connection cannot go on after one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("too big inline request")]
    InlineTooLong,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("too big mbulk count string")]
    CountTooLong,
    #[error("invalid multibulk length")]
    BadCount,
    #[error("unauthenticated multibulk length")]
    CountBeforeAuth,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
    #[error("too big bulk count string")]
    LengthTooLong,
    #[error("invalid bulk length")]
    BadLength,
    #[error("unauthenticated bulk length")]
    LengthBeforeAuth,
}

/// How much a peer may ask for in one command.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_bulk_bytes: usize,
    /// Without this, a command has at most ten arguments of 16 KiB.
    pub authenticated: bool,
}

impl Limits {
    /// For a stream that this server wrote, or trusts as if it had.
    pub const TRUSTED: Self = Self { max_bulk_bytes: usize::MAX, authenticated: true };
}

/// What stands at the front of the input.
#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    /// A command of this many bytes. Its arguments, possibly none, were appended.
    Command(usize),
    /// An inline command of this many bytes. Unquoting means that its words are copies.
    Inline(usize, Vec<Vec<u8>>),
    /// Part of a command. Call again with the same bytes and more after them.
    Incomplete,
}

/// Remembers how far an incomplete command has been checked.
#[derive(Debug, Default)]
pub struct Parser {
    checked_bytes: usize,
    missing_args: usize,
}

/// Reads the number after the type byte at `at`, and returns it with the next line's start.
/// A number that does not parse is given as `i64::MAX`, which no limit allows.
#[inline(always)]
fn number_line(
    input: &[u8],
    at: usize,
    too_long: ProtocolError,
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let digit = |byte: u8| i64::from(byte - b'0');
    let line = &input[at + 1..];
    Ok(match *line {
        [units @ b'0'..=b'9', b'\r', _, ..] => Some((digit(units), at + 4)),
        [tens @ b'1'..=b'9', units @ b'0'..=b'9', b'\r', _, ..] => {
            Some((digit(tens) * 10 + digit(units), at + 5))
        }
        _ => match line.iter().position(|&byte| byte == b'\r') {
            None if line.len() >= MAX_LINE_BYTES => return Err(too_long),
            end => end
                .filter(|end| end + 1 < line.len())
                .map(|end| (parse_integer(&line[..end]).unwrap_or(i64::MAX), at + end + 3)),
        },
    })
}

impl Parser {
    /// Parses the command at the front of `input`, appending its arguments to `args`.
    #[inline]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        args: &mut Vec<&'a [u8]>,
    ) -> Result<Parsed, ProtocolError> {
        match input.first() {
            Some(b'*') => {}
            Some(_) => return self.parse_inline(input),
            None => return Ok(Parsed::Incomplete),
        }
        if self.missing_args > 0 && self.bulks(input, limits, |_| {})?.is_none() {
            return Ok(Parsed::Incomplete);
        }
        let Some((count, next)) = number_line(input, 0, ProtocolError::CountTooLong)? else {
            return Ok(Parsed::Incomplete);
        };
        if count > i32::MAX.into() {
            return Err(ProtocolError::BadCount);
        }
        if count > 10 && !limits.authenticated {
            return Err(ProtocolError::CountBeforeAuth);
        }
        *self = Self { checked_bytes: next, missing_args: count.max(0) as usize };
        let before = args.len();
        match self.bulks(input, limits, |arg| args.push(arg)) {
            Ok(Some(end)) => Ok(Parsed::Command(end)),
            unfinished => {
                args.truncate(before);
                unfinished.map(|_| Parsed::Incomplete)
            }
        }
    }

    /// Goes on through the missing arguments, and returns where the last one ends.
    #[inline(always)]
    fn bulks<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        mut found: impl FnMut(&'a [u8]),
    ) -> Result<Option<usize>, ProtocolError> {
        let (mut at, mut missing) = (self.checked_bytes, self.missing_args);
        while missing > 0 && at < input.len() {
            let Some((len, start)) = number_line(input, at, ProtocolError::LengthTooLong)? else {
                break;
            };
            if input[at] != b'$' {
                return Err(ProtocolError::NotBulk(input[at]));
            }
            if !(0..i64::MAX).contains(&len) || len as usize > limits.max_bulk_bytes {
                return Err(ProtocolError::BadLength);
            }
            if len > 16 << 10 && !limits.authenticated {
                return Err(ProtocolError::LengthBeforeAuth);
            }
            let end = start + len as usize;
            if end + 2 > input.len() {
                break;
            }
            found(&input[start..end]);
            (at, missing) = (end + 2, missing - 1);
        }
        *self = Self { checked_bytes: if missing == 0 { 0 } else { at }, missing_args: missing };
        Ok((missing == 0).then_some(at))
    }

    #[cold]
    fn parse_inline(&mut self, input: &[u8]) -> Result<Parsed, ProtocolError> {
        let checked = std::mem::take(&mut self.checked_bytes);
        match memchr::memchr(b'\n', &input[checked..]).map(|end| checked + end) {
            Some(end) => {
                let words = split_words(&input[..end]).ok_or(ProtocolError::UnbalancedQuotes)?;
                Ok(Parsed::Inline(end + 1, words))
            }
            None if input.len() > MAX_LINE_BYTES => Err(ProtocolError::InlineTooLong),
            None => {
                self.checked_bytes = input.len();
                Ok(Parsed::Incomplete)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds `input` in pieces of `step` bytes, and returns the commands in it.
    fn commands(input: &[u8], step: usize, limits: Limits) -> Result<Vec<String>, ProtocolError> {
        let (mut parser, mut found, mut start, mut end) = (Parser::default(), Vec::new(), 0, 0);
        loop {
            let mut args = Vec::new();
            let (len, words) = match parser.parse(&input[start..end], limits, &mut args)? {
                Parsed::Command(len) => (len, args.join(&b'|')),
                Parsed::Inline(len, words) => (len, words.join(&b'|')),
                Parsed::Incomplete if end == input.len() => return Ok(found),
                Parsed::Incomplete => {
                    assert!(args.is_empty());
                    end = input.len().min(end + step);
                    continue;
                }
            };
            found.push(String::from_utf8(words).unwrap());
            start += len;
        }
    }

    #[test]
    fn any_split_gives_the_same_commands() {
        let long = "x".repeat(300);
        let input = format!(
            "*2\r\n$3\r\nGET\r\n$0\r\n\r\n*-1\r\nset a 'b c'\r\n\n*1\r\n$300\r\n{long}\r\n"
        );
        for step in 1..40 {
            let found = commands(input.as_bytes(), step, Limits::TRUSTED).unwrap();
            assert_eq!(found, ["GET|", "", "set|a|b c", "", &long]);
        }
    }

    #[test]
    fn malformed_frames_get_their_error() {
        let limits = Limits { max_bulk_bytes: 100_000, authenticated: false };
        let endless = |start: &str| format!("{start}{}", "1".repeat(70_000));
        for (input, error) in [
            ("*x\r\n", ProtocolError::BadCount),
            ("*3000000000\r\n", ProtocolError::BadCount),
            ("*11\r\n", ProtocolError::CountBeforeAuth),
            ("*1\r\n:1\r\n", ProtocolError::NotBulk(b':')),
            ("*1\r\n$-1\r\n", ProtocolError::BadLength),
            ("*1\r\n$100001\r\n", ProtocolError::BadLength),
            ("*1\r\n$16385\r\n", ProtocolError::LengthBeforeAuth),
            ("get \"a\r\n", ProtocolError::UnbalancedQuotes),
            (&endless("a"), ProtocolError::InlineTooLong),
            (&endless("*"), ProtocolError::CountTooLong),
            (&endless("*1\r\n$"), ProtocolError::LengthTooLong),
        ] {
            assert_eq!(commands(input.as_bytes(), 9000, limits), Err(error));
        }
    }
}
