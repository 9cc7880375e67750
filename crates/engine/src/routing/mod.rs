//! Cluster mode as the engine sees it: where each slot is served, and until when this node may
//! answer for its own. The cluster decides both, and the engine only obeys.
//!
//! A command is routed before it locks, and again if the routes have changed by the time it
//! holds its stripes. So once [`Keyspace::reroute`] has returned, no command runs by the old ones.

mod check;
mod contents;
mod slot;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use check::{Routed, is_redirection};
pub use contents::stripe_of_slot;
use mooli_resp::Reply;
use parking_lot::Mutex;
pub use slot::{SLOTS, Slot, hash_tag, slot_of};

use crate::keyspace::Placement;
use crate::pubsub::Scope;
use crate::{Engine, Error, Keyspace, Result};

/// What this node does with the keys of a slot. Numbers index [`Routes::endpoints`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Unassigned,
    Mine,
    /// Mine, but keys that are not here are looked for there.
    Migrating(u16),
    /// That node's, but served here after ASKING.
    Importing(u16),
    /// Mine, but about to be handed over whole, so its commands wait.
    Departing,
    /// That node's, which is copying all its keys to this one.
    Arriving(u16),
    /// That node's, and this one is its replica.
    Replicated(u16),
    Elsewhere(u16),
}

/// How this node treats commands on the slots that are its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Full,
    /// Writes are refused for want of replicas.
    ReadsOnly,
    /// Commands wait, as the node is about to serve.
    Held,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routes {
    pub slots: Box<[Route; SLOTS]>,
    /// `host:port`, as a redirection names them.
    pub endpoints: Vec<String>,
    /// False if the cluster as a whole refuses to serve.
    pub is_up: bool,
    pub service: Service,
}

impl Default for Routes {
    fn default() -> Self {
        let slots = Box::new([Route::Unassigned; SLOTS]);
        Self { slots, endpoints: Vec::new(), is_up: false, service: Service::Held }
    }
}

/// Passes a message that was published here on to other nodes. It must not wait.
pub type Relay = fn(engine: &Engine, sharded: bool, channel: &[u8], payload: &[u8]);

pub struct Routing {
    routes: Mutex<Arc<Routes>>,
    lease_until: AtomicU64,
    pub(crate) flushes: AtomicU64,
    lease_clock: fn() -> u64,
    pub(crate) relay: Relay,
}

impl Routing {
    pub fn routes(&self) -> Arc<Routes> {
        self.routes.lock().clone()
    }

    /// How often the database has been emptied.
    pub fn flushes(&self) -> u64 {
        self.flushes.load(Ordering::Relaxed)
    }

    /// Lets this node answer for its slots until this reading of the lease clock.
    pub fn set_lease(&self, until: u64) {
        self.lease_until.store(until, Ordering::Release);
    }

    /// Whether no other node can be serving these slots at this instant. A command that had
    /// arrived by then may be answered, however much later: it takes effect at that instant,
    /// or else depends on a write that the commit gate holds back.
    pub fn is_leased(&self) -> bool {
        let until = self.lease_until.load(Ordering::Acquire);
        until == u64::MAX || (self.lease_clock)() < until
    }
}

impl Engine {
    /// Turns cluster mode on, while there are no keys yet. It has one database.
    pub fn enable_routing(&mut self, lease_clock: fn() -> u64, relay: Relay) {
        self.placement = Placement::BySlot;
        self.reset_databases(1);
        let (routes, lease_until, flushes) = Default::default();
        self.routing = Some(Routing { routes, lease_until, flushes, lease_clock, relay });
    }

    /// `standalone` or `cluster`.
    pub(crate) fn mode(&self) -> &'static str {
        if self.routing.is_some() { "cluster" } else { "standalone" }
    }

    /// Refuses `what` in cluster mode.
    pub(crate) fn unless_cluster(&self, what: &str) -> Result<()> {
        let refusal =
            |_| Err(Error::other(format_args!("ERR {what} is not allowed in cluster mode")));
        self.routing.as_ref().map_or(Ok(()), refusal)
    }
}

impl Keyspace<'_> {
    /// Puts `routes` into effect, and sends away the clients that wait or listen in slots that
    /// are no longer here. It needs the roaming lock, in cluster mode.
    pub fn reroute(&mut self, routes: Routes) {
        let routes = Arc::new(routes);
        let routing = self.engine.routing.as_ref().expect("this is a cluster");
        let before = std::mem::replace(&mut *routing.routes.lock(), routes.clone());
        self.engine.state.renew();
        self.lock_all();
        self.redirect_waiters(&routes);
        self.void_leases_if(|_, key| {
            let slot = usize::from(slot_of(key));
            before.slots[slot] != routes.slots[slot]
        });
        self.end_subscriptions(&routes);
    }

    fn redirect_waiters(&mut self, routes: &Routes) {
        let mut stranded = Vec::new();
        self.held.for_each(|stripe| {
            for (key, interest) in &stripe.interests {
                let slot = slot_of(key);
                for waiter in &interest.waiters {
                    let refusal = routes.refusal_to_wait(slot, waiter.reads_replica);
                    stranded.extend(refusal.map(|error| (waiter.ticket.clone(), error)));
                }
            }
        });
        for (ticket, error) in stranded {
            self.interrupt(&ticket, &error.to_string());
        }
    }

    fn end_subscriptions(&self, routes: &Routes) {
        let pubsub = &self.engine.pubsub;
        for channel in pubsub.names(Scope::Shard) {
            if routes.slots[usize::from(slot_of(&channel))].is_in_shard() {
                continue;
            }
            for client in pubsub.subscribers(Scope::Shard, &channel) {
                let left = pubsub.unsubscribe(&client, Scope::Shard, &channel);
                let mut frame = Reply::default();
                frame.raw(if client.is_resp3() { b">3\r\n" } else { b"*3\r\n" });
                frame.bulk("sunsubscribe");
                frame.bulk(&channel);
                frame.count(left);
                self.push_to(&client, &frame);
            }
        }
    }
}

impl Route {
    fn is_in_shard(self) -> bool {
        matches!(self, Self::Mine | Self::Departing | Self::Migrating(_) | Self::Replicated(_))
    }
}
