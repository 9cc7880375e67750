//! Tests that need Redis, Valkey or another language.
//! `scripts/test-peers` installs those and runs these.

mod applications;
mod browser;
mod cli;
mod cluster;
mod debugger;
mod differential;
mod persistence;
mod replication;

use mooli_testkit::Program;

fn mooli() -> Program {
    Program::mooli(env!("CARGO_BIN_EXE_mooli"))
}
