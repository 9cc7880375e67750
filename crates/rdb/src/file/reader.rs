//! Reads a snapshot in batches that other threads can decode.
//!
//! The [`Reader`] only finds where items end and keeps the checksum, so
//! threads that share one behind a mutex spend most of their time outside it,
//! in [`Batch::decode`]. The checksum comes last: nothing that was read may be
//! served until [`Reader::fill`] has returned `false`.

use std::io::Read;

use crc_fast::Digest;
use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;

use super::item::{self, Item};
use crate::checksum;
use crate::cursor::Cursor;
use crate::dialect::{MAGIC_BYTES, Version};
use crate::error::{Error, Fault, Result};
use crate::value;

/// Small enough to be decoded from the cache that the read left it in.
const BATCH_BYTES: usize = 256 << 10;

/// What a snapshot holds besides keys.
#[derive(Debug, Default)]
pub struct Metadata {
    pub aux: Vec<(Vec<u8>, Vec<u8>)>,
    /// The source of each function library.
    pub functions: Vec<Vec<u8>>,
}

impl Metadata {
    pub fn aux(&self, name: &str) -> Option<&[u8]> {
        self.aux.iter().find(|(found, _)| found == name.as_bytes()).map(|(_, value)| &value[..])
    }
}

pub struct Reader<R> {
    source: R,
    version: Version,
    /// Bytes read beyond the last batch.
    carried: Vec<u8>,
    offset: u64,
    database: u64,
    digest: Digest,
    finished: bool,
    pub metadata: Metadata,
}

impl<R: Read> Reader<R> {
    /// Reads ahead, so `source` must end, at the snapshot's end or later.
    pub fn new(mut source: R) -> Result<Self, Error> {
        let mut magic = Vec::new();
        source.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic)?;
        let version = (magic[..].try_into().map_err(|_| Fault::NotRdb))
            .and_then(Version::from_magic)
            .map_err(|fault| Error::Rejected { offset: 0, key: None, fault })?;
        let mut digest = checksum::digest();
        digest.update(&magic);
        Ok(Self {
            source,
            version,
            carried: Vec::new(),
            offset: MAGIC_BYTES as u64,
            database: 0,
            digest,
            finished: false,
            metadata: Metadata::default(),
        })
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// How much has been handed out; in the end, the snapshot's size.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The CRC-64 of what has been read, even if the writer stored none.
    pub fn checksum(&self) -> u64 {
        self.digest.finalize()
    }

    /// Replaces `batch` with the next whole items. Returns `false` once the
    /// snapshot has ended and its checksum has matched.
    pub fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        if self.finished {
            return Ok(false);
        }
        (batch.version, batch.offset, batch.database) = (self.version, self.offset, self.database);
        let bytes = &mut batch.bytes;
        bytes.clear();
        bytes.append(&mut self.carried);
        self.carried.shrink_to(BATCH_BYTES);
        loop {
            // An item larger than a batch is scanned again as the buffer doubles.
            let wanted = bytes.len().max(BATCH_BYTES);
            bytes.reserve(wanted);
            let got = self.source.by_ref().take(wanted as u64).read_to_end(bytes)?;
            let (len, stop) = self.scan(bytes);
            if len > 0 {
                self.digest.update(&bytes[..len]);
                self.offset += len as u64;
                self.carried.extend_from_slice(&bytes[len..]);
                bytes.truncate(len);
                return Ok(true);
            }
            match stop.and_then(|()| self.verify(bytes)) {
                Ok(()) => return Ok(false),
                Err(Fault::Truncated) if got == wanted => {}
                Err(fault) => return Err(rejected(self.offset, bytes, self.version, fault)),
            }
        }
    }

    /// The length of the whole items that open `bytes`, and `Ok` if the end marker follows.
    fn scan(&mut self, bytes: &[u8]) -> (usize, Result<()>) {
        let mut input = Cursor::new(bytes);
        loop {
            let len = bytes.len() - input.rest().len();
            match self.step(&mut input) {
                Ok(true) => {}
                stop => return (len, stop.map(drop)),
            }
        }
    }

    #[inline]
    fn step(&mut self, input: &mut Cursor) -> Result<bool> {
        match item::next(input, self.version)? {
            Item::Key(header) => {
                input.skip_string()?;
                value::skip(header.encoding(self.version, input)?, input)?;
            }
            Item::Select(database) => self.database = database,
            Item::Aux { name, value } => self.metadata.aux.push((name.to_vec(), value.to_vec())),
            Item::Function(source) => self.metadata.functions.push(source.to_vec()),
            Item::SizeHint => {}
            Item::End => return Ok(false),
        }
        Ok(true)
    }

    fn verify(&mut self, trailer: &[u8]) -> Result<()> {
        let mut input = Cursor::new(trailer);
        let marker = input.take(1)?;
        let stored = if self.version.has_checksum() { input.array()? } else { [0; 8] };
        self.digest.update(marker);
        // Zero is what `rdbchecksum no` writes.
        if ![0, self.checksum()].contains(&u64::from_le_bytes(stored)) {
            return Err(Fault::Checksum);
        }
        self.offset += (trailer.len() - input.rest().len()) as u64;
        self.finished = true;
        Ok(())
    }
}

#[cold]
fn rejected(offset: u64, item: &[u8], version: Version, fault: Fault) -> Error {
    let mut input = Cursor::new(item);
    let key = match item::next(&mut input, version) {
        Ok(Item::Key(_)) => input.string().ok().map(|key| key.to_vec()),
        _ => None,
    };
    Error::Rejected { offset, key, fault }
}

/// A run of whole items. Reusing one reuses its buffer.
pub struct Batch {
    bytes: Vec<u8>,
    version: Version,
    offset: u64,
    database: u64,
}

impl Default for Batch {
    fn default() -> Self {
        Self { bytes: Vec::new(), version: Version::PORTABLE, offset: 0, database: 0 }
    }
}

/// A decoded key.
pub struct Entry {
    pub database: u64,
    pub record: Record,
}

impl Batch {
    /// Validates each key and gives it to `accept`.
    /// Empty collections, which old versions of Redis could save, are left out.
    pub fn decode(
        &self,
        limits: NodeLimits,
        mut accept: impl FnMut(Entry) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut input = Cursor::new(&self.bytes);
        let mut database = self.database;
        while !input.is_empty() {
            let item = input.rest();
            let outcome = item::next(&mut input, self.version).and_then(|item| match item {
                Item::Key(header) => {
                    let key = input.string()?;
                    let encoding = header.encoding(self.version, &input)?;
                    let mut record =
                        value::decode(encoding, &mut input, &key, header.deadline, limits)?;
                    if let Some(at) = header.stale_at {
                        record.set_stale_at(at);
                    }
                    Ok(Some(record))
                }
                Item::Select(selected) => {
                    database = selected;
                    Ok(None)
                }
                _ => Ok(None),
            });
            match outcome {
                Ok(Some(record)) => accept(Entry { database, record })?,
                Ok(None) | Err(Fault::Empty) => {}
                Err(fault) => {
                    let offset = self.offset + (self.bytes.len() - item.len()) as u64;
                    return Err(rejected(offset, item, self.version, fault));
                }
            }
        }
        Ok(())
    }
}
