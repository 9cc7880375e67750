//! What a script may not exceed. docs/scripting.md lists these for users.

use std::time::Duration;

/// Levels of tables in a reply, in JSON and in MessagePack.
pub const MAX_NESTING: usize = 1000;

const MAX_MEMORY_BYTES: usize = 1 << 30;
const MIN_MEMORY_BYTES: usize = 16 << 20;

/// Scripts that EVAL has cached. Those from SCRIPT LOAD do not count.
pub const MAX_EVAL_SCRIPTS: usize = 500;

/// Compiling some expressions takes quadratic time, and SCRIPT KILL does not apply yet.
pub const COMPILE_TIME: Duration = Duration::from_secs(5);

/// For the top-level code of a library.
pub const LIBRARY_LOAD_TIME: Duration = Duration::from_millis(500);

/// The memory that one run may hold, under a `maxmemory` that is 0 for none.
pub fn memory_bytes(maxmemory: usize) -> usize {
    match maxmemory {
        0 => MAX_MEMORY_BYTES,
        _ => maxmemory.clamp(MIN_MEMORY_BYTES, MAX_MEMORY_BYTES),
    }
}
