//! Commands that name the members they are about.

use mooli_collections::Kind;
use mooli_collections::zset::{self, Entry, ZSet, ZSetMut};
use mooli_resp::Reply;
use mooli_resp::float::parse_double;

use super::{Order, ZSetError, read};
use crate::commands::shared::prefetch_members;
use crate::{Args, Arity, Command, Context, Error, Event, Flags, Key, Keys, Result};

/// A new set of this many members is sorted and laid out in one go.
const BUILT_AT_ONCE: usize = 8;

pub const ZADD: Command = Command::new("zadd", |cx, args| add(cx, args, false))
    .summary("Adds members to a sorted set, or changes their scores.")
    .syntax("key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST, Flags::MEMBER_LAST]);

pub const ZINCRBY: Command =
    Command { name: "zincrby", handler: |cx, args| add(cx, args, true), ..ZADD }
        .summary("Adds a step to a member's score.")
        .syntax("key increment member")
        .arity(Arity::Exactly(4))
        .keys(&[Keys::at(1).read().update()]);

fn add(cx: &mut Context, mut args: Args, increment: bool) -> Result<()> {
    let key = args.key()?;
    let mut options = AddOptions { increment, ..AddOptions::default() };
    while options.read_shared(&mut args) || options.read_scoring(&mut args) {}
    let ([first, rest @ ..], []) = args.rest().as_chunks() else { return Err(Error::Syntax) };
    if options.is_contradictory() {
        return Err(ZSetError::NewAndExisting.into());
    }
    if u8::from(options.only_new) + u8::from(options.only_up) + u8::from(options.only_down) > 1 {
        return Err(ZSetError::RivalConditions.into());
    }
    if options.increment && !rest.is_empty() {
        return Err(ZSetError::ManyIncrements.into());
    }
    // Keeping the first apart spares the usual call an allocation.
    let first = parse_entry(first)?;
    let rest = rest.iter().map(parse_entry).collect::<Result<Vec<_>>>()?;
    options.apply(cx, key, std::iter::once(first).chain(rest))
}

#[inline]
fn parse_entry<'a>(&[score, member]: &[&'a [u8]; 2]) -> Result<(f64, &'a [u8])> {
    parse_double(score).map(|score| (score, member)).ok_or(Error::NotFloat)
}

/// The options of ZADD.
#[derive(Clone, Copy, Default)]
pub struct AddOptions {
    only_new: bool,
    only_existing: bool,
    only_up: bool,
    only_down: bool,
    count_changed: bool,
    increment: bool,
}

impl AddOptions {
    /// Reads one of the options that GEOADD has too, and says whether one came next.
    #[inline]
    pub fn read_shared(&mut self, args: &mut Args) -> bool {
        raise(args, "NX", &mut self.only_new)
            || raise(args, "XX", &mut self.only_existing)
            || raise(args, "CH", &mut self.count_changed)
    }

    #[inline]
    fn read_scoring(&mut self, args: &mut Args) -> bool {
        raise(args, "GT", &mut self.only_up)
            || raise(args, "LT", &mut self.only_down)
            || raise(args, "INCR", &mut self.increment)
    }

    pub fn is_contradictory(self) -> bool {
        self.only_new && self.only_existing
    }

    /// The score that a member gets, unless a condition holds it back. It may be NaN.
    #[inline]
    fn decide(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.only_existing).then_some(given) };
        let new = if self.increment { old + given } else { given };
        let held = self.only_new || (self.only_up && new <= old) || (self.only_down && new >= old);
        (!held).then_some(new)
    }

    /// Writes `entries` to the set at `key`, and replies.
    #[inline]
    pub fn apply<'a>(
        self,
        cx: &mut Context,
        key: Key,
        entries: impl Iterator<Item = (f64, &'a [u8])> + Clone,
    ) -> Result<()> {
        let mut entry = cx.keyspace.entry(key, Kind::ZSet)?;
        let count = entries.size_hint().0;
        if count >= BUILT_AT_ONCE && !self.only_existing && !entry.exists() {
            let given =
                entries.clone().map(|(score, member)| Entry { member: member.into(), score });
            let record = zset::record(key.bytes, given);
            // The options matter only to a member that is repeated.
            if ZSet::of(&record).len() == count {
                entry.put(record);
                entry.changed_by(Event::zset("zadd"), count);
                cx.reply.count(count);
                return Ok(());
            }
        }
        let mut set = ZSetMut::of(entry.edit());
        let (mut added, mut changed, mut new) = (0, 0, None);
        for (score, member) in entries {
            let old = set.update(member, |old| {
                new = self.decide(old, score);
                new.filter(|score| !score.is_nan())
            });
            if new.is_some_and(f64::is_nan) {
                return Err(ZSetError::NanScore.into());
            }
            added += usize::from(new.is_some() && old.is_none());
            changed += usize::from(new.is_some() && old != new);
        }
        if changed > 0 {
            entry.changed_by(Event::zset(if self.increment { "zincr" } else { "zadd" }), changed);
        }
        if self.increment {
            reply_score(cx.reply, new);
        } else {
            cx.reply.count(if self.count_changed { changed } else { added });
        }
        Ok(())
    }
}

