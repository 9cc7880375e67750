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

/// An argument whose length has come, and not all of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Awaited {
    pub len: usize,
    /// How many more bytes will complete it.
    pub missing: usize,
}

/// The number below 1000 on the line that `input` starts with after `kind`, and what follows
/// that line. No limit is so low that it needs checking.
#[inline(always)]
fn short_line(input: &[u8], kind: u8) -> Option<(usize, &[u8])> {
    let digit = |byte: u8| usize::from(byte - b'0');
    match *input {
        [first, units @ b'0'..=b'9', b'\r', _, ref rest @ ..] if first == kind => {
            Some((digit(units), rest))
        }
        [first, tens @ b'1'..=b'9', units @ b'0'..=b'9', b'\r', _, ref rest @ ..]
            if first == kind =>
        {
            Some((digit(tens) * 10 + digit(units), rest))
        }
        [
            first,
            hundreds @ b'1'..=b'9',
            tens @ b'0'..=b'9',
            units @ b'0'..=b'9',
            b'\r',
            _,
            ref rest @ ..,
        ] if first == kind => Some((digit(hundreds) * 100 + digit(tens) * 10 + digit(units), rest)),
        _ => None,
    }
}

type Line<'a, T> = Result<Option<(T, &'a [u8])>, ProtocolError>;

/// The number after the type byte, and what follows its line, once all of that has come.
/// A number that does not parse is given as `i64::MAX`, which no limit allows.
fn number_line(input: &[u8], too_long: ProtocolError) -> Line<'_, i64> {
    let line = input.get(1..).unwrap_or_default();
    let Some(end) = line.iter().position(|&byte| byte == b'\r') else {
        return if line.len() >= MAX_LINE_BYTES { Err(too_long) } else { Ok(None) };
    };
    Ok(line.get(end + 2..).map(|rest| (parse_integer(&line[..end]).unwrap_or(i64::MAX), rest)))
}

fn count_line(input: &[u8]) -> Line<'_, usize> {
    match number_line(input, ProtocolError::CountTooLong)? {
        Some((count, _)) if count > i32::MAX.into() => Err(ProtocolError::BadCount),
        line => Ok(line.map(|(count, rest)| (count.max(0) as usize, rest))),
    }
}

fn length_line(input: &[u8], limits: Limits) -> Line<'_, usize> {
    let Some((len, rest)) = number_line(input, ProtocolError::LengthTooLong)? else {
        return Ok(None);
    };
    if input[0] != b'$' {
        Err(ProtocolError::NotBulk(input[0]))
    } else if !(0..i64::MAX).contains(&len) || len as usize > limits.max_bulk_bytes {
        Err(ProtocolError::BadLength)
    } else if len > 16 << 10 && !limits.authenticated {
        Err(ProtocolError::LengthBeforeAuth)
    } else {
        Ok(Some((len as usize, rest)))
    }
}

/// Goes through `missing` arguments as far as they have come, and returns how many are still
/// missing and the input from the first of those.
#[inline(always)]
fn bulks<'a>(
    mut input: &'a [u8],
    mut missing: usize,
    limits: Limits,
    mut found: impl FnMut(&'a [u8]),
) -> Result<(usize, &'a [u8]), ProtocolError> {
    while missing > 0 {
        let line = match short_line(input, b'$') {
            None => length_line(input, limits)?,
            short => short,
        };
        let Some((arg, [_, _, rest @ ..])) =
            line.and_then(|(len, body)| body.split_at_checked(len))
        else {
            break;
        };
        found(arg);
        (input, missing) = (rest, missing - 1);
    }
    Ok((missing, input))
}

impl Parser {
    /// Parses the command at the front of `input`, appending its arguments to `args`.
    #[inline(always)]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        args: &mut Vec<&'a [u8]>,
    ) -> Result<Parsed, ProtocolError> {
        if self.missing_args > 0 && !self.resume(input, limits)? {
            return Ok(Parsed::Incomplete);
        }
        let line = match (short_line(input, b'*'), input) {
            (None, [b'*', ..] | []) => count_line(input)?,
            (None, _) => return self.parse_inline(input),
            (short, _) => short,
        };
        let Some((count, rest)) = line else { return Ok(Parsed::Incomplete) };
        if count > 10 && !limits.authenticated {
            return Err(ProtocolError::CountBeforeAuth);
        }
        let before = args.len();
        match bulks(rest, count, limits, |arg| args.push(arg)) {
            Ok((0, rest)) => Ok(Parsed::Command(input.len() - rest.len())),
            unfinished => {
                args.truncate(before);
                let (missing_args, rest) = unfinished?;
                *self = Self { checked_bytes: input.len() - rest.len(), missing_args };
                Ok(Parsed::Incomplete)
            }
        }
    }

    /// The argument in which the command at the front of `input` was found to be incomplete.
    #[inline]
    pub fn awaited(&self, input: &[u8]) -> Option<Awaited> {
        let unchecked = input.get(self.checked_bytes..).filter(|_| self.missing_args > 0)?;
        let (len, body) = length_line(unchecked, Limits::TRUSTED).ok()??;
        let missing = (len + 2).saturating_sub(body.len());
        (missing > 0).then_some(Awaited { len, missing })
    }

    /// Checks what has come since the last call, and says whether the command is now whole.
    #[cold]
    fn resume(&mut self, input: &[u8], limits: Limits) -> Result<bool, ProtocolError> {
        let Some(unchecked) = input.get(self.checked_bytes..) else { return Ok(false) };
        let (missing_args, rest) = bulks(unchecked, self.missing_args, limits, |_| {})?;
        *self = Self {
            checked_bytes: if missing_args == 0 { 0 } else { input.len() - rest.len() },
            missing_args,
        };
        Ok(missing_args == 0)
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
