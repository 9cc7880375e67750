//! XGROUP: making and removing groups and their consumers.

use mooli_collections::Kind;
use mooli_collections::stream::{self, History, Progress, StreamId};

use super::error::{StreamError, no_group};
use super::journal::Journal;
use super::{edit_group, id};
use crate::{Args, Arity, Command, Context, Entry, Event, Flags, Key, Keys, Keyspace, Result};

pub const XGROUP: Command = Command::container(
    "xgroup",
    &[CREATE, SETID, DESTROY, CREATECONSUMER, DELCONSUMER, Command::HELP],
)
.summary("Manages a stream's consumer groups.");

fn existing<'a, 'e>(keyspace: &'a mut Keyspace<'e>, key: Key<'a>) -> Result<Entry<'a, 'e>> {
    let entry = keyspace.entry(key, Kind::Stream)?;
    if entry.exists() { Ok(entry) } else { Err(StreamError::GroupNeedsKey.into()) }
}

fn report(entry: &mut Entry, event: &'static str) {
    entry.changed_quietly(1);
    entry.announce(Event::stream(event));
}

#[derive(Default)]
struct Options {
    make_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn parse(mut args: Args, creating: bool) -> Result<Self> {
        let mut options = Self::default();
        while !args.is_empty() {
            if creating && args.eat("MKSTREAM") {
                options.make_stream = true;
            } else if args.len() >= 2 && args.eat("ENTRIESREAD") {
                options.entries_read = match args.integer()? {
                    -1 => None,
                    count => Some(count.try_into().map_err(|_| StreamError::BadEntriesRead)?),
                };
            } else {
                return Err(args.bad_subcommand());
            }
        }
        Ok(options)
    }

    /// The group's place, at `last_id` or else at the end of the stream.
    fn progress(&self, last_id: Option<StreamId>, history: History) -> Progress {
        Progress {
            last_id: last_id.unwrap_or(history.last_id),
            entries_read: self.entries_read.map(|count| count.min(history.entries_added)),
        }
    }
}

const CREATE: Command = Command::new("create", create)
    .summary("Makes a group that will read the entries after an ID.")
    .syntax("key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(2).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn create(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, word) = (args.key()?, args.bytes()?, args.bytes()?);
    let options = Options::parse(args, true)?;
    let mut entry = match options.make_stream {
        true => cx.keyspace.entry(key, Kind::Stream)?,
        false => existing(cx.keyspace, key)?,
    };
    if args.len() > 3 {
        return Err(args.bad_subcommand());
    }
    let last_id = (word != b"$").then(|| id::parse(word)).transpose()?;
    let existed = entry.exists();
    let stream = stream::write(entry.edit());
    let progress = options.progress(last_id, stream.entries.history());
    stream.add_group(name, progress).ok_or(StreamError::GroupExists)?;
    if existed {
        report(&mut entry, "xgroup-create");
    } else {
        entry.changed(Event::stream("xgroup-create"));
    }
    cx.reply.ok();
    Ok(())
}

const SETID: Command = Command::new("setid", setid)
    .summary("Moves a group to another place in its stream.")
    .syntax("key group <id | $> [ENTRIESREAD entries-read]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(2).update()])
    .flags(&[Flags::WRITE]);

fn setid(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, word) = (args.key()?, args.bytes()?, args.bytes()?);
    let options = Options::parse(args, false)?;
    let mut entry = existing(cx.keyspace, key)?;
    let (group, entries) = edit_group(&mut entry, name).ok_or_else(|| no_group(key.bytes, name))?;
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let last_id = (word != b"$").then(|| id::parse_loosely(word, 0)).transpose()?;
    group.progress = options.progress(last_id, entries.history());
    report(&mut entry, "xgroup-setid");
    cx.reply.ok();
    Ok(())
}

const DESTROY: Command = Command::new("destroy", destroy)
    .summary("Removes a group, with its consumers and pending entries.")
    .syntax("key group")
    .arity(Arity::Exactly(4))
    .keys(&[Keys::at(2).delete()])
    .flags(&[Flags::WRITE]);

fn destroy(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut entry = existing(cx.keyspace, args.key()?)?;
    let existed = stream::write(entry.edit()).remove_group(args.bytes()?);
    if existed {
        report(&mut entry, "xgroup-destroy");
        entry.wake_waiters();
    }
    cx.reply.flag(existed);
    Ok(())
}

const CREATECONSUMER: Command = Command::new("createconsumer", create_consumer)
    .summary("Adds a consumer to a group.")
    .syntax("key group consumer")
    .arity(Arity::Exactly(5))
    .keys(&[Keys::at(2).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn create_consumer(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    let now_ms = cx.keyspace.now_ms() as i64;
    let mut entry = existing(cx.keyspace, key)?;
    let (group, _) = edit_group(&mut entry, name).ok_or_else(|| no_group(key.bytes, name))?;
    let is_new = group.find_consumer(consumer).is_none();
    if is_new {
        group.see_consumer(consumer, now_ms);
        Journal { key: key.bytes, group: name }.consumer_created(&mut entry, consumer);
    }
    cx.reply.flag(is_new);
    Ok(())
}

const DELCONSUMER: Command = Command::new("delconsumer", delete_consumer)
    .summary("Removes a consumer from a group, and returns how many entries it had pending.")
    .syntax("key group consumer")
    .arity(Arity::Exactly(5))
    .keys(&[Keys::at(2).delete()])
    .flags(&[Flags::WRITE]);

fn delete_consumer(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    let mut entry = existing(cx.keyspace, key)?;
    let (group, _) = edit_group(&mut entry, name).ok_or_else(|| no_group(key.bytes, name))?;
    let pending = group.remove_consumer(consumer);
    if pending.is_some() {
        report(&mut entry, "xgroup-delconsumer");
    }
    cx.reply.count(pending.unwrap_or(0));
    Ok(())
}
