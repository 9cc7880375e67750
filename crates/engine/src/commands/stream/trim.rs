//! XTRIM, and the trimming options that XADD shares with it.

use mooli_collections::Kind;
use mooli_collections::stream::{self, References, StreamId, Threshold, Trim, Trimmed};

use super::error::StreamError;
use super::id::{self, IdText};
use super::journal::{Released, Words, log_ids};
use crate::{Args, Arity, Command, Context, Entry, Error, Event, Flags, Keys, Origin, Result};

pub const REFERENCES: &[(&str, References)] = &[
    ("KEEPREF", References::Keep),
    ("DELREF", References::Delete),
    ("ACKED", References::Respect),
];

#[derive(Default)]
pub struct TrimOptions {
    threshold: Option<Threshold>,
    approximate: bool,
    limit: Option<u64>,
    references: Option<References>,
}

impl TrimOptions {
    /// Reads one option, and says whether there was one.
    pub fn read(&mut self, args: &mut Args) -> Result<bool> {
        if self.references.is_none() {
            self.references = args.choice(REFERENCES);
            if self.references.is_some() {
                return Ok(true);
            }
        }
        if args.len() < 2 {
            return Ok(false);
        }
        if args.eat("LIMIT") {
            self.limit = Some(args.at_least(0, StreamError::Negative("LIMIT"))?);
            return Ok(true);
        }
        let Some(by_length) = args.choice(&[("MAXLEN", true), ("MINID", false)]) else {
            return Ok(false);
        };
        if self.threshold.is_some() {
            return Err(StreamError::TwoThresholds.into());
        }
        self.approximate =
            args.len() >= 2 && args.choice(&[("~", true), ("=", false)]) == Some(true);
        self.threshold = Some(match by_length {
            true => Threshold::MaxLen(args.at_least(0, StreamError::Negative("MAXLEN"))?),
            false => Threshold::MinId(id::parse(args.bytes()?)?),
        });
        Ok(true)
    }

    /// The trimming that was asked for, which may be none unless it is `required`.
    pub fn finish(self, cx: &Context, required: bool) -> Result<Option<Trim>> {
        if self.threshold.is_none() && self.limit.is_some_and(|limit| limit != 0) {
            return Err(StreamError::LimitWithoutThreshold.into());
        }
        if self.threshold.is_none() && required {
            return Err(StreamError::NoThreshold.into());
        }
        let limit = match (self.limit, self.approximate) {
            // Redis replicates an approximate trim as an exact one that still has its LIMIT.
            _ if cx.session.origin == Origin::Replay => u64::MAX,
            (Some(_), false) => return Err(StreamError::LimitWhenExact.into()),
            (None, false) | (Some(0), true) => u64::MAX,
            (Some(limit), true) => limit,
            (None, true) => match cx.keyspace.config().stream_node_max_entries as u64 {
                0 => 10_000,
                entries => entries.min(10_000) * 100,
            },
        };
        let (approximate, references) = (self.approximate, self.references.unwrap_or_default());
        Ok(self.threshold.map(|threshold| Trim { threshold, approximate, limit, references }))
    }
}

/// Trims the stream in `entry`, and logs `command` with options that remove just the same
/// entries however they lie in nodes, followed by `rest`. Returns how many were removed, and
/// logs nothing if that is none.
pub fn apply(entry: &mut Entry, trim: Trim, command: [&[u8]; 2], rest: &[&[&[u8]]]) -> usize {
    let (stream, mut released) = (stream::write(entry.edit()), Released::default());
    let Trimmed { count, past_spared } = stream.trim(trim, |group, id| released.note(group, id));
    // Up to the first entry that is left, this is a plain trim.
    let len = stream.entries.len() + past_spared.len() as u64;
    released.report(entry, command[1]);
    if count > 0 && entry.keyspace().is_logging() {
        let mut digits = itoa::Buffer::new();
        let mut words = Words::from_slice(&command);
        words.extend_from_slice(&[b"MAXLEN".as_slice(), b"=", digits.format(len).as_bytes()]);
        rest.iter().for_each(|part| words.extend_from_slice(part));
        entry.log(&words);
        log_gaps(entry, command[1], &past_spared);
    }
    count as usize
}

/// Only ACKED removes entries from the middle without raising the highest deleted ID. A replica
/// that lacks the option fails that command and is served by the XDEL, which does nothing on others.
fn log_gaps(entry: &mut Entry, key: &[u8], removed: &[StreamId]) {
    let Some(last) = removed.last() else { return };
    match last.successor().map(IdText::new) {
        Some(min_id) => entry.log(&[b"XTRIM", key, b"ACKED", b"MINID", min_id.as_ref()]),
        None => entry.log(&[b"XTRIM", key, b"ACKED", b"MAXLEN", b"0"]),
    }
    log_ids(entry, &[b"XDEL", key], removed.iter().copied(), &[]);
}

pub const XTRIM: Command = Command::new("xtrim", xtrim)
    .summary("Removes a stream's oldest entries.")
    .syntax("key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).delete()])
    .flags(&[Flags::WRITE]);

fn xtrim(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut options) = (args.key()?, TrimOptions::default());
    while options.read(&mut args)? {}
    args.end()?;
    let trim = options.finish(cx, true)?.ok_or(Error::Syntax)?;
    let mut entry = cx.keyspace.entry(key, Kind::Stream)?;
    let count =
        if entry.exists() { apply(&mut entry, trim, [b"XTRIM", key.bytes], &[]) } else { 0 };
    if count > 0 {
        entry.changed_by(Event::stream("xtrim"), count);
    }
    cx.reply.count(count);
    Ok(())
}
