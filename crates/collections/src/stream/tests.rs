use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

type Pairs = Vec<[Vec<u8>; 2]>;

fn text(rng: &mut Rng, alphabet: &[u8], length: usize) -> Vec<u8> {
    (0..length).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

fn uuid(rng: &mut Rng) -> Vec<u8> {
    [8, 4, 4, 4, 12].map(|length| text(rng, b"0123456789abcdef", length)).join(&b'-')
}

fn any_value(rng: &mut Rng) -> Vec<u8> {
    let length = rng.usize(..70);
    let mut value = match rng.u8(..8) {
        0 => (rng.u64(..) >> rng.u32(..64)).to_string().into_bytes(),
        1 => text(rng, b"-.00112399", [length % 6, length % 22][length / 35]),
        2 => text(rng, b"0123456789abcdef", length),
        3 => text(rng, b"azAZ09-_", length),
        4 => uuid(rng),
        5 => b"a sentence that repeats".repeat(length / 8),
        6 if rng.u8(..100) == 0 => vec![b'x'; length * 400],
        6 => Vec::new(),
        _ => format!("{:.*}", length % 18, rng.f64() * 30.0 - 10.0).into_bytes(),
    };
    if !value.is_empty() && rng.u8(..8) == 0 {
        let index = rng.usize(..value.len());
        value[index] = rng.u8(..);
    }
    value
}

fn owned(entry: Entry) -> (StreamId, Pairs) {
    let mut pairs = Vec::new();
    entry.for_each(|name, value| pairs.push([name.to_vec(), value.to_vec()]));
    assert_eq!(pairs.len(), entry.pair_count());
    (entry.id, pairs)
}

fn exact(threshold: Threshold, references: References) -> Trim {
    Trim { threshold, approximate: false, limit: u64::MAX, references }
}

fn numbered(count: u64, value: &[u8], limits: NodeLimits) -> Stream {
    let mut stream = Stream::default();
    for ms in 1..=count {
        stream.entries.append(StreamId::new(ms, 0), &[[b"f", value]], limits).unwrap();
    }
    stream
}

#[test]
fn entries_agree_with_a_map() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let limits = NodeLimits {
            entries: [100, 0, 3][seed as usize % 3],
            bytes: [4096, 0][seed as usize % 2],
        };
        let mut stream = Stream::default();
        let mut model = BTreeMap::<StreamId, Pairs>::new();
        for _ in 0..2500 {
            let last = stream.entries.history().last_id;
            let mut pick = || match model.keys().nth(rng.usize(..=model.len())) {
                Some(id) if rng.bool() => *id,
                Some(id) => id.successor().unwrap(),
                None => last,
            };
            let (low, high) = (pick(), pick());
            match rng.u8(..100) {
                ..65 => {
                    let id = match rng.u16(..1000) {
                        0 if last.ms < 1 << 63 => StreamId::new(last.ms + (1 << 62), u64::MAX),
                        ..500 => last.successor().unwrap(),
                        500..900 => StreamId::new(last.ms + rng.u64(1..40), 0),
                        _ => StreamId::new(last.ms + 1, rng.u64(..)),
                    };
                    let names = if rng.u8(..5) == 0 { rng.u8(1..4) } else { 2 };
                    let pairs: Pairs =
                        (0..names).map(|name| [vec![name], any_value(rng)]).collect();
                    stream.entries.append(id, &pairs, limits).unwrap();
                    assert_eq!(
                        stream.entries.append(id, &pairs, limits),
                        Err(AppendError::NotAscending)
                    );
                    model.insert(id, pairs);
                }
                65..75 => assert_eq!(stream.entries.delete(low), model.remove(&low).is_some()),
                75..78 => {
                    for _ in 0..rng.u8(..6) {
                        model.pop_last().inspect(|(id, _)| assert!(stream.entries.delete(*id)));
                    }
                    let history = History {
                        last_id: model.keys().next_back().copied().unwrap_or(low),
                        ..History::default()
                    };
                    assert!(stream.entries.set_history(history));
                }
                78 if rng.u8(..4) == 0 => {
                    let before = model.len();
                    model = model.split_off(&low);
                    let threshold = if rng.bool() {
                        Threshold::MinId(low)
                    } else {
                        Threshold::MaxLen(model.len() as u64)
                    };
                    let trimmed = stream.trim(exact(threshold, References::Keep), |_, _| ());
                    assert_eq!(trimmed.count as usize, before - model.len(), "seed {seed}");
                }
                _ => {
                    let limit = [1, 2, 150][rng.usize(..3)];
                    let high = if rng.bool() { high } else { StreamId::MAX };
                    let within = model.iter().filter(|(id, _)| (low..=high).contains(id));
                    let cloned = |(id, pairs): (&StreamId, &Pairs)| (*id, pairs.clone());
                    let mut seen = Vec::new();
                    let expected: Vec<_> = if rng.bool() {
                        stream.entries.scan(low..=high, limit, |entry| seen.push(owned(entry)));
                        within.take(limit).map(cloned).collect()
                    } else {
                        stream
                            .entries
                            .scan_back(low..=high, limit, |entry| seen.push(owned(entry)));
                        within.rev().take(limit).map(cloned).collect()
                    };
                    assert_eq!(seen, expected, "seed {seed}");
                    assert_eq!(
                        stream.entries.get(low, owned),
                        model.get_key_value(&low).map(cloned)
                    );
                    assert_eq!(
                        stream.entries.has_after(low),
                        model.keys().next_back() > Some(&low)
                    );
                }
            }
            assert_eq!(stream.entries.len() as usize, model.len(), "seed {seed}");
            assert_eq!(stream.entries.first_id().as_ref(), model.keys().next(), "seed {seed}");
            assert_eq!(stream.entries.top_id().as_ref(), model.keys().next_back(), "seed {seed}");
        }
    }
}

