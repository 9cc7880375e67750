//! The engine as a script's host: which scripts may start, and which commands they may call.

use mooli_engine::routing::{Slot, slot_of};
use mooli_engine::state::Conditions;
use mooli_engine::{Args, Context, Error, Flags, Key, Nesting, Result};
use mooli_resp::Reply;

use super::busy::Watch;
use crate::host::Host;
use crate::machine::Failure;
use crate::shebang;

/// What a script is allowed, by its flags and the command that started it.
#[derive(Clone, Copy)]
pub struct Rules {
    read_only: bool,
    /// Whether it was started on the understanding that it may use memory that is lacking.
    allows_oom: bool,
}

impl Rules {
    /// A script that declares flags is refused before it starts, and not halfway.
    #[inline]
    pub fn admit(cx: &Context, flags: Option<shebang::Flags>) -> Result<Self> {
        let read_only = cx.command.flags.contains(Flags::READONLY);
        let Some(flags) = flags else {
            cx.engine.state.check(Conditions::STALE)?;
            return Ok(Self { read_only, allows_oom: false });
        };
        if !flags.has(shebang::Flags::ALLOW_STALE) && cx.engine.state.is(Conditions::STALE) {
            return Err(Error::other(
                "MASTERDOWN Link with MASTER is down, replica-serve-stale-data is set to 'no' and \
                 'allow-stale' flag is not set on the script.",
            ));
        }
        if flags.has(shebang::Flags::NO_WRITES) {
            return Ok(Self { read_only: true, allows_oom: true });
        }
        if read_only {
            return Err(Error::other(
                "ERR Can not execute a script with write flag using *_ro command.",
            ));
        }
        cx.engine.state.check_writable()?;
        if !flags.has(shebang::Flags::ALLOW_OOM) && cx.keyspace.was_out_of_memory() {
            return Err(Error::OutOfMemory);
        }
        Ok(Self { read_only, allows_oom: true })
    }
}

/// The slots that a script may use in a cluster.
#[derive(Clone, Copy)]
pub enum Reach {
    AnyLocal,
    /// That of its declared keys, or else of the first key that it uses.
    One(Option<Slot>),
}

impl Reach {
    #[inline]
    pub fn of(cx: &Context, flags: Option<shebang::Flags>, keys: &[&[u8]]) -> Result<Self> {
        match flags.filter(|_| cx.engine.routing.is_some()) {
            Some(flags) if flags.has(shebang::Flags::NO_CLUSTER) => {
                Err(Error::other("ERR Can not run script on cluster, 'no-cluster' flag is set."))
            }
            Some(flags) if !flags.has(shebang::Flags::ALLOW_CROSS_SLOT_KEYS) => {
                Ok(Self::One(keys.first().map(|key| slot_of(key))))
            }
            _ => Ok(Self::AnyLocal),
        }
    }

