//! What reaches a replica, and what its clients see.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;

use mooli_testkit::{Value, wait_until};

use crate::{replica_of, start, syncs};

const LIBRARY: &str = "#!lua name=NAME\nredis.register_function('NAME', function() return 7 end)";

#[test]
fn data_and_functions_reach_the_end_of_a_chain() {
    let (primary, middle) = (start(&[]), start(&[]));
    let mut client = primary.client();
    let library = |name| ["FUNCTION", "LOAD", &LIBRARY.replace("NAME", name)].map(String::from);
    client.call(&library("early"));
    middle.client().call(&library("local"));
    middle.client().run("SET local 1");
    middle.follow(&primary);
    client.run("SELECT 3");
    client.run("HSETEX h EX 1000 FIELDS 1 f v");
    middle.assert_mirrors(&primary);

    // The stream does not name its database again for the newcomer.
    let last = replica_of(&middle, &[]);
    client.run("INCR counter");
    client.call(&library("late"));
    last.assert_mirrors(&primary);
    let mut reader = last.client();
    let libraries = reader.run("FUNCTION LIST");
    let mut names: Vec<_> =
        libraries.items().iter().map(|l| l.field("library_name").text()).collect();
    names.sort_unstable();
    assert_eq!(names, ["early", "late"]);
    assert_eq!(reader.info("master_replid"), client.info("master_replid"));
}

#[test]
fn a_replica_refuses_writes_and_leaves_expiry_to_its_primary() {
    let primary = start(&[]);
    let replica = replica_of(&primary, &[]);
    let (mut writer, mut reader) = (primary.client(), replica.client());
    for write in [&["SET", "k", "v"][..], &["EVAL", "return redis.call('del', 'k')", "0"]] {
        assert!(reader.call(write).error().starts_with("READONLY"));
    }
    assert_eq!(reader.run("HELLO 2").field("role").text(), "replica");

    writer.run_all(&["MULTI", "SET k v PX 100", "CLIENT PAUSE 100000 WRITE", "EXEC"]);
    wait_until("the key has arrived", || reader.run("DBSIZE").integer() == 1);
    wait_until("the key is hidden", || reader.run("GET k").is_null());
    assert_eq!(reader.run("DBSIZE").integer(), 1);
    writer.run("CLIENT UNPAUSE");
    wait_until("the primary has deleted it", || reader.run("DBSIZE").integer() == 0);
    assert_eq!(reader.info("expired_keys"), "0");
}

#[test]
fn transactions_and_scripts_are_seen_whole() {
    let primary = start(&[]);
    let replica = replica_of(&primary, &[]);
    let (mut writer, mut reader) = (primary.client(), replica.client());
    let writing = thread::spawn(move || {
        let filler = "x".repeat(100_000);
        for _ in 0..100 {
            writer.pipeline([
                &["MULTI"][..],
                &["INCR", "a"],
                &["SET", "c", &filler],
                &["INCR", "b"],
                &["EXEC"],
            ]);
            writer.call(&["EVAL", "redis.call('incr', 'a') redis.call('incr', 'b')", "0"]);
        }
    });
    wait_until("all has arrived", || {
        let pair = reader.run("MGET a b");
        assert_eq!(pair.items()[0], pair.items()[1]);
        pair.items()[0] == Value::bulk("200")
    });
    writing.join().unwrap();
}

#[test]
fn messages_reach_subscribers_of_a_replica() {
    let primary = start(&[]);
    let replica = replica_of(&primary, &[]);
    for (subscribe, publish) in [("SUBSCRIBE", "PUBLISH"), ("SSUBSCRIBE", "SPUBLISH")] {
        let mut subscriber = replica.client();
        subscriber.call(&[subscribe, "news"]);
        assert_eq!(primary.client().call(&[publish, "news", "hello"]).integer(), 0);
        assert_eq!(subscriber.read().items()[2].text(), "hello");
    }
}

#[test]
fn a_dropped_link_resumes_unless_the_backlog_has_moved_on() {
    let primary = start(&["--repl-backlog-size", "16kb"]);
    let replica = replica_of(&primary, &[]);
    let mut client = primary.client();
    assert!(client.run("CLIENT LIST TYPE replica").text().contains(" flags=S "));
    wait_until("the replica is not counted as a client", || {
        client.info("connected_clients") == "1"
    });
    for (server, kind) in [(&primary, "replica"), (&replica, "master")] {
        let before = syncs(&primary);
        assert_eq!(server.client().call(&["CLIENT", "KILL", "TYPE", kind]).integer(), 1);
        client.run("INCR counter");
        wait_until("it has resumed", || syncs(&primary) == [1, before[1] + 1]);
        replica.assert_mirrors(&primary);
    }

    replica.signal(libc::SIGSTOP);
    client.run("CLIENT KILL TYPE replica");
    client.call(&["SET", "large", &"x".repeat(500_000)]);
    replica.signal(libc::SIGCONT);
    replica.assert_mirrors(&primary);
    assert_eq!(syncs(&primary), [2, 2]);
}

#[test]
fn clean_restarts_of_either_side_resume() {
    let mut primary = start(&["--save", "3600 1"]);
    let port = primary.port().to_string();
    let mut replica = start(&["--save", "3600 1", "--replicaof", "127.0.0.1", &port]);
    replica.assert_mirrors(&primary);
    let mut client = primary.client();
    client.run("SELECT 5");
    client.run("INCR counter");
    replica.assert_mirrors(&primary);

    assert!(replica.stop().success());
    client.run("INCR counter");
    replica.restart();
    replica.assert_mirrors(&primary);
    assert_eq!(syncs(&primary), [1, 1]);

    client.run("INCR counter");
    assert!(primary.stop().success());
    primary.restart();
    primary.client().run("INCR counter");
    replica.assert_mirrors(&primary);
    assert_eq!(syncs(&primary), [0, 1]);
}

#[test]
fn a_replicas_files_follow_a_full_sync() {
    let (primary, mut replica) = (start(&[]), start(&["--appendonly", "yes"]));
    replica.client().run("SET old 1");
    let mut client = primary.client();
    client.run("INCR counter");
    replica.follow(&primary);
    client.run("INCR counter");
    client.run("PUBLISH news hello");
    assert_eq!(client.run("WAITAOF 0 1 0").items()[1].integer(), 1);
    replica.kill();
    replica.restart();
    assert_eq!(
        replica.client().run("MGET counter old").items(),
        [Value::bulk("2"), client.run("GET old")]
    );
}

#[test]
fn sync_gives_a_snapshot_of_known_length_and_then_the_writes() {
    let primary = start(&[]);
    let mut socket = BufReader::new(TcpStream::connect(("127.0.0.1", primary.port())).unwrap());
    socket.get_mut().write_all(b"SYNC\r\n").unwrap();
    let mut line = String::new();
    socket.read_line(&mut line).unwrap();
    let mut snapshot = vec![0; line[1..].trim().parse().unwrap()];
    socket.read_exact(&mut snapshot).unwrap();
    assert!(snapshot.starts_with(b"REDIS0011"));
    primary.client().run("SET k v");
    for expected in [["SELECT", "0"].as_slice(), &["SET", "k", "v"]] {
        let command = Value::read(&mut socket).unwrap();
        assert_eq!(command.items().iter().map(Value::text).collect::<Vec<_>>(), expected);
    }
}
