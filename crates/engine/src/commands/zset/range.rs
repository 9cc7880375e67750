//! Commands that list, count, copy or remove a stretch of a sorted set.

use mooli_collections::Kind;
use mooli_collections::zset::{self, ZSet};

use super::Order::{self, Ascending, Descending};
use super::interval::{By, Interval};
use super::{Listing, ZSetError, read, remove_ranks, store, view};
use crate::command::Handler;
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Result};

pub const ZRANGE: Command = lister("zrange", |cx, args| list(cx, args, None))
    .summary("Lists members by position, score or name.")
    .syntax("key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]");

pub const ZREVRANGE: Command =
    lister("zrevrange", |cx, args| list(cx, args, Some((By::Rank, Descending))))
        .summary("Lists members by position, from the highest score down.")
        .syntax("key start stop [WITHSCORES]")
        .replaced_by("ZRANGE with REV");

pub const ZRANGEBYSCORE: Command =
    lister("zrangebyscore", |cx, args| list(cx, args, Some((By::Score, Ascending))))
        .summary("Lists the members between two scores.")
        .syntax("key min max [WITHSCORES] [LIMIT offset count]")
        .replaced_by("ZRANGE with BYSCORE");

pub const ZREVRANGEBYSCORE: Command =
    lister("zrevrangebyscore", |cx, args| list(cx, args, Some((By::Score, Descending))))
        .summary("Lists the members between two scores, from the highest down.")
        .syntax("key max min [WITHSCORES] [LIMIT offset count]")
        .replaced_by("ZRANGE with BYSCORE and REV");

pub const ZRANGEBYLEX: Command =
    lister("zrangebylex", |cx, args| list(cx, args, Some((By::Member, Ascending))))
        .summary("Lists the members between two names, in a set of equal scores.")
        .syntax("key min max [LIMIT offset count]")
        .replaced_by("ZRANGE with BYLEX");

pub const ZREVRANGEBYLEX: Command =
    lister("zrevrangebylex", |cx, args| list(cx, args, Some((By::Member, Descending))))
        .summary("Lists the members between two names backwards, in a set of equal scores.")
        .syntax("key max min [LIMIT offset count]")
        .replaced_by("ZRANGE with BYLEX and REV");

const fn lister(name: &'static str, handler: Handler) -> Command {
    Command::new(name, handler)
        .arity(Arity::AtLeast(4))
        .keys(const { &[Keys::at(1).read()] })
        .flags(&[Flags::READONLY])
}

fn list(cx: &mut Context, mut args: Args, fixed: Option<(By, Order)>) -> Result<()> {
    let key = args.key()?;
    let query = Query::parse(args, fixed, true)?;
    let entries = query.entries(read(cx.keyspace, key)?);
    Listing::new(query.with_scores, cx.reply).reply(cx.reply, entries, query.order);
    Ok(())
}

pub const ZRANGESTORE: Command = Command::new("zrangestore", zrangestore)
    .summary("Copies a range of a sorted set to another key.")
    .syntax("dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(1).overwrite(), Keys::at(2).read()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn zrangestore(cx: &mut Context, mut args: Args) -> Result<()> {
    let (destination, source) = (args.key()?, args.key()?);
    let query = Query::parse(args, None, false)?;
    let result = zset::record(destination.bytes, query.entries(read(cx.keyspace, source)?));
    store(cx, destination, result, "zrangestore");
    Ok(())
}

pub const ZAROUND: Command = lister("zaround", zaround)
    .summary("Returns a member's position, and lists it with its neighbours on each side.")
    .syntax("key member count [REV] [WITHSCORES]")
    .flags(&[Flags::MEMBER_FOLLOWS]);

fn zaround(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, member, reach) = (args.key()?, args.bytes()?, args.count(0, Error::NotPositive)?);
    let (mut order, mut with_scores) = (Ascending, false);
    while !args.is_empty() {
        if args.eat("REV") {
            order = Descending;
        } else if args.eat("WITHSCORES") {
            with_scores = true;
        } else {
            return Err(Error::Syntax);
        }
    }
    let set = read(cx.keyspace, key)?;
    let Some((rank, _)) = set.rank(member) else {
        cx.reply.null_array();
        return Ok(());
    };
    let ranks = rank.saturating_sub(reach)..set.len().min(rank + reach + 1);
    cx.reply.array(2);
    cx.reply.count(if order == Ascending { rank } else { set.len() - 1 - rank });
    Listing::new(with_scores, cx.reply).reply(cx.reply, set.range(ranks), order);
    Ok(())
}

