//! Slots that move between the nodes of a cluster.

use std::time::{Duration, Instant};

use mooli_testkit::{Cluster, Router, dump, wait_until};

use super::{field, settings};

/// The slot of `{b}`, which the first of two shards has.
const SLOT: usize = 3300;

fn start(shards: usize) -> Cluster {
    Cluster::start(&crate::program(), shards, 0, &settings(&["--io-threads", "2"]))
}

/// Starts a migration that cannot get anywhere until the target is sent SIGCONT.
fn start_stuck(cluster: &Cluster) {
    let mut source = cluster.nodes[0].client();
    cluster.nodes[2].signal(libc::SIGSTOP);
    wait_until("a running node leads", || {
        cluster.ids[..2].contains(&field(&cluster.nodes[0], "cluster_raft_leader"))
    });
    let command = format!("CLUSTER MIGRATESLOTS SLOTSRANGE {SLOT} {SLOT} NODE {}", cluster.ids[2]);
    assert_eq!(source.run(&command), "OK");
    wait_until("the snapshot has been taken", || {
        *source.run("CLUSTER GETSLOTMIGRATIONS").items()[0].field("state") == "snapshotting"
    });
}

#[test]
fn every_kind_of_key_moves_and_outlives_a_crash() {
    let mut cluster = start(2);
    let mut source = cluster.nodes[0].client();
    let large = "x".repeat(300_000);
    for command in [
        "SET {b}string 1 EX 1000",
        &format!("SET {{b}}large {large}"),
        "RPUSH {b}list a b",
        "HSETEX {b}hash EX 1000 FIELDS 1 a 1",
        "ZADD {b}zset 1 a",
        "SADD b 1 2",
        "XADD {b}stream 1 a 1",
        "XGROUP CREATE {b}stream group 0",
    ] {
        assert!(!source.run(command).is_error());
    }
    let moving = dump(&mut source);
    assert_eq!(source.run("SET c stays"), "OK");
    let mut waiter = cluster.nodes[0].client();
    waiter.send(&["BLPOP", "{b}empty", "0"]);

    assert_eq!(cluster.start_migration(0..=SLOT, 1), "OK");
    assert_eq!([0, 1].map(|node| cluster.await_migrations(node)), [["success"]; 2]);
    let moved = format!("MOVED {SLOT} {}", cluster.nodes[1].address());
    assert_eq!([source.run("GET b").error(), waiter.read().error()], [&moved; 2]);
    wait_until("the source has dropped the keys", || source.run("DBSIZE").integer() == 1);
    cluster.nodes[1].kill();
    cluster.nodes[1].restart();
    cluster.wait_until_whole();
    let mut target = cluster.nodes[1].client();
    wait_until("the target serves", || !target.run("EXISTS b").is_error());
    moving.assert_same(&dump(&mut target));
}

#[test]
fn writes_during_a_migration_follow_it_and_a_cancelled_one_leaves_nothing() {
    // With a third shard, changes can be agreed while the target is stopped.
    let cluster = start(3);
    let [mut source, mut target] = [0, 2].map(|node| cluster.nodes[node].client());
    source.run("MSET {b}count 10 {b}gone 1");
    start_stuck(&cluster);
    assert_eq!(source.run("CLUSTER CANCELSLOTMIGRATIONS"), "OK");
    assert_eq!(cluster.await_migrations(0), ["cancelled"]);
    assert_eq!(source.run("CLUSTER CANCELSLOTMIGRATIONS").error(), "ERR No migrations ongoing");
    source.run("DEL {b}gone");
    source.run("SET {b}saved 1 EX 8");
    let deadline = Instant::now() + Duration::from_secs(8);

    start_stuck(&cluster);
    assert_eq!(source.run("PERSIST {b}saved").integer(), 1);
    assert_eq!(source.run("INCR {b}count").integer(), 11);
    assert_eq!(
        cluster.start_migration(0..=SLOT, 1).error(),
        "ERR Slot ranges in migrations overlap"
    );
    // The deadline in the snapshot passes.
    std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
    cluster.nodes[2].signal(libc::SIGCONT);
    assert_eq!(cluster.await_migrations(0), ["success", "cancelled"]);
    cluster.wait_until_whole();
    assert_eq!(target.run("DBSIZE").integer(), 2);
    assert_eq!(target.run("GET {b}count"), "11");
    assert_eq!(target.run("TTL {b}saved").integer(), -1);
}

