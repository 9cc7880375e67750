//! The system calls behind the heap.

use std::ptr;

/// The whole process's resident memory, where the kernel tells it.
pub fn process_resident_bytes() -> Option<usize> {
    let sizes = std::fs::read_to_string("/proc/self/statm").ok()?;
    let pages: usize = sizes.split(' ').nth(1)?.parse().ok()?;
    Some(pages * page_bytes())
}

/// The machine's physical memory.
pub fn system_bytes() -> Option<usize> {
    Some(system_constant(libc::_SC_PHYS_PAGES)? * page_bytes())
}

pub fn page_bytes() -> usize {
    // Every POSIX system knows this one, and an allocator may not unwind.
    system_constant(libc::_SC_PAGESIZE).unwrap_or_else(|| std::process::abort())
}

fn system_constant(name: libc::c_int) -> Option<usize> {
    // SAFETY: `sysconf` only reads, and answers -1 to a name that it does not know.
    unsafe { libc::sysconf(name) }.try_into().ok()
}

/// Maps zeroed memory. The kernel picks addresses below 2^48 unless asked for higher ones.
pub fn map(bytes: usize) -> Option<*mut u8> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: an anonymous mapping at an address of the kernel's choice disturbs nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start.cast())
}

/// Maps `bytes`, a power of two, at a multiple of `bytes`.
pub fn map_aligned(bytes: usize) -> Option<*mut u8> {
    let start = map(2 * bytes)?;
    // Mappings grow downwards, so the higher choice adjoins the previous chunk and merges with it.
    let before = bytes - start.addr() % bytes;
    let aligned = start.wrapping_add(before);
    // SAFETY: both ranges lie in the new mapping, outside the part that is kept.
    unsafe {
        unmap(start, before);
        if before < bytes {
            unmap(aligned.wrapping_add(bytes), bytes - before);
        }
    }
    Some(aligned)
}

/// Removes a mapping, or at least frees its pages if the kernel has no room to split it.
///
/// # Safety
/// The range came from [`map`] and is never used again.
pub unsafe fn unmap(start: *mut u8, bytes: usize) {
    // SAFETY: the caller gives up the range.
    unsafe {
        if libc::munmap(start.cast(), bytes) != 0 {
            release(start, bytes);
        }
    }
}

/// Frees the pages of a range that stays mapped.
///
/// # Safety
/// The range came from [`map`] and its contents are no longer needed.
pub unsafe fn release(start: *mut u8, bytes: usize) {
    // SAFETY: the caller gives up the contents.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_DONTNEED) };
}

/// Makes a range resident. Linux before 5.14 fails the call, and faults the pages in as usual.
#[cfg(target_os = "linux")]
pub fn populate(start: *mut u8, bytes: usize) {
    // SAFETY: this advice never changes the contents of memory.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_POPULATE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub fn populate(_start: *mut u8, _bytes: usize) {}

/// Forbids huge pages. A kernel without them fails the call, which is harmless.
#[cfg(target_os = "linux")]
pub fn refuse_huge_pages(start: *mut u8, bytes: usize) {
    // SAFETY: this advice never changes the contents of memory.
    unsafe { libc::madvise(start.cast(), bytes, libc::MADV_NOHUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
pub fn refuse_huge_pages(_start: *mut u8, _bytes: usize) {}

/// Makes the C library give its free pages back. Only glibc needs to be asked.
pub fn trim_malloc() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` is thread-safe and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Fixes glibc's thresholds, and gives it one arena: `malloc_trim` does not reach the free end of
/// any other, and blocks this large are taken too seldom for threads to contend.
pub fn bound_malloc_slack() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes the allocator's lock and changes only its policy.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
    }
}
