//! Which node serves a key or a channel.

use mooli_testkit::{Server, wait_until};

use super::{cluster, fails, field};
use crate::start;

#[test]
fn a_standalone_server_says_that_it_is_one() {
    let server = start(&[]);
    for command in ["CLUSTER INFO", "CLUSTER KEYSLOT a", "CLUSTER RESET", "READONLY", "ASKING"] {
        fails(server.client().run(command), "ERR This instance has cluster support disabled");
    }
}

#[test]
fn commands_transactions_and_scripts_are_routed_by_slot() {
    let cluster = cluster(2, 0);
    let mut low = cluster.nodes[0].client();
    let moved = format!("MOVED 12182 127.0.0.1:{}", cluster.nodes[1].port());
    assert_eq!(low.run("MSET bar 1 {bar}2 2"), "OK");
    fails(low.run("GET foo"), &moved);
    fails(low.run("MGET bar b"), "CROSSSLOT");
    fails(low.run("SELECT 1"), "ERR SELECT is not allowed in cluster mode");
    fails(low.run("SORT {bar}list BY weight*"), "ERR BY option of SORT denied in Cluster mode");
    assert!(low.run("SORT {bar}list BY {bar}weight*").items().is_empty());
    assert_eq!(low.run("CLUSTER COUNTKEYSINSLOT 5061").integer(), 2);

    assert_eq!(
        [low.run("MULTI"), low.run("INCR bar"), low.run("INCR b")],
        ["OK", "QUEUED", "QUEUED"]
    );
    fails(low.run("EXEC"), "CROSSSLOT");
    assert_eq!(low.run("GET bar"), "1");

    let mut eval = |script: &str| low.call(&["EVAL", script, "1", "bar"]);
    assert!(eval("return redis.call('GET', 'b')").is_null());
    fails(
        eval("return redis.call('GET', 'foo')"),
        "ERR Script attempted to access a non local key",
    );
    fails(
        eval("#!lua\nreturn redis.call('GET', 'b')"),
        "ERR Script attempted to access keys that do not hash",
    );
    assert!(eval("#!lua flags=allow-cross-slot-keys\nreturn redis.call('GET', 'b')").is_null());
    fails(eval("#!lua flags=no-cluster\nreturn 1"), "ERR Can not run script on cluster");

    assert_eq!(low.run("CLUSTER DELSLOTS 12182"), "OK");
    fails(low.run("GET foo"), "CLUSTERDOWN Hash slot not served");
    fails(low.run("GET bar"), "CLUSTERDOWN The cluster is down");
    assert_eq!(low.run("CONFIG SET cluster-require-full-coverage no"), "OK");
    wait_until("the rest is served", || low.run("GET bar") == "1");
}

#[test]
fn a_moving_slot_is_served_where_its_keys_are() {
    let cluster = cluster(2, 0);
    let [mut source, mut blocked, mut listener, mut target] =
        [0, 0, 0, 1].map(|at| cluster.nodes[at].client());
    let [here, there] = [0, 1].map(|at| format!("5061 127.0.0.1:{}", cluster.nodes[at].port()));
    source.run("SET bar 1");
    blocked.send(&["BLPOP", "{bar}list", "0"]);
    listener.run("SSUBSCRIBE {bar}news");
    source.await_blocked(1);
    assert_eq!(target.run(&format!("CLUSTER SETSLOT 5061 IMPORTING {}", cluster.ids[0])), "OK");
    assert_eq!(source.run(&format!("CLUSTER SETSLOT 5061 MIGRATING {}", cluster.ids[1])), "OK");

    assert_eq!(source.run("GET bar"), "1");
    fails(source.run("SET {bar}new 1"), &format!("ASK {there}"));
    fails(source.run("MGET bar {bar}new"), "TRYAGAIN");
    assert_eq!([target.run("ASKING"), target.run("SET {bar}new 1")], ["OK", "OK"]);
    fails(target.run("GET {bar}new"), &format!("MOVED {here}"));
    let give = format!("CLUSTER SETSLOT 5061 NODE {}", cluster.ids[1]);
    fails(source.run(&give), "ERR Can't assign hashslot 5061");

    // This is how `valkey-cli --cluster fix` gives a slot an owner.
    let replies = target.pipeline([
        &["MULTI"][..],
        &["CLUSTER", "DELSLOTS", "5061"],
        &["CLUSTER", "ADDSLOTS", "5061"],
        &["EXEC"],
    ]);
    assert_eq!(replies[3].items(), ["OK", "OK"]);
    assert_eq!(target.run("GET {bar}new"), "1");
    fails(blocked.read(), &format!("MOVED {there}"));
    assert_eq!(listener.read().items()[..2], ["sunsubscribe", "{bar}news"]);
    wait_until("the old owner drops its keys", || source.run("DBSIZE").integer() == 0);
}

#[test]
fn sharded_messages_stay_in_their_shard_and_others_reach_every_node() {
    let cluster = cluster(2, 1);
    let mut listeners: Vec<_> = cluster.nodes.iter().map(Server::client).collect();
    listeners.iter_mut().for_each(|listener| _ = listener.run("SUBSCRIBE bar"));
    [0, 2].into_iter().for_each(|at| _ = listeners[at].run("SSUBSCRIBE bar"));
    fails(listeners[1].run("SSUBSCRIBE bar"), "MOVED 5061");
    let received =
        || field(&cluster.nodes[3], "cluster_stats_bytes_received").parse::<usize>().unwrap();
    let (before, large) = (received(), "x".repeat(1 << 20));
    for from in [0, 2] {
        let mut publisher = cluster.nodes[from].client();
        assert_eq!(publisher.call(&["SPUBLISH", "bar", &large]).integer(), 1);
        publisher.run("PUBLISH bar all");
        for (at, listener) in listeners.iter_mut().enumerate() {
            if at % 2 == 0 {
                assert_eq!(listener.read().items(), ["smessage", "bar", &large]);
            }
            assert_eq!(listener.read().items(), ["message", "bar", "all"]);
        }
    }
    assert!(received() - before < large.len());
}
