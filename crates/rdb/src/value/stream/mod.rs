//! Streams: listpack nodes of entries, then counters, then consumer groups.

mod node;

use std::collections::BTreeMap;

use mooli_collections::Record;
use mooli_collections::stream::{
    self, ConsumerId, Entries, Group, History, NodeLimits, Pending, Progress, Stream, StreamId,
};

use super::skip;
use crate::cursor::Cursor;
use crate::error::{Fault, Result, ensure};
use crate::put::Put;

/// An ID as two lengths.
fn id(input: &mut Cursor) -> Result<StreamId> {
    Ok(StreamId::new(input.length()?, input.length()?))
}

fn put_id(out: &mut impl Put, id: StreamId) {
    out.put_length(id.ms);
    out.put_length(id.seq);
}

/// An ID as sixteen bytes.
fn raw_id(input: &mut Cursor) -> Result<StreamId> {
    Ok(u128::from_be_bytes(input.array()?).into())
}

fn put_raw_id(out: &mut impl Put, id: StreamId) {
    out.put(&u128::from(id).to_be_bytes());
}

pub(super) fn decode(
    revision: u8,
    input: &mut Cursor,
    key: &[u8],
    limits: NodeLimits,
) -> Result<Record> {
    let mut stream = Stream::default();
    input.repeat(|input| {
        let base = <[u8; 16]>::try_from(&*input.string()?);
        let base = base.map_err(|_| Fault::Invalid("a stream node's key is not an ID"))?;
        node::decode(
            u128::from_be_bytes(base).into(),
            &input.string()?,
            &mut stream.entries,
            limits,
        )
    })?;

    let len = input.length()?;
    ensure(len == stream.entries.len(), "a stream's length is wrong")?;
    let mut history = History { last_id: id(input)?, entries_added: len, ..History::default() };
    if revision >= 2 {
        let _first_id = id(input)?;
        (history.max_deleted_id, history.entries_added) = (id(input)?, input.length()?);
    }
    ensure(stream.entries.set_history(history), "a stream's last ID is below an entry")?;

    input.repeat(|input| {
        let (name, last_id) = (input.string()?, id(input)?);
        let entries_read = match revision {
            1 => entries_up_to(last_id, &stream.entries),
            _ => Some(input.length()?).filter(|&count| i64::try_from(count).is_ok()),
        };
        let group = stream.add_group(&name, Progress { last_id, entries_read });
        decode_group(revision, input, group.ok_or(Fault::Invalid("a group is repeated"))?)
    })?;
    if revision >= 4 {
        skip::idempotency_state(input)?;
    }
    Ok(stream::record(key, stream))
}

/// What can be said of a group's count in a file from before such counts were kept.
fn entries_up_to(id: StreamId, entries: &Entries) -> Option<u64> {
    match entries.first_id() {
        None => Some(0),
        Some(_) if id == entries.history().last_id => Some(entries.len()),
        Some(first) => (id <= first).then_some(u64::from(id == first)),
    }
}

fn decode_group(revision: u8, input: &mut Cursor, group: &mut Group) -> Result<()> {
    let mut unclaimed = BTreeMap::new();
    input.repeat(|input| {
        let previous = unclaimed.insert(raw_id(input)?, (input.time_ms()?, input.length()?));
        ensure(previous.is_none(), "a pending entry is repeated")
    })?;
    let mut claim = |group: &mut Group, consumer: ConsumerId, id: StreamId| {
        let delivery = unclaimed.remove(&id);
        let (delivery_time_ms, delivery_count) = delivery
            .ok_or(Fault::Invalid("a consumer owns an entry that is not pending for it"))?;
        group.set_pending(id, Pending { consumer, delivery_time_ms, delivery_count });
        Ok(())
    };
    input.repeat(|input| {
        let (name, seen_time_ms) = (input.string()?, input.time_ms()?);
        let active_time_ms = if revision >= 3 { input.time_ms()? } else { seen_time_ms };
        let (consumer, is_new) = group.see_consumer(&name, seen_time_ms);
        ensure(is_new, "a consumer is repeated")?;
        group.consumer_mut(consumer).active_time_ms =
            (active_time_ms != -1).then_some(active_time_ms);
        input.repeat(|input| claim(group, consumer, raw_id(input)?))
    })?;
    if revision >= 5 {
        // Redis shows entries that XNACK released under a consumer with no name. We make one.
        input.repeat(|input| {
            let (consumer, _) = group.see_consumer(b"", 0);
            claim(group, consumer, raw_id(input)?)
        })?;
    }
    ensure(unclaimed.is_empty(), "a pending entry has no consumer")
}

pub(super) fn encode(stream: &Stream, out: &mut impl Put) {
    let entries = &stream.entries;
    let History { last_id, max_deleted_id, entries_added } = entries.history();
    node::encode_all(entries, out);
    out.put_length(entries.len());
    for id in [last_id, entries.first_id().unwrap_or_default(), max_deleted_id] {
        put_id(out, id);
    }
    out.put_length(entries_added);

    out.put_length(stream.groups().len() as u64);
    for (name, group) in stream.groups() {
        out.put_string(name);
        put_id(out, group.progress.last_id);
        out.put_length(group.progress.entries_read.unwrap_or(u64::MAX));
        out.put_length(group.pending_count() as u64);
        for (id, pending) in group.pending_from(StreamId::MIN) {
            put_raw_id(out, id);
            out.put_time_ms(pending.delivery_time_ms);
            out.put_length(pending.delivery_count);
        }
        out.put_length(group.consumer_count() as u64);
        for consumer in group.consumers() {
            out.put_string(consumer.name());
            out.put_time_ms(consumer.seen_time_ms);
            out.put_time_ms(consumer.active_time_ms.unwrap_or(-1));
            out.put_length(consumer.pending_count() as u64);
            consumer.pending_from(StreamId::MIN).for_each(|id| put_raw_id(out, id));
        }
    }
}
