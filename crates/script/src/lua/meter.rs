//! Meters a script's memory and work, and stops it.
//!
//! Every instruction spends one unit of a budget. When that runs out we poll: check the memory
//! limit, then ask the host whether to go on. One instruction can cost a pass over the heap, so the
//! budget shrinks as the heap grows. A stopped script has no budget, which raises the stop again
//! at the instruction after any `pcall`.
//!
//! Lua 5.1 cannot collect garbage from inside its allocator. Passing the limit therefore only
//! brings the next poll forward, where a full collection tells live data from garbage.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, RandomState};
use std::ptr;

use mlua_sys as ffi;

use super::blocks::Blocks;
use super::{Companion, Fault, Lua, mooli_collect};

const MAX_BUDGET: usize = 10_000;
/// Roughly the most bytes that the instructions between two polls may scan.
const BYTES_PER_POLL: usize = 1 << 32;
/// Only blocks this large are ever refused. Lua allocates small ones where it could not recover.
const LARGE_BLOCK_BYTES: usize = 64 << 10;
/// About one cycle's garbage. None in a debug build, so that sanitizers see every block freed.
const KEPT_BLOCK_BYTES: usize = if cfg!(debug_assertions) { 0 } else { 256 << 10 };

/// Why a script was ended from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Memory,
    /// The host or the debugger said so, with this error.
    Ordered(&'static str),
}

/// The first two fields are `mooli_Shared` to C.
#[repr(C)]
pub(super) struct Meter {
    budget: Cell<c_int>,
    hash_secrets: [u64; 2],
    /// Set while Lua's own code runs, when no Rust frame lies above the nearest protected call.
    pub(super) may_unwind: Cell<bool>,
    pub(super) single_step: Cell<bool>,
    used_bytes: Cell<usize>,
    /// What live data may reach.
    limit_bytes: Cell<usize>,
    /// What live data and garbage may reach before a full collection.
    collect_at_bytes: Cell<usize>,
    /// What they may never reach.
    refuse_at_bytes: Cell<usize>,
    stop: Cell<Option<Stop>>,
    blocks: Blocks,
}

impl Meter {
    pub(super) fn new() -> Self {
        Self {
            budget: Cell::new(0),
            hash_secrets: [0, 1].map(|part| RandomState::new().hash_one(part)),
            may_unwind: Cell::new(false),
            single_step: Cell::new(false),
            used_bytes: Cell::new(0),
            limit_bytes: Cell::new(usize::MAX),
            collect_at_bytes: Cell::new(usize::MAX),
            refuse_at_bytes: Cell::new(usize::MAX),
            stop: Cell::new(None),
            blocks: Blocks::new(KEPT_BLOCK_BYTES),
        }
    }

    fn refill(&self) {
        let budget = BYTES_PER_POLL >> self.used_bytes.get().ilog2();
        self.budget.set(if self.single_step.get() { 0 } else { budget.min(MAX_BUDGET) as c_int });
    }

    #[cold]
    fn admits_unusual(&self, block_bytes: usize, total_bytes: usize) -> bool {
        self.budget.set(0);
        let refused = self.may_unwind.get()
            && block_bytes >= LARGE_BLOCK_BYTES
            && total_bytes > self.refuse_at_bytes.get();
        if refused && self.stop.get().is_none() {
            self.stop.set(Some(Stop::Memory));
        }
        !refused
    }
}

pub(super) unsafe extern "C" fn allocate(
    companion: *mut c_void,
    block: *mut c_void,
    old_bytes: usize,
    new_bytes: usize,
) -> *mut c_void {
    // SAFETY: `State::new` passed the companion, which outlives the state.
    let meter = unsafe { &(*companion.cast::<Companion>()).meter };
    let total_bytes = (meter.used_bytes.get() - old_bytes).saturating_add(new_bytes);
    let unusual = new_bytes >= LARGE_BLOCK_BYTES || total_bytes > meter.collect_at_bytes.get();
    if unusual && new_bytes > old_bytes && !meter.admits_unusual(new_bytes, total_bytes) {
        return ptr::null_mut();
    }
    meter.used_bytes.set(total_bytes);
    // SAFETY: Lua passes the size that the block has. The new one is that of a Rust slice plus a
    // header, or below the limit.
    unsafe { meter.blocks.resize(block.cast(), old_bytes, new_bytes).cast() }
}

