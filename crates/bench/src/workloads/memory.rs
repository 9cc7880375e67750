//! Data sets whose size is measured. Keys and members are 16 bytes long.

use super::{Footprint, fill};

const M: u64 = 1_000_000;

const fn row(
    name: &'static str,
    target: Option<f64>,
    count: u64,
    commands: &'static str,
) -> Footprint {
    Footprint { name, target, fill: fill(count, commands) }
}

#[rustfmt::skip]
pub const MEMORY: &[Footprint] = &[
    row("string-16B", Some(1.4), M, "SET key:{key} {16B}"),
    row("string-16B-ttl", Some(1.8), M, "SET key:{key} {16B} EX {3600..7200}"),
    row("string-100B", None, M, "SET key:{key} {100B}"),
    row("string-1KB", None, M / 5, "SET key:{key} {1024B}"),
    row("counter", None, M, "INCRBY key:{key} {100000..999999}"),
    row("small-hash", Some(1.5), M / 2,
        "HSET key:{key} name {12B} email {20B} age {18..99} city {8B} visits {1000..9999}"),
    row("small-set", None, M / 2, "SADD key:{key} {8B} {8B} {8B} {8B} {8B}"),
    row("small-list", None, M / 2, "RPUSH key:{key} {16B} {16B} {16B} {16B} {16B}"),
    row("small-zset", None, M / 2, "ZADD key:{key} {100..999} {8B} {100..999} {8B} {100..999} {8B}"),
    row("zset-member", Some(1.5), M, "ZADD board {1000000..9999999} who:{key}"),
    row("hash-field", None, M, "HSET hash who:{key} {16B}"),
    row("set-member", None, M, "SADD set who:{key}"),
    row("list-element", None, M, "RPUSH list {16B}"),
    row("stream-entry", Some(1.5), M, "XADD events * sensor {1000..9999} value {10..99}.{0..9}"),
    row("stream-entry-32B", None, M, "XADD events * job {32B}"),
];
