//! The `mooli` program, as operators and clients meet it. These tests need nothing installed.

#[path = "../support/authority.rs"]
mod authority;
mod cli;
mod cluster;
mod command_reference;
mod console;
mod declared_keys;
mod embedded;
mod long_values;
mod metrics;
mod migrate;
mod network;
mod patterns;
mod process;
mod queues;
mod scripts;
mod tls;

use mooli_testkit::{Program, Server};

fn program() -> Program {
    Program::mooli(env!("CARGO_BIN_EXE_mooli"))
}

#[track_caller]
fn start(args: &[&str]) -> Server {
    Server::start(program(), args)
}

/// What a server that must refuse to start says about it.
#[track_caller]
fn refusal(args: &[&str]) -> String {
    let mut server = Server::stopped(program(), args);
    assert_eq!(server.try_restart().expect_err("the server started").code(), Some(1));
    server.output()
}
