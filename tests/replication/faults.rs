//! Primaries and replicas that misbehave.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};

use mooli_replication::Replication;
use mooli_testkit::{Client, Server, Value, encode, wait_until};

use crate::{embedded, replica_of, start, syncs};

const ID: &str = "0123456789012345678901234567890123456789";
/// Holds `k`, and says with a checksum of zero that it has none.
const SNAPSHOT: &[u8] = b"REDIS0011\xfe\x00\x00\x01k\x03new\xff\0\0\0\0\0\0\0\0";

/// A primary that says only what a test has it say.
struct Script(TcpListener);

impl Script {
    fn followed_by(replica: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        assert_eq!(replica.client().run(&format!("REPLICAOF 127.0.0.1 {port}")), "OK");
        Self(listener)
    }

    /// Answers the next PSYNC, and returns its arguments with the connection.
    fn answer(&self, parts: &[&[u8]]) -> (String, TcpStream) {
        let mut socket = BufReader::new(self.0.accept().unwrap().0);
        loop {
            match Value::read(&mut socket).unwrap().items() {
                [name, id, offset] if name.text() == "PSYNC" => {
                    socket.get_mut().write_all(&parts.concat()).unwrap();
                    return (format!("{} {}", id.text(), offset.text()), socket.into_inner());
                }
                _ => socket.get_mut().write_all(b"+OK\r\n").unwrap(),
            }
        }
    }
}

fn full_sync(length: usize) -> Vec<u8> {
    format!("\n+FULLRESYNC {ID} 100\r\n\n${length}\r\n").into()
}

fn commands(lines: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    lines.iter().for_each(|line| encode(&mut bytes, &line.split(' ').collect::<Vec<_>>()));
    bytes
}

fn wait_for_stop(client: &mut Client) -> String {
    wait_until("the link stops", || {
        client.run("INFO replication").text().contains("master_link_stopped:1")
    });
    client.info("master_link_error")
}

#[test]
fn a_snapshot_that_is_cut_short_or_damaged_leaves_the_data_alone() {
    let replica = start(&[]);
    let mut client = replica.client();
    client.run("SET k old");
    let (primary, heading) = (Script::followed_by(&replica), full_sync(SNAPSHOT.len()));
    let unsound = [&SNAPSHOT[..SNAPSHOT.len() - 1], b"\x01"].concat();
    for snapshot in [&SNAPSHOT[..SNAPSHOT.len() - 9], &unsound] {
        primary.answer(&[&heading, snapshot]);
    }
    let (asked, mut socket) = primary.answer(&[&heading]);
    assert_eq!((&*asked, client.run("GET k").text()), ("? -1", "old"));
    socket.write_all(SNAPSHOT).unwrap();
    wait_until("the data is replaced", || client.run("GET k").text() == "new");
}

#[test]
fn a_link_that_breaks_inside_a_transaction_resumes_before_it() {
    let replica = start(&[]);
    let (primary, whole) = (Script::followed_by(&replica), commands(&["SELECT 2", "INCR n"]));
    let open = commands(&["MULTI", "SELECT 1", "INCR n"]);
    let (_, socket) = primary.answer(&[&full_sync(SNAPSHOT.len()), SNAPSHOT, &whole, &open]);
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let (asked, _socket) = primary.answer(&[b"+CONTINUE\r\n", &commands(&["INCR n"])]);
    assert_eq!(asked, format!("{ID} {}", 101 + whole.len()));
    let mut client = replica.client();
    client.run("SELECT 2");
    wait_until("the write is applied", || client.run("GET n") == Value::bulk("2"));
}

#[test]
fn a_field_deadline_that_only_valkey_allows_is_cut_down() {
    let replica = start(&[]);
    let stream = commands(&["HSET h f v", "HPEXPIREAT h 9223372036854775807 FIELDS 1 f"]);
    let _link =
        Script::followed_by(&replica).answer(&[&full_sync(SNAPSHOT.len()), SNAPSHOT, &stream]);
    let deadline = || replica.client().run("HPEXPIRETIME h FIELDS 1 f").items()[0].integer();
    wait_until("the field has its deadline", || deadline() == (1 << 48) - 1);
}

#[test]
fn a_command_that_cannot_be_applied_stops_the_link() {
    for (failing, named) in
        [(&["JSON.SET j $ 1"][..], "JSON.SET"), (&["MULTI", "LPUSH k a", "EXEC"], "lpush")]
    {
        let replica = start(&[]);
        let (primary, mut client) = (Script::followed_by(&replica), replica.client());
        let stream = commands(&[&["SET before 1"], failing, &["SET after 1"]].concat());
        let _link = primary.answer(&[&full_sync(SNAPSHOT.len()), SNAPSHOT, &stream]);
        assert!(wait_for_stop(&mut client).contains(named));
        assert_eq!(["before", "after"].map(|key| client.call(&["EXISTS", key]).integer()), [1, 0]);
        assert!(replica.output().contains("Replication has stopped"));
        client.run(&format!("REPLICAOF 127.0.0.1 {}", primary.0.local_addr().unwrap().port()));
        assert_eq!(primary.answer(&[]).0, "? -1");
    }
}

