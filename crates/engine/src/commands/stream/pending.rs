//! Acknowledging and listing a group's pending entries.

use mooli_collections::Kind;
use mooli_collections::stream::{self, Group, Pending, StreamId};
use mooli_resp::Reply;

use super::edit_group;
use super::error::no_key_or_group;
use super::id::{self, IdText};
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Result};

pub const XACK: Command = Command::new("xack", xack)
    .summary("Takes entries off a group's pending list.")
    .syntax("key group id [id ...]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn xack(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::Stream)?;
    let mut count = 0;
    if let Some((group, _)) = edit_group(&mut entry, args.bytes()?) {
        count = id::parse_all(args.rest())?.into_iter().filter(|&id| group.acknowledge(id)).count();
    }
    if count > 0 {
        entry.changed_quietly(count);
    }
    cx.reply.count(count);
    Ok(())
}

pub const XPENDING: Command = Command::new("xpending", xpending)
    .summary("Sums up or lists a group's pending entries.")
    .syntax("key group [[IDLE min-idle-time] start end count [consumer]]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn xpending(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, now_ms) = (args.key()?, args.bytes()?, cx.keyspace.now_ms() as i64);
    let listing = (!args.is_empty()).then(|| Listing::parse(args)).transpose()?;
    let group =
        cx.keyspace.read(key, Kind::Stream)?.and_then(|record| stream::read(record).group(name));
    let group = group.ok_or_else(|| no_key_or_group(key.bytes, name, ""))?;
    let Some(listing) = listing else {
        reply_summary(cx.reply, group);
        return Ok(());
    };
    match listing.consumer.map(|name| group.find_consumer(name)) {
        None => listing.reply(cx.reply, group, group.pending_from(listing.start), now_ms),
        Some(Some(consumer)) => {
            let owed = group.pending_of(group.consumer(consumer), listing.start);
            listing.reply(cx.reply, group, owed, now_ms);
        }
        Some(None) => cx.reply.array(0),
    }
    Ok(())
}

fn reply_summary(reply: &mut Reply, group: &Group) {
    reply.array(4);
    reply.count(group.pending_count());
    reply.bulk_or_null(group.pending_from(StreamId::MIN).next().map(|(id, _)| IdText::new(id)));
    reply.bulk_or_null(group.last_pending_id().map(IdText::new));
    if group.pending_count() == 0 {
        return reply.null_array();
    }
    let owing = group.consumers().filter(|consumer| consumer.pending_count() > 0);
    reply.each(owing, |reply, consumer| {
        reply.array(2);
        reply.bulk(consumer.name());
        reply.bulk_integer(consumer.pending_count());
    });
}

struct Listing<'a> {
    min_idle_ms: i64,
    start: StreamId,
    end: StreamId,
    limit: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Listing<'a> {
    fn parse(mut args: Args<'a>) -> Result<Self> {
        if !(3..=6).contains(&args.len()) {
            return Err(Error::Syntax);
        }
        let min_idle_ms = if args.eat("IDLE") { args.integer()? } else { 0 };
        let (start, end, limit) = (args.bytes()?, args.bytes()?, args.integer()?.max(0) as usize);
        let (start, end) = (id::parse_start(start)?, id::parse_end(end)?);
        Ok(Self { min_idle_ms, start, end, limit, consumer: args.optional() })
    }

    fn reply(
        &self,
        reply: &mut Reply,
        group: &Group,
        owed: impl Iterator<Item = (StreamId, Pending)>,
        now_ms: i64,
    ) {
        let listed = owed
            .take_while(|(id, _)| *id <= self.end)
            .filter(|(_, pending)| pending.idle_ms(now_ms) >= self.min_idle_ms)
            .take(self.limit);
        reply.each(listed, |reply, (id, pending)| {
            reply.array(4);
            reply.bulk(IdText::new(id));
            reply.bulk(group.consumer(pending.consumer).name());
            reply.integer(pending.idle_ms(now_ms));
            reply.integer(pending.delivery_count as i64);
        });
    }
}
