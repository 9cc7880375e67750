//! HyperLogLog sketches that a client wrote, against a plain array of registers.

#![no_main]

use mooli_collections::hyperloglog::{Register, Sketch, Union};
use mooli_fuzz::Choices;

const REGISTERS: usize = 1 << 14;
const HEADER_BYTES: usize = 16;
const DENSE_BYTES: usize = REGISTERS * 6 / 8;

type Owned = Sketch<Vec<u8>>;

/// The registers that the format's specification finds, however many there are.
fn registers(sketch: &Owned) -> Vec<u8> {
    let bytes = sketch.to_owned().into_bytes();
    let (mut body, mut ranks) = (&bytes[HEADER_BYTES..], Vec::with_capacity(REGISTERS));
    if sketch.is_dense() {
        for &[a, b, c] in body.as_chunks().0 {
            ranks.extend([a, a >> 6 | b << 2, b >> 4 | c << 4, c >> 2].map(|rank| rank & 63));
        }
        return ranks;
    }
    while let Some(&code) = body.split_off_first().filter(|_| ranks.len() <= REGISTERS) {
        let (rank, more) = match (code >> 6, usize::from(code & 63)) {
            (0, low) => (0, low),
            (1, high) => match body.split_off_first() {
                Some(&low) => (0, high << 8 | usize::from(low)),
                None => return Vec::new(),
            },
            _ => ((code >> 2 & 31) + 1, usize::from(code & 3)),
        };
        ranks.resize(ranks.len() + more + 1, rank);
    }
    ranks
}

fn sketch(encoding: u8, body: &[u8]) -> Option<Owned> {
    Sketch::new([b"HYLL", &[encoding][..], &[0; 11], body].concat()).ok()
}

/// Most inputs are made into whole sketches, which a fuzzer would rarely hit upon.
fn shaped(shape: usize, bytes: &[u8]) -> Option<Owned> {
    match shape {
        0..=9 => {
            let missing = REGISTERS.checked_sub(registers(&sketch(1, bytes)?).len() + 1)?;
            sketch(1, &[&(0x4000 | missing as u16).to_be_bytes(), bytes].concat())
        }
        10..=13 => sketch(1, bytes),
        14 => sketch(0, bytes.repeat(DENSE_BYTES / bytes.len().max(1) + 1).get(..DENSE_BYTES)?),
        _ => Sketch::new(bytes.to_vec()).ok(),
    }
}

fn raise(ranks: &mut [u8], others: &[u8]) {
    ranks.iter_mut().zip(others).for_each(|(rank, &other)| *rank = other.max(*rank));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut choices = Choices(input);
    let (shape, limit) = (choices.below(16), *choices.pick(&[3000, 3000, 3000, 100, 24, 0]));
    let (merges, elements) = (choices.one_in(4), choices.bytes());
    let Some(mut sketch) = shaped(shape, choices.0) else { return };
    let mut expected = registers(&sketch);
    let is_whole = expected.len() == REGISTERS;
    assert_eq!(sketch.count().is_ok(), is_whole);

    let mut added = Owned::default();
    for register in elements.chunks(2).map(Register::of) {
        added.add(register, usize::MAX).unwrap();
        assert!(sketch.add(register, limit).is_ok() || !is_whole);
    }
    if !is_whole {
        return assert!(Union::default().include(&sketch).is_err());
    }
    if !elements.is_empty() {
        raise(&mut expected, &registers(&added));
        assert!(registers(&sketch) == expected);
    }
    if merges {
        let mut union = Union::default();
        union.include(&added).and_then(|()| union.include(&sketch)).unwrap();
        added.assign(&union, limit).unwrap();
        assert!(registers(&added) == expected);
        assert_eq!([added.count(), sketch.count()], [Ok(union.count()); 2]);
    }
});
