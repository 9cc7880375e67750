//! Cluster mode, with real nodes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use mooli_testkit::{Client, Cluster, Server, Value, wait_until};

use crate::{program, refusal, start};

const QUICK: &[&str] = &["--cluster-node-timeout", "2000", "--io-threads", "1"];

fn cluster(shards: usize, replicas: usize) -> Cluster {
    Cluster::start(&program(), shards, replicas, QUICK)
}

fn lone(args: &[&[&str]]) -> Cluster {
    Cluster::lone(args.iter().map(|args| Cluster::node(&program(), &[QUICK, args].concat())))
}

fn bus_port(client: &mut Client) -> u16 {
    client.run("CONFIG GET cluster-port").items()[1].text().parse().unwrap()
}

/// The MEET that names `node`.
fn meet(node: &Server) -> String {
    format!("CLUSTER MEET 127.0.0.1 {} {}", node.port(), bus_port(&mut node.client()))
}

fn field(node: &Server, name: &str) -> String {
    let info = node.client().run("CLUSTER INFO");
    info.text().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap().into()
}

#[track_caller]
fn fails(reply: Value, start: &str) {
    assert!(reply.error().starts_with(start), "{reply:?}");
}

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
    wait_until("the client blocks", || source.info("blocked_clients") == "1");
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

#[test]
fn a_replica_takes_over_and_a_primary_that_lost_its_data_does_not_spread_that() {
    let mut cluster = Cluster::start(&program(), 1, 2, &[QUICK, &["--save", ""]].concat());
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
    let cluster = cluster(1, 2);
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

    cluster.adopt(Cluster::node(&program(), QUICK));
    assert_eq!(cluster.nodes[3].client().run(&meet(&cluster.nodes[4])), "OK");
    wait_until("the newcomer has a snapshot", || {
        field(&cluster.nodes[4], "cluster_known_nodes") == "5"
    });
}

#[test]
fn nodes_leave_and_come_back_but_two_clusters_never_merge() {
    let Cluster { nodes, ids } = lone(&[&[], &[], &[], &[]]);
    for (from, to) in [(0, 1), (2, 3)] {
        assert_eq!(nodes[from].client().run(&meet(&nodes[to])), "OK");
    }
    fails(nodes[0].client().run(&meet(&nodes[2])), "ERR The nodes belong to different clusters");

    let leaving = 2 + usize::from(field(&nodes[2], "cluster_raft_leader") == ids[3]);
    let staying = &nodes[5 - leaving];
    assert_eq!(staying.client().run(&format!("CLUSTER FORGET {}", ids[leaving])), "OK");
    assert_eq!(nodes[leaving].client().run("CLUSTER RESET"), "OK");
    assert_eq!(staying.client().run("CLUSTER ADDSLOTS 7"), "OK");

    let mut mover = nodes[leaving].client();
    assert_eq!(
        [mover.run("CLUSTER ADDSLOTS 7"), nodes[0].client().run("CLUSTER ADDSLOTS 7")],
        ["OK", "OK"]
    );
    fails(mover.run(&meet(&nodes[0])), "ERR Slot 7 is already busy");
    assert_eq!([mover.run("CLUSTER FLUSHSLOTS"), mover.run(&meet(&nodes[0]))], ["OK", "OK"]);
    assert_eq!(field(&nodes[1], "cluster_known_nodes"), "3");
}

#[test]
fn the_bus_admits_only_nodes_that_share_the_secret() {
    let [right, wrong] = [["--cluster-secret", "right"], ["--cluster-secret", "wrong"]];
    let Cluster { nodes, .. } = lone(&[&right, &right, &wrong, &[], &[]]);
    let (first, locked) = (meet(&nodes[0]), meet(&nodes[4]));
    assert_eq!(nodes[4].client().run("ACL SETUSER default >password"), "OK");
    assert_eq!(nodes[1].client().run(&first), "OK");
    thread::scope(|scope| {
        for (from, meeting) in [(&nodes[2], &first), (&nodes[3], &first), (&nodes[3], &locked)] {
            scope.spawn(move || {
                from.client().run(meeting);
                assert_eq!(field(from, "cluster_known_nodes"), "1");
            });
        }
    });
    assert_eq!(field(&nodes[0], "cluster_known_nodes"), "2");
    assert!(nodes[0].output().contains("do not share a secret"));
    assert!(nodes[4].output().contains("nodes need cluster-secret"));
}

