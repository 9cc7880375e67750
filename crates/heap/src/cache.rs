//! Each thread's free lists, which serve most allocations with no lock and no atomic.
//!
//! A list holds at most two batches, so a thread that only frees what others allocate keeps little.
//! The thread also tallies its own use of memory, and publishes the tally whenever it has to go to
//! the central lists anyway.

use std::cell::Cell;
use std::ptr;

use crate::class::Class;
use crate::span::{link_block, next_block};
use crate::{central, usage};

thread_local! {
    // Having no destructor, this needs no check on access and outlives every other thread-local.
    static CACHE: Cache = const { Cache::new() };
    static FLUSH_AT_EXIT: Restore = const { Restore(Mode::Direct) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The thread has yet to arrange for its cache to be flushed at exit.
    Unregistered,
    Caching,
    /// The lists stay empty and closed: the thread is compacting or exiting.
    Direct,
}

struct List {
    first: Cell<*mut u8>,
    /// How many more blocks the list accepts.
    room: Cell<usize>,
}

struct Cache {
    unpublished_bytes: Cell<isize>,
    /// All that has been allocated with the cache off.
    direct_bytes: Cell<usize>,
    mode: Cell<Mode>,
    /// Indexed by any `u8`, which spares the fast path a bounds check.
    lists: [List; 256],
}

#[inline]
pub fn allocate(class: Class) -> *mut u8 {
    CACHE.with(|cache| {
        let list = &cache.lists[class.index()];
        let block = list.first.get();
        if block.is_null() {
            return cache.refill(class);
        }
        // SAFETY: blocks in a list are free and linked.
        list.first.set(unsafe { next_block(block) });
        list.room.set(list.room.get() + 1);
        cache.tally(class.block_bytes().cast_signed());
        block
    })
}

/// # Safety
/// `block` came from [`allocate`] with the same class, and is no longer used.
#[inline]
pub unsafe fn free(class: Class, block: *mut u8) {
    CACHE.with(|cache| {
        let list = &cache.lists[class.index()];
        // SAFETY: the caller gives up the block.
        unsafe { link_block(block, list.first.replace(block)) };
        cache.tally(-class.block_bytes().cast_signed());
        match list.room.get().checked_sub(1) {
            Some(room) => list.room.set(room),
            None => cache.spill(class),
        }
    });
}

#[inline]
pub fn unpublished_bytes() -> isize {
    CACHE.with(|cache| cache.unpublished_bytes.get())
}

/// Returns the blocks that this thread has cached, so that they keep no page alive.
pub fn flush_thread_cache() {
    CACHE.with(Cache::flush);
}

/// Runs `work` with this thread's cache off: each allocation goes to the fullest page, and each
/// freed block straight back to its own. A compactor would otherwise be handed the very blocks that
/// it has just vacated. Returns how many bytes `work` allocated from size classes.
pub fn without_thread_cache(work: impl FnOnce()) -> usize {
    let _restore = CACHE.with(|cache| {
        cache.flush();
        Restore(cache.mode.replace(Mode::Direct))
    });
    let direct_bytes = || CACHE.with(|cache| cache.direct_bytes.get());
    let before = direct_bytes();
    work();
    direct_bytes() - before
}

/// Flushes the cache and sets its mode when dropped.
struct Restore(Mode);

impl Drop for Restore {
    fn drop(&mut self) {
        CACHE.with(|cache| {
            cache.mode.set(self.0);
            cache.flush();
        });
    }
}

impl Cache {
    const fn new() -> Self {
        Self {
            unpublished_bytes: Cell::new(0),
            direct_bytes: Cell::new(0),
            mode: Cell::new(Mode::Unregistered),
            lists: [const { List { first: Cell::new(ptr::null_mut()), room: Cell::new(0) } }; 256],
        }
    }

    #[inline]
    fn tally(&self, bytes: isize) {
        self.unpublished_bytes.set(self.unpublished_bytes.get() + bytes);
    }

    fn publish(&self) {
        usage::publish(self.unpublished_bytes.take());
    }

    fn is_caching(&self) -> bool {
        if self.mode.get() == Mode::Unregistered {
            // Registering a destructor may itself allocate.
            self.mode.set(Mode::Direct);
            if FLUSH_AT_EXIT.try_with(|_| ()).is_ok() {
                self.mode.set(Mode::Caching);
            }
        }
        self.mode.get() == Mode::Caching
    }

    /// Allocates a block when the class's list is empty.
    #[cold]
    fn refill(&self, class: Class) -> *mut u8 {
        let caching = self.is_caching();
        let (block, taken) = central::take(class, if caching { class.batch() } else { 1 });
        if taken == 0 {
            return ptr::null_mut();
        }
        if caching {
            let list = &self.lists[class.index()];
            // SAFETY: the blocks taken are free and linked.
            list.first.set(unsafe { next_block(block) });
            list.room.set(2 * class.batch() - (taken - 1));
        } else {
            self.direct_bytes.set(self.direct_bytes.get() + class.block_bytes());
        }
        self.tally(class.block_bytes().cast_signed());
        self.publish();
        block
    }

    /// Shortens a list that has been given a block it had no room for.
    #[cold]
    fn spill(&self, class: Class) {
        let list = &self.lists[class.index()];
        let overfull = list.first.replace(ptr::null_mut());
        // SAFETY: blocks in a list are free, linked and of its class.
        let rest = unsafe { central::put(class, overfull, class.batch() + 1) };
        if self.is_caching() {
            list.first.set(rest);
            list.room.set(class.batch());
        }
        self.publish();
    }

    fn flush(&self) {
        for (class, list) in Class::all().zip(&self.lists) {
            list.room.set(0);
            let blocks = list.first.replace(ptr::null_mut());
            if !blocks.is_null() {
                // SAFETY: blocks in a list are free, linked and of its class.
                unsafe { central::put(class, blocks, usize::MAX) };
            }
        }
        self.publish();
    }
}
