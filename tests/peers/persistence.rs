//! Files and DUMP payloads cross between mooli and real servers with equal contents.

#[path = "../support/sample.rs"]
mod sample;

use std::fs;
use std::path::{Path, PathBuf};

use mooli_testkit::{Client, Program, Server, dump, wait_until};

use crate::mooli;

/// Every file under `dir`, by its path from there.
fn contents(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(
                contents(&entry.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)),
            );
        } else {
            files.push((name, fs::read(entry.path()).unwrap()));
        }
    }
    files.sort();
    files
}

fn on_copy_of(source: &Server, program: Program, args: &[&str]) -> Server {
    let server = Server::stopped(program, args);
    for (path, bytes) in contents(&source.dir()) {
        fs::create_dir_all(server.dir().join(&path).parent().unwrap()).unwrap();
        fs::write(server.dir().join(path), bytes).unwrap();
    }
    server
}

fn fill(client: &mut Client, library: bool, field_deadlines: bool) {
    sample::basic(client);
    if library {
        sample::library(client);
    }
    if field_deadlines {
        sample::field_deadlines(client);
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_peers_load_our_snapshots() {
    for (peer, field_deadlines) in
        [(Program::redis(), false), (Program::redis(), true), (Program::valkey(), false)]
    {
        let mut server = Server::start(mooli(), &[]);
        fill(&mut server.client(), true, field_deadlines);
        let ours = dump(&mut server.client());
        server.stop();
        server.reconfigure(peer, &["--sanitize-dump-payload", "yes"]);
        server.restart();
        ours.assert_same(&dump(&mut server.client()));
        sample::assert_library(&mut server.client());
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_peers_load_limiters_locks_and_stale_values() {
    for peer in [Program::redis(), Program::valkey()] {
        let mut server = Server::start(mooli(), &[]);
        let mut client = server.client();
        let token = client.run("CACHE.GET c 60000").items()[2].integer();
        client.run(&format!("CACHE.SET c {token} row 1 STALE 600000"));
        client.run("LOCK.ACQUIRE l owner 600000");
        client.run("LIMIT.SLIDING s 5 600000");
        client.run("LIMIT.BUCKET b 5 0.001");
        let ours = dump(&mut client);
        server.stop();
        server.reconfigure(peer, &[]);
        server.restart();
        ours.assert_same(&dump(&mut server.client()));
        assert_eq!(server.client().run("DBSIZE").integer(), 4);
    }
}

#[test]
#[ignore = "needs the peers"]
fn dump_payloads_cross_both_ways() {
    let copy = |from: &Server, to: &Server| {
        let (mut from, mut to) = (from.client(), to.client());
        for key in from.run("KEYS *").items().iter().map(|key| key.bytes()) {
            let deadline = from.call(&[b"PEXPIRETIME", key]).integer().max(0).to_string();
            let payload = from.call(&[b"DUMP", key]);
            let restore =
                [b"RESTORE", key, deadline.as_bytes(), payload.bytes(), b"ABSTTL", b"REPLACE"];
            assert_eq!(to.call(&restore), "OK", "{}", key.escape_ascii());
        }
    };
    for (peer, field_deadlines) in [(Program::redis(), true), (Program::valkey(), false)] {
        let (peer, ours) =
            (Server::start(peer, &["--sanitize-dump-payload", "yes"]), Server::start(mooli(), &[]));
        fill(&mut peer.client(), false, field_deadlines);
        peer.client().run_all(&["SELECT 9", "FLUSHDB"]);
        let expected = dump(&mut peer.client());
        copy(&peer, &ours);
        expected.assert_same(&dump(&mut ours.client()));
        copy(&ours, &peer);
        expected.assert_same(&dump(&mut peer.client()));
    }
}

/// `writer` leaves directories of each kind. mooli must find in them what `reference` does.
fn assert_moves_in(writer: &Program, reference: &Program, library: bool, field_deadlines: bool) {
    for (appendonly, preamble, rewrite) in
        [("no", "yes", false), ("yes", "yes", false), ("yes", "yes", true), ("yes", "no", true)]
    {
        let args = ["--appendonly", appendonly, "--aof-use-rdb-preamble", preamble];
        let mut left = Server::start(writer.clone(), &args);
        let mut client = left.client();
        fill(&mut client, library, field_deadlines);
        assert_eq!(client.run("SAVE"), "OK");
        if rewrite {
            client.run("BGREWRITEAOF");
            wait_until("the rewrite has ended", || client.info("aof_rewrite_in_progress") == "0");
        }
        client.run("RPUSH list after-the-snapshot");
        client.run("PING");
        left.kill();

        let mut expected = on_copy_of(&left, reference.clone(), &args);
        expected.restart();
        let expected = dump(&mut expected.client());
        let mut ours = on_copy_of(&left, mooli(), &[]);
        for _ in 0..2 {
            ours.restart();
            expected.assert_same(&dump(&mut ours.client()));
            if library {
                sample::assert_library(&mut ours.client());
            }
            ours.kill();
        }
        let append_only = |server: &Server| {
            let files = contents(&server.dir()).into_iter();
            Vec::from_iter(
                files.filter(|(path, _)| path.to_string_lossy().starts_with("appendonly")),
            )
        };
        assert!(append_only(&ours) == append_only(&left));
    }
}

#[test]
#[ignore = "needs the peers"]
fn directories_of_redis_and_valkey_load() {
    for peer in [Program::redis(), Program::valkey()] {
        assert_moves_in(&peer, &peer, true, true);
    }
}

#[test]
#[ignore = "needs the peers"]
fn directories_of_older_redis_versions_load() {
    for version in ["6.2", "7.0", "7.2", "7.4"] {
        let writer = Program::older_redis(version);
        assert_moves_in(&writer, &Program::redis(), version >= "7.0", version >= "7.4");
    }
}

#[test]
#[ignore = "needs the peers"]
fn streams_with_released_entries_and_idempotent_producers_load() {
    let mut server = Server::start(Program::redis(), &[]);
    let mut client = server.client();
    sample::basic(&mut client);
    assert_eq!(client.run("XNACK stream readers FAIL IDS 1 3000-0"), 1);
    assert!(!client.run("XADD stream IDMP producer message * a b").is_error());
    let pending = |client: &mut Client| {
        client.run("XPENDING stream readers - + 10").items()[1].items()[..2].to_vec()
    };
    let expected = (pending(&mut client), client.run("XRANGE stream - +"));
    server.stop();
    server.reconfigure(mooli(), &[]);
    server.restart();
    assert_eq!((pending(&mut server.client()), server.client().run("XRANGE stream - +")), expected);
}

#[test]
#[ignore = "needs the peers"]
fn a_type_that_mooli_lacks_stops_the_start_and_is_named() {
    for (command, appendonly, named) in [
        ("ARSET grid 0 x", "no", "key \"grid\": mooli cannot hold a value of type array"),
        (
            "VADD near VALUES 1 1 x",
            "no",
            "key \"near\": mooli cannot hold a value of the module type vectorset",
        ),
        ("ARSET grid 0 x", "yes", "\"ARSET\" \"grid\""),
    ] {
        let mut server = Server::start(Program::redis(), &["--appendonly", appendonly]);
        assert_eq!(server.client().run(command), 1);
        server.stop();
        server.reconfigure(mooli(), &["--appendonly", appendonly]);
        assert!(
            server.try_restart().is_err() && server.output().contains(named),
            "{}",
            server.output()
        );
    }
}
