//! The boundary with PUC Lua 5.1, and the crate's only `unsafe` code.
//!
//! Lua reports errors with `longjmp`, which must not cross a Rust frame that owns anything. mlua's
//! safe API pays for a protected call around most operations. We instead see to it that no
//! operation fails while Rust runs: the allocator refuses only Lua's own code, tables are accessed
//! raw, and a native function returns its [`Fault`], which is raised once the function has returned.
//!
//! Callers keep the C API's stack discipline, which debug builds assert: indices are valid, table
//! operations get tables, room is [reserved](Lua::reserve) beyond 20 slots, and a string's bytes are
//! used only while the string is on the stack.

#![allow(unsafe_code)]

mod blocks;
mod frames;
mod meter;
mod native;
pub mod number;
mod slots;
mod stack;

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr::{self, NonNull};

use mlua_sys as ffi;

pub use self::frames::Frame;
use self::meter::Meter;
pub use self::meter::Stop;
pub use self::native::{Fault, Outcome};
pub use self::stack::{GLOBALS, Index, Value};
use crate::host::Host;
use crate::session::Session;

// Our additions to the C API, in build/lua.c.
unsafe extern "C" {
    fn mooli_halt(raw: *mut ffi::lua_State) -> !;
    fn mooli_set_frozen(raw: *mut ffi::lua_State, index: c_int, frozen: c_int);
    fn mooli_push_global_array(raw: *mut ffi::lua_State, index: c_int, length: c_int);
    fn mooli_has_fields(raw: *mut ffi::lua_State, index: c_int) -> c_int;
    fn mooli_collect(raw: *mut ffi::lua_State);
}

/// What Rust keeps beside a Lua state. It is the allocator's user data, so C finds the meter first.
#[repr(C)]
struct Companion {
    meter: Meter,
    host: Cell<Option<NonNull<dyn Host>>>,
    session: Session,
}

/// An owned Lua state, with no library open.
pub struct State {
    raw: *mut ffi::lua_State,
    companion: NonNull<Companion>,
}

// SAFETY: a Lua state has no tie to a thread, the session is `Send`, and the host is set only
// during `State::enter`, which borrows the state.
unsafe impl Send for State where Session: Send {}

impl State {
    pub fn new(session: Session) -> Self {
        let companion = Companion { meter: Meter::new(), host: Cell::new(None), session };
        let companion = NonNull::from(Box::leak(Box::new(companion)));
        // SAFETY: the companion outlives the state, and the allocator never fails outside Lua code.
        let raw = unsafe { ffi::lua_newstate(meter::allocate, companion.as_ptr().cast()) };
        Self { raw, companion }
    }

    pub fn lua(&self) -> Lua<'_> {
        // SAFETY: the companion lives as long as `self` and is only ever shared.
        Lua { raw: self.raw, companion: unsafe { self.companion.as_ref() } }
    }

    /// Runs `work` with `host` answering the calls and polls of Lua code.
    #[inline]
    pub fn enter<T>(&mut self, host: &mut dyn Host, work: impl FnOnce(Lua<'_>) -> T) -> T {
        let lua = self.lua();
        // SAFETY: only the lifetime changes, and the pointer is removed before the borrow ends.
        let host = unsafe {
            std::mem::transmute::<NonNull<dyn Host + '_>, NonNull<dyn Host>>(NonNull::from(host))
        };
        lua.companion.host.set(Some(host));
        let result = work(lua);
        lua.companion.host.set(None);
        result
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: no handle outlives `self`, and closing is the allocator's last use of the companion.
        unsafe {
            ffi::lua_close(self.raw);
            drop(Box::from_raw(self.companion.as_ptr()));
        }
    }
}

/// A handle on one Lua thread's stack.
#[derive(Clone, Copy)]
pub struct Lua<'a> {
    raw: *mut ffi::lua_State,
    companion: &'a Companion,
}

impl<'a> Lua<'a> {
    pub fn session(self) -> &'a Session {
        &self.companion.session
    }

    /// Lends the host of the current [`State::enter`].
    #[inline]
    pub fn with_host<T>(self, work: impl FnOnce(&mut dyn Host) -> T) -> T {
        let mut host = self.companion.host.take().expect("Lua code runs only with a host");
        // SAFETY: `enter` holds the borrow, and taking the pointer keeps this use exclusive.
        let result = work(unsafe { host.as_mut() });
        self.companion.host.set(Some(host));
        result
    }

    /// Opens the base, coroutine, table, string and math libraries.
    pub fn open_standard_libraries(self) {
        let top = self.top();
        for open in [ffi::luaopen_base, ffi::luaopen_table, ffi::luaopen_string, ffi::luaopen_math]
        {
            // SAFETY: the call is protected.
            let status = unsafe { ffi::lua_cpcall(self.raw, open, ptr::null_mut()) };
            assert_eq!(status, ffi::LUA_OK, "a standard library failed to open");
        }
        self.set_top(top);
    }
}
