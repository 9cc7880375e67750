//! A set of slots, which is written down as ranges.

use mooli_engine::routing::{SLOTS, Slot};
use serde::{Deserialize, Serialize};

/// The first and last slot of a run.
pub type Range = (Slot, Slot);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Vec<Range>", try_from = "Vec<Range>")]
pub struct SlotSet(Box<[u64; SLOTS / 64]>);

impl Default for SlotSet {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

impl SlotSet {
    pub fn contains(&self, slot: Slot) -> bool {
        self.0.get(usize::from(slot / 64)).is_some_and(|word| word >> (slot % 64) & 1 == 1)
    }

    /// Adds a slot that exists, and says whether it is new here.
    pub fn insert(&mut self, slot: Slot) -> bool {
        let is_new = !self.contains(slot);
        self.0[usize::from(slot / 64)] |= 1 << (slot % 64);
        is_new
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    fn combined(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(Box::new(std::array::from_fn(|at| combine(self.0[at], other.0[at]))))
    }

    pub fn with(&self, other: &Self) -> Self {
        self.combined(other, |own, other| own | other)
    }

    pub fn without(&self, other: &Self) -> Self {
        self.combined(other, |own, other| own & !other)
    }

    pub fn within(&self, other: &Self) -> Self {
        self.combined(other, |own, other| own & other)
    }

    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        let words = (0..).step_by(64).zip(self.0.iter()).filter(|(_, word)| **word != 0);
        words.flat_map(|(first, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
        })
    }

    pub fn first(&self) -> Option<Slot> {
        self.iter().next()
    }

    pub fn ranges(&self) -> Vec<Range> {
        let mut ranges: Vec<Range> = Vec::new();
        for slot in self.iter() {
            match ranges.last_mut() {
                Some((_, last)) if *last + 1 == slot => *last = slot,
                _ => ranges.push((slot, slot)),
            }
        }
        ranges
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| _ = set.insert(slot));
        set
    }
}

impl From<SlotSet> for Vec<Range> {
    fn from(set: SlotSet) -> Self {
        set.ranges()
    }
}

impl TryFrom<Vec<Range>> for SlotSet {
    type Error = &'static str;

    fn try_from(ranges: Vec<Range>) -> Result<Self, Self::Error> {
        let exists = |&(first, last): &Range| first <= last && usize::from(last) < SLOTS;
        if !ranges.iter().all(exists) || !ranges.is_sorted_by(|one, next| one.1 < next.0) {
            return Err("ranges of slots must ascend from 0 to 16383");
        }
        Ok(ranges.into_iter().flat_map(|(first, last)| first..=last).collect())
    }
}
