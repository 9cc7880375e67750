//! Commands on keys of any type: finding and deleting here; moving, deadlines and sorting beside.

mod delmatch;
mod dump;
mod expire;
mod object;
mod relocate;
mod sort;

use mooli_collections::Kind;

use crate::commands::shared::scan::{self, Scan, Scanned};
use crate::{Args, Arity, Command, Context, Flags, Keys, Result};

pub const COMMANDS: &[Command] = &[
    DEL,
    UNLINK,
    delmatch::DELMATCH,
    EXISTS,
    TOUCH,
    TYPE,
    KEYS,
    SCAN,
    RANDOMKEY,
    dump::DUMP,
    dump::RESTORE,
    dump::RESTORE_ASKING,
    relocate::RENAME,
    relocate::RENAMENX,
    relocate::MOVE,
    relocate::COPY,
    expire::EXPIRE,
    expire::PEXPIRE,
    expire::EXPIREAT,
    expire::PEXPIREAT,
    expire::TTL,
    expire::PTTL,
    expire::EXPIRETIME,
    expire::PEXPIRETIME,
    expire::PERSIST,
    sort::SORT,
    sort::SORT_RO,
    object::OBJECT,
];

/// How often RANDOMKEY tries to get past expired keys that it may not delete.
const RANDOM_TRIES: usize = 100;

const DEL: Command = Command::new("del", del)
    .summary("Deletes keys. Large values are freed in the background.")
    .syntax("key [key ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::from(1).remove()])
    .flags(&[Flags::WRITE]);

const UNLINK: Command = Command { name: "unlink", ..DEL }.flags(&[Flags::FAST]);

fn del(cx: &mut Context, args: Args) -> Result<()> {
    cx.reply.count(args.keys().filter(|&key| cx.keyspace.entry_any(key).delete()).count());
    Ok(())
}

const EXISTS: Command = Command::new("exists", exists)
    .summary("Counts how many of the keys exist.")
    .syntax("key [key ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::from(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn exists(cx: &mut Context, args: Args) -> Result<()> {
    cx.reply.count(args.keys().filter(|&key| cx.keyspace.inspect(key).is_some()).count());
    Ok(())
}

const TOUCH: Command = Command { name: "touch", handler: touch, ..EXISTS }
    .summary("Marks keys as used, and counts how many exist.");

fn touch(cx: &mut Context, args: Args) -> Result<()> {
    let no_touch = std::mem::take(&mut cx.keyspace.no_touch);
    cx.reply.count(args.keys().filter(|&key| cx.keyspace.read_any(key).is_some()).count());
    cx.keyspace.no_touch = no_touch;
    Ok(())
}

const TYPE: Command = Command::new("type", type_of)
    .summary("Names the type of a key's value.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn type_of(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.reply.simple(cx.keyspace.inspect(args.key()?).map_or("none", |record| record.kind().name()));
    Ok(())
}

const KEYS: Command = Command::new("keys", keys)
    .summary("Lists all keys that match a pattern, holding up every other command meanwhile.")
    .syntax("pattern")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::READONLY, Flags::DANGEROUS, Flags::ROAMS]);

fn keys(cx: &mut Context, mut args: Args) -> Result<()> {
    let pattern = mooli_glob::Pattern::new(args.bytes()?);
    let names = cx.keyspace.records().map(|record| record.key());
    let matching = names.filter(|name| pattern.matches(name));
    cx.reply.each(matching, |reply, name| reply.bulk(name));
    Ok(())
}

const SCAN: Command = Command::new("scan", scan_keys)
    .summary("Walks the keys a few at a time.")
    .syntax("cursor [MATCH pattern] [COUNT count] [TYPE type]")
    .arity(Arity::AtLeast(2))
    .flags(&[Flags::READONLY, Flags::ROAMS]);

fn scan_keys(cx: &mut Context, mut args: Args) -> Result<()> {
    let (cursor, mut scan) = (scan::cursor(&mut args)?, Scan::parse(args, Scanned::Keys)?);
    let (now, mut due) = (cx.keyspace.expiry_ms(), Vec::new());
    let is_named = |kind: Kind, name: &[u8]| name.eq_ignore_ascii_case(kind.name().as_bytes());
    let kinds = Kind::ALL.map(|kind| scan.type_name.is_none_or(|name| is_named(kind, name)));
    let next = cx.keyspace.scan(cursor, scan.count, |record| {
        if !scan.matches(record.key()) {
            return;
        }
        let wanted = kinds[record.kind() as usize];
        if record.due() < now {
            due.push((record.key().to_vec(), wanted));
        } else if wanted {
            scan.add(record.key());
        }
    });
    for (name, wanted) in due {
        if cx.keyspace.contains(cx.keyspace.key(&name)) && wanted {
            scan.add(&name);
        }
    }
    scan.reply(cx.reply, next);
    Ok(())
}

const RANDOMKEY: Command = Command::new("randomkey", randomkey)
    .summary("Returns a key chosen at random.")
    .arity(Arity::Exactly(1))
    .flags(&[Flags::READONLY, Flags::ROAMS]);

fn randomkey(cx: &mut Context, _: Args) -> Result<()> {
    let keyspace = &mut *cx.keyspace;
    for _ in 0..RANDOM_TRIES {
        let name = keyspace.random_key();
        if name.as_ref().is_none_or(|name| keyspace.contains(keyspace.key(name))) {
            cx.reply.bulk_or_null(name);
            return Ok(());
        }
    }
    cx.reply.bulk_or_null(keyspace.records().next().map(|record| record.key()));
    Ok(())
}
