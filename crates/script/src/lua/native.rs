//! Calls in both directions: Rust functions that Lua can call, and protected calls into Lua.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, c_int};

use mlua_sys as ffi;

use super::{Index, Lua, Value, mooli_halt};
use crate::stdlib::cjson::Settings;

/// An error that a native function wants raised.
#[derive(Debug)]
pub enum Fault {
    /// A message, to which Lua adds the caller's position.
    Message(Cow<'static, str>),
    /// A complaint about the argument at this position.
    Argument(Index, Cow<'static, str>),
    /// The value on top of the stack.
    Thrown,
    /// The script is being ended; see [`Lua::stopped`].
    Stopped,
}

impl Fault {
    #[cold]
    pub fn message(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Message(text.into())
    }

    #[cold]
    pub fn argument(position: Index, text: impl Into<Cow<'static, str>>) -> Self {
        Self::Argument(position, text.into())
    }
}

/// How many results a native function left on the stack.
pub type Outcome = Result<Index, Fault>;

/// A [`Fault`] whose text has moved to the Lua stack, leaving nothing to drop.
#[derive(Clone, Copy)]
enum Raise {
    Message,
    Argument(Index),
    Thrown,
    Stopped,
}

#[cold]
fn prepare(lua: Lua<'_>, fault: Fault) -> Raise {
    let (text, raise) = match fault {
        Fault::Message(text) => (text, Raise::Message),
        Fault::Argument(position, text) => (text, Raise::Argument(position)),
        Fault::Thrown => return Raise::Thrown,
        Fault::Stopped => return Raise::Stopped,
    };
    lua.set_top(0);
    lua.push_bytes(text.as_bytes());
    raise
}

unsafe extern "C-unwind" fn trampoline<F>(raw: *mut ffi::lua_State) -> c_int
where
    F: Fn(Lua<'_>) -> Outcome + Copy,
{
    const { assert!(size_of::<F>() == 0, "a native function captures nothing") };
    // SAFETY: all Lua code runs in a `State`, and `F` has one value, which `push_native` was given.
    let (lua, function) = unsafe { (Lua::from_raw(raw), std::mem::zeroed::<F>()) };
    let may_unwind = &lua.companion.meter.may_unwind;
    may_unwind.set(false);
    let result = function(lua).map_err(|fault| prepare(lua, fault));
    may_unwind.set(true);
    // SAFETY: this is the only Rust frame that the jump crosses, and all it holds is `Copy`.
    unsafe {
        match result {
            Ok(count) => count,
            Err(Raise::Message) => ffi::luaL_error(raw, c"%s".as_ptr(), ffi::lua_tostring(raw, -1)),
            Err(Raise::Argument(at)) => ffi::luaL_argerror(raw, at, ffi::lua_tostring(raw, -1)),
            Err(Raise::Thrown) => ffi::lua_error(raw),
            Err(Raise::Stopped) => mooli_halt(raw),
        }
    }
}

impl<'a> Lua<'a> {
    pub fn push_native<F: Fn(Lua<'_>) -> Outcome + Copy>(self, _function: F) {
        // SAFETY: the stack discipline.
        unsafe { ffi::lua_pushcclosure(self.raw, trampoline::<F>, 0) }
    }

    /// Adds a function to the table on top of the stack.
    pub fn define<F: Fn(Lua<'_>) -> Outcome + Copy>(self, name: &str, function: F) {
        self.push_native(function);
        self.set_field(-2, name);
    }

    /// Pushes a place for the settings of one `cjson.new()`.
    pub fn push_json_settings(self) {
        const { assert!(align_of::<Cell<Settings>>() <= 8 && !std::mem::needs_drop::<Settings>()) };
        // SAFETY: the block is large enough and aligned to 8.
        unsafe {
            let place = ffi::lua_newuserdata(self.raw, size_of::<Cell<Settings>>());
            place.cast::<Cell<Settings>>().write(Cell::default());
        }
    }

    /// Like [`Self::define`], binding the function to the settings (or nil) under the table.
    pub fn define_with_json_settings<F: Fn(Lua<'_>) -> Outcome + Copy>(self, name: &str, _: F) {
        self.push_copy(-2);
        // SAFETY: the stack discipline.
        unsafe { ffi::lua_pushcclosure(self.raw, trampoline::<F>, 1) };
        self.set_field(-2, name);
    }

    /// The settings that the running function is bound to.
    pub fn json_settings(self) -> Option<&'a Cell<Settings>> {
        // SAFETY: settings are the only full userdata, and the running function keeps them alive.
        unsafe {
            let place = ffi::lua_touserdata(self.raw, ffi::lua_upvalueindex(1));
            place.cast::<Cell<Settings>>().as_ref()
        }
    }

    #[inline]
    fn protected(self, call: impl FnOnce() -> c_int) -> bool {
        let may_unwind = &self.companion.meter.may_unwind;
        may_unwind.set(true);
        let status = call();
        may_unwind.set(false);
        status == ffi::LUA_OK
    }

    /// Calls the function under `arguments` values. Leaves `results` values (`None` for all) and
    /// returns true, or leaves the error, after the function at `handler` has seen it.
    #[inline]
    pub fn call(self, arguments: Index, results: Option<Index>, handler: Option<Index>) -> bool {
        let (results, handler) = (results.unwrap_or(ffi::LUA_MULTRET), handler.unwrap_or(0));
        // SAFETY: the call is protected, and no Rust frame lies inside the protection.
        self.protected(|| unsafe { ffi::lua_pcall(self.raw, arguments, results, handler) })
    }

    /// Pushes `source` as a function and returns true, or pushes the compiler's complaint.
    pub fn compile(self, source: &[u8], chunk_name: &CStr) -> bool {
        let text = source.as_ptr().cast();
        // SAFETY: as for `call`.
        self.protected(|| unsafe {
            ffi::luaL_loadbuffer(self.raw, text, source.len(), chunk_name.as_ptr())
        })
    }

    #[cold]
    fn wrong_type(self, position: Index, expected: &str) -> Fault {
        Fault::argument(position, format!("{expected} expected, got {}", self.type_name(position)))
    }

    #[inline]
    pub fn number_argument(self, position: Index) -> Result<f64, Fault> {
        self.to_number(position).ok_or_else(|| self.wrong_type(position, "number"))
    }

    pub fn integer_argument(self, position: Index) -> Result<i64, Fault> {
        self.number_argument(position).map(super::number::truncate)
    }

    pub fn optional_integer_argument(self, position: Index) -> Result<Option<i64>, Fault> {
        match self.value(position) {
            Value::Nil => Ok(None),
            _ => self.integer_argument(position).map(Some),
        }
    }

    pub fn bytes_argument(self, position: Index) -> Result<&'a [u8], Fault> {
        self.to_bytes(position).ok_or_else(|| self.wrong_type(position, "string"))
    }

    /// The place in `options` of the word at `position`.
    pub fn option_argument(self, position: Index, options: &[&str]) -> Result<usize, Fault> {
        let word = self.bytes_argument(position)?;
        options.iter().position(|option| option.as_bytes() == word).ok_or_else(|| {
            Fault::argument(position, format!("invalid option '{}'", String::from_utf8_lossy(word)))
        })
    }
}
