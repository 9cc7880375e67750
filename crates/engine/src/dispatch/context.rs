//! What a handler is given, and the one place where handlers are called: for a client, a
//! transaction, a script or a replayed stream alike.

use mooli_collections::KeyHash;
use mooli_resp::Reply;

use crate::client::Modes;
use crate::command::Registered;
use crate::effects::Position;
use crate::{Args, Engine, Error, Flags, Key, Keyspace, Session};

/// A call with more words, or with a longer value or reply, is timed by itself.
const MAX_QUICK_WORDS: usize = 6;
const MAX_QUICK_BYTES: usize = 4095;

/// The thread that is running a command, as far as a long script needs it.
pub trait Host {
    /// Briefly serves the thread's other connections, which get BUSY or may kill the script.
    fn serve_others(&mut self);
}

/// A thread with nothing else to do.
impl Host for () {
    fn serve_others(&mut self) {}
}

/// Who called the handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Direct,
    Exec,
    Script,
    /// A writer, on behalf of a client that was blocked.
    Woken,
}

pub struct Context<'a, 'e> {
    pub engine: &'e Engine,
    pub keyspace: &'a mut Keyspace<'e>,
    pub reply: &'a mut Reply,
    pub session: &'a mut Session,
    pub host: &'a mut dyn Host,
    pub command: &'e Registered,
    pub nesting: Nesting,
}

impl<'e> Context<'_, 'e> {
    /// The context for a command inside this one. It replies to `reply`, or else as this does.
    #[inline]
    pub fn nested<'n>(
        &'n mut self,
        command: &'e Registered,
        nesting: Nesting,
        reply: Option<&'n mut Reply>,
    ) -> Context<'n, 'e> {
        let Self { engine, keyspace, session, host, .. } = self;
        let reply = reply.unwrap_or(self.reply);
        keyspace.is_compound = true;
        Context { engine, keyspace, reply, session, host: *host, command, nesting }
    }

    /// Runs the command, whose arity has been checked and whose stripes are held or can be
    /// had. Its error, if any, goes to the reply. `key` is its first argument, if already hashed.
    #[inline]
    pub fn call(&mut self, words: &[&[u8]], key: Option<Key>) {
        debug_assert!(key.is_none_or(|key| key.bytes == words[1]));
        let calls = self.keyspace.counters.commands[self.command.id].calls.get();
        let timed = !self.is_quick(words) || self.keyspace.stopwatch.samples(calls);
        if timed {
            // The time since the last command was the script's own.
            self.keyspace.stopwatch.restart(&*self.engine.clock);
        }
        self.perform(words, &[KeyHash(0), key.map_or(KeyHash(0), |key| key.hash)], timed);
    }

    /// Like [`call`](Self::call), right after the last command and with the keys' hashes known.
    #[inline(always)]
    pub(crate) fn run(&mut self, words: &[&[u8]], hashes: &[KeyHash]) {
        self.perform(words, hashes, true);
    }

    #[inline(always)]
    fn is_quick(&self, words: &[&[u8]]) -> bool {
        self.command.is_quick && words.len() <= MAX_QUICK_WORDS
    }

    #[inline(always)]
    fn perform(&mut self, words: &[&[u8]], hashes: &[KeyHash], timed: bool) {
        let (command, start) = (self.command, self.reply.bytes.len());
        // The stream must replay under any `rename-command`, and must not give a secret name away.
        let declared;
        let words = if command.is_renamed {
            declared = self.engine.commands.as_declared(command, words);
            &declared
        } else {
            words
        };
        (self.keyspace.changed, self.keyspace.logged) = (false, false);
        let names = 1 + u32::from(command.parent.is_some());
        let args = Args::new(words, hashes, names, self.engine.placement);
        let clock = &*self.engine.clock;
        let quick = self.is_quick(words);
        if !quick {
            self.keyspace.stopwatch.settle(clock);
        }
        let started = self.keyspace.stopwatch.tick;
        // A monitor sees a script before its commands, but EXEC after them, and not its own RESET.
        let shown_after = self.keyspace.monitored.then(|| command.flags.contains(Flags::UNQUEUED));
        if shown_after == Some(false) {
            self.show_monitors(words);
        }
        if let Err(error) = (command.handler)(self, args) {
            self.fail(error, start);
        }
        // Clearing this keeps an enclosing EXEC or script from being logged as well.
        if std::mem::take(&mut self.keyspace.changed) && !self.keyspace.logged {
            self.keyspace.log_aside(words);
        }
        if shown_after == Some(true) {
            self.show_monitors(words);
        }
        if self.session.modes.contains(Modes::TRACKING) {
            self.track_reads(words);
        }
        self.session.commands += u64::from(!self.session.is_parked());
        let counters = &self.keyspace.counters.commands[command.id];
        counters.calls.add(1);
        if !timed {
            return;
        }
        let bytes = self.reply.bytes.len().wrapping_sub(start) | words[words.len() - 1].len();
        let Some(lap) = self.keyspace.stopwatch.lap(clock, quick && bytes <= MAX_QUICK_BYTES)
        else {
            return;
        };
        // Commands inside this one have moved the stopwatch on.
        let ticks = self.keyspace.stopwatch.tick.saturating_sub(started);
        counters.record(
            if quick { ticks / lap } else { ticks },
            self.keyspace.config().latency_tracking,
        );
        if ticks >= self.keyspace.stopwatch.slow_ticks {
            self.note_slow(words, ticks);
        }
    }

    /// Replaces whatever the handler has written since `start` with `error`.
    #[cold]
    pub(crate) fn fail(&mut self, error: Error, start: usize) {
        let (message, counters) = (error.message(&self.command.full_name), &self.keyspace.counters);
        counters.commands[self.command.id].failed.add(1);
        self.engine.stats.count_error(counters, &message);
        self.session.note_failure(Some(self.command), &message);
        self.reply.truncate(start);
        self.reply.error(message);
    }

    /// Answers for a command that will not run after all.
    #[cold]
    pub fn reject(&mut self, error: Error) {
        let (message, counters) = (error.message(&self.command.full_name), &self.keyspace.counters);
        counters.commands[self.command.id].rejected.add(1);
        self.engine.stats.count_error(counters, &message);
        self.session.note_failure(Some(self.command), &message);
        self.reply.error(message);
    }

    /// The last write that the client has made or could have seen.
    pub fn needs(&self) -> Position {
        self.session.needs.max(self.keyspace.needs)
    }

    /// SELECT. Inside a script it lasts until the script's runner selects again.
    pub fn select(&mut self, db: usize) {
        self.keyspace.db = db;
        if self.nesting != Nesting::Script {
            self.session.db = db;
        }
    }
}
