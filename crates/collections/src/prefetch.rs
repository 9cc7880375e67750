//! Cache hints. A pipeline's lookups miss the cache independently, so asking for all
//! their lines first makes the misses overlap.

/// The most members that a set or sorted set is asked to sift in one call.
pub const SIFTED_AT_ONCE: usize = 32;

/// How far to follow a lookup. Each stage reads only what the one before it asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Ask for the table slot.
    Slot,
    /// Read the slot, and ask for the element it points at.
    Element,
    /// Read the element, and ask for whatever lies behind it.
    Beyond,
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
#[allow(unsafe_code, unused_unsafe)]
pub fn prefetch<T: ?Sized>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and changes nothing that a program can observe.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        let address = address.cast::<u8>();
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}

/// Asks for the one or two lines that hold the 64 bytes at `address`.
#[inline(always)]
pub fn prefetch_64_bytes(address: *const u8) {
    prefetch(address);
    prefetch(address.wrapping_add(63));
}

/// Asks for every line that holds one of the `len` bytes at `start`.
#[inline]
pub(crate) fn prefetch_bytes(start: *const u8, len: usize) {
    const LINE_BYTES: usize = 64;
    let end = start.wrapping_add(len);
    let mut line = start.map_addr(|address| address & !(LINE_BYTES - 1));
    while line < end {
        prefetch(line);
        line = line.wrapping_add(LINE_BYTES);
    }
}

/// Like [`prefetch`], but also takes the line away from other processors.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch_for_writing<T: ?Sized>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `prefetch`. The x86-64 processors that lack the instruction ignore it.
    unsafe {
        let address = address.cast::<u8>();
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(address);
}
