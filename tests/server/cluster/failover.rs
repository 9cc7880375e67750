//! Nodes that die or stall.

use mooli_testkit::{Cluster, Server, wait_until};

use super::{await_known, cluster, fails, meet, node, settings};
use crate::program;

#[test]
fn a_replica_takes_over_and_a_primary_that_lost_its_data_does_not_spread_that() {
    let args = settings(&["--save", "", "--cluster-manual-failover-timeout", "120000"]);
    let mut cluster = Cluster::start(&program(), 1, 2, &args);
    assert_eq!(cluster.nodes[0].client().run("SET kept 1"), "OK");
    let mut replica = cluster.nodes[1].client();
    fails(replica.run("GET kept"), "MOVED");
    replica.run("READONLY");
    wait_until("the replica has applied it", || replica.run("GET kept") == "1");
    fails(replica.run("DEL kept"), "MOVED");

    cluster.nodes[0].kill();
    cluster.nodes[0].restart();
    wait_until("a replica serves", || {
        cluster.nodes[1..].iter().any(|node| node.client().run("GET kept") == "1")
    });
    cluster.wait_until_whole();
    assert_eq!(cluster.nodes[0].client().run("CLUSTER FAILOVER"), "OK");
    wait_until("the first node serves again", || cluster.nodes[0].client().run("GET kept") == "1");
}

#[test]
fn a_primary_that_was_paused_and_replaced_answers_nothing() {
    let cluster = Cluster::start(&program(), 1, 2, &settings(Cluster::WATCHFUL));
    let [mut reader, mut writer] = [0, 0].map(|at| cluster.nodes[at].client());
    assert_eq!([reader.run("SET key old"), writer.run("PING")], ["OK", "PONG"]);
    cluster.nodes[0].signal(libc::SIGSTOP);
    wait_until("a replica serves", || {
        cluster.nodes[1..].iter().any(|node| node.client().run("SET key new") == "OK")
    });
    reader.send(&["GET", "key"]);
    writer.send(&["FLUSHALL"]);
    cluster.nodes[0].signal(libc::SIGCONT);
    for reply in [reader.try_read(), writer.try_read()].into_iter().flatten() {
        assert!(reply.is_error(), "{reply:?}");
    }
    cluster.wait_until_whole();
    assert_eq!(cluster.nodes[cluster.primary_of(0)].client().run("GET key"), "new");
}

#[test]
fn a_whole_cluster_survives_being_killed() {
    let mut cluster = cluster(2, 1);
    // Enough changes for Raft to cut its log back.
    for verb in ["DELSLOTS", "ADDSLOTS"].repeat(35) {
        assert_eq!(cluster.nodes[0].client().run(&format!("CLUSTER {verb} 1")), "OK");
    }
    assert_eq!(cluster.nodes[0].client().run("SET bar 1"), "OK");
    cluster.nodes.iter_mut().for_each(Server::kill);
    cluster.nodes.iter_mut().for_each(Server::restart);
    cluster.wait_until_whole();
    assert_eq!(cluster.nodes[cluster.primary_of(5061)].client().run("GET bar"), "1");

    cluster.adopt(node(&[]));
    assert_eq!(cluster.nodes[3].client().run(&meet(&cluster.nodes[4])), "OK");
    // It can learn of the others only from a snapshot.
    await_known(&cluster.nodes[4], 5);
}
