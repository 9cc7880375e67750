//! Wardens under seeded crashes, pauses, partitions, late messages and drifting clocks.
//!
//! Raft is modelled as what it promises: one order of proposals, each of which may be late or
//! lost, and which nodes learn of at their own pace. `SIMULATION_SEEDS` sets how many runs there are.

mod world;

use world::{TIMEOUT_MS, World};

use super::{Order, Policy};

const SAFE: Policy = Policy {
    timeout_ms: TIMEOUT_MS,
    synchronous: true,
    min_in_sync: 0,
    eligible: true,
    keeps_data: true,
};

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SIMULATION_SEEDS").map_or(40, |count| count.parse().unwrap())
}

/// Runs with faults and then without, after which every shard must be whole and serving.
fn storm(seed: u64, shards: usize, size: usize, policy: Policy) -> Result<World, String> {
    let mut world = World::new(seed, shards, size, policy);
    for _ in 0..60 {
        (0..shards).for_each(|_| world.injure());
        world.run(500).map_err(|violation| format!("seed {seed}: {violation}"))?;
    }
    world.heal();
    world.run(8 * TIMEOUT_MS).map_err(|violation| format!("seed {seed}: {violation}"))?;
    for shard in 0..shards {
        assert_eq!(world.shard(shard).in_sync.len(), size - 1, "seed {seed}");
        assert!(world.time_to_write(shard) < 500, "seed {seed}");
    }
    Ok(world)
}

#[test]
fn histories_stay_linearizable_and_shards_recover() {
    let mut failovers = 0;
    for seed in seeds() {
        let policy = Policy { min_in_sync: usize::from(seed % 4 == 3), ..SAFE };
        failovers += storm(seed, 1, 2 + seed as usize % 3, policy).unwrap().failovers;
    }
    assert!(failovers >= 2 * seeds().end, "only {failovers} failovers were tried");
}

#[test]
fn a_hundred_nodes() {
    let world = storm(1, 25, 4, SAFE).unwrap();
    println!("{} failovers, {} replies checked", world.failovers, world.replies);
}

#[test]
fn the_same_check_fails_without_synchronous_replication() {
    assert!((0..12).any(|seed| storm(seed, 1, 3, Policy { synchronous: false, ..SAFE }).is_err()));
}

fn calm(policy: Policy) -> World {
    let mut world = World::new(7, 1, 3, policy);
    world.run(2 * TIMEOUT_MS).unwrap();
    assert_eq!(world.shard(0).in_sync.len(), 2);
    world
}

#[test]
fn writes_resume_soon_after_the_timeout_when_the_primary_dies() {
    let mut world = calm(SAFE);
    world.crash(0, u64::MAX);
    assert!((TIMEOUT_MS * 3 / 4..TIMEOUT_MS + 700).contains(&world.time_to_write(0)));
}

#[test]
fn a_primary_that_restarts_is_replaced_at_once() {
    let mut world = calm(SAFE);
    world.crash(0, 50);
    assert!(world.time_to_write(0) < TIMEOUT_MS * 3 / 4);
    assert_ne!(world.shard(0).primary.node, world.id(0));
}

#[test]
fn a_primary_carries_on_alone_unless_a_minimum_is_set() {
    for (min_in_sync, serves) in [(0, true), (1, false)] {
        let mut world = calm(Policy { min_in_sync, ..SAFE });
        [1, 2].into_iter().for_each(|node| world.crash(node, u64::MAX));
        world.run(100).unwrap();
        assert_eq!(world.time_to_write(0) < TIMEOUT_MS, serves);
    }
}

#[test]
fn a_shard_serves_while_raft_has_no_leader() {
    let mut world = calm(SAFE);
    world.raft_down_until = u64::MAX;
    world.run(5 * TIMEOUT_MS).unwrap();
    assert!(world.time_to_write(0) < 200);
}

#[test]
fn a_replica_that_is_not_in_sync_waits_for_an_operator() {
    let mut world = calm(SAFE);
    [1, 2].into_iter().for_each(|node| world.crash(node, 2 * TIMEOUT_MS));
    world.run(TIMEOUT_MS).unwrap();
    world.crash(0, u64::MAX);
    world.order(1, Order::Force);
    world.run(5 * TIMEOUT_MS).unwrap();
    assert_eq!(world.shard(0).primary.node, world.id(0));
    world.order(1, Order::Takeover);
    world.run(TIMEOUT_MS).unwrap();
    assert_eq!(world.shard(0).primary.node, world.id(1));
}

#[test]
fn a_handover_does_not_wait_for_the_timeout() {
    let mut world = calm(SAFE);
    world.order(2, Order::Handover);
    world.run(TIMEOUT_MS / 2).unwrap();
    assert_eq!((world.shard(0).primary.node, world.shard(0).in_sync.len()), (world.id(2), 2));
    assert!(world.time_to_write(0) < 200);
}

#[test]
fn a_forced_failover_sits_out_the_old_primarys_lease() {
    let mut world = calm(SAFE);
    world.quieten(0, 9 * TIMEOUT_MS);
    world.run(300).unwrap();
    world.isolate(0, 9 * TIMEOUT_MS);
    world.order(1, Order::Force);
    assert!((TIMEOUT_MS * 3 / 4..2 * TIMEOUT_MS).contains(&world.time_to_write(0)));
}
