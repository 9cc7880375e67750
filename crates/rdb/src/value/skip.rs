//! Finds where a value ends without decoding it.
//!
//! This is the only part of loading that one thread must do alone, so it
//! reads lengths and nothing else.

use crate::cursor::Cursor;
use crate::dialect::{Deadlines, Encoding, Scores, Sequence};
use crate::error::Result;

const STREAM_ID_BYTES: u64 = 16;
const TIME_BYTES: u64 = 8;

#[inline]
pub(crate) fn skip(encoding: Encoding, input: &mut Cursor) -> Result<()> {
    match encoding {
        Encoding::String | Encoding::SortedSet(Scores::Packed(_)) => input.skip_string(),
        Encoding::List(sequence) | Encoding::Set(sequence) => elements(sequence, 1, input),
        Encoding::Hash(sequence) => elements(sequence, 2, input),
        Encoding::SortedSet(scores) => input.repeat(|input| {
            input.skip_string()?;
            let len = match scores {
                // The three highest lengths stand for NaN and the infinities.
                Scores::Decimal => Some(input.byte()?).filter(|&len| len < 253).unwrap_or(0),
                _ => 8,
            };
            input.take(len.into()).map(drop)
        }),
        Encoding::ExpiringHash(deadlines) => expiring_hash(deadlines, input),
        Encoding::Stream { revision } => stream(revision, input),
    }
}

fn strings(count: usize, input: &mut Cursor) -> Result<()> {
    (0..count).try_for_each(|_| input.skip_string())
}

fn elements(sequence: Sequence, strings_each: usize, input: &mut Cursor) -> Result<()> {
    match sequence {
        Sequence::Packed(_) => input.skip_string(),
        Sequence::Plain | Sequence::Ziplists => input.repeat(|input| strings(strings_each, input)),
        Sequence::Quicklist => input.repeat(|input| {
            input.length()?;
            input.skip_string()
        }),
    }
}

fn expiring_hash(deadlines: Deadlines, input: &mut Cursor) -> Result<()> {
    match deadlines {
        Deadlines::BeforeField { earliest } => {
            input.take(if earliest { TIME_BYTES } else { 0 })?;
            input.repeat(|input| {
                input.length()?;
                strings(2, input)
            })
        }
        Deadlines::InListpack { earliest } => {
            input.take(if earliest { TIME_BYTES } else { 0 })?;
            input.skip_string()
        }
        Deadlines::AfterValue => input.repeat(|input| {
            strings(2, input)?;
            input.take(TIME_BYTES).map(drop)
        }),
    }
}

fn stream(revision: u8, input: &mut Cursor) -> Result<()> {
    let ids = |input: &mut Cursor| input.repeat(|input| input.take(STREAM_ID_BYTES).map(drop));
    input.repeat(|input| strings(2, input))?;
    input.skip_lengths(if revision >= 2 { 8 } else { 3 })?;
    input.repeat(|group| {
        group.skip_string()?;
        group.skip_lengths(if revision >= 2 { 3 } else { 2 })?;
        group.repeat(|pending| {
            pending.take(STREAM_ID_BYTES + TIME_BYTES)?;
            pending.skip_lengths(1)
        })?;
        group.repeat(|consumer| {
            consumer.skip_string()?;
            consumer.take(if revision >= 3 { 2 * TIME_BYTES } else { TIME_BYTES })?;
            ids(consumer)
        })?;
        if revision >= 5 { ids(group) } else { Ok(()) }
    })?;
    if revision >= 4 { idempotency_state(input) } else { Ok(()) }
}

/// What XADD IDMP remembers of its producers, which mooli does not keep.
pub(super) fn idempotency_state(input: &mut Cursor) -> Result<()> {
    input.skip_lengths(2)?;
    input.repeat(|producer| {
        producer.skip_string()?;
        producer.repeat(|message| {
            message.skip_string()?;
            message.skip_lengths(2)
        })
    })?;
    input.skip_lengths(2)
}
