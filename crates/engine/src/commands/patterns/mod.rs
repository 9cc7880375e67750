//! Patterns that applications otherwise build from INCR, SET NX and scripts, each as one command.
//!
//! All of them keep their state in plain strings and log plain Redis commands, so that Redis can
//! load the snapshots and follow the stream.

mod cache;
mod limit;
mod lock;
mod setmax;

use std::time::Duration;

use mooli_collections::Kind;
use mooli_resp::{Reply, parse_integer};

use crate::fence::MAX_EXACT;
use crate::{Args, Command, Error, Key, Result, Wait};

pub const COMMANDS: &[Command] = &[
    limit::FIXED,
    limit::SLIDING,
    limit::BUCKET,
    limit::THROTTLE,
    lock::ACQUIRE,
    lock::EXTEND,
    lock::RELEASE,
    cache::GET,
    cache::SET,
    cache::ABORT,
    setmax::SETMAX,
];

/// Reads the argument called `name`: an integer from `min` up that any client can hold exactly.
#[inline]
fn at_least(min: u64, args: &mut Args, name: &str) -> Result<u64> {
    let number = parse_integer(args.bytes()?).and_then(|number| u64::try_from(number).ok());
    number.filter(|number| (min..=MAX_EXACT).contains(number)).ok_or_else(|| {
        Error::other(format_args!("ERR {name} must be an integer from {min} to {MAX_EXACT}"))
    })
}

#[inline]
fn positive(args: &mut Args, name: &str) -> Result<u64> {
    at_least(1, args, name)
}

/// Reads the end of a call, which is nothing, or `keyword` and a positive integer called `name`.
#[inline]
fn last_option(mut args: Args, keyword: &str, name: &str) -> Result<Option<u64>> {
    let number = args.eat(keyword).then(|| positive(&mut args, name)).transpose()?;
    args.end().map(|()| number)
}

/// A place in the queue of those who want one key to themselves.
fn turn<'a>(key: &'a Key<'a>, timeout_ms: u64, on_timeout: fn(&mut Reply)) -> Wait<'a> {
    let (keys, timeout) = (std::slice::from_ref(key), Some(Duration::from_millis(timeout_ms)));
    Wait {
        on_any_change: true,
        in_turn: true,
        on_timeout,
        ..Wait::new(keys, Kind::String, timeout)
    }
}
