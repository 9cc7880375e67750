//! Lua values and replies on one line, for people to read.

use super::MAX_PENDING_BYTES;
use crate::convert::{Decoder, Item};
use crate::lua::{Index, Lua, Value, number};

const MAX_DEPTH: usize = 10;

fn quoted(bytes: &[u8], line: &mut Vec<u8>) {
    let room = MAX_PENDING_BYTES.saturating_sub(line.len());
    line.extend(mooli_resp::quote(&bytes[..bytes.len().min(room)]).bytes());
}

pub fn value(lua: Lua<'_>, index: Index, line: &mut Vec<u8>) {
    let top = lua.top();
    nested_value(lua, index, line, 0);
    lua.set_top(top);
}

fn nested_value(lua: Lua<'_>, index: Index, line: &mut Vec<u8>, depth: usize) {
    if depth == MAX_DEPTH || !lua.reserve(3) {
        return line.extend(b"<max recursion level reached! Nested table?>");
    }
    match lua.value(index) {
        Value::Nil => line.extend(b"nil"),
        Value::Boolean(truth) => line.extend(truth.to_string().bytes()),
        Value::Number(value) => line.extend(number::format(value, 6, &mut Default::default())),
        Value::String(bytes) => quoted(bytes, line),
        Value::Null => line.extend(b"\"light-userdata@(nil)\""),
        Value::Function | Value::Other => {
            line.extend(format!("\"{}@{:p}\"", lua.type_name(index), lua.address(index)).bytes());
        }
        Value::Table => {
            let top = lua.top();
            lua.push_copy(index);
            table(lua, line, depth + 1);
            lua.set_top(top);
        }
    }
}

/// Keys are left out when they are 1, 2, 3 and so on.
fn table(lua: Lua<'_>, line: &mut Vec<u8>, depth: usize) {
    let (top, mut expected) = (lua.top(), 0.0);
    let in_sequence = lua.each_entry(|| {
        expected += 1.0;
        (lua.value(-2) == Value::Number(expected)).then_some(()).ok_or(())
    });
    lua.set_top(top);
    line.push(b'{');
    let start = line.len();
    let whole = lua.each_entry(|| {
        line.extend(if line.len() > start { "; " } else { "" }.bytes());
        if in_sequence.is_err() {
            line.push(b'[');
            nested_value(lua, -2, line, depth);
            line.extend(b"]=");
        }
        nested_value(lua, -1, line, depth);
        (line.len() < MAX_PENDING_BYTES).then_some(()).ok_or(())
    });
    line.extend(if whole.is_ok() { "}" } else { " ...}" }.bytes());
}

pub fn reply(encoded: &[u8], line: &mut Vec<u8>) {
    next_reply(&mut Decoder(encoded), line);
}

fn next_reply(decoder: &mut Decoder<'_>, line: &mut Vec<u8>) {
    let (open, length, close) = match decoder.item() {
        Item::Status(text) => return quoted(&[b"+", text].concat(), line),
        Item::Error(text) => return quoted(&[b"-", text].concat(), line),
        Item::Bulk(text) | Item::Verbatim { text, .. } => return quoted(text, line),
        Item::Integer(integer) => return line.extend(integer.to_string().bytes()),
        Item::BigNumber(digits) => return line.extend(digits),
        Item::Double(text) => return line.extend([b"(double) ", text].concat()),
        Item::Boolean(truth) => return line.extend(format!("#{truth}").bytes()),
        Item::Missing => return line.extend(b"NULL"),
        Item::Null => return line.extend(b"(null)"),
        Item::Array(length) => ("[", length, "]"),
        Item::Set(length) => ("~(", length, ")"),
        Item::Map(pairs) => ("{", pairs, "}"),
    };
    line.extend(open.bytes());
    for at in 0..length {
        line.extend((at > 0).then_some(b','));
        next_reply(decoder, line);
        if open == "{" {
            line.extend(b" => ");
            next_reply(decoder, line);
        }
    }
    line.extend(close.bytes());
}
