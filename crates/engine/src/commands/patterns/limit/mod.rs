//! Rate limiters.
//!
//! Guarantees:
//! - A refused request writes nothing.
//! - A limiter's key expires when it would say no more than a missing one.
//! - A clock that steps back never lets more through.

mod bucket;
mod fixed;
mod sliding;
mod throttle;

use mooli_collections::{Record, string};
use mooli_resp::{Reply, parse_integer};
pub use throttle::THROTTLE;

use super::last_option;
use crate::command::Handler;
use crate::{Args, Arity, Command, Flags, Keys, Refusal, Result};

pub const FIXED: Command = limiter("limit.fixed", fixed::limit)
    .summary("Admits up to a limit in a window that starts with its first request.")
    .syntax("key limit window [COST cost]");

pub const SLIDING: Command = limiter("limit.sliding", sliding::limit)
    .summary("Admits up to a limit in any stretch of time as long as the window.")
    .syntax("key limit window [COST cost]");

pub const BUCKET: Command = limiter("limit.bucket", bucket::limit)
    .summary("Admits bursts up to a capacity, which refills at a steady rate.")
    .syntax("key capacity refill-per-second [COST cost]");

const fn limiter(name: &'static str, handler: Handler) -> Command {
    Command::new(name, handler)
        .arity(Arity::AtLeast(4))
        .keys(const { &[Keys::at(1).read().update()] })
        .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST])
}

#[derive(Debug, thiserror::Error)]
enum LimitError {
    #[error("ERR the key holds a string that is not this kind of limiter")]
    Foreign,
    #[error("ERR refill-per-second must be a positive number below 2^53")]
    BadRate,
    #[error("ERR the rate is too low: the limiter would take too long to refill")]
    TooSlow,
    #[error("ERR the rate is more than one per nanosecond")]
    TooFast,
}

impl Refusal for LimitError {}

#[inline]
fn cost(args: Args) -> Result<u64> {
    Ok(last_option(args, "COST", "cost")?.unwrap_or(1))
}

enum Verdict {
    Allowed,
    RetryAfterMs(u64),
    /// The cost is more than the limit.
    Never,
}

impl Verdict {
    #[inline]
    fn reply(self, reply: &mut Reply, remaining: u64, reset_after_ms: u64) {
        let integer = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
        reply.array(4);
        reply.flag(matches!(self, Self::Allowed));
        reply.integer(integer(remaining));
        reply.integer(match self {
            Self::Allowed => 0,
            Self::RetryAfterMs(ms) => integer(ms),
            Self::Never => -1,
        });
        reply.integer(integer(reset_after_ms));
    }
}

/// The number and deadline of a limiter that is a plain integer.
#[inline]
fn expiring_number(record: &Record) -> Result<(u64, u64), LimitError> {
    let number = parse_integer(string::read(record));
    let number = number.and_then(|number| u64::try_from(number).ok());
    number.zip(record.deadline()).ok_or(LimitError::Foreign)
}
