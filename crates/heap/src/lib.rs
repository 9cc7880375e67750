//! The server's allocator.
//!
//! A key is one allocation of a few dozen bytes with no alignment, on which a general allocator's
//! size classes waste 10-25%. Compaction needs to know how full a page is.
//! So the binary installs [`Heap`]:
//!
//! | Module | Job |
//! |---|---|
//! | `class` | Rounds a layout to a size class, so that blocks need no header |
//! | `cache` | Each thread's free lists |
//! | `central` | Each class's spans, fullest first |
//! | `pool` | Empty spans, and their way from and back to the system |
//! | `span` | Span descriptors, found by address |
//! | `large` | Blocks above 16 KB, which the C library serves |
//!
//! Every function here is safe and harmless when another allocator is installed: sizes read zero
//! and nothing is worth moving.

#![allow(unsafe_code)]

mod cache;
mod central;
mod class;
mod large;
mod os;
mod pool;
mod span;
mod usage;

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

pub use cache::{flush_thread_cache, without_thread_cache};
use class::Class;
pub use os::{process_resident_bytes, system_bytes};
pub use usage::{peak_bytes, reset_peak};

/// The allocator. Its state is global, so all values of this type share one heap.
pub struct Heap;

// SAFETY: a class's blocks are disjoint, and as large and as aligned as any layout that maps to the
// class. A layout always maps to the same class, so a block returns to where it came from.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Class::of(layout) {
            Some(class) => cache::allocate(class),
            // SAFETY: the caller's contract is passed on.
            None => unsafe { large::allocate(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match Class::of(layout) {
            // SAFETY: the caller gives up a block allocated with this layout, hence of this class.
            Some(class) => unsafe { cache::free(class, block) },
            // SAFETY: the caller's contract is passed on.
            None => unsafe { large::free(block, layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(class) = Class::of(layout) else {
            // SAFETY: the caller's contract is passed on.
            return unsafe { large::allocate_zeroed(layout) };
        };
        let block = cache::allocate(class);
        if !block.is_null() {
            // SAFETY: the block is ours and holds at least `layout.size()` bytes.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller promises that `new_size` is valid at this alignment.
        let new_layout = unsafe { Layout::from_size_align_unchecked(new_size, layout.align()) };
        match (Class::of(layout), Class::of(new_layout)) {
            (Some(old), Some(new)) if old == new => block,
            // SAFETY: the caller's contract is passed on.
            (None, None) => unsafe { large::resize(block, layout, new_size) },
            // SAFETY: the two blocks are distinct and both hold the bytes copied; the caller gives
            // up the old one on success.
            _ => unsafe {
                let moved = self.alloc(new_layout);
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

/// Bytes in live allocations, each rounded up to its class.
///
/// The calling thread's share is exact. Another thread's may be off by what its cache can hold.
#[inline]
pub fn used_bytes() -> usize {
    usage::published_bytes().saturating_add(cache::unpublished_bytes()).max(0).cast_unsigned()
}

/// Bytes in pages that hold at least one live allocation.
pub fn active_bytes() -> usize {
    pool::active_bytes() + large::live_bytes()
}

/// [`active_bytes`], plus the empty pages that have not gone back to the system yet.
pub fn resident_bytes() -> usize {
    active_bytes() + pool::dirty_bytes()
}

/// About how much [`release_free_pages`] would give back.
pub fn releasable_bytes() -> usize {
    pool::dirty_bytes() + large::shrinkage_bytes()
}

/// Bytes of pages that a perfect compaction would empty.
pub fn compactable_bytes() -> usize {
    Class::all().map(central::compactable_bytes).sum()
}

/// The bytes that an allocation of this size really takes.
#[inline]
pub fn allocation_size(bytes: usize) -> usize {
    match Class::of_size(bytes) {
        Some(class) if bytes > 0 => class.block_bytes(),
        _ => bytes,
    }
}

/// Whether the allocation holding `value` sits in a sparse page, so that replacing it with a copy
/// made inside [`without_thread_cache`] helps to empty that page.
///
/// Any reference may be passed: the answer is `false` for memory that is not the heap's.
#[inline]
pub fn should_move<T: ?Sized>(value: &T) -> bool {
    size_of_val(value) > 0 && central::is_in_sparse_span(ptr::from_ref(value).addr())
}

/// Gives every empty page back to the system.
pub fn release_free_pages() {
    flush_thread_cache();
    central::release_ends(false);
    pool::release_all();
    large::trim();
}

/// Gives back as many empty pages as have gone unused since the previous call.
///
/// Called at intervals, this returns freed memory without making a workload that frees and
/// allocates in waves pay for page faults.
pub fn release_idle_pages() {
    central::release_ends(true);
    pool::release_idle();
    large::trim_if_worthwhile();
}
