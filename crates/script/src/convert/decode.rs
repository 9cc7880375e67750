//! Reads back what the engine has just encoded. The input is trusted to be whole and well formed.

/// A scalar, or the start of an aggregate whose members follow.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Status(&'a [u8]),
    Error(&'a [u8]),
    Integer(i64),
    Bulk(&'a [u8]),
    /// RESP2's missing string or array.
    Missing,
    /// RESP3's null.
    Null,
    Boolean(bool),
    Double(&'a [u8]),
    BigNumber(&'a [u8]),
    Verbatim {
        format: &'a [u8],
        text: &'a [u8],
    },
    Array(usize),
    Set(usize),
    /// Of this many pairs.
    Map(usize),
}

pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    #[inline]
    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken = &self.0[..length];
        self.0 = &self.0[length + 2..];
        taken
    }

    fn line(&mut self) -> &'a [u8] {
        self.take(self.0.iter().take_while(|&&byte| byte != b'\r').count())
    }

    #[inline]
    fn integer(&mut self) -> i64 {
        let negative = self.0[0] == b'-';
        let (mut length, mut magnitude) = (usize::from(negative), 0_i64);
        while self.0[length] != b'\r' {
            magnitude = magnitude.wrapping_mul(10).wrapping_add(i64::from(self.0[length] & 15));
            length += 1;
        }
        self.take(length);
        if negative { magnitude.wrapping_neg() } else { magnitude }
    }

    #[inline]
    pub fn item(&mut self) -> Item<'a> {
        // Some commands have no reply at all.
        let Some(&kind) = self.0.split_off_first() else { return Item::Missing };
        match kind {
            b'$' => {
                usize::try_from(self.integer()).map_or(Item::Missing, |n| Item::Bulk(self.take(n)))
            }
            b':' => Item::Integer(self.integer()),
            b'*' | b'>' => usize::try_from(self.integer()).map_or(Item::Missing, Item::Array),
            _ => self.rarer_item(kind),
        }
    }

    fn rarer_item(&mut self, kind: u8) -> Item<'a> {
        match kind {
            b'+' => Item::Status(self.line()),
            b'-' => Item::Error(self.line()),
            b',' => Item::Double(self.line()),
            b'(' => Item::BigNumber(self.line()),
            b'#' => Item::Boolean(self.line() == b"t"),
            b'~' => Item::Set(self.integer() as usize),
            b'%' => Item::Map(self.integer() as usize),
            b'=' => {
                let length = self.integer() as usize;
                let body = self.take(length);
                Item::Verbatim { format: &body[..3], text: &body[4..] }
            }
            b'|' => {
                let attributes = self.integer() as usize;
                self.skip(2 * attributes);
                self.item()
            }
            _ => {
                self.line();
                Item::Null
            }
        }
    }

    fn skip(&mut self, count: usize) {
        for _ in 0..count {
            match self.item() {
                Item::Array(length) | Item::Set(length) => self.skip(length),
                Item::Map(pairs) => self.skip(2 * pairs),
                _ => {}
            }
        }
    }
}
