use std::collections::BTreeMap;

use super::*;
use crate::packed::tests::sample;

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<u64>)>;

fn owned(field: Field) -> (Vec<u8>, (Vec<u8>, Option<u64>)) {
    (field.name.text().to_vec(), (field.value.text().to_vec(), field.deadline))
}

fn assert_holds(hash: Hash, model: &Model) {
    assert_eq!(hash.iter().count(), model.len());
    assert_eq!(&hash.iter().map(owned).collect::<Model>(), model);
    let (mut scanned, mut cursor) = (Model::new(), 0);
    while {
        cursor = hash.scan(cursor, 50, |field| scanned.extend([owned(field)]));
        cursor != 0
    } {}
    assert_eq!(&scanned, model);
    match model.values().filter_map(|(_, deadline)| *deadline).min() {
        Some(earliest) => assert!(hash.due() <= earliest),
        None => assert_eq!(hash.due(), NEVER),
    }
}

#[test]
fn a_hash_matches_a_map() {
    for (seed, variety, longest) in
        [(1, 3, 9), (2, 30, 200), (3, 30, 9000), (4, 4000, 40), (5, 1500, 90)]
    {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut record, mut model) = (Record::empty(Kind::Hash, b"key"), Model::new());
        for now in 0..6000 {
            let mut hash = HashMut::new(&mut record);
            let (name, value) = (sample(&mut rng, variety, longest), sample(&mut rng, 99, longest));
            let later = now + rng.u64(..2 * variety);
            let old = model.get(&name).cloned();
            match rng.u8(..10) {
                0 | 1 => assert_eq!(hash.remove(&name), model.remove(&name).is_some()),
                2 => {
                    let (deadline, allowed) = (rng.bool().then_some(later), rng.u8(..4) > 0);
                    hash.set_deadline(&name, deadline, |found| {
                        assert_eq!(found.map(|(value, time)| (value.text().to_vec(), time)), old);
                        allowed
                    });
                    if allowed {
                        model.entry(name.clone()).and_modify(|field| field.1 = deadline);
                    }
                }
                3 if now % 8 == 0 => {
                    while hash.view().due() < now {
                        hash.remove_due(now, |name| {
                            assert!(model.remove(name).unwrap().1.unwrap() < now);
                        });
                    }
                    assert!(model.values().all(|field| field.1.is_none_or(|time| time >= now)));
                }
                _ => {
                    let (lifetime, deadline) = match rng.u8(..3) {
                        0 => (Lifetime::Keep, old.as_ref().and_then(|field| field.1)),
                        1 => (Lifetime::Forever, None),
                        _ => (Lifetime::Until(later), Some(later)),
                    };
                    assert_eq!(hash.insert(&name, value[..].into(), lifetime), old.is_none());
                    model.insert(name.clone(), (value, deadline));
                }
            }
            let hash = Hash::new(&record);
            let found = hash.get(&name).map(|(value, deadline)| (value.text().to_vec(), deadline));
            assert_eq!(found.as_ref(), model.get(&name), "seed {seed}");
            assert_eq!((hash.len(), record.is_drained()), (model.len(), model.is_empty()));
            if now % 300 == 0 {
                assert_holds(hash, &model);
                let drawn = hash.random(&mut rng).map(owned);
                assert!(drawn.map_or(model.is_empty(), |(name, field)| model[&name] == field));
            }
        }
    }
}

#[test]
fn a_scan_finds_each_lasting_field_while_the_hash_changes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut record = Record::empty(Kind::Hash, b"key");
    let name = |kind: &str, id: usize| format!("{kind}{id}").into_bytes();
    for id in 0..2000 {
        HashMut::new(&mut record).insert(&name("stays", id), 1.into(), Lifetime::Keep);
    }
    let (mut seen, mut cursor, mut compaction) = (Model::new(), 0, 0);
    for round in 0.. {
        cursor = Hash::new(&record).scan(cursor, 50, |field| seen.extend([owned(field)]));
        if cursor == 0 {
            break;
        }
        let mut hash = HashMut::new(&mut record);
        for id in (round % 6 * 1000..).take(1000) {
            match round / 6 % 2 {
                0 => hash.insert(&name("goes", id), 1.into(), Lifetime::Keep),
                _ => hash.remove(&name("goes", id)),
            };
        }
        for value in [&[b'v'; 100][..], b"short"].repeat(10) {
            hash.insert(&name("stays", rng.usize(..2000)), value.into(), Lifetime::Keep);
            hash.set_deadline(&name("stays", rng.usize(..2000)), rng.bool().then_some(5), |_| true);
        }
        compaction = record.large_mut().unwrap().compact(compaction);
    }
    assert_eq!(seen.keys().filter(|name| name.starts_with(b"stays")).count(), 2000);
}

