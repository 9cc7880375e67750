//! A limit on the size of the server's files stands in for a full disk, as it needs no privileges.

#![cfg(target_os = "linux")]

use std::process::Command;

use mooli_testkit::{Server, wait_until};

use crate::{crash_and_restart, mooli};

fn limit_files(server: &Server, bytes: &str) {
    let args = [format!("--pid={}", server.pid()), format!("--fsize={bytes}:")];
    assert!(Command::new("prlimit").args(args).status().unwrap().success());
}

#[test]
fn writes_are_refused_reads_go_on_and_writes_resume() {
    let mut server = Server::start(mooli(), &[]);
    let (mut client, value) = (server.client(), "x".repeat(50_000));
    limit_files(&server, "6000000");
    let mut written = 0;
    let refusal = loop {
        match client.call(&["RPUSH", "list", &value]) {
            refusal if refusal.is_error() => break refusal,
            length => written = length.integer(),
        }
    };
    assert!(refusal.error().starts_with("MISCONF") && written > 0, "{refusal:?}");
    let script = client.call(&["EVAL", "return redis.call('RPUSH', 'list', 'x')", "0"]);
    assert!(script.error().contains("MISCONF"));
    assert_eq!(client.run("LLEN list"), written);
    assert_eq!(client.info("aof_last_write_status"), "err");

    limit_files(&server, "unlimited");
    wait_until("writes resume", || !client.run("RPUSH list last").is_error());
    assert_eq!(crash_and_restart(&mut server).run("LLEN list"), written + 1);
}

#[test]
fn a_write_larger_than_the_free_space_is_refused_before_it_runs() {
    let server = Server::start(mooli(), &[]);
    let mut client = server.client();
    limit_files(&server, "6000000");
    assert!(client.call(&["SET", "big", &"x".repeat(7_000_000)]).error().starts_with("MISCONF"));
    assert_eq!(client.run("EXISTS big"), 0);
    wait_until("small writes resume", || !client.run("SET small 1").is_error());
}