#[test]
fn nonsense_on_the_bus_closes_that_link_only() {
    let cluster = cluster(2, 0);
    let bus = ("127.0.0.1", bus_port(&mut cluster.nodes[0].client()));
    let frames: [&[u8]; 4] =
        [b"\xff\xff\xff\xffj", b"\0\0\0\0?", b"\0\0\0\x02j{]", b"\0\0\0\x01p!"];
    for frame in frames {
        let (mut link, mut greeting) = (TcpStream::connect(bus).unwrap(), [0; 44]);
        link.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        link.read_exact(&mut greeting).unwrap();
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, b"");
        let proof = ring::hmac::sign(&key, &[&[1], &greeting[12..], &greeting[12..]].concat());
        link.write_all(&[&greeting, proof.as_ref()].concat()).unwrap();
        link.read_exact(&mut [0; 32]).unwrap();
        link.write_all(frame).unwrap();
        assert_eq!(link.read(&mut [0]).unwrap(), 0);
    }
    assert_eq!(cluster.nodes[1].client().run("CLUSTER SETSLOT 1 STABLE"), "OK");
}

#[test]
fn a_stalled_node_costs_a_publisher_bounded_memory() {
    let cluster = Cluster::start(&program(), 2, 0, &["--cluster-link-sendbuf-limit", "1mb"]);
    let leader = usize::from(field(&cluster.nodes[0], "cluster_raft_leader") == cluster.ids[1]);
    cluster.nodes[1 - leader].signal(libc::SIGSTOP);
    let (mut publisher, message) = (cluster.nodes[leader].client(), "x".repeat(1 << 20));
    (0..64).for_each(|_| _ = publisher.call(&["PUBLISH", "news", &message]));
    assert!(
        field(&cluster.nodes[leader], "cluster_stats_messages_dropped").parse::<u32>().unwrap()
            > 32
    );
}

#[test]
fn a_file_of_version_1_is_read_and_others_are_refused() {
    let mut node = Cluster::node(&program(), QUICK);
    let (path, fixture) =
        (node.dir().join("nodes.conf"), include_str!("../fixtures/nodes-v1.conf"));
    let redis = "07c37dfeb235213a872192d90877d0cd55635b91 :0@0 myself,master - 0 0 0 connected\n";
    let newer = fixture.replace("\"version\":1", "\"version\":2");
    for (text, complaint) in
        [(redis, "perhaps Redis'"), (&newer, "version 2"), (&fixture[..200], "damaged")]
    {
        fs::write(&path, text).unwrap();
        assert!(
            node.try_restart().is_err() && node.output().contains(complaint),
            "{}",
            node.output()
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    fs::write(&path, fixture).unwrap();
    node.restart();
    wait_until("it serves its slots", || node.client().run("SET foo 1") == "OK");
    assert!(node.client().run("CLUSTER NODES").text().contains(" connected 0-16383"));

    let shared = [
        "--cluster-enabled",
        "yes",
        "--cluster-port",
        "1",
        "--cluster-config-file",
        path.to_str().unwrap(),
    ];
    assert!(refusal(&shared).contains("another node is using it"));
}

#[test]
fn one_command_starts_a_cluster_and_later_resumes_it() {
    let is_free = |port: u16| {
        [port, port + 10_000].iter().all(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
    };
    let ports = std::iter::repeat_with(|| fastrand::u16(10_000..20_000));
    let port = ports.into_iter().find(|port| is_free(*port) && is_free(port + 1)).unwrap();
    let dir = tempfile::tempdir().unwrap();
    for count in 1..=2 {
        let mut up = Command::new(program().path());
        up.args(["cluster", "up", "--shards", "2", "--replicas", "0", "--port", &port.to_string()])
            .args(QUICK);
        let mut up = up.current_dir(&dir).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(up.stdout.take().unwrap()).lines();
        let is_up = lines.any(|line| line.unwrap().starts_with("The cluster is up"));
        let reply = Client::tcp(port).and_then(|mut client| client.try_call(&["INCR", "bar"]));
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&up),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        assert!(up.wait().unwrap().success() && is_up);
        assert_eq!(reply.unwrap().integer(), count);
        assert!(Client::tcp(port).is_err());
    }
}
