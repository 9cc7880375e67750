//! Elements that can be read from either end.
//!
//! Each ends with a second copy of its tag, after a second copy of its length if it is long
//! text. An element that is only a tag needs no trailer.

use super::{Element, Encoded, LONG, SIZES, append_number, long_width, read_number, write_number};

/// An element ready to be written with its trailer.
#[derive(Clone, Copy)]
pub(crate) struct Mirrored<'a>(Encoded<'a>);

impl<'a> Mirrored<'a> {
    #[inline]
    pub(crate) fn new(element: Element<'a>) -> Self {
        Self(Encoded::new(element))
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.0.size() + trailer_size(self.0.tag)
    }

    /// Fills `out`, which is exactly [`Self::size`] bytes long.
    #[inline]
    pub(crate) fn write(&self, out: &mut [u8]) {
        if let [length @ .., tag] = self.0.write(out) {
            write_number(self.0.number, length);
            *tag = self.0.tag;
        }
    }

    #[inline]
    pub(crate) fn append_to(&self, out: &mut Vec<u8>) {
        self.0.append_to(out);
        if let Some(length_bytes) = trailer_size(self.0.tag).checked_sub(1) {
            append_number(self.0.number, length_bytes, out);
            out.push(self.0.tag);
        }
    }

    /// Whether `bytes` starts with this element.
    #[inline]
    pub(crate) fn starts(&self, bytes: &[u8]) -> bool {
        self.0.starts(bytes)
    }
}

#[inline]
fn trailer_size(tag: u8) -> usize {
    if tag < LONG { usize::from(SIZES[usize::from(tag)] > 1) } else { 1 + long_width(tag) }
}

/// The size of the element that starts `bytes`.
#[inline]
pub(crate) fn first_size(bytes: &[u8]) -> usize {
    super::size(bytes) + trailer_size(bytes[0])
}

/// The size of the element that ends `bytes`.
#[inline]
pub(crate) fn last_size(bytes: &[u8]) -> usize {
    let (&tag, rest) = bytes.split_last().expect("an element ends here");
    if tag < LONG {
        usize::from(SIZES[usize::from(tag)]) + trailer_size(tag)
    } else {
        2 * trailer_size(tag) + read_number(&rest[rest.len() - long_width(tag)..]) as usize
    }
}

/// Where element `index` of the `len` in `bytes` starts, found from the nearer end.
/// An `index` of `len` gives the end.
#[inline]
pub(crate) fn offset(bytes: &[u8], len: usize, index: usize) -> usize {
    if index <= len / 2 {
        (0..index).fold(0, |at, _| at + first_size(&bytes[at..]))
    } else {
        (index..len).fold(bytes.len(), |at, _| at - last_size(&bytes[..at]))
    }
}
