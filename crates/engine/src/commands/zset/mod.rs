//! Sorted sets, and what their commands share with the geo commands.

mod browse;
mod combine;
mod interval;
mod members;
mod pop;
mod range;

use std::ops::{ControlFlow, Range};

pub(super) use members::AddOptions;
use mooli_collections::zset::{self, ZSet, ZSetMut};
use mooli_collections::{Kind, Record};
use mooli_resp::Reply;

use crate::{Command, Context, Entry, Event, Key, Keyspace, Refusal, Result};

pub const COMMANDS: &[Command] = &[
    members::ZADD,
    members::ZINCRBY,
    members::ZREM,
    members::ZCARD,
    members::ZSCORE,
    members::ZMSCORE,
    members::ZRANK,
    members::ZREVRANK,
    range::ZRANGE,
    range::ZREVRANGE,
    range::ZRANGEBYSCORE,
    range::ZREVRANGEBYSCORE,
    range::ZRANGEBYLEX,
    range::ZREVRANGEBYLEX,
    range::ZRANGESTORE,
    range::ZAROUND,
    range::ZCOUNT,
    range::ZLEXCOUNT,
    range::ZREMRANGEBYRANK,
    range::ZREMRANGEBYSCORE,
    range::ZREMRANGEBYLEX,
    pop::ZPOPMIN,
    pop::ZPOPMAX,
    pop::ZMPOP,
    pop::BZPOPMIN,
    pop::BZPOPMAX,
    pop::BZMPOP,
    combine::ZUNION,
    combine::ZINTER,
    combine::ZDIFF,
    combine::ZUNIONSTORE,
    combine::ZINTERSTORE,
    combine::ZDIFFSTORE,
    combine::ZINTERCARD,
    browse::ZRANDMEMBER,
    browse::ZSCAN,
];

#[derive(Debug, thiserror::Error)]
enum ZSetError {
    #[error("ERR XX and NX options at the same time are not compatible")]
    NewAndExisting,
    #[error("ERR GT, LT, and/or NX options at the same time are not compatible")]
    RivalConditions,
    #[error("ERR INCR option supports a single increment-element pair")]
    ManyIncrements,
    #[error("ERR resulting score is not a number (NaN)")]
    NanScore,
    #[error("ERR min or max is not a float")]
    BadScoreBound,
    #[error("ERR min or max not valid string range item")]
    BadMemberBound,
    #[error(
        "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"
    )]
    LimitByRank,
    #[error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")]
    ScoresByMember,
    #[error("ERR at least 1 input key is needed for '{0}' command")]
    NoInputs(&'static str),
    #[error("ERR weight value is not a float")]
    BadWeight,
}

impl Refusal for ZSetError {}

/// The set in `record`. A missing key reads as an empty set.
#[inline]
fn view(record: Option<&Record>) -> ZSet<'_> {
    record.map(ZSet::of).unwrap_or_default()
}

/// The set at `key`, which is empty if the key is missing.
#[inline]
pub(super) fn read<'a>(keyspace: &'a mut Keyspace, key: Key) -> Result<ZSet<'a>> {
    keyspace.read(key, Kind::ZSet).map(view)
}

/// Puts a command's result in place of whatever `key` holds, and replies with its size.
/// An empty result deletes the key.
pub(super) fn store(cx: &mut Context, key: Key, result: Record, event: &'static str) {
    cx.reply.count(ZSet::of(&result).len());
    cx.keyspace.entry_any(key).put_or_delete(result, Event::zset(event));
}

/// Removes `ranks` from the set in `entry`, and reports it if there are any.
#[inline]
fn remove_ranks(entry: &mut Entry, ranks: Range<usize>, event: &'static str) {
    let count = ranks.len();
    if count == 0 {
        return;
    }
    if count == view(entry.get()).len() {
        entry.remove_all_elements(Event::zset(event), count);
    } else {
        ZSetMut::of(entry.edit()).remove_range(ranks);
        entry.changed_by(Event::zset(event), count);
    }
}

/// How a reply lists entries.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Listing {
    Members,
    /// Member, score, member, score.
    Flat,
    Pairs,
}

impl Listing {
    fn new(with_scores: bool, reply: &Reply) -> Self {
        match (with_scores, reply.is_resp3()) {
            (false, _) => Self::Members,
            (true, false) => Self::Flat,
            (true, true) => Self::Pairs,
        }
    }

    #[inline]
    fn header(self, reply: &mut Reply, len: usize) {
        reply.array(len * if self == Self::Flat { 2 } else { 1 });
    }

    fn reply(self, reply: &mut Reply, entries: zset::Iter, order: Order) {
        self.header(reply, entries.len());
        entries.visit(order == Order::Descending, |member, score| {
            self.item(reply, member, score);
            if reply.is_overflowed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }

    #[inline]
    fn item(self, reply: &mut Reply, member: &[u8], score: f64) {
        if self == Self::Pairs {
            reply.array(2);
        }
        reply.bulk(member);
        if self != Self::Members {
            reply.double(score);
        }
    }
}

/// Which end of a set a command starts from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Ascending,
    Descending,
}

impl Order {
    /// Those of `ranks` that are left by skipping `offset` from this end and taking `count`.
    #[inline]
    fn page(self, ranks: Range<usize>, offset: usize, count: usize) -> Range<usize> {
        let offset = offset.min(ranks.len());
        let count = count.min(ranks.len() - offset);
        match self {
            Self::Ascending => ranks.start + offset..ranks.start + offset + count,
            Self::Descending => ranks.end - offset - count..ranks.end - offset,
        }
    }
}
