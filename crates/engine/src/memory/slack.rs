//! Returning freed memory as fast as eviction frees it.
//!
//! Evicting large values of one size to store larger ones leaves holes in the C library's memory
//! that no new value fits. The heap cannot see those, so we ask the kernel what is resident.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

/// Empty pages go at once if they exceed this fraction of the limit, and a floor.
const RELEASABLE_SHARE: usize = 128;
const MIN_RELEASABLE_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Slack {
    /// Since the kernel was last asked.
    evicted_bytes: AtomicUsize,
    /// The least that [`unexplained_bytes`] has been since the last release.
    floor_bytes: Mutex<Option<isize>>,
}

fn releasable_limit_bytes(maxmemory: usize) -> usize {
    (maxmemory / RELEASABLE_SHARE).max(MIN_RELEASABLE_BYTES)
}

/// What is resident beyond the heap's pages: code, stacks and the holes.
fn unexplained_bytes() -> Option<isize> {
    let process = mooli_heap::process_resident_bytes()?;
    Some(process.cast_signed() - mooli_heap::resident_bytes().cast_signed())
}

impl Slack {
    /// The housekeeper's share of the work, while keys are being evicted.
    pub fn tend(&self, maxmemory: usize) {
        if mooli_heap::releasable_bytes() > releasable_limit_bytes(maxmemory) {
            mooli_heap::release_free_pages();
        }
    }

    /// The share of the thread that has evicted, as the housekeeper may be held up.
    pub fn after_evicting(&self, bytes: usize, maxmemory: usize) {
        let limit = releasable_limit_bytes(maxmemory);
        if self.evicted_bytes.fetch_add(bytes, Relaxed) + bytes < limit / 2 {
            return;
        }
        // Waiting here for another thread's release keeps writers from outrunning it.
        let mut floor = self.floor_bytes.lock();
        self.evicted_bytes.store(0, Relaxed);
        let now = unexplained_bytes();
        let holes = now.zip(*floor).map_or(0, |(now, floor)| (now - floor).max(0).cast_unsigned());
        if holes.max(mooli_heap::releasable_bytes()) > 2 * limit {
            mooli_heap::release_free_pages();
            *floor = unexplained_bytes();
        } else if holes == 0 {
            *floor = now;
        }
    }
}
