//! Promotion, demotion, FAILOVER, and who may follow.

use std::fs;

use mooli_testkit::{Server, wait_until};

use crate::authority::Authority;
use crate::{replica_of, start, syncs};

fn role(server: &Server) -> String {
    server.client().run("ROLE").items()[0].text().into()
}

#[test]
fn after_a_promotion_the_others_resume() {
    let old = start(&[]);
    let (new, other) = (replica_of(&old, &[]), replica_of(&old, &[]));
    old.client().run("SET before 1");
    [&new, &other].iter().for_each(|replica| replica.assert_mirrors(&old));
    let mut blocked = old.client();
    blocked.send(&["BLPOP", "list", "0"]);
    old.client().await_blocked(1);

    assert_eq!(new.client().run("REPLICAOF NO ONE"), "OK");
    assert_eq!(new.client().run("SET after 1"), "OK");
    for server in [&old, &other] {
        server.follow(&new);
        server.assert_mirrors(&new);
    }
    assert_eq!(syncs(&new), [0, 2]);
    assert!(blocked.read().error().starts_with("UNBLOCKED"));
}

#[test]
fn a_role_set_in_a_transaction_holds_for_the_next_write_and_is_rewritten() {
    let (primary, mut server) = (start(&[]), Server::stopped(crate::program(), &["./mooli.conf"]));
    let (file, port) = (server.dir().join("mooli.conf"), primary.port().to_string());
    fs::write(&file, "save ''\n").unwrap();
    server.restart();
    for (host, port, is_replica) in [("127.0.0.1", &*port, true), ("NO", "ONE", false)] {
        let change = ["SLAVEOF", host, port];
        let commands =
            [&["MULTI"][..], &change, &["CONFIG", "REWRITE"], &["EXEC"], &["SET", "k", "v"]];
        assert_eq!(server.client().pipeline(commands)[4].is_error(), is_replica);
        assert_eq!(fs::read_to_string(&file).unwrap().contains("replicaof 127.0.0.1 "), is_replica);
    }
}

#[test]
fn failover_holds_writes_until_the_roles_are_swapped() {
    let primary = start(&[]);
    let replica = replica_of(&primary, &[]);
    let (mut admin, mut writer) = (primary.client(), primary.client());
    assert_eq!(
        admin.run("FAILOVER TO 127.0.0.1 1").error(),
        "ERR FAILOVER target HOST and PORT is not a replica."
    );
    replica.signal(libc::SIGSTOP);
    admin.run("INCR counter");
    for end in [&["FAILOVER", "TIMEOUT", "50"][..], &["FAILOVER"]] {
        assert_eq!(admin.call(end), "OK");
        writer.send(&["INCR", "counter"]);
        if end.len() == 1 {
            assert_eq!(admin.info("master_failover_state"), "waiting-for-sync");
            assert_eq!(admin.run("FAILOVER ABORT"), "OK");
        }
        assert!(!writer.read().is_error());
    }

    assert_eq!(admin.run(&format!("FAILOVER TO 127.0.0.1 {}", replica.port())), "OK");
    writer.send(&["INCR", "counter"]);
    replica.signal(libc::SIGCONT);
    assert!(writer.read().error().starts_with("READONLY"));
    assert_eq!([role(&primary), role(&replica)], ["slave", "master"]);
    assert_eq!(replica.client().run("INCR counter").integer(), 4);
    primary.assert_mirrors(&replica);
    assert_eq!(syncs(&replica), [0, 1]);
}

#[test]
fn an_embedded_replica_lets_go_of_its_link_and_its_files() {
    let (primary, dir) = (start(&[]), tempfile::tempdir().unwrap());
    let mut client = primary.client();
    let settings = [("dir", dir.path().to_str().unwrap()), ("appendonly", "yes")];
    let replica = mooli::Server::start_with(&settings).unwrap();
    let follow = format!("REPLICAOF 127.0.0.1 {}", primary.port());
    mooli_testkit::Client::at(replica.address()).unwrap().run(&follow);
    client.run("SET k 1");
    assert_eq!(client.run("WAIT 1 0").integer(), 1);
    drop(replica);
    mooli::Server::start_with(&settings).unwrap();
    wait_until("the link has ended", || client.info("connected_slaves") == "0");
}

#[test]
fn a_replica_without_a_link_can_refuse_to_serve() {
    let mut primary = start(&[]);
    let replica = replica_of(&primary, &["--replica-serve-stale-data", "no"]);
    let mut client = replica.client();
    assert!(client.run("GET k").is_null());
    primary.kill();
    wait_until("the link is down", || client.info("master_link_status") == "down");
    assert!(client.run("GET k").error().starts_with("MASTERDOWN"));
    assert!(client.call(&["EVAL", "return 1", "0"]).error().starts_with("MASTERDOWN"));
    assert_eq!(
        client.call(&["EVAL", "#!lua flags=allow-stale,no-writes\nreturn 1", "0"]).integer(),
        1
    );
    client.run("CONFIG SET replica-serve-stale-data yes");
    assert!(client.run("PSYNC ? -1").error().starts_with("NOMASTERLINK"));
}

#[test]
fn the_link_logs_in_and_announces_an_address() {
    let primary = start(&["--user", "copier", "on", ">secret", "+psync", "+replconf"]);
    let replica = start(&["--masteruser", "copier", "--masterauth", "wrong"]);
    let mut client = replica.client();
    client.run("CONFIG SET replica-announce-ip standby.example replica-announce-port 7");
    client.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    wait_until("it is refused", || client.run("INFO replication").text().contains("WRONGPASS"));
    client.run("CONFIG SET masterauth secret");
    replica.assert_mirrors(&primary);
    assert!(primary.client().info("slave0").starts_with("ip=standby.example,port=7,"));
}

#[test]
fn the_link_uses_tls_and_trusts_only_its_authority() {
    let directories = [(); 2].map(|()| tempfile::tempdir().unwrap());
    directories.iter().for_each(|directory| Authority::new().equip(directory.path()));
    let [leaf, key, ours, foreign] = [(0, "cert"), (0, "key"), (0, "ca"), (1, "ca")]
        .map(|(at, name)| directories[at].path().join(name).display().to_string());
    let (files, port) = (
        ["--tls-cert-file", &leaf, "--tls-key-file", &key],
        mooli_testkit::free_port().to_string(),
    );

    let primary =
        start(&[&files[..], &["--tls-port", &port, "--tls-ca-cert-file", &ours]].concat());
    let large = "x".repeat(3_000_000);
    primary.client().call(&["SET", "before", &large]);
    let linking = [
        "--tls-replication",
        "yes",
        "--tls-ca-cert-file",
        &foreign,
        "--replicaof",
        "127.0.0.1",
        &port,
    ];
    let replica = start(&[&files[..], &linking].concat());
    let mut client = replica.client();
    wait_until("it is refused", || {
        client.run("INFO replication").text().contains("invalid peer certificate")
    });
    assert_eq!(client.call(&["CONFIG", "SET", "tls-ca-cert-file", &ours]), "OK");
    replica.assert_mirrors(&primary);
    primary.client().call(&["SET", "after", &large]);
    replica.assert_mirrors(&primary);
}
