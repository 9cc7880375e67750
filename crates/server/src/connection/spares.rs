//! An idle connection holds no buffer: it borrows its worker's for a turn, and keeps memory only
//! for what is left over.

/// The largest buffer that a worker keeps for reuse, and how many it keeps.
const MAX_SPARE_BYTES: usize = 4 << 20;
const MAX_SPARES: usize = 64;

/// A worker's empty buffers for one direction.
#[derive(Default)]
pub struct Spares(Vec<Vec<u8>>);

impl Spares {
    #[inline]
    pub(super) fn lend(&mut self, buffer: &mut Vec<u8>) {
        if buffer.capacity() == 0 {
            *buffer = self.0.pop().unwrap_or_default();
        }
    }

    #[inline]
    pub(super) fn take_back(&mut self, mut buffer: Vec<u8>) {
        if (1..=MAX_SPARE_BYTES).contains(&buffer.capacity()) && self.0.len() < MAX_SPARES {
            buffer.clear();
            self.0.push(buffer);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lets go of half of them, so that a burst is not paid for for ever.
    pub fn trim(&mut self) {
        self.0.drain(..self.0.len().div_ceil(2));
    }
}
