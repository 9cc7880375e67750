//! A snapshot's way to a replica.
//!
//! It goes straight to the socket while that holds nobody up. An open snapshot keeps other
//! saves waiting, and in the end writers too, so the rest of it goes to a nameless file when
//! the replica is too slow, and is sent from there.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::time::Duration;

use mooli_engine::Engine;

use crate::wire::Wire;

const LONGEST_STALL: Duration = Duration::from_secs(1);
const PIECE_BYTES: usize = 256 << 10;

pub struct Spool<'a, 'w> {
    engine: &'a Engine,
    wire: &'a mut Wire<'w>,
    file: Option<File>,
}

impl<'a, 'w> Spool<'a, 'w> {
    pub fn new(engine: &'a Engine, wire: &'a mut Wire<'w>) -> Self {
        Self { engine, wire, file: None }
    }

    /// Sends nothing more until [`finish`](Self::finish).
    pub fn hold(&mut self) -> io::Result<&mut File> {
        Ok(self.file.insert(tempfile::tempfile_in(&self.engine.settings.get().dir)?))
    }

    /// Sends what was held, after whatever `heading` makes of its length.
    pub fn finish(self, heading: impl FnOnce(u64) -> String) -> io::Result<()> {
        let Some(mut file) = self.file else { return Ok(()) };
        self.wire.send(heading(file.stream_position()?).as_bytes())?;
        file.rewind()?;
        let mut piece = vec![0; PIECE_BYTES];
        while let count @ 1.. = file.read(&mut piece)? {
            self.wire.send(&piece[..count])?;
        }
        Ok(())
    }
}

impl Write for Spool<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(file) = &mut self.file {
            return file.write(bytes);
        }
        let is_harmless =
            |stall| stall < LONGEST_STALL && !self.engine.is_snapshot_holding_writers();
        let sent = self.wire.send_while(bytes, is_harmless)?;
        if sent < bytes.len() || self.wire.transport().has_unsent() {
            self.hold()?.write_all(&bytes[sent..])?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
