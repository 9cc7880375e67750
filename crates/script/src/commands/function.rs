//! FUNCTION: loading, listing and copying libraries. Changes are logged as they were called.

use std::sync::atomic::Ordering::Relaxed;

use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Origin, Result};
use mooli_rdb::payload::{Payload, dump_functions};
use mooli_resp::Reply;

use super::{Scripting, busy, flush_mode, memory_limit};
use crate::library::{Allowance, Libraries, Library, Policy};
use crate::limits::LIBRARY_LOAD_TIME;
use crate::machine::Kind;

pub const COMMANDS: &[Command] = &[FUNCTION];

const FUNCTION: Command = Command::container(
    "function",
    &[DELETE, DUMP, FLUSH, KILL, LIST, LOAD, RESTORE, STATS, Command::HELP],
)
.summary("Manages libraries of Lua functions.");

const READS: &[Flags] = &[Flags::NOSCRIPT, Flags::ROAMS];
const WRITES: &[Flags] = &[Flags::WRITE, Flags::NOSCRIPT, Flags::ROAMS];

/// Makes a change to the libraries, and if it succeeds, passes that on to snapshots and the log.
fn change<T>(
    cx: &mut Context,
    edit: impl FnOnce(&mut Libraries, Allowance) -> Result<T, String>,
) -> Result<T> {
    let allowance = match cx.session.origin {
        Origin::Replay => Allowance::for_reloading(),
        _ => Allowance { time: Some(LIBRARY_LOAD_TIME), memory_bytes: memory_limit(cx) },
    };
    let scripting = Scripting::of(cx.engine);
    let mut libraries = scripting.libraries.lock();
    let result = edit(&mut libraries, allowance).map_err(Error::other)?;
    let sources = libraries.catalog.libraries().map(|library| library.source.clone());
    *cx.engine.libraries.lock() = sources.collect();
    scripting.gauges.note_libraries(&libraries);
    cx.keyspace.count_changes(1);
    Ok(result)
}

const LOAD: Command = Command::new("load", load)
    .summary("Adds a library, and returns its name.")
    .syntax("[REPLACE] code")
    .arity(Arity::AtLeast(3))
    .flags(WRITES)
    .flags(&[Flags::DENYOOM]);

fn load(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut policy = Policy::Append;
    while args.len() > 1 {
        if !args.eat("REPLACE") {
            return Err(Error::quoting("ERR Unknown option given: ", args.bytes()?, ""));
        }
        policy = Policy::Replace;
    }
    let source = args.bytes()?;
    let name = change(cx, |libraries, allowance| libraries.load(source, policy, allowance))?;
    cx.reply.bulk(name);
    Ok(())
}

const DELETE: Command = Command::new("delete", delete)
    .summary("Removes a library and its functions.")
    .syntax("library")
    .arity(Arity::Exactly(3))
    .flags(WRITES);

fn delete(cx: &mut Context, mut args: Args) -> Result<()> {
    let name = String::from_utf8_lossy(args.bytes()?);
    change(cx, |libraries, _| {
        libraries.delete(&name).then_some(()).ok_or("ERR Library not found".into())
    })?;
    cx.reply.ok();
    Ok(())
}

const FLUSH: Command = Command::new("flush", flush)
    .summary("Removes every library.")
    .syntax("[ASYNC | SYNC]")
    .arity(Arity::AtLeast(2))
    .flags(WRITES);

