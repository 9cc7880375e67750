//! Finds the end of a batch of replies without decoding them, and refuses errors.

use crate::Result;

#[derive(Default)]
pub struct Scanner {
    /// Replies and nested elements still to come.
    pending: u64,
    /// What remains of a string's payload, in bytes.
    skip: usize,
    /// A header line that the last read cut short.
    partial: Vec<u8>,
    pub nulls: u64,
    is_memcached: bool,
    /// Whether memcached's reply so far holds a value.
    has_value: bool,
}

impl Scanner {
    /// For memcached's replies to `get` and to `set`.
    pub fn memcached() -> Self {
        Self { is_memcached: true, ..Self::default() }
    }

    pub fn expect(&mut self, replies: u64) {
        self.pending += replies;
    }

    pub fn is_done(&self) -> bool {
        self.pending == 0 && self.skip == 0
    }

    pub fn scan(&mut self, mut bytes: &[u8]) -> Result<()> {
        if !self.partial.is_empty() {
            let end = line_end(bytes).unwrap_or(bytes.len());
            let mut line = std::mem::take(&mut self.partial);
            line.extend_from_slice(&bytes[..end]);
            self.scan(&line)?;
            bytes = &bytes[end..];
        }
        loop {
            let skipped = self.skip.min(bytes.len());
            self.skip -= skipped;
            bytes = &bytes[skipped..];
            let Some(end) = line_end(bytes) else {
                self.partial.extend_from_slice(bytes);
                return Ok(());
            };
            self.header(&bytes[..end])?;
            bytes = &bytes[end..];
        }
    }

    fn header(&mut self, line: &[u8]) -> Result<()> {
        self.pending = self.pending.checked_sub(1).ok_or("a reply that nobody asked for")?;
        match line {
            _ if self.is_memcached => return self.memcached_header(line),
            [b'$' | b'*', b'-', ..] | [b'_', ..] => self.nulls += 1,
            [b'$' | b'=', digits @ .., _, _] => self.skip = number(digits) as usize + 2,
            [b'*' | b'~', digits @ .., _, _] => self.pending += number(digits),
            [b'%', digits @ .., _, _] => self.pending += 2 * number(digits),
            [b'+' | b':' | b',' | b'#' | b'(', ..] => {}
            _ => return refuse(line),
        }
        Ok(())
    }

    fn memcached_header(&mut self, line: &[u8]) -> Result<()> {
        match line {
            [b'V', words @ .., _, _] => {
                let length = words.rsplit(|byte| *byte == b' ').next().unwrap_or_default();
                self.skip = number(length) as usize + 2;
                self.pending += 1;
                self.has_value = true;
            }
            b"END\r\n" => self.nulls += u64::from(!std::mem::take(&mut self.has_value)),
            b"STORED\r\n" => {}
            _ => return refuse(line),
        }
        Ok(())
    }
}

fn number(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |n, digit| n * 10 + u64::from(digit & 15))
}

fn refuse(line: &[u8]) -> Result<()> {
    Err(format!("the server said {}", line.trim_ascii().escape_ascii()).into())
}

/// Headers are a few bytes long, too short for `memchr` to pay off.
fn line_end(bytes: &[u8]) -> Option<usize> {
    bytes.iter().position(|byte| *byte == b'\n').map(|at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ends_with_the_last_byte_however_the_reads_fall() {
        let replies = b"+OK\r\n*3\r\n:1\r\n$-1\r\n%1\r\n+k\r\n_\r\n$12\r\n-ERR\r\n*9\r\nab\r\n";
        for size in 1..=replies.len() {
            let mut scanner = Scanner::default();
            scanner.expect(3);
            for piece in replies.chunks(size) {
                assert!(!scanner.is_done());
                scanner.scan(piece).unwrap();
            }
            assert!(scanner.is_done());
            assert_eq!(scanner.nulls, 2);
        }
    }

    #[test]
    fn tells_memcacheds_hits_from_its_misses() {
        let mut scanner = Scanner::memcached();
        scanner.expect(3);
        scanner.scan(b"VALUE k 0 5\r\nEND\r\n\r\nEND\r\nSTORED\r\n").unwrap();
        assert!(!scanner.is_done() && scanner.nulls == 0);
        scanner.scan(b"END\r\n").unwrap();
        assert!(scanner.is_done() && scanner.nulls == 1);
        scanner.expect(1);
        assert!(scanner.scan(b"SERVER_ERROR out of memory\r\n").is_err());
    }

    #[test]
    fn refuses_errors_at_any_depth_and_surplus_replies() {
        for replies in ["-ERR no\r\n", "*2\r\n+OK\r\n-ERR no\r\n", "+OK\r\n+OK\r\n"] {
            let mut scanner = Scanner::default();
            scanner.expect(1);
            assert!(scanner.scan(replies.as_bytes()).is_err(), "{replies:?}");
        }
    }
}
