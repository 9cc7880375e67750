//! Following streams, alone or as one of a group, and waiting for new entries.

use std::time::Duration;

use mooli_collections::Kind;
use mooli_collections::stream::{self, ConsumerId, Entries, Group, Pending, StreamId};
use mooli_resp::Reply;
use smallvec::SmallVec;

use super::error::{StreamError, no_key_or_group};
use super::id::{self, IdText};
use super::journal::{Deliveries, Journal};
use super::{edit_group, limit_of, reply_entry};
use crate::{Args, Arity, Command, Context, Error, Flags, Key, Keys, Result, Wait};

pub const XREAD: Command = Command::new("xread", |cx, args| read(cx, args, false))
    .summary("Returns the entries after the given IDs, and can wait for some.")
    .syntax("[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::found_by(find_keys).read()])
    .flags(&[Flags::READONLY, Flags::BLOCKING]);

pub const XREADGROUP: Command = Command::new("xreadgroup", |cx, args| read(cx, args, true))
    .summary("Delivers a group's new entries to a consumer, or repeats those it has pending.")
    .syntax("GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key [key ...] id [id ...]")
    .arity(Arity::AtLeast(7))
    .keys(&[Keys::found_by(find_keys).read()])
    .flags(&[Flags::WRITE, Flags::BLOCKING]);

const NO_GROUP_CONTEXT: &str = " in XREADGROUP with GROUP option";

#[derive(Clone, Copy)]
enum Keyword {
    Group,
    Count,
    Streams,
    Block,
    NoAck,
}

/// The option at `words[0]`, with the least number of words that must follow it.
fn keyword(words: &[&[u8]]) -> Option<(Keyword, usize)> {
    use Keyword::*;
    let (word, rest) = words.split_first()?;
    [
        ("GROUP", Group, 2),
        ("COUNT", Count, 1),
        ("STREAMS", Streams, 1),
        ("BLOCK", Block, 1),
        ("NOACK", NoAck, 0),
    ]
    .into_iter()
    .find(|(name, _, values)| word.eq_ignore_ascii_case(name.as_bytes()) && rest.len() >= *values)
    .map(|(_, keyword, values)| (keyword, values))
}

fn find_keys(words: &[&[u8]], found: &mut dyn FnMut(usize)) {
    let mut at = 1;
    while let Some((keyword, values)) = keyword(&words[at..]) {
        at += 1;
        if let Keyword::Streams = keyword {
            return (at..at + (words.len() - at) / 2).for_each(found);
        }
        at += values;
    }
}

#[derive(Clone, Copy)]
struct Member<'a> {
    group: &'a [u8],
    consumer: &'a [u8],
}

#[derive(Clone, Copy)]
struct Request<'a> {
    member: Option<Member<'a>>,
    limit: usize,
    no_ack: bool,
}

#[derive(Clone, Copy)]
enum Start {
    /// For a member of a group, among its pending entries.
    After(StreamId),
    Newest,
    Undelivered,
}

/// Reads the options, up to the keys. With BLOCK there is a timeout, which may be unlimited.
fn parse_options<'a>(
    args: &mut Args<'a>,
    grouped: bool,
    now_ms: u64,
) -> Result<(Request<'a>, Option<Option<Duration>>)> {
    let (mut request, mut block) =
        (Request { member: None, limit: usize::MAX, no_ack: false }, None);
    loop {
        let (keyword, _) = keyword(args.rest()).ok_or(Error::Syntax)?;
        args.bytes()?;
        match keyword {
            Keyword::Streams => break,
            Keyword::Count => request.limit = limit_of(args.integer()?),
            Keyword::Block => block = Some(args.timeout_ms(now_ms)?),
            Keyword::Group if grouped => {
                request.member = Some(Member { group: args.bytes()?, consumer: args.bytes()? });
            }
            Keyword::NoAck if grouped => request.no_ack = true,
            Keyword::Group => return Err(StreamError::OptionNeedsGroup("GROUP").into()),
            Keyword::NoAck => return Err(StreamError::OptionNeedsGroup("NOACK").into()),
        }
    }
    match (args.len() % 2, grouped) {
        (0, true) if request.member.is_none() => Err(StreamError::MissingGroupOption.into()),
        (0, _) => Ok((request, block)),
        (_, false) => Err(StreamError::UnbalancedRead.into()),
        (_, true) => Err(StreamError::UnbalancedGroupRead.into()),
    }
}

fn read(cx: &mut Context, mut args: Args, grouped: bool) -> Result<()> {
    let (request, block) = parse_options(&mut args, grouped, cx.keyspace.now_ms())?;
    let mut sources = SmallVec::<[(Key, Start); 4]>::new();
    for (key, &word) in args.split(args.len() / 2)?.keys().zip(args.rest()) {
        let last_id =
            request.check(cx, key)?.map_or(StreamId::MIN, |entries| entries.history().last_id);
        let start = match (word, grouped) {
            (b">", true) => Start::Undelivered,
            (b"$", false) => Start::After(last_id),
            (b"+", false) => Start::Newest,
            (b">", false) => return Err(StreamError::IdNeedsGroup.into()),
            (b"$" | b"+", true) => return Err(StreamError::IdNotForGroups(word[0].into()).into()),
            _ => Start::After(id::parse(word)?),
        };
        sources.push((key, start));
    }
    if !request.serve(cx, &sources)? {
        match block.filter(|_| cx.can_block()) {
            Some(timeout) => wait(cx, request, &sources, timeout),
            None => cx.reply.null_array(),
        }
    }
    Ok(())
}