/// The words of ZRANGE after its key.
#[derive(Clone, Copy)]
struct Query<'a> {
    interval: Interval<'a>,
    order: Order,
    offset: usize,
    count: usize,
    with_scores: bool,
}

impl<'a> Query<'a> {
    /// The older commands have their kind of interval and their order `fixed` by their name.
    fn parse(mut args: Args<'a>, fixed: Option<(By, Order)>, replies: bool) -> Result<Self> {
        let (from, to) = (args.bytes()?, args.bytes()?);
        let (mut by, mut order) = fixed.unzip();
        let (mut offset, mut count, mut with_scores) = (0, -1, false);
        while !args.is_empty() {
            if replies && args.eat("WITHSCORES") {
                with_scores = true;
            } else if args.len() > 2 && args.eat("LIMIT") {
                (offset, count) = (args.integer()?, args.integer()?);
            } else if order.is_none() && args.eat("REV") {
                order = Some(Descending);
            } else {
                let named = args.choice(&[("BYSCORE", By::Score), ("BYLEX", By::Member)]);
                by = Some(named.filter(|_| by.is_none()).ok_or(Error::Syntax)?);
            }
        }
        let (by, order) = (by.unwrap_or(By::Rank), order.unwrap_or(Ascending));
        match by {
            By::Rank if count != -1 => return Err(ZSetError::LimitByRank.into()),
            // Redis lets `LIMIT n -1` pass with ranks, and ignores it.
            By::Rank => offset = 0,
            By::Member if with_scores => return Err(ZSetError::ScoresByMember.into()),
            By::Score | By::Member => {}
        }
        // A negative offset skips everything, and a negative count takes everything.
        let [offset, count] = [offset, count].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
        Ok(Self {
            interval: Interval::parse(by, order, from, to)?,
            order,
            offset,
            count,
            with_scores,
        })
    }

    #[inline]
    fn entries<'s>(self, set: ZSet<'s>) -> zset::Iter<'s> {
        let ranks = self.order.page(self.interval.ranks(set), self.offset, self.count);
        set.range(ranks)
    }
}

pub const ZCOUNT: Command = lister("zcount", |cx, args| count(cx, args, By::Score))
    .summary("Counts the members between two scores.")
    .syntax("key min max")
    .arity(Arity::Exactly(4))
    .flags(&[Flags::FAST]);

pub const ZLEXCOUNT: Command =
    Command { name: "zlexcount", handler: |cx, args| count(cx, args, By::Member), ..ZCOUNT }
        .summary("Counts the members between two names, in a set of equal scores.");

fn count(cx: &mut Context, mut args: Args, by: By) -> Result<()> {
    let key = args.key()?;
    let interval = Interval::parse(by, Ascending, args.bytes()?, args.bytes()?)?;
    cx.reply.count(interval.ranks(read(cx.keyspace, key)?).len());
    Ok(())
}

pub const ZREMRANGEBYRANK: Command =
    remover("zremrangebyrank", |cx, args| remove(cx, args, By::Rank))
        .summary("Removes the members between two positions.")
        .syntax("key start stop");

pub const ZREMRANGEBYSCORE: Command =
    remover("zremrangebyscore", |cx, args| remove(cx, args, By::Score))
        .summary("Removes the members between two scores.")
        .syntax("key min max");

pub const ZREMRANGEBYLEX: Command =
    remover("zremrangebylex", |cx, args| remove(cx, args, By::Member))
        .summary("Removes the members between two names, in a set of equal scores.")
        .syntax("key min max");

const fn remover(name: &'static str, handler: Handler) -> Command {
    Command::new(name, handler)
        .arity(Arity::Exactly(4))
        .keys(const { &[Keys::at(1).delete()] })
        .flags(&[Flags::WRITE])
}

fn remove(cx: &mut Context, mut args: Args, by: By) -> Result<()> {
    let key = args.key()?;
    let interval = Interval::parse(by, Ascending, args.bytes()?, args.bytes()?)?;
    let mut entry = cx.keyspace.entry(key, Kind::ZSet)?;
    let ranks = interval.ranks(view(entry.get()));
    cx.reply.count(ranks.len());
    remove_ranks(&mut entry, ranks, cx.command.name);
    Ok(())
}
