use fastrand::Rng;

use super::*;

fn any_bytes(rng: &mut Rng) -> Vec<u8> {
    let (filler, noise) = ([0, 0xff][rng.usize(..2)], [1, 200][rng.usize(..2)]);
    (0..rng.usize(..400)).map(|_| if rng.u8(..noise) == 0 { rng.u8(..) } else { filler }).collect()
}

#[test]
fn bit_zero_is_the_highest() {
    let mut bytes = [0, 0xff];
    set(&mut bytes, 0, true);
    set(&mut bytes, 15, false);
    assert_eq!(bytes, [0x80, 0xfe]);
    assert_eq!(
        [0, 1, 14, 15, 16].map(|offset| get(&bytes, offset)),
        [true, false, true, false, false]
    );
}

#[test]
fn counting_and_searching_agree_with_single_bits() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..1000 {
        let bytes = any_bytes(rng).repeat(if rng.u8(..4) == 0 { 8 } else { 1 });
        let end = rng.u64(..=bytes.len() as u64 * 8);
        let bits = rng.u64(..=end).max(end.saturating_sub([10, 20_000][rng.usize(..2)]))..end;
        assert_eq!(
            count(&bytes, bits.clone()),
            bits.clone().filter(|&at| get(&bytes, at)).count() as u64
        );
        let bit = rng.bool();
        assert_eq!(
            position(&bytes, bits.clone(), bit),
            bits.clone().find(|&at| get(&bytes, at) == bit)
        );
    }
}

#[test]
fn operators_agree_with_their_definitions() {
    use Operator::*;
    let rng = &mut Rng::with_seed(2);
    for operator in [And, Or, Xor, Not, Diff, Diff1, AndOr, One].repeat(15) {
        let sources: Vec<_> = (0..rng.u8(1..7))
            .map(|_| any_bytes(rng).repeat(if rng.u8(..4) == 0 { 30 } else { 1 }))
            .collect();
        let result = operator.combine(sources.iter().map(Vec::as_slice).collect());
        assert_eq!(Some(result.len()), sources.iter().map(Vec::len).max());
        for at in 0..result.len() as u64 * 8 {
            let first = get(&sources[0], at);
            let ones = sources.iter().filter(|source| get(source, at)).count();
            let expected = match operator {
                And => ones == sources.len(),
                Or => ones > 0,
                Xor => ones % 2 == 1,
                Not => ones == 0,
                Diff => first && ones == 1,
                Diff1 => !first && ones > 0,
                AndOr => first && ones > 1,
                One => ones == 1,
            };
            assert_eq!(get(&result, at), expected, "{operator:?}");
        }
    }
}

#[test]
fn a_field_changes_only_its_own_bits() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..2000 {
        let Some(field) = FieldType::new(rng.bool(), rng.u32(1..=64)) else { continue };
        let (offset, value) = (rng.u64(..=192 - field.bits()), rng.i64(..));
        let mut bytes = [0; 24].map(|_| rng.u8(..));
        let mut expected = bytes;
        for bit in 0..field.bits() {
            set(&mut expected, offset + field.bits() - 1 - bit, value >> bit & 1 == 1);
        }
        field.set(&mut bytes, offset, value);
        assert_eq!(bytes, expected);
        assert_eq!(Some(field.get(&bytes, offset)), field.fit(value.into(), Overflow::Wrap));
    }
}

#[test]
fn overflow_wraps_saturates_or_fails() {
    let outcomes = |signed, bits, value| {
        let field = FieldType::new(signed, bits).unwrap();
        [Overflow::Wrap, Overflow::Saturate, Overflow::Fail]
            .map(|overflow| field.fit(value, overflow))
    };
    assert_eq!(outcomes(true, 8, 128), [Some(-128), Some(127), None]);
    assert_eq!(outcomes(true, 8, -128), [Some(-128); 3]);
    assert_eq!(outcomes(false, 8, -1), [Some(255), Some(0), None]);
    assert_eq!(
        outcomes(true, 64, i128::from(i64::MIN) - 1),
        [Some(i64::MAX), Some(i64::MIN), None]
    );
    assert_eq!(outcomes(false, 63, 1 << 63), [Some(0), Some(i64::MAX), None]);
}
