//! Values on the Lua stack. Table access is raw, so nothing here runs a script's code or fails.

use std::ffi::{CStr, c_int};
use std::slice;

use mlua_sys as ffi;

use super::{Fault, Lua, mooli_has_fields, mooli_push_global_array, mooli_set_frozen};

/// A place on the stack: from 1 at the bottom, or from -1 at the top.
pub type Index = c_int;

pub const GLOBALS: Index = ffi::LUA_GLOBALSINDEX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Also a missing argument.
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    /// `cjson.null`, the only light userdata.
    Null,
    /// A coroutine.
    Other,
}

/// Defines methods that are one call of the C API each.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?
        = $function:path[$($passed:expr),*];)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(self, $($argument: $type),*) $(-> $result)? {
            // SAFETY: the stack discipline; see the parent module.
            unsafe { $function(self.raw, $($passed),*) }
        }
    )*};
}

impl<'a> Lua<'a> {
    forward! {
        fn set_top(top: Index) = ffi::lua_settop[top];
        /// Moves the top value down to `index`.
        fn insert(index: Index) = ffi::lua_insert[index];
        /// Pops the top value into `index`.
        fn replace(index: Index) = ffi::lua_replace[index];
        fn push_copy(index: Index) = ffi::lua_pushvalue[index];
        fn push_bytes(bytes: &[u8]) = ffi::lua_pushlstring_[bytes.as_ptr().cast(), bytes.len()];
        /// Pushes a table with room for this many elements and fields.
        fn push_table(elements: usize, fields: usize)
            = ffi::lua_createtable[size_hint(elements), size_hint(fields)];
        fn push_element(table: Index, position: Index) = ffi::lua_rawgeti_[table, position];
        /// Pops a value into a table that is not frozen.
        fn set_element(table: Index, position: Index) = ffi::lua_rawseti_[table, position];
        /// Pushes an array to be filled whole, which is also the global named at `name`.
        fn push_global_array(name: Index, length: usize)
            = mooli_push_global_array[name, size_hint(length)];
        /// Makes a table read-only, or writable again.
        fn set_frozen(table: Index, frozen: bool) = mooli_set_frozen[table, frozen.into()];
        /// The `#` of a table.
        fn length(table: Index) -> usize = ffi::lua_objlen[table];
        fn address(index: Index) -> *const std::ffi::c_void = ffi::lua_topointer[index];
        /// Pops a value into the registry, where it stays until it is released.
        fn retain() -> c_int = ffi::luaL_ref[ffi::LUA_REGISTRYINDEX];
        fn push_retained(ticket: c_int) = ffi::lua_rawgeti_[ffi::LUA_REGISTRYINDEX, ticket];
        fn release(ticket: c_int) = ffi::luaL_unref[ffi::LUA_REGISTRYINDEX, ticket];
    }

    /// Makes room for `slots` more values; false at Lua's limit of 8,000 for one native call.
    #[inline]
    pub fn reserve(self, slots: Index) -> bool {
        // SAFETY: this version of `lua_checkstack` reports failure and does not raise it.
        unsafe { ffi::lua_checkstack(self.raw, slots) != 0 }
    }

    pub fn is_truthy(self, index: Index) -> bool {
        !matches!(self.value(index), Value::Nil | Value::Boolean(false))
    }

    pub fn type_name(self, index: Index) -> &'static str {
        // SAFETY: the stack discipline. The names are static C strings.
        let name = unsafe { CStr::from_ptr(ffi::luaL_typename(self.raw, index)) };
        name.to_str().unwrap_or_default()
    }

    /// A number, or a string that spells one.
    #[inline]
    pub fn to_number(self, index: Index) -> Option<f64> {
        match self.value(index) {
            Value::Number(number) => Some(number),
            // SAFETY: the stack discipline.
            Value::String(_) => unsafe {
                (ffi::lua_isnumber(self.raw, index) != 0)
                    .then(|| ffi::lua_tonumber(self.raw, index))
            },
            _ => None,
        }
    }

    /// A string, or a number, which becomes a string in place.
    pub fn to_bytes(self, index: Index) -> Option<&'a [u8]> {
        let mut length = 0;
        // SAFETY: the stack discipline. Lua never moves or changes a string.
        unsafe {
            let text = ffi::lua_tolstring(self.raw, index, &raw mut length);
            (!text.is_null()).then(|| slice::from_raw_parts(text.cast(), length))
        }
    }

    /// False only for a table that has no string key.
    #[inline]
    pub fn may_have_fields(self, table: Index) -> bool {
        // SAFETY: the stack discipline.
        unsafe { mooli_has_fields(self.raw, table) != 0 }
    }

    /// Pushes a field of a table, and returns it too.
    pub fn push_field(self, table: Index, name: &str) -> Value<'a> {
        self.push_bytes(name.as_bytes());
        // SAFETY: the stack discipline.
        unsafe { ffi::lua_rawget_(self.raw, after_push(table)) };
        self.value(-1)
    }

    /// Pops a value into a field of a table that is not frozen.
    pub fn set_field(self, table: Index, name: &str) {
        self.push_bytes(name.as_bytes());
        self.insert(-2);
        // SAFETY: the stack discipline. A string is a valid key.
        unsafe { ffi::lua_rawset(self.raw, after_push(table)) }
    }

    /// Pops a value, and the key under it, into a table that is not frozen.
    pub fn set_entry(self, table: Index) -> Result<(), Fault> {
        match self.value(-2) {
            Value::Nil => return Err(Fault::message("table index is nil")),
            Value::Number(key) if key.is_nan() => return Err(Fault::message("table index is NaN")),
            // SAFETY: the stack discipline. The key is valid.
            _ => unsafe { ffi::lua_rawset(self.raw, table) },
        }
        Ok(())
    }

    /// Calls `visit` with each key of the table on top at -2, and its value at -1. It must leave the
    /// stack, the key and the table as they are. After an error the stack holds leftovers.
    #[inline]
    pub fn each_entry<E>(self, mut visit: impl FnMut() -> Result<(), E>) -> Result<(), E> {
        self.push_nil();
        // SAFETY: the stack discipline. The key is the one that the last step returned.
        while unsafe { ffi::lua_next(self.raw, -2) } != 0 {
            visit()?;
            self.pop(1);
        }
        Ok(())
    }

    /// Pushes the metatable of the value at `index`, if it has one.
    pub fn push_metatable(self, index: Index) -> bool {
        // SAFETY: the stack discipline.
        unsafe { ffi::lua_getmetatable(self.raw, index) != 0 }
    }

    /// Pops a table and makes it the metatable of a table that is not frozen.
    pub fn set_metatable(self, table: Index) {
        // SAFETY: the stack discipline.
        unsafe { ffi::lua_setmetatable(self.raw, table) };
    }

    /// Pops a table and makes it the globals of a function.
    pub fn set_environment(self, function: Index) {
        // SAFETY: the stack discipline.
        unsafe { ffi::lua_setfenv(self.raw, function) };
    }
}

/// Where `index` points after one more value has been pushed.
fn after_push(index: Index) -> Index {
    if (ffi::LUA_REGISTRYINDEX + 1..0).contains(&index) { index - 1 } else { index }
}

/// Lua raises an error for a hash part above 2^26 entries; tables grow past a hint anyway.
fn size_hint(count: usize) -> c_int {
    count.min(1 << 24) as c_int
}
