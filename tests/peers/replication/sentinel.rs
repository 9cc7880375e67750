//! Three of Redis' own Sentinels manage three mooli servers.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use mooli_testkit::{Program, Server, wait_until};

use crate::applications::{PYTHON, command};
use crate::mooli;

/// A Sentinel starts its clock for a new primary at once, but may wait a ping period of a second
/// before it connects. With a limit near that, it finds the new primary down as well.
const DOWN_AFTER_MS: u32 = 5000;

fn start_from_file(program: Program, text: &str, args: &[&str]) -> Server {
    let mut server = Server::stopped(program, &[&["./server.conf"], args].concat());
    fs::write(server.dir().join("server.conf"), text).unwrap();
    server.restart();
    server
}

/// The primary, if all the Sentinels name the same one and have told the others to follow it.
fn settled_primary<'a>(sentinels: &[Server], servers: &'a [Server]) -> Option<&'a Server> {
    let primary = servers.iter().find(|server| {
        sentinels.iter().all(|sentinel| {
            let named = sentinel.client().run("SENTINEL MASTER main");
            named.field("port").integer() == server.port().into()
                && *named.field("flags") == "master"
        })
    })?;
    let line = format!("replicaof 127.0.0.1 {}", primary.port());
    let follows = |server: &&Server| {
        fs::read_to_string(server.dir().join("server.conf")).unwrap().contains(&line)
    };
    (servers.iter().filter(follows).count() == servers.len() - 1).then_some(primary)
}

#[test]
#[ignore = "needs Redis and Python: run scripts/test-peers"]
fn sentinel_fails_over_the_client_follows_and_the_old_primary_rejoins() {
    let mut servers = [(); 3].map(|()| start_from_file(mooli(), "", &[]));
    servers[1..].iter().for_each(|replica| replica.follow(&servers[0]));
    let watching = format!(
        "sentinel monitor main 127.0.0.1 {} 2\nsentinel down-after-milliseconds main {DOWN_AFTER_MS}\n\
         sentinel failover-timeout main 10000\n",
        servers[0].port()
    );
    let mut sentinels =
        [(); 3].map(|()| start_from_file(Program::redis(), &watching, &["--sentinel"]));
    // Each stall of two seconds would make a Sentinel do nothing for thirty.
    for sentinel in &sentinels {
        assert_eq!(sentinel.client().run("SENTINEL DEBUG TILT-TRIGGER 3600000"), "OK");
    }
    let knows_all = |sentinel: &Server| {
        let primary = sentinel.client().run("SENTINEL MASTER main");
        ["num-slaves", "num-other-sentinels"].iter().all(|field| primary.field(field).text() == "2")
    };
    wait_until("the Sentinels have met", || sentinels.iter().all(knows_all));

    let mut application = command(&sentinels, &[PYTHON, "tests/apps/sentinel_client.py"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(application.stdout.take().unwrap()).lines().map(Result::unwrap);
    let names = servers.each_ref().map(|server| format!("writing to {}", server.port()));
    assert_eq!(said.next().as_ref(), Some(&names[0]));
    servers[0].kill();
    let moved = said.next();
    assert!(application.wait().unwrap().success());
    assert!(names[1..].contains(&moved.unwrap()), "a replica was promoted");

    servers[0].restart();
    let mut primary = None;
    wait_until("the roles are in the files", || {
        primary = settled_primary(&sentinels, &servers);
        primary.is_some()
    });
    // Each Sentinel may repeat the transaction that sets a role, which also closes the clients.
    sentinels.iter_mut().for_each(Server::kill);
    for server in &servers {
        wait_until("the Sentinels' last commands have run", || {
            let clients = server.client().try_call(&["CLIENT", "LIST"]);
            clients.is_ok_and(|clients| !clients.text().contains("name=sentinel-"))
        });
    }
    let primary = primary.unwrap();
    for replica in servers.iter().filter(|server| server.port() != primary.port()) {
        replica.assert_mirrors(primary);
    }
}
