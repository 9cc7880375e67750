//! The reply sink: handlers say what a reply means, and it picks the RESP2 or RESP3 form.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use crate::Loans;
use crate::float::DoubleBuffer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

/// Encoded replies, waiting to be sent or decoded.
#[derive(Debug)]
pub struct Reply {
    /// All of it but the loans.
    pub bytes: Vec<u8>,
    pub loans: Loans,
    /// Whether its reader knows about loans. If not, those strings are copied too.
    borrows: bool,
    pub protocol: Protocol,
    /// Once this many bytes are waiting, strings are dropped and the rest is worthless.
    /// Its owner must check [`is_overflowed`](Self::is_overflowed) before using it.
    pub limit_bytes: usize,
}

/// The place of an aggregate whose length is not known yet.
#[must_use]
pub struct Deferred(usize);

/// Appends a line of a type byte and a length.
#[inline(always)]
fn header(out: &mut Vec<u8>, kind: u8, len: usize) {
    let digit = |place: usize| b'0' + (len / place % 10) as u8;
    match len {
        0..10 => out.extend_from_slice(&[kind, digit(1), b'\r', b'\n']),
        10..100 => out.extend_from_slice(&[kind, digit(10), digit(1), b'\r', b'\n']),
        100..1000 => out.extend_from_slice(&[kind, digit(100), digit(10), digit(1), b'\r', b'\n']),
        _ => line(out, kind, itoa::Buffer::new().format(len).as_bytes()),
    }
}

#[inline]
fn line(out: &mut Vec<u8>, kind: u8, text: &[u8]) {
    out.push(kind);
    out.extend_from_slice(text);
    out.extend_from_slice(b"\r\n");
}

#[inline(always)]
fn bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    // Room for the line end too, which could otherwise double a large buffer.
    out.reserve(bytes.len() + 16);
    header(out, b'$', bytes.len());
    out.extend_from_slice(bytes);
    out.extend_from_slice(b"\r\n");
}

/// Appends a command as a client would send it.
#[inline]
pub fn encode_command(out: &mut Vec<u8>, args: &[&[u8]]) {
    header(out, b'*', args.len());
    for arg in args {
        bulk(out, arg);
    }
}

impl Default for Reply {
    fn default() -> Self {
        Self::new(Protocol::Resp2)
    }
}

/// Bytes that are already encoded.
impl From<Vec<u8>> for Reply {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }
}

impl Reply {
    pub fn new(protocol: Protocol) -> Self {
        let (bytes, loans) = Default::default();
        Self { bytes, loans, borrows: false, protocol, limit_bytes: usize::MAX }
    }

    /// A sink that borrows long strings.
    pub fn borrowing() -> Self {
        Self { borrows: true, ..Self::default() }
    }

