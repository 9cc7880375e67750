//! XINFO: the state of a stream, its groups and their consumers.

use mooli_collections::Kind;
use mooli_collections::stream::{self, Consumer, Entries, Group, Pending, Stream, StreamId};
use mooli_resp::Reply;

use super::error::no_group;
use super::id::IdText;
use super::{limit_of, reply_entry};
use crate::{Args, Arity, Command, Context, Error, Flags, Key, Keys, Keyspace, Result};

const DEFAULT_FULL_COUNT: usize = 10;

pub const XINFO: Command = Command::container("xinfo", &[STREAM, GROUPS, CONSUMERS, Command::HELP])
    .summary("Describes streams, their groups and their consumers.");

fn existing<'a>(keyspace: &'a mut Keyspace, key: Key) -> Result<&'a Stream> {
    keyspace.read(key, Kind::Stream)?.map(stream::read).ok_or(Error::NoSuchKey)
}

const STREAM: Command = Command::new("stream", describe_stream)
    .summary("Describes a stream, and with FULL its entries and groups too.")
    .syntax("key [FULL [COUNT count]]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(2).read()])
    .flags(&[Flags::READONLY]);

fn describe_stream(cx: &mut Context, mut args: Args) -> Result<()> {
    let stream = existing(cx.keyspace, args.key()?)?;
    let mut limit = args.eat("FULL").then_some(DEFAULT_FULL_COUNT);
    if limit.is_some() && args.len() == 2 && args.eat("COUNT") {
        let count = args.integer()?;
        limit = if count < 0 { limit } else { Some(limit_of(count)) };
    }
    args.end().map_err(|_| args.bad_subcommand())?;

    let (reply, entries) = (&mut *cx.reply, &stream.entries);
    let history = entries.history();
    reply.map(if limit.is_some() { 9 } else { 10 });
    reply.field("length").count(entries.len() as usize);
    reply.field("radix-tree-keys").count(entries.block_count());
    reply.field("radix-tree-nodes").count(entries.block_count());
    reply.field("last-generated-id").bulk(IdText::new(history.last_id));
    reply.field("max-deleted-entry-id").bulk(IdText::new(history.max_deleted_id));
    reply.field("entries-added").integer(history.entries_added as i64);
    reply
        .field("recorded-first-entry-id")
        .bulk(IdText::new(entries.first_id().unwrap_or_default()));
    if let Some(limit) = limit {
        reply.field("entries").counted(|reply| {
            entries.scan(StreamId::MIN..=StreamId::MAX, limit, |entry| reply_entry(reply, entry))
        });
        reply.field("groups").each(stream.groups(), |reply, (name, group)| {
            reply_full_group(reply, name, group, entries, limit);
        });
        return Ok(());
    }
    reply.field("groups").count(stream.groups().len());
    for (name, id) in [("first-entry", entries.first_id()), ("last-entry", entries.top_id())] {
        let reply = reply.field(name);
        if id.and_then(|id| entries.get(id, |entry| reply_entry(reply, entry))).is_none() {
            reply.null();
        }
    }
    Ok(())
}

/// Writes three fields.
fn reply_progress(reply: &mut Reply, group: &Group, entries: &Entries) {
    reply.field("last-delivered-id").bulk(IdText::new(group.progress.last_id));
    let read = group.progress.entries_read.map(|count| count as i64);
    for (name, count) in [("entries-read", read), ("lag", group.progress.lag(entries))] {
        match count {
            Some(count) => reply.field(name).integer(count),
            None => reply.field(name).null(),
        }
    }
}

fn reply_pending(reply: &mut Reply, id: StreamId, owner: Option<&Consumer>, pending: Pending) {
    reply.array(3 + usize::from(owner.is_some()));
    reply.bulk(IdText::new(id));
    if let Some(owner) = owner {
        reply.bulk(owner.name());
    }
    reply.integer(pending.delivery_time_ms);
    reply.integer(pending.delivery_count as i64);
}

fn reply_full_group(
    reply: &mut Reply,
    name: &[u8],
    group: &Group,
    entries: &Entries,
    limit: usize,
) {
    reply.map(7);
    reply.field("name").bulk(name);
    reply_progress(reply, group, entries);
    reply.field("pel-count").count(group.pending_count());
    let owed = group.pending_from(StreamId::MIN).take(limit);
    reply.field("pending").each(owed, |reply, (id, pending)| {
        reply_pending(reply, id, Some(group.consumer(pending.consumer)), pending);
    });
    reply.field("consumers").each(group.consumers(), |reply, consumer| {
        reply.map(5);
        reply.field("name").bulk(consumer.name());
        reply.field("seen-time").integer(consumer.seen_time_ms);
        reply.field("active-time").integer(consumer.active_time_ms.unwrap_or(-1));
        reply.field("pel-count").count(consumer.pending_count());
        let owed = group.pending_of(consumer, StreamId::MIN).take(limit);
        reply
            .field("pending")
            .each(owed, |reply, (id, pending)| reply_pending(reply, id, None, pending));
    });
}

const GROUPS: Command = Command::new("groups", describe_groups)
    .summary("Describes a stream's groups.")
    .syntax("key")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(2).read()])
    .flags(&[Flags::READONLY]);

fn describe_groups(cx: &mut Context, mut args: Args) -> Result<()> {
    let stream = existing(cx.keyspace, args.key()?)?;
    cx.reply.each(stream.groups(), |reply, (name, group)| {
        reply.map(6);
        reply.field("name").bulk(name);
        reply.field("consumers").count(group.consumer_count());
        reply.field("pending").count(group.pending_count());
        reply_progress(reply, group, &stream.entries);
    });
    Ok(())
}

const CONSUMERS: Command = Command::new("consumers", describe_consumers)
    .summary("Describes a group's consumers.")
    .syntax("key group")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(2).read()])
    .flags(&[Flags::READONLY]);

fn describe_consumers(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, now_ms) = (args.key()?, args.bytes()?, cx.keyspace.now_ms() as i64);
    let group = existing(cx.keyspace, key)?.group(name).ok_or_else(|| no_group(key.bytes, name))?;
    let since = |time_ms| now_ms.saturating_sub(time_ms).max(0);
    cx.reply.each(group.consumers(), |reply, consumer| {
        reply.map(4);
        reply.field("name").bulk(consumer.name());
        reply.field("pending").count(consumer.pending_count());
        reply.field("idle").integer(since(consumer.seen_time_ms));
        reply.field("inactive").integer(consumer.active_time_ms.map_or(-1, since));
    });
    Ok(())
}
