//! `cjson`: JSON with the interface, leniencies and error texts of Lua CJSON 2.1.0.
//!
//! A general JSON library would not do: scripts compare encoded text, pass bytes that are not UTF-8,
//! and match on error messages.

mod decode;
mod encode;

use std::cell::Cell;

use super::define_text;
use crate::lua::{Fault, Index, Lua, Outcome, Value, number};

/// A metatable with this field makes its table an array, even when empty.
const ARRAY_MARK: &str = "__is_cjson_array";

#[derive(Clone, Copy, PartialEq)]
enum Switch {
    Off,
    On,
    Null,
}

#[derive(Clone, Copy)]
pub struct Settings {
    sparse_as_object: Switch,
    sparse_ratio: i32,
    sparse_safe: i32,
    encode_max_depth: i32,
    decode_max_depth: i32,
    precision: i32,
    keep_buffer: Switch,
    encode_invalid_numbers: Switch,
    decode_invalid_numbers: Switch,
    mark_arrays: Switch,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sparse_as_object: Switch::Off,
            sparse_ratio: 2,
            sparse_safe: 10,
            encode_max_depth: 1000,
            decode_max_depth: 1000,
            precision: number::PRECISION as i32,
            keep_buffer: Switch::On,
            encode_invalid_numbers: Switch::Off,
            decode_invalid_numbers: Switch::On,
            mark_arrays: Switch::Off,
        }
    }
}

/// Pushes the global instance, whose settings are the session's.
pub fn push(lua: Lua<'_>) {
    lua.push_nil();
    push_instance(lua);
    lua.replace(-2);
}

/// Pushes an instance bound to the settings on top of the stack.
fn push_instance(lua: Lua<'_>) {
    const FLAG: &[&str] = &["off", "on"];
    lua.push_table(0, 14);
    lua.define_with_json_settings("encode", |lua| encode::encode(lua, for_one_argument(lua)?));
    lua.define_with_json_settings("decode", |lua| decode::decode(lua, for_one_argument(lua)?));
    lua.define_with_json_settings("encode_sparse_array", |lua| {
        configure(lua, 3, |settings| {
            switch(lua, &mut settings.sparse_as_object, FLAG)?;
            integer(lua, 2, &mut settings.sparse_ratio, 0, i32::MAX)?;
            integer(lua, 3, &mut settings.sparse_safe, 0, i32::MAX)
        })
    });
    lua.define_with_json_settings("encode_max_depth", |lua| {
        configure(lua, 1, |settings| integer(lua, 1, &mut settings.encode_max_depth, 1, i32::MAX))
    });
    lua.define_with_json_settings("decode_max_depth", |lua| {
        configure(lua, 1, |settings| integer(lua, 1, &mut settings.decode_max_depth, 1, i32::MAX))
    });
    lua.define_with_json_settings("encode_number_precision", |lua| {
        let most = number::PRECISION as i32;
        configure(lua, 1, |settings| integer(lua, 1, &mut settings.precision, 1, most))
    });
    lua.define_with_json_settings("encode_keep_buffer", |lua| {
        configure(lua, 1, |settings| switch(lua, &mut settings.keep_buffer, FLAG))
    });
    lua.define_with_json_settings("encode_invalid_numbers", |lua| {
        let words = &["off", "on", "null"];
        configure(lua, 1, |settings| switch(lua, &mut settings.encode_invalid_numbers, words))
    });
    lua.define_with_json_settings("decode_invalid_numbers", |lua| {
        configure(lua, 1, |settings| switch(lua, &mut settings.decode_invalid_numbers, FLAG))
    });
    lua.define_with_json_settings("decode_array_with_array_mt", |lua| {
        configure(lua, 1, |settings| switch(lua, &mut settings.mark_arrays, FLAG))
    });
    lua.define("new", |lua| {
        lua.push_json_settings();
        push_instance(lua);
        Ok(1)
    });
    lua.push_null();
    lua.set_field(-2, "null");
    define_text(lua, "_NAME", "cjson");
    define_text(lua, "_VERSION", "2.1.0");
}

fn settings(lua: Lua<'_>) -> &Cell<Settings> {
    lua.json_settings().unwrap_or(&lua.session().json)
}

fn for_one_argument(lua: Lua<'_>) -> Result<Settings, Fault> {
    match lua.top() {
        1 => Ok(settings(lua).get()),
        _ => Err(Fault::argument(1, "expected 1 argument")),
    }
}

/// Runs a function of `count` options, each of which is changed if given, and returned.
fn configure(
    lua: Lua<'_>,
    count: Index,
    change: impl FnOnce(&mut Settings) -> Result<(), Fault>,
) -> Outcome {
    if lua.top() > count {
        return Err(Fault::argument(count + 1, "found too many arguments"));
    }
    lua.set_top(count);
    let mut changed = settings(lua).get();
    change(&mut changed)?;
    settings(lua).set(changed);
    Ok(count)
}

fn integer(
    lua: Lua<'_>,
    position: Index,
    value: &mut i32,
    min: i32,
    max: i32,
) -> Result<(), Fault> {
    if let Some(given) = lua.optional_integer_argument(position)? {
        let valid = i32::try_from(given).ok().filter(|given| (min..=max).contains(given));
        *value = valid.ok_or_else(|| {
            Fault::argument(1, format!("expected integer between {min} and {max}"))
        })?;
    }
    lua.push_number((*value).into());
    Ok(())
}

fn switch(lua: Lua<'_>, value: &mut Switch, words: &[&str]) -> Result<(), Fault> {
    const BY_POSITION: [Switch; 3] = [Switch::Off, Switch::On, Switch::Null];
    match lua.value(1) {
        Value::Nil => {}
        Value::Boolean(on) => *value = BY_POSITION[usize::from(on)],
        _ => *value = BY_POSITION[lua.option_argument(1, words)?],
    }
    match value {
        Switch::Null => lua.push_bytes(b"null"),
        _ => lua.push_boolean(*value == Switch::On),
    }
    Ok(())
}
