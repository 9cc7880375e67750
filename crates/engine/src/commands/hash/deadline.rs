//! Deadlines on the fields of a hash. They are logged as absolute times, or as the HDEL that a
//! time already past comes to.

use mooli_collections::hash::{HashMut, Lifetime};
use mooli_collections::{Element, Kind};
use mooli_resp::Reply;
use smallvec::SmallVec;

use super::options::{self, Extended, Words};
use super::{DELETED, Live, field, open, write_pairs};
use crate::commands::shared::deadline::Unit;
use crate::{Args, Arity, Command, Context, Entry, Event, Flags, Key, Keys, Keyspace, Result};

const EXPIRING: Event = Event::hash("hexpire");

const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const UNCHANGED: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

/// What a command does to fields that exist.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Delete,
    Expire(u64),
    Persist,
}

impl Change {
    fn until(deadline: u64, keyspace: &Keyspace) -> Self {
        if keyspace.is_past(deadline) { Self::Delete } else { Self::Expire(deadline) }
    }

    /// Goes through `names`, showing each field's value and deadline to `decide`, and changes
    /// those for which that returns true.
    fn apply<'n>(
        self,
        entry: &mut Entry,
        key: Key,
        names: impl IntoIterator<Item = &'n &'n [u8]> + Clone,
        mut decide: impl FnMut(Option<(Element, Option<u64>)>) -> bool,
    ) {
        entry.expire_fields(names.clone());
        let mut changed = SmallVec::<[_; 16]>::new();
        for &name in names {
            let mut note = |found: Option<(Element, Option<u64>)>| {
                let matters = found.is_some_and(|(_, old)| self != Self::Persist || old.is_some());
                let changes = decide(found) && matters;
                changed.extend(changes.then_some(name));
                changes
            };
            // Editing a key that is missing would create it.
            if self == Self::Delete || !entry.exists() {
                if note(field(entry, name)) {
                    HashMut::new(entry.edit()).remove(name);
                }
            } else {
                let deadline =
                    if let Self::Expire(deadline) = self { Some(deadline) } else { None };
                HashMut::new(entry.edit()).set_deadline(name, deadline, note);
            }
        }
        if !changed.is_empty() {
            self.report(entry, key, &changed);
        }
    }

    fn report(self, entry: &mut Entry, key: Key, names: Words) {
        let event = match self {
            Self::Delete => {
                entry.log(&[&[b"HDEL", key.bytes], names].concat());
                DELETED
            }
            Self::Expire(deadline) => {
                let deadline = Element::from(deadline as i64).text();
                log_fields(entry, &[b"HPEXPIREAT", key.bytes, &deadline], names.len(), names);
                EXPIRING
            }
            Self::Persist => {
                log_fields(entry, &[b"HPERSIST", key.bytes], names.len(), names);
                Event::hash("hpersist")
            }
        };
        entry.changed_by(event, names.len());
    }
}

fn log_fields(entry: &mut Entry, start: Words, count: usize, fields: Words) {
    if entry.keyspace().is_logging() {
        let count = Element::from(count as i64).text();
        entry.log(&[start, &[b"FIELDS", &count], fields].concat());
    }
}

pub const HEXPIRE: Command = Command::new("hexpire", |cx, args| expire(cx, args, Unit::Seconds))
    .summary("Gives fields of a hash a lifetime in seconds.")
    .syntax("key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]")
    .arity(Arity::AtLeast(6))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::FAST, Flags::MEMBER_LAST]);

pub const HPEXPIRE: Command =
    Command { name: "hpexpire", handler: |cx, args| expire(cx, args, Unit::Millis), ..HEXPIRE }
        .summary("Gives fields of a hash a lifetime in milliseconds.")
        .syntax("key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]");

pub const HEXPIREAT: Command = Command {
    name: "hexpireat",
    handler: |cx, args| expire(cx, args, Unit::UnixSeconds),
    ..HEXPIRE
}
.summary("Gives fields of a hash a deadline in Unix seconds.")
.syntax("key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]");

pub const HPEXPIREAT: Command = Command {
    name: "hpexpireat",
    handler: |cx, args| expire(cx, args, Unit::UnixMillis),
    ..HEXPIRE
}
.summary("Gives fields of a hash a deadline in Unix milliseconds.")
.syntax("key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]");

fn expire(cx: &mut Context, mut args: Args, unit: Unit) -> Result<()> {
    let key = args.key()?;
    let mut entry = cx.keyspace.entry(key, Kind::Hash)?;
    let deadline = options::deadline(&mut args, unit, entry.keyspace())?;
    let (conditions, names) = options::conditional_fields(args)?;
    let change = Change::until(deadline, entry.keyspace());
    cx.reply.array(names.len());
    change.apply(&mut entry, key, names, |field| {
        let outcome = match field {
            None => NO_FIELD,
            Some((_, old)) if !conditions.allow(old, deadline) => UNCHANGED,
            Some(_) if change == Change::Delete => REMOVED,
            Some(_) => CHANGED,
        };
        cx.reply.integer(outcome);
        outcome > UNCHANGED
    });
    Ok(())
}

