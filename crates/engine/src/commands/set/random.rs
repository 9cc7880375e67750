//! Members chosen by chance. A removal is logged as the SREM or DEL that it turned out to be.

use fastrand::Rng;
use mooli_collections::set::{Set, SetMut};
use mooli_collections::{Blob, Element, Kind};
use mooli_resp::Reply;

use super::reply_members;
use crate::commands::shared::sample::{Count, Population};
use crate::{Args, Arity, Command, Context, Entry, Error, Event, Flags, Key, Keys, Result};

const POPPED: Event = Event::set("spop");
/// The most members in one logged SREM, which bounds the copies kept for it.
const LOGGED_AT_ONCE: usize = 1024;

impl<'a> Population for Set<'a> {
    type Item = Element<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn items(self) -> impl Iterator<Item = Element<'a>> {
        self.iter()
    }

    fn draw(self, rng: &mut Rng) -> Element<'a> {
        self.random(rng).expect("the set has members")
    }

    fn identity(member: Element<'a>) -> impl std::hash::Hash + Eq {
        member
    }
}

pub const SRANDMEMBER: Command = Command::new("srandmember", srandmember)
    .summary("Returns random members of a set, with repeats if the count is negative.")
    .syntax("key [count]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn srandmember(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let count = (args.len() == 1).then(|| Count::parse(&mut args)).transpose()?;
    args.end()?;
    let mut rng = cx.keyspace.rng.fork();
    let set = cx.keyspace.read(key, Kind::Set)?.map(Set::new);
    let Some(count) = count else {
        cx.reply.bulk_or_null(set.map(|set| set.draw(&mut rng).text()));
        return Ok(());
    };
    count.reply(set, false, &mut rng, cx.reply, |reply, member| reply.bulk(member.text()))
}

pub const SPOP: Command = Command::new("spop", spop)
    .summary("Takes random members from a set.")
    .syntax("key [count]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read().delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn spop(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let count = (args.len() == 1).then(|| args.count(0, Error::NotPositive)).transpose()?;
    args.end()?;
    let mut entry = cx.keyspace.entry(key, Kind::Set)?;
    match (entry.get().map(Set::new), count) {
        (None, None) => cx.reply.null(),
        (Some(_), None) => take(&mut entry, key, 1, cx.reply),
        (None, Some(_)) | (_, Some(0)) => cx.reply.set(0),
        (Some(set), Some(count)) if count < set.len() => {
            cx.reply.set(count);
            take(&mut entry, key, count, cx.reply);
        }
        (Some(set), Some(_)) => {
            let len = set.len();
            reply_members(cx.reply, Some(set));
            entry.remove_all_elements(POPPED, len);
            entry.log(&[b"DEL", key.bytes]);
        }
    }
    Ok(())
}

/// Takes `count` members, which the set has, and replies with each.
fn take(entry: &mut Entry, key: Key, count: usize, reply: &mut Reply) {
    let (logging, mut taken) = (entry.keyspace().is_logging(), Vec::new());
    for done in (0..count).step_by(LOGGED_AT_ONCE) {
        let (record, rng) = entry.edit_with_rng();
        SetMut::new(record).pop(LOGGED_AT_ONCE.min(count - done), rng, |member| {
            let text = member.text();
            reply.bulk(text);
            taken.extend(logging.then(|| Blob::from(&*text)));
        });
        if logging {
            let members = taken.iter().map(|member| &member[..]);
            entry.log(&[b"SREM", key.bytes].into_iter().chain(members).collect::<Vec<_>>());
            taken.clear();
        }
    }
    entry.changed_by(POPPED, count);
}
