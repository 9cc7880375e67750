//! Files that are damaged, foreign or in use, and the way out of each.

use std::fs;
use std::process::Command;

use mooli_testkit::{Server, encode};

use crate::{files, mooli};

const SEGMENT: &str = "dump.rdb.000001.log";

/// Whether `mooli check` succeeded, and what it printed.
fn check(server: &Server, args: &[&str]) -> (bool, String) {
    let mut command = Command::new(mooli().path());
    let output = command.arg("check").args(args).current_dir(server.dir()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Overwrites the byte at `offset` from `text` in a file, and returns the file's new contents.
fn spoil(server: &Server, name: &str, text: &[u8], offset: isize) -> Vec<u8> {
    let mut bytes = fs::read(server.dir().join(name)).unwrap();
    let at = bytes.windows(text.len()).position(|window| window == text).unwrap();
    bytes[at.strict_add_signed(offset)] = 0x9f;
    fs::write(server.dir().join(name), &bytes).unwrap();
    bytes
}

#[track_caller]
fn assert_refuses(server: &mut Server, message: &str) {
    assert!(server.try_restart().is_err_and(|status| status.code() == Some(1)));
    assert!(server.output().contains(message), "{}", server.output());
}

#[test]
fn a_logged_command_that_fails_stops_the_start_and_is_named() {
    let mut server = Server::stopped(mooli(), &[]);
    let mut log = Vec::new();
    encode(&mut log, &["SET", "k", "v"]);
    let offset = log.len();
    encode(&mut log, &["LPUSH", "k", "a"]);
    encode(&mut log, &["SET", "after", "v"]);
    fs::write(server.dir().join("appendonly.aof"), log).unwrap();
    assert_refuses(&mut server, &format!(r#"offset {offset}: "LPUSH" "k": lpush gave "WRONGTYPE"#));
}

#[test]
fn a_damaged_log_stops_the_start_until_it_is_salvaged() {
    let mut server = Server::start(mooli(), &[]);
    for value in ["first", "second", "third"] {
        server.client().call(&["RPUSH", "list", value]);
    }
    server.kill();
    let (sound, report) = check(&server, &[SEGMENT]);
    assert!(sound && report.contains("commands: 3"), "{report}");

    let damaged = spoil(&server, SEGMENT, b"second", 0);
    assert_refuses(&mut server, "dump.rdb.000001.log is damaged at offset");
    assert!(!check(&server, &["."]).0);
    assert!(check(&server, &["--salvage", SEGMENT]).0);

    assert!(fs::read(server.dir().join(format!("{SEGMENT}.damaged"))).unwrap() == damaged);
    server.restart();
    assert_eq!(server.client().run("LRANGE list 0 -1").items(), ["first"]);
}

#[test]
fn a_damaged_snapshot_stops_the_start_until_it_is_salvaged() {
    let mut server = Server::start(mooli(), &[]);
    server.client().run("MSET a 1 b 2 c 3 victim 4");
    server.stop();
    let (sound, report) = check(&server, &["dump.rdb"]);
    assert!(sound && report.contains("db 0, string: 4"), "{report}");

    spoil(&server, "dump.rdb", b"victim", -1);
    assert_refuses(&mut server, "dump.rdb is damaged at offset");
    assert!(check(&server, &["--salvage", "dump.rdb"]).0);

    assert!(files(&server).contains(&"dump.rdb.damaged".into()));
    server.restart();
    assert!(server.client().run("DBSIZE").integer() < 4);
}

#[test]
fn a_backup_is_restored_once_the_log_is_out_of_the_way() {
    let mut server = Server::start(mooli(), &[]);
    let (mut client, dump) = (server.client(), server.dir().join("dump.rdb"));
    client.run_all(&["SET state backed-up", "SAVE"]);
    let backup = fs::read(&dump).unwrap();
    client.run_all(&["SAVE", "SET state later"]);
    server.kill();

    fs::write(&dump, backup).unwrap();
    assert_refuses(&mut server, "is not the snapshot that the log");
    for name in files(&server).iter().filter(|name| name.ends_with(".log")) {
        fs::remove_file(server.dir().join(name)).unwrap();
    }
    server.restart();
    assert_eq!(server.client().run("GET state"), "backed-up");
}

#[test]
fn a_second_server_on_the_same_files_is_refused() {
    let first = Server::start(mooli(), &[]);
    let dir = first.dir().into_os_string().into_string().unwrap();
    assert_refuses(&mut Server::stopped(mooli(), &["--dir", &dir]), "another server holds");
    Server::start(mooli(), &["--dir", &dir, "--dbfilename", "other.rdb"]);
}

#[test]
fn a_database_that_does_not_exist_stops_the_start() {
    for save in ["PING", "SAVE"] {
        let mut server = Server::start(mooli(), &[]);
        server.client().run_all(&["SELECT 9", "SET a 1", save]);
        server.kill();
        server.reconfigure(mooli(), &["--databases", "4"]);
        assert_refuses(&mut server, "cannot load");
    }
}
