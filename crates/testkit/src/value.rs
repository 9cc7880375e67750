//! One RESP2 or RESP3 reply, keeping every distinction that the wire makes.

use std::fmt;
use std::io::{self, BufRead, Read};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Simple(String),
    Error(String),
    Integer(i64),
    Bulk(Vec<u8>),
    Array(Vec<Value>),
    /// RESP2's `$-1`.
    NullBulk,
    /// RESP2's `*-1`.
    NullArray,
    /// RESP3's `_`.
    Null,
    Boolean(bool),
    /// The digits as sent, so that formatting is compared too.
    Double(String),
    BigNumber(String),
    /// The payload with its format prefix, such as `txt:`.
    Verbatim(Vec<u8>),
    Map(Vec<(Value, Value)>),
    Set(Vec<Value>),
    Push(Vec<Value>),
    /// Attributes, and the reply that they describe.
    Attributed(Vec<(Value, Value)>, Box<Value>),
}

impl Value {
    pub fn bulk(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bulk(bytes.as_ref().to_vec())
    }

    /// Decodes the next reply.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        let Some((&kind, rest)) = line.strip_suffix(b"\r\n").and_then(<[u8]>::split_first) else {
            return Err(if line.ends_with(b"\n") { malformed(&line) } else { closed() });
        };
        let text = || String::from_utf8_lossy(rest).into_owned();
        let length = || text().parse::<usize>().map_err(|_| malformed(&line));
        Ok(match (kind, rest) {
            (b'+', _) => Self::Simple(text()),
            (b'-', _) => Self::Error(text()),
            (b':', _) => Self::Integer(text().parse().map_err(|_| malformed(&line))?),
            (b',', _) => Self::Double(text()),
            (b'(', _) => Self::BigNumber(text()),
            (b'_', b"") => Self::Null,
            (b'#', b"t" | b"f") => Self::Boolean(rest == b"t"),
            (b'$', b"-1") => Self::NullBulk,
            (b'*', b"-1") => Self::NullArray,
            (b'$', _) => Self::Bulk(read_blob(input, length()?)?),
            (b'=', _) => Self::Verbatim(read_blob(input, length()?)?),
            (b'*', _) => Self::Array(read_items(input, length()?)?),
            (b'~', _) => Self::Set(read_items(input, length()?)?),
            (b'>', _) => Self::Push(read_items(input, length()?)?),
            (b'%', _) => Self::Map(read_pairs(input, length()?)?),
            (b'|', _) => Self::Attributed(read_pairs(input, length()?)?, Self::read(input)?.into()),
            _ => return Err(malformed(&line)),
        })
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::NullBulk | Self::NullArray)
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    /// The message of an error, without the leading `-`.
    #[track_caller]
    pub fn error(&self) -> &str {
        match self {
            Self::Error(message) => message,
            _ => panic!("expected an error, got {self:?}"),
        }
    }

    /// An integer reply, or a string that holds one.
    #[track_caller]
    pub fn integer(&self) -> i64 {
        match self {
            Self::Integer(number) => Some(*number),
            _ => self.text().parse().ok(),
        }
        .unwrap_or_else(|| panic!("expected an integer, got {self:?}"))
    }

    /// The bytes of any kind of string.
    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        self.string().unwrap_or_else(|| panic!("expected a string, got {self:?}"))
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("the string is UTF-8")
    }

    /// The elements of an array, set or push.
    #[track_caller]
    pub fn items(&self) -> &[Value] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) => items,
            _ => panic!("expected an array, got {self:?}"),
        }
    }

    /// The entries of a map, or of the flat array that stands for one in RESP2.
    #[track_caller]
    pub fn pairs(&self) -> Vec<(&Value, &Value)> {
        match self {
            Self::Map(pairs) => pairs.iter().map(|(name, value)| (name, value)).collect(),
            _ => self.items().chunks(2).map(|pair| (&pair[0], &pair[1])).collect(),
        }
    }

    /// The entry called `name` among [`Self::pairs`].
    #[track_caller]
    pub fn field(&self, name: &str) -> &Value {
        match self.pairs().into_iter().find(|(candidate, _)| **candidate == name) {
            Some((_, value)) => value,
            None => panic!("no field {name} in {self:?}"),
        }
    }

    /// What follows `name:` in a text of such lines, as INFO gives.
    #[track_caller]
    pub fn line(&self, name: &str) -> &str {
        let found = self.text().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        found.unwrap_or_else(|| panic!("no line {name} in {self:?}"))
    }

    fn string(&self) -> Option<&[u8]> {
        match self {
            Self::Simple(text) | Self::Double(text) | Self::BigNumber(text) => {
                Some(text.as_bytes())
            }
            Self::Bulk(bytes) => Some(bytes),
            Self::Verbatim(bytes) => bytes.get("txt:".len()..),
            _ => None,
        }
    }
}

