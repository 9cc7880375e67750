//! The commands' behaviour, as transcripts.

mod acl;
mod bitmap;
mod client;
mod config;
mod dump;
mod effects;
mod geo;
mod hash;
mod hyperloglog;
mod introspection;
mod keys;
mod list;
mod memory;
mod pubsub;
mod reply_limit;
mod set;
mod sort;
mod stream;
mod string;
mod transactions;
mod zset;