fn flush(cx: &mut Context, args: Args) -> Result<()> {
    if args.len() > 1 {
        return Err(args.bad_subcommand());
    }
    flush_mode(args, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option")?;
    change(cx, |libraries, _| Ok(std::mem::take(libraries)))?;
    cx.reply.ok();
    Ok(())
}

const DUMP: Command = Command::new("dump", dump)
    .summary("Returns every library, in the form that FUNCTION RESTORE takes.")
    .arity(Arity::Exactly(2))
    .flags(READS);

fn dump(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.bulk(dump_functions(cx.engine.libraries.lock().iter()));
    Ok(())
}

const RESTORE: Command = Command::new("restore", restore)
    .summary("Adds all the libraries of a dump, or none.")
    .syntax("payload [FLUSH | APPEND | REPLACE]")
    .arity(Arity::AtLeast(3))
    .flags(WRITES)
    .flags(&[Flags::DENYOOM]);

fn restore(cx: &mut Context, mut args: Args) -> Result<()> {
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let payload = args.bytes()?;
    let policies =
        [("FLUSH", Policy::Flush), ("APPEND", Policy::Append), ("REPLACE", Policy::Replace)];
    let policy = args.choice(&policies).unwrap_or(Policy::Append);
    args.end().map_err(|_| {
        Error::other(
            "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
        )
    })?;
    let sources = Payload::verify(payload)
        .ok_or_else(|| Error::other("ERR DUMP payload version or checksum are wrong"))?
        .functions()
        .map_err(|fault| Error::other(format_args!("ERR {fault}")))?;
    let sources = sources.iter().map(Vec::as_slice);
    change(cx, |libraries, allowance| libraries.restore(sources, policy, allowance))?;
    cx.reply.ok();
    Ok(())
}

const LIST: Command = Command::new("list", list)
    .summary("Describes the libraries and their functions.")
    .syntax("[LIBRARYNAME pattern] [WITHCODE]")
    .arity(Arity::AtLeast(2))
    .flags(READS);

fn list(cx: &mut Context, mut args: Args) -> Result<()> {
    let (mut pattern, mut with_code) = (None, false);
    while !args.is_empty() {
        if !with_code && args.eat("WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && args.eat("LIBRARYNAME") {
            let missing = || Error::other("ERR library name argument was not given");
            pattern = Some(args.optional().ok_or_else(missing)?);
        } else {
            return Err(Error::quoting("ERR Unknown argument ", args.bytes()?, ""));
        }
    }
    let libraries = Scripting::of(cx.engine).libraries.lock();
    let wanted = |library: &&Library| {
        pattern.is_none_or(|pattern| {
            mooli_glob::matches_ignoring_case(pattern, library.name.as_bytes())
        })
    };
    let matching: Vec<_> = libraries.catalog.libraries().filter(wanted).collect();
    cx.reply.array(matching.len());
    matching.iter().for_each(|library| describe(cx.reply, library, with_code));
    Ok(())
}

fn describe(reply: &mut Reply, library: &Library, with_code: bool) {
    reply.map(3 + usize::from(with_code));
    for word in ["library_name", &library.name, "engine", "LUA", "functions"] {
        reply.bulk(word);
    }
    reply.array(library.functions.len());
    for function in &library.functions {
        reply.map(3);
        ["name", &function.name, "description"].iter().for_each(|word| reply.bulk(word));
        reply.bulk_or_null(function.description.as_ref());
        reply.bulk("flags");
        let flags = function.flags.names();
        reply.set(flags.len());
        flags.iter().for_each(|flag| reply.simple(flag));
    }
    if with_code {
        reply.bulk("library_code");
        reply.bulk(&library.source);
    }
}

const KILL: Command = Command::new("kill", |cx, _| busy::kill(cx, Kind::Function))
    .summary("Ends the running function, unless it has written.")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::NOSCRIPT, Flags::ALLOW_BUSY]);

const STATS: Command = Command::new("stats", stats)
    .summary("Shows the running function, and counts the libraries.")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::NOSCRIPT, Flags::ALLOW_BUSY]);

fn stats(cx: &mut Context, _: Args) -> Result<()> {
    let (scripting, reply) = (Scripting::of(cx.engine), &mut *cx.reply);
    reply.map(2);
    reply.bulk("running_script");
    match &*scripting.running.lock() {
        Some(running) if running.kind == Kind::Function => {
            reply.map(3);
            [&b"name"[..], &running.name, b"command"].iter().for_each(|word| reply.bulk(word));
            reply.bulks(&running.command);
            reply.bulk("duration_ms");
            reply.count(running.since.elapsed().as_millis() as usize);
        }
        Some(_) => {
            cx.engine.state.check(mooli_engine::state::Conditions::BUSY)?;
            reply.null();
        }
        None => reply.null(),
    }
    reply.bulk("engines");
    reply.map(1);
    reply.bulk("LUA");
    reply.map(2);
    reply.bulk("libraries_count");
    reply.count(scripting.gauges.libraries.load(Relaxed));
    reply.bulk("functions_count");
    reply.count(scripting.gauges.functions.load(Relaxed));
    Ok(())
}
