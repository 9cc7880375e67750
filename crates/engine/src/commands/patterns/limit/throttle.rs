//! CL.THROTTLE, with the arguments and replies of the redis-cell module.
//!
//! It is the generic cell rate algorithm: the key holds the Unix time, in nanoseconds, at which
//! the requests so far would have finished had they come at exactly the rate.

use mooli_collections::Kind;

use super::{LimitError, expiring_number, limiter};
use crate::commands::patterns::{at_least, positive};
use crate::commands::string::store;
use crate::{Args, Arity, Command, Context, Result};

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1000 * MILLISECOND;

pub const THROTTLE: Command = limiter("cl.throttle", throttle)
    .summary("Admits a count per period in seconds, with bursts, as redis-cell does.")
    .syntax("key max-burst count period [quantity]")
    .arity(Arity::AtLeast(5));

fn throttle(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, limit) = (args.key()?, at_least(0, &mut args, "max-burst")? + 1);
    let (count, period) = (positive(&mut args, "count")?, positive(&mut args, "period")?);
    let quantity = if args.is_empty() { 1 } else { at_least(0, &mut args, "quantity")? };
    args.end()?;
    let now = cx.keyspace.now_ms().saturating_mul(MILLISECOND);
    let interval = period.checked_mul(SECOND).ok_or(LimitError::TooSlow)? / count;
    if interval == 0 {
        return Err(LimitError::TooFast.into());
    }
    let fits = |span: &u64| span.saturating_add(now) <= i64::MAX as u64;
    let tolerance = interval.checked_mul(limit).filter(fits).ok_or(LimitError::TooSlow)?;

    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let stored = entry.get().map(expiring_number).transpose()?;
    let before = stored.map_or(0, |(finish, _)| finish.saturating_sub(now));
    let after = interval.saturating_mul(quantity).saturating_add(before);
    let limited = after > tolerance;
    if !limited && quantity > 0 {
        let (finish, mut digits) = (now + after, itoa::Buffer::new());
        store(
            &mut entry,
            key,
            digits.format(finish).as_bytes(),
            Some(finish.div_ceil(MILLISECOND)),
        );
    }
    let backlog = if limited { before } else { after };
    let seconds = |span: u64| span.div_ceil(SECOND) as i64;
    cx.reply.array(5);
    cx.reply.flag(limited);
    cx.reply.integer(limit as i64);
    cx.reply.integer((tolerance.saturating_sub(backlog) / interval) as i64);
    cx.reply.integer(if limited && quantity <= limit { seconds(after - tolerance) } else { -1 });
    cx.reply.integer(seconds(backlog));
    Ok(())
}
