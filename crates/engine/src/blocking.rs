//! Clients that wait for a key.
//!
//! The writer serves them itself, oldest first, after its transaction and before it lets go
//! of its stripes. Waking them to try for themselves would let a newcomer take the value.

use std::sync::Arc;
use std::time::Duration;

use mooli_collections::Kind;
use mooli_resp::Reply;

use crate::acl::Request;
use crate::{Context, Key, Keyspace, Nesting, Origin, Result, Session, Ticket};

type Retry = dyn Fn(&mut Context, &[Key]) -> Result<bool> + Send + Sync;

/// What a blocking command waits for.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub keys: &'a [Key<'a>],
    /// Only a key that holds this kind ends the wait.
    pub kind: Kind,
    pub timeout: Option<Duration>,
    /// Any change to a key is worth a try, even its deletion, as for XREADGROUP.
    pub on_any_change: bool,
    /// A further key that is written when the wait ends, as for BLMOVE.
    pub destination: Option<Key<'a>>,
    /// While this waiter cannot be served, neither can a later one of the same command.
    pub in_turn: bool,
    /// The reply when the time is up.
    pub on_timeout: fn(&mut Reply),
}

impl<'a> Wait<'a> {
    pub fn new(keys: &'a [Key<'a>], kind: Kind, timeout: Option<Duration>) -> Self {
        let on_timeout = Reply::null_array;
        Self {
            keys,
            kind,
            timeout,
            on_any_change: false,
            destination: None,
            in_turn: false,
            on_timeout,
        }
    }
}

pub(crate) struct Waiter {
    pub ticket: Ticket,
    command: usize,
    pub db: usize,
    in_turn: bool,
    keys: Vec<Box<[u8]>>,
    kind: Kind,
    pub on_any_change: bool,
    /// The command only reads, and its client accepts a cluster's replica.
    pub reads_replica: bool,
    /// The key that a move writes, with its stripe.
    destination: Option<(u8, Box<[u8]>)>,
    /// The version of the users under which the call was allowed.
    allowed_at: u64,
    retry: Box<Retry>,
}

impl Waiter {
    pub fn moves(&self) -> bool {
        self.destination.is_some()
    }
}

impl Context<'_, '_> {
    /// Whether the command may wait. Inside a transaction or script it must answer at once.
    pub fn can_block(&self) -> bool {
        self.nesting == Nesting::Direct && self.session.origin == Origin::Client
    }

    /// Leaves the client without a reply until `retry` gives one, or the time is up.
    /// The handler has checked [`can_block`](Self::can_block).
    ///
    /// `retry` is called with those of the keys that may now serve, in their original order.
    /// It replies and returns true, or changes nothing and returns false. It must
    /// [`log`](Keyspace::log) what it does.
    pub fn block(
        &mut self,
        wait: Wait,
        retry: impl Fn(&mut Context, &[Key]) -> Result<bool> + Send + Sync + 'static,
    ) {
        let places = wait.keys.iter().map(|key| (key.stripe(), key.bytes.into())).collect();
        let on_timeout = Box::new(wait.on_timeout);
        self.session.timeout = wait.timeout;
        let waiter = Arc::new(Waiter {
            ticket: self.session.park(self.reply.protocol, Some(on_timeout), places),
            command: self.command.id,
            db: self.keyspace.db,
            keys: wait.keys.iter().map(|key| key.bytes.into()).collect(),
            kind: wait.kind,
            in_turn: wait.in_turn,
            on_any_change: wait.on_any_change,
            reads_replica: self.session.reads_replica
                && !self.command.flags.contains(crate::Flags::WRITE),
            destination: wait.destination.map(|key| (key.stripe(), key.bytes.into())),
            allowed_at: self.session.identity.version,
            retry: Box::new(retry),
        });
        for key in wait.keys {
            let stripe = self.keyspace.held.get_mut(key.stripe());
            let interest = stripe.interests.entry(key.bytes.into()).or_default();
            let queue = interest.queue(waiter.db);
            let last = interest.waiters.range(queue.clone()).next_back();
            if !last.is_some_and(|last| Arc::ptr_eq(last, &waiter)) {
                interest.mixed |= last.is_some_and(|last| last.command != waiter.command);
                interest.waiters.insert(queue.end, waiter.clone());
                interest.minds_deletion |= wait.on_any_change;
                stripe.movers += u32::from(waiter.moves());
            }
        }
    }