#[inline]
fn raise(args: &mut Args, keyword: &str, flag: &mut bool) -> bool {
    let found = args.eat(keyword);
    *flag |= found;
    found
}

#[inline]
fn reply_score(reply: &mut Reply, score: Option<f64>) {
    match score {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

pub const ZREM: Command = Command::new("zrem", zrem)
    .summary("Removes members from a sorted set.")
    .syntax("key member [member ...]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE, Flags::FAST, Flags::MEMBER_FOLLOWS]);

fn zrem(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = cx.keyspace.entry(args.key()?, Kind::ZSet)?;
    cx.reply.count(entry.remove_elements(Event::zset("zrem"), |record| {
        let mut set = ZSetMut::of(record);
        args.rest().iter().filter(|member| set.remove(member)).count()
    }));
    Ok(())
}

pub const ZCARD: Command = Command::new("zcard", zcard)
    .summary("Counts the members of a sorted set.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1)])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn zcard(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.reply.count(read(cx.keyspace, args.key()?)?.len());
    Ok(())
}

pub const ZSCORE: Command = Command::new("zscore", zscore)
    .summary("Gives a member's score.")
    .syntax("key member")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST, Flags::MEMBER_FOLLOWS]);

fn zscore(cx: &mut Context, mut args: Args) -> Result<()> {
    reply_score(cx.reply, read(cx.keyspace, args.key()?)?.score(args.bytes()?));
    Ok(())
}

pub const ZMSCORE: Command = Command { name: "zmscore", handler: zmscore, ..ZSCORE }
    .summary("Gives the scores of several members.")
    .syntax("key member [member ...]")
    .arity(Arity::AtLeast(3));

fn zmscore(cx: &mut Context, mut args: Args) -> Result<()> {
    prefetch_members(cx.keyspace, args);
    let set = read(cx.keyspace, args.key()?)?;
    cx.reply.array(args.len());
    args.rest().iter().for_each(|member| reply_score(cx.reply, set.score(member)));
    Ok(())
}

pub const ZRANK: Command =
    Command { name: "zrank", handler: |cx, args| rank(cx, args, Order::Ascending), ..ZMSCORE }
        .summary("Gives a member's position, counted from the lowest score.")
        .syntax("key member [WITHSCORE]");

pub const ZREVRANK: Command =
    Command { name: "zrevrank", handler: |cx, args| rank(cx, args, Order::Descending), ..ZRANK }
        .summary("Gives a member's position, counted from the highest score.");

fn rank(cx: &mut Context, mut args: Args, order: Order) -> Result<()> {
    let (key, member) = (args.key()?, args.bytes()?);
    if args.len() > 1 {
        return Err(Error::WrongArity);
    }
    let with_score = args.eat("WITHSCORE");
    args.end()?;
    let set = read(cx.keyspace, key)?;
    let from_end = |rank| if order == Order::Ascending { rank } else { set.len() - 1 - rank };
    match (set.rank(member), with_score) {
        (Some((rank, _)), false) => cx.reply.count(from_end(rank)),
        (Some((rank, score)), true) => {
            cx.reply.array(2);
            cx.reply.count(from_end(rank));
            cx.reply.double(score);
        }
        (None, false) => cx.reply.null(),
        (None, true) => cx.reply.null_array(),
    }
    Ok(())
}
