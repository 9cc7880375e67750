//! Bytes received and not yet run.
//!
//! A command with a long argument is read into a buffer of just its size, which a stored string
//! can keep. Buffers grow only in proportion to what has really arrived.

use std::sync::Arc;

use mooli_engine::Progress;
use mooli_resp::Awaited;

use super::Spares;

const READ_BYTES: usize = 64 << 10;
/// The least that a read asks for. After a long argument it asks for no more, so that little of
/// the next one has to be moved.
const SHORT_READ_BYTES: usize = 16 << 10;
const LONG_ARGUMENT_BYTES: usize = 64 << 10;
/// Room after a long argument for options such as a deadline.
const TAIL_BYTES: usize = 128;
/// A buffer is made to fit once it would be at most this many times what has arrived.
const MAX_GROWTH: usize = 128;
/// A smaller remainder is not worth keeping a buffer for.
const REMAINDER_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Usual,
    InLongArgument,
    AfterLongArgument,
}

#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    start: usize,
    phase: Phase,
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

    /// The buffer, with room for a read.
    #[inline]
    pub fn room(&mut self, awaited: Option<Awaited>, spares: &mut Spares) -> &mut Vec<u8> {
        // One long argument among many must not be copied once for each of the others.
        let is_most =
            |awaited: &Awaited| awaited.len >= (self.unread().len() + awaited.missing) / 2;
        match awaited.filter(|awaited| awaited.len >= LONG_ARGUMENT_BYTES).filter(is_most) {
            Some(awaited) => self.fit(awaited.missing),
            None if self.phase == Phase::AfterLongArgument
                && self.bytes.len() < REMAINDER_BYTES =>
            {
                self.bytes.reserve_exact(SHORT_READ_BYTES);
            }
            None => {
                spares.lend(&mut self.bytes);
                if self.bytes.capacity() - self.bytes.len() < SHORT_READ_BYTES {
                    self.bytes.reserve(READ_BYTES);
                }
            }
        }
        &mut self.bytes
    }

    fn fit(&mut self, missing: usize) {
        self.phase = Phase::InLongArgument;
        self.bytes.drain(..std::mem::take(&mut self.start));
        let (arrived, room) = (self.bytes.len(), self.bytes.capacity() - self.bytes.len());
        if missing / MAX_GROWTH <= arrived {
            self.bytes.reserve_exact(missing + TAIL_BYTES);
        } else if room < SHORT_READ_BYTES {
            // Far enough from the whole that the last step has little to move.
            self.bytes.reserve_exact(SHORT_READ_BYTES.max(arrived * (MAX_GROWTH / 16)));
        }
    }

    /// Shows `run` the unread bytes, and their buffer if a long value may keep it.
    #[inline]
    pub fn consume(
        &mut self,
        run: impl FnOnce(&[u8], Option<&Arc<Vec<u8>>>) -> Progress,
    ) -> Progress {
        let is_long = self.phase == Phase::InLongArgument;
        let shared = is_long.then(|| Arc::new(std::mem::take(&mut self.bytes)));
        let unread = &shared.as_deref().unwrap_or(&self.bytes)[self.start..];
        let progress = run(unread, shared.as_ref());
        self.start += progress.consumed;
        if let Some(shared) = shared {
            self.bytes = Arc::try_unwrap(shared)
                .unwrap_or_else(|kept| kept[std::mem::take(&mut self.start)..].to_vec());
        }
        if progress.consumed > 0 {
            self.phase = if is_long { Phase::AfterLongArgument } else { Phase::Usual };
        }
        progress
    }

    /// Lets go of what has been consumed.
    #[inline]
    pub fn tidy(&mut self, spares: &mut Spares) {
        let left = self.unread().len();
        if left < REMAINDER_BYTES && self.bytes.capacity() > left {
            let remainder = self.unread().to_vec();
            let used = std::mem::replace(&mut self.bytes, remainder);
            if (READ_BYTES..=2 * READ_BYTES).contains(&used.capacity()) {
                spares.take_back(used);
            }
            self.start = 0;
        } else if self.start >= left {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
    }
}

#[cfg(test)]
mod tests {
    use mooli_engine::Stop;
    use mooli_resp::{Limits, Parsed, Parser, encode_command};

    use super::*;

    /// Sends `commands` in pieces of at most `step` bytes. Returns each one's last argument, with
    /// the capacity of the buffer that it could have kept.
    fn received(commands: &[&[&[u8]]], step: usize) -> Vec<(Vec<u8>, Option<usize>)> {
        let mut wire = Vec::new();
        commands.iter().for_each(|command| encode_command(&mut wire, command));
        let (mut input, mut spares, mut parser) = <(Input, Spares, Parser)>::default();
        let (mut rest, mut found, mut kept) = (&wire[..], Vec::new(), Vec::new());
        while !rest.is_empty() {
            let buffer = input.room(parser.awaited(input.unread()), &mut spares);
            assert!(buffer.capacity() <= 3 * READ_BYTES + buffer.len() * (MAX_GROWTH + 2));
            let count = (buffer.capacity() - buffer.len()).min(step).min(rest.len());
            assert!(count > 0);
            buffer.extend_from_slice(rest.split_off(..count).unwrap());
            input.consume(|unread, buffer| {
                let (mut at, mut words) = (0, Vec::new());
                while let Ok(Parsed::Command(len)) =
                    parser.parse(&unread[at..], Limits::TRUSTED, &mut words)
                {
                    found.push((
                        words[words.len() - 1].to_vec(),
                        buffer.map(|kept| kept.capacity()),
                    ));
                    kept.extend(buffer.cloned());
                    at += len;
                }
                Progress { consumed: at, settled: at, stop: Stop::NeedInput }
            });
            input.tidy(&mut spares);
        }
        assert_eq!(input.capacity(), 0);
        found
    }

    #[test]
    fn a_long_argument_arrives_in_a_buffer_of_its_size() {
        for (len, step) in [(150_000, 100), (150_000, 1 << 20), (20 << 20, 1 << 20)] {
            let value: Vec<_> = (0..=250).cycle().take(len).collect();
            let (long, short) = (&[b"SET", &*value][..], &[b"GET".as_slice(), b"k"][..]);
            let commands = [short, long, long, short, short, long];
            let found = received(&commands, step);
            assert_eq!(found.len(), commands.len());
            for (command, (last, capacity)) in commands.iter().zip(found) {
                assert!(last == command[1]);
                assert!(last.len() < len || capacity.is_some_and(|capacity| capacity < len + 200));
            }
        }
    }
}
