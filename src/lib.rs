//! mooli, a multi-threaded, durable, Redis-compatible server.
//!
//! This crate wires the others together. [`Server`] runs one inside a test or another program.

mod embedded;
mod instance;

pub use embedded::Server;
pub use instance::{Instance, StartError};
pub use mooli_config::Config;
pub use mooli_heap::Heap;
