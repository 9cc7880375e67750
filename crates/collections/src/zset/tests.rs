//! Sorted sets against a sorted vector.

use std::collections::HashSet;
use std::ops::{ControlFlow, RangeBounds};

use fastrand::Rng;

use super::*;
use crate::{SIFTED_AT_ONCE, Stage};

struct Pair {
    record: Record,
    model: Vec<(f64, Vec<u8>)>,
}

impl Pair {
    fn new() -> Self {
        Self { record: Record::empty(Kind::ZSet, b"key"), model: Vec::new() }
    }

    fn remove_from_model(&mut self, member: &[u8]) -> Option<f64> {
        let score = ZSet::of(&self.record).score(member)?;
        let rank = self.model.partition_point(|(s, m)| (*s, &**m) < (score, member));
        assert_eq!(self.model.remove(rank), (score, member.to_vec()));
        Some(score)
    }

    fn insert(&mut self, member: Vec<u8>, score: f64) {
        let old = self.remove_from_model(&member);
        assert_eq!(ZSetMut::of(&mut self.record).insert(&member, score), old);
        let entry = (score, member);
        self.model.insert(self.model.partition_point(|other| *other < entry), entry);
    }

    fn remove(&mut self, member: &[u8]) {
        let present = self.remove_from_model(member).is_some();
        assert_eq!(ZSetMut::of(&mut self.record).remove(member), present);
    }

    fn remove_range(&mut self, ranks: Range<usize>) {
        ZSetMut::of(&mut self.record).remove_range(ranks.clone());
        self.model.drain(ranks);
    }

    fn check(&self, rng: &mut Rng) {
        let set = ZSet::of(&self.record);
        let entries = self
            .model
            .iter()
            .map(|(score, member)| Entry { member: member[..].into(), score: *score });
        assert_eq!(self.record.is_drained(), self.model.is_empty());
        assert!(set.iter().eq(entries.clone()));
        assert!(set.iter().rev().eq(entries.clone().rev()));
        let mut unseen = entries.clone();
        set.iter().visit(true, |member, score| {
            assert_eq!(Some(Entry { member: member.into(), score }), unseen.next_back());
            ControlFlow::Continue(())
        });
        assert_eq!(unseen.len(), 0);
        for (rank, entry) in entries.clone().enumerate() {
            assert_eq!(set.rank(&entry.member), Some((rank, entry.score)));
        }
        for present in self.model.chunks(SIFTED_AT_ONCE / 2) {
            let others: Vec<_> =
                present.iter().map(|(_, member)| [member, &b"0"[..]].concat()).collect();
            let members =
                present.iter().zip(&others).flat_map(|((_, member), other)| [member, other]);
            let sought = members.map(|member| Entry { member: member[..].into(), score: 0.0 });
            let mut kept = sought.clone().collect();
            set.sift(&mut kept, |entry, score| score.map(|score| entry.score = score).is_some());

            assert!(
                kept.into_iter().eq(sought
                    .filter_map(|entry| Some(Entry { score: set.score(&entry.member)?, ..entry })))
            );
        }
        let Some(last) = self.model.len().checked_sub(1) else { return };
        for _ in 0..3 {
            let [low, high] = [(); 2].map(|()| &self.model[rng.usize(..=last)]);
            let scores = (bound(rng, low.0), bound(rng, high.0));
            let expected = entries.clone().filter(|entry| scores.contains(&entry.score));
            assert!(set.range(set.ranks_by_score(scores.0, scores.1)).eq(expected));
            if self.model[0].0 == self.model[last].0 {
                let members = (bound(rng, &*low.1), bound(rng, &*high.1));
                let expected = entries.clone().filter(|entry| members.contains(&&*entry.member));
                assert!(set.range(set.ranks_by_member(members.0, members.1)).eq(expected));
            }
        }
    }
}

fn bound<T>(rng: &mut Rng, value: T) -> Bound<T> {
    match rng.u8(..5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(value),
        _ => Bound::Excluded(value),
    }
}

