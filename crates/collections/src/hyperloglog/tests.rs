use fastrand::Rng;

use super::*;

const SPARSE_MAX_BYTES: usize = 3000;

fn of_numbers(numbers: std::ops::Range<u32>, sparse_max_bytes: usize) -> Sketch<Vec<u8>> {
    let mut sketch = Sketch::default();
    for number in numbers {
        let register = Register::of(number.to_string().as_bytes());
        sketch.add(register, sparse_max_bytes).unwrap();
    }
    sketch
}

#[test]
fn bytes_and_counts_are_those_of_redis() {
    let mut sketch = Sketch::default();
    for element in ["a", "b", "c", "a longer element"] {
        assert_eq!(sketch.add(Register::of(element.as_bytes()), SPARSE_MAX_BYTES), Ok(true));
    }
    let expected = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80C\xf4\x80\\\xfd\x80P\xb1\x84K\xfb\x80BZ";
    assert_eq!(sketch.into_bytes(), expected);
    for (size, count, length) in [
        (0, 0, 18),
        (100, 100, 287),
        (1000, 1001, 1923),
        (2000, 2007, 12304),
        (50000, 50354, 12304),
    ] {
        let sketch = of_numbers(0..size, SPARSE_MAX_BYTES);
        assert_eq!((sketch.count(), sketch.into_bytes().len()), (Ok(count), length));
    }
}

#[test]
fn a_union_has_the_registers_of_all_the_elements() {
    for limits in [[0, 0], [0, 9000], [9000, 9000]] {
        let mut target = of_numbers(0..600, limits[1]);
        let mut union = Union::default();
        union.include(&target).unwrap();
        union.include(&of_numbers(400..1000, limits[0])).unwrap();
        target.assign(&union, 9000).unwrap();
        assert_eq!((union.count(), target.is_dense()), (1001, limits[0] == 0));
        target.make_dense().unwrap();
        assert_eq!(target.into_bytes(), of_numbers(0..1000, 0).into_bytes());
    }
}

#[test]
fn a_sparse_merge_gives_the_bytes_of_adding_each_register() {
    let rng = &mut Rng::with_seed(1);
    for spread in [40, 300, REGISTERS].repeat(20) {
        let [mut merged, source] = [(); 2].map(|()| {
            let mut sketch = Sketch::default();
            for _ in 0..rng.usize(..600) {
                let register = Register { index: rng.usize(..spread), rank: rng.u8(1..3) };
                sketch.add(register, SPARSE_MAX_BYTES).unwrap();
            }
            sketch
        });
        let (mut union, mut added) = (Union::default(), merged.clone());
        union.include(&source).and(union.include(&merged)).unwrap();
        merged.assign(&union, SPARSE_MAX_BYTES).unwrap();
        union.raised().for_each(|register| _ = added.add(register, SPARSE_MAX_BYTES));
        assert_eq!((merged.count(), merged.into_bytes()), (Ok(union.count()), added.into_bytes()));
    }
}

#[test]
fn a_change_makes_the_cached_count_stale() {
    for limit in [0, SPARSE_MAX_BYTES] {
        let mut sketch = of_numbers(0..10, limit);
        sketch.cache_count(10);
        assert_eq!(
            (sketch.add(Register::of(b"1"), limit), sketch.cached_count()),
            (Ok(false), Some(10))
        );
        assert_eq!(
            (sketch.add(Register::of(b"new"), limit), sketch.cached_count()),
            (Ok(true), None)
        );
    }
}

#[test]
fn damaged_sketches_are_refused_or_stay_usable() {
    let rng = &mut Rng::with_seed(1);
    let sound = [0, 5, 300, 3000].map(|size| of_numbers(0..size, SPARSE_MAX_BYTES).into_bytes());
    let mut refusals = 0;
    for _ in 0..600 {
        let mut bytes = sound[rng.usize(..4)].clone();
        let at = rng.usize(..bytes.len());
        match rng.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes.extend((0..rng.u8(1..9)).map(|_| rng.u8(..))),
            2 => bytes[at..].fill(rng.u8(..)),
            _ => bytes[at] = rng.u8(..),
        }
        let Ok(mut sketch) = Sketch::new(bytes) else { continue };
        let is_sound = sketch.count().is_ok();
        refusals += usize::from(!is_sound);
        assert_eq!(Union::default().include(&sketch).is_ok(), is_sound);
        for _ in 0..8 {
            let register = Register { index: rng.usize(..REGISTERS), rank: rng.u8(1..35) };
            assert!(sketch.add(register, SPARSE_MAX_BYTES).is_ok() || !is_sound);
        }
        assert!(sketch.count().is_ok() || !is_sound);
    }
    assert!(refusals > 100);
}
