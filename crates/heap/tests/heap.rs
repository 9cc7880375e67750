//! The heap as a program sees it.
//!
//! The harness keeps the system allocator and the tests take turns, so the counters are exact.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{slice, thread};

use fastrand::Rng;
use mooli_heap::{self as heap, Heap};

const MB: usize = 1 << 20;

/// An allocation filled with one byte, which is checked whenever it is resized or freed.
struct Block {
    start: *mut u8,
    layout: Layout,
    fill: u8,
}

// SAFETY: a block owns its memory.
unsafe impl Send for Block {}

impl Block {
    fn new(size: usize, align: usize, fill: u8) -> Self {
        let layout = Layout::from_size_align(size, align).unwrap();
        // SAFETY: no test asks for an empty block.
        let start =
            unsafe { if fill == 0 { Heap.alloc_zeroed(layout) } else { Heap.alloc(layout) } };
        assert!(!start.is_null() && start.addr().is_multiple_of(align) && start.addr() < 1 << 48);
        if fill != 0 {
            // SAFETY: the block holds `size` bytes.
            unsafe { start.write_bytes(fill, size) };
        }
        Self { start, layout, fill }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the block is live and initialised.
        unsafe { slice::from_raw_parts(self.start, self.layout.size()) }
    }

    fn resize(&mut self, size: usize) {
        let kept = size.min(self.layout.size());
        // SAFETY: the block has this layout, and holds `size` bytes afterwards.
        unsafe {
            self.start = Heap.realloc(self.start, self.layout, size);
            self.start.add(kept).write_bytes(self.fill, size - kept);
        }
        self.layout = Layout::from_size_align(size, self.layout.align()).unwrap();
        assert!(self.start.addr().is_multiple_of(self.layout.align()));
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let bytes = self.bytes();
        assert!(bytes[0] == self.fill && bytes[1..] == bytes[..bytes.len() - 1], "overwritten");
        // SAFETY: the block has this layout and is not used again.
        unsafe { Heap.dealloc(self.start, self.layout) };
    }
}

