//! A command's reply as the value that `redis.call` returns.

use mooli_resp::Reply;

use super::{COUNTED, Decoder, Item, push_error};
use crate::lua::{Fault, Index, Lua, number};

pub fn push_reply(lua: Lua<'_>, reply: &Reply) -> Result<(), Fault> {
    Pusher { lua, decoder: Decoder(&reply.bytes), has_nils: reply.is_resp3() }.push(0)
}

struct Pusher<'a> {
    lua: Lua<'a>,
    decoder: Decoder<'a>,
    has_nils: bool,
}

impl Pusher<'_> {
    fn push(&mut self, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        // A native function starts with room for the first levels.
        if depth > 2 && !lua.reserve(6) {
            return Err(Fault::message("lua stack limit reach when parsing redis.call reply"));
        }
        match self.decoder.item() {
            Item::Bulk(bytes) => lua.push_bytes(bytes),
            Item::Integer(integer) => lua.push_number(integer as f64),
            Item::Missing => lua.push_boolean(false),
            Item::Array(length) => {
                // `#` sees through holes in a presized table, which it does not on Redis.
                lua.push_table(if self.has_nils { 0 } else { length }, 0);
                for position in 1..=length {
                    lua.spend(1)?;
                    self.push(depth + 1)?;
                    lua.set_element(-2, position as Index);
                }
            }
            rarer => self.push_rarer(rarer, depth)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn push_rarer(&mut self, item: Item<'_>, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        match item {
            Item::Status(text) => {
                lua.push_bytes(text);
                self.wrap("ok");
            }
            Item::Error(text) => {
                push_error(lua, text);
                lua.push_boolean(true);
                lua.set_field(-2, COUNTED);
            }
            Item::Boolean(truth) => lua.push_boolean(truth),
            Item::Double(text) => {
                lua.push_number(number::parse_prefix(text).map_or(0.0, |(number, _)| number));
                self.wrap("double");
            }
            Item::BigNumber(digits) => {
                lua.push_bytes(digits);
                self.wrap("big_number");
            }
            Item::Verbatim { format, text } => {
                lua.push_bytes(text);
                self.wrap("string");
                lua.push_bytes(format);
                lua.set_field(-2, "format");
                self.wrap("verbatim_string");
            }
            Item::Set(length) | Item::Map(length) => {
                let is_map = matches!(item, Item::Map(_));
                lua.push_table(0, 0);
                for _ in 0..length {
                    lua.spend(1)?;
                    self.push(depth + 1)?;
                    if is_map {
                        self.push(depth + 1)?
                    } else {
                        lua.push_boolean(true)
                    }
                    lua.set_entry(-3)?;
                }
                self.wrap(if is_map { "map" } else { "set" });
            }
            _ => lua.push_nil(),
        }
        Ok(())
    }

    /// Replaces the top value with `{field = value}`.
    fn wrap(&self, field: &str) {
        self.lua.push_table(0, 1);
        self.lua.insert(-2);
        self.lua.set_field(-2, field);
    }
}
