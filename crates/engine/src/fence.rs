//! Fencing tokens: numbers that only ever rise for a key, whatever the clocks do.
//!
//! A token is the Unix time in microseconds, or one more than the last if that is greater. Each
//! stripe counts by itself, so tokens share no lock. Logging every token would add to each
//! acquisition, so a stripe logs a *ceiling* a second ahead, and again only when it passes that.
//! Whoever takes over the data starts above the highest ceiling.
//!
//! The ceiling travels as the message of a PING, which a Redis replica ignores.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Key, Keyspace, Result};

/// The greatest integer that Lua and JavaScript can tell from its neighbours.
pub(crate) const MAX_EXACT: u64 = (1 << 53) - 1;
const HEADROOM: u64 = 1_000_000;
const NOTE: &str = "mooli:fence ";

#[derive(Default)]
pub struct Fence {
    floor: AtomicU64,
    high_water: AtomicU64,
}

impl Fence {
    /// No token given here, or by a server that this one has taken over from, is greater.
    pub fn high_water(&self) -> u64 {
        self.high_water.load(Ordering::Acquire)
    }

    /// Makes all later tokens greater than `floor`. The effect stream says nothing of it.
    pub fn raise_floor(&self, floor: u64) {
        let floor = floor.min(MAX_EXACT);
        self.high_water.fetch_max(floor, Ordering::AcqRel);
        self.floor.fetch_max(floor, Ordering::AcqRel);
    }

    /// Acts on the message of a replayed PING, if it is a ceiling.
    pub(crate) fn replay(&self, message: &[u8]) {
        let digits = str::from_utf8(message).ok().and_then(|text| text.strip_prefix(NOTE));
        if let Some(ceiling) = digits.and_then(|digits| digits.parse().ok()) {
            self.raise_floor(ceiling);
        }
    }
}

/// One stripe's count.
#[derive(Default)]
pub(crate) struct Tokens {
    last: u64,
    /// The effect stream vouches for the tokens up to this one.
    pub ceiling: u64,
}

impl Keyspace<'_> {
    /// Makes all later tokens greater than `floor`, also after a restart or a failover.
    pub fn raise_token_floor(&mut self, floor: u64) {
        self.engine.fence.raise_floor(floor);
        self.log_ceiling(floor);
    }

    fn log_ceiling(&mut self, ceiling: u64) {
        self.log_aside(&[b"PING", format!("{NOTE}{ceiling}").as_bytes()]);
    }

    /// A token greater than any that `key` has had.
    pub(crate) fn next_token(&mut self, key: Key) -> Result<u64> {
        let (fence, now_us) = (&self.engine.fence, self.now_ms().saturating_mul(1000));
        let tokens = &mut self.held.get_mut(key.stripe()).tokens;
        let token = now_us.max(tokens.last.max(fence.floor.load(Ordering::Acquire)) + 1);
        if token > MAX_EXACT {
            return Err(Error::other("ERR fencing tokens have reached 2^53"));
        }
        tokens.last = token;
        if token > tokens.ceiling {
            let ceiling = MAX_EXACT.min(token + HEADROOM);
            tokens.ceiling = ceiling;
            fence.high_water.fetch_max(ceiling, Ordering::AcqRel);
            self.log_ceiling(ceiling);
        }
        Ok(token)
    }
}
