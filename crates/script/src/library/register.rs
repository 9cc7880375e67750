//! Runs a library's top-level code and collects what it passes to `redis.register_function`.
//!
//! That code runs again on every restart and replica, so it must not depend on data, time or chance.
//! Each library therefore has its own table of globals, which holds only a reduced `redis` while it
//! loads and is filled with the usual ones afterwards.

use std::convert::Infallible;
use std::sync::Arc;

use super::{Allowance, Function, Library};
use crate::host::Loading;
use crate::lua::{GLOBALS, Index, Lua, Outcome, Value};
use crate::machine::{Code, Machine, describe_error};
use crate::shebang::{self, Flags};
use crate::stdlib::redis::{self, throw};
use crate::stdlib::seal;

/// Above real use. It bounds the search for a duplicate name, and memory outside Lua's heap.
const MAX_FUNCTIONS: usize = 10_000;

pub fn evaluate(
    machine: &mut Machine,
    source: &[u8],
    allowance: Allowance,
) -> Result<Library, String> {
    let (name, body) = shebang::parse_library(source)?;
    let found_bytes = machine.used_bytes();
    let chunk = machine
        .compile(body, c"@user_function", allowance.memory_bytes)
        .map_err(|error| format!("ERR Error compiling function: {error}"))?;
    let mut host = Loading::new(allowance.time, "ERR FUNCTION LOAD timeout");
    let functions = machine.metered(&mut host, |lua| run_top_level(lua, chunk, allowance));
    machine.release(chunk);
    match functions? {
        none if none.is_empty() => Err("ERR No functions registered".into()),
        some => {
            let functions = some.into_iter().map(Arc::new).collect();
            let heap_bytes = machine.used_bytes().saturating_sub(found_bytes);
            Ok(Library { name, source: source.into(), functions, heap_bytes })
        }
    }
}

fn run_top_level(lua: Lua<'_>, chunk: Code, allowance: Allowance) -> Result<Vec<Function>, String> {
    push_loading_globals(lua);
    let globals = lua.top();
    lua.push_retained(chunk.0);
    lua.push_copy(globals);
    lua.set_environment(-2);

    let session = lua.session();
    session.registered.replace(Some(Vec::new()));
    lua.start_meter(allowance.memory_bytes);
    let succeeded = lua.call(0, Some(0), None) && lua.stopped().is_none();
    let functions = session.registered.take().unwrap_or_default();
    if !succeeded {
        functions.iter().for_each(|function| lua.release(function.code.0));
        let error = describe_error(lua).text;
        return Err(format!(
            "ERR Error registering functions: {}",
            String::from_utf8_lossy(&error)
        ));
    }

    lua.set_frozen(globals, false);
    lua.push_copy(GLOBALS);
    let Ok(()) = lua.each_entry(|| {
        lua.push_copy(-2);
        lua.push_copy(-2);
        lua.set_entry(globals).expect("a key of one table suits another");
        Ok::<_, Infallible>(())
    });
    lua.set_frozen(globals, true);
    Ok(functions)
}

fn push_loading_globals(lua: Lua<'_>) {
    lua.push_table(0, 2);
    redis::push_for_loading(lua);
    lua.define("register_function", register_function);
    seal(lua);
    lua.push_copy(-1);
    lua.set_field(-3, "redis");
    lua.set_field(-2, "server");
    seal(lua);
}

/// What a registration says, apart from the callback, which it leaves on top of the stack.
#[derive(Default)]
struct Details<'a> {
    name: Option<&'a [u8]>,
    description: Option<&'a [u8]>,
    flags: Flags,
}

fn register_function(lua: Lua<'_>) -> Outcome {
    register(lua).map_err(|complaint| throw(lua, complaint))?;
    Ok(0)
}

