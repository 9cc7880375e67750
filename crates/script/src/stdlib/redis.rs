//! The `redis` table, also known as `server`.

use std::sync::Once;

use mooli_resp::Protocol;
use mooli_resp::float::DoubleBuffer;

use super::define_text;
use crate::convert::{push_error, push_reply, until_nul};
use crate::lua::{Fault, Index, Lua, Outcome, Stop, Value};

/// The version that HELLO and INFO report.
const VERSION: [u32; 3] = [7, 4, 0];
/// A command can take far longer than an instruction, and must bring the next poll closer.
const COMMAND_COST: i32 = 500;
/// No number's text is longer than the buffer that it is made in.
const NUMBER_BYTES: usize = size_of::<DoubleBuffer>();

pub fn push(lua: Lua<'_>) {
    push_for_loading(lua);
    lua.define("call", |lua| call(lua, true));
    lua.define("pcall", |lua| call(lua, false));
    lua.define("setresp", setresp);
    lua.define("sha1hex", sha1hex);
    lua.define("error_reply", error_reply);
    lua.define("status_reply", status_reply);
    lua.define("acl_check_cmd", acl_check_cmd);
    lua.define("set_repl", set_repl);
    lua.define("replicate_commands", |lua| give_boolean(lua, true));
    lua.define("breakpoint", |lua| {
        let debugger = lua.session().debugger.as_ref();
        give_boolean(lua, debugger.inspect(|debugger| debugger.request_break()).is_some())
    });
    lua.define("debug", |lua| {
        lua.session().debugger.as_ref().inspect(|debugger| debugger.log_arguments(lua));
        Ok(0)
    });
    let targets = [("NONE", 0), ("AOF", 1), ("SLAVE", 2), ("REPLICA", 2), ("ALL", 3)];
    for (name, value) in targets {
        define_number(lua, &format!("REPL_{name}"), value);
    }
}

/// The part that a library's top-level code gets too.
pub fn push_for_loading(lua: Lua<'_>) {
    lua.push_table(0, 0);
    lua.define("log", log);
    for (name, level) in ["LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"].iter().zip(0..) {
        define_number(lua, name, level);
    }
    let [major, minor, patch] = VERSION;
    define_text(lua, "REDIS_VERSION", &format!("{major}.{minor}.{patch}"));
    define_number(lua, "REDIS_VERSION_NUM", major << 16 | minor << 8 | patch);
}

fn define_number(lua: Lua<'_>, name: &str, value: u32) {
    lua.push_number(value.into());
    lua.set_field(-2, name);
}

fn give_boolean(lua: Lua<'_>, truth: bool) -> Outcome {
    lua.push_boolean(truth);
    Ok(1)
}

/// Raises `{err = text}`, which gets no position.
#[cold]
pub fn throw(lua: Lua<'_>, text: &str) -> Fault {
    lua.set_top(0);
    push_error(lua, text.as_bytes());
    Fault::Thrown
}

/// Calls `work` with the arguments as a command.
#[inline]
fn with_command<T>(lua: Lua<'_>, work: impl FnOnce(&[&[u8]]) -> T) -> Result<T, Fault> {
    const USUAL: usize = 10;
    let count = lua.top() as usize;
    let (mut usual, mut many);
    let args: &mut [&[u8]] = match count {
        0 => {
            return Err(throw(
                lua,
                "ERR Please specify at least one argument for this redis lib call",
            ));
        }
        1..=USUAL => {
            usual = [&[][..]; USUAL];
            &mut usual[..count]
        }
        _ => {
            many = vec![&[][..]; count];
            &mut many
        }
    };
    let mut digits = lua.session().text.borrow_mut();
    if digits.len() < count * NUMBER_BYTES {
        digits.resize(count * NUMBER_BYTES, 0);
    }
    let mut digits = digits.as_mut_slice();
    for (arg, position) in args.iter_mut().zip(1 as Index..) {
        *arg = match lua.value(position) {
            Value::String(bytes) => bytes,
            Value::Number(number) => format_argument(number, &mut digits),
            _ => {
                return Err(throw(
                    lua,
                    "ERR Lua redis lib command arguments must be strings or integers",
                ));
            }
        };
    }
    Ok(work(args))
}

/// Writes to the front of `room`, and takes that off it. Unlike `tostring`, this keeps every digit.
fn format_argument<'a>(number: f64, room: &mut &'a mut [u8]) -> &'a [u8] {
    let mut buffer = DoubleBuffer::new();
    // Adding zero drops the sign of a negative one.
    let text = buffer.format(number + 0.0);
    let place = room.split_off_mut(..text.len()).expect("there is room for each argument");
    place.copy_from_slice(text);
    place
}

