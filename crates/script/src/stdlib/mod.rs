//! The globals that a script sees.
//!
//! Everything reachable from them is frozen, and what a script can still change (the random seed,
//! the settings of `cjson`) lives in the session, which forgets it after the run.

mod base;
mod bit;
pub mod cjson;
mod cmsgpack;
pub mod random;
pub mod redis;
mod structs;

use std::convert::Infallible;

use crate::lua::{Fault, GLOBALS, Lua, Outcome, Value};

/// Files, finalizers (CVE-2024-46981) and other functions' environments (CVE-2025-46818).
const REMOVED: [&str; 6] = ["dofile", "loadfile", "print", "newproxy", "getfenv", "setfenv"];

/// Fills and freezes the globals.
pub fn install(lua: Lua<'_>) {
    lua.open_standard_libraries();
    for name in REMOVED {
        lua.push_nil();
        lua.set_field(GLOBALS, name);
    }
    base::install(lua);
    random::install(lua);
    let libraries = [
        ("bit", bit::push as fn(Lua<'_>)),
        ("cjson", cjson::push),
        ("cmsgpack", cmsgpack::push),
        ("struct", structs::push),
        ("redis", redis::push),
    ];
    for (name, push) in libraries {
        push(lua);
        lua.set_field(GLOBALS, name);
    }
    lua.push_field(GLOBALS, "redis");
    lua.set_field(GLOBALS, "server");

    lua.push_copy(GLOBALS);
    let Ok(()) = lua.each_entry(|| {
        if lua.value(-1) == Value::Table && lua.address(-1) != lua.address(GLOBALS) {
            lua.set_frozen(-1, true);
        }
        Ok::<_, Infallible>(())
    });
    seal(lua);
    lua.push_bytes(b"");
    assert!(lua.push_metatable(-1), "strings have a metatable");
    lua.set_frozen(-1, true);
    lua.pop(3);
}

/// Freezes the table on top, and makes reading a name that it lacks an error.
pub fn seal(lua: Lua<'_>) {
    lua.push_table(0, 1);
    lua.define("__index", missing_global);
    lua.set_frozen(-1, true);
    lua.set_metatable(-2);
    lua.set_frozen(-1, true);
}

fn missing_global(lua: Lua<'_>) -> Outcome {
    Err(match lua.to_bytes(2).map(String::from_utf8_lossy) {
        Some(name) => Fault::message(format!(
            "Script attempted to access nonexistent global variable '{name}'"
        )),
        None => {
            Fault::message("Second argument to luaProtectedTableError must be a string or number")
        }
    })
}

/// Adds a string to the table on top.
fn define_text(lua: Lua<'_>, name: &str, text: &str) {
    lua.push_bytes(text.as_bytes());
    lua.set_field(-2, name);
}

/// Returns the bytes that `write` produces as one string.
fn return_written(lua: Lua<'_>, write: impl FnOnce(&mut Vec<u8>) -> Result<(), Fault>) -> Outcome {
    let mut output = lua.session().text.borrow_mut();
    output.clear();
    write(&mut output)?;
    lua.afford(output.len())?;
    lua.push_bytes(&output);
    Ok(1)
}
