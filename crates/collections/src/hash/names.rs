//! Field names shared between small hashes.
//!
//! Hashes that stand for objects repeat the same few names, which are half of their bytes.
//! A short name that keeps being added to hashes gets a code here, for the life of the process,
//! and hashes store the code from then on. Counting references would let codes be reused, but
//! would make every thread write to the same few cache lines.
//!
//! Guarantees:
//! - Reading takes no lock and writes nothing.
//! - Memory and work are bounded whatever names clients choose. A name that finds no room is
//!   stored in full, as is any name added before it had a code.
//! - A name has at most one code, and a code never changes its name.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU32};
use std::sync::{Mutex, OnceLock};

use crate::short;
use crate::table::same_bytes;

const CAPACITY: usize = crate::packed::SHORT_COUNT;
const LONGEST: usize = 31;
const SLOTS: usize = 4 * CAPACITY;
const PROBES: usize = 4;

/// A candidate gains [`REWARD`] when seen and loses one when a rival for its place is seen.
const CANDIDATES: usize = 1024;
const REWARD: u32 = 3;
const ADMISSION_SCORE: u32 = 32 * REWARD;

pub(super) static NAMES: Names = Names::new();

pub(super) type Code = u16;

struct Name {
    len: u8,
    bytes: [u8; LONGEST],
}

pub(super) struct Names {
    names: [OnceLock<Name>; CAPACITY],
    /// An open-addressed index of codes plus one.
    slots: [AtomicU16; SLOTS],
    /// A fingerprint above a score byte. Racing updates may be lost, which only delays a name.
    candidates: [AtomicU32; CANDIDATES],
    len: Mutex<Code>,
}

impl Names {
    const fn new() -> Self {
        Self {
            names: [const { OnceLock::new() }; CAPACITY],
            slots: [const { AtomicU16::new(0) }; SLOTS],
            candidates: [const { AtomicU32::new(0) }; CANDIDATES],
            len: Mutex::new(0),
        }
    }

    #[inline]
    pub(super) fn name(&self, code: Code) -> &[u8] {
        let name = self.names[usize::from(code)].get().expect("codes follow their names");
        &name.bytes[..usize::from(name.len)]
    }

    /// `digest` is the name's [`digest`].
    #[inline(always)]
    pub(super) fn code(&self, name: &[u8], digest: u64) -> Option<Code> {
        for slot in self.probe(digest) {
            let code = slot.load(Acquire).checked_sub(1)?;
            if same_bytes(self.name(code), name) {
                return Some(code);
            }
        }
        None
    }

    /// Notes that `name`, which has no code, is being added to a hash. Returns its code if it
    /// has now been seen often enough to get one.
    pub(super) fn observe(&self, name: &[u8], digest: u64) -> Option<Code> {
        let candidate = &self.candidates[digest as usize % CANDIDATES];
        let fingerprint = (digest >> 32) as u32 & !0xFF;
        let held = candidate.load(Relaxed);
        let (holder, score) = (held & !0xFF, held & 0xFF);
        if holder != fingerprint {
            candidate.store(if score > 0 { held - 1 } else { fingerprint | 1 }, Relaxed);
            None
        } else if score < ADMISSION_SCORE {
            candidate.store(held + REWARD, Relaxed);
            None
        } else {
            candidate.store(0, Relaxed);
            self.admit(name, digest)
        }
    }

    #[cold]
    fn admit(&self, name: &[u8], digest: u64) -> Option<Code> {
        let mut len = self.len.try_lock().ok()?;
        if let Some(code) = self.code(name, digest) {
            return Some(code);
        }
        let slot = self.probe(digest).find(|slot| slot.load(Relaxed) == 0)?;
        let code = *len;
        self.names.get(usize::from(code))?.get_or_init(|| {
            let mut bytes = [0; LONGEST];
            bytes[..name.len()].copy_from_slice(name);
            Name { len: name.len() as u8, bytes }
        });
        *len += 1;
        slot.store(code + 1, Release);
        Some(code)
    }

    #[inline]
    fn probe(&self, digest: u64) -> impl Iterator<Item = &AtomicU16> {
        (0..PROBES).map(move |step| &self.slots[((digest >> 16) as u16 as usize + step) % SLOTS])
    }
}

/// Hashes a name of a length worth sharing. No secret is needed: a collision costs only a code.
#[inline(always)]
pub(super) fn digest(name: &[u8]) -> Option<u64> {
    (1..=LONGEST).contains(&name.len()).then(|| short::digest(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(names: &Names, name: &str) -> Option<Code> {
        let (name, digest) = (name.as_bytes(), digest(name.as_bytes())?);
        names.code(name, digest).or_else(|| names.observe(name, digest))
    }

    #[test]
    fn only_recurring_names_get_codes() {
        static NAMES: Names = Names::new();
        for id in 0..20_000 {
            assert_eq!(add(&NAMES, &format!("user:{id}")), None);
            add(&NAMES, "email");
            assert_eq!(add(&NAMES, &"x".repeat(LONGEST + 1)), None);
        }
        assert_eq!(add(&NAMES, "email"), Some(0));
        assert_eq!(NAMES.name(0), b"email");
    }

    #[test]
    fn racing_threads_fill_the_dictionary_with_distinct_names() {
        static NAMES: Names = Names::new();
        let fill = || {
            for id in 0..CAPACITY * 3 / 2 {
                let name = format!("field{id}");
                if let Some(code) = (0..80).find_map(|_| add(&NAMES, &name)) {
                    assert_eq!(NAMES.name(code), name.as_bytes());
                }
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(fill);
            scope.spawn(fill);
        });
        for code in 0..CAPACITY as Code {
            let name = NAMES.name(code);
            assert_eq!(NAMES.code(name, digest(name).unwrap()), Some(code));
        }
    }
}
