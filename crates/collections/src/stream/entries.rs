//! The entries of a stream, in order, and the counters that outlive them.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow, RangeInclusive};

use arrayvec::ArrayVec;

use super::StreamId;
use super::block::{Block, Cursor, Entry, MAX_ENTRIES, Slot};
use super::node::{MAX_ENTRY_BYTES, Node, NodeLimits};

/// How many blocks are left alone after one that would not compress.
const COMPRESSION_BACKOFF: u8 = 7;
const BLOCKS_PER_COMPACTION: usize = 64;

/// What a stream remembers of its past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// New entries must be above this.
    pub last_id: StreamId,
    /// The highest entry deleted by name. Trimming does not count.
    pub max_deleted_id: StreamId,
    pub entries_added: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendError {
    /// The ID is not above the stream's last one.
    NotAscending,
    /// The entry exceeds [`MAX_ENTRY_BYTES`].
    TooLarge,
}

#[derive(Clone, Debug, Default)]
pub struct Entries {
    /// Keyed by base ID. Every block has a live entry.
    blocks: BTreeMap<StreamId, Box<Block>>,
    /// Just before the first live entry of the first block.
    head: Cursor,
    /// Just before the last entry of the last block, where readers that keep up begin.
    newest: Cursor,
    end: Cursor,
    len: u64,
    history: History,
    blocks_to_skip: u8,
}

impl Entries {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn history(&self) -> History {
        self.history
    }

    /// Replaces the counters, unless the last ID would be below a live entry.
    #[must_use]
    pub fn set_history(&mut self, history: History) -> bool {
        let is_valid = !self.has_after(history.last_id);
        if is_valid {
            self.history = history;
        }
        is_valid
    }

    /// Appends an entry; `pairs` holds each name with its value.
    pub fn append<T: AsRef<[u8]>>(
        &mut self,
        id: StreamId,
        pairs: &[[T; 2]],
        limits: NodeLimits,
    ) -> Result<(), AppendError> {
        if id <= self.history.last_id {
            return Err(AppendError::NotAscending);
        }
        let text_bytes: usize = pairs.as_flattened().iter().map(|text| text.as_ref().len()).sum();
        if text_bytes > MAX_ENTRY_BYTES {
            return Err(AppendError::TooLarge);
        }
        let block = match self.blocks.values_mut().next_back() {
            Some(last) if last.node.has_room(text_bytes, limits) && last.accepts(&self.end, id) => {
                last
            }
            _ => {
                let block = self.begin_block(id, pairs, text_bytes, limits);
                self.blocks.entry(id).or_insert(block)
            }
        };
        self.newest = self.end;
        block.push(&mut self.end, id, pairs);
        self.len += 1;
        self.history.last_id = id;
        self.history.entries_added = self.history.entries_added.wrapping_add(1);
        Ok(())
    }

    /// Seals the last block and compresses the one before it, so that readers who are only a
    /// little behind never pay for expanding.
    fn begin_block<T: AsRef<[u8]>>(
        &mut self,
        id: StreamId,
        pairs: &[[T; 2]],
        text_bytes: usize,
        limits: NodeLimits,
    ) -> Box<Block> {
        let mut earlier = self.blocks.values_mut().rev();
        let mut block = match earlier.next() {
            Some(last) => {
                last.seal();
                let node = match last.node {
                    node if node.has_room(text_bytes, limits) => node,
                    node => Node::new(node.number.wrapping_add(1), pairs),
                };
                let mut block = Box::new(Block::new(id, node, pairs));
                block.reserve_like(last);
                block
            }
            None => {
                let block = Box::new(Block::new(id, Node::new(0, pairs), pairs));
                self.head = block.start();
                block
            }
        };
        if let Some(cold) = earlier.next() {
            self.blocks_to_skip = match self.blocks_to_skip {
                0 if cold.payload.compress() => 0,
                0 => COMPRESSION_BACKOFF,
                count => count - 1,
            };
        }
        block.payload.stored.reserve(text_bytes);
        self.end = block.start();
        block
    }

    /// Deletes one entry by name, and says whether it was there.
    pub fn delete(&mut self, id: StreamId) -> bool {
        let Some((block, slot)) = self.find(id) else { return false };
        self.remove(block.base, slot.ordinal);
        self.history.max_deleted_id = self.history.max_deleted_id.max(id);
        true
    }

    pub(super) fn remove(&mut self, base: StreamId, ordinal: u32) {
        let block = self.blocks.get_mut(&base).expect("an entry was found in this block");
        block.delete(ordinal);
        self.len -= 1;
        if block.live_count() == 0 {
            self.remove_block(base);
        } else {
            self.advance_head();
        }
    }

    pub(super) fn remove_block(&mut self, base: StreamId) {
        self.len -= self.blocks.remove(&base).map_or(0, |block| block.live_count());
        if let Some(first) = self.blocks.values().next().filter(|first| first.base > base) {
            self.head = first.start();
            self.advance_head();
        }
        if let Some(last) = self.blocks.values().next_back().filter(|last| last.base < base) {
            self.newest = last.start();
            self.end = last.start();
            while last.step(&mut self.end).is_some() {}
        }
    }

    fn advance_head(&mut self) {
        if let Some(first) = self.blocks.values().next() {
            while !first.is_live(self.head.ordinal) && first.step(&mut self.head).is_some() {}
        }
    }

