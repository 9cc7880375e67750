//! A request's way: parse a batch, prefetch its keys, then admit, lock and run each command.

mod admission;
mod batch;
mod context;
mod http;
mod migration;
mod observers;
mod queue;

use std::sync::mpsc::TrySendError;
use std::time::Duration;

use admission::Admission;
use batch::{Batch, Call, Ending};
pub use context::{Context, Host, Nesting};
use migration::Presence;
use mooli_resp::{Limits, Reply};

use crate::client::Modes;
use crate::command::Registered;
use crate::keyspace::{Expiry, Locks};
use crate::locking::Stalled;
use crate::routing::{Routed, is_redirection};
use crate::state::{Conditions, Reading};
use crate::{Engine, Error, Flags, Key, Keyspace, Origin, Session};

/// Why [`Executor::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Every whole command has run.
    NeedInput,
    /// Enough has been done that replies should be sent, and others served, before going on.
    Yield,
    /// The next command cannot run yet. Try again shortly.
    Stalled,
    /// The session waits for its mailbox. If it has only just begun to and has a timeout,
    /// the caller must time its ticket out after that long.
    Parked(Option<Duration>),
    /// Close the connection once the replies have been sent.
    Close,
    /// Close the connection now.
    Kill,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// How much of the input has been dealt with, and must not be passed again.
    pub consumed: usize,
    /// How much of that is not queued in a transaction that has yet to end.
    pub settled: usize,
    pub stop: Stop,
}

/// After this many bytes of replies, a connection lets others have a turn.
const YIELD_BYTES: usize = 256 << 10;

/// The effect stream's readers are warned of a write larger than this.
const LARGE_WRITE_BYTES: usize = 512 << 10;

/// Runs commands. Each thread has its own.
pub struct Executor<'e> {
    pub keyspace: Keyspace<'e>,
    /// The server's state when the configuration was last refreshed.
    reading: Reading,
}

impl<'e> Executor<'e> {
    pub fn new(engine: &'e Engine) -> Self {
        let reading = engine.state.read();
        let mut executor = Self { keyspace: Keyspace::new(engine), reading };
        executor.catch_up();
        executor
    }

    /// Runs the commands at the front of `input`, appending their replies and the session's
    /// mail to `reply`. Call it with the unconsumed input whenever there is more of either.
    pub fn run(
        &mut self,
        session: &mut Session,
        input: &[u8],
        reply: &mut Reply,
        host: &mut dyn Host,
    ) -> Progress {
        let engine = self.keyspace.engine;
        let yield_at = reply.effort_bytes() + YIELD_BYTES;
        self.keyspace.needs = 0;
        self.refresh();
        self.keyspace.refresh_routing(false);
        let (mut consumed, mut settled) = (0, 0);
        let was_parked = session.is_parked();
        let mut stop = self.between_commands(session, reply, yield_at);
        while stop.is_none() && consumed < input.len() {
            let mut inline = Vec::new();
            let limits = self.limits(session);
            let mut batch = Batch::new(&self.keyspace, session);
            let ending = batch.parse(&mut session.parser, &input[consumed..], limits, &mut inline);
            self.keyspace.stopwatch.restart(&*engine.clock);
            let start = consumed;
            for (call, end) in batch.calls() {
                if start + end - consumed > LARGE_WRITE_BYTES
                    && let Some(command) = call.and_then(|call| call.command)
                    && command.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
                {
                    engine.effects.expect(start + end - consumed);
                }
                if let Some(call) = call {
                    let replied = reply.bytes.len();
                    if self.dispatch(session, call, reply, host).is_err() {
                        stop = Some(Stop::Stalled);
                        break;
                    }
                    if !session.modes.is_empty() {
                        if session.modes.contains(Modes::UNFINISHED) {
                            session.modes -= Modes::UNFINISHED;
                            stop = Some(Stop::Yield);
                            break;
                        }
                        Self::leave_modes(session, call.command, reply, replied);
                    }
                }
                consumed = start + end;
                settled = if session.in_transaction() { settled } else { consumed };
                stop = self.between_commands(session, reply, yield_at);
                if stop.is_some() {
                    break;
                }
            }
            match ending {
                // What the parser remembers is about a later command than the next to run.
                _ if stop.is_some() => session.parser = Default::default(),
                Ending::Full => {}
                Ending::Incomplete => break,
                Ending::Malformed(error) => {
                    let error = Error::other(format_args!("ERR Protocol error: {error}"));
                    self.refuse(session, None, error, reply);
                    stop = Some(Stop::Close);
                }
            }
        }
        if consumed > 0 || stop == Some(Stop::Stalled) || was_parked != session.is_parked() {
            session.report_activity(self.keyspace.stopwatch.tick);
        }
        self.keyspace.keep_pace();
        session.needs = session.needs.max(self.keyspace.needs);
        Progress { consumed, settled, stop: stop.unwrap_or(Stop::NeedInput) }
    }

