//! The only way to the data. A handler reads with [`Keyspace::read`] and writes through an
//! [`Entry`], and the keyspace does the rest, so that no handler can forget any of it.
//!
//! A command that changed something goes into the effect stream as it was called. One whose
//! outcome depends on the time, on chance or on blocking says what to [`log`](Keyspace::log)
//! instead.

mod databases;
mod entry;
mod event;
mod expiry;
mod key;
mod leases;
mod stripe;
mod survey;
mod transaction;
mod transit;
mod watch;

use std::cell::Cell;
use std::sync::Arc;

pub use databases::Census;
pub use entry::Entry;
pub use event::Event;
pub(crate) use expiry::Expiry;
pub use key::{Key, Placement};
pub(crate) use key::{slot_in, stripe_of};
use mooli_collections::table::{Element, Slot};
use mooli_collections::{Kind, NEVER, Record};
use mooli_config::Config;
use spin::mutex::SpinMutex;
pub(crate) use stripe::{Db, Stripe};
pub(crate) use survey::Survey;
pub use transaction::Locks;
pub(crate) use watch::Watches;

use crate::client::Queue;
use crate::effects::{Lane, Pending, Position};
use crate::locking::Held;
use crate::pubsub::Message;
use crate::pubsub::tracking::Invalidations;
use crate::routing::{self, Routes};
use crate::settings::Cached;
use crate::stats::{Counters, Stopwatch};
use crate::{Engine, Error, Result};

/// One thread's access to the data, and the transaction that it is running.
pub struct Keyspace<'e> {
    pub engine: &'e Engine,
    pub rng: fastrand::Rng,
    pub counters: Arc<Counters>,
    /// The buffer that the running commands were read into, if a long value may keep it.
    pub request: Option<Arc<Vec<u8>>>,
    pub(crate) held: Held<'e, SpinMutex<Stripe>>,
    pub(crate) db: usize,
    pub(crate) settings: Cached,
    pub(crate) expiry: Expiry,
    /// The transaction's time, or 0 until something asks.
    now_ms: Cell<u64>,
    /// The same, unless another thread's script has frozen the clock for expiry.
    expiry_ms: Cell<u64>,
    /// Whether the running command has changed data, and whether it has logged that itself.
    pub(crate) changed: bool,
    pub(crate) logged: bool,
    /// The position that this thread's replies so far must wait for.
    pub(crate) needs: Position,
    /// The running command's lookups do not count as uses.
    pub(crate) no_touch: bool,
    pub(crate) out_of_memory: bool,
    /// The transaction is of several commands.
    pub(crate) is_compound: bool,
    pending: Pending,
    lane: Arc<Lane>,
    /// Published when the transaction commits.
    pub(crate) messages: Vec<Message>,
    pub(crate) invalidations: Invalidations,
    /// What this thread has put in mailboxes since eviction last cleared this.
    pub(crate) pushed_bytes: Cell<usize>,
    /// The ID of the client that is writing, or 0 for the server itself.
    pub(crate) author: u64,
    pub(crate) stopwatch: Stopwatch,
    pub(crate) monitored: bool,
    pub(crate) spare_queue: Option<Box<Queue>>,
    /// A running mean of the records found.
    pub(crate) usual_record_bytes: usize,
    /// In cluster mode, an executor's copy of the routes, and whether the lease has been seen to
    /// hold since its input arrived.
    pub(crate) routes: Option<Arc<Routes>>,
    pub(crate) leased: bool,
    /// The moving slot whose keys the running command was found to have here.
    pub(crate) script_slot: Option<routing::Slot>,
    /// Changed keys that have waiters, with their databases.
    pub(crate) ready: Vec<(usize, Box<[u8]>)>,
    /// Freed once the stripes are released.
    litter: Vec<Box<dyn Send>>,
}

#[inline]
fn check_kind(record: &Record, kind: Kind) -> Result<&Record> {
    if record.kind() == kind { Ok(record) } else { Err(Error::WrongType) }
}

