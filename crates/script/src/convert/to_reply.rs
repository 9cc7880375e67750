//! A script's result as a reply. No metamethod runs.

use mooli_resp::Reply;

use super::until_nul;
use crate::limits::MAX_NESTING;
use crate::lua::{Fault, Lua, Value, number};

/// Writes the value on top of the stack. After an error, what was written is incomplete.
pub fn write_result(lua: Lua<'_>, reply: &mut Reply) -> Result<(), Fault> {
    let has_booleans = lua.session().reply.borrow().is_resp3();
    let start = reply.bytes.len();
    Writer { lua, reply, start, has_booleans, max_depth: MAX_NESTING }.value(-1, 0)
}

struct Writer<'a> {
    lua: Lua<'a>,
    reply: &'a mut Reply,
    start: usize,
    /// Whether the script speaks RESP3, where false is not the null.
    has_booleans: bool,
    max_depth: usize,
}

impl Writer<'_> {
    fn value(&mut self, index: i32, depth: usize) -> Result<(), Fault> {
        match self.lua.value(index) {
            Value::Number(number) => self.reply.integer(number::truncate(number)),
            Value::String(bytes) => self.reply.bulk(bytes),
            Value::Boolean(truth) if self.has_booleans => self.reply.boolean(truth),
            Value::Boolean(true) => self.reply.integer(1),
            Value::Table if index == -1 => self.table(depth + 1)?,
            Value::Table => {
                self.lua.push_copy(index);
                self.table(depth + 1)?;
                self.lua.pop(1);
            }
            _ => self.reply.null(),
        }
        Ok(())
    }

    /// Tables may share their members, so a small value can stand for a vast reply.
    fn member(&mut self, index: i32, depth: usize) -> Result<(), Fault> {
        self.lua.spend(1)?;
        self.lua.afford(self.reply.bytes.len() - self.start)?;
        self.value(index, depth)
    }

    fn table(&mut self, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        if depth > self.max_depth || (depth > 2 && !lua.reserve(6)) {
            // This is a cycle, so opening any other table could take exponential time.
            self.max_depth = 0;
            self.reply.error("ERR reached lua stack limit");
            return Ok(());
        }
        if lua.may_have_fields(-1) && self.tagged(depth)? {
            return Ok(());
        }
        let (array, mut length) = (self.reply.defer(), 0);
        loop {
            lua.push_element(-1, length + 1);
            if lua.value(-1) == Value::Nil {
                break;
            }
            self.member(-1, depth)?;
            lua.pop(1);
            length += 1;
        }
        lua.pop(1);
        self.reply.finish(array, Reply::array, length as usize);
        Ok(())
    }

    /// Writes a table such as `{ok = text}`, if that is what is on top.
    fn tagged(&mut self, depth: usize) -> Result<bool, Fault> {
        let lua = self.lua;
        for tag in ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"] {
            let mut written = true;
            match (tag, lua.push_field(-1, tag)) {
                ("err", Value::String(text)) => self.reply.error(until_nul(text)),
                ("ok", Value::String(text)) => self.reply.simple(until_nul(text)),
                ("double", Value::Number(number)) => self.reply.double(number),
                ("big_number", Value::String(digits)) => {
                    let flatten = |&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
                    self.reply.big_number(&digits.iter().map(flatten).collect::<Vec<_>>());
                }
                ("verbatim_string", Value::Table) => written = self.verbatim(),
                ("map" | "set", Value::Table) => self.entries(tag == "map", depth)?,
                _ => written = false,
            }
            lua.pop(1);
            if written {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn verbatim(&mut self) -> bool {
        let fields = (self.lua.push_field(-1, "format"), self.lua.push_field(-2, "string"));
        let mut written = false;
        if let (Value::String(format), Value::String(text)) = fields {
            let format = until_nul(format);
            self.reply.verbatim_as([0, 1, 2].map(|at| *format.get(at).unwrap_or(&b' ')), text);
            written = true;
        }
        self.lua.pop(2);
        written
    }

    fn entries(&mut self, is_map: bool, depth: usize) -> Result<(), Fault> {
        let (aggregate, mut length) = (self.reply.defer(), 0);
        let lua = self.lua;
        lua.each_entry(|| {
            length += 1;
            self.member(-2, depth)?;
            if is_map { self.member(-1, depth) } else { Ok(()) }
        })?;
        self.reply.finish(aggregate, if is_map { Reply::map } else { Reply::set }, length);
        Ok(())
    }
}
