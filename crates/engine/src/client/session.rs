//! The state of a connection that only its own thread touches.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::SyncSender;
use std::task::Waker;
use std::time::Duration;

use mooli_collections::KeyHash;
use mooli_resp::{Awaited, Parser, Protocol, Reply};

use super::{Class, Client, Endpoints, Ticket};
use crate::acl::Identity;
use crate::command::Registered;
use crate::effects::Position;
use crate::keyspace::Watches;
use crate::pubsub::tracking::Selection;
use crate::state::Conditions;
use crate::stats::SlowCall;
use crate::{Engine, Flags};

/// Where a session's commands come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Client,
    /// An effect stream. Nothing is refused, blocks or expires.
    Replay,
}

bitflags::bitflags! {
    /// What makes a session unusual. With none of these, its commands take the short way.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Modes: u16 {
        const REPLIES_OFF = 1;
        const SKIP_THIS_REPLY = 1 << 1;
        const SKIP_NEXT_REPLY = 1 << 2;
        const MUTED = 0b111;
        const TRACKING = 1 << 3;
        /// CLIENT CACHING has reversed the default for the next command.
        const CACHING = 1 << 4;
        const MONITOR = 1 << 5;
        const NO_EVICT = 1 << 6;
        /// The next command is held back by CLIENT PAUSE.
        const PAUSED = 1 << 7;
        /// The command has done a slice of its work, and is to be run again.
        const UNFINISHED = 1 << 15;
        /// The next command or transaction may use a slot that is being imported.
        const ASKING = 1 << 12;
    }
}

