//! Setting and reading a key's deadline.

use crate::commands::shared::deadline::{self, Conditions, Unit};
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Origin, Refusal, Result};

#[derive(Debug, thiserror::Error)]
enum ExpireError {
    #[error("ERR NX and XX, GT or LT options at the same time are not compatible")]
    NxWithOthers,
    #[error("ERR GT and LT options at the same time are not compatible")]
    GtWithLt,
}

impl Refusal for ExpireError {}

pub const EXPIRE: Command = Command::new("expire", |cx, args| expire(cx, args, Unit::Seconds))
    .summary("Makes a key expire after some seconds.")
    .syntax("key seconds [NX | XX | GT | LT]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::FAST]);

pub const PEXPIRE: Command =
    Command { name: "pexpire", handler: |cx, args| expire(cx, args, Unit::Millis), ..EXPIRE }
        .summary("Makes a key expire after some milliseconds.")
        .syntax("key milliseconds [NX | XX | GT | LT]");

pub const EXPIREAT: Command =
    Command { name: "expireat", handler: |cx, args| expire(cx, args, Unit::UnixSeconds), ..EXPIRE }
        .summary("Makes a key expire at a Unix time in seconds.")
        .syntax("key unix-time-seconds [NX | XX | GT | LT]");

pub const PEXPIREAT: Command =
    Command { name: "pexpireat", handler: |cx, args| expire(cx, args, Unit::UnixMillis), ..EXPIRE }
        .summary("Makes a key expire at a Unix time in milliseconds.")
        .syntax("key unix-time-milliseconds [NX | XX | GT | LT]");

fn expire(cx: &mut Context, mut args: Args, unit: Unit) -> Result<()> {
    // Redis reports a bad option ahead of a bad amount.
    let (key, amount) = (args.key()?, args.integer());
    let mut conditions = Conditions::empty();
    while conditions.read(&mut args) {}
    if let Some(word) = args.optional() {
        return Err(Error::quoting("ERR Unsupported option ", word, ""));
    }
    if conditions.contains(Conditions::NX) && conditions != Conditions::NX {
        return Err(ExpireError::NxWithOthers.into());
    }
    if conditions.contains(Conditions::GT | Conditions::LT) {
        return Err(ExpireError::GtWithLt.into());
    }
    let deadline = unit.resolve(amount?, cx.keyspace)?.max(0) as u64;
    let mut entry = cx.keyspace.entry_any(key);
    let allowed = entry.get().is_some_and(|record| conditions.allow(record.deadline(), deadline));
    if allowed {
        deadline::expire_at(&mut entry, key.bytes, deadline);
    } else if conditions == Conditions::GT
        && unit == Unit::UnixMillis
        && cx.session.origin == Origin::Replay
        && entry.get().is_some_and(|record| record.deadline() > Some(deadline))
    {
        // Only CACHE.SET logs a PEXPIREAT that does nothing.
        entry.mark_stale_at(deadline);
    }
    cx.reply.flag(allowed);
    Ok(())
}

pub const TTL: Command = Command::new("ttl", |cx, args| ttl(cx, args, Unit::Seconds))
    .summary("Returns the seconds that a key has left.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST]);

pub const PTTL: Command =
    Command { name: "pttl", handler: |cx, args| ttl(cx, args, Unit::Millis), ..TTL }
        .summary("Returns the milliseconds that a key has left.");

pub const EXPIRETIME: Command =
    Command { name: "expiretime", handler: |cx, args| ttl(cx, args, Unit::UnixSeconds), ..TTL }
        .summary("Returns a key's deadline as a Unix time in seconds.");

pub const PEXPIRETIME: Command =
    Command { name: "pexpiretime", handler: |cx, args| ttl(cx, args, Unit::UnixMillis), ..TTL }
        .summary("Returns a key's deadline as a Unix time in milliseconds.");

fn ttl(cx: &mut Context, mut args: Args, unit: Unit) -> Result<()> {
    cx.reply.integer(match cx.keyspace.inspect(args.key()?).map(|record| record.deadline()) {
        None => -2,
        Some(None) => -1,
        Some(Some(deadline)) => unit.express(deadline, cx.keyspace),
    });
    Ok(())
}

pub const PERSIST: Command = Command { name: "persist", handler: persist, ..EXPIRE }
    .summary("Takes away a key's deadline.")
    .syntax("key")
    .arity(Arity::Exactly(2));

fn persist(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    cx.reply.flag(deadline::persist(&mut cx.keyspace.entry_any(key), key.bytes));
    Ok(())
}
