//! Streams and their consumer groups.
//!
//! Group bookkeeping is logged and counted as a change, but as in Redis it does not disturb
//! WATCH or client-side caches. Only adding and removing entries does.

mod add;
mod claim;
mod delete;
mod error;
mod group;
mod id;
mod info;
mod journal;
mod pending;
mod range;
mod read;
mod trim;

use mooli_collections::stream::{self, Group, Stream};
use mooli_resp::Reply;

use self::id::IdText;
use super::shared::zero_is_all;
use crate::{Command, Entry};

pub const COMMANDS: &[Command] = &[
    add::XADD,
    add::XSETID,
    trim::XTRIM,
    delete::XDEL,
    delete::XDELEX,
    delete::XACKDEL,
    range::XLEN,
    range::XRANGE,
    range::XREVRANGE,
    read::XREAD,
    read::XREADGROUP,
    group::XGROUP,
    pending::XACK,
    pending::XPENDING,
    claim::XCLAIM,
    claim::XAUTOCLAIM,
    info::XINFO,
];

/// The value in an entry that is known to hold a stream, if anything.
#[inline]
fn value<'a>(entry: &'a Entry) -> Option<&'a Stream> {
    entry.get().map(stream::read)
}

#[inline]
fn has_group(entry: &Entry, name: &[u8]) -> bool {
    value(entry).is_some_and(|stream| stream.group(name).is_some())
}

/// A group for changing, with its stream's entries. A missing key is not created.
#[inline]
fn edit_group<'a>(
    entry: &'a mut Entry,
    name: &[u8],
) -> Option<(&'a mut Group, &'a stream::Entries)> {
    entry.exists().then(|| stream::write(entry.edit()))?.group_mut(name)
}

#[inline]
fn reply_entry(reply: &mut Reply, entry: stream::Entry) {
    if reply.is_overflowed() {
        return;
    }
    reply.array(2);
    reply.bulk(IdText::new(entry.id));
    reply.array(entry.pair_count() * 2);
    entry.for_each(|name, value| {
        reply.bulk(name);
        reply.bulk(value);
    });
}

/// A COUNT for which zero, or less, means no limit.
fn limit_of(count: i64) -> usize {
    zero_is_all(count.max(0) as usize)
}
