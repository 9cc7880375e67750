//! Standard functions that the sandbox replaces.

use std::sync::LazyLock;
use std::time::Instant;

use crate::lua::{Fault, GLOBALS, Lua, Outcome, Value};

pub fn install(lua: Lua<'_>) {
    lua.push_copy(GLOBALS);
    lua.define("pcall", pcall);
    lua.define("collectgarbage", collectgarbage);
    lua.push_field(GLOBALS, "string");
    lua.define("rep", rep);
    lua.push_table(0, 1);
    lua.define("clock", clock);
    lua.set_field(GLOBALS, "os");
    lua.pop(2);
}

/// Older scripts expect the error of a failed `redis.call` as a string, so `{err = text}` is unwrapped.
fn pcall(lua: Lua<'_>) -> Outcome {
    if lua.top() == 0 {
        return Err(Fault::argument(1, "value expected"));
    }
    lua.push_boolean(true);
    lua.insert(1);
    if lua.call(lua.top() - 2, None, None) {
        return Ok(lua.top());
    }
    if lua.value(2) == Value::Table {
        if let Value::String(_) | Value::Number(_) = lua.push_field(2, "err") {
            lua.replace(2);
        }
        lua.set_top(2);
    }
    lua.push_boolean(false);
    lua.replace(1);
    Ok(2)
}

/// The collector serves all scripts, so requests to stop or tune it have no effect.
fn collectgarbage(lua: Lua<'_>) -> Outcome {
    const OPTIONS: [&str; 7] =
        ["collect", "count", "step", "stop", "restart", "setpause", "setstepmul"];
    let option = match lua.value(1) {
        Value::Nil => "collect",
        _ => OPTIONS[lua.option_argument(1, &OPTIONS)?],
    };
    let amount = lua.optional_integer_argument(2)?.unwrap_or(0);
    match option {
        "collect" => {
            lua.collect();
            lua.push_number(0.0);
        }
        "count" => lua.push_number(lua.used_bytes() as f64 / 1024.0),
        "step" => lua.push_boolean(lua.collect_step(amount.clamp(0, i32::MAX.into()) as i32)),
        "stop" | "restart" => lua.push_number(0.0),
        // The previous value, which is Lua's default for both.
        _ => lua.push_number(200.0),
    }
    Ok(1)
}

/// Knows the size beforehand, so an absurd one is refused at once.
fn rep(lua: Lua<'_>) -> Outcome {
    let piece = lua.bytes_argument(1)?;
    let count = usize::try_from(lua.integer_argument(2)?).unwrap_or(0);
    lua.afford(piece.len().saturating_mul(count))?;
    lua.push_bytes(&piece.repeat(count));
    Ok(1)
}

/// Elapsed seconds. The process's CPU time, which Lua reports, would count every worker.
fn clock(lua: Lua<'_>) -> Outcome {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    lua.push_number(ORIGIN.elapsed().as_secs_f64());
    Ok(1)
}
