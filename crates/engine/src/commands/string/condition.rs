//! Conditions on a string's current value, and the commands that delete by them.

use mooli_collections::{Kind, Record, string};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    DigestEqual,
    DigestUnequal,
}

fn digest_of(record: &Record) -> String {
    format!("{:016x}", xxh3_64(string::read(record)))
}

impl Comparison {
    /// Reads a comparison's keyword, if that comes next and has a word after it.
    pub fn keyword(args: &mut Args) -> Option<Self> {
        let keywords = [
            ("IFEQ", Self::Equal),
            ("IFNE", Self::Unequal),
            ("IFDEQ", Self::DigestEqual),
            ("IFDNE", Self::DigestUnequal),
        ];
        if args.len() < 2 { None } else { args.choice(&keywords) }
    }

    /// A missing key is unequal to everything.
    pub fn holds(self, record: Option<&Record>, operand: &[u8]) -> Result<bool> {
        let equal = match (record, self) {
            (None, _) => false,
            (Some(record), _) if record.kind() != Kind::String => return Err(Error::WrongType),
            (Some(record), Self::Equal | Self::Unequal) => string::read(record) == operand,
            _ if operand.len() != 16 => {
                return Err(Error::other("ERR must be exactly 16 hexadecimal characters"));
            }
            (Some(record), _) => operand.eq_ignore_ascii_case(digest_of(record).as_bytes()),
        };
        Ok(equal == matches!(self, Self::Equal | Self::DigestEqual))
    }
}

pub const DIGEST: Command = Command::new("digest", digest)
    .summary("Returns the XXH3 hash of a key's string.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn digest(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.reply.bulk_or_null(cx.keyspace.read(args.key()?, Kind::String)?.map(digest_of));
    Ok(())
}

pub const DELEX: Command = Command::new("delex", delex)
    .summary("Deletes a key, if its string or that string's digest is as given.")
    .syntax("key [IFEQ value | IFNE value | IFDEQ digest | IFDNE digest]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn delex(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    if !matches!(args.len(), 0 | 2) {
        return Err(Error::WrongArity);
    }
    let mut entry = cx.keyspace.entry_any(key);
    let condition = match entry.get().filter(|_| !args.is_empty()) {
        None => true,
        Some(record) if record.kind() != Kind::String => {
            return Err(Error::other(
                "ERR Key should be of string type if conditions are specified",
            ));
        }
        record => Comparison::keyword(&mut args)
            .ok_or_else(|| Error::other("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"))?
            .holds(record, args.bytes()?)?,
    };
    cx.reply.flag(condition && entry.delete_and_log());
    Ok(())
}

pub const DELIFEQ: Command = Command::new("delifeq", delifeq)
    .summary("Deletes a key if its string is as given.")
    .syntax("key value")
    .arity(Arity::Exactly(3))
    .keys(&[Keys::at(1).read().remove()])
    .flags(&[Flags::WRITE, Flags::FAST]);

fn delifeq(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let mut entry = cx.keyspace.entry_any(key);
    let equal = Comparison::Equal.holds(entry.get(), args.bytes()?)?;
    cx.reply.flag(equal && entry.delete_and_log());
    Ok(())
}
