//! The fixed window: a counter whose deadline is the window's end.

use mooli_collections::Kind;

use super::{Verdict, cost, expiring_number};
use crate::commands::patterns::positive;
use crate::commands::string::store;
use crate::{Args, Context, Result};

pub fn limit(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, limit) = (args.key()?, positive(&mut args, "limit")?);
    let (window, cost, now) = (positive(&mut args, "window")?, cost(args)?, cx.keyspace.now_ms());
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    // A key outlives its deadline by a millisecond, and a window does not.
    let open = entry.get().map(expiring_number).transpose()?.filter(|&(_, end)| now < end);
    let (used, end) = open.unwrap_or((0, now));
    if used + cost > limit {
        let verdict = if cost > limit { Verdict::Never } else { Verdict::RetryAfterMs(end - now) };
        verdict.reply(cx.reply, limit.saturating_sub(used), end - now);
        return Ok(());
    }
    let (used, end) = (used + cost, if open.is_some() { end } else { now + window });
    store(&mut entry, key, itoa::Buffer::new().format(used).as_bytes(), Some(end));
    Verdict::Allowed.reply(cx.reply, limit - used, end - now);
    Ok(())
}
