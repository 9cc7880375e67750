//! WATCH: a flag that any change to one of a client's keys raises.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use super::{Key, Keyspace};
use crate::Engine;

const CLEAN: u8 = 0;
const SPOILED: u8 = 1;
const ENDED: u8 = 2;

/// A stripe's note that a client watches a key.
pub(crate) struct Watcher {
    pub db: usize,
    flag: Arc<AtomicU8>,
}

impl Watcher {
    pub fn spoil(self) {
        self.flag.fetch_or(SPOILED, Ordering::Relaxed);
    }

    pub fn is_live(&self) -> bool {
        self.flag.load(Ordering::Relaxed) & ENDED == 0
    }
}

struct Watched {
    db: usize,
    key: Box<[u8]>,
    stripe: u8,
    existed: bool,
}

/// The keys that one client watches.
#[derive(Default)]
pub(crate) struct Watches {
    flag: Arc<AtomicU8>,
    keys: Vec<Watched>,
}

impl Watches {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn stripes(&self) -> impl Iterator<Item = u8> {
        self.keys.iter().map(|watched| watched.stripe)
    }

    pub fn is_spoiled(&self) -> bool {
        self.flag.load(Ordering::Relaxed) != CLEAN
    }

    pub fn add(&mut self, keyspace: &mut Keyspace, key: Key) {
        if self.is_spoiled() {
            return;
        }
        let (db, existed) = (keyspace.db, keyspace.contains(key));
        let interests = &mut keyspace.held.get_mut(key.stripe()).interests;
        let watchers = &mut interests.entry(key.bytes.into()).or_default().watchers;
        if !watchers.iter().any(|other| other.db == db && Arc::ptr_eq(&other.flag, &self.flag)) {
            watchers.push(Watcher { db, flag: self.flag.clone() });
            self.keys.push(Watched { db, key: key.bytes.into(), stripe: key.stripe(), existed });
        }
    }

    /// Whether no key has changed or expired. Their stripes are held.
    pub fn hold(&self, keyspace: &mut Keyspace) -> bool {
        let alive = |watched: &Watched| {
            keyspace.in_db(watched.db, |keyspace| keyspace.contains(keyspace.key(&watched.key)))
        };
        !self.is_spoiled() && self.keys.iter().filter(|watched| watched.existed).all(alive)
    }

    pub fn end(self, engine: &Engine, mut keyspace: Option<&mut Keyspace>) {
        self.flag.fetch_or(ENDED, Ordering::Relaxed);
        for Watched { db, key, stripe, .. } in self.keys {
            match keyspace.as_mut().filter(|keyspace| keyspace.held.holds(stripe)) {
                Some(keyspace) => keyspace.held.get_mut(stripe).prune(db, &key),
                None => engine.prune(stripe, db, &key),
            }
        }
    }
}
