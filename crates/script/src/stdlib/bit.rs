//! `bit`: LuaBitOp's operations on signed 32-bit integers.

use crate::lua::{Fault, Index, Lua, Outcome};

pub fn push(lua: Lua<'_>) {
    lua.push_table(0, 12);
    lua.define("tobit", |lua| give(lua, word(lua, 1)?));
    lua.define("bnot", |lua| give(lua, !word(lua, 1)?));
    lua.define("bswap", |lua| give(lua, word(lua, 1)?.swap_bytes()));
    lua.define("band", |lua| fold(lua, |a, b| a & b));
    lua.define("bor", |lua| fold(lua, |a, b| a | b));
    lua.define("bxor", |lua| fold(lua, |a, b| a ^ b));
    lua.define("lshift", |lua| shift(lua, u32::wrapping_shl));
    lua.define("rshift", |lua| shift(lua, u32::wrapping_shr));
    lua.define("arshift", |lua| shift(lua, |word, by| (word as i32).wrapping_shr(by) as u32));
    lua.define("rol", |lua| shift(lua, u32::rotate_left));
    lua.define("ror", |lua| shift(lua, u32::rotate_right));
    lua.define("tohex", tohex);
}

/// Adding 2^52 + 2^51 rounds to the nearest integer and leaves its low bits in the mantissa's.
fn word(lua: Lua<'_>, position: Index) -> Result<u32, Fault> {
    Ok((lua.number_argument(position)? + (3u64 << 51) as f64).to_bits() as u32)
}

fn give(lua: Lua<'_>, word: u32) -> Outcome {
    lua.push_number((word as i32).into());
    Ok(1)
}

fn fold(lua: Lua<'_>, combine: fn(u32, u32) -> u32) -> Outcome {
    let step = |sum, position| Ok(combine(sum, word(lua, position)?));
    give(lua, (2..=lua.top()).rev().try_fold(word(lua, 1)?, step)?)
}

fn shift(lua: Lua<'_>, apply: fn(u32, u32) -> u32) -> Outcome {
    give(lua, apply(word(lua, 1)?, word(lua, 2)?))
}

/// A negative width asks for upper case.
fn tohex(lua: Lua<'_>) -> Outcome {
    let value = word(lua, 1)?;
    let width = if lua.top() < 2 { 8 } else { word(lua, 2)? as i32 };
    let digits = if width < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    lua.push_bytes(&digits.as_bytes()[8 - width.unsigned_abs().min(8) as usize..]);
    Ok(1)
}
