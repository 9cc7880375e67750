use super::bare::{self, Bare};
use super::linked::{Gap, Linked, Rest};
use super::*;
use crate::list::End;

/// A string drawn from `variety` possibilities that cover every encoding.
pub(crate) fn sample(rng: &mut fastrand::Rng, variety: u64, longest: usize) -> Vec<u8> {
    let id = rng.u64(..variety);
    let mut rng = fastrand::Rng::with_seed(id);
    match rng.u8(..8) {
        0 => id.to_string().into_bytes(),
        1 => (rng.i64(..) >> rng.u8(..64)).to_string().into_bytes(),
        2 => format!("0{id}").into_bytes(),
        3 => vec![id as u8; rng.usize(..=longest)],
        _ => format!("name{id}").into_bytes(),
    }
}

fn edge_cases() -> Vec<Vec<u8>> {
    let powers = (0..63).map(|bit| 1i64 << bit).flat_map(|n| [n - 1, n, -n, -n - 1]);
    let integers = powers.chain([99, 100, i64::MIN, i64::MAX]).map(|n| n.to_string().into_bytes());
    let texts = [0, 1, 127, 128, 255, 256, 65_535, 65_536].map(|len| vec![0xFC; len]);
    let lookalikes = ["-0", "+1", "01", " 1", "1 ", "-", "9223372036854775808"].map(Vec::from);
    integers.chain(texts).chain(lookalikes).collect()
}

#[test]
fn elements_read_back_from_both_ends() {
    let cases = edge_cases();
    let elements = cases.iter().map(|text| Element::from(&text[..]));
    let (mut appended, mut last_link) = (Vec::new(), 0);
    elements
        .clone()
        .for_each(|element| Linked::new(element).append_to(&mut appended, &mut last_link));
    appended.push(last_link);
    let mut run = vec![0; appended.len()];
    Gap::new(&[], 0, 0..0).fill(&mut run, elements.clone().map(Linked::new));
    assert!(run == appended);

    let (mut forwards, mut backwards) = (Rest::new(&run), Rest::new(&run));
    assert!(elements.clone().all(|element| forwards.read(End::Head) == element));
    assert!(elements.rev().all(|element| backwards.read(End::Tail) == element));
    assert!(forwards.is_empty() && backwards.is_empty());
}

#[test]
fn bare_elements_read_back() {
    let marks = (0..=u8::MAX).flat_map(|first| [vec![first], vec![first, 7]]);
    for text in edge_cases().into_iter().chain(marks) {
        let element = Bare::new(text[..].into());
        let mut bytes = vec![0; element.size()];
        element.write(&mut bytes);
        assert_eq!(bare::read(&bytes), text[..].into());
        assert!(bytes.len() <= text.len() + 1);
    }
}

#[test]
fn an_element_matches_only_itself() {
    let cases = edge_cases();
    for stored in &cases {
        let element = Encoded::new(stored[..].into());
        let mut bytes = vec![0; element.size()];
        element.write(&mut bytes);
        for sought in &cases {
            assert_eq!(Encoded::new(sought[..].into()).starts(&bytes), stored == sought);
        }
    }
}

#[test]
fn common_elements_cost_one_byte_of_overhead() {
    let size = |text: &str| Encoded::new(text.as_bytes().into()).size();
    assert_eq!(["99", "4095", "-128", "1700000000", "hello"].map(size), [1, 2, 2, 5, 6]);
}
