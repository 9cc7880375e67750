//! What CLIENT LIST shows of a session, kept where other threads can read it.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Session;

#[derive(Default)]
pub(crate) struct Details {
    pub input_bytes: AtomicUsize,
    pub output_bytes: AtomicUsize,
}

impl Session {
    /// Records how much input is waiting to run, and how much output to be sent.
    #[inline]
    pub fn report_buffers(&self, input_bytes: usize, output_bytes: usize) {
        self.client.details.input_bytes.store(input_bytes, Ordering::Relaxed);
        self.client.details.output_bytes.store(output_bytes, Ordering::Relaxed);
    }

    /// The memory that the commands queued after MULTI take.
    #[inline]
    pub fn queued_bytes(&self) -> usize {
        self.queue.as_ref().map_or(0, |queue| queue.bytes.len() + queue.ends.len() * 16)
    }
}
