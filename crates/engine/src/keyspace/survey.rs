//! How many keys each stripe has, learnt without locking the stripes that have not changed.
//!
//! A shared count would make every insertion write to one cache line. Here a stripe is only
//! marked, once between two surveys, and a survey counts the marked stripes again.
//!
//! A mark is set and cleared only under its stripe. So when the roaming thread finds none left, its
//! counts are exact, and any transaction still running can be taken to come after it. That does
//! for a command on its own. One among others locks everything, so that they all see one instant.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::Keyspace;
use crate::locking::STRIPES;

/// The keys of one database.
pub(super) struct Counts {
    db: usize,
    pub total: usize,
    by_stripe: [usize; STRIPES],
    /// The stripes that have any, in order.
    pub occupied: Vec<u8>,
}

impl Counts {
    pub fn occupied_after(&self, stripe: u8) -> Option<u8> {
        self.occupied.get(self.occupied.partition_point(|&other| other <= stripe)).copied()
    }

    /// The stripe of a key chosen with equal chances.
    pub fn random_stripe(&self, rng: &mut fastrand::Rng) -> Option<u8> {
        let mut rank = rng.choice(0..self.total)?;
        self.occupied.iter().copied().find(|&stripe| {
            rank.checked_sub(self.by_stripe[usize::from(stripe)]).map(|rest| rank = rest).is_none()
        })
    }
}

#[repr(align(128))]
struct Marks([AtomicU64; STRIPES / 64]);

pub(crate) struct Survey {
    marks: Marks,
    counts: Mutex<Counts>,
}

impl Default for Survey {
    fn default() -> Self {
        let counts = Counts { db: 0, total: 0, by_stripe: [0; STRIPES], occupied: Vec::new() };
        Self { marks: Marks(Default::default()), counts: counts.into() }
    }
}

impl Survey {
    /// Notes that a held stripe has gained or lost a key.
    #[inline]
    pub fn mark(&self, stripe: u8) {
        let (word, bit) = (&self.marks.0[usize::from(stripe / 64)], 1 << (stripe % 64));
        if word.load(Ordering::Relaxed) & bit == 0 {
            word.fetch_or(bit, Ordering::SeqCst);
        }
    }

    /// Has every stripe counted again. The caller is roaming.
    pub fn mark_all(&self) {
        self.marks.0.iter().for_each(|word| word.store(u64::MAX, Ordering::SeqCst));
    }

    /// Calls `hold` with marked stripes, clearing their marks, until there are none.
    fn clear_marks(&self, mut hold: impl FnMut(u8)) {
        while let Some(index) =
            self.marks.0.iter().position(|word| word.load(Ordering::SeqCst) != 0)
        {
            let bits = self.marks.0[index].load(Ordering::SeqCst);
            (0..64).filter(|bit| bits >> bit & 1 == 1).for_each(|bit| hold(index as u8 * 64 + bit));
            self.marks.0[index].fetch_and(!bits, Ordering::SeqCst);
        }
    }
}

impl<'e> Keyspace<'e> {
    /// The counts of the selected database, which needs the roaming lock.
    pub(super) fn survey(&mut self) -> MutexGuard<'e, Counts> {
        if self.is_compound {
            self.lock_all();
        }
        let survey = &self.engine.survey;
        let mut counts = survey.counts.lock();
        if std::mem::replace(&mut counts.db, self.db) != self.db {
            survey.mark_all();
        }
        let mut is_reshaped = false;
        survey.clear_marks(|stripe| {
            let now = self.held.get_mut(stripe).dbs[self.db].table.len();
            let before = std::mem::replace(&mut counts.by_stripe[usize::from(stripe)], now);
            counts.total = counts.total - before + now;
            is_reshaped |= (before == 0) != (now == 0);
        });
        if is_reshaped {
            let Counts { by_stripe, occupied, .. } = &mut *counts;
            occupied.clear();
            occupied.extend((0..=u8::MAX).filter(|&stripe| by_stripe[usize::from(stripe)] > 0));
        }
        // The counts reflect writes to stripes that are not held.
        self.needs = self.needs.max(self.engine.effects.head());
        counts
    }

    /// Like [`survey`](Self::survey), and ends with every occupied stripe held.
    pub(super) fn hold_occupied(&mut self) -> MutexGuard<'e, Counts> {
        loop {
            let counts = self.survey();
            if counts.occupied.iter().all(|&stripe| self.held.holds(stripe)) {
                return counts;
            }
            counts.occupied.iter().for_each(|&stripe| _ = self.held.get_mut(stripe));
        }
    }
}
