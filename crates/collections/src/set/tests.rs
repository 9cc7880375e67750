use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::packed::tests::sample;

fn set_of<T: ToString>(members: impl IntoIterator<Item = T>) -> Record {
    let mut record = Record::empty(Kind::Set, b"key");
    for member in members {
        SetMut::new(&mut record).insert(member.to_string().as_bytes().into());
    }
    record
}

fn members(record: &Record) -> Vec<String> {
    Set::new(record).iter().map(|member| member.text().escape_ascii().to_string()).collect()
}

#[test]
fn a_set_matches_a_model_in_every_form() {
    type Draw = fn(&mut fastrand::Rng) -> Vec<u8>;
    let draws: [Draw; 7] = [
        |rng| sample(rng, 3, 9),
        |rng| sample(rng, 100, 200),
        |rng| sample(rng, 30, 9000),
        |rng| sample(rng, 3000, 40),
        |rng| sample(rng, 3000, 150),
        |rng| (rng.i64(-2..2) << rng.u8(..63)).to_string().into_bytes(),
        |rng| rng.i64(-900..900).to_string().into_bytes(),
    ];
    for (seed, draw) in draws.into_iter().enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let (mut record, mut model) = (Record::empty(Kind::Set, b"key"), BTreeSet::new());
        for step in 0..4000 {
            let (mut set, text) = (SetMut::new(&mut record), draw(&mut rng));
            let member = text[..].into();
            assert_eq!(set.view().contains(member), model.contains(&text), "seed {seed}");
            match rng.u8(..8) {
                0 => {
                    let most = if step < 3500 { model.len().min(2) } else { model.len() / 2 };
                    let (count, len) = (rng.usize(..=most), model.len());
                    set.pop(count, &mut rng, |member| assert!(model.remove(&*member.text())));
                    assert_eq!(model.len(), len - count);
                }
                1 | 2 => assert_eq!(set.remove(member), model.remove(&text)),
                _ => assert_eq!(set.insert(member), model.insert(text.clone())),
            }
            let set = Set::new(&record);
            assert_eq!((set.len(), record.is_drained()), (model.len(), model.is_empty()));
            if step % 200 == 0 {
                let mut all = Vec::new();
                assert_eq!(set.scan(0, usize::MAX, |member| all.push(member.text().to_vec())), 0);
                all.sort();
                assert!(all.iter().eq(&model), "seed {seed}");
            }
        }
    }
}

#[test]
fn small_sets_keep_the_order_that_redis_shows() {
    assert_eq!(members(&set_of([5, -70_000, 300])), ["-70000", "5", "300"]);
    assert_eq!(members(&set_of(["5", "1", "q", "3"])), ["1", "5", "q", "3"]);
    assert!(Set::new(&set_of(0..512)).is_sorted_integers());
    assert!(set_of(0..512).memory_bytes() < 1100);
}

#[test]
fn random_members_are_drawn_evenly() {
    let mut rng = fastrand::Rng::with_seed(1);
    let texts = |len| set_of((0..len).map(|id| format!("m{id}")));
    let mixed = set_of((0..200).map(|id| format!("m{id:0width$}", width = id % 100)));
    for record in [set_of(0..100), texts(100), texts(200), mixed] {
        let (set, mut counts) = (Set::new(&record), BTreeMap::new());
        for _ in 0..set.len() * 100 {
            *counts.entry(set.random(&mut rng).unwrap().text().to_vec()).or_insert(0) += 1;
        }
        assert_eq!(counts.len(), set.len());
        assert!(counts.values().all(|count| (55..150).contains(count)));
    }
}

#[test]
fn each_subset_is_popped_equally_often() {
    let mut rng = fastrand::Rng::with_seed(1);
    for record in [set_of(1..=5), set_of(["a", "bb", "3", "dddd", "e"])] {
        let mut counts = BTreeMap::new();
        for _ in 0..5000 {
            let mut rest = record.clone();
            SetMut::new(&mut rest).pop(3, &mut rng, |_| {});
            *counts.entry(members(&rest)).or_insert(0) += 1;
        }
        assert_eq!(counts.len(), 10);
        assert!(counts.values().all(|count| (420..580).contains(count)), "{counts:?}");
    }
}

#[test]
fn memory_follows_a_large_set_up_and_down() {
    let ids = || (0..20_000).map(|id| 1_000_000 + id * 997);
    let mut record = set_of(ids());
    assert!(record.memory_bytes() < 20_000 * 15 / 2, "{}", record.memory_bytes());
    assert!(record.memory_bytes().abs_diff(record.sampled_bytes(256)) < 20_000 / 4);
    ids().skip(100).for_each(|id| assert!(SetMut::new(&mut record).remove(id.into())));
    assert!(record.memory_bytes() < 1200, "{}", record.memory_bytes());
    assert!(ids().take(100).all(|id| Set::new(&record).contains(id.into())));
}

#[test]
fn adding_many_members_at_once_is_like_adding_each() {
    let mut rng = fastrand::Rng::with_seed(5);
    for count in [2, 9, 128, 129, 512, 513, 3000].repeat(20) {
        let range = [count as i64 / 4 + 1, i64::MAX][rng.usize(..2)];
        let (padding, rarity) = (["x", &"x".repeat(70)].map(String::from), rng.usize(1..2 * count));
        let mut member = || {
            let padding = if rng.usize(..rarity) == 0 { &padding[rng.usize(..2)] } else { "" };
            format!("{padding}{}", rng.i64(-range..range))
        };
        let members: Vec<_> = (0..count).map(|_| member()).collect();
        let members: Vec<_> = members.iter().map(String::as_bytes).collect();
        let [mut built, mut added] = [(); 2].map(|()| Record::empty(Kind::Set, b"key"));
        let len = SetMut::new(&mut built).insert_all(&members);
        members.iter().for_each(|&member| _ = SetMut::new(&mut added).insert(member.into()));
        match (built.contents(), added.contents()) {
            (Contents::Packed(built), Contents::Packed(added)) => assert_eq!(built, added),
            (Contents::Large(_), Contents::Large(_)) => {}
            _ => panic!("the forms differ"),
        }
        assert_eq!((len, Set::new(&built).iter().count()), (Set::new(&added).len(), len));
        let set = Set::new(&built);
        let given = members.iter().map(|&member| Element::from(member));
        assert!(given.clone().all(|member| set.contains(member)));
        let sought: Vec<_> =
            given.chain((-200..200).map(Element::from)).chain([b"y"[..].into()]).collect();
        for (group, present) in
            sought.chunks(crate::SIFTED_AT_ONCE).zip([true, false, true].into_iter().cycle())
        {
            let mut kept = group.to_vec();
            set.sift(&mut kept, present);
            assert!(
                kept.iter().eq(group.iter().filter(|&&member| set.contains(member) == present))
            );
        }
    }
}

#[test]
fn integers_that_overflow_a_bucket_are_still_found() {
    let mut record = set_of(0..20_000);
    let mut order = Vec::new();
    Set::new(&record).scan(0, usize::MAX, |member| order.extend(member.integer()));
    let (crowd, others) = order.split_at(600);
    let mut set = SetMut::new(&mut record);
    others.iter().chain(crowd).for_each(|&number| assert!(set.remove(number.into())));
    crowd.iter().for_each(|&number| assert!(set.insert(number.into())));
    assert_eq!(set.view().iter().count(), crowd.len());
    assert!(crowd.iter().all(|&number| !set.insert(number.into()) && set.remove(number.into())));
    assert!(set.view().is_empty());
}
