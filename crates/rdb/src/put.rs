//! Writes RDB's primitives: the inverse of [`crate::cursor`].

use mooli_collections::Element;

pub(crate) trait Put {
    fn put(&mut self, bytes: &[u8]);

    #[inline]
    fn put_length(&mut self, length: u64) {
        if length < 1 << 6 {
            self.put(&[length as u8]);
        } else if length < 1 << 14 {
            self.put(&(length as u16 | 0x4000).to_be_bytes());
        } else if let Ok(length) = u32::try_from(length) {
            self.put(&[0x80]);
            self.put(&length.to_be_bytes());
        } else {
            self.put(&[0x81]);
            self.put(&length.to_be_bytes());
        }
    }

    #[inline]
    fn put_string(&mut self, bytes: &[u8]) {
        self.put_length(bytes.len() as u64);
        self.put(bytes);
    }

    /// A string, as an integer if it spells a small one.
    #[inline]
    fn put_element(&mut self, element: Element) {
        let Some(number) = element.integer() else { return self.put_string(&element.text()) };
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
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}
