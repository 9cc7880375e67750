//! Blocks too large for a size class.
//!
//! The C library serves them: its header is negligible at this size, it fits them exactly, and it
//! can grow the largest without copying. We only count them, and ask it to return freed pages.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{os, usage};

const MIN_TRIM_BYTES: usize = 1 << 20;
/// How many reviews churn may put off a trim for.
const MAX_PUT_OFF: usize = 20;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The highest that `LIVE_BYTES` has been since the last review, and between the last trim and that.
static RECENT_HIGH_BYTES: AtomicUsize = AtomicUsize::new(0);
static EARLIER_HIGH_BYTES: AtomicUsize = AtomicUsize::new(0);
static REVIEWS_SINCE_TRIM: AtomicUsize = AtomicUsize::new(0);
static FREED_SINCE_TRIM_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn live_bytes() -> usize {
    LIVE_BYTES.load(Relaxed)
}

/// What the C library may be holding on to, at the least.
pub fn shrinkage_bytes() -> usize {
    RECENT_HIGH_BYTES
        .load(Relaxed)
        .max(EARLIER_HIGH_BYTES.load(Relaxed))
        .saturating_sub(live_bytes())
}

/// # Safety
/// As for [`GlobalAlloc::alloc`].
#[inline(never)]
pub unsafe fn allocate(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's contract is passed on.
    count_allocation(unsafe { System.alloc(layout) }, layout.size())
}

/// # Safety
/// As for [`GlobalAlloc::alloc_zeroed`].
pub unsafe fn allocate_zeroed(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's contract is passed on.
    count_allocation(unsafe { System.alloc_zeroed(layout) }, layout.size())
}

/// # Safety
/// As for [`GlobalAlloc::dealloc`].
#[inline(never)]
pub unsafe fn free(block: *mut u8, layout: Layout) {
    // SAFETY: the caller's contract is passed on.
    unsafe { System.dealloc(block, layout) };
    count_free(layout.size());
}

/// # Safety
/// As for [`GlobalAlloc::realloc`].
#[inline(never)]
pub unsafe fn resize(block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
    // SAFETY: the caller's contract is passed on.
    let resized = unsafe { System.realloc(block, layout, new_size) };
    if !resized.is_null() {
        count_free(layout.size());
    }
    count_allocation(resized, new_size)
}

fn count_allocation(block: *mut u8, bytes: usize) -> *mut u8 {
    static TUNE: Once = Once::new();
    TUNE.call_once(os::bound_malloc_slack);
    if !block.is_null() {
        LIVE_BYTES.fetch_add(bytes, Relaxed);
        usage::publish(bytes.cast_signed());
    }
    block
}

fn count_free(bytes: usize) {
    RECENT_HIGH_BYTES.fetch_max(LIVE_BYTES.fetch_sub(bytes, Relaxed), Relaxed);
    FREED_SINCE_TRIM_BYTES.fetch_add(bytes, Relaxed);
    usage::publish(-bytes.cast_signed());
}

pub fn trim() {
    if FREED_SINCE_TRIM_BYTES.swap(0, Relaxed) > 0 {
        for counter in [&RECENT_HIGH_BYTES, &EARLIER_HIGH_BYTES, &REVIEWS_SINCE_TRIM] {
            counter.store(0, Relaxed);
        }
        os::trim_malloc();
    }
}

/// Called at intervals. A trim visits every free block, so it waits until a fair share of the
/// memory has been freed. While as much is soon allocated again, the pages would only be faulted
/// back in, so it then waits longer.
pub fn trim_if_worthwhile() {
    let fair_share = (live_bytes() / 16).max(MIN_TRIM_BYTES);
    let recent = RECENT_HIGH_BYTES.swap(0, Relaxed).max(live_bytes());
    let unused = EARLIER_HIGH_BYTES.fetch_max(recent, Relaxed).saturating_sub(recent);
    if FREED_SINCE_TRIM_BYTES.load(Relaxed) >= fair_share
        && (unused >= fair_share || REVIEWS_SINCE_TRIM.fetch_add(1, Relaxed) >= MAX_PUT_OFF)
    {
        trim();
    }
}
