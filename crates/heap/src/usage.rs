//! The process-wide count of bytes in use, which threads add to in batches.

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

/// Signed, because one thread may publish a free before another publishes the allocation.
#[repr(align(64))]
struct Usage {
    bytes: AtomicIsize,
    peak_bytes: AtomicIsize,
}

static USAGE: Usage = Usage { bytes: AtomicIsize::new(0), peak_bytes: AtomicIsize::new(0) };

pub fn publish(change_bytes: isize) {
    let bytes = USAGE.bytes.fetch_add(change_bytes, Relaxed) + change_bytes;
    if bytes > USAGE.peak_bytes.load(Relaxed) {
        USAGE.peak_bytes.fetch_max(bytes, Relaxed);
    }
}

#[inline]
pub fn published_bytes() -> isize {
    USAGE.bytes.load(Relaxed)
}

/// The highest that [`used_bytes`](crate::used_bytes) has been, to within the thread caches.
pub fn peak_bytes() -> usize {
    USAGE.peak_bytes.load(Relaxed).cast_unsigned().max(crate::used_bytes())
}

/// Starts measuring the peak afresh.
pub fn reset_peak() {
    USAGE.peak_bytes.store(published_bytes().max(0), Relaxed);
}
