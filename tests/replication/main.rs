//! Replication between mooli processes. These tests need nothing installed.

#[path = "../support/authority.rs"]
mod authority;
mod chaos;
mod faults;
mod roles;
mod stream;
mod waiting;

use mooli_testkit::{Program, Server};

fn program() -> Program {
    Program::mooli(env!("CARGO_BIN_EXE_mooli"))
}

/// A server that keeps no files, unless `args` say so.
#[track_caller]
fn start(args: &[&str]) -> Server {
    Server::start(program(), &[&["--save", "", "--io-threads", "2"], args].concat())
}

#[track_caller]
fn replica_of(primary: &Server, args: &[&str]) -> Server {
    let replica = start(args);
    replica.follow(primary);
    replica
}

/// How many full syncs and partial ones `primary` has served.
fn syncs(primary: &Server) -> [u64; 2] {
    ["sync_full", "sync_partial_ok"].map(|field| primary.client().info_number(field))
}
