//! The cluster clients of redis-py and ioredis, working on through a reshard and a failover.
//!
//! Each program prints a line for every round in which it has checked its keys and heard from
//! all its sharded channels, and ends when its input does.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use mooli_testkit::{Cluster, wait_until};

use crate::applications::{PYTHON, command};
use crate::mooli;

fn survives(program: &[&str]) {
    let mut cluster = Cluster::start(&mooli(), 3, 1, Cluster::WATCHFUL);
    let mut command = command(&cluster.nodes, program);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut rounds = BufReader::new(child.stdout.take().unwrap()).lines();
    // The rounds are numbered by a key, so those after a change can be told from those before.
    let mut goes_on = |cluster: &Cluster, what: &str| {
        let next = super::router(cluster).insist("INCRBY round 0").integer() + 2;
        let reached = rounds.any(|line| line.unwrap().parse::<i64>().unwrap() >= next);
        assert!(reached, "{program:?} ended {what}");
    };
    goes_on(&cluster, "at the start");

    let [a, b] = ["{a}", "{b}"].map(|tag| cluster.slot_of(tag));
    cluster.move_slot(a, 1);
    goes_on(&cluster, "when a slot moved key by key");
    assert_eq!(cluster.start_migration(b..=b, 1), "OK");
    assert_eq!(cluster.await_migrations(0), ["success"]);
    goes_on(&cluster, "when a slot moved atomically");
    cluster.wait_until_whole();
    cluster.nodes[1].kill();
    wait_until("a replica has taken over", || cluster.primary_of(a) == 4);
    goes_on(&cluster, "at a failover");

    drop(child.stdin.take());
    rounds.for_each(drop);
    assert!(child.wait().unwrap().success());
}

#[test]
#[ignore = "needs Python: run scripts/test-peers"]
fn redis_py_works_through_a_reshard_and_a_failover() {
    survives(&[PYTHON, "tests/apps/cluster_client.py"]);
}

#[test]
#[ignore = "needs Node.js: run scripts/test-peers"]
fn ioredis_works_through_a_reshard_and_a_failover() {
    survives(&["node", "tests/apps/cluster_client.js"]);
}
