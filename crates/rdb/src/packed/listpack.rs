//! Listpack entries: an encoding byte, the data, and their length backwards.

use super::{BROKEN, END, Item};
use crate::cursor::Cursor;
use crate::error::{Fault, Result, ensure};
use crate::put::Put;

const HEADER_BYTES: usize = 6;
/// The encoding bytes of the wider integers, and their widths.
const INTEGERS: [(u8, usize); 4] = [(0xf1, 2), (0xf2, 3), (0xf3, 4), (0xf4, 8)];

pub(super) fn item<'a>(body: &mut Cursor<'a>) -> Result<Item<'a>> {
    let before = body.rest().len();
    let item = match body.byte()? {
        first @ 0..0x80 => Item::Integer(first.into()),
        first @ 0x80..0xc0 => Item::Bytes(body.take((first & 0x3f).into())?),
        first @ 0xc0..0xe0 => {
            Item::Integer((i16::from_be_bytes([first, body.byte()?]) << 3 >> 3).into())
        }
        first @ 0xe0..0xf0 => {
            let len = u16::from_be_bytes([first & 0x0f, body.byte()?]);
            Item::Bytes(body.take(len.into())?)
        }
        0xf0 => {
            let len = u32::from_le_bytes(body.array()?);
            Item::Bytes(body.take(len.into())?)
        }
        first @ 0xf1..=0xf4 => Item::Integer(body.signed(INTEGERS[usize::from(first - 0xf1)].1)?),
        _ => return Err(Fault::Invalid(BROKEN)),
    };
    let len = before - body.rest().len();
    // Older servers pad a length of all ones, such as 16,383, with a leading zero.
    let padded = body.rest().first() == Some(&0);
    for expected in back_link(len, back_link_width(len + usize::from(padded))) {
        ensure(body.byte()? == expected, BROKEN)?;
    }
    Ok(item)
}

fn back_link_width(len: usize) -> u32 {
    len.ilog2() / 7 + 1
}

fn back_link(len: usize, width: u32) -> impl Iterator<Item = u8> {
    (0..width).map(move |index| {
        let bits = (len >> (7 * (width - 1 - index))) as u8 & 0x7f;
        if index == 0 { bits } else { bits | 0x80 }
    })
}

/// Builds a run of listpack entries.
#[derive(Default, PartialEq)]
pub(crate) struct ListpackWriter {
    bytes: Vec<u8>,
    count: usize,
}

impl ListpackWriter {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.count = 0;
    }

    pub fn integer(&mut self, number: i64) {
        let start = self.bytes.len();
        match number {
            0..128 => self.bytes.push(number as u8),
            -4096..4096 => self.bytes.extend((number as u16 & 0x1fff | 0xc000).to_be_bytes()),
            _ => {
                let fits = |&(_, width): &(u8, usize)| matches!(number >> (8 * width - 1), 0 | -1);
                let (encoding, width) = INTEGERS.into_iter().find(fits).unwrap_or(INTEGERS[3]);
                self.bytes.push(encoding);
                self.bytes.extend_from_slice(&number.to_le_bytes()[..width]);
            }
        }
        self.close(start);
    }

    pub fn string(&mut self, bytes: &[u8]) {
        if let Some(number) = mooli_resp::parse_integer(bytes) {
            return self.integer(number);
        }
        let start = self.bytes.len();
        match bytes.len() {
            len @ 0..64 => self.bytes.push(0x80 | len as u8),
            len @ 64..4096 => self.bytes.extend((0xe000 | len as u16).to_be_bytes()),
            len => {
                self.bytes.push(0xf0);
                self.bytes.extend((len as u32).to_le_bytes());
            }
        }
        self.bytes.extend_from_slice(bytes);
        self.close(start);
    }

    fn close(&mut self, start: usize) {
        let len = self.bytes.len() - start;
        self.bytes.extend(back_link(len, back_link_width(len)));
        self.count += 1;
    }

    /// Writes `runs` as one listpack in an RDB string.
    pub fn put_joined<const N: usize>(runs: [&Self; N], out: &mut impl Put) {
        let len = HEADER_BYTES + runs.iter().map(|run| run.bytes.len()).sum::<usize>() + 1;
        let count: usize = runs.iter().map(|run| run.count).sum();
        out.put_length(len as u64);
        out.put(&(len as u32).to_le_bytes());
        out.put(&u16::try_from(count).unwrap_or(u16::MAX).to_le_bytes());
        runs.iter().for_each(|run| out.put(&run.bytes));
        out.put(&[END]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packed::{Container, Items};

    #[test]
    fn every_width_reads_back() {
        let numbers =
            (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, -1 << bit, (-1 << bit) - 1]);
        let long = vec![b'x'; 20_000];
        let strings = [0, 63, 64, 125, 126, 4095, 4096, 16_377, 16_378, 16_379].map(|n| &long[..n]);
        let expected: Vec<_> = (numbers.chain([i64::MIN, i64::MAX]).map(Item::Integer))
            .chain(strings.map(Item::Bytes))
            .collect();

        let mut writer = ListpackWriter::default();
        expected.iter().for_each(|item| writer.string(&item.text()));
        let mut string = Vec::new();
        ListpackWriter::put_joined([&writer], &mut string);
        let listpack = Cursor::new(&string).string().unwrap();
        let mut items = Items::new(Container::Listpack, &listpack).unwrap();

        assert_eq!(Vec::from_iter(std::iter::from_fn(|| items.next().unwrap())), expected);
    }
}
