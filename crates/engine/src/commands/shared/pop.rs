//! Popping from the first of several lists or sorted sets that has something, at once or when
//! one of them does.

use std::time::Duration;

use mooli_collections::Kind;

use super::NotAboveZero;
use crate::{Args, Context, Error, Key, Result, Wait};

/// A pop that can be tried on one key after another.
pub trait Take: Copy + Send + Sync + 'static {
    const KIND: Kind;

    type End: Copy;

    /// The keywords by which LMPOP or ZMPOP names an end.
    const ENDS: &[(&str, Self::End)];

    /// The pop that LMPOP or ZMPOP makes.
    fn several(end: Self::End, count: usize) -> Self;

    /// Pops from `key`, replies and logs, or returns false if the key has nothing to give.
    fn take_from(self, cx: &mut Context, key: Key) -> Result<bool>;
}

/// LMPOP and ZMPOP.
pub fn multiple<T: Take>(cx: &mut Context, args: Args) -> Result<()> {
    let (keys, pop) = parse_multiple::<T>(args)?;
    if !take_first(pop, cx, keys.keys())? {
        cx.reply.null_array();
    }
    Ok(())
}

/// BLMPOP and BZMPOP, whose timeout comes first but is checked last.
pub fn blocking_multiple<T: Take>(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut timeout = args.split(1)?;
    let (keys, pop) = parse_multiple::<T>(args)?;
    take_or_wait(pop, cx, keys, timeout.timeout_seconds(cx.keyspace.now_ms())?)
}

/// BLPOP and its like, whose words are `key [key ...] timeout`.
pub fn blocking(pop: impl Take, cx: &mut Context, mut args: Args) -> Result<()> {
    let keys = args.split(args.len() - 1)?;
    take_or_wait(pop, cx, keys, args.timeout_seconds(cx.keyspace.now_ms())?)
}

/// Reads `numkeys key [key ...] end [COUNT count]`.
fn parse_multiple<T: Take>(mut args: Args) -> Result<(Args, T)> {
    let key_count = args.count(1, NotAboveZero("numkeys"))?;
    let (keys, end) = (args.split(key_count)?, args.choice(T::ENDS).ok_or(Error::Syntax)?);
    let count = if args.eat("COUNT") { args.count(1, NotAboveZero("count"))? } else { 1 };
    args.end()?;
    Ok((keys, T::several(end, count)))
}

fn take_first<'k>(
    pop: impl Take,
    cx: &mut Context,
    keys: impl Iterator<Item = Key<'k>>,
) -> Result<bool> {
    for key in keys {
        if pop.take_from(cx, key)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn take_or_wait<T: Take>(
    pop: T,
    cx: &mut Context,
    keys: Args,
    timeout: Option<Duration>,
) -> Result<()> {
    if take_first(pop, cx, keys.keys())? {
        return Ok(());
    }
    if cx.can_block() {
        let keys: Vec<_> = keys.keys().collect();
        let wait = Wait::new(&keys, T::KIND, timeout);
        cx.block(wait, move |cx, keys| take_first(pop, cx, keys.iter().copied()));
    } else {
        cx.reply.null_array();
    }
    Ok(())
}
