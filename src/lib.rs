//! mooli, a multi-threaded, durable, Redis-compatible server.
//!
//! This crate wires the others together.

mod instance;

pub use instance::{Instance, StartError};
pub use mooli_config::Config;
pub use mooli_heap::Heap;
