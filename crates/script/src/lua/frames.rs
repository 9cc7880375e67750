//! The call stack, for error positions and the debugger.

use std::ffi::{CStr, c_char, c_int};

use mlua_sys as ffi;

use super::Lua;

/// One active call.
pub struct Frame {
    level: c_int,
    /// The chunk's name, such as `@user_script`.
    pub source: String,
    pub name: Option<String>,
    /// -1 in a native function.
    pub line: i32,
}

/// # Safety
/// `text` is null or a C string.
unsafe fn owned(text: *const c_char) -> Option<String> {
    /// A chunk from `loadstring` is named after its whole text.
    const MAX_BYTES: usize = 256;
    // SAFETY: the caller's promise.
    let bytes = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?.to_bytes();
    Some(String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)]).into_owned())
}

unsafe extern "C-unwind" fn line_hook(raw: *mut ffi::lua_State, record: *mut ffi::lua_Debug) {
    // SAFETY: all Lua code runs in a `State`, and Lua passes a hook a valid record.
    let (lua, line) = unsafe { (Lua::from_raw(raw), (*record).currentline) };
    let may_unwind = &lua.companion.meter.may_unwind;
    may_unwind.set(false);
    lua.session().reached_line(lua, line);
    may_unwind.set(true);
}

impl Lua<'_> {
    fn record(self, level: c_int) -> Option<ffi::lua_Debug> {
        // SAFETY: the record is plain data, for Lua to fill.
        unsafe {
            let mut record = std::mem::zeroed();
            (ffi::lua_getstack(self.raw, level, &raw mut record) != 0).then_some(record)
        }
    }

    /// The active calls, innermost first.
    pub fn frames(self) -> impl Iterator<Item = Frame> {
        (0..).map_while(move |level| {
            let mut record = self.record(level)?;
            // SAFETY: the record describes a live frame, and these options fill the fields we read.
            unsafe {
                ffi::lua_getinfo(self.raw, c"nSl".as_ptr(), &raw mut record);
                let source = owned(record.source).unwrap_or_default();
                Some(Frame { level, source, name: owned(record.name), line: record.currentline })
            }
        })
    }

    /// Pushes the local variable of `frame` with this number, from 1, and returns its name.
    pub fn push_local(self, frame: &Frame, number: c_int) -> Option<String> {
        let record = self.record(frame.level)?;
        // SAFETY: the record describes a live frame, and the name is null or a C string.
        unsafe { owned(ffi::lua_getlocal(self.raw, &raw const record, number)) }
    }

    /// Tells the session of every line before it runs.
    pub fn trace_lines(self) {
        self.companion.meter.single_step.set(true);
        // SAFETY: the hook returns normally.
        unsafe { ffi::lua_sethook(self.raw, Some(line_hook), ffi::LUA_MASKLINE, 0) };
    }
}