impl<'e> Keyspace<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        Self {
            engine,
            rng: engine.rng.lock().fork(),
            counters: engine.stats.new_counters(engine.commands.all().len()),
            held: Held::new(&engine.stripes),
            request: None,
            db: 0,
            settings: engine.settings.cached(),
            expiry: Expiry::Delete,
            now_ms: Cell::new(0),
            expiry_ms: Cell::new(0),
            changed: false,
            logged: false,
            needs: 0,
            no_touch: false,
            out_of_memory: false,
            is_compound: false,
            pending: Pending::default(),
            lane: engine.effects.new_lane(),
            messages: Vec::new(),
            invalidations: Invalidations::default(),
            pushed_bytes: Cell::new(0),
            author: 0,
            stopwatch: Stopwatch::default(),
            monitored: false,
            spare_queue: None,
            usual_record_bytes: 0,
            routes: None,
            leased: false,
            script_slot: None,
            ready: Vec::new(),
            litter: Vec::new(),
        }
    }

    #[inline]
    pub fn config(&self) -> &Config {
        &self.settings.config
    }

    /// How long a command may make a string. What has been logged once is not refused later,
    /// unless no setting could have allowed it.
    pub fn max_string_bytes(&self) -> usize {
        match self.expiry {
            Expiry::Ignore => Config::MAX_BULK_BYTES,
            _ => self.config().proto_max_bulk_len,
        }
    }

    /// A key that is not one of the command's words.
    #[inline]
    pub fn key<'k>(&self, bytes: &'k [u8]) -> Key<'k> {
        self.engine.placement.key(bytes)
    }

    #[inline(always)]
    pub(crate) fn db_mut(&mut self, key: Key) -> &mut Db {
        &mut self.held.get_mut(key.stripe()).dbs[self.db]
    }

    /// Finds `key`, first expiring whatever is due.
    #[inline(always)]
    pub(crate) fn locate(&mut self, key: Key) -> Option<Slot> {
        let table = &self.db_mut(key).table;
        let slot = table.find(key.hash, key.bytes)?;
        let record = &table[slot];
        let (due, bytes) = (record.due(), record.blob().len());
        self.usual_record_bytes = (self.usual_record_bytes * 7 + bytes).div_ceil(8);
        if due != NEVER && due < self.expiry_ms() { self.expire(key, slot) } else { Some(slot) }
    }

    /// Like `locate`, but counted as a hit or a miss.
    #[inline(always)]
    fn look_up(&mut self, key: Key) -> Option<Slot> {
        let slot = self.locate(key);
        if slot.is_some() {
            self.counters.keyspace_hits.add(1);
        } else {
            self.counters.keyspace_misses.add(1);
            self.announce(Event::KEY_MISS, key);
        }
        slot
    }

    /// The record of `key`, of any kind, without that counting as a use of it.
    #[inline]
    pub fn inspect(&mut self, key: Key) -> Option<&Record> {
        let slot = self.look_up(key)?;
        Some(&self.db_mut(key).table[slot])
    }

    /// The record of `key`, of any kind.
    #[inline(always)]
    pub fn read_any(&mut self, key: Key) -> Option<&Record> {
        let slot = self.look_up(key)?;
        Some(self.touch(key, slot))
    }

    /// Counts a use of the key, for eviction.
    #[inline(always)]
    fn touch(&mut self, key: Key, slot: Slot) -> &Record {
        let record = &mut self.held.get_mut(key.stripe()).dbs[self.db].table[slot];
        if !self.no_touch {
            self.engine.memory.stamps.touch(record, &mut self.rng);
        }
        record
    }

    /// The record of `key`, which must be of this kind if it exists.
    #[inline(always)]
    pub fn read(&mut self, key: Key, kind: Kind) -> Result<Option<&Record>> {
        self.read_any(key).map(|record| check_kind(record, kind)).transpose()
    }

    /// The record of a key that this command has already read, leaving no trace. Several
    /// can be borrowed at once.
    #[inline]
    pub fn peek(&self, key: Key) -> Option<&Record> {
        let record = self.held.get(key.stripe()).dbs[self.db].table.get(key.hash, key.bytes);
        record.filter(|record| !self.has_expired(record))
    }

    /// Whether `key` exists, leaving no trace.
    pub fn contains(&mut self, key: Key) -> bool {
        self.locate(key).is_some()
    }

    /// The place of `key`, whatever it holds, for writing.
    #[inline(always)]
    pub fn entry_any<'a>(&'a mut self, key: Key<'a>) -> Entry<'a, 'e> {
        Entry::new(self, key)
    }

    /// The place of `key` for writing. If the key exists, it must be of this kind.
    #[inline]
    pub fn entry<'a>(&'a mut self, key: Key<'a>, kind: Kind) -> Result<Entry<'a, 'e>> {
        Entry::new(self, key).of_kind(kind)
    }

    /// Puts `words` into the effect stream in place of the running command. It may be
    /// called more than once.
    #[inline(always)]
    pub fn log(&mut self, words: &[&[u8]]) {
        self.logged = true;
        self.log_aside(words);
    }

    /// Puts `words` into the effect stream as well as the running command.
    #[inline(always)]
    pub fn log_aside(&mut self, words: &[&[u8]]) {
        if self.is_logging() {
            self.pending.push(self.db, words);
        }
    }

    /// Whether anything reads effects. If not, there is no need to work them out.
    #[inline]
    pub fn is_logging(&self) -> bool {
        self.engine.effects.is_enabled()
    }

    /// Counts changes to stored data. An [`Entry`] does this for changes to a key.
    #[inline]
    pub fn count_changes(&mut self, changes: usize) {
        self.changed = true;
        self.counters.changes.add(changes as u64);
    }

    /// Sends a keyspace notification, if the configuration asks for it.
    #[inline(always)]
    pub fn announce(&mut self, event: Event, key: Key) {
        let classes = self.config().notify_keyspace_events;
        if classes.intersects(event.class) {
            Message::about_key(classes, event, self.db, key.bytes, &mut self.messages);
        }
    }

    /// Tells the clients that watch, wait for or have cached `key` that it has changed.
    #[inline(always)]
    pub(crate) fn signal(&mut self, key: Key) {
        let Stripe { interests, readers, .. } = self.held.get(key.stripe());
        let cached = !readers.is_empty() || self.engine.tracking.has_prefixes();
        if !interests.is_empty() {
            self.signal_interested(key, true);
        }
        if cached {
            self.invalidate(key);
        }
    }

    #[inline(never)]
    fn signal_interested(&mut self, key: Key, watchers_too: bool) {
        let interests = &mut self.held.get_mut(key.stripe()).interests;
        let Some(interest) = interests.get_mut(key.bytes) else { return };
        if watchers_too {
            let watchers = interest.watchers.extract_if(.., |watcher| watcher.db == self.db);
            watchers.for_each(watch::Watcher::spoil);
        }
        let repeated =
            self.ready.last().is_some_and(|(db, last)| (*db, &**last) == (self.db, key.bytes));
        if !interest.queue(self.db).is_empty() && !repeated {
            self.ready.push((self.db, key.bytes.into()));
        }
    }
}
