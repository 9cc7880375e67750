//! An idle connection holds no buffer: it borrows its worker's for a turn, and keeps memory only
//! for what is left over.

/// How many buffers a worker keeps for reuse, and the most that they may add up to.
const MAX_SPARES: usize = 64;
const MAX_TOTAL_BYTES: usize = 64 << 20;
/// A larger buffer is kept only until the next trim.
const USUAL_BYTES: usize = 512 << 10;

/// A worker's empty buffers for one direction.
#[derive(Default)]
pub struct Spares {
    buffers: Vec<Vec<u8>>,
    total_bytes: usize,
}

impl Spares {
    #[inline]
    pub(super) fn lend(&mut self, buffer: &mut Vec<u8>) {
        if buffer.capacity() == 0 {
            *buffer = self.buffers.pop().unwrap_or_default();
            self.total_bytes -= buffer.capacity();
        }
    }

    #[inline]
    pub(super) fn take_back(&mut self, mut buffer: Vec<u8>) {
        let room = MAX_TOTAL_BYTES - self.total_bytes;
        if (1..=room).contains(&buffer.capacity()) && self.buffers.len() < MAX_SPARES {
            buffer.clear();
            self.total_bytes += buffer.capacity();
            self.buffers.push(buffer);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }

    /// Lets go of half of them and of the large ones, so that a burst is not paid for for ever.
    pub fn trim(&mut self) {
        self.buffers.drain(..self.buffers.len().div_ceil(2));
        self.buffers.retain(|buffer| buffer.capacity() <= USUAL_BYTES);
        self.total_bytes = self.buffers.iter().map(Vec::capacity).sum();
    }
}
