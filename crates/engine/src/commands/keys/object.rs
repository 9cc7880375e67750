//! OBJECT: how a value is stored and used. Asking does not count as a use.

use mooli_collections::set::Set;
use mooli_collections::{Contents, Kind, NEVER, Record, hash, string};
use mooli_resp::{Reply, parse_integer};

use crate::memory::Stamps;
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Refusal, Result};

/// The longest string that Redis calls `embstr`.
const MAX_EMBEDDED_BYTES: usize = 44;

pub const OBJECT: Command =
    Command::container("object", &[ENCODING, FREQ, IDLETIME, REFCOUNT, Command::HELP])
        .summary("Shows how a key's value is stored and used.");

#[derive(Debug, thiserror::Error)]
#[error(
    "ERR An LFU maxmemory policy is {0} not tracked. Please note that when switching between \
     policies at runtime LRU and LFU data will take some time to adjust."
)]
struct Untracked(&'static str);

impl Refusal for Untracked {}

fn describe(
    cx: &mut Context,
    mut args: Args,
    answer: impl FnOnce(&Record, &Stamps, &mut Reply) -> Result<(), Untracked>,
) -> Result<()> {
    let Some(record) = cx.keyspace.inspect(args.key()?) else {
        cx.reply.null();
        return Ok(());
    };
    answer(record, &cx.engine.memory.stamps, cx.reply).map_err(Error::from)
}

const ENCODING: Command = Command::new("encoding", encoding)
    .summary("Names the nearest of Redis' encodings to the way the value is stored.")
    .syntax("key")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(2)])
    .flags(&[Flags::READONLY]);

fn encoding(cx: &mut Context, args: Args) -> Result<()> {
    describe(cx, args, |record, _, reply| {
        reply.bulk(encoding_name(record));
        Ok(())
    })
}

fn encoding_name(record: &Record) -> &'static str {
    let packed = matches!(record.contents(), Contents::Packed(_));
    match record.kind() {
        Kind::String if parse_integer(string::read(record)).is_some() => "int",
        Kind::String if string::read(record).len() <= MAX_EMBEDDED_BYTES => "embstr",
        Kind::String => "raw",
        Kind::Stream => "stream",
        Kind::Set if Set::new(record).is_sorted_integers() => "intset",
        Kind::Hash if packed && hash::Hash::new(record).due() != NEVER => "listpackex",
        _ if packed => "listpack",
        Kind::List => "quicklist",
        Kind::ZSet => "skiplist",
        Kind::Set | Kind::Hash => "hashtable",
    }
}

const FREQ: Command = Command { name: "freq", handler: freq, ..ENCODING }
    .summary("Gives the key's logarithmic use counter, under an LFU policy.");

fn freq(cx: &mut Context, args: Args) -> Result<()> {
    describe(cx, args, |record, stamps, reply| {
        let count = stamps.frequency(record).ok_or(Untracked("not selected, access frequency"))?;
        reply.integer(count.into());
        Ok(())
    })
}

const IDLETIME: Command = Command { name: "idletime", handler: idletime, ..ENCODING }
    .summary("Gives the seconds since the key was last used, unless the policy is LFU.");

fn idletime(cx: &mut Context, args: Args) -> Result<()> {
    describe(cx, args, |record, stamps, reply| {
        let seconds = stamps.idle_seconds(record).ok_or(Untracked("selected, idle time"))?;
        reply.integer(seconds.cast_signed());
        Ok(())
    })
}

const REFCOUNT: Command = Command { name: "refcount", handler: refcount, ..ENCODING }
    .summary("Counts the keys that hold this value, which is one, as keys share nothing.");

fn refcount(cx: &mut Context, args: Args) -> Result<()> {
    describe(cx, args, |_, _, reply| {
        reply.integer(1);
        Ok(())
    })
}