    /// The blocks that may hold `start` or higher IDs.
    pub(super) fn blocks_from(&self, start: StreamId) -> impl Iterator<Item = &Block> {
        let holder = match self.blocks.last_key_value() {
            Some((&base, last)) if base <= start => Some(last),
            _ => self.blocks.range(..=start).next_back().map(|(_, block)| block),
        };
        let later = std::iter::once_with(move || {
            self.blocks.range((Bound::Excluded(start), Bound::Unbounded)).map(|(_, block)| block)
        });
        let holder = holder.filter(move |block| block.last >= start);
        holder.into_iter().chain(later.flatten()).map(Box::as_ref)
    }

    fn is_last(&self, block: &Block) -> bool {
        self.blocks.last_key_value().is_some_and(|(&base, _)| base == block.base)
    }

    /// The live entries of `block` from `start` on.
    pub(super) fn slots_from<'a>(
        &self,
        block: &'a Block,
        start: StreamId,
    ) -> impl Iterator<Item = Slot> + use<'a> {
        let cursor = if self.newest.previous_id < start && self.is_last(block) {
            self.newest
        } else if self.blocks.first_key_value().is_some_and(|(&base, _)| base == block.base) {
            self.head
        } else {
            block.start()
        };
        block.slots(cursor).skip_while(move |slot| slot.id < start)
    }

    pub(super) fn seek(&self, start: StreamId) -> Option<(&Block, Slot)> {
        self.blocks_from(start)
            .find_map(|block| Some((block, self.slots_from(block, start).next()?)))
    }

    fn find(&self, id: StreamId) -> Option<(&Block, Slot)> {
        self.seek(id).filter(|(_, slot)| slot.id == id)
    }

    pub fn contains(&self, id: StreamId) -> bool {
        self.find(id).is_some()
    }

    pub fn has_after(&self, id: StreamId) -> bool {
        id < self.history.last_id && id.successor().and_then(|start| self.seek(start)).is_some()
    }

    pub fn first_id(&self) -> Option<StreamId> {
        Some(self.blocks.values().next()?.slots(self.head).next()?.id)
    }

    /// The highest live ID, which may be below the history's last one.
    pub fn top_id(&self) -> Option<StreamId> {
        let last = self.blocks.values().next_back()?;
        Some(last.slots(self.newest).last().or_else(|| last.slots(last.start()).last())?.id)
    }

    pub fn get<R>(&self, id: StreamId, read: impl FnOnce(Entry) -> R) -> Option<R> {
        let (block, slot) = self.find(id)?;
        Some(block.payload.with_plain(|payload| read(Entry::new(slot, payload))))
    }

    /// Visits the lowest `limit` entries within `range`, in order, and counts them.
    pub fn scan(
        &self,
        range: RangeInclusive<StreamId>,
        limit: usize,
        mut visit: impl FnMut(Entry),
    ) -> usize {
        let (start, end) = range.into_inner();
        let mut left = limit;
        let _ =
            self.blocks_from(start).take_while(|block| block.base <= end).try_for_each(|block| {
                let slots = self.slots_from(block, start).take_while(|slot| slot.id <= end);
                visit_slots(block, slots, &mut left, &mut visit)
            });
        limit - left
    }

    /// Visits the highest `limit` entries within `range`, highest first, and counts them.
    pub fn scan_back(
        &self,
        range: RangeInclusive<StreamId>,
        limit: usize,
        mut visit: impl FnMut(Entry),
    ) -> usize {
        let (start, end) = range.into_inner();
        let mut left = limit;
        let blocks = self.blocks.range(..=end).rev().map(|(_, block)| block);
        let _ = blocks.take_while(|block| block.last >= start).try_for_each(|block| {
            // Headers can only be read forwards, so ask for no more of them than is needed.
            let wants_newest = left == 1 && block.last <= end && self.is_last(block);
            let start =
                if wants_newest { start.max(self.top_id().unwrap_or(start)) } else { start };
            let slots: ArrayVec<Slot, MAX_ENTRIES> =
                self.slots_from(block, start).take_while(|slot| slot.id <= end).collect();
            visit_slots(block, slots.iter().rev().copied(), &mut left, &mut visit)
        });
        limit - left
    }

    pub(super) fn memory_bytes(&self) -> usize {
        super::tree_bytes(&self.blocks)
            + self.blocks.values().map(|block| block.memory_bytes()).sum::<usize>()
    }

    /// Moves some of the blocks from `start` on, and says where to go on.
    pub(super) fn compact(&mut self, start: StreamId) -> Option<StreamId> {
        let mut blocks = self.blocks.range_mut(start..).map(|(_, block)| block);
        for block in blocks.by_ref().take(BLOCKS_PER_COMPACTION).filter(|block| block.should_move())
        {
            *block = block.clone();
        }
        blocks.next().map(|block| block.base)
    }
}

#[inline]
fn visit_slots(
    block: &Block,
    slots: impl Iterator<Item = Slot>,
    left: &mut usize,
    visit: &mut impl FnMut(Entry),
) -> ControlFlow<()> {
    block.payload.with_plain(|payload| {
        for slot in slots.take(*left) {
            visit(Entry::new(slot, payload));
            *left -= 1;
        }
    });
    if *left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
