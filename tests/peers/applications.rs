//! Runs `examples/` and `tests/apps/`, which check their own outcome, against mooli
//! with its default settings. `scripts/install-apps` installs what they need.

use std::fs;
use std::path::Path;
use std::process::Command;

use mooli_testkit::{Cluster, Program, Server};

use crate::mooli;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const PYTHON: &str = "target/apps/venv/bin/python";
const PATIENCE_SECONDS: &str = "180";

/// Four workers, so that connections meet across threads on any machine.
fn start() -> Server {
    Server::start(mooli(), &["--io-threads", "4"])
}

/// A program that is told where the servers are, and is ended if it takes too long.
pub fn command(servers: &[Server], words: &[&str]) -> Command {
    let urls: Vec<_> =
        servers.iter().map(|server| format!("redis://127.0.0.1:{}", server.port())).collect();
    let mut command = Command::new("timeout");
    command
        .arg(PATIENCE_SECONDS)
        .args(words)
        .current_dir(ROOT)
        .env("REDIS_URL", &urls[0])
        .env("REDIS_URLS", urls.join(" "))
        .env("NODE_PATH", Path::new(ROOT).join("target/apps/node_modules"))
        .env_remove("PYTHONOPTIMIZE");
    command
}

/// Runs a program against the servers, and returns what it printed.
fn run(servers: &[Server], words: &[&str]) -> String {
    let output = command(servers, words).output().expect("coreutils' timeout is installed");
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{words:?}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

#[test]
#[ignore = "needs Python and PHP: run scripts/test-peers"]
fn every_example_checks_out() {
    run_examples(&[(); 5].map(|()| start()), "examples");
}

#[test]
#[ignore = "needs Python: run scripts/test-peers"]
fn every_cluster_example_checks_out() {
    run_examples(&Cluster::start(&mooli(), 3, 1, Cluster::STEADY).nodes, "examples/cluster");
}

fn run_examples(servers: &[Server], folder: &str) {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    let mut examples: Vec<_> =
        entries.map(|entry| entry.unwrap().path().display().to_string()).collect();
    examples.retain(|path| path.ends_with(".py"));
    examples.sort();
    assert!(!examples.is_empty());
    // redis-py would give up on a server that stalls for five seconds.
    let url = format!("REDIS_URL=redis://{}?socket_timeout=60", servers[0].address());
    for example in examples {
        print!("{example}: {}", run(servers, &["env", &url, PYTHON, &example]));
    }
}

#[test]
#[ignore = "needs redis-cli: run scripts/test-peers"]
fn the_newest_timestamp_wins_from_the_shell() {
    let servers = [start()];
    let cli = Program::peer("redis", "cli");
    let port = servers[0].port().to_string();
    let eval = [cli.path().to_str().unwrap(), "-p", &port, "--eval", "examples/newest_wins.lua"];
    let offer = |timestamp| run(&servers, &[&eval[..], &["updated", ",", timestamp]].concat());
    assert_eq!(["2341", "2340", "2342"].map(offer), ["1\n", "0\n", "1\n"]);
}

#[test]
#[ignore = "needs Node.js: run scripts/test-peers"]
fn bullmq_jobs_outlive_a_crash_and_run_once() {
    let mut servers = [start()];
    run(&servers, &["node", "tests/apps/bullmq_jobs.js", "submit"]);
    servers[0].kill();
    servers[0].restart();
    run(&servers, &["node", "tests/apps/bullmq_jobs.js", "work"]);
}

#[test]
#[ignore = "needs Python: run scripts/test-peers"]
fn celery_runs_its_workflows() {
    run(&[start()], &[PYTHON, "tests/apps/celery_tasks.py"]);
}

#[test]
#[ignore = "needs PHP: run scripts/test-peers"]
fn a_php_session_outlives_a_crash() {
    let mut servers = [start()];
    let path = format!("-dsession.save_path=tcp://127.0.0.1:{}", servers[0].port());
    let page = "session_id('visitor'); require 'examples/php/index.php';";
    let visit = ["php", "-dsession.save_handler=redis", &path, "-r", page];
    assert_eq!(run(&servers, &visit), "1");
    servers[0].kill();
    servers[0].restart();
    assert_eq!(run(&servers, &visit), "2");
}
