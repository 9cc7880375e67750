//! The messages that evictions cause: invalidations and keyspace notifications.
//!
//! They can outweigh the keys that they are about, and are gone once they have been sent. Evicting
//! more keys to make room for them would feed on itself, so for a moment they do not count.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Messages are excused for one to two of these, in which a worker sends them and has its lull.
pub(super) const PERIOD: Duration = Duration::from_millis(100);
/// A message is in a mailbox that grows by doubling, and then in an output buffer.
const BUFFERED_COPIES: usize = 3;
/// No more is excused than this fraction of the limit, or the floor.
const MAX_SHARE: usize = 64;
const MIN_MAX_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Echo {
    recent_bytes: AtomicUsize,
    older_bytes: AtomicUsize,
}

impl Echo {
    pub fn add(&self, message_bytes: usize) {
        if message_bytes > 0 {
            self.recent_bytes.fetch_add(message_bytes, Relaxed);
        }
    }

    pub fn excused_bytes(&self, maxmemory: usize) -> usize {
        let sent = self.recent_bytes.load(Relaxed) + self.older_bytes.load(Relaxed);
        (sent * BUFFERED_COPIES).min((maxmemory / MAX_SHARE).max(MIN_MAX_BYTES))
    }

    /// Called once in each [`PERIOD`].
    pub fn fade(&self) {
        let recent = self.recent_bytes.load(Relaxed);
        self.older_bytes.store(recent, Relaxed);
        self.recent_bytes.fetch_sub(recent, Relaxed);
    }
}
