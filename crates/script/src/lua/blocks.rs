//! Lua's memory, with small blocks kept for reuse.
//!
//! The collector frees thousands of blocks at once and scripts then ask for as many, perhaps on
//! another thread. That overflows the global allocator's caches, so a state has free lists of its own.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr;

const ALIGNMENT: usize = 8;
const MAX_SMALL_BYTES: usize = 256;

pub struct Blocks {
    /// By size in words. A free block begins with the address of the next.
    lists: [Cell<*mut u8>; MAX_SMALL_BYTES / ALIGNMENT + 1],
    kept_bytes: Cell<usize>,
    max_kept_bytes: usize,
}

/// # Safety
/// `bytes` is well below `isize::MAX`.
#[inline]
unsafe fn layout(bytes: usize) -> Layout {
    // SAFETY: the caller's promise.
    unsafe { Layout::from_size_align_unchecked(bytes.next_multiple_of(ALIGNMENT), ALIGNMENT) }
}

fn or_abort(block: *mut u8, layout: Layout) -> *mut u8 {
    if block.is_null() { alloc::handle_alloc_error(layout) } else { block }
}

impl Blocks {
    pub fn new(max_kept_bytes: usize) -> Self {
        let lists = std::array::from_fn(|_| Cell::new(ptr::null_mut()));
        Self { lists, kept_bytes: Cell::new(0), max_kept_bytes }
    }

    /// As `lua_Alloc`, but it never fails.
    ///
    /// # Safety
    /// `block` is null with `old_bytes` 0, or came from here with that size and is not used again.
    /// `new_bytes` is well below `isize::MAX`.
    #[inline]
    pub unsafe fn resize(&self, block: *mut u8, old_bytes: usize, new_bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise. Two live blocks do not overlap.
        unsafe {
            let (old, new) = (layout(old_bytes), layout(new_bytes));
            if old_bytes.min(new_bytes) > MAX_SMALL_BYTES {
                return or_abort(alloc::realloc(block, old, new.size()), new);
            }
            let moved = if new_bytes > 0 { self.take(new) } else { ptr::null_mut() };
            if old_bytes > 0 {
                if new_bytes > 0 {
                    ptr::copy_nonoverlapping(block, moved, old_bytes.min(new_bytes));
                }
                self.keep(block, old);
            }
            moved
        }
    }

    /// # Safety
    /// The size is not zero.
    #[inline]
    unsafe fn take(&self, layout: Layout) -> *mut u8 {
        match self.lists.get(layout.size() / ALIGNMENT).filter(|list| !list.get().is_null()) {
            Some(list) => {
                self.kept_bytes.set(self.kept_bytes.get() - layout.size());
                // SAFETY: `keep` wrote the link.
                list.replace(unsafe { list.get().cast::<*mut u8>().read() })
            }
            // SAFETY: the caller's promise.
            None => or_abort(unsafe { alloc::alloc(layout) }, layout),
        }
    }

    /// # Safety
    /// `block` was allocated with `layout`, and is not used again.
    #[inline]
    unsafe fn keep(&self, block: *mut u8, layout: Layout) {
        let Some(list) = self.lists.get(layout.size() / ALIGNMENT) else {
            // SAFETY: the caller's promise.
            return unsafe { alloc::dealloc(block, layout) };
        };
        // SAFETY: the block is aligned, and at least a word long.
        unsafe { block.cast::<*mut u8>().write(list.replace(block)) };
        self.kept_bytes.set(self.kept_bytes.get() + layout.size());
        // Freeing only the newest would let sizes that are no longer wanted fill the allowance.
        if self.kept_bytes.get() > self.max_kept_bytes {
            self.free_all();
        }
    }

    #[cold]
    fn free_all(&self) {
        for (words, list) in self.lists.iter().enumerate() {
            while !list.get().is_null() {
                // SAFETY: the list holds a block of this size, which `take` hands over.
                unsafe {
                    let layout = layout(words * ALIGNMENT);
                    alloc::dealloc(self.take(layout), layout);
                }
            }
        }
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        self.free_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_contents_and_few_are_held_back() {
        let (blocks, mut random) = (Blocks::new(2000), fastrand::Rng::with_seed(3));
        let mut live = [(ptr::null_mut::<u8>(), 0); 50];
        for round in 0..20_000 + live.len() {
            let at = round % live.len();
            let (block, old_bytes) = live[at];
            let new_bytes = if round >= 20_000 || random.bool() { 0 } else { random.usize(1..400) };
            // SAFETY: each block is used within the size that it was last given.
            unsafe {
                let block = blocks.resize(block, old_bytes, new_bytes);
                assert_eq!(block.is_null(), new_bytes == 0);
                assert!((0..old_bytes.min(new_bytes)).all(|byte| *block.add(byte) == at as u8));
                block.write_bytes(at as u8, new_bytes);
                live[at] = (block, new_bytes);
            }
            assert!(blocks.kept_bytes.get() <= 2000);
        }
    }
}
