//! The keyspace and its commands. Nothing here touches a socket, a file or a clock.
//!
//! One [`Engine`] is shared by all threads. Each thread runs commands through an
//! [`Executor`] of its own, on behalf of a [`Session`]. A handler gets a [`Context`], and
//! changes data only through its [`Keyspace`], which sees to expiry, WATCH, notifications,
//! blocked clients, snapshots and the [`effects`] stream.
//!
//! The crates above register their own commands, INFO fields and state with the engine,
//! which never names them.

pub mod acl;
mod alarms;
mod blocking;
pub mod client;
mod clock;
pub mod command;
mod commands;
mod dispatch;
pub mod effects;
mod engine;
mod error;
mod fence;
mod housekeeping;
pub mod info;
pub mod keyspace;
pub mod locking;
pub mod memory;
pub mod pubsub;
pub mod routing;
pub mod settings;
pub mod snapshot;
pub mod state;
pub mod stats;

pub use blocking::Wait;
pub use client::{Client, Origin, Session, Ticket};
pub use clock::Clock;
pub use command::{Args, Arity, Command, Flags, Group, Keys};
pub use dispatch::{Context, Executor, Host, Nesting, Progress, Stop};
pub use engine::Engine;
pub use error::{Error, Refusal, Result};
pub use fence::Fence;
pub use housekeeping::Housekeeper;
pub use keyspace::{Entry, Event, Key, Keyspace};