pub const HTTL: Command = Command::new("httl", |cx, args| show(cx, args, Unit::Seconds))
    .summary("Returns the seconds that fields of a hash have left.")
    .syntax("key FIELDS numfields field [field ...]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST, Flags::MEMBER_LAST]);

pub const HPTTL: Command =
    Command { name: "hpttl", handler: |cx, args| show(cx, args, Unit::Millis), ..HTTL }
        .summary("Returns the milliseconds that fields of a hash have left.");

pub const HEXPIRETIME: Command =
    Command { name: "hexpiretime", handler: |cx, args| show(cx, args, Unit::UnixSeconds), ..HTTL }
        .summary("Returns the deadlines of fields of a hash in Unix seconds.");

pub const HPEXPIRETIME: Command =
    Command { name: "hpexpiretime", handler: |cx, args| show(cx, args, Unit::UnixMillis), ..HTTL }
        .summary("Returns the deadlines of fields of a hash in Unix milliseconds.");

fn show(cx: &mut Context, mut args: Args, unit: Unit) -> Result<()> {
    let (scale, base) = unit.scale_and_base(cx.keyspace);
    let hash = Live::read(cx.keyspace, args.key()?)?;
    let names = options::only_fields(args)?;
    cx.reply.array(names.len());
    for name in names {
        cx.reply.integer(match hash.and_then(|hash| hash.field(name)) {
            None => NO_FIELD,
            Some((_, None)) => NO_DEADLINE,
            // Unlike a key's, a field's seconds are rounded up.
            Some((_, Some(deadline))) => {
                deadline.saturating_sub(base).div_ceil(scale as u64) as i64
            }
        });
    }
    Ok(())
}

pub const HPERSIST: Command = Command { name: "hpersist", handler: hpersist, ..HEXPIRE }
    .summary("Takes away the deadlines of fields of a hash.")
    .syntax(HTTL.syntax)
    .arity(HTTL.arity);

fn hpersist(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let mut entry = cx.keyspace.entry(key, Kind::Hash)?;
    let names = options::only_fields(args)?;
    cx.reply.array(names.len());
    Change::Persist.apply(&mut entry, key, names, |field| {
        cx.reply.integer(field.map_or(NO_FIELD, |(_, old)| old.map_or(NO_DEADLINE, |_| CHANGED)));
        true
    });
    Ok(())
}

/// Replies with the values of fields, and makes the `change` to each once it has been read.
fn get_and(change: Option<Change>, entry: &mut Entry, key: Key, names: Words, reply: &mut Reply) {
    reply.array(names.len());
    change.unwrap_or(Change::Persist).apply(entry, key, names, |field| {
        reply.bulk_or_null(field.map(|(value, _)| value.text()));
        change.is_some()
    });
}

pub const HGETDEL: Command = Command { name: "hgetdel", handler: hgetdel, ..HPERSIST }
    .summary("Returns the values of fields of a hash and removes them.")
    .keys(&[Keys::at(1).read().delete()]);

fn hgetdel(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let mut entry = cx.keyspace.entry(key, Kind::Hash)?;
    get_and(Some(Change::Delete), &mut entry, key, options::only_fields(args)?, cx.reply);
    Ok(())
}

pub const HGETEX: Command = Command { name: "hgetex", handler: hgetex, ..HPERSIST }
    .summary("Returns the values of fields of a hash and changes their deadlines.")
    .syntax("key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] FIELDS numfields field [field ...]")
    .keys(&[Keys::at(1).read().update()]);

fn hgetex(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let mut entry = cx.keyspace.entry(key, Kind::Hash)?;
    let Extended { lifetime, fields, .. } = Extended::parse(args, false, entry.keyspace())?;
    let change = lifetime.map(|lifetime| match lifetime {
        Lifetime::Until(deadline) => Change::until(deadline, entry.keyspace()),
        Lifetime::Keep | Lifetime::Forever => Change::Persist,
    });
    get_and(change, &mut entry, key, fields, cx.reply);
    Ok(())
}

pub const HSETEX: Command = Command::new("hsetex", hsetex)
    .summary("Writes fields of a hash with a deadline, perhaps only if all or none exist.")
    .syntax("key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL] FIELDS numfields field value [field value ...]")
    .arity(Arity::AtLeast(6))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

fn hsetex(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let Extended { lifetime, presence, fields } = Extended::parse(args, true, cx.keyspace)?;
    let names = fields.iter().step_by(2);
    let mut entry = open(cx.keyspace, key, names.clone())?;
    let allowed = presence
        .is_none_or(|exist| names.clone().all(|name| field(&entry, name).is_some() == exist));
    cx.reply.flag(allowed);
    if !allowed {
        return Ok(());
    }
    match lifetime.unwrap_or(Lifetime::Forever) {
        Lifetime::Until(deadline) if entry.keyspace().is_past(deadline) => {
            write_pairs(&mut entry, fields, Lifetime::Forever);
            Change::Delete.apply(&mut entry, key, names, |_| true);
        }
        lifetime @ Lifetime::Until(deadline) => {
            write_pairs(&mut entry, fields, lifetime);
            entry.announce(EXPIRING);
            let deadline = Element::from(deadline as i64).text();
            log_fields(
                &mut entry,
                &[b"HSETEX", key.bytes, b"PXAT", &deadline],
                names.len(),
                fields,
            );
        }
        lifetime => _ = write_pairs(&mut entry, fields, lifetime),
    }
    Ok(())
}
