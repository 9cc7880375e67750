//! What lists and sorted sets share: positions counted from either end, and popping from the
//! first of several keys that has something.

use std::ops::Range;
use std::time::Duration;

use mooli_collections::Kind;

use crate::{Args, Context, Error, Key, Refusal, Result, Wait};

/// The positions from `start` to `stop` inclusive, of those that exist.
#[inline]
pub fn span(start: i64, stop: i64, len: usize) -> Range<usize> {
    let len = len as i64;
    let resolve = |index: i64| if index < 0 { index + len } else { index };
    let start = resolve(start).clamp(0, len);
    start as usize..resolve(stop).saturating_add(1).clamp(start, len) as usize
}

#[derive(Debug, thiserror::Error)]
#[error("ERR {0} should be greater than 0")]
struct NotAboveZero(&'static str);

impl Refusal for NotAboveZero {}

/// Reads `numkeys key [key ...] end [COUNT count]`, as in LMPOP and ZMPOP.
pub fn parse_multiple<'a, End: Copy>(
    mut args: Args<'a>,
    ends: &[(&str, End)],
) -> Result<(Args<'a>, End, usize)> {
    let key_count = args.count(1, NotAboveZero("numkeys"))?;
    let (keys, end) = (args.split(key_count)?, args.choice(ends).ok_or(Error::Syntax)?);
    let count = if args.eat("COUNT") { args.count(1, NotAboveZero("count"))? } else { 1 };
    args.end()?;
    Ok((keys, end, count))
}

/// A pop that can be tried on one key after another.
pub trait Take: Copy + Send + Sync + 'static {
    const KIND: Kind;

    /// Pops from `key`, replies and logs, or returns false if the key has nothing to give.
    fn take_from(self, cx: &mut Context, key: Key) -> Result<bool>;

    fn take_first<'k>(self, cx: &mut Context, keys: impl Iterator<Item = Key<'k>>) -> Result<bool> {
        for key in keys {
            if self.take_from(cx, key)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_or_wait(self, cx: &mut Context, keys: Args, timeout: Option<Duration>) -> Result<()> {
        if self.take_first(cx, keys.keys())? {
            return Ok(());
        }
        if cx.can_block() {
            let keys: Vec<_> = keys.keys().collect();
            let wait = Wait::new(&keys, Self::KIND, timeout);
            cx.block(wait, move |cx, keys| self.take_first(cx, keys.iter().copied()));
        } else {
            cx.reply.null_array();
        }
        Ok(())
    }
}
