//! Removing the oldest entries.

use super::{Entries, Stream, StreamId};

/// Which entries are due for removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    MaxLen(u64),
    MinId(StreamId),
}

/// What removing an entry means for the groups that still refer to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// It stays on their pending lists.
    #[default]
    Keep,
    /// It leaves their pending lists too.
    Delete,
    /// It is spared until every group has read and acknowledged it.
    Respect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trim {
    pub threshold: Threshold,
    /// Stop at the first node that is only partly due. As in Redis, this holds only with
    /// [`References::Keep`].
    pub approximate: bool,
    /// Stop at the first node that would take the number removed past this.
    pub limit: u64,
    pub references: References,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trimmed {
    pub count: u64,
    /// The entries that were removed although a lower one was spared, in order.
    pub past_spared: Vec<StreamId>,
}

/// The live entries of one node.
struct Span {
    count: u64,
    last_id: StreamId,
    last_base: StreamId,
}

impl Threshold {
    fn is_due(self, entries: &Entries, count: u64, last_id: StreamId) -> bool {
        match self {
            Self::MaxLen(len) => entries.len() - count >= len,
            Self::MinId(id) => last_id < id,
        }
    }
}

impl Entries {
    /// The node that holds the block with this base. Once `is_enough`, the rest of a long node
    /// is not counted.
    fn span(&self, base: StreamId, is_enough: impl Fn(&Span) -> bool) -> Span {
        let mut span = Span { count: 0, last_id: base, last_base: base };
        let mut number = None;
        for block in self.blocks_from(base) {
            if *number.get_or_insert(block.node.number) != block.node.number {
                break;
            }
            span = Span {
                count: span.count + block.live_count(),
                last_id: block.last,
                last_base: block.base,
            };
            if is_enough(&span) {
                break;
            }
        }
        span
    }
}

impl Stream {
    /// Removes entries from the front, telling `released` of each pending entry that a group
    /// loses by it.
    pub fn trim(&mut self, trim: Trim, mut released: impl FnMut(&[u8], StreamId)) -> Trimmed {
        let mut trimmed = Trimmed::default();
        let mut has_spared = false;
        let horizon = match trim.references {
            References::Respect => self.slowest_group_id(),
            _ => StreamId::MAX,
        };
        let mut next = self.entries.seek(StreamId::MIN).map(|(block, slot)| (block.base, slot));
        while let Some((base, first)) = next {
            if !trim.threshold.is_due(&self.entries, 1, first.id) {
                break;
            }
            let is_due =
                |span: &Span| trim.threshold.is_due(&self.entries, span.count, span.last_id);
            let span = self.entries.span(base, |span| !is_due(span));
            if span.count > trim.limit - trimmed.count {
                break;
            }
            let is_wholly_due = is_due(&span);
            if trim.references == References::Keep && is_wholly_due {
                while let Some(base) = self.first_base().filter(|&base| base <= span.last_base) {
                    self.entries.remove_block(base);
                }
                trimmed.count += span.count;
                next = self.entries.seek(first.id).map(|(block, slot)| (block.base, slot));
                continue;
            }
            if trim.references == References::Keep && trim.approximate {
                break;
            }
            while let Some((base, slot)) = next.filter(|&(base, _)| base <= span.last_base) {
                if slot.id > horizon || !trim.threshold.is_due(&self.entries, 1, slot.id) {
                    return trimmed;
                }
                if trim.references == References::Respect && self.is_referenced(slot.id) {
                    has_spared = true;
                } else {
                    if trim.references == References::Delete {
                        self.release(slot.id, |group| released(group, slot.id));
                    }
                    self.entries.remove(base, slot.ordinal);
                    trimmed.count += 1;
                    trimmed.past_spared.extend(has_spared.then_some(slot.id));
                }
                let found = slot.id.successor().and_then(|start| self.entries.seek(start));
                next = found.map(|(block, slot)| (block.base, slot));
            }
            // Redis does not look further to make up for entries spared in such a node.
            if !is_wholly_due && matches!(trim.threshold, Threshold::MaxLen(_)) {
                break;
            }
        }
        trimmed
    }

    fn first_base(&self) -> Option<StreamId> {
        self.entries.blocks_from(StreamId::MIN).next().map(|block| block.base)
    }
}
