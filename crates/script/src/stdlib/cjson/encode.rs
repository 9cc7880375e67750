//! Lua values to JSON text.

use super::{ARRAY_MARK, Settings, Switch};
use crate::limits::MAX_NESTING;
use crate::lua::{Fault, Index, Lua, Outcome, Value, number};
use crate::stdlib::return_written;

/// For each byte, the letter that follows the backslash, or 0 if it stands for itself.
const ESCAPES: [u8; 256] = {
    let (mut letters, mut byte) = ([0; 256], 0);
    while byte <= 0x7f_u8 {
        letters[byte as usize] = match byte {
            0x08 => b'b',
            0x0c => b'f',
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            b'"' | b'\\' | b'/' => byte,
            ..0x20 | 0x7f => b'u',
            _ => 0,
        };
        byte += 1;
    }
    letters
};

pub fn encode(lua: Lua<'_>, settings: Settings) -> Outcome {
    return_written(lua, |output| Encoder { lua, settings, output }.value(0))
}

struct Encoder<'a> {
    lua: Lua<'a>,
    settings: Settings,
    output: &'a mut Vec<u8>,
}

impl Encoder<'_> {
    fn refuse(&self, index: Index, reason: &str) -> Fault {
        Fault::message(format!("Cannot serialise {}: {reason}", self.lua.type_name(index)))
    }

    /// Writes the value on top of the stack.
    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        self.lua.spend(1)?;
        self.lua.afford(self.output.len())?;
        match self.lua.value(-1) {
            Value::Nil | Value::Null => self.output.extend_from_slice(b"null"),
            Value::Boolean(true) => self.output.extend_from_slice(b"true"),
            Value::Boolean(false) => self.output.extend_from_slice(b"false"),
            Value::Number(number) => self.number(number, -1)?,
            Value::String(text) => self.string(text)?,
            Value::Table => self.table(depth + 1)?,
            Value::Function | Value::Other => return Err(self.refuse(-1, "type not supported")),
        }
        Ok(())
    }

    fn number(&mut self, number: f64, index: Index) -> Result<(), Fault> {
        let mut buffer = number::Buffer::default();
        let text = match self.settings.encode_invalid_numbers {
            Switch::Off if !number.is_finite() => {
                return Err(self.refuse(index, "must not be NaN or Inf"));
            }
            Switch::Null if !number.is_finite() => b"null",
            _ if number.is_nan() => &b"nan"[..],
            _ => number::format(number, self.settings.precision as usize, &mut buffer),
        };
        self.output.extend_from_slice(text);
        Ok(())
    }

    fn string(&mut self, mut text: &[u8]) -> Result<(), Fault> {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        self.output.push(b'"');
        while let Some(at) = text.iter().position(|&byte| ESCAPES[usize::from(byte)] != 0) {
            self.lua.afford(self.output.len())?;
            self.output.extend_from_slice(&text[..at]);
            let byte = usize::from(text[at]);
            self.output.push(b'\\');
            self.output.push(ESCAPES[byte]);
            if ESCAPES[byte] == b'u' {
                self.output.extend_from_slice(&[b'0', b'0', HEX[byte >> 4], HEX[byte & 15]]);
            }
            text = &text[at + 1..];
        }
        self.output.extend_from_slice(text);
        self.output.push(b'"');
        Ok(())
    }

    fn table(&mut self, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        if depth > MAX_NESTING.min(self.settings.encode_max_depth as usize) || !lua.reserve(3) {
            return Err(Fault::message(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        let Some(length) = self.array_length()? else { return self.object(depth) };
        self.output.push(b'[');
        for position in 1..=length {
            self.output.extend((position > 1).then_some(b','));
            lua.push_element(-1, position);
            self.value(depth)?;
            lua.pop(1);
        }
        self.output.push(b']');
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        self.output.push(b'{');
        let start = self.output.len();
        lua.each_entry(|| {
            self.output.extend((self.output.len() > start).then_some(b','));
            match lua.value(-2) {
                Value::String(key) => self.string(key)?,
                Value::Number(key) => {
                    self.output.push(b'"');
                    self.number(key, -2)?;
                    self.output.push(b'"');
                }
                _ => return Err(self.refuse(-2, "table key must be a number or string")),
            }
            self.output.push(b':');
            self.value(depth)
        })?;
        self.output.push(b'}');
        Ok(())
    }

    /// The length of the table on top, if it is to be an array. An empty table is an object.
    fn array_length(&self) -> Result<Option<Index>, Fault> {
        let lua = self.lua;
        if lua.push_metatable(-1) {
            lua.push_field(-1, ARRAY_MARK);
            let marked = lua.is_truthy(-1);
            lua.pop(2);
            if marked {
                return Ok(Index::try_from(lua.length(-1)).ok());
            }
        }
        let (mut count, mut highest) = (0.0, 0.0_f64);
        let only_positions = lua.each_entry(|| match lua.value(-2) {
            Value::Number(key) if key >= 1.0 && key.fract() == 0.0 => {
                (count, highest) = (count + 1.0, highest.max(key));
                Ok(())
            }
            _ => Err(()),
        });
        if only_positions.is_err() {
            lua.pop(2);
            return Ok(None);
        }
        let Settings { sparse_ratio, sparse_safe, sparse_as_object, .. } = self.settings;
        let sparse = sparse_ratio > 0
            && highest > count * f64::from(sparse_ratio)
            && highest > f64::from(sparse_safe);
        let fits = (1.0..=f64::from(Index::MAX)).contains(&highest);
        if fits && sparse && sparse_as_object == Switch::Off {
            return Err(self.refuse(-1, "excessively sparse array"));
        }
        Ok((fits && !sparse).then_some(highest as Index))
    }
}
