//! The latest bytes of the stream, which all replicas read from.
//!
//! An offset counts the bytes before it. A ring of fixed size would be simpler, but a replica
//! that is loading a snapshot needs far more kept than is worth keeping at other times.

use std::collections::VecDeque;

const CHUNK_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Backlog {
    /// All but the last are full.
    chunks: VecDeque<Vec<u8>>,
    spare: Option<Vec<u8>>,
    start: u64,
    end: u64,
}

impl Backlog {
    pub fn starting_at(offset: u64) -> Self {
        Self { start: offset, end: offset, ..Self::default() }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn memory_bytes(&self) -> usize {
        self.chunks.len() * CHUNK_BYTES
    }

    pub fn append(&mut self, mut bytes: &[u8]) {
        self.end += bytes.len() as u64;
        while !bytes.is_empty() {
            let chunk = match self.chunks.back_mut() {
                Some(last) if last.len() < CHUNK_BYTES => last,
                _ => self.chunks.push_back_mut(
                    self.spare.take().unwrap_or_else(|| Vec::with_capacity(CHUNK_BYTES)),
                ),
            };
            let (now, later) = bytes.split_at(bytes.len().min(CHUNK_BYTES - chunk.len()));
            chunk.extend_from_slice(now);
            bytes = later;
        }
    }

    /// Some of the bytes from `offset` on, which is within the backlog. Empty only at its end.
    pub fn piece(&self, offset: u64) -> &[u8] {
        let at = (offset - self.start) as usize;
        self.chunks.get(at / CHUNK_BYTES).map_or(&[], |chunk| &chunk[at % CHUNK_BYTES..])
    }

    /// Lets go of the whole chunks before `offset`, which is not past the end.
    pub fn trim(&mut self, offset: u64) {
        while self.start + CHUNK_BYTES as u64 <= offset {
            self.start += CHUNK_BYTES as u64;
            self.spare = self.chunks.pop_front();
            self.spare.iter_mut().for_each(Vec::clear);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_what_a_vector_would_and_little_more_than_is_needed() {
        let (mut rng, first) = (fastrand::Rng::with_seed(1), 1000);
        let (mut backlog, mut model, mut kept) = (Backlog::starting_at(first), Vec::new(), first);
        for _ in 0..60 {
            let sizes = [0, 1, rng.usize(..500), CHUNK_BYTES, rng.usize(..3 * CHUNK_BYTES)];
            let mut bytes = vec![0; sizes[rng.usize(..sizes.len())]];
            rng.fill(&mut bytes);
            backlog.append(&bytes);
            model.extend(bytes);
            kept = rng.u64(kept..=backlog.end());
            backlog.trim(kept);
            assert!(kept - backlog.start() < CHUNK_BYTES as u64);

            let mut read = Vec::new();
            while let piece @ [_, ..] = backlog.piece(kept + read.len() as u64) {
                read.extend_from_slice(piece);
            }
            assert!(read == model[(kept - first) as usize..]);
        }
    }
}