fn any_score(rng: &mut Rng) -> f64 {
    match rng.u8(..8) {
        0 => [f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 128.0, -129.0][rng.usize(..6)],
        1 | 2 => rng.f64() - 0.5,
        _ => (rng.i64(..) >> rng.u8(..64)) as f64,
    }
}

/// Members that are a number after so much padding, and the empty one.
fn padded(padding: fn(usize) -> usize) -> impl Fn(usize) -> Vec<u8> {
    move |number| match number {
        0 => Vec::new(),
        _ => [vec![b'm'; padding(number)], number.to_string().into_bytes()].concat(),
    }
}

/// Members in every stored form, and some that nearly are.
fn identifier(number: usize) -> Vec<u8> {
    let mut rng = Rng::with_seed(number as u64);
    let hex = |rng: &mut Rng, len| (0..len).map(|_| rng.digit(16)).collect::<String>();
    let mut text = match rng.u8(..6) {
        0 => rng.i64(-4..4).to_string(),
        1 => (rng.i64(..) >> rng.u8(..64)).to_string(),
        2 | 3 => hex(&mut rng, number % 42),
        _ => [8, 4, 4, 4, 12].map(|len| hex(&mut rng, len)).join("-"),
    }
    .into_bytes();
    if !text.is_empty() && rng.u8(..4) == 0 {
        let at = if rng.bool() { 0 } else { rng.usize(..text.len()) };
        text[at] = [b'A', b'-', b'0', rng.u8(0x7F..=0xC0)][rng.usize(..4)];
    }
    text
}

/// Grows a set to most of `population`, churns it and drains it.
fn exercise(
    seed: u64,
    population: usize,
    member: impl Fn(usize) -> Vec<u8>,
    score: fn(&mut Rng) -> f64,
) {
    let mut rng = Rng::with_seed(seed);
    let mut pair = Pair::new();
    for insert_percent in [100, 100, 60, 20, 0, 0, 0, 70] {
        for _ in 0..population {
            let (member, len) = (member(rng.usize(..population)), pair.model.len());
            if rng.u8(..100) < insert_percent {
                pair.insert(member, score(&mut rng));
            } else if rng.u8(..200) == 0 {
                let start = rng.usize(..=len);
                pair.remove_range(start..len.min(start + rng.usize(..100)));
            } else {
                pair.remove(&member);
            }
        }
        pair.check(&mut rng);
    }
    pair.remove_range(0..pair.model.len());
    pair.check(&mut rng);
}

#[test]
fn small_sets_match_the_model() {
    for seed in 0..30 {
        exercise(seed, 1 + 6 * seed as usize, padded(|number| number % 90), any_score);
    }
}

#[test]
fn large_sets_match_the_model() {
    exercise(1, 5000, padded(|_| 0), any_score);
    exercise(2, 3000, padded(|number| number % 3), |rng| rng.u8(..4).into());
    exercise(3, 3000, padded(|_| 5), |_| 7.0);
}

#[test]
fn long_members_match_the_model() {
    exercise(4, 1500, padded(|number| [0, 9, 300, 1100, 2500, 9000][number % 6]), any_score);
    exercise(5, 300, padded(|number| [0, 700, 5000][number % 3]), |_| 0.0);
}

#[test]
fn numbers_and_identifiers_keep_their_text_and_order() {
    for population in [100, 2000] {
        exercise(6, population, identifier, any_score);
        exercise(7, population, identifier, |rng| f64::from(rng.i8(-8..8)) / 2.0);
        exercise(8, population, identifier, |_| 0.0);
    }
    let mut pair = Pair::new();
    for number in [i64::MIN, i64::MIN + 1, (1 << 53) + 1, 1 << 53, i64::MAX] {
        for score in [f64::INFINITY, f64::NEG_INFINITY, number as f64] {
            pair.insert(number.to_string().into(), score);
            pair.check(&mut Rng::with_seed(0));
        }
    }
}

#[test]
fn numbers_and_identifiers_are_stored_short() {
    let size = |member| member::encode(str::as_bytes(member), 1e12, &mut Default::default()).size();
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    assert_eq!(
        ["1000000000000", "49000000", "0123456789abcdef", uuid, "ann"].map(size),
        [1, 4, 9, 17, 3]
    );
}

