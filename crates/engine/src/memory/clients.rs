//! `maxmemory-clients`: closing the clients that hold the most, so that keys need not go instead.
//!
//! The housekeeper adds up the clients, and so does eviction before it takes a key. A running total
//! would be more punctual, but every read and write on every core would have to update it.

use std::time::Duration;

use parking_lot::Mutex;

use super::uptime;
use crate::Keyspace;

/// The least time between reviews, which keeps them to a few percent of a core.
const INTERVAL_PER_CLIENT: Duration = Duration::from_micros(2);
/// A lower limit would close clients that are merely connected, the operator's among them.
const MIN_LIMIT_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(super) struct ClientLimit(Mutex<Review>);

#[derive(Default)]
struct Review {
    next_at: Duration,
    closing: bool,
}

impl ClientLimit {
    /// Closes clients if together they are over the limit. Returns whether some that it has picked
    /// have yet to free their memory.
    pub fn enforce(&self, keyspace: &Keyspace) -> bool {
        let (engine, config) = (keyspace.engine, keyspace.config());
        let limit = config.maxmemory_clients.of(config.maxmemory);
        if limit == 0 {
            return false;
        }
        let (mut review, now) = (self.0.lock(), uptime(engine));
        if now < review.next_at {
            return review.closing;
        }
        let mut clients = engine.clients.list();
        review.next_at = now + INTERVAL_PER_CLIENT * clients.len() as u32;
        clients.retain(|client| client.is_evictable());
        let mut sizes: Vec<_> =
            clients.iter().map(|client| (client.memory_bytes(), client)).collect();
        let total: usize = sizes.iter().map(|(bytes, _)| bytes).sum();
        let mut excess = total.saturating_sub(limit.max(MIN_LIMIT_BYTES));
        review.closing = excess > 0;
        if review.closing {
            // Those already on their way out count first.
            sizes.sort_by_cached_key(|(bytes, client)| (client.mailbox.is_killed(), *bytes));
        }
        while let Some((bytes, client)) = sizes.pop_if(|_| excess > 0) {
            excess = excess.saturating_sub(bytes);
            if !client.mailbox.is_killed() {
                // It stays listed, so that it is counted until its memory is really free.
                client.mailbox.kill();
                client.ticket().map(|ticket| ticket.finish(|_| {}));
                keyspace.counters.evicted_clients.add(1);
                let peer = &client.endpoints.peer;
                tracing::warn!(
                    "Closing client {peer}, whose {bytes} bytes exceed maxmemory-clients"
                );
            }
        }
        review.closing
    }
}
