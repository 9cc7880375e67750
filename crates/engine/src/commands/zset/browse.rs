//! Commands that show members in no particular order.

use std::hash::Hash;

use fastrand::Rng;
use mooli_collections::zset::{Entry, ZSet};
use mooli_resp::float::DoubleBuffer;

use super::{Listing, read};
use crate::commands::shared::sample::{Count, Population};
use crate::commands::shared::scan::{self, Scanned};
use crate::{Args, Arity, Command, Context, Flags, Keys, Result};

pub const ZRANDMEMBER: Command = Command::new("zrandmember", zrandmember)
    .summary("Picks members at random, with repeats if the count is negative.")
    .syntax("key [count [WITHSCORES]]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn zrandmember(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut rng) = (args.key()?, cx.keyspace.rng.fork());
    if args.is_empty() {
        let set = read(cx.keyspace, key)?;
        cx.reply.bulk_or_null((!set.is_empty()).then(|| set.draw(&mut rng).member));
        return Ok(());
    }
    let count = Count::parse(&mut args)?;
    let with_scores = count.in_pairs(args, "WITHSCORES")?;
    let listing = if with_scores { Listing::Flat } else { Listing::Members };
    let set = read(cx.keyspace, key)?;
    count.reply(Some(set), with_scores, &mut rng, cx.reply, |reply, entry| {
        listing.item(reply, &entry.member, entry.score)
    })
}

impl<'a> Population for ZSet<'a> {
    type Item = Entry<'a>;

    fn size(self) -> usize {
        self.len()
    }

    /// Asked for all of a set, Redis starts from the highest score.
    fn items(self) -> impl Iterator<Item = Entry<'a>> {
        self.iter().rev()
    }

    fn draw(self, rng: &mut Rng) -> Entry<'a> {
        self.get(rng.usize(..self.len())).expect("the rank is in the set")
    }

    fn identity(entry: Entry<'a>) -> impl Hash + Eq {
        entry.member
    }
}

pub const ZSCAN: Command = Command { name: "zscan", handler: zscan, ..ZRANDMEMBER }
    .summary("Goes through a sorted set a few members at a time.")
    .syntax("key cursor [MATCH pattern] [COUNT count]")
    .arity(Arity::AtLeast(3));

fn zscan(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, cursor) = (args.key()?, scan::cursor(&mut args)?);
    let set = Some(read(cx.keyspace, key)?).filter(|set| !set.is_empty());
    scan::collection(cx.reply, set, args, Scanned::Members, |set, scan| {
        set.scan(cursor, scan.count, |member, score| {
            scan.offer(member, Some(DoubleBuffer::new().format(score)));
        })
    })
}
