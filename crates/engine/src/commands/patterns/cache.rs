//! Cache-aside with leases: of all the clients that miss, one refills.
//!
//! A value with a grace period is a string that expires at the end of the grace, and whose record
//! notes when it turns stale. That time is logged as `PEXPIREAT key time GT`, which does nothing
//! on Redis, since it is before the deadline. No server logs a PEXPIREAT that did nothing, so
//! replay cannot mistake one.

use mooli_collections::{Kind, string};
use mooli_resp::Reply;

use super::{last_option, positive, turn};
use crate::commands::string::store;
use crate::{Args, Arity, Command, Context, Error, Flags, Key, Keys, Keyspace, Result};

pub const GET: Command = Command::new("cache.get", get)
    .summary("Returns a cached string, and to one caller a lease to refill it if need be.")
    .syntax("key lease [WAIT timeout]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::BLOCKING, Flags::FAST]);

fn get(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, lease) = (args.key()?, positive(&mut args, "lease")?);
    let timeout = last_option(args, "WAIT", "timeout")?;
    if try_answer(cx, key, lease)? {
        return Ok(());
    }
    let Some(timeout) = timeout.filter(|_| cx.can_block()) else {
        bare_miss(cx.reply);
        return Ok(());
    };
    cx.block(turn(&key, timeout, bare_miss), move |cx, keys| {
        cx.keyspace.check_still_here(keys[0])?;
        let answered = try_answer(cx, keys[0], lease)?;
        if !answered {
            wake_at_lapse(cx.keyspace, keys[0]);
        }
        Ok(answered)
    });
    wake_at_lapse(cx.keyspace, key);
    Ok(())
}

/// Replies, unless there is no value and somebody else is fetching it.
fn try_answer(cx: &mut Context, key: Key, lease_ms: u64) -> Result<bool> {
    let now = cx.keyspace.now_ms();
    let status = match cx.keyspace.read(key, Kind::String)? {
        Some(record) if record.stale_at().is_none_or(|stale_at| now < stale_at) => {
            answer(cx.reply, "hit", Some(string::read(record)), None);
            return Ok(true);
        }
        Some(_) => "stale",
        None => "miss",
    };
    let is_leased = cx.keyspace.lease(key).is_some_and(|lease| now < lease.lapses_ms);
    let token = match (is_leased, cx.keyspace.was_out_of_memory(), status) {
        (false, false, _) => Some(cx.keyspace.grant_lease(key, lease_ms)?),
        (_, _, "stale") => None,
        (true, ..) => return Ok(false),
        (false, true, _) => return Err(Error::OutOfMemory),
    };
    answer(cx.reply, status, cx.keyspace.peek(key).map(string::read), token);
    Ok(true)
}

fn answer(reply: &mut Reply, status: &str, value: Option<&[u8]>, token: Option<u64>) {
    reply.array(3);
    reply.bulk(status);
    reply.bulk_or_null(value);
    match token {
        Some(token) => reply.integer(token as i64),
        None => reply.null(),
    }
}

fn bare_miss(reply: &mut Reply) {
    answer(reply, "miss", None, None);
}

fn wake_at_lapse(keyspace: &mut Keyspace, key: Key) {
    if let Some(lease) = keyspace.lease(key) {
        keyspace.wake_waiters_at(key, lease.lapses_ms);
    }
}

fn holds_lease(keyspace: &mut Keyspace, key: Key, token: u64) -> Result<bool> {
    keyspace.entry(key, Kind::String)?;
    Ok(keyspace.lease(key).is_some_and(|lease| lease.token == token))
}

pub const SET: Command = Command::new("cache.set", set)
    .summary("Stores a refilled string, unless the key was written or deleted since its lease.")
    .syntax("key token value ttl [STALE grace]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(1).overwrite()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn set(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, token, value) = (args.key()?, positive(&mut args, "token")?, args.bytes()?);
    let stale_at = cx.keyspace.now_ms() + positive(&mut args, "ttl")?;
    let grace = last_option(args, "STALE", "grace")?;
    let leased = holds_lease(cx.keyspace, key, token)?;
    if leased {
        let mut entry = cx.keyspace.entry_any(key);
        store(&mut entry, key, value, Some(stale_at + grace.unwrap_or(0)));
        if grace.is_some() {
            entry.mark_stale_at(stale_at);
        }
    }
    cx.reply.flag(leased);
    Ok(())
}

pub const ABORT: Command = Command::new("cache.abort", abort)
    .summary("Gives up a lease, so that another caller may refill the key.")
    .syntax("key token")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn abort(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, token) = (args.key()?, positive(&mut args, "token")?);
    let leased = holds_lease(cx.keyspace, key, token)?;
    if leased {
        cx.keyspace.void_lease(key);
    }
    cx.reply.flag(leased);
    Ok(())
}
