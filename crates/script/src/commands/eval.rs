//! EVAL, EVALSHA and FCALL, and their read-only forms.

use std::sync::atomic::Ordering::Relaxed;

use mooli_engine::{Args, Arity, Command, Context, Engine, Error, Flags, Keys, Result};

use super::busy::Watch;
use super::caller::{Caller, Reach, Rules};
use super::{Scripting, debugging, memory_limit};
use crate::cache::{Cache, Script};
use crate::library::Libraries;
use crate::machine::{Code, Invocation, Kind, Machine};
use crate::shebang;

pub const COMMANDS: &[Command] = &[EVAL, EVAL_RO, EVALSHA, EVALSHA_RO, FCALL, FCALL_RO];

const fn runner(name: &'static str, handler: mooli_engine::command::Handler) -> Command {
    Command::new(name, handler).arity(Arity::AtLeast(3)).flags(&[
        Flags::NOSCRIPT,
        Flags::STALE,
        Flags::SKIP_MONITOR,
        Flags::NO_MANDATORY_KEYS,
        Flags::ROAMS,
    ])
}

const fn writing(command: Command) -> Command {
    command.keys(const { &[Keys::counted(2).read().update()] }).flags(&[Flags::MAY_REPLICATE])
}

const fn reading(command: Command) -> Command {
    command.keys(const { &[Keys::counted(2).read()] }).flags(&[Flags::READONLY])
}

const EVAL: Command = writing(runner("eval", eval))
    .summary("Runs a Lua script atomically.")
    .syntax("script numkeys [key ...] [arg ...]");

const EVAL_RO: Command = reading(runner("eval_ro", eval))
    .summary("Runs a Lua script that may not write.")
    .syntax(EVAL.syntax);

const EVALSHA: Command = writing(runner("evalsha", evalsha))
    .summary("Runs a cached script, named by its SHA-1 digest.")
    .syntax("sha1 numkeys [key ...] [arg ...]");

const EVALSHA_RO: Command = reading(runner("evalsha_ro", evalsha))
    .summary("Runs a cached script that may not write.")
    .syntax(EVALSHA.syntax);

const FCALL: Command = writing(runner("fcall", fcall))
    .summary("Runs a library's function atomically.")
    .syntax("function numkeys [key ...] [arg ...]");

const FCALL_RO: Command = reading(runner("fcall_ro", fcall))
    .summary("Runs a function that has the no-writes flag.")
    .syntax(FCALL.syntax);

/// Whether the call's code is known to have the `no-writes` flag. This never waits for a script.
pub fn is_read_only(engine: &Engine, command: &Command, words: &[&[u8]]) -> bool {
    let scripting = Scripting::of(engine);
    let flags = || match command.name {
        "eval" => shebang::parse_script(words[1]).ok()?.0,
        "evalsha" => scripting.cache.try_lock()?.peek(words[1])?.flags,
        "fcall" => Some(scripting.libraries.try_lock()?.catalog.function(words[1])?.flags),
        _ => None,
    };
    flags().is_some_and(|flags| flags.has(shebang::Flags::NO_WRITES))
}

/// The words of a call.
pub struct Request<'a> {
    pub words: &'a [&'a [u8]],
    pub keys: &'a [&'a [u8]],
    pub args: &'a [&'a [u8]],
    /// The keys again, with their hashes.
    declared: Args<'a>,
}

impl<'a> Request<'a> {
    /// Reads from the number of keys on.
    #[inline]
    fn parse(mut args: Args<'a>) -> Result<Self> {
        let count = usize::try_from(args.integer()?)
            .map_err(|_| Error::other("ERR Number of keys can't be negative"))?;
        let declared = args
            .split(count)
            .map_err(|_| Error::other("ERR Number of keys can't be greater than number of args"))?;
        Ok(Self { words: args.words(), keys: declared.rest(), args: args.rest(), declared })
    }
}

fn eval(cx: &mut Context, mut args: Args) -> Result<()> {
    let source = args.bytes()?;
    let request = Request::parse(args)?;
    if cx.session.debugging.is_some() {
        return debugging::eval(cx, source, &request);
    }
    let limit = memory_limit(cx);
    run_cached(cx, &request, |cache| cache.load(source, false, limit).map_err(Error::other))
}

fn evalsha(cx: &mut Context, mut args: Args) -> Result<()> {
    let missing = || Error::other("NOSCRIPT No matching script. Please use EVAL.");
    let digest = args.bytes()?;
    if digest.len() != size_of::<crate::cache::Digest>() {
        return Err(missing());
    }
    if cx.session.debugging.is_some() {
        return Err(Error::other("ERR Please use EVAL instead of EVALSHA for debugging"));
    }
    run_cached(cx, &Request::parse(args)?, |cache| cache.find(digest).ok_or_else(missing))
}

#[inline]
fn run_cached(
    cx: &mut Context,
    request: &Request,
    find: impl FnOnce(&mut Cache) -> Result<Script>,
) -> Result<()> {
    let scripting = Scripting::of(cx.engine);
    let mut cache = scripting.cache.lock();
    let Script { digest, code, flags } = find(&mut cache)?;
    cx.keyspace.counters.evicted_scripts.add(std::mem::take(&mut cache.evictions));
    let outcome = run(cx, &mut cache.machine, (Kind::Script, code, &digest), flags, request);
    scripting.gauges.note_cache(&cache);
    outcome
}

fn fcall(cx: &mut Context, mut args: Args) -> Result<()> {
    let scripting = Scripting::of(cx.engine);
    let mut libraries = scripting.libraries.lock();
    let Libraries { machine, catalog } = &mut *libraries;
    let function =
        catalog.function(args.bytes()?).ok_or_else(|| Error::other("ERR Function not found"))?;
    let request = Request::parse(args).map_err(|error| match error {
        Error::NotInteger => Error::other("ERR Bad number of keys provided"),
        other => other,
    })?;
    let callee = (Kind::Function, function.code, function.name.as_bytes());
    let outcome = run(cx, machine, callee, Some(function.flags), &request);
    libraries.limit_locals(memory_limit(cx));
    scripting.gauges.library_heap_bytes.store(libraries.machine.used_bytes(), Relaxed);
    outcome
}

fn run(
    cx: &mut Context,
    machine: &mut Machine,
    (kind, code, name): (Kind, Code, &[u8]),
    flags: Option<shebang::Flags>,
    &Request { words, keys, args, declared }: &Request,
) -> Result<()> {
    let reach = Reach::of(cx, flags, keys)?;
    let rules = Rules::admit(cx, flags)?;
    let invocation = Invocation { kind, code, name, keys, args, memory_bytes: memory_limit(cx) };
    Caller::host(cx, rules, reach, Watch::new(kind, name, words), |caller, reply| {
        caller.declared = Some(declared);
        machine.run(caller, &invocation, reply)
    })
}
