use super::*;

pub fn id(number: usize) -> Id {
    let mut id = Id::default();
    id.0[..8].copy_from_slice(&(number as u64).to_be_bytes());
    id
}

fn life(number: usize) -> Life {
    Life { node: id(number), boot: 1 }
}

fn join(number: usize, raft_id: u64, slots: SlotSet) -> Change {
    let member = Member { shard: id(number), raft_id, address: Address::default(), failed: false };
    Change::Join { life: life(number), member, slots }
}

/// Shard `n` has slot `n`, and `size` nodes of which the first is its primary.
pub fn topology(shards: usize, size: usize) -> Topology {
    let mut changes = Vec::new();
    for number in 0..shards * size {
        changes.push(join(number, number as u64, SlotSet::default()));
        let (node, primary) = (id(number), id(number / size * size));
        changes.push(match node == primary {
            true => Change::AddSlots { slots: slots([(number / size) as Slot]), to: node },
            false => Change::Replicate { node, primary },
        });
    }
    Topology::default().after(&changes).unwrap()
}

fn slots<const N: usize>(slots: [Slot; N]) -> SlotSet {
    slots.into_iter().collect()
}

#[test]
fn of_two_proposals_at_one_epoch_only_the_first_counts() {
    let start = topology(1, 3);
    let lead = |number| Change::Lead {
        epoch: start.shard_of(id(0)).epoch,
        primary: life(number),
        in_sync: [].into(),
    };
    assert_eq!(start.after(&[lead(1)]).unwrap().after(&[lead(2)]), Err(Rejection::Outdated));
}

#[test]
fn a_forgotten_primarys_slots_stay_only_with_an_in_sync_replica() {
    let start = topology(1, 3);
    let forget = Change::Forget(id(0));
    assert!(start.after(std::slice::from_ref(&forget)).unwrap().assigned().is_empty());
    let listed = Change::Lead {
        epoch: start.shard_of(id(0)).epoch,
        primary: life(0),
        in_sync: [life(2)].into(),
    };
    let end = start.after(&[listed, forget]).unwrap();
    assert_eq!((end.shard_of(id(1)).primary, end.assigned()), (life(2), slots([0])));
}

#[test]
fn a_slot_is_abandoned_from_when_another_shard_has_it_until_it_is_swept_or_wanted_again() {
    let start = topology(2, 1);
    let abandoned = |steps: &[&Change]| {
        let after = |before: Topology, step: &&Change| before.after(&[(*step).clone()]).unwrap();
        let end = steps.iter().fold(start.clone(), after);
        [0, 1].map(|node| end.shard_of(id(node)).abandoned.iter().collect::<Vec<_>>())
    };
    let none: [Vec<Slot>; 2] = Default::default();
    let give = |to| Change::Assign { slots: slots([0]), to: id(to) };
    assert_eq!(abandoned(&[&Change::DeleteSlots(slots([0]))]), none);
    assert_eq!(abandoned(&[&give(1)]), [vec![0], vec![]]);
    assert_eq!(abandoned(&[&give(1), &give(0)]), [vec![], vec![0]]);

    let begin = |from, to| {
        let transfer =
            Transfer { slots: slots([0]), from: life(from), to: life(to), frozen: false };
        Change::Transfer(id(9), Stage::Begin(transfer))
    };
    let end = |stage| Change::Transfer(id(9), stage);
    assert_eq!(abandoned(&[&begin(0, 1), &end(Stage::Finish)]), [vec![0], vec![]]);
    assert_eq!(abandoned(&[&begin(0, 1), &end(Stage::Abort)]), [vec![], vec![0]]);
    for release in [
        Change::Swept { by: id(0), slots: slots([0]) },
        Change::Mark { slot: 0, on: id(0), mark: Mark::ImportingFrom(id(1)) },
        begin(1, 0),
    ] {
        assert_eq!(abandoned(&[&give(1), &release]), none, "{release:?}");
    }
}

#[test]
fn a_node_cannot_bring_slots_that_are_taken() {
    assert_eq!(topology(2, 1).after(&[join(5, 5, slots([1, 9]))]), Err(Rejection::Busy(1)));
}

#[test]
fn sets_of_slots_are_written_as_ranges_and_checked_when_read() {
    assert_eq!(
        serde_json::to_string(&slots([0, 63, 64, 16383])).unwrap(),
        "[[0,0],[63,64],[16383,16383]]"
    );
    for bad in ["[[0,16384]]", "[[2,1]]", "[[0,5],[5,6]]"] {
        assert!(serde_json::from_str::<SlotSet>(bad).is_err(), "{bad}");
    }
}

#[test]
fn no_run_of_changes_leaves_a_topology_that_contradicts_itself() {
    let (mut rng, mut topology, mut made) = (fastrand::Rng::with_seed(1), topology(3, 2), 0);
    for _ in 0..4000 {
        let (one, other, slot) = (rng.usize(..7), rng.usize(..7), rng.u16(..6));
        let epoch = topology.members.get(&id(one)).map_or(0, |it| topology.shards[&it.shard].epoch);
        let change = match rng.u8(..9) {
            0 => join(one, rng.u64(..2), slots([slot])),
            1 => join(one, rng.u64(..2), slots([])),
            2 => Change::Forget(id(one)),
            3 => Change::Replicate { node: id(one), primary: id(other) },
            4 => Change::Assign { slots: slots([slot]), to: id(one) },
            5 => Change::DeleteSlots(slots([slot])),
            6 => Change::Mark { slot, on: id(one), mark: Mark::MigratingTo(id(other)) },
            7 => Change::Mark { slot, on: id(one), mark: Mark::ImportingFrom(id(other)) },
            _ => Change::Lead { epoch, primary: life(one), in_sync: [life(other)].into() },
        };
        if let Ok(next) = topology.after(std::slice::from_ref(&change)) {
            assert!(next.is_consistent(), "{change:?}");
            let epochs: BTreeSet<_> = next.shards.values().map(|shard| shard.epoch).collect();
            assert_eq!(epochs.len(), next.shards.len(), "{change:?}");
            (topology, made) = (next, made + 1);
        }
    }
    assert!(made > 1000);
}
