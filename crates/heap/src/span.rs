//! Span descriptors, and the map that finds one from an address.
//!
//! Descriptors live outside the spans, so an empty span can go back to the system whole, and any
//! address at all can be looked up. Their fields are atomics only so that they can be shared: each
//! is written under the lock of the class or pool that holds the span.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU16};

use crate::class::{Class, MIN_BYTES};
use crate::os;

const PAGE_BITS: u32 = 16;
const LEAF_BITS: u32 = 16;
const ROOT_BITS: u32 = 48 - LEAF_BITS - PAGE_BITS;

/// The descriptors of 4 GB of addresses. Only the parts in use become resident.
type Leaf = [Span; 1 << LEAF_BITS];

static ROOT: [AtomicPtr<Leaf>; 1 << ROOT_BITS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; 1 << ROOT_BITS];

/// The size of a span, which is also its alignment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Narrow,
    Wide,
}

impl Width {
    pub const fn bytes(self) -> usize {
        match self {
            Self::Narrow => 1 << PAGE_BITS,
            Self::Wide => 4 << PAGE_BITS,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// No span of ours starts here.
    Foreign,
    /// Empty and not resident: never used, or given back to the system.
    Clean,
    /// Empty and still resident.
    Dirty,
    Serving(Class),
}

/// All zeroes is a valid, foreign span.
pub struct Span {
    previous: AtomicPtr<Span>,
    next: AtomicPtr<Span>,
    base: AtomicPtr<u8>,
    /// The head of the list of freed blocks.
    freed: AtomicPtr<u8>,
    /// Blocks from this index on are free, and in no list.
    carved: AtomicU16,
    live: AtomicU16,
    state: AtomicU8,
}

impl Span {
    /// The descriptor of the span of this width that would hold `address`.
    #[inline]
    pub fn find(address: usize, width: Width) -> Option<&'static Self> {
        let page = (address & !(width.bytes() - 1)) >> PAGE_BITS;
        let leaf = ROOT.get(page >> LEAF_BITS)?.load(Acquire);
        // SAFETY: a leaf is zeroed before it is published and is never unmapped.
        Some(&unsafe { leaf.as_ref() }?[page % (1 << LEAF_BITS)])
    }

    /// The descriptor of a span that is known to be ours.
    #[inline]
    pub fn holding(address: usize, width: Width) -> &'static Self {
        // An allocator may not unwind.
        Self::find(address, width).unwrap_or_else(|| std::process::abort())
    }

    /// Makes room for the descriptors around `address`, if there is memory for them.
    pub fn prepare(address: usize) -> Option<()> {
        let slot = ROOT.get(address >> (PAGE_BITS + LEAF_BITS))?;
        if slot.load(Acquire).is_null() {
            let leaf = os::map(size_of::<Leaf>())?;
            os::refuse_huge_pages(leaf, size_of::<Leaf>());
            if slot.compare_exchange(ptr::null_mut(), leaf.cast(), AcqRel, Acquire).is_err() {
                // SAFETY: another thread's leaf won, so nothing refers to this one.
                unsafe { os::unmap(leaf, size_of::<Leaf>()) };
            }
        }
        Some(())
    }

    pub fn base(&self) -> *mut u8 {
        self.base.load(Relaxed)
    }

    pub fn set_base(&self, base: *mut u8) {
        self.base.store(base, Relaxed);
    }

    #[inline]
    pub fn live(&self) -> usize {
        self.live.load(Relaxed).into()
    }

    #[inline]
    pub fn state(&self) -> State {
        match self.state.load(Relaxed) {
            0 => State::Foreign,
            1 => State::Clean,
            2 => State::Dirty,
            code => Class::from_index(code - 3).map_or(State::Foreign, State::Serving),
        }
    }

    /// Gives a span with no live blocks a new role.
    pub fn reset(&self, state: State) {
        let code = match state {
            State::Foreign => 0,
            State::Clean => 1,
            State::Dirty => 2,
            State::Serving(class) => class.index() as u8 + 3,
        };
        self.state.store(code, Relaxed);
        self.freed.store(ptr::null_mut(), Relaxed);
        self.carved.store(0, Relaxed);
    }

    /// Hands out a block that was freed, if there is one.
    ///
    /// # Safety
    /// The caller holds the lock of the span's class.
    #[inline]
    pub unsafe fn take_freed(&self) -> Option<*mut u8> {
        let block = Some(self.freed.load(Relaxed)).filter(|block| !block.is_null())?;
        // SAFETY: `put` linked this block.
        self.freed.store(unsafe { next_block(block) }, Relaxed);
        self.live.store(self.live.load(Relaxed) + 1, Relaxed);
        Some(block)
    }

