//! What applications send, after the programs in `examples/`. Each use has servers of its own.
//!
//! Every mix leaves the data as large as it found it, so a faster server has no more to hold.
//! Requests are written before their replies are known. That is why a miss follows a DEL of its
//! key, and why each connection has its own stream, in which it chooses the IDs it acknowledges.

use super::{Group, K, M, UNLOCK, fill, row, shaped};
use crate::deployment::Layout;
use crate::load::{Audience, Fill, Traffic};

pub const GROUP: &str = "use-cases";

const TOKEN_BUCKET: &str = include_str!("../../../../examples/token_bucket.lua");
const NEWEST_WINS: &str = include_str!("../../../../examples/newest_wins.lua");

const LOG_IN: &str = "SETEX session:{key}{key}{key} 1800 {200B}";
const SESSIONS: &[Fill] = &[fill(500 * K, LOG_IN)];

#[rustfmt::skip]
pub const USE_CASES: &[Group] = &[
    // One read in 14 misses.
    Group::new(GROUP, 500 * K, &[fill(500 * K, "SETEX cache:user:{key} 3600 {300B}")], &[
        row("cache-aside", "[GET cache:user:{other}; ]*13 \
            DEL cache:user:{key}; GET cache:user:{key}; SETEX cache:user:{key} 3600 {300B}").may_miss(),
    ]),
    // Of two readers that want to refresh a hot entry, one gets the lock.
    Group::new(GROUP, K, &[fill(K, "SET report:{key} {500B} PX 300000")], &[
        shaped("stampede-guard", Traffic::new("[MULTI; GET report:{other}; PTTL report:{again}; EXEC; ]*3 \
            SET report:{key}:lock {client}-{serial} NX PX 30000; SET report:{key}:lock {32B} NX PX 30000; \
            SET report:{key} {500B} PX 300000; EVALSHA {script} 1 report:{key}:lock {client}-{serial}")
            .script(UNLOCK)).may_miss(),
    ]),
    Group::new(GROUP, 500 * K, &[fill(500 * K, "SET product:{key} {100B} EX 3600")], &[
        shaped("write-through", Traffic::new("[GET product:{other}; ]*5 \
            SET product:{key}:lock {client}-{serial} NX PX 10000; SET product:{key} {100B} EX 3600; \
            EVALSHA {script} 1 product:{key}:lock {client}-{serial}").script(UNLOCK)),
    ]),
    Group::new(GROUP, 500 * K, &[
        fill(500 * K, "HSET scores player:{key} {1000..9999}"),
        fill(50, "XGROUP CREATE changes:{key} flushers 0 MKSTREAM"),
    ], &[
        row("write-behind", "[MULTI; HSET scores player:{other} {1000..9999}; \
            XADD changes:{client} 1{serial}-* player player:{other} score {1000..9999}; EXEC; ]*3 \
            XREADGROUP GROUP flushers flusher COUNT 100 STREAMS changes:{client} >; \
            XACK changes:{client} flushers 1{serial}-0 1{serial}-1 1{serial}-2; \
            XDEL changes:{client} 1{serial}-0 1{serial}-1 1{serial}-2"),
    ]),
    // Redlock sends the same to each of its servers.
    Group::new(GROUP, M, &[], &[
        shaped("lock", Traffic::new("SET lock:order:{key} worker-{client}-{serial} NX EX 30; \
            EVALSHA {script} 1 lock:order:{key} worker-{client}-{serial}").script(UNLOCK)),
    ]),
    Group::new(GROUP, 200 * K, &[fill(200 * K, "SET rate:api:{key} 1 PX 60000")], &[
        row("rate-fixed-window", "MULTI; INCR rate:api:{key}; PEXPIRE rate:api:{key} 60000 NX; EXEC"),
    ]),
    // The clock moves a millisecond with each request, so a log holds about 30 entries.
    Group::new(GROUP, 20 * K, &[
        fill(20 * K, "ZADD rate:api:{key} [{1099999400000..1099999999999} {16B} ]*30"),
    ], &[
        row("rate-sliding-log", "MULTI; ZREMRANGEBYSCORE rate:api:{key} -inf 1{serial-600000}; \
            ZADD rate:api:{key} 1{serial} req-{serial}; ZCARD rate:api:{key}; \
            PEXPIRE rate:api:{key} 600000; EXEC"),
    ]),
    Group::new(GROUP, 200 * K, &[
        fill(200 * K, "HSET rate:api:{key} tokens 999 updated 0; PEXPIRE rate:api:{key} 60000"),
    ], &[
        shaped("rate-token-bucket", Traffic::new("EVALSHA {script} 1 rate:api:{key} 1000 60000")
            .script(TOKEN_BUCKET)),
    ]),
    Group::new(GROUP, 500 * K, SESSIONS, &[
        row("sessions", "[GET session:{other}{again}{again}; EXPIRE session:{again}{again}{again} 1800; ]*7 \
            DEL session:{key}{key}{key}; SETEX session:{key}{key}{key} 1800 {200B}"),
    ]),
    Group::new(GROUP, 100 * K, &[fill(100 * K, "SET token:auth:{key} {100000..999999} EX 600")], &[
        row("one-time-codes", "GETDEL token:auth:{key}; SET token:auth:{key} {100000..999999} EX 20"),
    ]),
    // Each user is on one of four gateways, and all four hear the news.
    Group::new(GROUP, 10 * K, &[], &[
        shaped("notifications", Traffic::new("PUBLISH notif:{key} {100B}")
            .audience(Audience::new(4, "SUBSCRIBE notif:{key}").copies(1))),
        shaped("notifications-pattern", Traffic::new("PUBLISH news:topic{10..99} {100B}")
            .audience(Audience::new(4, "PSUBSCRIBE news:*"))),
    ]),
    Group::new(GROUP, 1, &[fill(50, "XGROUP CREATE jobs:{key} workers 0 MKSTREAM")], &[
        row("work-queue", "[XADD jobs:{client} 1{serial}-* type email payload {100B}; ]*4 \
            XAUTOCLAIM jobs:{client} workers ann 60000 0-0 COUNT 4; \
            XREADGROUP GROUP workers ann COUNT 4 BLOCK 100 STREAMS jobs:{client} >; \
            XACK jobs:{client} workers 1{serial}-0; XDEL jobs:{client} 1{serial}-0; \
            XACK jobs:{client} workers 1{serial}-1; XDEL jobs:{client} 1{serial}-1; \
            XACK jobs:{client} workers 1{serial}-2; XDEL jobs:{client} 1{serial}-2; \
            XACK jobs:{client} workers 1{serial}-3; XDEL jobs:{client} 1{serial}-3"),
    ]),
    Group::new(GROUP, M, &[fill(M, "ZADD leaderboard {100000..999999} player:{key}")], &[
        row("leaderboard", "ZINCRBY leaderboard 25 player:{key}; ZREVRANGE leaderboard 0 9 WITHSCORES; \
            ZREVRANK leaderboard player:{other}; ZREVRANGE leaderboard {10000..99999}0 {again}9 WITHSCORES"),
    ]),
    // One timestamp in four comes late.
    Group::new(GROUP, 200 * K, &[fill(200 * K, "SET device:{key}:seen 1099999999999")], &[
        shaped("newest-wins", Traffic::new("[EVALSHA {script} 1 device:{other}:seen 1{serial}; ]*3 \
            EVALSHA {script} 1 device:{other}:seen 1{serial-1000000}").script(NEWEST_WINS)),
    ]),
    Group::new(GROUP, 500 * K, SESSIONS, &[row("standby", LOG_IN)]).layout(Layout::Standby),
    // One shard, since the others hear nothing. A room has members on two of four gateways.
    Group::new(GROUP, K, &[], &[
        shaped("cluster-chat", Traffic::new("SPUBLISH chat:typing:{tag} {20B}; SPUBLISH chat:msg:{tag} {150B}")
            .audience(Audience::new(4, "SSUBSCRIBE chat:typing:{tag} chat:msg:{tag}").copies(2))),
    ]).layout(Layout::Cluster { shards: 1, replicas: 1 }),
    Group::new(GROUP, 1, &[], &[
        shaped("cluster-broadcast", Traffic::new("PUBLISH announcements {100B}")
            .audience(Audience::new(3, "SUBSCRIBE announcements"))),
    ]).layout(Layout::Cluster { shards: 3, replicas: 0 }),
    // Always the first page, since a cursor means something else to each server.
    Group::new(GROUP, 100 * K, &[
        fill(100 * K, "SET shop:order:{key} {200B} EX 3600; HSET shop:user:{key} name {12B}"),
    ], &[
        row("browsing", "SCAN 0 MATCH shop:order:* COUNT 500; \
            [TYPE shop:order:{other}; TTL shop:order:{again}; GETRANGE shop:order:{again} 0 99; ]*5"),
    ]),
];