    fn limits(&self, session: &mut Session) -> Limits {
        match session.origin {
            Origin::Replay => Limits::TRUSTED,
            Origin::Client => Limits {
                max_bulk_bytes: self.keyspace.config().proto_max_bulk_len,
                authenticated: !session.needs_auth(self.keyspace.engine),
            },
        }
    }

    #[inline]
    fn between_commands(
        &mut self,
        session: &mut Session,
        reply: &mut Reply,
        yield_at: usize,
    ) -> Option<Stop> {
        session.collect_mail(self.keyspace.engine, reply);
        if session.killed || reply.is_overflowed() {
            Some(Stop::Kill)
        } else if session.is_parked() {
            Some(Stop::Parked(session.timeout.take()))
        } else if session.closing {
            Some(Stop::Close)
        } else {
            (reply.effort_bytes() >= yield_at).then_some(Stop::Yield)
        }
    }

    /// Catches up with the server's state, and says whether it had changed.
    #[inline]
    fn refresh(&mut self) -> bool {
        let engine = self.keyspace.engine;
        let before = std::mem::replace(&mut self.reading, engine.state.read());
        if before != self.reading {
            self.catch_up();
        }
        before != self.reading
    }

    #[cold]
    fn catch_up(&mut self) {
        self.keyspace.engine.settings.refresh(&mut self.keyspace.settings);
        self.keyspace.refresh_routing(true);
        self.keyspace
            .stopwatch
            .configure(&self.keyspace.settings.config, &*self.keyspace.engine.clock);
        self.keyspace.monitored = self.reading.conditions().contains(Conditions::MONITORED);
    }

    /// Ends the modes that last for one command, and drops its reply from `start` on if the
    /// client wants none.
    #[cold]
    fn leave_modes(
        session: &mut Session,
        command: Option<&Registered>,
        reply: &mut Reply,
        start: usize,
    ) {
        // Confirmations of subscriptions are messages rather than replies.
        let pushes = command
            .is_some_and(|command| command.flags.contains(Flags::PUBSUB | Flags::WHILE_SUBSCRIBED));
        if session.modes.intersects(Modes::MUTED) && !pushes {
            reply.truncate(start);
        }
        session.modes.set(Modes::SKIP_THIS_REPLY, session.modes.contains(Modes::SKIP_NEXT_REPLY));
        session.modes -= Modes::SKIP_NEXT_REPLY | Modes::PAUSED;
        if !session.in_transaction() && command.is_none_or(|command| command.name != "asking") {
            session.modes -= Modes::ASKING;
        }
        if !session.in_transaction()
            && !command.is_some_and(|command| command.full_name.starts_with("client|"))
        {
            session.modes -= Modes::CACHING;
        }
    }

