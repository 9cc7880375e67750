//! Each size class's partly filled spans, on shelves by how full they are.
//!
//! Blocks come from the fullest span. Sparse spans therefore drain by themselves under churn, and
//! a compactor empties them in one pass merely by copying whatever lives there.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::class::{self, Class};
use crate::pool;
use crate::span::{Span, SpanList, State, Width, link_block, next_block};

const SHELVES: usize = 32;

static CLASSES: [Central; class::COUNT] = [const {
    Central { shelves: Mutex::new([SpanList::EMPTY; SHELVES]), free_blocks: AtomicUsize::new(0) }
}; class::COUNT];

#[repr(align(64))]
struct Central {
    shelves: Mutex<[SpanList; SHELVES]>,
    /// Unused blocks in the class's spans. Written under the lock.
    free_blocks: AtomicUsize,
}

/// A class under its lock.
struct Locked {
    shelves: MutexGuard<'static, [SpanList; SHELVES]>,
    free_blocks: &'static AtomicUsize,
    capacity: usize,
    /// `SHELVES / capacity` in fixed point, which spares each block a division.
    shelves_per_block: u64,
}

impl Locked {
    fn new(class: Class) -> Self {
        let Central { shelves, free_blocks } = &CLASSES[class.index()];
        let capacity = class.blocks_per_span();
        let shelves_per_block = ((SHELVES as u64) << 32) / capacity as u64;
        let shelves = shelves.lock().unwrap_or_else(PoisonError::into_inner);
        Self { shelves, free_blocks, capacity, shelves_per_block }
    }

    /// Full and empty spans are on no shelf.
    fn shelf(&self, live: usize) -> Option<usize> {
        (live > 0 && live < self.capacity)
            .then(|| ((live as u64 * self.shelves_per_block) >> 32) as usize)
    }

    /// Records that `span` no longer has `live_before` blocks in use.
    #[inline]
    fn reshelve(&mut self, span: &'static Span, live_before: usize) {
        let unused = |live| if live == 0 { 0 } else { self.capacity - live };
        let free_blocks = self.free_blocks.load(Relaxed) + unused(span.live());
        self.free_blocks.store(free_blocks - unused(live_before), Relaxed);

        let (from, to) = (self.shelf(live_before), self.shelf(span.live()));
        if from != to {
            if let Some(from) = from {
                self.shelves[from].remove(span);
            }
            if let Some(to) = to {
                self.shelves[to].push(span);
            }
        }
    }
}

/// Takes up to `wanted` blocks as a null-terminated list, and tells how many there are. There are
/// none only if the system is out of memory.
pub fn take(class: Class, wanted: usize) -> (*mut u8, usize) {
    let mut central = Locked::new(class);
    let mut first = ptr::null_mut::<u8>();
    // The head counts as a block, so that the list grows at its tail and keeps address order.
    let mut tail = (&raw mut first).cast::<u8>();
    let mut taken = 0;
    while taken < wanted {
        let fullest = central.shelves.iter().rev().find_map(SpanList::first);
        let Some(span) = fullest.or_else(|| (taken == 0).then(|| pool::take(class))?) else {
            break;
        };
        let live_before = span.live();
        let count = (central.capacity - live_before).min(wanted - taken);
        for _ in 0..count {
            // SAFETY: the span serves this class, has room and is locked. `tail` is `first` or a
            // block that was just taken.
            unsafe {
                let block = span.take(class);
                link_block(tail, block);
                tail = block;
            }
        }
        taken += count;
        central.reshelve(span, live_before);
    }
    // SAFETY: as above.
    unsafe { link_block(tail, ptr::null_mut()) };
    (first, taken)
}

/// Returns up to `count` blocks from the front of a list to their spans, and gives back the rest.
///
/// # Safety
/// `list` is a null-terminated list of free blocks of `class`, which the caller gives up.
pub unsafe fn put(class: Class, mut list: *mut u8, count: usize) -> *mut u8 {
    let width = class.width();
    let mut central = Locked::new(class);
    for _ in 0..count {
        if list.is_null() {
            break;
        }
        let span = Span::holding(list.addr(), width);
        let live_before = span.live();
        // SAFETY: the block is linked and free, and its span is locked.
        unsafe {
            let block = list;
            list = next_block(block);
            span.put(block);
        }
        central.reshelve(span, live_before);
        if span.live() == 0 {
            pool::put(span, width);
        }
    }
    list
}

pub fn compactable_bytes(class: Class) -> usize {
    let free_blocks = CLASSES[class.index()].free_blocks.load(Relaxed);
    free_blocks / class.blocks_per_span() * class.width().bytes()
}

/// Whether `address` is in a span below the top shelf, in a class that has a span to spare.
pub fn is_in_sparse_span(address: usize) -> bool {
    [Width::Narrow, Width::Wide].into_iter().any(|width| {
        let Some(span) = Span::find(address, width) else { return false };
        let State::Serving(class) = span.state() else { return false };
        class.width() == width
            && span.live() * SHELVES < class.blocks_per_span() * (SHELVES - 1)
            && compactable_bytes(class) > 0
    })
}
