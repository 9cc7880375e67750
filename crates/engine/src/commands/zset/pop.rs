//! Commands that take members from either end of a sorted set, at once or when there are some.

use mooli_collections::Kind;

use super::Order::{self, Ascending, Descending};
use super::{Listing, remove_ranks, view};
use crate::commands::shared::pop::{self, Take};
use crate::{Args, Arity, Command, Context, Error, Flags, Key, Keys, Result};

pub const ZPOPMIN: Command = Command::new("zpopmin", |cx, args| zpop(cx, args, Ascending))
    .summary("Takes the members with the lowest scores.")
    .syntax("key [count]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read().delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

pub const ZPOPMAX: Command =
    Command { name: "zpopmax", handler: |cx, args| zpop(cx, args, Descending), ..ZPOPMIN }
        .summary("Takes the members with the highest scores.");

fn zpop(cx: &mut Context, mut args: Args, order: Order) -> Result<()> {
    let key = args.key()?;
    let (count, listing) = match args.len() {
        0 => (1, Listing::Flat),
        1 => (args.count(0, Error::NotPositive)?, Listing::new(true, cx.reply)),
        _ => return Err(Error::Syntax),
    };
    if !(Pop { order, count, shape: Shape::Entries(listing) }).take_from(cx, key)? {
        cx.reply.array(0);
    }
    Ok(())
}

pub const BZPOPMIN: Command =
    Command { name: "bzpopmin", handler: |cx, args| bzpop(cx, args, Ascending), ..ZPOPMIN }
        .summary("Takes the lowest member of the first set that has one, waiting if none does.")
        .syntax("key [key ...] timeout")
        .arity(Arity::AtLeast(3))
        .keys(&[Keys::range(1, -2, 1).read().delete()])
        .flags(&[Flags::BLOCKING]);

pub const BZPOPMAX: Command =
    Command { name: "bzpopmax", handler: |cx, args| bzpop(cx, args, Descending), ..BZPOPMIN }
        .summary("Takes the highest member of the first set that has one, waiting if none does.");

fn bzpop(cx: &mut Context, args: Args, order: Order) -> Result<()> {
    pop::blocking(Pop { order, count: 1, shape: Shape::KeyAndEntry }, cx, args)
}

pub const ZMPOP: Command = Command::new("zmpop", pop::multiple::<Pop>)
    .summary("Takes members from one end of the first set that has some.")
    .syntax("numkeys key [key ...] <MIN | MAX> [COUNT count]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::counted(1).read().delete()])
    .flags(&[Flags::WRITE]);

pub const BZMPOP: Command = Command::new("bzmpop", pop::blocking_multiple::<Pop>)
    .summary("Takes members from one end of the first set that has some, waiting if none does.")
    .syntax("timeout numkeys key [key ...] <MIN | MAX> [COUNT count]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::counted(2).read().delete()])
    .flags(&[Flags::WRITE, Flags::BLOCKING]);

#[derive(Clone, Copy)]
struct Pop {
    order: Order,
    count: usize,
    shape: Shape,
}

/// What the reply to a successful pop holds.
#[derive(Clone, Copy)]
enum Shape {
    Entries(Listing),
    KeyAndEntry,
    KeyAndPairs,
}

impl Take for Pop {
    const KIND: Kind = Kind::ZSet;

    type End = Order;

    const ENDS: &[(&str, Order)] = &[("MIN", Ascending), ("MAX", Descending)];

    fn several(order: Order, count: usize) -> Self {
        Self { order, count, shape: Shape::KeyAndPairs }
    }

    fn take_from(self, cx: &mut Context, key: Key) -> Result<bool> {
        let mut entry = cx.keyspace.entry(key, Kind::ZSet)?;
        let set = view(entry.get());
        let ranks = self.order.page(0..set.len(), 0, self.count);
        if ranks.is_empty() {
            return Ok(false);
        }
        let entries = set.range(ranks.clone());
        match self.shape {
            Shape::Entries(listing) => listing.reply(cx.reply, entries, self.order),
            Shape::KeyAndEntry => {
                cx.reply.array(3);
                cx.reply.bulk(key.bytes);
                entries.for_each(|entry| Listing::Flat.item(cx.reply, &entry.member, entry.score));
            }
            Shape::KeyAndPairs => {
                cx.reply.array(2);
                cx.reply.bulk(key.bytes);
                Listing::Pairs.reply(cx.reply, entries, self.order);
            }
        }
        let (name, event): (&[u8], _) = match self.order {
            Ascending => (b"ZPOPMIN", "zpopmin"),
            Descending => (b"ZPOPMAX", "zpopmax"),
        };
        match self.shape {
            Shape::Entries(_) => {}
            Shape::KeyAndEntry => entry.log(&[name, key.bytes]),
            Shape::KeyAndPairs => {
                entry.log(&[name, key.bytes, itoa::Buffer::new().format(ranks.len()).as_bytes()]);
            }
        }
        remove_ranks(&mut entry, ranks, event);
        Ok(true)
    }
}
