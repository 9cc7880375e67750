//! Reading a stream by ID.

use mooli_collections::{Kind, stream};

use super::{id, reply_entry};
use crate::{Args, Arity, Command, Context, Flags, Keys, Result};

pub const XLEN: Command = Command::new("xlen", xlen)
    .summary("Returns the number of entries in a stream.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn xlen(cx: &mut Context, mut args: Args) -> Result<()> {
    let record = cx.keyspace.read(args.key()?, Kind::Stream)?;
    cx.reply.count(record.map_or(0, |record| stream::read(record).entries.len() as usize));
    Ok(())
}

pub const XRANGE: Command = Command::new("xrange", |cx, args| range(cx, args, false))
    .summary("Returns the entries between two IDs, oldest first.")
    .syntax("key start end [COUNT count]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

pub const XREVRANGE: Command = Command::new("xrevrange", |cx, args| range(cx, args, true))
    .summary("Returns the entries between two IDs, newest first.")
    .syntax("key end start [COUNT count]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn range(cx: &mut Context, mut args: Args, reverse: bool) -> Result<()> {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let (start, end) = if reverse { (to, from) } else { (from, to) };
    let range = id::parse_start(start)?..=id::parse_end(end)?;
    let mut limit = usize::MAX;
    while args.eat("COUNT") {
        limit = args.integer()?.max(0) as usize;
    }
    args.end()?;

    match cx.keyspace.read(key, Kind::Stream)?.map(stream::read) {
        None => cx.reply.array(0),
        Some(_) if limit == 0 => cx.reply.null_array(),
        Some(stream) => {
            cx.reply.counted(|reply| match reverse {
                false => stream.entries.scan(range, limit, |entry| reply_entry(reply, entry)),
                true => stream.entries.scan_back(range, limit, |entry| reply_entry(reply, entry)),
            });
        }
    }
    Ok(())
}
