//! Replies not yet sent, some of which may be held at the commit gate.

use std::collections::VecDeque;
use std::io::{self, IoSlice};

use mooli_engine::effects::Position;
use mooli_resp::Reply;

use super::Spares;

/// The most pieces that one write takes.
const MAX_PIECES: usize = 256;

pub struct Output {
    pub reply: Reply,
    /// This and the places below are offsets in the reply's own bytes.
    sent: usize,
    /// The bytes before this have passed the gate.
    released: usize,
    /// The position that each further stretch waits for, and where it ends.
    held: VecDeque<(Position, usize)>,
}

impl Default for Output {
    fn default() -> Self {
        Self { reply: Reply::borrowing(), sent: 0, released: 0, held: VecDeque::new() }
    }
}

impl Output {
    #[inline]
    pub fn unsent(&self) -> usize {
        self.reply.size() - self.sent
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

    /// Offers what may leave now to `send`, which says how much it has taken. Returns the total
    /// taken, and whether that was all.
    #[inline]
    pub fn flush(
        &mut self,
        safe: Position,
        spares: &mut Spares,
        mut send: impl FnMut(&mut [IoSlice]) -> io::Result<usize>,
    ) -> io::Result<(usize, bool)> {
        while let Some((_, end)) = self.held.pop_front_if(|(needs, _)| *needs <= safe) {
            self.released = end;
        }
        let mut total = 0;
        loop {
            let (Reply { bytes, loans, .. }, ready) = (&mut self.reply, self.sent..self.released);
            let (offered, taken) = if loans.is_empty() {
                (ready.len(), send(&mut [IoSlice::new(&bytes[ready])])?)
            } else {
                let pieces = loans.pieces(bytes, ready).take(MAX_PIECES);
                let mut pieces: Vec<_> = pieces.map(IoSlice::new).collect();
                (pieces.iter().map(|piece| piece.len()).sum(), send(&mut pieces)?)
            };
            self.sent = loans.pass(self.sent, taken);
            total += taken;
            if taken < offered || self.sent == self.released {
                self.drop_sent(spares);
                return Ok((total, taken == offered));
            }
        }
    }

    #[inline]
    fn drop_sent(&mut self, spares: &mut Spares) {
        if self.unsent() == 0 {
            spares.take_back(std::mem::take(&mut self.reply.bytes));
            (self.sent, self.released, self.reply.loans) = Default::default();
        } else if self.sent > self.reply.bytes.len() / 2 {
            let gone = std::mem::take(&mut self.sent);
            self.reply.bytes.drain(..gone);
            self.reply.loans.shift(gone, 0);
            self.released -= gone;
            self.held.iter_mut().for_each(|(_, end)| *end -= gone);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// What leaves through a socket that has room for this much.
    fn flushed(output: &mut Output, safe: Position, room: usize) -> Vec<u8> {
        let mut wire = Vec::new();
        let send = |pieces: &mut [IoSlice]| {
            let before = wire.len();
            wire.extend(pieces.iter().flat_map(|piece| piece.iter()).take(room - before));
            Ok(wire.len() - before)
        };
        let (total, _) = output.flush(safe, &mut Spares::default(), send).unwrap();
        assert_eq!(total, wire.len());
        wire
    }

    #[test]
    fn replies_leave_in_order_as_their_writes_become_safe() {
        let (mut output, mut spares) = (Output::default(), Spares::default());
        for (text, needs) in [("aaaaa", 1), ("b", 5), ("c", 5), ("d", 9)] {
            output.sink(usize::MAX, &mut spares).raw(text.as_bytes());
            output.hold(needs, 1);
        }
        assert_eq!(flushed(&mut output, 4, 100), b"aaaaa");
        assert_eq!(flushed(&mut output, 8, 1), b"b");
        assert_eq!(output.awaited(), Some(9));
        assert_eq!(flushed(&mut output, 9, 100), b"cd");
        assert_eq!((output.unsent(), output.reply.bytes.capacity()), (0, 0));
    }

    #[test]
    fn borrowed_strings_leave_in_their_places_however_little_the_socket_takes() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut output, mut model, mut wire) =
                (Output::default(), Reply::default(), Vec::new());
            // Where the model ends after the reply that needs each position.
            let mut ends = vec![0];
            for position in 1..40 {
                for _ in 0..if position % 13 == 0 { MAX_PIECES } else { rng.usize(..4) } {
                    let string = Arc::new(vec![rng.u8(..); rng.usize(1..30)]);
                    output.reply.bulk_shared(&string, 0..string.len());
                    model.bulk(&*string);
                }
                ends.push(model.size());
                let safe = position.max(2) - 2;
                output.hold(position, safe);
                let room = if rng.u8(..8) == 0 { 100_000 } else { rng.usize(..60) };
                let expected = ends[safe as usize].min(wire.len() + room);
                wire.extend(flushed(&mut output, safe, room));
                assert_eq!(wire, model.bytes[..expected], "seed {seed}");
                assert_eq!(output.unsent(), model.size() - wire.len());
            }
        }
    }
}
