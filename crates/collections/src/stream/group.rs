//! A consumer group: how far it has read, and which consumer owes which acknowledgement.

use std::collections::BTreeMap;

use slab::Slab;

use super::id_map::IdMap;
use super::{Entries, Entry, Progress, StreamId};

/// Names a consumer within its group, until that consumer is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerId(usize);

/// An entry that was delivered and has not been acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending {
    pub consumer: ConsumerId,
    pub delivery_time_ms: i64,
    pub delivery_count: u64,
}

impl Pending {
    pub fn first(consumer: ConsumerId, now_ms: i64) -> Self {
        Self { consumer, delivery_time_ms: now_ms, delivery_count: 1 }
    }

    /// After one more delivery. The count stops at the most that a reply can hold.
    pub fn again(self, now_ms: i64) -> Self {
        let delivery_count = self.delivery_count.min(i64::MAX as u64 - 1) + 1;
        Self { delivery_time_ms: now_ms, delivery_count, ..self }
    }

    pub fn idle_ms(self, now_ms: i64) -> i64 {
        now_ms.saturating_sub(self.delivery_time_ms).max(0)
    }
}

#[derive(Clone, Debug)]
pub struct Consumer {
    name: Box<[u8]>,
    /// When it last tried to read or claim.
    pub seen_time_ms: i64,
    /// When it last got an entry.
    pub active_time_ms: Option<i64>,
    pending: IdMap<()>,
}

impl Consumer {
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    pub fn pending_from(&self, start: StreamId) -> impl Iterator<Item = StreamId> {
        self.pending.iter_from(start).map(|(id, ())| id)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub progress: Progress,
    pending: IdMap<Pending>,
    consumers: Slab<Consumer>,
    consumer_ids: BTreeMap<Box<[u8]>, ConsumerId>,
}

impl Group {
    pub fn consumer_count(&self) -> usize {
        self.consumers.len()
    }

    /// In order of name.
    pub fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.consumer_ids.values().map(|&id| self.consumer(id))
    }

    pub fn find_consumer(&self, name: &[u8]) -> Option<ConsumerId> {
        self.consumer_ids.get(name).copied()
    }

    pub fn consumer(&self, id: ConsumerId) -> &Consumer {
        &self.consumers[id.0]
    }

    pub fn consumer_mut(&mut self, id: ConsumerId) -> &mut Consumer {
        &mut self.consumers[id.0]
    }

    /// Finds or adds a consumer, marks it as seen, and says whether it is new.
    pub fn see_consumer(&mut self, name: &[u8], now_ms: i64) -> (ConsumerId, bool) {
        if let Some(id) = self.find_consumer(name) {
            self.consumer_mut(id).seen_time_ms = now_ms;
            return (id, false);
        }
        let id = ConsumerId(self.consumers.insert(Consumer {
            name: name.into(),
            seen_time_ms: now_ms,
            active_time_ms: None,
            pending: IdMap::default(),
        }));
        self.consumer_ids.insert(name.into(), id);
        (id, true)
    }

    /// Removes a consumer with its pending entries, and counts those.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(self.consumer_ids.remove(name)?.0);
        for id in consumer.pending_from(StreamId::MIN) {
            self.pending.remove(id);
        }
        Some(consumer.pending_count())
    }

    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    pub fn pending(&self, id: StreamId) -> Option<Pending> {
        self.pending.get(id).copied()
    }

    pub fn pending_from(&self, start: StreamId) -> impl Iterator<Item = (StreamId, Pending)> {
        self.pending.iter_from(start).map(|(id, pending)| (id, *pending))
    }

    /// The entries that `consumer` owes, from `start` on.
    pub fn pending_of(
        &self,
        consumer: &Consumer,
        start: StreamId,
    ) -> impl Iterator<Item = (StreamId, Pending)> {
        consumer.pending_from(start).filter_map(|id| Some((id, self.pending(id)?)))
    }

    pub fn last_pending_id(&self) -> Option<StreamId> {
        self.pending.last_id()
    }

    /// Records a delivery, taking the entry from any other consumer that had it.
    pub fn set_pending(&mut self, id: StreamId, pending: Pending) -> Option<Pending> {
        let previous = self.pending.insert(id, pending);
        let previous_owner = previous.map(|previous| previous.consumer);
        if previous_owner != Some(pending.consumer) {
            if let Some(owner) = previous_owner {
                self.consumer_mut(owner).pending.remove(id);
            }
            self.consumer_mut(pending.consumer).pending.insert(id, ());
        }
        previous
    }

    /// Drops a pending entry, and says whether there was one.
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(pending) = self.pending.remove(id) else { return false };
        self.consumer_mut(pending.consumer).pending.remove(id);
        true
    }

    /// Visits up to `limit` entries that the group has not read, and counts them. They become
    /// pending for `owner`, if there is one.
    pub fn deliver(
        &mut self,
        entries: &Entries,
        owner: Option<ConsumerId>,
        limit: usize,
        now_ms: i64,
        mut visit: impl FnMut(Entry),
    ) -> usize {
        let Some(start) = self.progress.last_id.successor() else { return 0 };
        let extent = entries.extent();
        entries.scan(start..=StreamId::MAX, limit, |entry| {
            self.progress.advance(entry.id, &extent);
            if let Some(consumer) = owner {
                self.set_pending(entry.id, Pending::first(consumer, now_ms));
                self.consumer_mut(consumer).active_time_ms = Some(now_ms);
            }
            visit(entry);
        })
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let owned = |consumer: &Consumer| consumer.name.len() * 2 + consumer.pending.memory_bytes();
        self.pending.memory_bytes()
            + super::tree_bytes(&self.consumer_ids)
            + self.consumers.capacity() * size_of::<Consumer>()
            + self.consumers().map(owned).sum::<usize>()
    }
}
