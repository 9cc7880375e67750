use std::collections::VecDeque;

use super::*;
use crate::packed::tests::sample;

fn texts<'a>(elements: impl Iterator<Item = Element<'a>>) -> Vec<Vec<u8>> {
    elements.map(|element| element.text().to_vec()).collect()
}

#[test]
fn a_list_matches_a_deque_as_it_grows_and_drains() {
    for (seed, variety, longest) in
        [(1, 4, 9), (2, 60, 300), (3, 200, 9000), (4, 5000, 40), (5, 40, 30_000)]
    {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut record = Record::empty(Kind::List, b"key");
        let mut model = VecDeque::<Vec<u8>>::new();
        let mut copy = (record.clone(), model.clone());
        for step in 0..8000 {
            if step % 100 == 0 {
                assert!(texts(List::new(&copy.0).iter()).iter().eq(&copy.1), "a copy changed");
                copy = (record.clone(), model.clone());
            }
            let mut list = ListMut::new(&mut record);
            let text = sample(&mut rng, variety, longest);
            let (element, index) = (text[..].into(), rng.usize(..=model.len()));
            let end = if rng.bool() { End::Head } else { End::Tail };
            let most = if step % 4000 < 3000 { 2 } else { 30 };
            match rng.u8(..10) {
                0 => {
                    let count = rng.usize(..most);
                    list.trim(end, count);
                    let kept = model.len().saturating_sub(count);
                    model.drain(if end == End::Head {
                        0..model.len() - kept
                    } else {
                        kept..model.len()
                    });
                }
                1 => {
                    let limit = rng.usize(..most);
                    let mut found: Vec<_> =
                        (0..model.len()).filter(|&i| model[i] == text).collect();
                    let spared = found.len().saturating_sub(limit);
                    found.drain(if end == End::Head {
                        found.len() - spared..found.len()
                    } else {
                        0..spared
                    });
                    assert_eq!(list.remove_matches(end, element, limit), found.len());
                    found.iter().rev().for_each(|&i| drop(model.remove(i)));
                }
                2 if index < model.len() => {
                    list.set(index, element);
                    model[index] = text;
                }
                3 => {
                    list.insert(index, element);
                    model.insert(index, text);
                }
                _ => {
                    list.push(end, Item::Packed(element));
                    model.insert(if end == End::Head { 0 } else { model.len() }, text);
                }
            }
            let list = List::new(&record);
            assert_eq!((list.len(), record.is_drained()), (model.len(), model.is_empty()));
            let take = if step % 200 == 0 { usize::MAX } else { 2 };
            let (forwards, backwards) = (list.walk(End::Head, index), list.walk(End::Tail, index));
            assert!(texts(forwards.take(take)).iter().eq(model.iter().skip(index).take(take)));
            assert!(
                texts(backwards.take(take)).iter().eq(model.iter().rev().skip(index).take(take))
            );
        }
        assert!(texts(List::new(&record).iter()).iter().eq(&model), "seed {seed}");
    }
}

#[test]
fn a_long_list_is_dense_and_gives_memory_back() {
    for end in [End::Head, End::Tail] {
        let mut record = Record::empty(Kind::List, b"key");
        for index in 0..100_000 {
            let text: &[u8] = if index % 1000 == 0 { b"sparse" } else { b"filler" };
            ListMut::new(&mut record).push(end, text.into());
        }
        assert!(record.memory_bytes() < 100_000 * 7 * 102 / 100);
        let filler = b"filler"[..].into();
        assert_eq!(ListMut::new(&mut record).remove_matches(end, filler, usize::MAX), 99_900);
        assert_eq!(texts(List::new(&record).iter()), vec![b"sparse"; 100]);
        assert!(record.memory_bytes() < 900);
    }
}

#[test]
fn many_elements_at_once_keep_their_order() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (count, longest) in [(1, 9000), (3, 300), (50, 20), (2000, 20), (30, 12_000)].repeat(5) {
        let texts: Vec<_> = (0..count).map(|_| "7".repeat(rng.usize(..longest))).collect();
        let texts: Vec<_> = texts.iter().map(String::as_bytes).collect();
        let elements = || texts.iter().copied().map(Element::from);
        let (mut builder, mut record) = (ListBuilder::default(), Record::empty(Kind::List, b"k"));
        elements().for_each(|element| builder.push(element));
        builder.finish(&mut record);
        ListMut::new(&mut record).push_all(End::Head, &texts);
        ListMut::new(&mut record).push_all(End::Tail, &texts);
        let expected = elements().rev().chain(elements()).chain(elements());
        let list = List::new(&record);
        assert_eq!(list.len(), 3 * count);
        assert!(list.iter().eq(expected.clone()));
        assert!(list.walk(End::Tail, count + 1).eq(expected.rev().skip(count + 1)));
    }
}

#[test]
fn a_long_element_moves_between_lists_without_being_copied() {
    let text = vec![b'x'; 100_000];
    let [mut source, mut target] = [(); 2].map(|()| Record::empty(Kind::List, b"k"));
    ListMut::new(&mut source).push_all(End::Tail, &[b"short", &text]);
    let Some(item @ Item::Long(long)) = List::new(&source).walk(End::Tail, 0).next_item() else {
        panic!("the element is long");
    };
    ListMut::new(&mut target).push(End::Head, item);
    assert_eq!(std::sync::Arc::strong_count(&long.buffer), 2);
    drop(source);
    assert_eq!(texts(List::new(&target).iter()), [text]);
}
