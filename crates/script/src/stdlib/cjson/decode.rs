//! JSON text to Lua values.

use super::{ARRAY_MARK, Settings, Switch};
use crate::limits::MAX_NESTING;
use crate::lua::{Fault, Lua, Outcome, number};

pub fn decode(lua: Lua<'_>, settings: Settings) -> Outcome {
    let text = lua.bytes_argument(1)?;
    if let [0, _, ..] | [_, 0, ..] = text {
        return Err(Fault::message("JSON parser does not support UTF-16 or UTF-32"));
    }
    let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
    let unescaped = &mut lua.session().text.borrow_mut();
    let mut decoder = Decoder { lua, settings, text, at: 0, token_start: 0, unescaped };
    let token = decoder.token();
    decoder.value(token, 0)?;
    decoder.expect(Token::End, "the end")?;
    Ok(1)
}

/// Reading a string, number, boolean or null also pushes it.
#[derive(Clone, Copy, PartialEq)]
enum Token {
    ObjectBegin,
    ObjectEnd,
    ArrayBegin,
    ArrayEnd,
    String,
    Number,
    Boolean,
    Null,
    Colon,
    Comma,
    End,
    Invalid(&'static str),
}

impl Token {
    fn name(self) -> &'static str {
        match self {
            Self::ObjectBegin => "T_OBJ_BEGIN",
            Self::ObjectEnd => "T_OBJ_END",
            Self::ArrayBegin => "T_ARR_BEGIN",
            Self::ArrayEnd => "T_ARR_END",
            Self::String => "T_STRING",
            Self::Number => "T_NUMBER",
            Self::Boolean => "T_BOOLEAN",
            Self::Null => "T_NULL",
            Self::Colon => "T_COLON",
            Self::Comma => "T_COMMA",
            Self::End => "T_END",
            Self::Invalid(reason) => reason,
        }
    }
}

struct Decoder<'a> {
    lua: Lua<'a>,
    settings: Settings,
    text: &'a [u8],
    at: usize,
    token_start: usize,
    unescaped: &'a mut Vec<u8>,
}

