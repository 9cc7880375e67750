//! Empty spans, and their way from and back to the system.
//!
//! Memory is mapped a chunk at a time rather than reserved up front, so the server runs under an
//! address-space limit. A chunk is cut into spans of one width, and is unmapped once all are empty.
//!
//! Chunks refuse huge pages. Those made no command measurably quicker, while faulting one in
//! stalled a command for up to 6 ms, and the kernel would fill released spans again.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::class::Class;
use crate::os;
use crate::span::{Span, SpanList, State, Width};

const CHUNK_BYTES: usize = 8 << 20;

static NARROW: Mutex<Pool> = Mutex::new(Pool::new(Width::Narrow));
static WIDE: Mutex<Pool> = Mutex::new(Pool::new(Width::Wide));

static ACTIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
static DIRTY_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn active_bytes() -> usize {
    ACTIVE_BYTES.load(Relaxed)
}

pub fn dirty_bytes() -> usize {
    DIRTY_BYTES.load(Relaxed)
}

/// An empty span for `class` and whether it is still resident, unless the system is out of memory.
pub fn take(class: Class) -> Option<(&'static Span, bool)> {
    lock(class.width()).take(class)
}

/// Takes back a span that has no live blocks.
pub fn put(span: &'static Span, width: Width) {
    lock(width).put(span);
}

pub fn release_all() {
    release(|pool| pool.dirty_spans);
}

pub fn release_idle() {
    release(|pool| pool.idle_spans);
}

fn release(quota: fn(&Pool) -> usize) {
    for width in [Width::Narrow, Width::Wide] {
        let mut left = quota(&lock(width));
        // The lock is taken afresh for each chunk, so allocations never wait for more than one.
        while left > 0 {
            let Some(released) = lock(width).release_chunk() else { break };
            left = left.saturating_sub(released);
        }
        let mut pool = lock(width);
        pool.idle_spans = pool.dirty_spans;
    }
}

fn lock(width: Width) -> MutexGuard<'static, Pool> {
    let pool = if width == Width::Narrow { &NARROW } else { &WIDE };
    pool.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Pool {
    width: Width,
    dirty: SpanList,
    clean: SpanList,
    dirty_spans: usize,
    /// The lowest that `dirty_spans` has been since the last release.
    idle_spans: usize,
}

impl Pool {
    const fn new(width: Width) -> Self {
        let (dirty, clean) = (SpanList::EMPTY, SpanList::EMPTY);
        Self { width, dirty, clean, dirty_spans: 0, idle_spans: 0 }
    }

    fn take(&mut self, class: Class) -> Option<(&'static Span, bool)> {
        let span = self.dirty.first().or(self.clean.first()).or_else(|| self.grow())?;
        let is_resident = span.state() == State::Dirty;
        self.unlist(span);
        span.reset(State::Serving(class));
        ACTIVE_BYTES.fetch_add(self.width.bytes(), Relaxed);
        Some((span, is_resident))
    }

    fn put(&mut self, span: &'static Span) {
        span.reset(State::Dirty);
        self.dirty.push(span);
        self.dirty_spans += 1;
        ACTIVE_BYTES.fetch_sub(self.width.bytes(), Relaxed);
        DIRTY_BYTES.fetch_add(self.width.bytes(), Relaxed);
    }

    fn unlist(&mut self, span: &Span) {
        if span.state() == State::Dirty {
            self.dirty.remove(span);
            self.dirty_spans -= 1;
            self.idle_spans = self.idle_spans.min(self.dirty_spans);
            DIRTY_BYTES.fetch_sub(self.width.bytes(), Relaxed);
        } else {
            self.clean.remove(span);
        }
    }

    /// Maps a chunk and returns its first span.
    fn grow(&mut self) -> Option<&'static Span> {
        let chunk = os::map_aligned(CHUNK_BYTES)?;
        if Span::prepare(chunk.addr()).is_none() {
            // SAFETY: nothing refers to the chunk yet.
            unsafe { os::unmap(chunk, CHUNK_BYTES) };
            return None;
        }
        os::refuse_huge_pages(chunk, CHUNK_BYTES);
        for (index, span) in self.spans(chunk).enumerate().rev() {
            span.set_base(chunk.wrapping_add(index * self.width.bytes()));
            span.reset(State::Clean);
            self.clean.push(span);
        }
        self.clean.first()
    }

    /// Releases the empty spans of one chunk, and tells how many of them were dirty.
    fn release_chunk(&mut self) -> Option<usize> {
        let chunk = chunk_of(self.dirty.first()?);
        let dirty_before = self.dirty_spans;
        if self.spans(chunk).any(|span| matches!(span.state(), State::Serving(_))) {
            self.punch_holes(chunk);
        } else {
            for span in self.spans(chunk) {
                self.unlist(span);
                span.reset(State::Foreign);
            }
            // SAFETY: the chunk has no live block, and its spans are in no list.
            unsafe { os::unmap(chunk, CHUNK_BYTES) };
        }
        Some(dirty_before - self.dirty_spans)
    }

    fn punch_holes(&mut self, chunk: *mut u8) {
        let is_hole = |span: &&Span| span.state() == State::Dirty;
        let mut spans = self.spans(chunk).peekable();
        while let Some(first) = spans.find(is_hole) {
            let mut run_bytes = 0;
            let mut next = Some(first);
            while let Some(span) = next {
                self.unlist(span);
                span.reset(State::Clean);
                self.clean.push(span);
                run_bytes += self.width.bytes();
                next = spans.next_if(is_hole);
            }
            // SAFETY: these adjacent spans are empty, and the pool's lock keeps them so.
            unsafe { os::release(first.base(), run_bytes) };
        }
    }

    fn spans(
        &self,
        chunk: *mut u8,
    ) -> impl DoubleEndedIterator<Item = &'static Span> + ExactSizeIterator + use<> {
        let (start, width) = (chunk.addr(), self.width);
        (start..start + CHUNK_BYTES).step_by(width.bytes()).map(move |at| Span::holding(at, width))
    }
}

fn chunk_of(span: &Span) -> *mut u8 {
    span.base().map_addr(|address| address & !(CHUNK_BYTES - 1))
}
