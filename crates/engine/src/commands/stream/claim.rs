//! Handing pending entries over to another consumer.

use mooli_collections::Kind;
use mooli_collections::stream::{ConsumerId, Entries, Group, Pending, StreamId};
use mooli_resp::Reply;

use super::error::{StreamError, no_key_or_group};
use super::id::{self, IdText, Ids};
use super::journal::{Deliveries, Journal};
use super::{edit_group, reply_entry};
use crate::{Args, Arity, Command, Context, Entry, Error, Flags, Keys, Result};

const DEFAULT_COUNT: usize = 100;
/// XAUTOCLAIM looks at this many pending entries for each one that it may claim.
const ATTEMPTS_PER_CLAIM: usize = 10;
const MAX_COUNT: usize = i64::MAX as usize / 16;

#[derive(Default)]
struct Terms {
    min_idle_ms: i64,
    delivery_time_ms: Option<i64>,
    delivery_count: Option<u64>,
    /// Claims entries that are not pending, too.
    force: bool,
    /// Replies without the fields, which does not count as a delivery.
    just_id: bool,
}

/// One command's claims, and what came of them.
struct Claim {
    terms: Terms,
    now_ms: i64,
    consumer: ConsumerId,
    is_new_consumer: bool,
    claimed: Deliveries,
    /// Pending entries that turned out to have left the stream.
    dropped: Ids,
}

impl Claim {
    fn new(group: &mut Group, consumer: &[u8], terms: Terms, now_ms: i64) -> Self {
        let (consumer, is_new_consumer) = group.see_consumer(consumer, now_ms);
        Self {
            terms,
            now_ms,
            consumer,
            is_new_consumer,
            claimed: Deliveries::new(),
            dropped: Ids::new(),
        }
    }

    fn attempt(&mut self, group: &mut Group, entries: &Entries, id: StreamId) {
        let Self { terms, now_ms, consumer, .. } = self;
        if !entries.contains(id) {
            return self.dropped.extend(group.acknowledge(id).then_some(id));
        }
        let before = match group.pending(id) {
            Some(pending) if pending.idle_ms(*now_ms) >= terms.min_idle_ms => pending,
            None if terms.force => Pending::first(*consumer, *now_ms),
            _ => return,
        };
        let counted = if terms.just_id { before } else { before.again(*now_ms) };
        let pending = Pending {
            consumer: *consumer,
            delivery_time_ms: terms
                .delivery_time_ms
                .filter(|time| (0..*now_ms).contains(time))
                .unwrap_or(*now_ms),
            delivery_count: terms.delivery_count.unwrap_or(counted.delivery_count),
        };
        group.set_pending(id, pending);
        group.consumer_mut(*consumer).active_time_ms = Some(*now_ms);
        self.claimed.push((id, pending));
    }

    fn reply(&self, reply: &mut Reply, entries: &Entries) {
        reply.array(self.claimed.len());
        for &(id, _) in &self.claimed {
            if self.terms.just_id {
                reply.bulk(IdText::new(id));
            } else {
                entries.get(id, |entry| reply_entry(reply, entry));
            }
        }
    }

    fn report(self, entry: &mut Entry, journal: Journal, consumer: &[u8]) {
        if self.is_new_consumer {
            journal.consumer_created(entry, consumer);
        }
        if !self.claimed.is_empty() {
            entry.changed_quietly(self.claimed.len());
            journal.delivered(entry, consumer, &self.claimed);
        }
        journal.acknowledged(entry, &self.dropped);
    }
}

fn number(args: &mut Args, what: &'static str, command: &'static str) -> Result<i64> {
    Ok(args.integer().map_err(|_| StreamError::BadArgument(what, command))?)
}

