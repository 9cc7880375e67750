//! Writes a snapshot through a small buffer, however large a value is.

use std::io::{self, Write};

use crc_fast::Digest;
use mooli_collections::{Contents, Record};

use super::{STALE_AT, opcode};
use crate::dialect::{Version, type_byte};
use crate::put::Put;
use crate::{checksum, value};

const BUFFER_BYTES: usize = 256 << 10;

/// Keys may come in any order, even of databases. An I/O error is kept until
/// [`Writer::drain`] or [`Writer::finish`] reports it.
pub struct Writer<W> {
    output: W,
    buffer: Vec<u8>,
    /// Of everything after the magic string.
    digest: Digest,
    failure: Option<io::Error>,
    database: Option<u64>,
    version: Version,
    needed: Version,
    /// How full the buffer may get before it is written out.
    limit_bytes: usize,
}

impl<W: Write> Writer<W> {
    pub fn new(mut output: W, version: Version) -> Self {
        let failure = output.write_all(&version.magic()).err();
        let (buffer, digest) = (Vec::new(), checksum::digest());
        let (needed, limit_bytes) = (Version::PORTABLE, BUFFER_BYTES);
        Self { output, buffer, digest, failure, database: None, version, needed, limit_bytes }
    }

    pub fn aux(&mut self, name: &str, value: impl ToString) {
        self.put(&[opcode::AUX]);
        self.put_string(name.as_bytes());
        self.put_string(value.to_string().as_bytes());
    }

    pub fn function(&mut self, source: &[u8]) {
        self.put(&[opcode::FUNCTION]);
        self.put_string(source);
    }

    /// Lets a loader size its tables before the keys come.
    pub fn size_hint(&mut self, database: u64, keys: u64, with_deadlines: u64) {
        self.select(database);
        self.put(&[opcode::RESIZE]);
        self.put_length(keys);
        self.put_length(with_deadlines);
    }

    /// A packed record only goes into the buffer, so the caller may hold a lock.
    /// A large one is written out piece by piece.
    #[inline]
    pub fn record(&mut self, database: u64, record: &Record) {
        let packed = matches!(record.contents(), Contents::Packed(_));
        self.limit_bytes = if packed { usize::MAX } else { BUFFER_BYTES };
        self.select(database);
        if let Some(deadline) = record.deadline() {
            if let Some(at) = record.stale_at() {
                self.aux(STALE_AT, at);
            }
            self.put(&[opcode::DEADLINE_MS]);
            self.put_time_ms(deadline.try_into().unwrap_or(i64::MAX));
        }
        let type_byte = value::type_byte(record);
        self.needed = self.needed.max(value::version_for(type_byte));
        if type_byte == type_byte::HASH_WITH_DEADLINES && self.version.is_valkey() {
            self.put(&[type_byte::VALKEY_HASH_WITH_DEADLINES]);
            self.put_string(record.key());
            return value::encode_valkey_hash(record, self);
        }
        self.put(&[type_byte]);
        self.put_string(record.key());
        value::encode(record, self);
    }

    #[inline]
    fn select(&mut self, database: u64) {
        if self.database.replace(database) != Some(database) {
            self.put(&[opcode::SELECT]);
            self.put_length(database);
        }
    }

    /// The oldest version that can hold the records so far.
    pub fn needed_version(&self) -> Version {
        self.needed
    }

    /// Writes the buffer out if it is full. Call this every few hundred records.
    pub fn drain(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.spill(&[]);
        }
        self.failure
            .as_ref()
            .map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    /// Ends the snapshot with the checksum that is right for `version`. If that is
    /// not the one it began with, the caller must overwrite the magic string.
    pub fn finish(mut self, version: Version) -> io::Result<W> {
        self.spill(&[opcode::END]);
        self.drain()?;
        self.output.write_all(&checksum::prepend(&version.magic(), &self.digest).to_le_bytes())?;
        Ok(self.output)
    }

    /// Writes out the buffer, and `bytes` after it.
    #[cold]
    fn spill(&mut self, bytes: &[u8]) {
        let direct = bytes.len() > BUFFER_BYTES / 4;
        if !direct {
            self.buffer.extend_from_slice(bytes);
        }
        let pieces = if direct { bytes } else { &[] }.chunks(BUFFER_BYTES);
        for piece in [&self.buffer[..]].into_iter().chain(pieces) {
            if self.failure.is_none() {
                self.digest.update(piece);
                self.failure = self.output.write_all(piece).err();
            }
        }
        self.buffer.clear();
    }
}

impl<W: Write> Put for Writer<W> {
    #[inline(always)]
    fn put_after<const N: usize>(&mut self, head: [u8; N], bytes: &[u8]) {
        if self.buffer.len() + N + bytes.len() <= self.limit_bytes {
            self.buffer.put_after(head, bytes);
        } else {
            self.buffer.extend(head);
            self.spill(bytes);
        }
    }
}
