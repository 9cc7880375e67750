//! The ways in which a client writes a deadline, and says when it may replace another.

use mooli_resp::parse_integer;

use crate::{Args, Entry, Error, Event, Keyspace, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl Unit {
    pub const KEYWORDS: &[(&str, Self)] = &[
        ("EX", Self::Seconds),
        ("PX", Self::Millis),
        ("EXAT", Self::UnixSeconds),
        ("PXAT", Self::UnixMillis),
    ];

    /// Reads EX, PX, EXAT or PXAT, if that comes next and has a word after it.
    #[inline]
    pub fn keyword(args: &mut Args) -> Option<Self> {
        if args.len() < 2 { None } else { args.choice(Self::KEYWORDS) }
    }

    /// The milliseconds in one of this unit, and the time from which it counts.
    #[inline]
    pub fn scale_and_base(self, keyspace: &Keyspace) -> (i64, u64) {
        match self {
            Self::Seconds => (1000, keyspace.now_ms()),
            Self::Millis => (1, keyspace.now_ms()),
            Self::UnixSeconds => (1000, 0),
            Self::UnixMillis => (1, 0),
        }
    }

    /// The Unix time in milliseconds that `amount` stands for, which may be negative.
    #[inline]
    pub fn resolve(self, amount: i64, keyspace: &Keyspace) -> Result<i64> {
        let (scale, base) = self.scale_and_base(keyspace);
        match amount.checked_mul(scale).and_then(|ms| ms.checked_add_unsigned(base)) {
            Some(deadline) => Ok(deadline),
            None => Err(Error::BadExpireTime),
        }
    }

    /// The deadline for an amount that must be positive, as in SET.
    #[inline]
    pub fn positive(self, word: &[u8], keyspace: &Keyspace) -> Result<u64> {
        match parse_integer(word) {
            Some(amount @ 1..) => Ok(self.resolve(amount, keyspace)? as u64),
            Some(_) => Err(Error::BadExpireTime),
            None => Err(Error::NotInteger),
        }
    }

    /// `deadline` in this unit, to the nearest, as TTL shows it.
    pub fn express(self, deadline: u64, keyspace: &Keyspace) -> i64 {
        let (scale, base) = self.scale_and_base(keyspace);
        ((deadline.saturating_sub(base) + scale as u64 / 2) / scale as u64) as i64
    }
}

bitflags::bitflags! {
    /// When EXPIRE or HEXPIRE may replace a deadline. Having none counts as the latest of all.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Conditions: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
    }
}

impl Conditions {
    /// Adds the condition that comes next, and says whether one did.
    #[inline]
    pub fn read(&mut self, args: &mut Args) -> bool {
        let keywords = [("NX", Self::NX), ("XX", Self::XX), ("GT", Self::GT), ("LT", Self::LT)];
        args.choice(&keywords).map(|next| self.insert(next)).is_some()
    }

    #[inline]
    pub fn allow(self, old: Option<u64>, new: u64) -> bool {
        let met = match old {
            None => Self::NX | Self::LT,
            Some(old) if new > old => Self::XX | Self::GT,
            Some(old) if new < old => Self::XX | Self::LT,
            Some(_) => Self::XX,
        };
        met.contains(self)
    }
}

/// What a write does to its key's deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime<'a> {
    Keep,
    Persist,
    /// The amount is checked only after all the options have been read.
    Until(Unit, &'a [u8]),
}

impl<'a> Lifetime<'a> {
    /// Reads a deadline, or `keyword` for `other`, into `slot`, and says whether one came next.
    /// As in Redis an option may be repeated, but not mixed with its rivals.
    #[inline]
    pub fn read(
        slot: &mut Option<Self>,
        args: &mut Args<'a>,
        keyword: &str,
        other: Self,
    ) -> Result<bool> {
        let lifetime = match Unit::keyword(args) {
            Some(unit) => Self::Until(unit, args.bytes()?),
            None if args.eat(keyword) => other,
            None => return Ok(false),
        };
        match (slot.replace(lifetime), lifetime) {
            (None, _) => Ok(true),
            (Some(Self::Until(before, _)), Self::Until(unit, _)) if before == unit => Ok(true),
            (Some(before), _) if before == lifetime => Ok(true),
            _ => Err(Error::Syntax),
        }
    }

    /// The new deadline, if this gives one.
    #[inline]
    pub fn deadline(self, keyspace: &Keyspace) -> Result<Option<u64>> {
        match self {
            Self::Until(unit, word) => unit.positive(word, keyspace).map(Some),
            Self::Keep | Self::Persist => Ok(None),
        }
    }
}

/// Gives an existing key a deadline, or deletes it if that has passed, and logs which.
pub fn expire_at(entry: &mut Entry, key: &[u8], deadline: u64) {
    if entry.keyspace().is_past(deadline) {
        entry.delete_and_log();
    } else {
        entry.set_deadline(Some(deadline));
        entry.changed(Event::EXPIRE);
        entry.log(&[b"PEXPIREAT", key, itoa::Buffer::new().format(deadline).as_bytes()]);
    }
}

/// Takes away a key's deadline, and says whether it had one.
pub fn persist(entry: &mut Entry, key: &[u8]) -> bool {
    let had_one = entry.get().is_some_and(|record| record.deadline().is_some());
    if had_one {
        entry.set_deadline(None);
        entry.changed(Event::PERSIST);
        entry.log(&[b"PERSIST", key]);
    }
    had_one
}
