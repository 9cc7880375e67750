//! The script debugger, driven by the peers' own command-line clients.

use std::io::Write;
use std::process::{Command, Stdio};

use mooli_testkit::{Program, Server};

use crate::mooli;

const SCRIPT: &str = "\
local step = tonumber(ARGV[1])
local total = redis.call('INCRBY', KEYS[1], step)
redis.debug('total', total)
return total * 2
";

/// Debugs the script where `visits` is 10. Returns what the client printed, and `visits` afterwards.
fn debug(peer: &str, mode: &str, typed: &str) -> (String, i64) {
    let server = Server::start(mooli(), &[]);
    server.client().run("SET visits 10");
    let script = server.dir().join("script.lua");
    std::fs::write(&script, SCRIPT).unwrap();
    let mut cli = Command::new(Program::peer(peer, "cli").path())
        .args(["-p", &server.port().to_string(), mode, "--eval"])
        .arg(script)
        .args(["visits", ",", "5"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    cli.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    let printed = String::from_utf8(cli.wait_with_output().unwrap().stdout).unwrap();
    (printed, server.client().run("GET visits").integer())
}

#[track_caller]
fn assert_in_order(printed: &str, expected: &[&str]) {
    expected.iter().fold(printed, |rest, text| {
        rest.split_once(text).unwrap_or_else(|| panic!("no {text:?} in its place:\n{printed}")).1
    });
}

#[test]
#[ignore = "needs redis-cli and valkey-cli"]
fn an_ordinary_session_changes_nothing() {
    for peer in ["redis", "valkey"] {
        let typed = "step\nprint step\nbreak 4\ncontinue\nredis GET visits\neval 6 * 7\ncontinue\n";
        let (printed, visits) = debug(peer, "--ldb", typed);
        let expected = [
            "Stopped at 1",
            "Stopped at 2",
            "<value> 5",
            "<debug> line 3: \"total\", 15",
            "Stopped at 4, stop reason = break point",
            "<reply> \"15\"",
            "<retval> 42",
            "30",
            "session ended -- dataset changes rolled back",
        ];
        assert_in_order(&printed, &expected);
        assert_eq!(visits, 10);
    }
}

#[test]
#[ignore = "needs redis-cli"]
fn a_sync_session_keeps_its_changes() {
    let (printed, visits) = debug("redis", "--ldb-sync-mode", "step\nstep\nabort\n");
    assert_in_order(&printed, &["<redis> INCRBY visits 5", "script aborted for user request"]);
    assert_eq!(visits, 15);
}

#[test]
#[ignore = "needs valkey-cli"]
fn a_restarted_session_begins_with_the_real_data() {
    let (printed, _) = debug("valkey", "--ldb", "step\nstep\nrestart\nstep\nstep\n");
    assert_in_order(&printed, &["<reply> 15", "Stopped at 1", "<reply> 15"]);
}
