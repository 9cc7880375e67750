//! WAIT, WAITAOF, `min-replicas-to-write`, and the replicas that replies can be held for.

use std::time::Duration;

use mooli_replication::Replication;
use mooli_testkit::{Client, Value, wait_until};

use crate::{embedded, replica_of, start};

#[test]
fn wait_counts_the_replicas_that_have_this_clients_writes() {
    let primary = start(&[]);
    let (_prompt, stalled) = (replica_of(&primary, &[]), replica_of(&primary, &[]));
    let mut client = primary.client();
    client.run("SET k 1");
    assert_eq!(client.run("WAIT 2 0").integer(), 2);
    stalled.signal(libc::SIGSTOP);
    let mut other = primary.client();
    assert_eq!(other.pipeline([["SET", "other", "1"], ["WAIT", "1", "0"]])[1].integer(), 1);
    assert_eq!(other.run("WAIT 2 20").integer(), 1);
    assert_eq!(client.run("WAIT 2 0").integer(), 2);
    other.send(&["WAIT", "2", "0"]);
    stalled.signal(libc::SIGCONT);
    assert_eq!(other.read().integer(), 2);
    assert!(
        stalled
            .client()
            .run("WAIT 0 0")
            .error()
            .starts_with("ERR WAIT cannot be used with replica")
    );
}

#[test]
fn waitaof_counts_only_logs() {
    let primary = start(&["--appendonly", "yes"]);
    let _replicas = ["yes", "no"].map(|logs| replica_of(&primary, &["--appendonly", logs]));
    let mut client = primary.client();
    client.run("SET k 1");
    for command in ["WAITAOF 1 1 0", "WAITAOF 1 2 20"] {
        assert_eq!(
            client.run(command).items().iter().map(Value::integer).collect::<Vec<_>>(),
            [1, 1]
        );
    }
}

#[test]
fn waitaof_counts_a_write_from_before_the_log_was_switched_on() {
    let primary = start(&[]);
    let (_replica, mut client) = (replica_of(&primary, &[]), primary.client());
    client.run("SET k 1");
    client.run("CONFIG SET appendonly yes");
    wait_until("the log is in force", || client.info("aof_rewrite_in_progress") == "0");
    assert_eq!(client.run("WAITAOF 1 0 0").items()[0].integer(), 1);
}

#[test]
fn writes_need_enough_replicas() {
    let primary = start(&["--min-replicas-to-write", "1"]);
    let mut client = primary.client();
    assert_eq!(client.run("SET k 1").error(), "NOREPLICAS Not enough good replicas to write.");
    assert!(client.run("GET k").is_null());
    let replica = replica_of(&primary, &[]);
    wait_until("writes are taken", || !client.run("SET k 1").is_error());
    drop(replica);
    wait_until("writes are refused", || client.run("SET k 1").is_error());
}

#[test]
fn a_reply_waits_for_the_required_replicas_and_dies_with_the_role() {
    let ((first, port), (second, _)) = (embedded(), embedded());
    let (primary, replica) = (Replication::of(&first.engine), Replication::of(&second.engine));
    let mut client = Client::tcp(port).unwrap();
    let assert_held = |client: &mut Client| {
        let before = primary.progress().applied;
        client.send(&["INCR", "counter"]);
        wait_until("the write has run", || primary.progress().applied > before);
        client.set_timeout(Duration::from_millis(100));
        assert!(client.try_read().is_err());
        client.set_timeout(Duration::from_secs(60));
    };
    primary.require(vec!["b:1".into()]);
    replica.set_identity("b:1".into());
    replica.follow("127.0.0.1", port);
    assert_held(&mut client);
    primary.admit(vec!["b:".into()]);
    assert_eq!(client.read().integer(), 1);
    assert_eq!(client.run("INCR counter").integer(), 2);

    assert_eq!(replica.fence(), primary.progress().applied);
    assert_held(&mut client);
    primary.fence();
    assert!(client.try_read().is_err());
}
