//! Each size class's partly filled spans, on shelves by how full they are.
//!
//! Blocks come from the fullest span. Sparse spans therefore drain by themselves under churn, and
//! a compactor empties them in one pass merely by copying whatever lives there.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::class::{self, Class};
use crate::span::{Span, SpanList, State, Width, link_block, next_block};
use crate::{os, pool};

const SHELVES: usize = 32;
/// Once a class has this many spans, a new one is made resident in one call instead of a fault for
/// each page. What it has yet to use is then a small share of the class.
const POPULATE_AFTER_SPANS: usize = 64;
/// How many of a class's emptiest spans give back their free ends. Any more are for compaction.
const RELEASED_ENDS: usize = 3;

static CLASSES: [Central; class::COUNT] = [const {
    Central {
        shelves: Mutex::new(Shelves {
            spans: [SpanList::EMPTY; SHELVES],
            span_count: 0,
            activity: Activity::Released,
        }),
        free_blocks: AtomicUsize::new(0),
    }
}; class::COUNT];

#[repr(align(64))]
struct Central {
    shelves: Mutex<Shelves>,
    /// Unused blocks in the class's spans. Written under the lock.
    free_blocks: AtomicUsize,
}

struct Shelves {
    spans: [SpanList; SHELVES],
    /// How many spans the class has, full ones included.
    span_count: usize,
    activity: Activity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    /// Blocks have come or gone since the last review.
    Busy,
    Quiet,
    /// Quiet, and the spans' ends have gone back to the system.
    Released,
}

/// A class under its lock.
struct Locked {
    shelves: MutexGuard<'static, Shelves>,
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
        self.shelves.activity = Activity::Busy;
        let unused = |live| if live == 0 { 0 } else { self.capacity - live };
        let free_blocks = self.free_blocks.load(Relaxed) + unused(span.live());
        self.free_blocks.store(free_blocks - unused(live_before), Relaxed);

        let (from, to) = (self.shelf(live_before), self.shelf(span.live()));
        if from != to {
            if let Some(from) = from {
                self.shelves.spans[from].remove(span);
            }
            if let Some(to) = to {
                self.shelves.spans[to].push(span);
            }
        }
    }
}

/// Takes up to `wanted` blocks as a null-terminated list, and tells how many there are. There are
/// none only if the system is out of memory.
pub fn take(class: Class, wanted: usize) -> (*mut u8, usize) {
    let mut first = ptr::null_mut::<u8>();
    // The head counts as a block, so that the list grows at its tail and keeps address order.
    let mut tail = (&raw mut first).cast::<u8>();
    let mut append = |block| {
        // SAFETY: `tail` is `first` or a block that was just taken.
        unsafe { link_block(tail, block) };
        tail = block;
    };
    let (mut taken, mut fresh, mut fresh_count) = (0, ptr::null_mut(), 0);
    let mut to_populate = None;

    let mut central = Locked::new(class);
    while taken < wanted && fresh_count == 0 {
        let span = match central.shelves.spans.iter().rev().find_map(SpanList::first) {
            Some(fullest) => fullest,
            None if taken > 0 => break,
            None => {
                let Some((span, is_resident)) = pool::take(class) else { break };
                central.shelves.span_count += 1;
                let is_common = central.shelves.span_count > POPULATE_AFTER_SPANS;
                to_populate = (is_common && !is_resident).then(|| span.base());
                span
            }
        };
        let live_before = span.live();
        fresh_count = (central.capacity - live_before).min(wanted - taken);
        taken += fresh_count;
        // SAFETY: the span serves this class and is locked. With no freed blocks left, all its
        // room is at its end.
        unsafe {
            while fresh_count > 0
                && let Some(block) = span.take_freed()
            {
                append(block);
                fresh_count -= 1;
            }
            fresh = span.carve(class, fresh_count);
        }
        central.reshelve(span, live_before);
    }
    drop(central);

    // The first write to a page is slow, and other threads need not wait for it.
    if let Some(base) = to_populate {
        os::populate(base, class.width().bytes());
    }
    (0..fresh_count).for_each(|index| append(fresh.wrapping_add(index * class.block_bytes())));
    append(ptr::null_mut());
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
            central.shelves.span_count -= 1;
            pool::put(span, width);
        }
    }
    list
}

/// Gives back the free ends of the emptiest spans, of every class or of those that have gone quiet.
///
/// Growing values pass through many classes. A few lasting blocks at the start of a span would
/// otherwise keep all of it resident in each.
pub fn release_ends(only_quiet: bool) {
    for class in Class::all() {
        let mut central = Locked::new(class);
        let shelves = &mut *central.shelves;
        match shelves.activity {
            Activity::Released => {}
            Activity::Busy if only_quiet => shelves.activity = Activity::Quiet,
            Activity::Busy | Activity::Quiet => {
                for span in shelves.spans.iter().flat_map(SpanList::iter).take(RELEASED_ENDS) {
                    // SAFETY: the span is on the class's shelves, which are locked.
                    unsafe { span.release_end(class) };
                }
                shelves.activity = Activity::Released;
            }
        }
    }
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
