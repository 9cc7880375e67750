//! The engine's own commands, by family.

mod bitmap;
mod connection;
mod geo;
mod hash;
mod hyperloglog;
mod keys;
mod list;
mod patterns;
mod pubsub;
mod server;
mod set;
mod shared;
mod stream;
mod string;
mod transactions;
mod zset;

use crate::{Engine, Group};

pub(crate) fn install(engine: &mut Engine) {
    let families = [
        (Group::String, string::COMMANDS),
        (Group::Generic, keys::COMMANDS),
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
        (Group::PubSub, pubsub::COMMANDS),
        (Group::Server, server::COMMANDS),
    ];
    for (group, commands) in families {
        engine.register(group, commands);
    }
    server::add_info_fields(engine);
}