/// `redis.call`, which raises an error reply, or `redis.pcall`, which returns it.
#[inline]
pub fn call(lua: Lua<'_>, raises: bool) -> Outcome {
    lua.spend(COMMAND_COST)?;
    let session = lua.session();
    let reply = &mut *session.reply.borrow_mut();
    reply.bytes.clear();
    let called = with_command(lua, |args| {
        lua.with_host(|host| host.call(args, reply));
        if let Some(debugger) = &session.debugger {
            debugger.log_command(args, &reply.bytes);
        }
    });
    let failed = match called {
        Err(_) => true,
        Ok(()) if reply.is_overflowed() => return Err(lua.stop(Stop::Memory)),
        Ok(()) => {
            let failed = reply.bytes.first() == Some(&b'-');
            if !failed && lua.results_unused() {
                return Ok(0);
            }
            push_reply(lua, reply)?;
            failed
        }
    };
    if failed && raises { Err(Fault::Thrown) } else { Ok(1) }
}

fn acl_check_cmd(lua: Lua<'_>) -> Outcome {
    let verdict = with_command(lua, |args| lua.with_host(|host| host.permits(args)))?;
    give_boolean(lua, verdict.map_err(|error| throw(lua, error))?)
}

fn setresp(lua: Lua<'_>) -> Outcome {
    if lua.top() != 1 {
        return Err(throw(lua, "ERR redis.setresp() requires one argument."));
    }
    lua.session().reply.borrow_mut().protocol = match lua.to_number(1).map(|number| number as i64) {
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        _ => return Err(throw(lua, "ERR RESP version must be 2 or 3.")),
    };
    Ok(0)
}

/// Checks its argument and no more: one stream feeds the log and the replicas, and a write left
/// out of it would be an acknowledged write that a restart loses.
fn set_repl(lua: Lua<'_>) -> Outcome {
    match (lua.top(), lua.to_number(1).unwrap_or(0.0) as i64) {
        (1, 3) => Ok(0),
        (1, 0..=2) => {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!(
                    "A script called redis.set_repl, but all its writes are logged and replicated"
                );
            });
            Ok(0)
        }
        (1, _) => Err(throw(
            lua,
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )),
        _ => Err(throw(lua, "ERR redis.set_repl() requires one argument.")),
    }
}

fn sha1hex(lua: Lua<'_>) -> Outcome {
    if lua.top() != 1 {
        return Err(throw(lua, "ERR wrong number of arguments"));
    }
    lua.push_bytes(&crate::cache::digest(lua.to_bytes(1).unwrap_or_default()));
    Ok(1)
}

fn only_text(lua: Lua<'_>, make: impl FnOnce(&[u8])) -> Outcome {
    match (lua.top(), lua.value(1)) {
        (1, Value::String(text)) => make(text),
        _ => push_error(lua, b"ERR wrong number or type of arguments"),
    }
    Ok(1)
}

fn status_reply(lua: Lua<'_>) -> Outcome {
    only_text(lua, |text| {
        lua.push_table(0, 1);
        lua.push_bytes(text);
        lua.set_field(-2, "ok");
    })
}

/// The first of several words is taken for the error's code; a lone word gets `ERR`.
fn error_reply(lua: Lua<'_>) -> Outcome {
    only_text(lua, |text| {
        let text = until_nul(text.strip_prefix(b"-").unwrap_or(text));
        let (code, mut message) = match memchr::memchr(b' ', text) {
            Some(space) => (&text[..space], &text[space + 1..]),
            None => (&b"ERR"[..], text),
        };
        while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = message {
            message = rest;
        }
        push_error(lua, &[code, message].join(&b' '));
    })
}

fn log(lua: Lua<'_>) -> Outcome {
    const MAX_LINE_BYTES: usize = 1024;
    if lua.top() < 2 {
        return Err(throw(lua, "ERR redis.log() requires two arguments or more."));
    }
    let level = match lua.to_number(1).map(|level| level as i64) {
        Some(level @ 0..=3) => level,
        Some(_) => return Err(throw(lua, "ERR Invalid log level.")),
        None => return Err(throw(lua, "ERR First argument must be a number (log level).")),
    };
    let words = (2..=lua.top()).filter_map(|position| lua.to_bytes(position));
    let spaced = words.flat_map(|word| b" ".iter().chain(word)).skip(1);
    let line: Vec<u8> = spaced.take(MAX_LINE_BYTES).copied().collect();
    // A line end would let a script forge entries.
    let line = String::from_utf8_lossy(&line).replace(char::is_control, " ");
    match level {
        0 => tracing::trace!("{line}"),
        1 => tracing::debug!("{line}"),
        2 => tracing::info!("{line}"),
        _ => tracing::warn!("{line}"),
    }
    Ok(0)
}
