//! mooli's own clients. They speak only the wire protocol, so they work with Redis and Valkey too.

mod catalog;
pub mod cli;
pub mod client;
mod format;
mod text;
pub mod web;