/// Any kind of string with this text is equal; an error is not.
impl PartialEq<&str> for Value {
    fn eq(&self, text: &&str) -> bool {
        self.string() == Some(text.as_bytes())
    }
}

impl PartialEq<i64> for Value {
    fn eq(&self, number: &i64) -> bool {
        matches!(self, Self::Integer(own) if own == number)
    }
}

/// One line, with RESP's type marks wherever the shape alone would be ambiguous.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let map = |f: &mut fmt::Formatter, pairs: &[(Value, Value)]| {
            f.debug_map().entries(pairs.iter().map(|(name, value)| (name, value))).finish()
        };
        match self {
            Self::Simple(text) => write!(f, "+{text}"),
            Self::Error(message) => write!(f, "-{message}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Bulk(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Array(items) => write!(f, "{items:?}"),
            Self::NullBulk => f.write_str("$-1"),
            Self::NullArray => f.write_str("*-1"),
            Self::Null => f.write_str("null"),
            Self::Boolean(truth) => write!(f, "{truth}"),
            Self::Double(digits) => write!(f, ",{digits}"),
            Self::BigNumber(digits) => write!(f, "({digits}"),
            Self::Verbatim(bytes) => write!(f, "=\"{}\"", bytes.escape_ascii()),
            Self::Map(pairs) => map(f, pairs),
            Self::Set(items) => write!(f, "~{items:?}"),
            Self::Push(items) => write!(f, ">{items:?}"),
            Self::Attributed(pairs, value) => {
                f.write_str("|")?;
                map(f, pairs)?;
                write!(f, " {value:?}")
            }
        }
    }
}

fn read_blob(input: &mut impl BufRead, length: usize) -> io::Result<Vec<u8>> {
    let mut blob = Vec::new();
    input.take(length as u64).read_to_end(&mut blob)?;
    let mut ending = [0; 2];
    input.read_exact(&mut ending)?;
    if &ending == b"\r\n" { Ok(blob) } else { Err(malformed(&ending)) }
}

fn read_items(input: &mut impl BufRead, count: usize) -> io::Result<Vec<Value>> {
    (0..count).map(|_| Value::read(input)).collect()
}

fn read_pairs(input: &mut impl BufRead, count: usize) -> io::Result<Vec<(Value, Value)>> {
    (0..count).map(|_| Ok((Value::read(input)?, Value::read(input)?))).collect()
}

fn malformed(bytes: &[u8]) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("not RESP: {}", bytes.escape_ascii()))
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed the connection")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(wire: &str) -> io::Result<Value> {
        Value::read(&mut wire.as_bytes())
    }

    #[test]
    fn keeps_every_type_apart() {
        let wire = "*12\r\n+OK\r\n-ERR no\r\n:-3\r\n$4\r\na\r\nb\r\n$-1\r\n*-1\r\n_\r\n#t\r\n\
                    ,1.5\r\n=6\r\ntxt:hi\r\n%1\r\n+k\r\n~1\r\n(7\r\n|1\r\n+a\r\n:1\r\n>0\r\n";
        assert_eq!(
            format!("{:?}", read(wire).unwrap()),
            r#"[+OK, -ERR no, -3, "a\r\nb", $-1, *-1, null, true, ,1.5, ="txt:hi", {+k: ~[(7]}, |{+a: 1} >[]]"#
        );
    }

    #[test]
    fn tells_a_cut_reply_from_a_malformed_one() {
        for cut in ["", "+O", "$5\r\nab", "*2\r\n:1\r\n"] {
            assert_eq!(read(cut).unwrap_err().kind(), io::ErrorKind::UnexpectedEof, "{cut:?}");
        }
        for bad in ["+OK\n", "?1\r\n", ":x\r\n", "$1\r\nabc\r\n", "*-2\r\n"] {
            assert_eq!(read(bad).unwrap_err().kind(), io::ErrorKind::InvalidData, "{bad:?}");
        }
    }

    #[test]
    fn an_error_never_equals_its_text() {
        assert_eq!(Value::bulk("OK"), "OK");
        assert_ne!(Value::Error("OK".into()), "OK");
    }
}