    /// How many bytes are waiting, its own and those on loan.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len() + self.loans.bytes()
    }

    /// The same, but weighted by the work done so far, of which borrowing took little.
    #[inline]
    pub fn effort_bytes(&self) -> usize {
        self.bytes.len() + self.loans.bytes() / 8
    }

    /// Drops what was written since its own bytes were `len` long.
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(len);
        self.loans.truncate(len);
    }

    /// Like [`truncate`](Self::truncate), but returns what is dropped.
    pub fn split_off(&mut self, len: usize) -> Vec<u8> {
        let pieces: Vec<_> = self.loans.pieces(&self.bytes, len..self.bytes.len()).collect();
        let rest = pieces.concat();
        self.truncate(len);
        rest
    }

    /// Appends all of `other`, none of which has been sent.
    #[inline]
    pub fn append(&mut self, other: &Self) {
        if other.loans.is_empty() {
            self.raw(&other.bytes);
        } else if self.borrows {
            self.loans.extend(self.bytes.len(), &other.loans);
            self.raw(&other.bytes);
        } else {
            other
                .loans
                .pieces(&other.bytes, 0..other.bytes.len())
                .for_each(|piece| self.raw(piece));
        }
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    /// Whether the limit has been passed. A loop that only replies may stop then.
    #[inline]
    pub fn is_overflowed(&self) -> bool {
        self.size() > self.limit_bytes
    }

    #[inline]
    fn pick<T>(&self, resp2: T, resp3: T) -> T {
        if self.is_resp3() { resp3 } else { resp2 }
    }

    /// Appends bytes that are already encoded.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    /// A status line. Line ends in `text` become spaces.
    pub fn simple(&mut self, text: impl AsRef<[u8]>) {
        self.one_line(b'+', text.as_ref());
    }

    /// An error, starting with its code. Line ends in `text` become spaces.
    pub fn error(&mut self, text: impl AsRef<[u8]>) {
        self.one_line(b'-', text.as_ref());
    }

    fn one_line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        let flatten = |&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
        self.bytes.extend(text.iter().map(flatten));
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn integer(&mut self, number: i64) {
        match usize::try_from(number) {
            Ok(count) => self.count(count),
            Err(_) => line(&mut self.bytes, b':', itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    /// An integer that is a length or a count.
    #[inline]
    pub fn count(&mut self, count: usize) {
        header(&mut self.bytes, b':', count);
    }

    /// The integer 1 or 0, in both protocols.
    #[inline]
    pub fn flag(&mut self, flag: bool) {
        self.count(flag.into());
    }

    pub fn boolean(&mut self, truth: bool) {
        self.raw(if truth {
            self.pick(b":1\r\n", b"#t\r\n")
        } else {
            self.pick(b":0\r\n", b"#f\r\n")
        });
    }

    #[inline(always)]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        if !self.is_overflowed() {
            bulk(&mut self.bytes, bytes.as_ref());
        }
    }

    /// The long string in that `range` of `buffer`, borrowed if the sink can.
    pub fn bulk_shared(&mut self, buffer: &Arc<Vec<u8>>, range: Range<usize>) {
        if !self.borrows || self.is_overflowed() {
            return self.bulk(&buffer[range]);
        }
        header(&mut self.bytes, b'$', range.len());
        self.loans.add(self.bytes.len(), buffer, range);
        self.raw(b"\r\n");
    }

    /// A number written as a string.
    pub fn bulk_integer(&mut self, number: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(number));
    }

    #[inline(always)]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// Writes the name of a map's next field, for its value to follow.
    pub fn field(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.bulk(name);
        self
    }

    /// An array of strings.
    pub fn bulks(
        &mut self,
        items: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    ) {
        let items = items.into_iter();
        self.array(items.len());
        items.for_each(|item| self.bulk(item));
    }

    /// Text for people to read, such as INFO.
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim_as(*b"txt", text.as_ref());
    }

    pub fn verbatim_as(&mut self, format: [u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        header(&mut self.bytes, b'=', text.len() + 4);
        self.raw(&format);
        line(&mut self.bytes, b':', text);
    }

    #[inline]
    pub fn double(&mut self, number: f64) {
        self.double_text(DoubleBuffer::new().format(number));
    }

    /// A double that is already printed.
    #[inline]
    pub fn double_text(&mut self, text: &[u8]) {
        if self.is_resp3() { line(&mut self.bytes, b',', text) } else { self.bulk(text) }
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        if self.is_resp3() { self.one_line(b'(', digits) } else { self.bulk(digits) }
    }

    /// The null that stands for a missing string.
    #[inline]
    pub fn null(&mut self) {
        self.raw(self.pick(b"$-1\r\n", b"_\r\n".as_slice()));
    }

    /// The null that stands for a missing array.
    pub fn null_array(&mut self) {
        self.raw(self.pick(b"*-1\r\n", b"_\r\n".as_slice()));
    }

    /// Starts an array: `len` replies must follow.
    #[inline]
    pub fn array(&mut self, len: usize) {
        header(&mut self.bytes, b'*', len);
    }

    /// Starts a map: `len` pairs of replies must follow.
    #[inline]
    pub fn map(&mut self, len: usize) {
        let (kind, len) = self.pick((b'*', len * 2), (b'%', len));
        header(&mut self.bytes, kind, len);
    }

    pub fn set(&mut self, len: usize) {
        let kind = self.pick(b'*', b'~');
        header(&mut self.bytes, kind, len);
    }

    /// Starts a message that answers no command.
    pub fn push(&mut self, len: usize) {
        let kind = self.pick(b'*', b'>');
        header(&mut self.bytes, kind, len);
    }

    /// Starts an aggregate whose length [`finish`](Self::finish) will give.
    pub fn defer(&mut self) -> Deferred {
        self.raw(b"*0\r\n");
        Deferred(self.bytes.len())
    }

    /// Completes an aggregate, as in `reply.finish(deferred, Reply::map, pairs)`.
    pub fn finish(&mut self, deferred: Deferred, start: fn(&mut Self, usize), len: usize) {
        let (Deferred(body), end) = (deferred, self.bytes.len());
        start(self, len);
        let mut head = [0; 24];
        let head = &mut head[..self.bytes.len() - end];
        head.copy_from_slice(&self.bytes[end..]);
        self.bytes.copy_within(body..end, body - 4 + head.len());
        self.bytes[body - 4..][..head.len()].copy_from_slice(head);
        self.bytes.truncate(end - 4 + head.len());
        self.loans.shift(body, body - 4 + head.len());
    }

    /// An array of the replies that `write` makes and counts.
    #[inline]
    pub fn counted(&mut self, write: impl FnOnce(&mut Self) -> usize) -> usize {
        let array = self.defer();
        let count = write(self);
        self.finish(array, Self::array, count);
        count
    }

    /// An array with one reply for each item.
    #[inline]
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.counted(|reply| items.into_iter().map(|item| write(reply, item)).count());
    }

    /// A command's HELP: an array of status lines.
    pub fn help(&mut self, lines: impl IntoIterator<Item: Display>) {
        self.each(lines, |reply, text| reply.simple(text.to_string()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn both(write: impl Fn(&mut Reply)) -> [String; 2] {
        [Protocol::Resp2, Protocol::Resp3].map(|protocol| {
            let mut reply = Reply::new(protocol);
            write(&mut reply);
            String::from_utf8(reply.bytes).unwrap().replace("\r\n", "|")
        })
    }

    #[test]
    fn shapes_follow_the_protocol() {
        assert_eq!(both(|reply| reply.null_array()), ["*-1|", "_|"]);
        assert_eq!(both(|reply| reply.double(1.5)), ["$3|1.5|", ",1.5|"]);
        assert_eq!(both(|reply| reply.verbatim("hi")), ["$2|hi|", "=6|txt:hi|"]);
        assert_eq!(both(|reply| reply.error("ERR a\r\n+b")), ["-ERR a  +b|", "-ERR a  +b|"]);
    }

    #[test]
    fn a_sink_that_borrows_says_what_one_that_copies_does() {
        let string = Arc::new(b"a long string".to_vec());
        let write = |mut reply: Reply| {
            let mut other = Reply::borrowing();
            other.bulk_shared(&string, 2..6);
            let array = reply.defer();
            (0..11).for_each(|_| reply.append(&other));
            reply.finish(array, Reply::array, 11);
            let start = reply.bytes.len();
            reply.bulk_shared(&string, 2..6);
            assert_eq!(reply.split_off(start), b"$4\r\nlong\r\n");
            reply.bulk_shared(&string, 2..6);
            (reply.size(), reply.split_off(0), reply.size())
        };
        assert_eq!(write(Reply::borrowing()), write(Reply::default()));
    }

    #[test]
    fn a_deferred_length_may_have_any_width() {
        let write = |reply: &mut Reply| {
            reply.ok();
            let map = reply.defer();
            reply.integer(-100);
            reply.finish(map, Reply::map, 7);
        };
        assert_eq!(both(write), ["+OK|*14|:-100|", "+OK|%7|:-100|"]);
    }
}