#[test]
fn a_primary_that_comes_back_empty_does_not_wipe_its_replica() {
    let mut primary = start(&[]);
    let replica = replica_of(&primary, &[]);
    let mut client = replica.client();
    let overrides = [
        &*format!("REPLICAOF 127.0.0.1 {}", primary.port()),
        "CONFIG SET replica-allow-empty-primary yes",
    ]
    .map(String::from);
    for command in overrides {
        primary.client().run("SET k v");
        replica.assert_mirrors(&primary);
        primary.kill();
        primary.restart();
        assert!(wait_for_stop(&mut client).contains("the primary has started empty"));
        assert_eq!(client.run("GET k").text(), "v");
        assert_eq!(client.run(&command), "OK");
        replica.assert_mirrors(&primary);
    }
}

#[test]
fn nor_does_one_that_takes_a_write_before_its_replica_is_back() {
    let mut primary = start(&[]);
    let replica = replica_of(&primary, &[]);
    primary.client().run("SET k v");
    replica.assert_mirrors(&primary);
    replica.signal(libc::SIGSTOP);
    primary.kill();
    primary.restart();
    primary.client().run("SET early 1");
    replica.signal(libc::SIGCONT);
    assert!(wait_for_stop(&mut replica.client()).contains("the primary has started empty"));
    assert_eq!(replica.client().run("GET k").text(), "v");
}

#[test]
fn a_new_history_is_followed_if_the_primary_has_not_lost_its_data() {
    let mut primary = start(&["--appendonly", "yes", "--repl-backlog-ttl", "1"]);
    let replica = replica_of(&primary, &[]);
    let mut client = primary.client();
    client.run("INCR counter");
    replica.assert_mirrors(&primary);

    replica.signal(libc::SIGSTOP);
    client.run("CLIENT KILL TYPE replica");
    wait_until("the backlog has gone", || client.info("repl_backlog_active") == "0");
    replica.signal(libc::SIGCONT);
    replica.assert_mirrors(&primary);

    primary.kill();
    primary.restart();
    replica.assert_mirrors(&primary);

    let other = start(&[]);
    other.client().run("SET other 1");
    primary.follow(&other);
    replica.assert_mirrors(&other);
}

#[test]
fn a_managed_replica_asks_for_a_full_sync_instead_of_stopping() {
    let ((replica, _), listener) = (embedded(), TcpListener::bind("127.0.0.1:0").unwrap());
    Replication::of(&replica.engine).follow("127.0.0.1", listener.local_addr().unwrap().port());
    let (primary, stream) = (Script(listener), commands(&["LPUSH k a"]));
    let _link = primary.answer(&[&full_sync(SNAPSHOT.len()), SNAPSHOT, &stream]);
    assert_eq!(primary.answer(&[]).0, "? -1");
}

#[test]
fn a_stalled_replica_is_dropped_at_its_limit() {
    let primary =
        start(&["--client-output-buffer-limit", "replica 2mb 0 0", "--repl-backlog-size", "1mb"]);
    let replica = replica_of(&primary, &[]);
    let (mut client, value) = (primary.client(), "x".repeat(500_000));
    replica.signal(libc::SIGSTOP);
    for _ in 0..60 {
        client.call(&["SET", "k", &value]);
        assert!(client.info_number("mem_total_replication_buffers") < 3 << 20);
    }
    assert_eq!(client.info("connected_slaves"), "0");
    replica.signal(libc::SIGCONT);
    replica.assert_mirrors(&primary);
    assert_eq!(syncs(&primary)[0], 2);
}

#[test]
fn a_replica_that_stalls_in_a_full_sync_holds_up_neither_writers_nor_saves() {
    let primary = start(&["--rdbcompression", "no"]);
    let (mut client, mut stalled) = (primary.client(), primary.client());
    let mut fill = |value: String| {
        (0..2000).for_each(|key| _ = client.call(&["SET", &key.to_string(), &value]))
    };
    fill("x".repeat(10_000));
    stalled.run("REPLCONF capa eof");
    assert!(stalled.run("PSYNC ? -1").text().starts_with("FULLRESYNC"));
    fill("y".into());
    assert_eq!(client.run("SAVE"), "OK");
    assert!(client.info("slave0").contains("state=send_bulk"));
}
