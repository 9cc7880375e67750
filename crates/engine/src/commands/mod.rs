//! The engine's own commands, by family.

mod bitmap;
mod client;
mod config;
mod connection;
mod databases;
mod deadline;
mod diagnostics;
mod geo;
mod hash;
mod hyperloglog;
mod info;
mod introspection;
mod keys;
mod list;
mod memory;
mod object;
mod patterns;
mod pubsub;
mod sample;
mod scan;
mod set;
mod sort;
mod stream;
mod string;
mod transactions;
mod zset;

use crate::{Engine, Group, acl};

pub(crate) fn install(engine: &mut Engine) {
    let families = [
        (Group::String, string::COMMANDS),
        (Group::Generic, keys::COMMANDS),
        (Group::Generic, sort::COMMANDS),
        (Group::Generic, object::COMMANDS),
        (Group::Server, memory::COMMANDS),
        (Group::Hash, hash::COMMANDS),
        (Group::List, list::COMMANDS),
        (Group::Set, set::COMMANDS),
        (Group::SortedSet, zset::COMMANDS),
        (Group::Stream, stream::COMMANDS),
        (Group::Bitmap, bitmap::COMMANDS),
        (Group::HyperLogLog, hyperloglog::COMMANDS),
        (Group::Geo, geo::COMMANDS),
        (Group::Patterns, patterns::COMMANDS),
        (Group::Transactions, transactions::COMMANDS),
        (Group::Connection, connection::COMMANDS),
        (Group::Connection, &[acl::AUTH]),
        (Group::Connection, &[client::CLIENT]),
        (Group::PubSub, pubsub::COMMANDS),
        (Group::Server, diagnostics::COMMANDS),
        (Group::Server, databases::COMMANDS),
        (Group::Server, config::COMMANDS),
        (Group::Server, introspection::COMMANDS),
        (Group::Server, &[acl::ACL]),
    ];
    for (group, commands) in families {
        engine.register(group, commands);
    }
    info::install(engine);
    engine.info.add(crate::info::Section::Stats, acl::report);
}
