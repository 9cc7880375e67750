//! The snapshot within a primary's answer, as something that can be read to its end.

use std::io::{self, Read};

use mooli_resp::parse_integer;

use crate::history::ID_BYTES;
use crate::wire::Inflow;

enum End {
    After(u64),
    /// These bytes follow the snapshot, and then nothing does until the replica answers.
    Mark([u8; ID_BYTES]),
}

pub struct Payload<'a, W> {
    wire: &'a mut W,
    end: End,
    /// How much of the wire's input has been handed out.
    taken: usize,
}

impl<'a, W: Inflow> Payload<'a, W> {
    pub fn open(wire: &'a mut W) -> io::Result<Self> {
        let line = wire.line()?;
        let end = match line.strip_prefix(b"$EOF:") {
            Some(mark) => mark.try_into().ok().map(End::Mark),
            None => (line.strip_prefix(b"$").and_then(parse_integer))
                .and_then(|length| length.try_into().ok().map(End::After)),
        };
        let surprise = || format!("the primary sent \"{}\" for a snapshot", line.escape_ascii());
        Ok(Self { end: end.ok_or_else(|| io::Error::other(surprise()))?, wire, taken: 0 })
    }
}

impl<W: Inflow> Read for Payload<'_, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.wire.input();
            let unread = &input[self.taken..];
            let available = match &self.end {
                End::After(remaining) => (*remaining).min(unread.len() as u64) as usize,
                End::Mark(mark) if unread == mark => {
                    (self.taken, self.end) = (input.len(), End::After(0));
                    continue;
                }
                End::Mark(mark) => unread.len().saturating_sub(mark.len()),
            };
            if available > 0 {
                let count = available.min(buffer.len());
                buffer[..count].copy_from_slice(&unread[..count]);
                self.taken += count;
                if let End::After(remaining) = &mut self.end {
                    *remaining -= count as u64;
                }
                return Ok(count);
            }
            input.drain(..std::mem::take(&mut self.taken));
            if matches!(self.end, End::After(0)) {
                return Ok(0);
            }
            self.wire.receive()?;
        }
    }
}
