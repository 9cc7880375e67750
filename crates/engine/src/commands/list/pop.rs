//! Taking elements from an end of a list, or of the first of several lists that has any.

use mooli_collections::Kind;
use mooli_collections::list::{End, ListMut};
use mooli_resp::Reply;

use super::{ENDS, pop_event, reply_with_next};
use crate::commands::shared::pop::{self, Take};
use crate::{Args, Arity, Command, Context, Entry, Error, Flags, Key, Keys, Result};

/// What to take from a list.
#[derive(Clone, Copy)]
struct Pop {
    end: End,
    /// With a count, the elements come in an array.
    count: Option<usize>,
}

impl Pop {
    /// Takes the elements from the list in `entry`, which exists.
    #[inline]
    fn take(self, entry: &mut Entry, reply: &mut Reply) {
        let mut list = ListMut::new(entry.edit());
        let count = self.count.unwrap_or(1).min(list.view().len());
        if self.count.is_some() {
            reply.array(count);
        }
        reply_with_next(reply, list.view().walk(self.end, 0), count);
        if count > 0 {
            list.trim(self.end, count);
            entry.changed_by(pop_event(self.end), count);
        }
    }
}

impl Take for Pop {
    const KIND: Kind = Kind::List;

    type End = End;

    const ENDS: &[(&str, End)] = ENDS;

    fn several(end: End, count: usize) -> Self {
        Self { end, count: Some(count) }
    }

    fn take_from(self, cx: &mut Context, key: Key) -> Result<bool> {
        let mut entry = cx.keyspace.entry(key, Kind::List)?;
        if !entry.exists() {
            return Ok(false);
        }
        cx.reply.array(2);
        cx.reply.bulk(key.bytes);
        self.take(&mut entry, cx.reply);
        let name = if self.end == End::Head { b"LPOP" } else { b"RPOP" };
        match self.count {
            Some(count) => {
                entry.log(&[name, key.bytes, itoa::Buffer::new().format(count).as_bytes()])
            }
            None => entry.log(&[name, key.bytes]),
        }
        Ok(true)
    }
}

pub const LPOP: Command = Command::new("lpop", |cx, args| pop(cx, args, End::Head))
    .summary("Takes elements from the head of a list.")
    .syntax("key [count]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read().delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

pub const RPOP: Command =
    Command { name: "rpop", handler: |cx, args| pop(cx, args, End::Tail), ..LPOP }
        .summary("Takes elements from the tail of a list.");

fn pop(cx: &mut Context, mut args: Args, end: End) -> Result<()> {
    let key = args.key()?;
    let count = match args.len() {
        0 => None,
        1 => Some(args.count(0, Error::NotPositive)?),
        _ => return Err(Error::WrongArity),
    };
    let mut entry = cx.keyspace.entry(key, Kind::List)?;
    match count {
        _ if entry.exists() => Pop { end, count }.take(&mut entry, cx.reply),
        Some(_) => cx.reply.null_array(),
        None => cx.reply.null(),
    }
    Ok(())
}

pub const BLPOP: Command = Command::new("blpop", |cx, args| blocking_pop(cx, args, End::Head))
    .summary("Takes the head of the first list that has one, waiting if none does.")
    .syntax("key [key ...] timeout")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::range(1, -2, 1).read().delete()])
    .flags(&[Flags::WRITE, Flags::BLOCKING]);

pub const BRPOP: Command =
    Command { name: "brpop", handler: |cx, args| blocking_pop(cx, args, End::Tail), ..BLPOP }
        .summary("Takes the tail of the first list that has one, waiting if none does.");

fn blocking_pop(cx: &mut Context, args: Args, end: End) -> Result<()> {
    pop::blocking(Pop { end, count: None }, cx, args)
}

pub const LMPOP: Command = Command::new("lmpop", pop::multiple::<Pop>)
    .summary("Takes elements from the first list that has any.")
    .syntax("numkeys key [key ...] <LEFT | RIGHT> [COUNT count]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::counted(1).read().delete()])
    .flags(&[Flags::WRITE]);

pub const BLMPOP: Command = Command::new("blmpop", pop::blocking_multiple::<Pop>)
    .summary("Takes elements from the first list that has any, waiting if none does.")
    .syntax("timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::counted(2).read().delete()])
    .flags(&[Flags::WRITE, Flags::BLOCKING]);
