//! Moving an element from one list to another in one step.

use mooli_collections::list::{End, Item, List, ListMut};
use mooli_collections::{Blob, Kind};

use super::{pop_event, push_event, reply_with};
use crate::{Args, Arity, Command, Context, Flags, Key, Keys, Result, Wait};

#[derive(Clone, Copy)]
struct Route {
    from: End,
    to: End,
}

impl Route {
    const TAIL_TO_HEAD: Self = Self { from: End::Tail, to: End::Head };

    fn parse(args: &mut Args) -> Result<Self> {
        Ok(Self { from: super::end(args)?, to: super::end(args)? })
    }

    /// Moves an element and replies with it, if the source exists, and says whether it did.
    fn transfer(self, cx: &mut Context, source: Key, destination: Key) -> Result<bool> {
        let entry = cx.keyspace.entry(source, Kind::List)?;
        let (text, long);
        let item = match entry.get().and_then(|list| List::new(list).walk(self.from, 0).next_item())
        {
            None => return Ok(false),
            Some(Item::Packed(element)) => {
                text = Blob::from(&*element.text());
                text[..].into()
            }
            Some(Item::Long(shared)) => {
                long = shared.clone();
                Item::Long(&long)
            }
        };
        drop(entry);

        // Pushing first keeps a list that is moved onto itself from ever being empty.
        let mut entry = cx.keyspace.entry(destination, Kind::List)?;
        ListMut::new(entry.edit()).push(self.to, item);
        entry.changed_by(push_event(self.to), 0);
        drop(entry);

        let mut entry = cx.keyspace.entry(source, Kind::List)?;
        ListMut::new(entry.edit()).trim(self.from, 1);
        entry.changed(pop_event(self.from));
        let name = |end| if end == End::Head { &b"LEFT"[..] } else { b"RIGHT" };
        entry.log(&[b"LMOVE", source.bytes, destination.bytes, name(self.from), name(self.to)]);
        reply_with(cx.reply, item);
        Ok(true)
    }
}

pub const LMOVE: Command = Command::new("lmove", |cx, args| transfer(cx, args, None))
    .summary("Moves an element from an end of one list to an end of another.")
    .syntax("source destination <LEFT | RIGHT> <LEFT | RIGHT>")
    .arity(Arity::Exactly(5))
    .keys(&[Keys::at(1).read().delete(), Keys::at(2).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

pub const BLMOVE: Command = Command { name: "blmove", ..LMOVE }
    .summary("Moves an element from one list to another, waiting for one if need be.")
    .syntax("source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout")
    .arity(Arity::Exactly(6))
    .flags(&[Flags::BLOCKING]);

pub const RPOPLPUSH: Command = Command {
    name: "rpoplpush",
    handler: |cx, args| transfer(cx, args, Some(Route::TAIL_TO_HEAD)),
    ..LMOVE
}
.summary("Moves the tail of one list to the head of another.")
.syntax("source destination")
.arity(Arity::Exactly(3))
.replaced_by("LMOVE");

pub const BRPOPLPUSH: Command = Command { name: "brpoplpush", ..RPOPLPUSH }
    .summary("Moves the tail of one list to the head of another, waiting for one if need be.")
    .syntax("source destination timeout")
    .arity(Arity::Exactly(4))
    .flags(&[Flags::BLOCKING])
    .replaced_by("BLMOVE");

/// The blocking forms are those with a word left over, which is their timeout.
fn transfer(cx: &mut Context, mut args: Args, route: Option<Route>) -> Result<()> {
    let (source, destination) = (args.key()?, args.key()?);
    let route = route.map_or_else(|| Route::parse(&mut args), Ok)?;
    let blocks = !args.is_empty();
    let timeout = if blocks { args.timeout_seconds(cx.keyspace.now_ms())? } else { None };
    if route.transfer(cx, source, destination)? {
        return Ok(());
    }
    if blocks && cx.can_block() {
        let (sources, name) = ([source], Blob::from(destination.bytes));
        let wait =
            Wait { destination: Some(destination), ..Wait::new(&sources, Kind::List, timeout) };
        cx.block(wait, move |cx, sources| match sources {
            [source] => route.transfer(cx, *source, cx.keyspace.key(&name)),
            _ => Ok(false),
        });
    } else {
        cx.reply.null();
    }
    Ok(())
}
