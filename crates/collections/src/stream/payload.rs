//! The bytes of a block's names and values, compressed once the block has gone cold.
//!
//! A consumer that works through a backlog asks for one entry at a time, so each thread keeps
//! the last few payloads it has expanded. Compressed bytes never change, which lets a serial
//! number stand for them.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

/// Below this there is little to gain; above it the writer would wait too long.
const COMPRESSED_LENGTHS: std::ops::RangeInclusive<usize> = 128..=16 * 1024;
const CACHED_PAYLOADS: usize = 8;

static SERIALS: AtomicU64 = AtomicU64::new(1);

#[derive(Default)]
struct Expanded {
    serial: Option<NonZeroU64>,
    bytes: Vec<u8>,
}

thread_local! {
    static CACHE: [Cell<Expanded>; CACHED_PAYLOADS] = Default::default();
}

#[derive(Clone, Debug, Default)]
pub struct Payload {
    pub stored: Vec<u8>,
    /// Set when `stored` is compressed.
    serial: Option<NonZeroU64>,
}

impl Payload {
    pub fn is_compressed(&self) -> bool {
        self.serial.is_some()
    }

    /// Compresses the bytes if that saves an eighth of them, and says whether it did.
    pub fn compress(&mut self) -> bool {
        if self.is_compressed() || !COMPRESSED_LENGTHS.contains(&self.stored.len()) {
            return false;
        }
        let compressed = lz4_flex::block::compress_prepend_size(&self.stored);
        if compressed.len() > self.stored.len() / 8 * 7 {
            return false;
        }
        self.stored = compressed.as_slice().to_vec();
        self.serial = NonZeroU64::new(SERIALS.fetch_add(1, Ordering::Relaxed));
        true
    }

    #[inline]
    pub fn with_plain<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        let Some(serial) = self.serial else { return read(&self.stored) };
        let way = serial.get() as usize % CACHED_PAYLOADS;
        let mut expanded = CACHE.with(|cache| cache[way].take());
        if expanded.serial != self.serial {
            self.expand(&mut expanded.bytes).expect("a payload that we compressed expands");
            expanded.serial = self.serial;
        }
        let result = read(&expanded.bytes);
        CACHE.with(|cache| cache[way].set(expanded));
        result
    }

    fn expand(&self, plain: &mut Vec<u8>) -> Result<usize, lz4_flex::block::DecompressError> {
        let (length, compressed) = lz4_flex::block::uncompressed_size(&self.stored)?;
        plain.resize(length, 0);
        lz4_flex::block::decompress_into(compressed, plain)
    }
}
