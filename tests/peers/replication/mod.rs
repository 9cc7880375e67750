//! Replication with Redis and Valkey at the other end, under the differential test's commands.
//!
//! `MOOLI_EPISODES` (default 40) says how many episodes of 400 commands each pair is sent.

mod sentinel;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use mooli_testkit::{Client, Program, Server, Value, dump, setting, wait_until};

use crate::differential::episode::Author;
use crate::mooli;

const VOLATILE: &[&str] = &["--save", "", "--repl-diskless-sync-delay", "0"];
const LIBRARY: &str = "#!lua name=NAME\nredis.register_function('NAME', function() return 7 end)";
/// Redis and mooli cap this counter at the entries ever added, and Valkey does not.
const SET_BY_HAND: &str = "ENTRIESREAD";

/// Sends one episode to a database of its own, as far as its commands stay there.
fn play(primary: &Server, author: &Author, seed: u64, left_out: &[&str]) {
    let is_left_out =
        |word: &Vec<u8>| left_out.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()));
    let mut commands = author.write(seed).commands;
    commands.retain(|command| !command.iter().any(is_left_out));
    // A counter that is set to its very end overflows, and the peers cannot pass that on.
    let overflows =
        |words: &[Vec<u8>]| words[0].eq_ignore_ascii_case(b"ENTRIESADDED") && words[1].len() > 18;
    commands.retain(|command| !command.windows(2).any(overflows));
    let mut client = primary.client();
    client.run(&format!("SELECT {}", seed % 16));
    client.pipeline(commands);
}

fn load_library(client: &mut Client, name: &str) {
    assert_eq!(client.call(&["FUNCTION", "LOAD", &LIBRARY.replace("NAME", name)]).text(), name);
}

/// Removes what Redis and Valkey do not tell even their own replicas of a consumer group: that a
/// consumer has only looked, and that an entry was read again. Also cuts down the deadlines of
/// fields, which Valkey lets run past the year 10889.
fn blur(value: &mut Value) {
    match value {
        Value::Map(fields) => {
            fields.retain(|(name, _)| *name != "consumers");
            for (name, value) in fields {
                match value {
                    Value::Array(rows) if *name == "pending" => {
                        rows.iter_mut()
                            .for_each(|row| *row = Value::Array(row.items()[..2].into()));
                    }
                    value => blur(value),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(blur),
        Value::Integer(number) => *number = (*number).min((1 << 48) - 1),
        _ => {}
    }
}

#[track_caller]
fn assert_mirrors(replica: &Server, primary: &Server, is_exact: bool) {
    replica.catch_up(primary);
    let [mut copy, mut original] = [replica, primary].map(|server| dump(&mut server.client()));
    if !is_exact {
        copy.0
            .values_mut()
            .chain(original.0.values_mut())
            .for_each(|record| blur(&mut record.contents));
    }
    copy.assert_same(&original);
}

/// Syncs under writes, goes on with the stream, and compares the data after every few episodes.
/// Then the two swap roles without a full sync.
fn replicate(primary: Program, replica: Program, primary_args: &[&str], left_out: &[&str]) {
    let episodes = setting("MOOLI_EPISODES", 40);
    let is_exact = primary == mooli();
    let primary = Server::start(primary, &[VOLATILE, primary_args].concat());
    let replica = Server::start(replica, VOLATILE);
    let (author, mut client) = (Author::new(None), primary.client());
    // The peers do not pass on a BITFIELD that fails, though it may have lengthened the string.
    let unsent: &[&str] = if is_exact { &[] } else { &["FAIL"] };
    let left_out = &[left_out, unsent, &["FLUSHALL", "FLUSH"]].concat();
    load_library(&mut client, "early");
    (0..episodes / 2).for_each(|seed| play(&primary, &author, seed, left_out));
    client.run("HSETEX expiring-fields EX 100000 FIELDS 1 field value");

    let is_synced = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let author = Author::new(None);
            for seed in (1 << 20..).take_while(|_| !is_synced.load(Ordering::Relaxed)) {
                play(&primary, &author, seed, left_out);
            }
        });
        replica.client().run(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
        wait_until("the sync has ended", || {
            let info = replica.client().try_call(&["INFO", "replication"]).unwrap();
            info.text().contains("master_link_status:up")
                || info.text().contains("master_link_stopped:1")
        });
        is_synced.store(true, Ordering::Relaxed);
    });
    assert_mirrors(&replica, &primary, is_exact);

    load_library(&mut client, "late");
    for seed in episodes / 2..episodes {
        play(&primary, &author, seed, left_out);
        if seed % 4 == 3 {
            assert_mirrors(&replica, &primary, is_exact);
        }
    }
    client.run("INCR waited-for");
    assert_eq!(client.run("WAIT 1 0").integer(), 1);
    assert_eq!(client.info("sync_full"), "1");

    assert_eq!(client.run("FAILOVER"), "OK");
    assert_mirrors(&primary, &replica, is_exact);
    let mut promoted = replica.client();
    assert_eq!([promoted.info("sync_full"), promoted.info("sync_partial_ok")], ["0", "1"]);
    assert_eq!(
        ["early", "late"].map(|name| promoted.call(&["FCALL", name, "0"]).integer()),
        [7, 7]
    );
}

#[test]
#[ignore = "needs Redis: run scripts/test-peers"]
fn mooli_follows_redis() {
    replicate(Program::redis(), mooli(), &[], &[]);
}

#[test]
#[ignore = "needs Redis: run scripts/test-peers"]
fn mooli_follows_redis_that_syncs_from_its_disk() {
    replicate(Program::redis(), mooli(), &["--repl-diskless-sync", "no"], &[]);
}

#[test]
#[ignore = "needs Valkey: run scripts/test-peers"]
fn mooli_follows_valkey() {
    replicate(Program::valkey(), mooli(), &[], &[SET_BY_HAND]);
}

#[test]
#[ignore = "needs Redis: run scripts/test-peers"]
fn redis_follows_mooli() {
    replicate(mooli(), Program::redis(), &[], &[]);
}

/// A trim around pending entries raises the highest deleted ID on Valkey alone.
#[test]
#[ignore = "needs Valkey: run scripts/test-peers"]
fn valkey_follows_mooli() {
    replicate(mooli(), Program::valkey(), &[], &["ACKED", SET_BY_HAND]);
}

#[test]
#[ignore = "needs Valkey: run scripts/test-peers"]
fn valkey_follows_a_trim_around_pending_entries() {
    let [primary, replica] =
        [mooli(), Program::valkey()].map(|program| Server::start(program, VOLATILE));
    replica.follow(&primary);
    let mut client = primary.client();
    (1..=3).for_each(|id| _ = client.run(&format!("XADD s {id} a 1")));
    for command in [
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g ann STREAMS s >",
        "XACK s g 1 3",
        "XADD s ACKED MAXLEN 0 4 a 1",
    ] {
        assert!(!client.run(command).is_error());
    }
    replica.catch_up(&primary);
    let entries = replica.client().run("XRANGE s - +");
    assert_eq!((entries.items().len(), &entries), (2, &client.run("XRANGE s - +")));
}

#[test]
#[ignore = "goes with the other pairs: run scripts/test-peers"]
fn mooli_follows_mooli() {
    replicate(mooli(), mooli(), &[], &[]);
}
