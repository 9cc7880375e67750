//! Replies as Lua values, and Lua values as replies.

mod decode;
mod to_lua;
mod to_reply;

pub use decode::{Decoder, Item};
pub use to_lua::push_reply;
pub use to_reply::write_result;

use crate::lua::Lua;

/// Marks an error table whose error the server has already counted in its statistics.
const COUNTED: &str = "ignore_error_stats_update";

/// Pushes `{err = text}`.
pub fn push_error(lua: Lua<'_>, text: &[u8]) {
    lua.push_table(0, 2);
    lua.push_bytes(text);
    lua.set_field(-2, "err");
}

/// Whether the table on top is an error that a command gave.
pub fn is_counted_error(lua: Lua<'_>) -> bool {
    lua.push_field(-1, COUNTED);
    let counted = lua.is_truthy(-1);
    lua.pop(1);
    counted
}

/// Redis treats status and error texts as C strings.
pub fn until_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}