#[test]
fn pending_lists_agree_with_a_map() {
    let rng = &mut Rng::with_seed(1);
    let mut group = Group::default();
    let mut model = BTreeMap::<StreamId, Pending>::new();
    for step in 1..20_000 {
        let name = [rng.u8(..3)];
        let (consumer, _) = group.see_consumer(&name, 0);
        let id = StreamId::new(if rng.bool() { step } else { rng.u64(..step) }, 0);
        let near = model.range(id..).next().or(model.first_key_value()).map_or(id, |(id, _)| *id);
        match rng.u16(..3000) {
            0 => {
                let before = model.len();
                model.retain(|_, pending| pending.consumer != consumer);
                assert_eq!(group.remove_consumer(&name), Some(before - model.len()));
            }
            1..10 => {
                let expected = model.range(id..).map(|(id, pending)| (*id, *pending));
                assert!(group.pending_from(id).eq(expected.clone()));
                let own = expected.filter(|(_, pending)| pending.consumer == consumer);
                assert!(group.pending_of(group.consumer(consumer), id).eq(own));
            }
            10..1200 => assert_eq!(group.acknowledge(near), model.remove(&near).is_some()),
            _ => {
                let pending = Pending { consumer, delivery_time_ms: 0, delivery_count: step };
                assert_eq!(group.set_pending(id, pending), model.insert(id, pending));
            }
        }
        assert_eq!(group.pending(id).as_ref(), model.get(&id));
        assert_eq!(group.last_pending_id().as_ref(), model.keys().next_back());
        assert_eq!(group.pending_count(), model.len());
        assert_eq!(group.consumers().map(Consumer::pending_count).sum::<usize>(), model.len());
    }
}

#[test]
fn approximate_trimming_removes_whole_nodes() {
    let removed = |value: &[u8], entries, bytes, limit| {
        let trim =
            Trim { approximate: true, limit, ..exact(Threshold::MaxLen(250), References::Keep) };
        numbered(1000, value, NodeLimits { entries, bytes }).trim(trim, |_, _| ()).count
    };
    assert_eq!(removed(b"v", 100, 4096, u64::MAX), 700);
    assert_eq!(removed(b"v", 100, 4096, 299), 200);
    assert_eq!(removed(b"v", 300, 0, u64::MAX), 600);
    assert_eq!(removed(b"v", 0, 0, u64::MAX), 0);
    // Redis fits 36 of these in a node.
    assert_eq!(removed(&[b'v'; 100], 100, 4096, u64::MAX), 720);
}

#[test]
fn trimming_can_spare_or_release_pending_entries() {
    let id = |ms| StreamId::new(ms, 0);
    let mut stream = numbered(10, b"v", NodeLimits { entries: 3, bytes: 0 });
    stream.add_group(b"g", Progress::default());
    let (group, entries) = stream.group_mut(b"g").unwrap();
    let (consumer, _) = group.see_consumer(b"c", 0);
    assert_eq!(group.deliver(entries, Some(consumer), 6, 0, |_| ()), 6);
    assert_eq!((group.progress.entries_read, group.progress.lag(entries)), (Some(6), Some(4)));
    assert!([1, 3, 5, 6].into_iter().all(|ms| group.acknowledge(id(ms))));

    let within_node = exact(Threshold::MaxLen(8), References::Respect);
    let mut held = stream.clone();
    held.group_mut(b"g").unwrap().0.set_pending(id(3), Pending::first(consumer, 0));
    assert_eq!(held.trim(within_node, |_, _| ()).count, 1);

    let trimmed =
        stream.trim(exact(Threshold::MaxLen(0), References::Respect), |_, _| unreachable!());
    assert_eq!(trimmed, Trimmed { count: 4, past_spared: [3, 5, 6].map(id).into() });
    let mut released = Vec::new();
    stream.trim(exact(Threshold::MaxLen(3), References::Delete), |_, id| released.push(id));
    assert_eq!(released, [id(2), id(4)]);
    assert_eq!(stream.entries.first_id(), Some(id(8)));
}

#[test]
fn typical_entries_are_small() {
    fn bytes_per_entry(mut pairs: impl FnMut(&mut Rng) -> Vec<[Vec<u8>; 2]>) -> usize {
        let (mut stream, rng) = (Stream::default(), &mut Rng::with_seed(7));
        for index in 0..10_000 {
            let id = StreamId::new(1_700_000_000_000 + index / 3, index % 3);
            stream.entries.append(id, &pairs(rng), NodeLimits::default()).unwrap();
        }
        stream.memory_bytes() / 10_000
    }
    let pair = |name: &str, value: Vec<u8>| [name.into(), value];
    let number = |rng: &mut Rng| rng.u32(..1_000_000).to_string().into_bytes();
    assert!(bytes_per_entry(|rng| vec![pair("reading", number(rng))]) <= 7);
    assert!(
        bytes_per_entry(|rng| vec![pair("token", text(rng, b"ghijkLMNOP0123456789", 32))]) <= 28
    );
    let event = |rng: &mut Rng| {
        let kind = ["order.created", "order.shipped"][rng.usize(..2)];
        vec![pair("id", uuid(rng)), pair("kind", kind.into()), pair("user", number(rng))]
    };
    assert!(bytes_per_entry(event) <= 32);
}