fn wait(cx: &mut Context, request: Request, sources: &[(Key, Start)], timeout: Option<Duration>) {
    let keys: Vec<_> = sources.iter().map(|(key, _)| *key).collect();
    let starts: Vec<_> = sources.iter().map(|(key, start)| (key.bytes.to_vec(), *start)).collect();
    let Request { member, limit, no_ack } = request;
    let names = member.map(|member| (member.group.to_vec(), member.consumer.to_vec()));
    let wait = Wait { on_any_change: member.is_some(), ..Wait::new(&keys, Kind::Stream, timeout) };
    cx.block(wait, move |cx, ready| {
        let member = names.as_ref().map(|(group, consumer)| Member { group, consumer });
        let (request, mut starts) = (Request { member, limit, no_ack }, starts.iter());
        let mut sources = SmallVec::<[(Key, Start); 4]>::new();
        for &key in ready {
            request.check(cx, key)?;
            sources
                .extend(starts.find(|(name, _)| name == key.bytes).map(|(_, start)| (key, *start)));
        }
        request.serve(cx, &sources)
    });
}

impl Request<'_> {
    /// The entries of `key`, if that is fit to be read.
    fn check<'c>(&self, cx: &'c mut Context, key: Key) -> Result<Option<&'c Entries>> {
        let stream = cx.keyspace.read(key, Kind::Stream)?.map(stream::read);
        match self.member {
            Some(Member { group, .. })
                if stream.and_then(|stream| stream.group(group)).is_none() =>
            {
                Err(no_key_or_group(key.bytes, group, NO_GROUP_CONTEXT))
            }
            _ => Ok(stream.map(|stream| &stream.entries)),
        }
    }

    /// Replies from checked sources, unless none of them has anything, and says whether it did.
    fn serve(&self, cx: &mut Context, sources: &[(Key, Start)]) -> Result<bool> {
        let (empty_len, streams) = (cx.reply.bytes.len(), cx.reply.defer());
        let mut count = 0;
        for &(key, start) in sources {
            let len_before = cx.reply.bytes.len();
            if !cx.reply.is_resp3() {
                cx.reply.array(2);
            }
            cx.reply.bulk(key.bytes);
            let has_answer = match self.member {
                Some(member) => self.serve_member(cx, member, key, start)?,
                None => self.serve_alone(cx, key, start),
            };
            if has_answer {
                count += 1;
            } else {
                cx.reply.truncate(len_before);
            }
            if has_answer && cx.reply.is_overflowed() {
                break;
            }
        }
        match count {
            0 => cx.reply.truncate(empty_len),
            _ if cx.reply.is_resp3() => cx.reply.finish(streams, Reply::map, count),
            _ => cx.reply.finish(streams, Reply::array, count),
        }
        Ok(count > 0)
    }

    fn serve_alone(&self, cx: &mut Context, key: Key, start: Start) -> bool {
        let Some(record) = cx.keyspace.peek(key) else { return false };
        let entries = &stream::read(record).entries;
        let first = match start {
            Start::After(id) => id.successor(),
            _ => entries.top_id(),
        };
        let Some(first) = first else { return false };
        0 < cx.reply.counted(|reply| {
            entries.scan(first..=StreamId::MAX, self.limit, |entry| reply_entry(reply, entry))
        })
    }

    fn serve_member(
        &self,
        cx: &mut Context,
        member: Member,
        key: Key,
        start: Start,
    ) -> Result<bool> {
        let (now_ms, is_logging) = (cx.keyspace.now_ms() as i64, cx.keyspace.is_logging());
        let mut entry = cx.keyspace.entry(key, Kind::Stream)?;
        let Some((group, entries)) = edit_group(&mut entry, member.group) else { return Ok(false) };
        let (consumer, is_new) = group.see_consumer(member.consumer, now_ms);
        let (before, mut deliveries) = (group.progress, Deliveries::new());
        let count = cx.reply.counted(|reply| {
            if let Start::After(id) = start {
                let repeat = Repeat { consumer, after: id, limit: self.limit, now_ms };
                return repeat.run(group, entries, reply, &mut deliveries);
            }
            let owner = (!self.no_ack).then_some(consumer);
            group.deliver(entries, owner, self.limit, now_ms, |entry| {
                reply_entry(reply, entry);
                if is_logging && !self.no_ack {
                    deliveries.push((entry.id, Pending::first(consumer, now_ms)));
                }
            })
        });
        let progress = group.progress;

        let journal = Journal { key: key.bytes, group: member.group };
        if is_new {
            journal.consumer_created(&mut entry, member.consumer);
        }
        journal.delivered(&mut entry, member.consumer, &deliveries);
        if progress != before {
            journal.moved(&mut entry, progress);
        }
        Ok(count > 0 || matches!(start, Start::After(_)))
    }
}

/// A consumer's reading of its own pending entries.
struct Repeat {
    consumer: ConsumerId,
    after: StreamId,
    limit: usize,
    now_ms: i64,
}

impl Repeat {
    fn run(
        self,
        group: &mut Group,
        entries: &Entries,
        reply: &mut Reply,
        deliveries: &mut Deliveries,
    ) -> usize {
        let Some(first) = self.after.successor() else { return 0 };
        let mut count = 0;
        for (id, pending) in group.pending_of(group.consumer(self.consumer), first).take(self.limit)
        {
            count += 1;
            if entries.get(id, |entry| reply_entry(reply, entry)).is_some() {
                deliveries.push((id, pending.again(self.now_ms)));
            } else {
                reply.array(2);
                reply.bulk(IdText::new(id));
                reply.null_array();
            }
        }
        for &(id, pending) in deliveries.iter() {
            group.set_pending(id, pending);
        }
        count
    }
}