    #[inline]
    fn check(&mut self, cx: &mut Context, args: &[&[u8]]) -> Result<()> {
        match (cx.route_in_script(args)?, self) {
            (Some(slot), Self::One(own)) if own.is_some_and(|own| own != slot) => {
                Err(Error::other(
                    "ERR Script attempted to access keys that do not hash to the same slot",
                ))
            }
            (slot @ Some(_), Self::One(own)) => {
                *own = slot;
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

pub struct Caller<'c, 'a, 'e> {
    pub cx: &'c mut Context<'a, 'e>,
    /// The keys that the script was called with, which dispatch has hashed and looked up ahead.
    pub declared: Option<Args<'c>>,
    rules: Rules,
    reach: Reach,
    watch: Watch<'c>,
}

impl<'c, 'a, 'e> Caller<'c, 'a, 'e> {
    /// Runs `script` as the current command's transaction, and replies with its result.
    #[inline]
    pub fn host(
        cx: &'c mut Context<'a, 'e>,
        rules: Rules,
        reach: Reach,
        watch: Watch<'c>,
        script: impl FnOnce(&mut Self, &mut Reply) -> Result<(), Failure>,
    ) -> Result<()> {
        let (db, mut reply) = (cx.keyspace.db(), std::mem::take(cx.reply));
        cx.keyspace.freeze_clock();
        let mut caller = Self { cx, declared: None, rules, reach, watch };
        let outcome = script(&mut caller, &mut reply);
        let Self { cx, watch, .. } = caller;
        watch.finish(cx.engine);
        *cx.reply = reply;
        cx.nested(cx.command, Nesting::Script, None).select(db);
        match outcome {
            Ok(()) => {}
            Err(Failure { text, counted: false }) => return Err(Error::Other(text.into())),
            Err(Failure { text, counted: true }) => {
                cx.keyspace.counters.commands[cx.command.id].failed.add(1);
                cx.reply.error(text);
            }
        }
        Ok(())
    }

    /// `word` as one of the first declared keys. A longer search would cost more than it saves.
    #[inline]
    fn declared_key(&self, word: &[u8]) -> Option<Key<'c>> {
        const SEARCHED: usize = 4;
        let mut keys = self.declared?;
        let position = keys.rest().iter().take(SEARCHED).position(|key| *key == word)?;
        keys.split(position).and_then(|_| keys.key()).ok()
    }
}

/// Whether a script may run the command of `cx`, checked in Redis' order.
#[inline]
fn check(
    cx: &mut Context,
    args: &[&[u8]],
    rules: Rules,
    reach: &mut Reach,
    watch: &mut Watch,
) -> Result<()> {
    let flags = cx.command.flags;
    if !cx.command.arity.allows(args.len()) {
        return Err(Error::other("ERR Wrong number of args calling Redis command from script"));
    }
    if flags.contains(Flags::NOSCRIPT) {
        return Err(Error::other("ERR This Redis command is not allowed from script"));
    }
    if !flags.contains(Flags::STALE) && cx.engine.state.is(Conditions::STALE) {
        return Err(Error::other("ERR Can not execute the command on a stale replica"));
    }
    cx.authorize(args)?;
    reach.check(cx, args)?;
    if rules.read_only && flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE) {
        return Err(Error::other("ERR Write commands are not allowed from read-only scripts."));
    }
    // Once it has written, a script must be able to finish.
    if !flags.contains(Flags::WRITE) || watch.has_written() {
        return Ok(());
    }
    cx.engine.state.check_writable()?;
    if flags.contains(Flags::DENYOOM) && !rules.allows_oom && cx.keyspace.was_out_of_memory() {
        return Err(Error::OutOfMemory);
    }
    watch.note_write(cx.engine)
}

impl Host for Caller<'_, '_, '_> {
    fn call(&mut self, args: &[&[u8]], reply: &mut Reply) {
        let Some(command) = self.cx.engine.commands.find(args) else {
            let message = "ERR Unknown Redis command called from script";
            self.cx.engine.stats.count_error(&self.cx.keyspace.counters, message.as_bytes());
            return reply.error(message);
        };
        let key = args.get(1).and_then(|word| self.declared_key(word));
        let mut nested = self.cx.nested(command, Nesting::Script, Some(reply));
        match check(&mut nested, args, self.rules, &mut self.reach, &mut self.watch) {
            Ok(()) => nested.call(args, key),
            Err(error) => nested.reject(error),
        }
    }

    fn permits(&mut self, args: &[&[u8]]) -> Result<bool, &'static str> {
        let command = self.cx.engine.commands.find(args);
        let command = command.ok_or("ERR Invalid command passed to redis.acl_check_cmd()")?;
        if !command.arity.allows(args.len()) {
            return Err("ERR Wrong number of args for redis.acl_check_cmd()");
        }
        Ok(self.cx.permits(command, args))
    }

    fn poll(&mut self) -> Result<(), &'static str> {
        self.watch.poll(self.cx)
    }
}
