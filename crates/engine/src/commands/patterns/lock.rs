//! Locks with fencing tokens. A lock is a string that holds its owner, as SET NX would leave it.

use mooli_collections::{Kind, NEVER, Record, string};
use mooli_resp::Reply;

use super::{last_option, positive, turn};
use crate::commands::shared::deadline::expire_at;
use crate::commands::string::store;
use crate::{Args, Arity, Command, Context, Entry, Flags, Key, Keys, Keyspace, Result};

pub const ACQUIRE: Command = Command::new("lock.acquire", acquire)
    .summary("Takes a lock for some milliseconds, and returns a fencing token.")
    .syntax("key owner ttl [WAIT timeout]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::BLOCKING, Flags::FAST]);

fn acquire(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, owner, ttl) = (args.key()?, args.bytes()?, positive(&mut args, "ttl")?);
    let timeout = last_option(args, "WAIT", "timeout")?;
    // A lock that has only just been found expired goes to those who were waiting for it.
    if is_free(cx.keyspace, key)? && !cx.has_queue(key) {
        return take(cx, key, owner, ttl);
    }
    let Some(timeout) = timeout.filter(|_| cx.can_block()) else {
        cx.reply.null();
        return Ok(());
    };
    let owner: Box<[u8]> = owner.into();
    cx.block(turn(&key, timeout, Reply::null), move |cx, keys| {
        let key = keys[0];
        cx.keyspace.check_still_here(key)?;
        if is_free(cx.keyspace, key)? {
            return take(cx, key, &owner, ttl).map(|()| true);
        }
        wake_at_expiry(cx.keyspace, key);
        Ok(false)
    });
    wake_at_expiry(cx.keyspace, key);
    Ok(())
}

fn is_free(keyspace: &mut Keyspace, key: Key) -> Result<bool> {
    Ok(!keyspace.entry(key, Kind::String)?.exists())
}

fn take(cx: &mut Context, key: Key, owner: &[u8], ttl: u64) -> Result<()> {
    let (token, deadline) = (cx.keyspace.next_token(key)?, cx.keyspace.now_ms() + ttl);
    store(&mut cx.keyspace.entry_any(key), key, owner, Some(deadline));
    cx.reply.integer(token as i64);
    Ok(())
}

fn wake_at_expiry(keyspace: &mut Keyspace, key: Key) {
    let deadline = keyspace.peek(key).and_then(Record::deadline);
    keyspace.wake_waiters_at(key, deadline.map_or(NEVER, |deadline| deadline.saturating_add(1)));
}

fn is_held_by(entry: &Entry, owner: &[u8]) -> bool {
    entry.get().map(string::read) == Some(owner)
}

pub const EXTEND: Command = Command::new("lock.extend", extend)
    .summary("Makes a lock last some milliseconds from now, if this owner holds it.")
    .syntax("key owner ttl")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn extend(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, owner, ttl) = (args.key()?, args.bytes()?, positive(&mut args, "ttl")?);
    let deadline = cx.keyspace.now_ms() + ttl;
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let held = is_held_by(&entry, owner);
    if held {
        expire_at(&mut entry, key.bytes, deadline);
    }
    cx.reply.flag(held);
    Ok(())
}

pub const RELEASE: Command = Command::new("lock.release", release)
    .summary("Frees a lock, if this owner holds it.")
    .syntax("key owner")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read().delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn release(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, owner) = (args.key()?, args.bytes()?);
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let held = is_held_by(&entry, owner);
    if held {
        entry.delete_and_log();
    }
    cx.reply.flag(held);
    Ok(())
}
