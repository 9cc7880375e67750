//! The CRC-64 (Jones polynomial) that ends snapshots and DUMP payloads.

use crc_fast::{CrcAlgorithm, Digest};

const ALGORITHM: CrcAlgorithm = CrcAlgorithm::Crc64Redis;

pub(crate) fn digest() -> Digest {
    Digest::new(ALGORITHM)
}

pub(crate) fn of(bytes: &[u8]) -> u64 {
    crc_fast::checksum(ALGORITHM, bytes)
}

/// The checksum of `head` followed by everything that `tail` has seen.
pub(crate) fn prepend(head: &[u8], tail: &Digest) -> u64 {
    crc_fast::checksum_combine(ALGORITHM, of(head), tail.finalize(), tail.get_amount())
}
