//! Client-side caching: remembering who has read a key, and telling them when it changes.
//!
//! Readers are noted and invalidations queued under the key's stripe, so none is missed.
//! As in Redis, keys are tracked by name alone, whatever their database. A client has no list
//! of its keys, so once it has gone the housekeeper looks for them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use mooli_resp::{Protocol, Reply};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::housekeeping::shrink_if_sparse;
use crate::keyspace::Locks;
use crate::{Client, Key, Keyspace};

/// How often the housekeeper looks for trackers that have disconnected.
const PURGE_EVERY_MS: u64 = 1000;
/// After examining this many readers, it leaves the other stripes for its next tick.
const PURGED_PER_TICK: usize = 2000;

/// The IDs of the clients that have read a key, in order.
type Ids = SmallVec<[u64; 2]>;
/// Those of each key of a stripe.
pub(crate) type Readers = HashMap<Box<[u8]>, Ids>;

/// Which reads a client wants tracked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    #[default]
    All,
    OptIn,
    OptOut,
    /// None: it hears of every key under its prefixes instead.
    Broadcast,
}

/// How one client has set up tracking.
#[derive(Clone)]
pub struct Tracker {
    pub client: Arc<Client>,
    pub selection: Selection,
    pub prefixes: BTreeSet<Box<[u8]>>,
    /// The client that gets the invalidations, if another.
    pub redirect: Option<u64>,
    pub redirect_is_broken: bool,
    /// The client is not told of its own writes.
    pub no_loop: bool,
}

#[derive(Default)]
struct Trackers {
    by_id: HashMap<u64, Tracker>,
    by_prefix: BTreeMap<Box<[u8]>, BTreeSet<u64>>,
    /// Clients that have stopped tracking, and may still be among some key's readers.
    former: BTreeSet<u64>,
}

#[derive(Default)]
pub struct Tracking {
    trackers: Mutex<Trackers>,
    has_prefixes: AtomicBool,
    /// How many keys have readers, and how many readers those have in all.
    pub keys: AtomicUsize,
    pub items: AtomicUsize,
}

/// What a transaction has to tell the tracking clients.
#[derive(Default)]
pub(crate) struct Invalidations {
    /// Each changed key, with the client that changed it and those that had read it.
    keys: Vec<(Box<[u8]>, u64, Ids)>,
    pub everything: bool,
}

impl Invalidations {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && !self.everything
    }
}

impl Tracking {
    pub fn get(&self, id: u64) -> Option<Tracker> {
        self.trackers.lock().by_id.get(&id).cloned()
    }

    /// Starts, changes or with `None` ends a client's tracking.
    pub fn set(&self, id: u64, tracker: Option<Tracker>) {
        let Trackers { by_id, by_prefix, former } = &mut *self.trackers.lock();
        let old = by_id.remove(&id);
        if old.as_ref().is_some_and(|old| old.selection != Selection::Broadcast) {
            former.insert(id);
        }
        for prefix in old.into_iter().flat_map(|old| old.prefixes) {
            if by_prefix.get_mut(&prefix).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                by_prefix.remove(&prefix);
            }
        }
        for prefix in tracker.iter().flat_map(|new| &new.prefixes) {
            by_prefix.entry(prefix.clone()).or_default().insert(id);
        }
        by_id.extend(tracker.map(|tracker| (id, tracker)));
        self.has_prefixes.store(!by_prefix.is_empty(), Ordering::SeqCst);
    }

    /// How many clients track, and how many prefixes they follow.
    pub fn counts(&self) -> (usize, usize) {
        let trackers = self.trackers.lock();
        (trackers.by_id.len(), trackers.by_prefix.len())
    }

    #[inline]
    pub fn has_prefixes(&self) -> bool {
        self.has_prefixes.load(Ordering::SeqCst)
    }

    fn forget(&self, readers: &Ids) {
        self.keys.fetch_sub(1, Ordering::Relaxed);
        self.items.fetch_sub(readers.len(), Ordering::Relaxed);
    }
}

