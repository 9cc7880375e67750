//! The operations that only read or write a slot of the stack.
//!
//! The compiler cannot inline the C API, whose calls would cost more than this work. So these
//! structures mirror the starts of Lua's own, and build/lua.c asserts the offsets that they assume.

use std::ffi::{c_int, c_void};
use std::slice;

use mlua_sys as ffi;

use super::{Companion, Index, Lua, Value};

#[repr(C)]
struct Thread {
    _header: [usize; 2],
    top: *mut Slot,
    base: *mut Slot,
    global: *const Global,
    call: *const Call,
}

#[repr(C)]
struct Global {
    _strings_and_allocator: [usize; 3],
    companion: *const Companion,
}

#[repr(C)]
struct Call {
    _base_and_function: [usize; 2],
    limit: *mut Slot,
    _instruction: usize,
    wanted_results: c_int,
}

#[repr(C)]
struct Slot {
    payload: Payload,
    kind: c_int,
}

#[repr(C)]
union Payload {
    number: f64,
    truth: c_int,
    text: *const Text,
    light: *const c_void,
}

/// The bytes follow.
#[repr(C)]
struct Text {
    _header: [usize; 3],
    length: usize,
}

impl<'a> Lua<'a> {
    /// # Safety
    /// `raw` is a thread of a [`State`](super::State) that outlives `'a`.
    #[inline]
    pub(super) unsafe fn from_raw(raw: *mut ffi::lua_State) -> Self {
        // SAFETY: `State::new` made the companion the allocator's user data.
        Self { raw, companion: unsafe { &*(*(*raw.cast::<Thread>()).global).companion } }
    }

    #[inline]
    fn thread(self) -> *mut Thread {
        self.raw.cast()
    }

    /// Whether the caller of the running native function will throw its results away.
    #[inline]
    pub fn results_unused(self) -> bool {
        // SAFETY: a thread always has a current call.
        unsafe { (*(*self.thread()).call).wanted_results == 0 }
    }

    #[inline]
    pub fn top(self) -> Index {
        // SAFETY: both point into the thread's stack.
        unsafe { (*self.thread()).top.offset_from((*self.thread()).base) as Index }
    }

    #[inline]
    pub fn pop(self, count: Index) {
        debug_assert!((0..=self.top()).contains(&count));
        // SAFETY: the stack discipline.
        unsafe { (*self.thread()).top = (*self.thread()).top.sub(count as usize) }
    }

    #[inline]
    fn push(self, kind: c_int, payload: Payload) {
        let thread = self.thread();
        // SAFETY: the stack discipline. A value that is not an object is no concern of the collector.
        unsafe {
            let top = (*thread).top;
            debug_assert!(top < (*(*thread).call).limit);
            top.write(Slot { payload, kind });
            (*thread).top = top.add(1);
        }
    }

    #[inline]
    pub fn push_nil(self) {
        self.push(ffi::LUA_TNIL, Payload { truth: 0 });
    }

    #[inline]
    pub fn push_null(self) {
        self.push(ffi::LUA_TLIGHTUSERDATA, Payload { light: std::ptr::null() });
    }

    #[inline]
    pub fn push_boolean(self, truth: bool) {
        self.push(ffi::LUA_TBOOLEAN, Payload { truth: truth.into() });
    }

    #[inline]
    pub fn push_number(self, number: f64) {
        self.push(ffi::LUA_TNUMBER, Payload { number });
    }

    /// Takes a real place on the stack, or one above it.
    #[inline]
    pub fn value(self, index: Index) -> Value<'a> {
        debug_assert!(index != 0 && -index <= self.top());
        if index > self.top() {
            return Value::Nil;
        }
        // SAFETY: the stack discipline. The kind says which payload there is, and Lua never moves
        // or changes a string.
        unsafe {
            let Thread { top, base, .. } = *self.thread();
            let slot =
                if index > 0 { base.add(index as usize - 1) } else { top.offset(index as isize) };
            let Slot { payload, kind } = &*slot;
            match *kind {
                ffi::LUA_TSTRING => Value::String(slice::from_raw_parts(
                    payload.text.add(1).cast(),
                    (*payload.text).length,
                )),
                ffi::LUA_TNUMBER => Value::Number(payload.number),
                ffi::LUA_TNIL => Value::Nil,
                ffi::LUA_TBOOLEAN => Value::Boolean(payload.truth != 0),
                ffi::LUA_TTABLE => Value::Table,
                ffi::LUA_TFUNCTION => Value::Function,
                ffi::LUA_TLIGHTUSERDATA => Value::Null,
                _ => Value::Other,
            }
        }
    }
}