#[test]
fn a_set_built_at_once_matches_the_model() {
    let mut rng = Rng::with_seed(1);
    for len in [0, 1, 50, 128, 129, 3000] {
        let long = padded(|number| [0, 300, 9000][number % 3]);
        for member in [&identifier as &dyn Fn(usize) -> Vec<u8>, &long] {
            let mut pair = Pair::new();
            (0..len).for_each(|number| pair.insert(member(number), any_score(&mut rng)));
            let mut shuffled = pair.model.clone();
            rng.shuffle(&mut shuffled);
            let build = |extra: Option<&(f64, Vec<u8>)>| {
                let mut builder = ZSetBuilder::default();
                shuffled
                    .iter()
                    .chain(extra)
                    .for_each(|(score, member)| builder.push(member, *score));
                builder.finish(b"key")
            };
            for (score, member) in pair.model.iter().step_by(len / 3 + 47).chain(pair.model.get(47))
            {
                assert!(build(Some(&(*score, member.clone()))).is_none());
                assert!(build(Some(&(0.25, member.clone()))).is_none());
            }
            pair.record = build(None).unwrap();
            pair.check(&mut rng);
            (0..len / 2).for_each(|number| pair.insert(member(3 * number), any_score(&mut rng)));
            pair.check(&mut rng);
        }
    }
}

#[test]
fn a_sliding_window_stays_small_in_either_direction() {
    for (window, direction) in [(100, 1.0), (2000, 1.0), (2000, -1.0)] {
        let mut pair = Pair::new();
        for time in 0..10_000 {
            pair.insert(format!("{time:012}").into_bytes(), direction * f64::from(time));
            if pair.model.len() > window + 6 {
                pair.remove_range(if direction > 0.0 { 0..7 } else { window..window + 7 });
            }
        }
        pair.check(&mut Rng::with_seed(0));
        assert!(pair.record.memory_bytes() < 40 * window, "{}", pair.record.memory_bytes());
    }
}

#[test]
fn memory_follows_a_set_that_shrinks() {
    let mut pair = Pair::new();
    (0..20_000).for_each(|number| pair.insert(format!("{number:012}").into(), number.into()));
    let snapshot = pair.record.clone();
    pair.remove_range(50..19_950);
    pair.check(&mut Rng::with_seed(0));
    assert!(pair.record.memory_bytes() < 8000, "{}", pair.record.memory_bytes());
    assert_eq!(ZSet::of(&snapshot).iter().count(), 20_000);
}

#[test]
fn a_scan_finds_each_lasting_member_once_while_the_set_changes() {
    let mut pair = Pair::new();
    (0..1000).for_each(|number| pair.insert(format!("stays{number}").into(), -1.0));
    let (mut seen, mut cursor, mut compaction) = (HashSet::new(), 0, 0);
    for round in 0.. {
        cursor = ZSet::of(&pair.record).scan(cursor, 100, |member, _| {
            assert!(seen.insert(member.to_vec()));
        });
        if cursor == 0 {
            break;
        }
        (0..400).for_each(|number| pair.insert(format!("{round}:{number}").into(), number.into()));
        if round % 8 == 7 {
            pair.remove_range(1000..pair.model.len());
        }
        let large = pair.record.large_mut().unwrap();
        compaction = large.compact(compaction);
        large.prefetch(b"stays1", Stage::Beyond);
    }
    assert_eq!(seen.iter().filter(|member| member.starts_with(b"stays")).count(), 1000);
}

#[test]
fn member_ranges_over_mixed_scores_do_not_depend_on_history() {
    let mut rng = Rng::with_seed(9);
    let mut pair = Pair::new();
    (0..1000).for_each(|number| pair.insert(number.to_string().into(), rng.f64()));
    let grown = ZSet::of(&pair.record);
    let loaded = record(b"key", grown.iter().rev());
    for bound in [b"2", b"5", b"8"].map(|member| Bound::Included(&member[..])) {
        let ranks = |set: ZSet| set.ranks_by_member(bound, Bound::Unbounded);
        assert_eq!(ranks(grown), ranks(ZSet::of(&loaded)));
    }
}
