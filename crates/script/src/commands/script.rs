//! SCRIPT: the cache of scripts, killing and debugging.

use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Result};

use super::{Scripting, busy, debugging, flush_mode, memory_limit};
use crate::cache::Cache;
use crate::machine::Kind;

pub const COMMANDS: &[Command] = &[SCRIPT];

const SCRIPT: Command =
    Command::container("script", &[DEBUG, EXISTS, FLUSH, KILL, LOAD, Command::HELP])
        .summary("Manages cached Lua scripts.");

const LOAD: Command = Command::new("load", load)
    .summary("Caches a script until SCRIPT FLUSH, and returns its SHA-1 digest.")
    .syntax("script")
    .arity(Arity::Exactly(3))
    .flags(&[Flags::NOSCRIPT, Flags::STALE, Flags::ROAMS]);

fn load(cx: &mut Context, mut args: Args) -> Result<()> {
    let scripting = Scripting::of(cx.engine);
    let mut cache = scripting.cache.lock();
    let script = cache.load(args.bytes()?, true, memory_limit(cx)).map_err(Error::other)?;
    scripting.gauges.note_cache(&cache);
    cx.reply.bulk(script.digest);
    Ok(())
}

const EXISTS: Command = Command::new("exists", exists)
    .summary("Says for each digest whether its script is cached.")
    .syntax("sha1 [sha1 ...]")
    .arity(Arity::AtLeast(3))
    .flags(&[Flags::NOSCRIPT, Flags::ROAMS]);

fn exists(cx: &mut Context, args: Args) -> Result<()> {
    let cache = Scripting::of(cx.engine).cache.lock();
    cx.reply.array(args.len());
    args.rest().iter().for_each(|digest| cx.reply.flag(cache.peek(digest).is_some()));
    Ok(())
}

const FLUSH: Command = Command::new("flush", flush)
    .summary("Empties the cache of scripts.")
    .syntax("[ASYNC | SYNC]")
    .arity(Arity::AtLeast(2))
    .flags(&[Flags::NOSCRIPT, Flags::ROAMS]);

fn flush(cx: &mut Context, args: Args) -> Result<()> {
    flush_mode(args, "ERR SCRIPT FLUSH only support SYNC|ASYNC option")?;
    let scripting = Scripting::of(cx.engine);
    let mut cache = scripting.cache.lock();
    *cache = Cache::default();
    scripting.gauges.note_cache(&cache);
    cx.reply.ok();
    Ok(())
}

const KILL: Command = Command::new("kill", |cx, _| busy::kill(cx, Kind::Script))
    .summary("Ends the running script, unless it has written.")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::NOSCRIPT, Flags::ALLOW_BUSY]);

const DEBUG: Command = Command::new("debug", debugging::set_mode)
    .summary("Makes this connection's next EVAL start the debugger. Only SYNC keeps its changes.")
    .syntax("YES | SYNC | NO [LUA]")
    .arity(Arity::AtLeast(3))
    .flags(&[Flags::NOSCRIPT]);