/// The commands between MULTI and EXEC.
#[derive(Default)]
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
    /// Goes into the slow log once the command is over.
    slow: Option<SlowCall>,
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
    /// What a replica has said of itself before it syncs.
    pub introduction: Option<Box<dyn Any + Send>>,
    /// Who gets the connection when it is `closing`, instead of it being closed.
    pub successor: Option<Box<dyn Any + Send>>,
    /// The first error of a replayed stream, which ends there.
    pub failure: Option<String>,
    /// CLIENT NO-TOUCH: commands do not count as uses of their keys.
    pub no_touch: bool,
    /// READONLY: a replica in a cluster answers reads itself.
    pub reads_replica: bool,
    /// Set by a command inside EXEC that must wait for something. It is given the transaction's
    /// reply, and may park the session.
    pub after_exec: Option<fn(&mut crate::Context, Vec<u8>)>,
    pub(crate) modes: Modes,
    pub(crate) selection: Selection,
    /// The ID of the latest command, and how many have run.
    pub(crate) last_command: Option<usize>,
    pub(crate) commands: u64,
    pub(crate) killed: bool,
    pub(crate) identity: Identity,
    pub(crate) parser: Parser,
    pub(crate) queue: Option<Box<Queue>>,
    pub(crate) watches: Option<Watches>,
    parked: Option<Box<Parked>>,
    /// How long the command that has just parked may wait.
    pub(crate) timeout: Option<Duration>,
    /// Where an unfinished command has got to: its cursor, and its count so far.
    pub(crate) bookmark: Option<(u64, usize)>,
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

    /// The session that applies a primary's stream. It is listed among the clients, and must be
    /// ended with [`close`](Self::close).
    pub fn of_primary(engine: &Engine, endpoints: Endpoints, waker: Waker) -> Self {
        let client = engine.clients.create(endpoints, engine.clock.now_ms(), waker);
        client.link.get_or_init(|| Class::Primary);
        engine.clients.all.lock().insert(client.id, client.clone());
        Self::of(client, Origin::Replay)
    }

    /// Makes a client into a replica's link, which gets nothing but the stream.
    pub fn become_replica(&mut self, engine: &Engine) {
        self.reset(engine);
        self.client.link.get_or_init(|| Class::Replica);
    }

    #[cold]
    pub(crate) fn note_failure(&mut self, command: Option<&Registered>, message: &[u8]) {
        if self.origin == Origin::Replay && !std::mem::replace(&mut self.closing, true) {
            let name = command.map_or("a command", |command| &command.full_name);
            self.failure = Some(format!("{name} gave \"{}\"", message.escape_ascii()));
        }
    }

    /// Whether another thread has closed the client, so that no more replies may leave.
    #[inline]
    pub fn is_killed(&self) -> bool {
        self.killed || (self.client.mailbox.has_mail() && self.client.mailbox.is_killed())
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
            introduction: None,
            successor: None,
            failure: None,
            no_touch: false,
            reads_replica: false,
            after_exec: None,
            modes: Modes::empty(),
            selection: Selection::All,
            last_command: None,
            commands: 0,
            killed: false,
            identity: Identity::default(),
            parser: Parser::default(),
            queue: None,
            watches: None,
            parked: None,
            timeout: None,
            bookmark: None,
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

    /// Closes any client's connection. If that is this one, it still gets its reply.
    pub(crate) fn disconnect(&mut self, engine: &Engine, client: &Client) {
        if client.id == self.client.id {
            self.closing = true;
        } else {
            engine.clients.kill(client);
        }
    }

    /// Returns to the state of a new connection.
    pub(crate) fn reset(&mut self, engine: &Engine) {
        (self.db, self.queue) = (0, None);
        (self.no_touch, self.reads_replica) = (false, false);
        engine.pubsub.unsubscribe_all(&self.client);
        let modes = std::mem::take(&mut self.modes);
        if modes.contains(Modes::TRACKING) {
            engine.tracking.set(self.client.id, None);
        }
        if modes.contains(Modes::MONITOR) {
            let mut monitors = engine.clients.monitors.lock();
            monitors.retain(|monitor| monitor.id != self.client.id);
            engine.state.set(Conditions::MONITORED, !monitors.is_empty());
        }
        if let Some(watches) = self.watches.take() {
            watches.end(engine, None);
        }
    }

    pub fn set_protocol(&mut self, reply: &mut Reply, protocol: Protocol) {
        reply.protocol = protocol;
        self.client.resp3.store(reply.is_resp3(), Ordering::Relaxed);
    }

    /// ASKING: lets the next command or transaction use a slot that is being imported.
    pub fn ask(&mut self) {
        self.modes |= Modes::ASKING;
    }

    /// The argument that the next command, at the front of `input`, is waiting for.
    #[inline]
    pub fn awaited(&self, input: &[u8]) -> Option<Awaited> {
        self.parser.awaited(input)
    }

    /// Whether MULTI has been sent, and EXEC not yet.
    pub fn in_transaction(&self) -> bool {
        self.queue.is_some()
    }

    /// Whether the client is there to listen, so that its silence means nothing.
    pub fn is_listening(&self) -> bool {
        self.is_parked() || self.client.is_subscribed() || self.modes.contains(Modes::MONITOR)
    }

    pub(crate) fn log_when_answered(&mut self, engine: &Engine, call: SlowCall) {
        match &mut self.parked {
            Some(parked) => parked.slow = Some(call),
            None => engine.log_slow_call(call),
        }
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
        on_timeout: Option<super::ticket::OnTimeout>,
        keys: Vec<(u8, Box<[u8]>)>,
    ) -> Ticket {
        let ticket = Ticket::new(
            self.client.clone(),
            protocol,
            self.modes.intersects(Modes::MUTED),
            on_timeout,
        );
        *self.client.ticket.lock() = Some(ticket.clone());
        self.parked = Some(Box::new(Parked { ticket: ticket.clone(), keys, slow: None }));
        ticket
    }

    /// Has the command, which has not replied, run again once other clients have had a turn.
    pub(crate) fn resume_from(&mut self, bookmark: (u64, usize)) {
        self.bookmark = Some(bookmark);
        self.modes |= Modes::UNFINISHED;
    }

    fn unpark(&mut self, engine: &Engine) {
        let Some(parked) = self.parked.take() else { return };
        *self.client.ticket.lock() = None;
        parked.keys.iter().for_each(|(stripe, key)| engine.prune(*stripe, self.db, key));
        parked.slow.into_iter().for_each(|call| engine.log_slow_call(call));
        self.commands += 1;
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
        let frames = mail.frames;
        if reply.size() == 0 && reply.bytes.capacity() < frames.size() && frames.loans.is_empty() {
            reply.bytes = frames.bytes;
        } else {
            reply.append(&frames);
        }
        self.needs = self.needs.max(mail.needs);
        // A stream is not cut off inside a batch. Whoever feeds it looks in the mailbox.
        self.killed |= mail.closes && self.origin == Origin::Client;
        self.closing |= mail.is_last;
        if mail.resumes {
            self.unpark(engine);
        }
    }
}
