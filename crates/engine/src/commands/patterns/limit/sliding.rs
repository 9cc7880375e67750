//! The exact sliding window: a string of the milliseconds in which requests were admitted, each
//! with the total cost up to it.
//!
//! Running totals make every question a binary search, whatever the costs. A request changes or
//! appends the last mark, and only that is logged. Marks that have left the window are dropped
//! once they are half of the string.

use mooli_collections::{Kind, Record, string};
use smallvec::SmallVec;

use super::{LimitError, Verdict, cost};
use crate::commands::patterns::positive;
use crate::commands::shared::deadline::expire_at;
use crate::commands::string::{store, write_at};
use crate::{Args, Context, Entry, Event, Key, Result};

const TAG: &[u8] = b"\xffLS1";
const MARK_BYTES: usize = 16;
/// Up to this many marks, one SET of them all is less to log than an edit and a new deadline.
const FEW_MARKS: usize = 6;

/// A time in its high half, and a running total, which may wrap, in its low half.
type Mark = [u8; MARK_BYTES];

fn mark(time: u64, total: u64) -> Mark {
    (u128::from(time) << 64 | u128::from(total)).to_le_bytes()
}

fn time(mark: &Mark) -> u64 {
    (u128::from_le_bytes(*mark) >> 64) as u64
}

fn total(mark: &Mark) -> u64 {
    u128::from_le_bytes(*mark) as u64
}

fn marks(record: Option<&Record>) -> Result<&[Mark], LimitError> {
    let Some(bytes) = record.map(string::read) else { return Ok(&[]) };
    match bytes.strip_prefix(TAG).map(<[u8]>::as_chunks) {
        Some((marks @ [.., last], [])) if time(last) < 1 << 62 => Ok(marks),
        _ => Err(LimitError::Foreign),
    }
}

pub fn limit(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, limit) = (args.key()?, positive(&mut args, "limit")?);
    let (window, cost, now) = (positive(&mut args, "window")?, cost(args)?, cx.keyspace.now_ms());
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let marks = marks(entry.get())?;
    let time_left = |mark: &Mark| time(mark).saturating_add(window).saturating_sub(now);
    let (dead, live) = marks.split_at(marks.partition_point(|mark| time_left(mark) == 0));
    let base = dead.last().map_or(0, total);
    let used_by = |mark: &Mark| total(mark).wrapping_sub(base);
    let used = live.last().map_or(0, used_by);

    let excess = used.saturating_add(cost).saturating_sub(limit);
    if excess > 0 {
        let frees_enough = live.get(live.partition_point(|mark| used_by(mark) < excess));
        let verdict = frees_enough.map(time_left).map_or(Verdict::Never, Verdict::RetryAfterMs);
        verdict.reply(cx.reply, limit.saturating_sub(used), live.last().map_or(0, time_left));
        return Ok(());
    }

    let at = live.last().map_or(now, time).max(now);
    let (deadline, used) = (at + window, used + cost);
    let kept = &live[..live.len() - usize::from(live.last().map(time) == Some(at))];
    if kept.len() < FEW_MARKS || dead.len() >= live.len() {
        let mut bytes = SmallVec::<[u8; 128]>::from_slice(TAG);
        kept.iter().for_each(|old| bytes.extend_from_slice(&mark(time(old), used_by(old))));
        bytes.extend_from_slice(&mark(at, used));
        store(&mut entry, key, &bytes, Some(deadline));
    } else {
        let index = dead.len() + kept.len();
        edit(&mut entry, key, index, mark(at, base.wrapping_add(used)), deadline)?;
    }
    Verdict::Allowed.reply(cx.reply, limit - used, deadline - now);
    Ok(())
}

fn edit(entry: &mut Entry, key: Key, index: usize, mark: Mark, deadline: u64) -> Result<()> {
    let offset = TAG.len() + index * MARK_BYTES;
    write_at(entry, offset, &mark, Event::string("setrange"))?;
    entry.log(&[b"SETRANGE", key.bytes, itoa::Buffer::new().format(offset).as_bytes(), &mark]);
    if entry.get().and_then(Record::deadline) != Some(deadline) {
        expire_at(entry, key.bytes, deadline);
    }
    Ok(())
}