/// Called by Lua's own code when the budget is spent. Non-zero tells it to unwind.
#[unsafe(no_mangle)]
unsafe extern "C" fn mooli_poll(raw: *mut ffi::lua_State) -> c_int {
    // SAFETY: all Lua code runs in a `State`.
    let lua = unsafe { Lua::from_raw(raw) };
    let meter = &lua.companion.meter;
    let may_unwind = meter.may_unwind.replace(false);
    let stopped = may_unwind && lua.poll().is_err();
    meter.may_unwind.set(may_unwind);
    stopped.into()
}

impl Lua<'_> {
    pub fn used_bytes(self) -> usize {
        self.companion.meter.used_bytes.get()
    }

    /// Starts metering afresh: live data may grow by `allowance_bytes` from now on.
    #[inline]
    pub fn start_meter(self, allowance_bytes: usize) {
        let meter = &self.companion.meter;
        let limit_bytes = meter.used_bytes.get() + allowance_bytes;
        meter.limit_bytes.set(limit_bytes);
        meter.collect_at_bytes.set(limit_bytes + allowance_bytes / 4);
        meter.refuse_at_bytes.set(limit_bytes + allowance_bytes);
        meter.stop.set(None);
        meter.refill();
    }

    pub fn stopped(self) -> Option<Stop> {
        self.companion.meter.stop.get()
    }

    /// Ends the running script, whatever it tries to catch.
    #[cold]
    pub fn stop(self, reason: Stop) -> Fault {
        let meter = &self.companion.meter;
        meter.budget.set(0);
        if meter.stop.get().is_none() {
            meter.stop.set(Some(reason));
            self.session().note_failure_site(self);
        }
        Fault::Stopped
    }

    /// Accounts for native work worth `instructions`.
    #[inline]
    pub fn spend(self, instructions: c_int) -> Result<(), Fault> {
        let budget = &self.companion.meter.budget;
        budget.set(budget.get() - instructions);
        if budget.get() > 0 { Ok(()) } else { self.poll() }
    }

    /// Checks that the script may hold `bytes` more, in Lua's heap or in a buffer of ours.
    #[inline]
    pub fn afford(self, bytes: usize) -> Result<(), Fault> {
        let meter = &self.companion.meter;
        if meter.used_bytes.get().saturating_add(bytes) <= meter.collect_at_bytes.get() {
            return Ok(());
        }
        self.collect();
        match meter.used_bytes.get().saturating_add(bytes) <= meter.limit_bytes.get() {
            true => Ok(()),
            false => Err(self.stop(Stop::Memory)),
        }
    }

    #[cold]
    fn poll(self) -> Result<(), Fault> {
        if let Some(reason) = self.stopped() {
            return Err(self.stop(reason));
        }
        self.afford(0)?;
        if let Err(message) = self.with_host(|host| host.poll()) {
            return Err(self.stop(Stop::Ordered(message)));
        }
        self.companion.meter.refill();
        Ok(())
    }

    /// Takes so long that it also brings the next poll forward.
    #[cold]
    pub fn collect(self) {
        self.companion.meter.budget.set(0);
        // SAFETY: scripts cannot make finalizers, so a collection runs no code and cannot fail.
        unsafe { mooli_collect(self.raw) }
    }

    /// Whether live data exceeds `bytes`. This is rarely asked of the collector, so a quarter more
    /// can go unnoticed.
    #[inline]
    pub fn holds_more_than(self, bytes: usize) -> bool {
        self.used_bytes() > bytes + bytes / 4 && {
            self.collect();
            self.used_bytes() > bytes
        }
    }

    /// Does collection work worth `kibibytes` of allocation; true if that finished a cycle.
    pub fn collect_step(self, kibibytes: c_int) -> bool {
        self.companion.meter.budget.set(0);
        // SAFETY: as for `collect`.
        unsafe { ffi::lua_gc(self.raw, ffi::LUA_GCSTEP, kibibytes) != 0 }
    }
}
