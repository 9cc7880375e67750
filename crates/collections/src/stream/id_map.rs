//! An ordered map from IDs, shaped for lists of pending entries.
//!
//! IDs nearly always arrive at the top and leave from the bottom. Short sorted rings make both
//! constant-time and leave no gaps, where a plain B-tree filled in order stays half empty. A
//! tree over the rings keeps every other pattern logarithmic.

use std::collections::{BTreeMap, VecDeque};

use super::StreamId;

const RING_LEN: usize = 64;

type Ring<V> = VecDeque<(StreamId, V)>;

#[derive(Clone, Debug)]
pub struct IdMap<V> {
    /// Each ring is keyed by the highest ID that belongs in it.
    older: BTreeMap<StreamId, Ring<V>>,
    /// Takes the IDs above all those keys.
    newest: Ring<V>,
    len: usize,
}

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self { older: BTreeMap::new(), newest: Ring::new(), len: 0 }
    }
}

fn search<V>(ring: &Ring<V>, id: StreamId) -> Result<usize, usize> {
    match (ring.front(), ring.back()) {
        (Some(front), _) if front.0 == id => Ok(0),
        (_, Some(back)) if back.0 < id => Err(ring.len()),
        _ => ring.binary_search_by_key(&id, |item| item.0),
    }
}

impl<V> IdMap<V> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The ring for `id`, with its key unless it is the newest.
    fn ring_mut(&mut self, id: StreamId) -> (Option<StreamId>, &mut Ring<V>) {
        if self.newest.front().is_some_and(|front| front.0 <= id) {
            return (None, &mut self.newest);
        }
        match self.older.range_mut(id..).next() {
            Some((&key, ring)) => (Some(key), ring),
            None => (None, &mut self.newest),
        }
    }

    pub fn get(&self, id: StreamId) -> Option<&V> {
        let ring = self.older.range(id..).next().map_or(&self.newest, |(_, ring)| ring);
        search(ring, id).ok().map(|index| &ring[index].1)
    }

    pub fn insert(&mut self, id: StreamId, value: V) -> Option<V> {
        let (_, ring) = self.ring_mut(id);
        let index = match search(ring, id) {
            Ok(index) => return Some(std::mem::replace(&mut ring[index].1, value)),
            Err(index) => index,
        };
        if ring.len() == RING_LEN {
            let upper = match index {
                RING_LEN => Ring::new(),
                _ => ring.split_off(RING_LEN / 2),
            };
            let lower = std::mem::replace(ring, upper);
            self.older.insert(lower[lower.len() - 1].0, lower);
            return self.insert(id, value);
        }
        if ring.len() == ring.capacity() {
            ring.reserve_exact(ring.len().max(4).min(RING_LEN - ring.len()));
        }
        ring.insert(index, (id, value));
        self.len += 1;
        None
    }

    pub fn remove(&mut self, id: StreamId) -> Option<V> {
        let (key, ring) = self.ring_mut(id);
        let (_, value) = ring.remove(search(ring, id).ok()?)?;
        match key {
            Some(key) if ring.is_empty() => drop(self.older.remove(&key)),
            Some(_) if ring.len() <= ring.capacity() / 8 => ring.shrink_to_fit(),
            _ => {}
        }
        self.len -= 1;
        Some(value)
    }

    pub fn iter_from(&self, start: StreamId) -> impl Iterator<Item = (StreamId, &V)> {
        let rings = self.older.range(start..).map(|(_, ring)| ring).chain([&self.newest]);
        rings
            .flat_map(move |ring| ring.range(search(ring, start).unwrap_or_else(|index| index)..))
            .map(|(id, value)| (*id, value))
    }

    pub fn last_id(&self) -> Option<StreamId> {
        let last = self.newest.back().or_else(|| self.older.values().next_back()?.back());
        last.map(|item| item.0)
    }

    pub fn memory_bytes(&self) -> usize {
        let items: usize = self.older.values().chain([&self.newest]).map(Ring::capacity).sum();
        super::tree_bytes(&self.older) + items * size_of::<(StreamId, V)>()
    }
}