fn profile(id: usize) -> Record {
    let (mut builder, mut record) = (HashBuilder::default(), Record::empty(Kind::Hash, b"user:1"));
    for name in ["profile-name", "profile-city", "7", "profile-mail"] {
        builder.push(name.as_bytes(), format!("v{id:04}").as_bytes().into(), None);
    }
    builder.finish(&mut record);
    record
}

#[test]
fn recurring_names_are_shared_and_older_hashes_still_work() {
    let mut first = profile(0);
    let last = (1..500).map(profile).reduce(|_, later| later).unwrap();
    assert!(last.memory_bytes() + 30 <= first.memory_bytes());
    let names = |record| Hash::new(record).iter().map(|field| owned(field).0).collect::<Vec<_>>();
    assert_eq!(names(&last), ["profile-name", "profile-city", "7", "profile-mail"].map(Vec::from));
    assert!(!HashMut::new(&mut first).insert(b"profile-city", 1.into(), Lifetime::Keep));
    assert_eq!(Hash::new(&first).get(b"profile-city"), Some((1.into(), None)));
}

#[test]
fn writing_many_fields_at_once_is_like_writing_each() {
    let mut rng = fastrand::Rng::with_seed(5);
    for count in [2, 9, 100, 512, 513, 3000].repeat(12) {
        let (names, longest) = ([count, usize::MAX][rng.usize(..2)], [9, 90][rng.usize(..2)]);
        let lifetime = [Lifetime::Forever, Lifetime::Until(1 << 41)][rng.usize(..2)];
        let mut pair = || [format!("f{}", rng.usize(..names)), "7".repeat(rng.usize(..longest))];
        let pairs: Vec<_> = (0..count).map(|_| pair()).collect();
        let pairs: Vec<_> =
            pairs.iter().map(|pair| pair.each_ref().map(String::as_bytes)).collect();
        let [mut built, mut written] = [(); 2].map(|()| Record::empty(Kind::Hash, b"key"));
        let added = HashMut::new(&mut built).insert_all(&pairs, lifetime);
        for &[name, value] in &pairs {
            HashMut::new(&mut written).insert(name, value.into(), lifetime);
        }
        let is_packed = |record: &Record| matches!(record.contents(), Contents::Packed(_));
        let is_ordered = is_packed(&built) && is_packed(&written);
        let (built, written) = (Hash::new(&built), Hash::new(&written));
        assert_eq!((added, built.len(), built.due()), (written.len(), added, written.due()));
        assert!(!is_ordered || built.iter().eq(written.iter()));
        assert!(pairs.iter().all(|[name, _]| built.get(name) == written.get(name)));
    }
}

#[test]
fn runs_of_like_fields_are_searched_and_kept_in_order() {
    let mut rng = fastrand::Rng::with_seed(6);
    type Stored = (Vec<u8>, Option<u64>);
    for rarity in [2, 10, 1000] {
        let mut record = Record::empty(Kind::Hash, b"key");
        let mut model: Vec<(Vec<u8>, Stored)> = Vec::new();
        for _ in 0..1500 {
            let id = rng.usize(..90);
            let name = format!("like{id:0width$}", width = 30 + usize::from(id % rarity == 1));
            let value =
                if rng.usize(..rarity) == 0 { sample(&mut rng, 99, 60) } else { b"v".into() };
            let era = if rng.usize(..rarity) == 0 { 1 << rng.u8(..48) } else { 1 << 41 };
            let deadline = (!id.is_multiple_of(3)).then(|| era + rng.u64(..40));
            let (name, mut hash) = (name.into_bytes(), HashMut::new(&mut record));
            let value = match model.iter().position(|(other, _)| *other == name) {
                Some(_) if deadline.is_none() => continue,
                Some(index) => {
                    hash.set_deadline(&name, deadline, |_| true);
                    model.remove(index).1.0
                }
                None => {
                    assert_eq!(hash.view().get(&name), None);
                    let lifetime = deadline.map_or(Lifetime::Forever, Lifetime::Until);
                    assert!(hash.insert(&name, value[..].into(), lifetime));
                    value
                }
            };
            assert_eq!(hash.view().get(&name), Some((value[..].into(), deadline)));
            let index = deadline.map_or(model.len(), |time| {
                model.partition_point(|(_, (_, other))| other.is_some_and(|other| other < time))
            });
            model.insert(index, (name, (value, deadline)));
            assert!(hash.view().iter().map(owned).eq(model.iter().cloned()));
        }
    }
}
