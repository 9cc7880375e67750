//! Writes RDB's primitives: the inverse of [`crate::cursor`].

use mooli_collections::{Element, short};

pub(crate) trait Put {
    fn put_after<const N: usize>(&mut self, head: [u8; N], bytes: &[u8]);

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.put_after([], bytes);
    }

    #[inline]
    fn put_length(&mut self, length: u64) {
        if length < 1 << 6 {
            self.put(&[length as u8]);
        } else if length < 1 << 14 {
            self.put(&(length as u16 | 0x4000).to_be_bytes());
        } else if let Ok(length) = u32::try_from(length) {
            self.put_after([0x80], &length.to_be_bytes());
        } else {
            self.put_after([0x81], &length.to_be_bytes());
        }
    }

    #[inline(always)]
    fn put_string(&mut self, bytes: &[u8]) {
        if bytes.len() < 1 << 6 {
            return self.put_after([bytes.len() as u8], bytes);
        }
        self.put_length(bytes.len() as u64);
        self.put(bytes);
    }

    /// A string, as an integer if it spells a small one.
    #[inline(always)]
    fn put_element(&mut self, element: Element) {
        match element.integer() {
            Some(number) => self.put_integer(number),
            None => self.put_string(&element.text()),
        }
    }

    #[inline]
    fn put_integer(&mut self, number: i64) {
        let [a, b, c, d, ..] = number.to_le_bytes();
        match number {
            -0x80..0x80 => self.put(&[0xc0, a]),
            -0x8000..0x8000 => self.put(&[0xc1, a, b]),
            -0x8000_0000..0x8000_0000 => self.put(&[0xc2, a, b, c, d]),
            _ => self.put_string(itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    #[inline]
    fn put_time_ms(&mut self, time_ms: i64) {
        self.put(&time_ms.to_le_bytes());
    }
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn put_after<const N: usize>(&mut self, head: [u8; N], bytes: &[u8]) {
        short::append(self, head, N, bytes);
    }
}
