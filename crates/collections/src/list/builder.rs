//! Builds a list from head to tail, allocating each block once.

use std::collections::VecDeque;

use super::block::{BLOCK_BYTES, Block};
use super::{LargeList, ListMut};
use crate::packed::USUAL_BYTES;
use crate::packed::mirrored::Mirrored;
use crate::{Element, Kind, Large, Record};

pub struct ListBuilder {
    blocks: VecDeque<Block>,
    /// The elements after those in `blocks`, and how many they are.
    run: Vec<u8>,
    len: usize,
}

impl Default for ListBuilder {
    fn default() -> Self {
        Self { blocks: VecDeque::new(), run: Vec::with_capacity(USUAL_BYTES), len: 0 }
    }
}

impl ListBuilder {
    #[inline(always)]
    pub fn push(&mut self, element: Element) {
        let element = Mirrored::new(element);
        if self.run.len() + element.size() > BLOCK_BYTES {
            self.close_block();
        }
        element.append_to(&mut self.run);
        self.len += 1;
    }

    #[inline(never)]
    fn close_block(&mut self) {
        if self.len > 0 {
            let first = self.blocks.back().map_or(0, Block::end);
            self.blocks.push_back(Block::new(first, &self.run, self.len));
            self.run.clear();
            self.len = 0;
        }
    }

    /// Makes the list the value of `record`.
    pub fn finish(mut self, record: &mut Record) {
        if self.blocks.is_empty() && self.run.len() <= BLOCK_BYTES {
            record.set_packed(Kind::List, &self.run);
            return ListMut::new(record).write_header(0, self.len);
        }
        self.close_block();
        self.blocks.shrink_to_fit();
        record.set_large(Large::List(LargeList::of_blocks(self.blocks)));
    }
}
