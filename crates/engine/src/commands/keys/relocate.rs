//! Giving a value another name or database.

use crate::{Args, Arity, Command, Context, Error, Event, Flags, Key, Keys, Keyspace, Result};

fn same_object() -> Error {
    Error::other("ERR source and destination objects are the same")
}

/// Takes `from` out of the selected database, and puts it under `to` in `db`.
fn relocate(keyspace: &mut Keyspace, from: Key, db: usize, to: Key, events: [&'static str; 2]) {
    let mut source = keyspace.entry_any(from);
    let record = source.take().expect("the caller saw the key");
    source.changed(Event::generic(events[0]));
    drop(source);
    keyspace.in_db(db, |keyspace| {
        let mut target = keyspace.entry_any(to);
        target.remove();
        target.put(record.renamed(to.bytes));
        target.changed_by(Event::generic(events[1]), 0);
    });
}

pub const RENAME: Command = Command::new("rename", rename)
    .summary("Renames a key, replacing any key of the new name.")
    .syntax("key newkey")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read().delete(), Keys::at(2).overwrite()])
    .flags(&[Flags::WRITE]);

fn rename(cx: &mut Context, args: Args) -> Result<()> {
    rename_if(cx.keyspace, args, true)?;
    cx.reply.ok();
    Ok(())
}

pub const RENAMENX: Command = Command { name: "renamenx", handler: renamenx, ..RENAME }
    .summary("Renames a key if the new name is free.")
    .keys(&[Keys::at(1).read().delete(), Keys::at(2).create()])
    .flags(&[Flags::FAST]);

fn renamenx(cx: &mut Context, args: Args) -> Result<()> {
    cx.reply.flag(rename_if(cx.keyspace, args, false)?);
    Ok(())
}

fn rename_if(keyspace: &mut Keyspace, mut args: Args, replace: bool) -> Result<bool> {
    let (from, to) = (args.key()?, args.key()?);
    if !keyspace.entry_any(from).exists() {
        return Err(Error::NoSuchKey);
    }
    let allowed = from != to && (replace || !keyspace.contains(to));
    if allowed {
        relocate(keyspace, from, keyspace.db(), to, ["rename_from", "rename_to"]);
    }
    Ok(allowed)
}

pub const MOVE: Command = Command::new("move", move_key)
    .summary("Moves a key to another database, if its name is free there.")
    .syntax("key db")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read().update()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn move_key(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.engine.unless_cluster("MOVE")?;
    let (key, db) = (args.key()?, cx.keyspace.database(args.small_integer()?)?);
    if db == cx.keyspace.db() {
        return Err(same_object());
    }
    let allowed = cx.keyspace.contains(key) && !cx.keyspace.in_db(db, |other| other.contains(key));
    if allowed {
        relocate(cx.keyspace, key, db, key, ["move_from", "move_to"]);
    }
    cx.reply.flag(allowed);
    Ok(())
}

pub const COPY: Command = Command::new("copy", copy)
    .summary("Copies a key's value and deadline to another key.")
    .syntax("source destination [DB destination-db] [REPLACE]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).read(), Keys::at(2).overwrite()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn copy(cx: &mut Context, mut args: Args) -> Result<()> {
    let (from, to) = (args.key()?, args.key()?);
    let (mut db, mut replace) = (cx.keyspace.db(), false);
    while !args.is_empty() {
        if args.eat("REPLACE") {
            replace = true;
        } else if args.eat("DB") {
            let number = args.small_integer()?;
            if number != 0 {
                cx.engine.unless_cluster("Copying to another database")?;
            }
            db = cx.keyspace.database(number)?;
        } else {
            return Err(Error::Syntax);
        }
    }
    if from == to && db == cx.keyspace.db() {
        return Err(same_object());
    }
    let source = cx.keyspace.read_any(from).cloned();
    let copied = cx.keyspace.in_db(db, |keyspace| {
        let mut target = keyspace.entry_any(to);
        let mut record = source.filter(|_| replace || !target.exists())?.renamed(to.bytes);
        // A real copy now, so that memory is accounted for and no later write pays for it.
        record.large_mut();
        target.remove();
        target.put(record);
        target.changed(Event::generic("copy_to"));
        Some(())
    });
    cx.reply.flag(copied.is_some());
    Ok(())
}
