//! The state of a connection that only its own thread touches.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::SyncSender;
use std::task::Waker;
use std::time::Duration;

use mooli_collections::KeyHash;
use mooli_resp::{Parser, Protocol, Reply};

use super::{Client, Endpoints, Ticket};
use crate::acl::Identity;
use crate::effects::Position;
use crate::keyspace::Watches;
use crate::{Engine, Flags};

/// Where a session's commands come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Client,
    /// An effect stream. Nothing is refused, blocks or expires.
    Replay,
}

/// The commands between MULTI and EXEC.
pub(crate) struct Queue {
    /// Each command's ID and number of words.
    pub commands: Vec<(usize, usize)>,
    /// All their words, and for each its end and its hash as a key.
    pub bytes: Vec<u8>,
    pub ends: Vec<usize>,
    pub hashes: Vec<KeyHash>,
    pub stripes: Vec<u8>,
    /// The flags that any of the commands has, and those that all of them have.
    pub any: Flags,
    pub all: Flags,
    /// A command was refused, so EXEC must fail.
    pub refused: bool,
}

/// A command that has not replied yet.
struct Parked {
    ticket: Ticket,
    /// The keys waited for, with their stripes.
    keys: Vec<(u8, Box<[u8]>)>,
}

pub struct Session {
    pub client: Arc<Client>,
    pub origin: Origin,
    pub db: usize,
    /// The position that the replies so far must wait for at the commit gate.
    pub needs: Position,
    /// Set by a handler to end the connection once its reply has been sent.
    pub closing: bool,
    /// While set, commands are sent here and not run, and the answers come by mail. The
    /// connection is closed if they pile up.
    pub relay: Option<SyncSender<Vec<Vec<u8>>>>,
    /// The script debugger's state, which the engine does not look into.
    pub debugging: Option<Box<dyn Any + Send>>,
    /// CLIENT NO-TOUCH: commands do not count as uses of their keys.
    pub no_touch: bool,
    pub(crate) killed: bool,
    pub(crate) identity: Identity,
    pub(crate) parser: Parser,
    pub(crate) queue: Option<Box<Queue>>,
    pub(crate) watches: Option<Watches>,
    parked: Option<Box<Parked>>,
    /// How long the command that has just parked may wait.
    pub(crate) timeout: Option<Duration>,
}

impl Session {
    /// A new client, whose thread `waker` calls to [`Executor::run`](crate::Executor::run)
    /// it when there is mail. It must be ended with [`close`](Self::close).
    pub fn connect(engine: &Engine, endpoints: Endpoints, waker: Waker) -> Self {
        let client = engine.clients.create(endpoints, engine.clock.now_ms(), waker);
        let mut session = Self::of(client.clone(), Origin::Client);
        session.log_out(engine);
        engine.clients.all.lock().insert(client.id, client);
        session
    }

    /// A session that is not listed among the clients, and that access control does not limit.
    pub fn internal(engine: &Engine, origin: Origin) -> Self {
        let waker = Waker::noop().clone();
        Self::of(engine.clients.create(Endpoints::default(), engine.clock.now_ms(), waker), origin)
    }

    pub(crate) fn of(client: Arc<Client>, origin: Origin) -> Self {
        Self {
            client,
            origin,
            db: 0,
            needs: 0,
            closing: false,
            relay: None,
            debugging: None,
            no_touch: false,
            killed: false,
            identity: Identity::default(),
            parser: Parser::default(),
            queue: None,
            watches: None,
            parked: None,
            timeout: None,
        }
    }

    /// Lets go of everything that the session holds in the engine. This never waits for a stripe.
    pub fn close(&mut self, engine: &Engine) {
        if let Some(ticket) = self.ticket() {
            ticket.finish(|_| {});
        }
        self.unpark(engine);
        self.reset(engine);
        self.relay = None;
        engine.clients.all.lock().remove(&self.client.id);
    }

    /// Returns to the state of a new connection.
    pub(crate) fn reset(&mut self, engine: &Engine) {
        (self.db, self.queue) = (0, None);
        self.no_touch = false;
        if let Some(watches) = self.watches.take() {
            watches.end(engine, None);
        }
    }

    pub fn set_protocol(&mut self, reply: &mut Reply, protocol: Protocol) {
        reply.protocol = protocol;
        self.client.resp3.store(reply.is_resp3(), Ordering::Relaxed);
    }

    /// Whether MULTI has been sent, and EXEC not yet.
    pub fn in_transaction(&self) -> bool {
        self.queue.is_some()
    }

    #[inline]
    pub fn is_parked(&self) -> bool {
        self.parked.is_some()
    }

    pub fn ticket(&self) -> Option<&Ticket> {
        self.parked.as_ref().map(|parked| &parked.ticket)
    }

    pub(crate) fn park(
        &mut self,
        protocol: Protocol,
        on_timeout: Option<Box<dyn Fn(&mut Reply) + Send + Sync>>,
        keys: Vec<(u8, Box<[u8]>)>,
    ) -> Ticket {
        let ticket = Ticket::new(self.client.clone(), protocol, on_timeout);
        *self.client.ticket.lock() = Some(ticket.clone());
        self.parked = Some(Box::new(Parked { ticket: ticket.clone(), keys }));
        ticket
    }

    fn unpark(&mut self, engine: &Engine) {
        let Some(parked) = self.parked.take() else { return };
        *self.client.ticket.lock() = None;
        parked.keys.iter().for_each(|(stripe, key)| engine.prune(*stripe, key));
    }

    /// Moves what is in the mailbox to `reply`.
    #[inline]
    pub fn collect_mail(&mut self, engine: &Engine, reply: &mut Reply) {
        if self.client.mailbox.has_mail() {
            self.take_mail(engine, reply);
        }
    }

    fn take_mail(&mut self, engine: &Engine, reply: &mut Reply) {
        let mail = self.client.mailbox.take();
        if reply.bytes.is_empty() && reply.bytes.capacity() < mail.bytes.len() {
            reply.bytes = mail.bytes;
        } else {
            reply.raw(&mail.bytes);
        }
        self.needs = self.needs.max(mail.needs);
        self.killed |= mail.closes;
        self.closing |= mail.is_last;
        if mail.resumes {
            self.unpark(engine);
        }
    }
}