    /// Hands out `count` adjacent blocks from the free end of the span, without touching them.
    ///
    /// # Safety
    /// The span serves `class` and has that many such blocks, and the caller holds the class's lock.
    #[inline]
    pub unsafe fn carve(&self, class: Class, count: usize) -> *mut u8 {
        let carved = self.carved.load(Relaxed);
        self.carved.store(carved + count as u16, Relaxed);
        self.live.store(self.live.load(Relaxed) + count as u16, Relaxed);
        self.base().wrapping_add(usize::from(carved) * class.block_bytes())
    }

    /// Takes a block back.
    ///
    /// # Safety
    /// The block came from this span and is no longer used, and the caller holds the class's lock.
    #[inline]
    pub unsafe fn put(&self, block: *mut u8) {
        // SAFETY: the block is free.
        unsafe { link_block(block, self.freed.load(Relaxed)) };
        self.freed.store(block, Relaxed);
        self.live.store(self.live.load(Relaxed) - 1, Relaxed);
    }

    /// Gives the pages after the last live block back to the system.
    ///
    /// # Safety
    /// The span serves `class`, and the caller holds the class's lock.
    pub unsafe fn release_end(&self, class: Class) {
        let (base, block_bytes) = (self.base(), class.block_bytes());
        let mut is_free = [false; Width::Narrow.bytes() / MIN_BYTES];
        let mut block = self.freed.load(Relaxed);
        while !block.is_null() {
            is_free[(block.addr() - base.addr()) / block_bytes] = true;
            // SAFETY: `put` linked this block.
            block = unsafe { next_block(block) };
        }
        let carved = &is_free[..self.carved.load(Relaxed).into()];
        let kept = carved.iter().rposition(|free| !free).map_or(0, |last| last + 1);
        let mut freed = ptr::null_mut();
        for index in (0..kept).rev().filter(|&index| is_free[index]) {
            let block = base.wrapping_add(index * block_bytes);
            // SAFETY: the block was in the list of freed ones.
            unsafe { link_block(block, freed) };
            freed = block;
        }
        self.freed.store(freed, Relaxed);
        self.carved.store(kept as u16, Relaxed);

        let kept_bytes = (kept * block_bytes).next_multiple_of(os::page_bytes());
        if let Some(bytes @ 1..) = class.width().bytes().checked_sub(kept_bytes) {
            // SAFETY: no block in these pages is live or linked, and the lock keeps it so.
            unsafe { os::release(base.wrapping_add(kept_bytes), bytes) };
        }
    }
}

/// # Safety
/// `block` is free and was linked by [`link_block`].
#[inline]
pub unsafe fn next_block(block: *mut u8) -> *mut u8 {
    // SAFETY: the block starts with a pointer.
    unsafe { block.cast::<*mut u8>().read_unaligned() }
}

/// # Safety
/// `block` is a free block that the caller owns.
#[inline]
pub unsafe fn link_block(block: *mut u8, next: *mut u8) {
    // SAFETY: the smallest class has room for a pointer.
    unsafe { block.cast::<*mut u8>().write_unaligned(next) }
}

/// A doubly linked list of spans. A span is in at most one.
pub struct SpanList {
    first: Option<&'static Span>,
}

impl SpanList {
    pub const EMPTY: Self = Self { first: None };

    pub fn first(&self) -> Option<&'static Span> {
        self.first
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static Span> {
        std::iter::successors(self.first, |span| follow(&span.next))
    }

    pub fn push(&mut self, span: &'static Span) {
        set_link(&span.previous, None);
        set_link(&span.next, self.first);
        if let Some(first) = self.first.replace(span) {
            set_link(&first.previous, Some(span));
        }
    }

    pub fn remove(&mut self, span: &Span) {
        let (previous, next) = (follow(&span.previous), follow(&span.next));
        match previous {
            Some(previous) => set_link(&previous.next, next),
            None => self.first = next,
        }
        if let Some(next) = next {
            set_link(&next.previous, previous);
        }
    }
}

fn set_link(link: &AtomicPtr<Span>, to: Option<&'static Span>) {
    link.store(to.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
}

fn follow(link: &AtomicPtr<Span>) -> Option<&'static Span> {
    // SAFETY: links are null or were made from static references.
    unsafe { link.load(Relaxed).as_ref() }
}