impl Decoder<'_> {
    fn unexpected(&self, found: Token, expected: &str) -> Fault {
        let (found, character) = (found.name(), self.token_start + 1);
        Fault::message(format!("Expected {expected} but found {found} at character {character}"))
    }

    fn expect(&mut self, wanted: Token, description: &str) -> Result<(), Fault> {
        match self.token() {
            found if found == wanted => Ok(()),
            found => Err(self.unexpected(found, description)),
        }
    }

    /// Finishes pushing the value that begins with `token`.
    fn value(&mut self, token: Token, depth: usize) -> Result<(), Fault> {
        self.lua.spend(1)?;
        match token {
            Token::String | Token::Number | Token::Boolean | Token::Null => Ok(()),
            Token::ObjectBegin => self.object(depth + 1),
            Token::ArrayBegin => self.array(depth + 1),
            _ => Err(self.unexpected(token, "value")),
        }
    }

    fn open_table(&mut self, depth: usize) -> Result<Token, Fault> {
        if depth > MAX_NESTING.min(self.settings.decode_max_depth as usize) || !self.lua.reserve(4)
        {
            return Err(Fault::message(format!(
                "Found too many nested data structures ({depth}) at character {}",
                self.at
            )));
        }
        self.lua.push_table(0, 0);
        Ok(self.token())
    }

    fn object(&mut self, depth: usize) -> Result<(), Fault> {
        let mut token = self.open_table(depth)?;
        if token == Token::ObjectEnd {
            return Ok(());
        }
        while token == Token::String {
            self.expect(Token::Colon, "colon")?;
            token = self.token();
            self.value(token, depth)?;
            self.lua.set_entry(-3)?;
            token = match self.token() {
                Token::Comma => self.token(),
                Token::ObjectEnd => return Ok(()),
                other => return Err(self.unexpected(other, "comma or object end")),
            };
        }
        Err(self.unexpected(token, "object key string"))
    }

    fn array(&mut self, depth: usize) -> Result<(), Fault> {
        let lua = self.lua;
        let mut token = self.open_table(depth)?;
        let mut length = 0;
        while length > 0 || token != Token::ArrayEnd {
            self.value(token, depth)?;
            length += 1;
            lua.set_element(-2, length);
            token = match self.token() {
                Token::Comma => self.token(),
                Token::ArrayEnd => break,
                other => return Err(self.unexpected(other, "comma or array end")),
            };
        }
        if self.settings.mark_arrays == Switch::On {
            lua.push_table(0, 1);
            lua.push_boolean(true);
            lua.set_field(-2, ARRAY_MARK);
            lua.set_metatable(-2);
        }
        Ok(())
    }

    fn token(&mut self) -> Token {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.text.get(self.at) {
            self.at += 1;
        }
        self.token_start = self.at;
        let lua = self.lua;
        let (token, length) = match &self.text[self.at..] {
            [] => (Token::End, 0),
            [b'{', ..] => (Token::ObjectBegin, 1),
            [b'}', ..] => (Token::ObjectEnd, 1),
            [b'[', ..] => (Token::ArrayBegin, 1),
            [b']', ..] => (Token::ArrayEnd, 1),
            [b':', ..] => (Token::Colon, 1),
            [b',', ..] => (Token::Comma, 1),
            [b'"', ..] => return self.string(),
            word @ ([b't', b'r', b'u', b'e', ..] | [b'f', b'a', b'l', b's', b'e', ..]) => {
                let truth = word[0] == b't';
                lua.push_boolean(truth);
                (Token::Boolean, if truth { 4 } else { 5 })
            }
            [b'n', b'u', b'l', b'l', ..] => {
                lua.push_null();
                (Token::Null, 4)
            }
            _ => return self.number(),
        };
        self.at += length;
        token
    }

    fn number(&mut self) -> Token {
        let rest = &self.text[self.at..];
        let beyond_json = match rest.strip_prefix(b"-").unwrap_or(rest) {
            [b'0', b'x' | b'X' | b'0'..=b'9', ..] => true,
            [a, b, c, ..] if matches!(&[a | 32, b | 32, c | 32], b"inf" | b"nan") => true,
            _ => rest[0] == b'+',
        };
        let allowed = !beyond_json || self.settings.decode_invalid_numbers == Switch::On;
        if !(matches!(rest[0], b'-' | b'0'..=b'9') || beyond_json && allowed) {
            return Token::Invalid("invalid token");
        }
        let Some((value, length)) = number::parse_prefix(rest).filter(|_| allowed) else {
            return Token::Invalid("invalid number");
        };
        self.lua.push_number(value);
        self.at += length;
        Token::Number
    }

    fn string(&mut self) -> Token {
        let (text, start) = (self.text, self.at + 1);
        let mut at = memchr::memchr2(b'"', b'\\', &text[start..]).map_or(text.len(), |n| start + n);
        let mut content = &text[start..at];
        if text.get(at) != Some(&b'"') {
            self.unescaped.clear();
            self.unescaped.extend_from_slice(content);
            if let Err(reason) = unescape_until_quote(text, &mut at, self.unescaped) {
                self.token_start = at;
                return Token::Invalid(reason);
            }
            content = self.unescaped;
        }
        self.lua.push_bytes(content);
        self.at = at + 1;
        Token::String
    }
}

/// Moves `at` to the closing quote, or to the fault. Escapes come too close together for a vector
/// search between them to pay.
#[inline]
fn unescape_until_quote(
    text: &[u8],
    at: &mut usize,
    output: &mut Vec<u8>,
) -> Result<(), &'static str> {
    loop {
        let (byte, length) = match *text.get(*at).ok_or("unexpected end of string")? {
            b'"' => return Ok(()),
            b'\\' => match unescape(&text[*at..])? {
                (ascii @ ..='\x7f', length) => (ascii as u8, length),
                (wide, length) => {
                    output.extend_from_slice(wide.encode_utf8(&mut [0; 4]).as_bytes());
                    *at += length;
                    continue;
                }
            },
            plain => (plain, 1),
        };
        output.push(byte);
        *at += length;
    }
}

/// The character for the escape that `text` begins with, and the escape's length.
#[inline]
fn unescape(text: &[u8]) -> Result<(char, usize), &'static str> {
    let character = match text.get(1) {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let units = text.chunks_exact(6).take(2).map_while(|escape| {
                let push = |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
                escape.strip_prefix(b"\\u")?.iter().try_fold(0, push)
            });
            return match char::decode_utf16(units).next() {
                Some(Ok(character)) => Ok((character, 6 * character.len_utf16())),
                _ => Err("invalid unicode escape code"),
            };
        }
        _ => return Err("invalid escape code"),
    };
    Ok((character, 2))
}
