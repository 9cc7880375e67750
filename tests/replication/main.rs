//! Replication between mooli processes. These tests need nothing installed.

#[path = "../support/authority.rs"]
mod authority;
mod chaos;
mod faults;
mod roles;
mod stream;
mod waiting;

use mooli::Instance;
use mooli_config::Config;
use mooli_replication::Replication;
use mooli_testkit::{Program, Server, free_port};

fn program() -> Program {
    Program::mooli(env!("CARGO_BIN_EXE_mooli"))
}

/// A primary's pings would move its offset at a time that no test chooses.
const NO_PINGS: &[&str] = &["--repl-ping-replica-period", "3600", "--repl-timeout", "7200"];

/// A server that keeps no files, unless `args` say so.
#[track_caller]
fn start(args: &[&str]) -> Server {
    Server::start(program(), &[&["--save", "", "--io-threads", "2"], NO_PINGS, args].concat())
}

#[track_caller]
fn replica_of(primary: &Server, args: &[&str]) -> Server {
    let replica = start(args);
    replica.follow(primary);
    replica
}

/// A server in this process, whose role is left to the test, and its port.
fn embedded() -> (Instance, u16) {
    let port = free_port();
    let config = Config {
        port,
        io_threads: 1,
        save: Vec::new(),
        appendonly: false,
        dir: tempfile::env::temp_dir(),
        dbfilename: format!("absent-{port}"),
        ..Config::from_args(NO_PINGS).unwrap()
    };
    let (instance, loading) = Instance::start(config).unwrap();
    loading.wait().unwrap();
    Replication::of(&instance.engine).manage();
    (instance, port)
}

/// How many full syncs and partial ones `primary` has served.
fn syncs(primary: &Server) -> [u64; 2] {
    ["sync_full", "sync_partial_ok"].map(|field| primary.client().info_number(field))
}
