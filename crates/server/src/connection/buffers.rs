//! A connection's bytes in each direction. An idle connection holds no buffer: it borrows
//! its worker's for a turn, and keeps memory only for what is left over.

use std::collections::VecDeque;

use mooli_engine::effects::Position;
use mooli_resp::Reply;

const READ_BYTES: usize = 64 << 10;
/// The largest buffer that a worker keeps for reuse, and how many it keeps.
const MAX_SPARE_BYTES: usize = 4 << 20;
const MAX_SPARES: usize = 64;

/// A worker's empty buffers for one direction.
#[derive(Default)]
pub struct Spares(Vec<Vec<u8>>);

impl Spares {
    #[inline]
    fn lend(&mut self, buffer: &mut Vec<u8>) {
        if buffer.capacity() == 0 {
            *buffer = self.0.pop().unwrap_or_default();
        }
    }

    #[inline]
    fn take_back(&mut self, mut buffer: Vec<u8>) {
        if (1..=MAX_SPARE_BYTES).contains(&buffer.capacity()) && self.0.len() < MAX_SPARES {
            buffer.clear();
            self.0.push(buffer);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lets go of half of them, so that a burst is not paid for for ever.
    pub fn trim(&mut self) {
        self.0.drain(..self.0.len().div_ceil(2));
    }
}

/// Bytes received and not yet run.
#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    start: usize,
}

impl Input {
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// The buffer, with room for a read. It grows only with what has really arrived.
    #[inline]
    pub fn room(&mut self, spares: &mut Spares) -> &mut Vec<u8> {
        spares.lend(&mut self.bytes);
        if self.bytes.capacity() - self.bytes.len() < READ_BYTES / 4 {
            self.bytes.reserve(READ_BYTES);
        }
        &mut self.bytes
    }

    #[inline]
    pub fn consume(&mut self, count: usize, spares: &mut Spares) {
        self.start += count;
        let left = self.unread().len();
        if left < READ_BYTES / 16 && self.bytes.capacity() >= READ_BYTES {
            let rest = Self { bytes: self.unread().to_vec(), start: 0 };
            spares.take_back(std::mem::replace(self, rest).bytes);
        } else if self.start >= left {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
    }
}

/// Replies not yet sent, some of which may be held at the commit gate.
#[derive(Default)]
pub struct Output {
    pub reply: Reply,
    sent: usize,
    /// The bytes before this have passed the gate.
    released: usize,
    /// The position that each further stretch waits for, and where it ends.
    held: VecDeque<(Position, usize)>,
}

impl Output {
    #[inline]
    pub fn unsent(&self) -> usize {
        self.reply.bytes.len() - self.sent
    }

    /// The reply sink, which overflows once `limit_bytes` are unsent.
    #[inline]
    pub fn sink(&mut self, limit_bytes: usize, spares: &mut Spares) -> &mut Reply {
        spares.lend(&mut self.reply.bytes);
        self.reply.limit_bytes = limit_bytes.saturating_add(self.sent);
        &mut self.reply
    }

    /// Holds what has been written since the last call until the stream is safe up to `needs`.
    #[inline]
    pub fn hold(&mut self, needs: Position, safe: Position) {
        let end = self.reply.bytes.len();
        match self.held.back_mut() {
            None if needs <= safe || end == self.released => self.released = end,
            Some(last) if last.0 >= needs || last.1 == end => last.1 = end,
            _ => self.held.push_back((needs, end)),
        }
    }

    /// The position that the last held reply waits for.
    #[inline]
    pub fn awaited(&self) -> Option<Position> {
        self.held.back().map(|(needs, _)| *needs)
    }

    /// The bytes that may leave now.
    #[inline]
    pub fn ready(&mut self, safe: Position) -> &[u8] {
        while let Some((_, end)) = self.held.pop_front_if(|(needs, _)| *needs <= safe) {
            self.released = end;
        }
        &self.reply.bytes[self.sent..self.released]
    }

    #[inline]
    pub fn advance(&mut self, sent: usize, spares: &mut Spares) {
        self.sent += sent;
        if self.unsent() == 0 {
            spares.take_back(std::mem::take(&mut self.reply.bytes));
            (self.sent, self.released) = (0, 0);
        } else if self.sent > self.unsent() {
            let gone = std::mem::take(&mut self.sent);
            self.reply.bytes.drain(..gone);
            self.released -= gone;
            self.held.iter_mut().for_each(|(_, end)| *end -= gone);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_leave_in_order_as_their_writes_become_safe() {
        let (mut output, mut spares) = (Output::default(), Spares::default());
        for (text, needs) in [("aaaaa", 1), ("b", 5), ("c", 5), ("d", 9)] {
            output.sink(usize::MAX, &mut spares).raw(text.as_bytes());
            output.hold(needs, 1);
        }
        assert_eq!(output.ready(4), b"aaaaa");
        output.advance(5, &mut spares);
        assert_eq!(output.ready(8), b"bc");
        assert_eq!(output.awaited(), Some(9));
        assert_eq!(output.ready(9), b"bcd");
        output.advance(3, &mut spares);
        assert_eq!((output.unsent(), output.reply.bytes.capacity()), (0, 0));
    }
}