/// Sole use of the heap, which must be left empty.
struct Turn(#[expect(dead_code, reason = "held for its lock")] MutexGuard<'static, ()>);

impl Turn {
    fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self(TURN.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        heap::release_free_pages();
        if !thread::panicking() {
            assert_eq!((heap::used_bytes(), heap::resident_bytes()), (0, 0));
            assert_eq!(heap::compactable_bytes(), 0);
        }
    }
}

fn process_resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("Anonymous:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

fn any_size(rng: &mut Rng) -> usize {
    let bits = rng.u32(3..=16);
    rng.usize(1..=1 << bits)
}

fn churn(seed: u64, shared: &Mutex<Vec<Block>>) {
    let mut rng = Rng::with_seed(seed);
    let mut blocks = Vec::new();
    for step in 0..40_000 {
        let growing = step / 5000 % 2 == 0;
        if blocks.is_empty() || rng.u8(..10) < if growing { 7 } else { 2 } {
            let align = if rng.bool() { 1 } else { 1 << rng.u32(..=15) };
            blocks.push(Block::new(any_size(&mut rng), align, rng.u8(..8)));
            continue;
        }
        let mut block = blocks.swap_remove(rng.usize(..blocks.len()));
        match rng.u16(..1000) {
            0 => heap::release_free_pages(),
            1..10 => _ = heap::without_thread_cache(|| block.resize(any_size(&mut rng))),
            10..200 => {
                block.resize(any_size(&mut rng));
                blocks.push(block);
            }
            200..400 => shared.lock().unwrap().push(block),
            400..600 => blocks.extend(shared.lock().unwrap().pop()),
            _ => {}
        }
    }
}

#[test]
fn threads_that_trade_blocks_keep_contents_and_leak_nothing() {
    let _turn = Turn::take();
    let shared = &Mutex::new(Vec::new());
    thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|seed| scope.spawn(move || churn(seed, shared))).collect();
        // Unlike the end of the scope, joining waits for thread-local destructors.
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn usage_is_the_sum_of_allocation_sizes() {
    let _turn = Turn::take();
    heap::reset_peak();
    let mut rng = Rng::with_seed(1);
    let mut blocks = Vec::new();
    let mut expected = 0;
    for _ in 0..2000 {
        let size = any_size(&mut rng);
        blocks.push(Block::new(size, 1, 1));
        expected += heap::allocation_size(size);
        assert_eq!(heap::used_bytes(), expected);
    }
    heap::flush_thread_cache();
    drop(blocks);
    assert_eq!((heap::used_bytes(), heap::peak_bytes()), (0, expected));
}

#[test]
fn resizing_within_a_class_stays_in_place() {
    let _turn = Turn::take();
    let mut block = Block::new(1025, 1, 1);
    let start = block.start;
    block.resize(heap::allocation_size(1025));
    assert_eq!(block.start, start);
}

#[test]
fn one_pass_of_moves_gives_sparse_pages_back() {
    let _turn = Turn::take();
    let mut rng = Rng::with_seed(2);
    let sizes = [30, 200, 1000, 9000].into_iter();
    let sizes = sizes.flat_map(|size| std::iter::repeat_n(size, 12 * MB / size.max(100)));
    let mut blocks: Vec<_> = sizes.map(|size| Block::new(size, 1, 7)).collect();
    assert!(!blocks.iter().any(|block| heap::should_move(block.bytes())));

    rng.shuffle(&mut blocks);
    blocks.truncate(blocks.len() / 10);
    assert!(heap::compactable_bytes() > 30 * MB);
    let resident_before = process_resident_bytes();
    heap::without_thread_cache(|| {
        for block in blocks.iter_mut().filter(|block| heap::should_move(block.bytes())) {
            *block = Block::new(block.layout.size(), 1, 7);
        }
    });
    heap::release_free_pages();
    assert!(heap::resident_bytes() < heap::used_bytes() * 115 / 100);
    assert!(process_resident_bytes() < resident_before - 30 * MB);
}

#[test]
fn only_pages_that_stay_unused_are_idle() {
    let _turn = Turn::take();
    let wave = || drop((0..4000).map(|_| Block::new(1000, 1, 1)).collect::<Vec<_>>());
    for _ in 0..3 {
        wave();
        heap::flush_thread_cache();
        heap::release_idle_pages();
        assert!(heap::resident_bytes() > 3 * MB);
    }
    heap::release_idle_pages();
    assert_eq!(heap::resident_bytes(), 0);
}

#[test]
fn a_lasting_block_does_not_keep_its_whole_span_resident() {
    let _turn = Turn::take();
    let sizes = || (512..4096).step_by(256).chain((5000..16_000).step_by(1000));
    let lasting: Vec<_> = sizes().map(|size| Block::new(size, 1, 1)).collect();
    let wave = |size| (0..(256 << 10) / size).map(move |_| Block::new(size, 1, 2));
    drop(sizes().flat_map(wave).collect::<Vec<_>>());
    heap::flush_thread_cache();
    let resident = |block: &Block| {
        let mut pages = [0_u8; 64];
        let span = block.start.map_addr(|address| address & !0xFFFF);
        // SAFETY: the span is mapped, and `pages` has a byte for each of its first 64 KB's pages.
        assert_eq!(unsafe { libc::mincore(span.cast(), 64 << 10, pages.as_mut_ptr()) }, 0);
        pages.iter().filter(|&&page| page & 1 == 1).count()
    };
    let before: usize = lasting.iter().map(resident).sum();
    (0..2).for_each(|_| heap::release_idle_pages());
    assert!(lasting.iter().map(resident).sum::<usize>() < before / 4);
    drop(sizes().flat_map(wave).collect::<Vec<_>>());
}

#[test]
fn large_blocks_go_back_to_the_system() {
    let _turn = Turn::take();
    let mut blocks: Vec<_> = (0..400).map(|_| Block::new(100_000, 1, 1)).collect();
    let resident_before = process_resident_bytes();
    let mut index = 0;
    blocks.retain(|_| {
        index += 1;
        index % 10 == 0
    });
    (0..2).for_each(|_| heap::release_idle_pages());
    assert!(process_resident_bytes() < resident_before - 30 * MB);
}

#[test]
fn large_blocks_that_are_soon_needed_again_stay() {
    let _turn = Turn::take();
    for _ in 0..3 {
        drop((0..20).map(|_| Block::new(MB, 1, 1)).collect::<Vec<_>>());
        heap::release_idle_pages();
        assert_eq!(heap::releasable_bytes(), 20 * MB);
    }
    heap::release_idle_pages();
    assert_eq!(heap::releasable_bytes(), 0);
}

#[test]
fn foreign_memory_is_never_worth_moving() {
    assert!(!heap::should_move(&1_u64));
    assert!(!heap::should_move("static"));
    assert!(!heap::should_move(&*Box::new([0_u8; 100])));
    assert!(!heap::should_move::<[u8]>(&[]));
}
