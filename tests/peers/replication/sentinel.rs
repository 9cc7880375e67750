//! Three of Redis' own Sentinels manage three mooli servers.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use mooli_testkit::{Program, Server, wait_until};

use crate::applications::PYTHON;
use crate::mooli;

fn start_from_file(program: Program, text: &str, args: &[&str]) -> Server {
    let mut server = Server::stopped(program, &[&["./server.conf"], args].concat());
    fs::write(server.dir().join("server.conf"), text).unwrap();
    server.restart();
    server
}

#[test]
#[ignore = "needs Redis and Python: run scripts/test-peers"]
fn sentinel_fails_over_the_client_follows_and_the_old_primary_rejoins() {
    let [mut old, first, second] = [(); 3].map(|()| start_from_file(mooli(), "", &[]));
    [&first, &second].iter().for_each(|replica| replica.follow(&old));
    let watching = format!(
        "sentinel monitor main 127.0.0.1 {} 2\nsentinel down-after-milliseconds main 1000\n\
         sentinel failover-timeout main 4000\n",
        old.port()
    );
    let sentinels = [(); 3].map(|()| start_from_file(Program::redis(), &watching, &["--sentinel"]));
    let knows_all = |sentinel: &Server| {
        let primary = sentinel.client().run("SENTINEL MASTER main");
        ["num-slaves", "num-other-sentinels"].iter().all(|field| primary.field(field).text() == "2")
    };
    wait_until("the Sentinels have met", || sentinels.iter().all(knows_all));

    let mut application = Command::new("timeout")
        .args(["100", PYTHON, "tests/apps/sentinel_client.py"])
        .args(sentinels.iter().map(|sentinel| sentinel.port().to_string()))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(application.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(said.next(), Some(format!("writing to {}", old.port())));
    old.kill();
    let moved = said.next();
    assert!(application.wait().unwrap().success());
    let is_named = |server: &&Server| moved == Some(format!("writing to {}", server.port()));
    let new = [&first, &second].into_iter().find(is_named).expect("a replica was promoted");

    old.restart();
    for replica in [&old, &first, &second].into_iter().filter(|server| server.port() != new.port())
    {
        let line = format!("replicaof 127.0.0.1 {}", new.port());
        let file = replica.dir().join("server.conf");
        wait_until("the role is in the file", || {
            fs::read_to_string(&file).unwrap().contains(&line)
        });
        // The transaction that wrote the file goes on to close the clients. INFO waits for it.
        wait_until("it has ended", || replica.client().try_call(&["INFO", "server"]).is_ok());
        replica.assert_mirrors(new);
    }
}
