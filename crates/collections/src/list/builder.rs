//! Builds a list from head to tail, allocating each block once.

use std::collections::VecDeque;

use super::block::{BLOCK_BYTES, Block};
use super::{End, LargeList, ListMut};
use crate::packed::Encoded;
use crate::packed::linked::Linked;
use crate::{Element, Large, Record};

pub struct ListBuilder {
    blocks: VecDeque<Block>,
    /// The elements after those in `blocks`, the link that should end them, and their number.
    run: Vec<u8>,
    last_link: u8,
    len: usize,
}

impl Default for ListBuilder {
    fn default() -> Self {
        Self {
            blocks: VecDeque::new(),
            run: Vec::with_capacity(2 * BLOCK_BYTES),
            last_link: 0,
            len: 0,
        }
    }
}

impl ListBuilder {
    #[inline(always)]
    pub fn push(&mut self, element: Element) {
        Encoded::with(
            element,
            #[inline(always)]
            |encoded| {
                let linked = Linked(encoded);
                if self.run.len() + linked.size() >= BLOCK_BYTES {
                    std::hint::cold_path();
                    self.close_run();
                    if linked.size() >= BLOCK_BYTES {
                        return self.add(Block::of(element.into(), End::Tail, 0));
                    }
                }
                linked.append_to(&mut self.run, &mut self.last_link);
                self.len += 1;
            },
        );
    }

    #[inline(never)]
    fn close_run(&mut self) {
        if self.len > 0 {
            self.run.push(self.last_link);
            self.add(Block::new(0, &self.run, self.len));
            self.run.clear();
            (self.last_link, self.len) = (0, 0);
        }
    }

    fn add(&mut self, mut block: Block) {
        block.first = self.blocks.back().map_or(0, Block::end);
        self.blocks.push_back(block);
    }

    /// Makes the list the value of `record`.
    pub fn finish(mut self, record: &mut Record) {
        if self.blocks.is_empty() {
            self.run.push(self.last_link);
            return ListMut(record).set_packed(&self.run, self.len);
        }
        self.close_run();
        self.blocks.shrink_to_fit();
        record.set_large(Large::List(LargeList::of_blocks(self.blocks)));
    }
}