    /// Whether other callers of this command are waiting for `key`, which has been looked up.
    /// If so, they get to try when this transaction ends.
    pub(crate) fn has_queue(&mut self, key: Key) -> bool {
        let (command, db) = (self.command.id, self.keyspace.db);
        let interest = self.keyspace.held.get(key.stripe()).interests.get(key.bytes);
        let queued =
            (interest.iter().flat_map(|interest| interest.waiters.range(interest.queue(db))))
                .any(|waiter| waiter.command == command && waiter.ticket.is_open());
        if queued {
            self.keyspace.entry_any(key).wake_waiters();
        }
        queued
    }

    /// Leaves the client without a reply until some thread uses the ticket. The handler has
    /// checked [`can_block`](Self::can_block).
    pub fn park(&mut self) -> Ticket {
        self.session.park(self.reply.protocol, None, Vec::new())
    }

    /// Like [`park`](Self::park), but `on_timeout` replies when the time is up or CLIENT
    /// UNBLOCK asks.
    pub fn park_for(
        &mut self,
        timeout: Option<Duration>,
        on_timeout: impl Fn(&mut Reply) + Send + Sync + 'static,
    ) -> Ticket {
        self.session.timeout = timeout;
        self.session.park(self.reply.protocol, Some(Box::new(on_timeout)), Vec::new())
    }
}

impl Keyspace<'_> {
    /// Ends a client's wait with an error, and says whether it was still waiting.
    pub fn interrupt(&self, ticket: &Ticket, message: &str) -> bool {
        let interrupted = ticket.finish(|reply| reply.error(message));
        if interrupted {
            self.engine.stats.count_error(&self.counters, message.as_bytes());
            let command = ticket.client().details.activity.lock().last_command;
            command.into_iter().for_each(|id| self.counters.commands[id].failed.add(1));
        }
        interrupted
    }
}

/// Serves the waiters of the keys that have changed, and of those that this changes in turn.
#[inline(never)]
pub(crate) fn serve(keyspace: &mut Keyspace) {
    while !keyspace.ready.is_empty() {
        for (db, name) in std::mem::take(&mut keyspace.ready) {
            keyspace.in_db(db, |keyspace| serve_key(keyspace, keyspace.key(&name)));
        }
    }
}

fn may_serve(keyspace: &Keyspace, waiter: &Waiter, key: Key) -> bool {
    waiter.on_any_change || keyspace.peek(key).is_some_and(|record| record.kind() == waiter.kind)
}

fn serve_key(keyspace: &mut Keyspace, key: Key) {
    let interest = keyspace.held.get(key.stripe()).interests.get(key.bytes);
    for index in interest.map_or(0..0, |interest| interest.queue(keyspace.db)) {
        let Some(interest) = keyspace.held.get(key.stripe()).interests.get(key.bytes) else {
            break;
        };
        let worthwhile = interest.minds_deletion || keyspace.peek(key).is_some();
        let Some(waiter) = interest.waiters.get(index).filter(|_| worthwhile) else { break };
        if waiter.ticket.is_open() && may_serve(keyspace, waiter, key) {
            let (waiter, mixed) = (waiter.clone(), interest.mixed);
            retry(keyspace, &waiter);
            if waiter.in_turn && !mixed && waiter.ticket.is_open() {
                break;
            }
        }
    }
}

fn retry(keyspace: &mut Keyspace, waiter: &Waiter) {
    if let Some((stripe, _)) = waiter.destination {
        keyspace.held.get_mut(stripe);
    }
    // A key in a stripe that is not held cannot have changed in this transaction.
    let keys = waiter.keys.iter().map(|name| keyspace.key(name));
    let keys =
        keys.filter(|&key| keyspace.held.holds(key.stripe()) && may_serve(keyspace, waiter, key));
    let keys: Vec<_> = keys.collect();
    let engine = keyspace.engine;
    let mut session = Session::of(waiter.ticket.client().clone(), Origin::Client);
    session.db = waiter.db;
    keyspace.author = session.client.id;
    waiter.ticket.attempt(|reply| {
        let (command, nesting) = (&engine.commands.all()[waiter.command], Nesting::Woken);
        let (session, host) = (&mut session, &mut ());
        let mut cx = Context { engine, keyspace, reply, session, host, command, nesting };
        if waiter.allowed_at != engine.acl.version() {
            let destination = waiter.destination.as_ref().map(|(_, key)| &**key);
            let request = Request::Resumed { sources: &waiter.keys, destination };
            if let Err(error) = cx.session.authorize(engine, command, request, nesting) {
                cx.keyspace.counters.commands[command.id].withdrawn.add(1);
                cx.reject(error);
                return Some(0);
            }
        }
        let outcome = (waiter.retry)(&mut cx, &keys);
        let answered = outcome.map_err(|error| cx.fail(error, 0)).unwrap_or(true);
        keyspace.commit(true);
        keyspace.note_dependencies();
        answered.then_some(keyspace.needs)
    });
    keyspace.send_mail();
}
