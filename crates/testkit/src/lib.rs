//! Drives real server processes from tests and benchmarks.
//!
//! The client decodes RESP by itself rather than through `mooli-resp`, so a
//! mistake in the server's encoder cannot cancel out in its tests.
//!
//! Methods panic with context when a test could not go on anyway. Those named
//! `try_*` return the failure, for tests in which a server is meant to die.
//!
//! ```no_run
//! use mooli_testkit::{Program, Server, dump};
//!
//! let mut server = Server::start(Program::redis(), &["--appendonly", "yes"]);
//! assert_eq!(server.client().run("SET greeting hello"), "OK");
//! let before = dump(&mut server.client());
//! server.kill();
//! server.restart();
//! before.assert_same(&dump(&mut server.client()));
//! ```

mod client;
mod cluster;
mod dump;
pub mod linearizable;
mod ports;
mod replication;
mod router;
mod server;
mod value;

pub use client::{Client, Socket, encode};
pub use cluster::{Cluster, SLOTS};
pub use dump::{Dump, Record, dump};
pub use ports::{free_port, reserve_port};
pub use router::{Outcome, Router};
pub use server::{Program, Server, wait_until};
pub use value::Value;

/// A number from the environment, with which a test can be run longer or with another seed.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("the setting is a number"))
}
