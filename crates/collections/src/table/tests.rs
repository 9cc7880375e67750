use std::collections::{BTreeMap, BTreeSet};

use super::*;

fn add(table: &mut Table<Blob>, id: u32) -> Slot {
    let key = id.to_le_bytes();
    table.insert(KeyHash::of(&key), Blob::from(&key[..]))
}

fn find(table: &Table<Blob>, id: u32) -> Option<Slot> {
    let key = id.to_le_bytes();
    table.find(KeyHash::of(&key), &key)
}

fn take(table: &mut Table<Blob>, id: u32) -> bool {
    find(table, id).map(|slot| table.remove(slot)).is_some()
}

fn id(element: &Blob) -> u32 {
    u32::from_le_bytes(element[..].try_into().unwrap())
}

fn filled(count: u32) -> Table<Blob> {
    let mut table = Table::default();
    for number in 0..count {
        add(&mut table, number);
    }
    table
}

#[test]
fn matches_a_set_while_growing_and_shrinking() {
    let mut rng = fastrand::Rng::with_seed(7);
    let (mut table, mut model) = (Table::default(), BTreeSet::new());
    for insert_percent in [90, 2, 70, 0] {
        for _ in 0..30_000 {
            let number = rng.u32(..8000);
            if rng.u32(..100) >= insert_percent {
                assert_eq!(take(&mut table, number), model.remove(&number));
            } else if model.insert(number) {
                let slot = add(&mut table, number);
                assert_eq!(id(&table[slot]), number);
            }
        }
        assert_eq!(table.len(), model.len());
        assert_eq!(table.iter().map(id).collect::<BTreeSet<_>>(), model);
    }
}

#[test]
fn a_scan_finds_what_stays_and_repeats_nothing_while_growing() {
    for growing in [true, false] {
        let mut table = filled(if growing { 500 } else { 20_000 });
        let (mut seen, mut cursor, mut next) = (Vec::new(), 0, 500);
        loop {
            cursor = table.scan(cursor, 40, |element| seen.push(id(element)));
            if cursor == 0 {
                break;
            }
            assert!(cursor < 1 << CURSOR_BITS);
            for number in next..(next + 400).min(20_000) {
                if growing {
                    add(&mut table, number);
                } else {
                    take(&mut table, number);
                }
            }
            next += 400;
        }
        let distinct: BTreeSet<_> = seen.iter().copied().collect();
        assert!((0..500).all(|number| distinct.contains(&number)));
        assert!(!growing || distinct.len() == seen.len());
    }
}

#[test]
fn sweeping_reports_exactly_what_is_due() {
    let mut table = Table::default();
    for number in 0..5000 {
        let slot = add(&mut table, number);
        table.note_due(slot, number.into());
    }
    let mut due = Vec::new();
    while table.sweep(1234, |element| id(element).into(), |found| due.push(id(found))).is_some() {}
    due.sort_unstable();
    assert_eq!(due, (0..1234).collect::<Vec<_>>());
    assert_eq!(table.due(), 1234);
}

#[test]
fn random_choice_is_even() {
    let (table, mut rng) = (filled(20), fastrand::Rng::with_seed(3));
    let mut counts = BTreeMap::new();
    for _ in 0..20_000 {
        *counts.entry(id(&table[table.random(&mut rng).unwrap()])).or_insert(0) += 1;
    }
    assert_eq!(counts.len(), 20);
    assert!(counts.values().all(|count| (850..1150).contains(count)), "{counts:?}");
}

#[test]
fn stays_dense_at_every_size() {
    for count in [1000, 3000, 10_000, 25_000] {
        assert!(filled(count).memory_bytes() < count as usize * 12);
    }
}

#[test]
fn a_built_table_grows_and_shrinks_like_any_other() {
    let hashed = |id: u32| (KeyHash::of(&id.to_le_bytes()), Blob::from(&id.to_le_bytes()[..]));
    for count in [0, 1, 768, 769, 2000, 4000] {
        let built = Table::build((0..count).map(hashed).collect(), |element| id(element).into());
        let Ok(mut table) = built else { panic!("the keys are distinct") };
        assert_eq!((table.len(), table.due), (count as usize, if count == 0 { NEVER } else { 0 }));
        (count..2 * count).for_each(|number| _ = add(&mut table, number));
        assert!((0..2 * count).all(|number| take(&mut table, number)) && table.is_empty());
    }
    let repeated = Table::build((0..100).chain([7]).map(hashed).collect(), |_| NEVER);
    assert_eq!(repeated.err().as_ref().map(id), Some(7));
}

#[test]
fn compacting_slots_steps_through_the_segments_as_a_scan_does() {
    for count in [0, 1, 5000] {
        let (mut table, mut cursor) = (filled(count), 0);
        for left in (0..table.leaves().max(1)).rev() {
            let next = table.compact_slots(cursor);
            assert_eq!(next, table.scan_mut(cursor, usize::MAX, |_| {}));
            assert_eq!(next == 0, left == 0);
            cursor = next;
        }
    }
}