impl Keyspace<'_> {
    /// Notes that a client has read `key`.
    pub(crate) fn track(&mut self, key: Key, client: u64) {
        let readers = self.held.get_mut(key.stripe()).readers.entry(key.bytes.into()).or_default();
        self.engine.tracking.keys.fetch_add(readers.is_empty().into(), Ordering::Relaxed);
        if let Err(place) = readers.binary_search(&client) {
            readers.insert(place, client);
            self.engine.tracking.items.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// About the memory that invalidating `key` frees.
    pub(crate) fn tracked_bytes(&self, key: Key) -> usize {
        let readers = self.held.get(key.stripe()).readers.get(key.bytes);
        readers.map_or(0, |ids| key.bytes.len() + size_of_val(&ids[..]))
    }

    #[inline(never)]
    pub(crate) fn invalidate(&mut self, key: Key) {
        let all = &mut self.held.get_mut(key.stripe()).readers;
        let readers = all.remove(key.bytes);
        shrink_if_sparse(all);
        readers.iter().for_each(|readers| self.engine.tracking.forget(readers));
        if readers.is_some() || self.engine.tracking.has_prefixes() {
            self.invalidations.keys.push((
                key.bytes.into(),
                self.author,
                readers.unwrap_or_default(),
            ));
        }
    }

    pub(crate) fn deliver_invalidations(&mut self) {
        let (Invalidations { keys, everything }, tracking) =
            (std::mem::take(&mut self.invalidations), &self.engine.tracking);
        let Trackers { by_id, by_prefix, .. } = &mut *tracking.trackers.lock();
        if everything {
            self.held.for_each(|stripe| {
                std::mem::take(&mut stripe.readers).values().for_each(|ids| tracking.forget(ids))
            });
            return by_id.values_mut().for_each(|tracker| self.tell(tracker, None));
        }
        for (key, author, readers) in &keys {
            for id in readers {
                if let Some(tracker) = by_id.get_mut(id)
                    && tracker.selection != Selection::Broadcast
                    && !(tracker.no_loop && id == author)
                {
                    self.tell(tracker, Some(BTreeSet::from([&**key])));
                }
            }
        }
        for (prefix, ids) in by_prefix.iter() {
            let changed: Vec<_> = keys.iter().filter(|(key, ..)| key.starts_with(prefix)).collect();
            for id in ids.iter().take_while(|_| !changed.is_empty()) {
                let tracker = by_id.get_mut(id).expect("a prefix's followers are trackers");
                let news =
                    changed.iter().filter(|(_, author, _)| !(tracker.no_loop && id == author));
                let news: BTreeSet<_> = news.map(|(key, ..)| &**key).collect();
                if !news.is_empty() {
                    self.tell(tracker, Some(news));
                }
            }
        }
    }

    /// Tells a tracker that these keys have changed, or with `None` that any may have.
    fn tell(&self, tracker: &mut Tracker, keys: Option<BTreeSet<&[u8]>>) {
        let receiver =
            tracker.redirect.map_or(Some(tracker.client.clone()), |id| self.engine.clients.get(id));
        let Some(receiver) = receiver else {
            tracker.redirect_is_broken = true;
            if let Some(id) = tracker.redirect.filter(|_| tracker.client.is_resp3()) {
                let mut frame = Reply::new(Protocol::Resp3);
                frame.push(2);
                frame.bulk("tracking-redir-broken");
                frame.integer(id as i64);
                self.push_to(&tracker.client, &frame);
            }
            return;
        };
        let (protocol, heading): (_, &[_]) = match receiver.is_resp3() {
            true => (Protocol::Resp3, &["invalidate"]),
            false if tracker.redirect.is_some() && receiver.is_subscribed() => {
                (Protocol::Resp2, &["message", "__redis__:invalidate"])
            }
            false => return,
        };
        let mut frame = Reply::new(protocol);
        frame.push(heading.len() + 1);
        heading.iter().for_each(|word| frame.bulk(word));
        match keys {
            Some(keys) => frame.bulks(keys),
            None => frame.null(),
        }
        self.push_to(&receiver, &frame);
    }

    /// Invalidates keys that have not changed, until `tracking-table-max-keys` holds.
    pub(crate) fn limit_tracking(&mut self) {
        let (tracking, limit) = (&self.engine.tracking, self.config().tracking_table_max_keys);
        let excess = || {
            if limit == 0 { 0 } else { tracking.keys.load(Ordering::Relaxed).saturating_sub(limit) }
        };
        let (first, share) = (self.rng.u8(..), excess().div_ceil(64));
        for stripe in (first..=u8::MAX).chain(0..first).take_while(|_| excess() > 0) {
            let _ = self.transact(Locks::Stripes(&[stripe]), |keyspace| {
                let victims = keyspace.held.get_mut(stripe).readers.extract_if(|_, _| true);
                for (key, readers) in victims.take(share.max(16).min(excess())) {
                    tracking.forget(&readers);
                    keyspace.invalidations.keys.push((key, 0, readers));
                }
            });
        }
    }
}

/// The housekeeper's pass over the stripes, which forgets the readers that have disconnected.
#[derive(Default)]
pub(crate) struct Purge {
    next_at_ms: u64,
    departed: Vec<u64>,
    stripe: u8,
}

impl Purge {
    pub fn advance(&mut self, keyspace: &mut Keyspace) {
        let engine = keyspace.engine;
        if self.departed.is_empty() && engine.clock.now_ms() >= self.next_at_ms {
            self.next_at_ms = engine.clock.now_ms() + PURGE_EVERY_MS;
            let former = &mut engine.tracking.trackers.lock().former;
            self.departed = former.extract_if(.., |id| engine.clients.get(*id).is_none()).collect();
        }
        let mut examined = 0;
        while !self.departed.is_empty() && examined < PURGED_PER_TICK {
            let purge = |keyspace: &mut Keyspace| {
                self.purge(&engine.tracking, &mut keyspace.held.get_mut(self.stripe).readers)
            };
            let Ok(count) = keyspace.transact(Locks::Stripes(&[self.stripe]), purge) else { break };
            examined += count;
            self.stripe = self.stripe.wrapping_add(1);
            if self.stripe == 0 {
                self.departed = Vec::new();
            }
        }
    }

    /// Returns how many readers it examined.
    fn purge(&self, tracking: &Tracking, readers: &mut Readers) -> usize {
        let (keys, mut examined, mut kept) = (readers.len(), 0, 0);
        readers.retain(|_, ids| {
            examined += ids.len();
            ids.retain(|id| self.departed.binary_search(id).is_err());
            if ids.len() < ids.capacity() / 4 {
                ids.shrink_to_fit();
            }
            kept += ids.len();
            !ids.is_empty()
        });
        shrink_if_sparse(readers);
        tracking.keys.fetch_sub(keys - readers.len(), Ordering::Relaxed);
        tracking.items.fetch_sub(examined - kept, Ordering::Relaxed);
        examined
    }
}