    #[inline]
    fn dispatch(
        &mut self,
        session: &mut Session,
        call: Call<'_, 'e>,
        reply: &mut Reply,
        host: &mut dyn Host,
    ) -> Result<(), Stalled> {
        let engine = self.keyspace.engine;
        if let Some(relay) = &session.relay {
            let words = call.words.iter().map(|word| word.to_vec()).collect();
            session.killed |= matches!(relay.try_send(words), Err(TrySendError::Full(_)));
            return Ok(());
        }
        let command = match call.command {
            Some(command) if command.arity.allows(call.words.len()) => command,
            None if http::is_spoken(call.words[0], session, engine) => {
                session.killed = true;
                return Ok(());
            }
            command => {
                let error = command
                    .map_or_else(|| engine.commands.unknown(call.words), |_| Error::WrongArity);
                self.refuse(session, command, error, reply);
                return Ok(());
            }
        };
        self.keyspace.db = session.db;
        self.keyspace.author = session.client.id;
        session.last_command = Some(command.id);
        self.keyspace.no_touch = session.no_touch;
        loop {
            let flags = session.effective_flags(command);
            let mut routed = Routed::Here;
            match self.admit(session, command, flags, call, &mut routed) {
                Ok(Admission::Run) => {}
                Ok(Admission::RunAfterEviction) => {
                    // Invalidations go ahead of the reply, and the time is not the command's.
                    if !session.modes.intersects(Modes::MUTED) {
                        session.collect_mail(engine, reply);
                    }
                    self.keyspace.stopwatch.restart(&*engine.clock);
                }
                Ok(Admission::Wait) => return Err(Stalled),
                Err(error) => {
                    self.refuse(session, Some(command), error, reply);
                    return Ok(());
                }
            }
            if let Routed::IfPresent(slot) = routed {
                match self.lock_if_present(session, command, flags, call, slot)? {
                    Presence::Locked => break,
                    Presence::Queueable => {}
                    Presence::Rerouted => continue,
                    Presence::Refused(error) => {
                        self.refuse(session, Some(command), error, reply);
                        return Ok(());
                    }
                }
            }
            if let Some(queue) = &mut session.queue
                && !command.flags.contains(Flags::UNQUEUED)
            {
                queue.push(engine, command, call);
                reply.raw(b"+QUEUED\r\n");
                return Ok(());
            }
            self.lock(session, command, flags, call)?;
            if !self.refresh() {
                break;
            }
            self.keyspace.end(true);
        }
        self.keyspace.expiry = match session.origin {
            Origin::Client => Keyspace::expiry_under(self.reading.conditions()),
            Origin::Replay => Expiry::Ignore,
        };
        let (keyspace, nesting) = (&mut self.keyspace, Nesting::Direct);
        let mut cx = Context { engine, keyspace, reply, session, host, command, nesting };
        cx.run(call.words, call.hashes);
        self.keyspace.end(true);
        Ok(())
    }

    #[inline(always)]
    fn lock(
        &mut self,
        session: &Session,
        command: &Registered,
        flags: Flags,
        call: Call,
    ) -> Result<(), Stalled> {
        let writes = flags.contains(Flags::WRITE);
        if flags.contains(Flags::ROAMS) || !call.keys_known {
            self.keyspace.begin(Locks::Roaming, writes)?;
        } else if command.flags.contains(Flags::RUNS_QUEUE) {
            self.keyspace.begin(Locks::Stripes(&session.queued_stripes()), writes)?;
        } else {
            self.keyspace.begin(Locks::Stripes(call.stripes), writes)?;
        }
        if self.reading.conditions().contains(Conditions::IN_TRANSIT)
            && flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
            && session.origin == Origin::Client
            && self.keyspace.meets_transit()
        {
            self.keyspace.end(true);
            return Err(Stalled);
        }
        if writes && self.reading.conditions().contains(Conditions::SNAPSHOT) {
            let keys = call.words.iter().zip(call.hashes).filter(|(_, hash)| hash.0 != 0);
            if keys
                .map(|(bytes, &hash)| Key { bytes, hash })
                .any(|key| self.keyspace.awaits_snapshot(key))
            {
                self.keyspace.end(true);
                return Err(Stalled);
            }
        }
        Ok(())
    }

    /// Answers a command that will not run.
    #[cold]
    fn refuse(
        &mut self,
        session: &mut Session,
        command: Option<&Registered>,
        error: Error,
        reply: &mut Reply,
    ) {
        let (engine, counters) = (self.keyspace.engine, &self.keyspace.counters);
        session.bookmark = None;
        let mut message = error.message(command.map_or("", |command| &command.full_name));
        if let Some(command) = command {
            counters.commands[command.id].rejected.add(1);
        }
        if command.is_some_and(|command| command.flags.contains(Flags::RUNS_QUEUE)) {
            let cause = message.strip_prefix(b"ERR ").unwrap_or(&message);
            if !is_redirection(&message) {
                message = [b"EXECABORT Transaction discarded because of: ", cause].concat();
            }
            session.queue = None;
            if let Some(watches) = session.watches.take() {
                watches.end(engine, None);
            }
        } else if let Some(queue) = &mut session.queue {
            queue.refused = true;
        }
        engine.stats.count_error(counters, &message);
        session.note_failure(command, &message);
        reply.error(message);
    }
}