fn register(lua: Lua<'_>) -> Result<(), &'static str> {
    let mut registered = lua.session().registered.borrow_mut();
    let functions = registered
        .as_mut()
        .ok_or("ERR redis.register_function can only be called on FUNCTION LOAD command")?;
    let details = match lua.top() {
        1 => named_details(lua)?,
        2 => positional_details(lua)?,
        _ => return Err("ERR wrong number of arguments to redis.register_function"),
    };
    let name = shebang::valid_name(details.name.unwrap_or_default())?;
    if functions.iter().any(|function| function.name.eq_ignore_ascii_case(&name)) {
        return Err("ERR Function already exists in the library");
    }
    let description = details.description.map(<[u8]>::to_vec);
    let text_bytes = |name: &str, description: &Option<Vec<u8>>| {
        name.len() + description.as_ref().map_or(0, Vec::len)
    };
    let held_bytes = functions.iter().map(|held| text_bytes(&held.name, &held.description));
    if functions.len() == MAX_FUNCTIONS
        || lua.afford(held_bytes.sum::<usize>() + text_bytes(&name, &description)).is_err()
    {
        return Err("ERR Too many functions in the library");
    }
    functions.push(Function { name, description, flags: details.flags, code: Code(lua.retain()) });
    Ok(())
}

fn positional_details(lua: Lua<'_>) -> Result<Details<'_>, &'static str> {
    let name =
        lua.to_bytes(1).ok_or("ERR first argument to redis.register_function must be a string")?;
    if lua.value(2) != Value::Function {
        return Err("ERR second argument to redis.register_function must be a function");
    }
    Ok(Details { name: Some(name), ..Details::default() })
}

fn named_details(lua: Lua<'_>) -> Result<Details<'_>, &'static str> {
    // Places that keep the values alive, since a number becomes a new string.
    const NAME: Index = 2;
    const DESCRIPTION: Index = 3;
    const CALLBACK: Index = 4;
    if lua.value(1) != Value::Table {
        return Err(
            "ERR calling redis.register_function with a single argument is only applicable \
                    to Lua table (representing named arguments).",
        );
    }
    lua.set_top(CALLBACK);
    lua.push_copy(1);
    let mut details = Details::default();
    let keep = |place| {
        lua.push_copy(-1);
        lua.replace(place);
        place
    };
    lua.each_entry(|| {
        let key = match lua.value(-2) {
            Value::String(key) => key.to_ascii_lowercase(),
            Value::Number(_) => Vec::new(),
            _ => {
                return Err(
                    "ERR named argument key given to redis.register_function is not a string",
                );
            }
        };
        match (key.as_slice(), lua.value(-1)) {
            (b"function_name", _) => {
                details.name = Some(lua.to_bytes(keep(NAME)).ok_or(
                    "ERR function_name argument given to redis.register_function must be a string",
                )?);
            }
            (b"description", _) => {
                details.description = Some(lua.to_bytes(keep(DESCRIPTION)).ok_or(
                    "ERR description argument given to redis.register_function must be a string",
                )?);
            }
            (b"callback", Value::Function) => _ = keep(CALLBACK),
            (b"callback", _) => {
                return Err(
                    "ERR callback argument given to redis.register_function must be a function",
                );
            }
            (b"flags", Value::Table) => {
                details.flags = flags(lua).ok_or("ERR unknown flag given")?
            }
            (b"flags", _) => {
                return Err("ERR flags argument to redis.register_function must be a table \
                            representing function flags");
            }
            _ => return Err("ERR unknown argument given to redis.register_function"),
        }
        Ok(())
    })?;
    lua.set_top(CALLBACK);
    details.name.ok_or("ERR redis.register_function must get a function name argument")?;
    match lua.value(CALLBACK) {
        Value::Function => Ok(details),
        _ => Err("ERR redis.register_function must get a callback argument"),
    }
}

/// Reads the array of names on top of the stack.
fn flags(lua: Lua<'_>) -> Option<Flags> {
    let mut flags = Flags::default();
    for position in 1.. {
        lua.push_element(-1, position);
        let name = match lua.value(-1) {
            Value::Nil => None,
            _ => Some(lua.to_bytes(-1)?.to_ascii_lowercase()),
        };
        lua.pop(1);
        let Some(name) = name else { break };
        flags = flags.with(&name)?;
    }
    Some(flags)
}