pub const XCLAIM: Command = Command::new("xclaim", xclaim)
    .summary("Gives a consumer the listed pending entries that have been idle long enough.")
    .syntax(
        "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
    )
    .arity(Arity::AtLeast(6))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn xclaim(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    let now_ms = cx.keyspace.now_ms() as i64;
    let mut entry = cx.keyspace.entry(key, Kind::Stream)?;
    let (group, entries) =
        edit_group(&mut entry, name).ok_or_else(|| no_key_or_group(key.bytes, name, ""))?;
    let min_idle_ms = number(&mut args, "min-idle-time", "XCLAIM")?;
    let ids: Ids = args.rest().iter().map_while(|word| id::parse(word).ok()).collect();
    args.split(ids.len())?;
    let (mut terms, mut last_id) = (Terms { min_idle_ms, ..Terms::default() }, StreamId::MIN);
    while let [option, values @ ..] = args.rest() {
        let has_value = !values.is_empty();
        if args.eat("FORCE") {
            terms.force = true;
        } else if args.eat("JUSTID") {
            terms.just_id = true;
        } else if has_value && args.eat("IDLE") {
            terms.delivery_time_ms =
                now_ms.checked_sub(number(&mut args, "IDLE option", "XCLAIM")?);
        } else if has_value && args.eat("TIME") {
            terms.delivery_time_ms = Some(number(&mut args, "TIME option", "XCLAIM")?);
        } else if has_value && args.eat("RETRYCOUNT") {
            terms.delivery_count =
                number(&mut args, "RETRYCOUNT option", "XCLAIM")?.try_into().ok();
        } else if has_value && args.eat("LASTID") {
            last_id = id::parse(args.bytes()?)?;
        } else {
            return Err(Error::quoting("ERR Unrecognized XCLAIM option '", option, "'"));
        }
    }

    let moved = (last_id > group.progress.last_id).then(|| {
        group.progress.last_id = last_id;
        group.progress
    });
    let mut claim = Claim::new(group, consumer, terms, now_ms);
    ids.into_iter().for_each(|id| claim.attempt(group, entries, id));
    claim.reply(cx.reply, entries);
    let journal = Journal { key: key.bytes, group: name };
    claim.report(&mut entry, journal, consumer);
    if let Some(progress) = moved {
        journal.moved(&mut entry, progress);
    }
    Ok(())
}

pub const XAUTOCLAIM: Command = Command::new("xautoclaim", xautoclaim)
    .summary("Scans a group's pending entries and gives a consumer those idle long enough.")
    .syntax("key group consumer min-idle-time start [COUNT count] [JUSTID]")
    .arity(Arity::AtLeast(6))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn xautoclaim(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    let min_idle_ms = number(&mut args, "min-idle-time", "XAUTOCLAIM")?;
    let start = id::parse_start(args.bytes()?)?;
    let (mut terms, mut count) = (Terms { min_idle_ms, ..Terms::default() }, DEFAULT_COUNT);
    while !args.is_empty() {
        if args.eat("COUNT") {
            count = args.count(1, StreamError::BadCount)?;
            if count > MAX_COUNT {
                return Err(StreamError::BadCount.into());
            }
        } else if args.eat("JUSTID") {
            terms.just_id = true;
        } else {
            return Err(Error::Syntax);
        }
    }

    let now_ms = cx.keyspace.now_ms() as i64;
    let mut entry = cx.keyspace.entry(key, Kind::Stream)?;
    let (group, entries) =
        edit_group(&mut entry, name).ok_or_else(|| no_key_or_group(key.bytes, name, ""))?;
    let mut claim = Claim::new(group, consumer, terms, now_ms);
    let pending_from = |group: &Group, start| group.pending_from(start).next().map(|(id, _)| id);
    let mut next = pending_from(group, start);
    for _ in 0..count * ATTEMPTS_PER_CLAIM {
        let Some(id) = next.filter(|_| claim.claimed.len() + claim.dropped.len() < count) else {
            break;
        };
        claim.attempt(group, entries, id);
        next = id.successor().and_then(|start| pending_from(group, start));
    }
    cx.reply.array(3);
    cx.reply.bulk(IdText::new(next.unwrap_or_default()));
    claim.reply(cx.reply, entries);
    cx.reply.each(claim.dropped.iter(), |reply, &id| reply.bulk(IdText::new(id)));
    claim.report(&mut entry, Journal { key: key.bytes, group: name }, consumer);
    Ok(())
}
