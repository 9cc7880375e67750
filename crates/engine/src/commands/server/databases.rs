//! Commands on whole databases.

use crate::{Args, Arity, Command, Context, Error, Flags, Result};

pub const DBSIZE: Command = Command::new("dbsize", dbsize)
    .summary("Counts the keys in the selected database.")
    .arity(Arity::Exactly(1))
    .flags(&[Flags::READONLY, Flags::FAST, Flags::ROAMS, Flags::KEYSPACE]);

fn dbsize(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.count(cx.keyspace.count_keys());
    Ok(())
}

pub const FLUSHDB: Command = Command::new("flushdb", flushdb)
    .summary("Deletes every key in the selected database.")
    .syntax("[ASYNC | SYNC]")
    .flags(&[Flags::WRITE, Flags::DANGEROUS, Flags::ROAMS, Flags::KEYSPACE]);

pub const FLUSHALL: Command = Command { name: "flushall", handler: flushall, ..FLUSHDB }
    .summary("Deletes every key in every database.");

fn flushdb(cx: &mut Context, args: Args) -> Result<()> {
    let db = cx.keyspace.db();
    flush(cx, args, db..db + 1)
}

fn flushall(cx: &mut Context, args: Args) -> Result<()> {
    flush(cx, args, 0..cx.engine.databases)?;
    cx.engine.state.count_flush();
    Ok(())
}

fn flush(cx: &mut Context, mut args: Args, dbs: std::ops::Range<usize>) -> Result<()> {
    let lazily = args.choice(&[("ASYNC", true), ("SYNC", false)]).unwrap_or(false);
    args.end()?;
    dbs.for_each(|db| cx.keyspace.flush(db, lazily));
    cx.reply.ok();
    Ok(())
}

pub const SWAPDB: Command = Command::new("swapdb", swapdb)
    .summary("Exchanges the contents of two databases.")
    .syntax("index1 index2")
    .arity(Arity::Exactly(3))
    .flags(&[Flags::WRITE, Flags::FAST, Flags::DANGEROUS, Flags::ROAMS, Flags::KEYSPACE]);

fn swapdb(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.engine.unless_cluster("SWAPDB")?;
    let mut index = |which| {
        args.small_integer().map_err(|_| Error::other(format!("ERR invalid {which} DB index")))
    };
    let (first, second) = (index("first")?, index("second")?);
    cx.keyspace.swap(cx.keyspace.database(first)?, cx.keyspace.database(second)?);
    cx.reply.ok();
    Ok(())
}
