//! Replies, and reading them in RESP2 or RESP3.

use std::borrow::Cow;
use std::io::{self, BufRead, ErrorKind, Read};

const MAX_DEPTH: usize = 128;
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Nil,
    Status(Vec<u8>),
    Error(String),
    Integer(i64),
    Double(Vec<u8>),
    BigNumber(Vec<u8>),
    Boolean(bool),
    Bulk(Vec<u8>),
    Verbatim(Vec<u8>),
    Array(Vec<Value>),
    Push(Vec<Value>),
    Set(Vec<Value>),
    /// Keys and values in turn, as RESP2 sends them.
    Map(Vec<Value>),
}

impl Value {
    /// Memory grows with what arrives, never with a length that was only declared.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        read_nested(input, 0)
    }

    /// Empty for what is not a kind of string.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Status(bytes)
            | Self::Double(bytes)
            | Self::BigNumber(bytes)
            | Self::Bulk(bytes)
            | Self::Verbatim(bytes) => bytes,
            _ => &[],
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }

    /// Empty for what is not a collection.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) | Self::Push(items) | Self::Set(items) | Self::Map(items) => items,
            _ => &[],
        }
    }

    pub fn pairs(&self) -> &[[Self; 2]] {
        self.items().as_chunks().0
    }

    /// The value under `name` in a map, or nil.
    pub fn field(&self, name: &str) -> &Self {
        let found = self.pairs().iter().find(|[key, _]| key.bytes() == name.as_bytes());
        found.map_or(&Self::Nil, |[_, value]| value)
    }

    /// Whether this is a list that holds `word`.
    pub fn has(&self, word: &str) -> bool {
        self.items().iter().any(|item| item.bytes() == word.as_bytes())
    }

    /// Turns an error reply into a failure.
    pub fn ok(self) -> anyhow::Result<Self> {
        match self {
            Self::Error(message) => Err(anyhow::Error::msg(message)),
            value => Ok(value),
        }
    }
}

fn malformed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the data is not in the Redis protocol")
}

fn ended() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the other side closed the connection")
}

fn read_nested(input: &mut impl BufRead, depth: usize) -> io::Result<Value> {
    if depth > MAX_DEPTH {
        return Err(io::Error::other(format!("the reply nests more than {MAX_DEPTH} levels")));
    }
    let mut line = Vec::new();
    if input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
        return Err(ended());
    }
    let [kind, rest @ .., b'\r', b'\n'] = &line[..] else { return Err(malformed()) };
    let integer = || mooli_resp::parse_integer(rest).ok_or_else(malformed);
    let length = || u64::try_from(integer()?).map_err(|_| malformed());
    let mut items = |count: u64| -> io::Result<Vec<Value>> {
        (0..count).map(|_| read_nested(input, depth + 1)).collect()
    };
    Ok(match kind {
        b'_' => Value::Nil,
        b'$' | b'*' if rest == b"-1" => Value::Nil,
        b'+' => Value::Status(rest.to_vec()),
        b'-' => Value::Error(String::from_utf8_lossy(rest).into()),
        b':' => Value::Integer(integer()?),
        b',' => Value::Double(rest.to_vec()),
        b'(' => Value::BigNumber(rest.to_vec()),
        b'#' => Value::Boolean(rest == b"t"),
        b'$' => Value::Bulk(read_bulk(input, length()?)?),
        b'!' => Value::Error(String::from_utf8_lossy(&read_bulk(input, length()?)?).into()),
        b'=' => {
            Value::Verbatim(read_bulk(input, length()?)?.get(4..).ok_or_else(malformed)?.into())
        }
        b'*' => Value::Array(items(length()?)?),
        b'>' => Value::Push(items(length()?)?),
        b'~' => Value::Set(items(length()?)?),
        b'%' => Value::Map(items(length()? * 2)?),
        b'|' => {
            items(length()? * 2)?;
            read_nested(input, depth + 1)?
        }
        _ => return Err(malformed()),
    })
}

fn read_bulk(input: &mut impl BufRead, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 16) as usize + 2);
    if (input.take(length + 2).read_to_end(&mut bytes)? as u64) < length + 2 {
        return Err(ended());
    }
    (bytes.split_off(length as usize) == b"\r\n").then_some(bytes).ok_or_else(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_are_skipped_and_maps_read_like_flat_arrays() {
        let wire = b"|1\r\n+ttl\r\n:1\r\n%1\r\n$1\r\na\r\n=6\r\ntxt:hi\r\n";
        assert_eq!(Value::read(&mut &wire[..]).unwrap().field("a").text(), "hi");
    }

    #[test]
    fn broken_replies_are_errors() {
        let deep = "*1\r\n".repeat(100_000);
        let huge = ["$9223372036854775807\r\nab", "%9223372036854775807\r\n", &deep];
        for wire in
            ["", "HTTP/1.1 400\r\n", "$1\r\nabc", "*-2\r\n", "=1\r\na\r\n"].iter().chain(&huge)
        {
            assert!(Value::read(&mut wire.as_bytes()).is_err());
        }
    }
}