#[test]
fn a_migration_that_cannot_be_whole_fails_and_the_slot_stays() {
    let cluster = start(2);
    let [mut source, mut target] = [0, 1].map(|node| cluster.nodes[node].client());
    let (own, other) = (&cluster.ids[0], &cluster.ids[1]);
    for (words, complaint) in [
        ("SLOTSRANGE 1 2".to_owned(), "syntax error"),
        (format!("SLOTSRANGE 2 1 NODE {other}"), "greater than"),
        (format!("SLOTSRANGE 1 16384 NODE {other}"), "out of range"),
        (format!("SLOTSRANGE 1 5 3 7 NODE {other}"), "overlaps"),
        (format!("SLOTSRANGE 1 1 NODE {other} SLOTSRANGE 9000 9000 NODE {other}"), "not served"),
        (format!("SLOTSRANGE 1 2 NODE {own}"), "can not be this node"),
        ("SLOTSRANGE 1 2 NODE nobody".to_owned(), "Invalid node name"),
    ] {
        let reply = source.run(&format!("CLUSTER MIGRATESLOTS {words}"));
        assert!(reply.error().contains(complaint), "{words}: {reply:?}");
    }
    source.run("SET b 1");
    target.run("CONFIG SET maxmemory 1");
    assert_eq!(cluster.start_migration(SLOT..=SLOT, 1), "OK");
    assert_eq!(cluster.await_migrations(0), ["failed"]);
    let jobs = source.run("CLUSTER GETSLOTMIGRATIONS");
    assert!(jobs.items()[0].field("message").text().contains("OOM"), "{jobs:?}");
    assert_eq!(source.run("INCR b").integer(), 2);
}

#[test]
fn the_keys_of_a_slot_that_has_left_are_dropped_even_after_a_crash() {
    let mut cluster = start(2);
    let [mut source, mut target] = [0, 1].map(|node| cluster.nodes[node].client());
    source.run("SET b old");
    source.run("SET c stays");
    // The node hears of the change while a script keeps it from acting.
    source.run("CONFIG SET busy-reply-threshold 1");
    cluster.nodes[0].client().send(&["EVAL", "while true do end", "0"]);
    wait_until("the script runs", || source.run("PING").is_error());
    assert_eq!(target.run(&format!("CLUSTER SETSLOT {SLOT} NODE {}", cluster.ids[1])), "OK");
    let file = cluster.nodes[0].dir().join("nodes.conf");
    wait_until("the node's file has the change in its snapshot", || {
        for verb in ["DELSLOTS", "ADDSLOTS"] {
            assert_eq!(target.call(&["CLUSTER", verb, "16383"]), "OK");
        }
        std::fs::read_to_string(&file).unwrap().contains(&format!(r#""abandoned":[[{SLOT},"#))
    });
    cluster.nodes[0].kill();
    cluster.nodes[0].restart();
    cluster.wait_until_whole();
    let mut source = cluster.nodes[0].client();
    wait_until("the old key has gone", || source.run("DBSIZE").integer() == 1);
    assert_eq!(source.run("GET c"), "stays");
}

#[test]
fn a_new_primary_takes_no_slots_before_it_replicates() {
    let cluster = super::cluster(2, 1);
    let mut source = cluster.nodes[0].client();
    source.run("SET b 1");
    cluster.nodes[1].signal(libc::SIGSTOP);
    wait_until("the replica has been chosen, and sits out the lease", || {
        cluster.nodes[3].client().run("CLUSTER FAILOVER FORCE");
        source.run("CLUSTER SLOTS").items()[1].items()[2].items()[2] == cluster.ids[3].as_str()
    });
    assert_eq!(cluster.start_migration(SLOT..=SLOT, 3), "OK");
    assert_eq!(cluster.await_migrations(0), ["failed"]);
    assert_eq!(source.run("GET b"), "1");
}

/// Each move by keys puts the target's tokens seconds ahead of its clock, so from the second move
/// on, the clocks alone would make tokens go back.
#[test]
fn fencing_tokens_rise_through_both_kinds_of_migration() {
    let cluster = start(2);
    let mut router = Router::new(cluster.addresses(), Duration::from_secs(60));
    let mut last = 0;
    for (round, atomically) in [false, true, false, false, true].into_iter().enumerate() {
        let target = (round + 1) % 2;
        if atomically {
            assert_eq!(cluster.start_migration(SLOT..=SLOT, target), "OK");
            assert_eq!(cluster.await_migrations(1 - target)[0], "success");
        } else {
            cluster.move_slot(SLOT, target);
        }
        cluster.wait_until_whole();
        let token = router.try_run("LOCK.ACQUIRE b me 60000").unwrap().integer();
        assert!(token > std::mem::replace(&mut last, token), "round {round}");
        assert_eq!(router.try_run("LOCK.RELEASE b me").unwrap().integer(), 1);
    }
}
