//! `mooli cli`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use mooli_testkit::Server;

use crate::{program, start};

fn spawn(server: &Server, args: &[&str]) -> Child {
    let mut command = Command::new(program().path());
    command.args(["cli", "-p", &server.port().to_string()]).args(args).env_remove("REDISCLI_AUTH");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Whether the client succeeded, and all that it printed.
fn cli(server: &Server, args: &[&str], input: &str) -> (bool, String) {
    let mut child = spawn(server, args);
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn output_is_raw_when_piped() {
    let server = start(&[]);
    assert_eq!(cli(&server, &["-x", "rpush", "list", "-1"], "chào"), (true, "2\n".into()));
    assert_eq!(cli(&server, &["lrange", "list", "0", "-1"], "").1, "-1\nchào\n");
    let annotated = cli(&server, &["--no-raw"], "lrange list 0 -1\nget none\n").1;
    assert_eq!(annotated, "1) \"-1\"\n2) \"ch\\xc3\\xa0o\"\n(nil)\n");
}

#[test]
fn failures_reach_the_exit_status() {
    let mut server = start(&[]);
    assert!(cli(&server, &["nonsense"], "").0);
    assert!(!cli(&server, &["-e", "nonsense"], "").0);
    assert!(!cli(&server, &["-a", "wrong", "ping"], "").0);
    server.stop();
    let (succeeded, message) = cli(&server, &["ping"], "");
    assert!(!succeeded && message.contains("could not connect"), "{message}");
}

#[test]
fn users_and_databases_come_from_flags_or_a_url() {
    let server = start(&[]);
    server.client().run("ACL SETUSER ann on >p@ss ~* +@all");
    cli(&server, &["--user", "ann", "-a", "p@ss", "-n", "2", "set", "a", "b"], "");
    let url = format!("redis://ann:p%40ss@127.0.0.1:{}/2", server.port());
    assert_eq!(cli(&server, &["-u", &url], "acl whoami\nget a\n").1, "ann\nb\n");
    assert_eq!(server.client().run("EXISTS a"), 0);
}

#[test]
fn pipe_loads_what_scan_lists() {
    let server = start(&[]);
    let mut input: String = (0..5000).map(|number| format!("SET key:{number} x\n")).collect();
    input += "*2\r\n$4\r\nINCR\r\n$5\r\nkey:1\r\n";
    let (succeeded, report) = cli(&server, &["--pipe"], &input);
    assert!(!succeeded && report.starts_with("errors: 1, replies: 5001\n"), "{report}");
    assert_eq!(cli(&server, &["--scan", "--pattern", "key:4???"], "").1.lines().count(), 1000);
}

#[test]
fn eval_splits_keys_from_arguments() {
    let server = start(&[]);
    let script = server.dir().join("script.lua");
    std::fs::write(&script, "return {#KEYS, ARGV[1]}").unwrap();
    let args = ["--eval", script.to_str().unwrap(), "a", "b", ",", "c"];
    assert_eq!(cli(&server, &args, "").1, "2\nc\n");
}

#[test]
fn a_byte_order_mark_before_commands_or_a_script_is_skipped() {
    let server = start(&[]);
    let script = server.dir().join("script.lua");
    std::fs::write(&script, "\u{feff}return redis.call('INCR', 'a')\r\n").unwrap();
    assert!(cli(&server, &["--pipe"], "\u{feff}INCR a\r\n").0);
    assert_eq!(cli(&server, &[], "\u{feff}INCR a\r\n").1, "2\n");
    assert_eq!(cli(&server, &["--eval", script.to_str().unwrap()], "").1, "3\n");
}

#[test]
fn a_subscription_prints_until_the_server_goes() {
    let mut server = start(&[]);
    let mut child = spawn(&server, &["subscribe", "news"]);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(Vec::from_iter(lines.by_ref().take(3)), ["subscribe", "news", "1"]);
    server.client().run("PUBLISH news hello");
    assert_eq!(Vec::from_iter(lines.take(3)), ["message", "news", "hello"]);
    server.stop();
    assert!(!child.wait().unwrap().success());
}

#[test]
fn invalidations_are_not_taken_for_replies() {
    let session = "client tracking on\nget a\nset a 1\nping\nget a\n";
    assert_eq!(cli(&start(&[]), &["-3"], session).1, "OK\n\nOK\nPONG\n1\n");
}
