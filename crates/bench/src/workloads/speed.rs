//! Traffic whose speed is measured: 50 connections at depth 16, unless a row says otherwise.

use super::{Group, K, M, UNLOCK, fill, limiters, row, shaped};
use crate::deployment::Layout;
use crate::load::{Audience, Fill, Traffic};

const GET: Traffic = Traffic::new("GET key:{key}");
const SET: Traffic = Traffic::new("SET key:{key} {32B}");
const SET_100KB: Traffic = Traffic::new("SET key:{key} {102400B}").depth(1);
const STRINGS: &[Fill] = &[fill(M, SET.commands)];

const LOG: &str = "--appendonly yes --auto-aof-rewrite-percentage 0";
const COMPACTING_LOG: &str = "--appendonly yes";
const UNIX_SOCKET: &str = "--unixsocket bench.sock";

const EVICTING: &str = "--maxmemory 64mb --maxmemory-policy allkeys-lru";

/// Runs the command in its arguments.
const RELAY: &str = "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))";

const fn relayed(commands: &'static str) -> Traffic<'static> {
    Traffic::new(commands).script(RELAY)
}

const TOKEN_BUCKET: &str = "
local capacity, rate, now = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local tokens = tonumber(redis.call('HGET', KEYS[1], 'tokens')) or capacity
local updated = tonumber(redis.call('HGET', KEYS[1], 'updated')) or now
tokens = math.min(capacity, tokens + math.max(0, now - updated) / 1000 * rate)
local allowed = tokens >= 1
if allowed then tokens = tokens - 1 end
redis.call('HSET', KEYS[1], 'tokens', tokens, 'updated', now)
redis.call('EXPIRE', KEYS[1], 3600)
return allowed and 1 or 0";

const NEW_QUEUE: &str = "DEL jobs; XGROUP CREATE jobs workers $ MKSTREAM";

#[rustfmt::skip]
pub const SPEED: &[Group] = &[
    Group::new("strings", M, STRINGS, &[
        shaped("get-1", GET.depth(1)).target(1.1),
        shaped("get-16", GET).target(1.6),
        shaped("get-64", GET.depth(64)).target(2.5),
        row("get-missing", "GET nil:{key}").may_miss(),
        row("mget-10", "MGET [key:{other} ]*10").target(2.5),
        shaped("set-1", SET.depth(1)).target(1.1),
        shaped("set-16", SET).target(1.6),
        shaped("set-64", SET.depth(64)).target(2.5),
        row("mset-3", "MSET key:{other} {32B} key:{other} {32B} key:{other} {32B}"),
        row("del-set", "DEL key:{key}; SET key:{key} {32B}"),
    ]),
    Group::new("deadlines", M, &[fill(M, "SETEX key:{key} 3600 {32B}")], &[
        shaped("get-ttl", GET),
        row("setex", "SETEX key:{key} 3600 {32B}").target(2.5),
        row("expire", "EXPIRE key:{key} 3600"),
    ]),
    Group::new("counters", M, &[fill(M, "SET key:{key} 1")], &[
        row("incr", "INCR key:{key}"),
    ]),
    Group::new("hot-key", 1, &[fill(1, "SET key:{key} {32B}")], &[
        shaped("hot-get", GET),
        row("hot-incr", "INCR visits"),
    ]),
    Group::new("long-keys", 200 * K, &[fill(200 * K, "SET page:[/{key}]*15 {32B}")], &[
        row("get-key-200B", "GET page:[/{key}]*15"),
        row("set-key-200B", "SET page:[/{key}]*15 {32B}"),
    ]),
    // The keys are five times as many as fit, or more.
    Group::new("evicting", 3 * M, &[fill(600 * K, "SET key:{key} {100B}")], &[
        row("evicting-set", "SET key:{key} {100B}"),
        row("evicting-mix", "[GET key:{other}; ]*3 SET key:{key} {100B}").may_miss(),
    ]).settings(EVICTING, EVICTING),
    Group::new("values-16B", M, &[fill(M, "SET key:{key} {16B}")], &[
        shaped("get-16B", GET),
        row("set-16B", "SET key:{key} {16B}"),
    ]),
    Group::new("values-1KB", 100 * K, &[fill(100 * K, "SET key:{key} {1024B}")], &[
        shaped("get-1KB", GET),
        row("set-1KB", "SET key:{key} {1024B}"),
    ]),
    Group::new("values-10KB", 10 * K, &[fill(10 * K, "SET key:{key} {10240B}")], &[
        shaped("get-10KB", GET),
        row("set-10KB", "SET key:{key} {10240B}"),
    ]),
    Group::new("values-100KB", K, &[fill(K, SET_100KB.commands)], &[
        shaped("get-100KB", GET.depth(1)),
        shaped("set-100KB", SET_100KB),
    ]),
    Group::new("values-1MB", 100, &[fill(100, "SET key:{key} {1048576B}")], &[
        shaped("get-1MB", GET.depth(1)),
        shaped("set-1MB", Traffic::new("SET key:{key} {1048576B}").depth(1)),
    ]),
    Group::new("interfaces", M, STRINGS, &[
        shaped("resp3", GET.resp3()),
        shaped("unix-1", GET.unix_socket().depth(1)),
        shaped("unix-16", GET.unix_socket()),
        shaped("clients-500", GET.connections(500)),
        row("multi", "MULTI; GET key:{other}; SET key:{other} {32B}; EXEC"),
        row("multi-1000", "MULTI; [GET key:{other}; SET key:{other} {32B}; ]*500 EXEC"),
    ]).settings(UNIX_SOCKET, UNIX_SOCKET),
    Group::new("tls", M, STRINGS, &[
        shaped("tls-get-1", GET.tls().depth(1)),
        shaped("tls-get-16", GET.tls()),
        shaped("tls-set-16", SET.tls()),
    ]).layout(Layout::Tls),
    Group::new("tls", K, &[fill(K, SET_100KB.commands)], &[
        shaped("tls-get-100KB-1", GET.tls().depth(1)),
        shaped("tls-get-100KB-16", GET.tls()),
        shaped("tls-set-100KB-1", SET_100KB.tls()),
    ]).layout(Layout::Tls),
    Group::new("cluster-mode", M, STRINGS, &[
        shaped("cluster-get", GET),
        shaped("cluster-set", SET),
    ]).layout(Layout::Cluster { shards: 1, replicas: 0 }),

    Group::new("log", M, STRINGS, &[
        shaped("log-get-16", GET),
        shaped("log-set-1", SET.depth(1)),
        shaped("log-set-16", SET).target(2.5),
        shaped("log-set-64", SET.depth(64)),
    ]).settings(LOG, LOG),
    Group::new("log-against-none", M, STRINGS, &[
        shaped("log-against-none", SET).target(1.5),
    ]).settings(LOG, ""),
    Group::new("log-compacting", M, STRINGS, &[
        shaped("log-compacting", SET).unbroken().target(2.5),
    ]).settings(COMPACTING_LOG, COMPACTING_LOG),

    Group::new("zsets", M, &[fill(M, "ZADD board {1000000..9999999} who:{key}")], &[
        row("zrevrank", "ZREVRANK board who:{key}").target(2.5),
        row("zscore", "ZSCORE board who:{key}"),
        row("top-ten", "ZREVRANGE board 0 9 WITHSCORES"),
        row("zrangebyscore", "ZRANGEBYSCORE board {1000000..9000000} +inf LIMIT 0 10"),
        row("zincrby", "ZINCRBY board {100..999} who:{key}").target(2.5),
        row("zadd", "ZADD board {1000000..9999999} who:{key}"),
    ]),
    Group::new("hashes", 200 * K, &[
        fill(200 * K, "HSET key:{key} f0 {16B} f1 {16B} f2 {16B} f3 {16B} f4 {16B} f5 {16B} f6 {16B} \
            f7 {16B} f8 {16B} visits 0"),
        fill(200 * K, "HSET large who:{key} {32B}"),
    ], &[
        row("hget", "HGET key:{key} f{0..8}"),
        row("hgetall", "HGETALL key:{key}"),
        shaped("hgetall-resp3", Traffic::new("HGETALL key:{key}").resp3()),
        row("hset", "HSET key:{key} f{0..8} {16B}"),
        row("hincrby", "HINCRBY key:{key} visits 1"),
        row("hget-large", "HGET large who:{key}"),
        row("hset-large", "HSET large who:{key} {32B}"),
    ]),
    Group::new("lists", 100 * K, &[
        fill(100 * K, "RPUSH key:{key} {32B} {32B} {32B} {32B} {32B}"),
        fill(100 * K, "RPUSH large {32B}"),
    ], &[
        row("push-pop", "RPUSH key:{key} {32B}; LPOP key:{key}"),
        row("push-pop-large", "RPUSH large {32B}; LPOP large"),
        row("push-trim", "LPUSH key:{key} {32B}; LTRIM key:{key} 0 4"),
        row("lrange-100", "LRANGE large 0 99"),
        row("lindex-large", "LINDEX large {10000..99999}"),
    ]),
    Group::new("sets", 200 * K, &[
        fill(200 * K, "SADD key:{key} m0 m1 m2 m3 m4 m5 m6 m7 m8 m9"),
        fill(200 * K, "SADD large who:{key}"),
    ], &[
        row("sismember", "SISMEMBER key:{key} m{0..9}"),
        row("smembers", "SMEMBERS key:{key}"),
        row("sinter", "SINTER key:{other} key:{other}"),
        row("sismember-large", "SISMEMBER large who:{key}"),
        row("srem-sadd-large", "SREM large who:{key}; SADD large who:{key}"),
    ]),

    Group::new("scripts", 100 * K, &[
        fill(100 * K, "HSET key:{key} tokens 100 updated 0; EXPIRE key:{key} 3600"),
    ], &[
        shaped("token-bucket", Traffic::new("EVALSHA {script} 1 key:{key} 100 10 {serial}")
            .script(TOKEN_BUCKET)).target(2.2),
        shaped("lock-unlock", Traffic::new("SET lock:{key} {serial} NX EX 30; \
            EVALSHA {script} 1 lock:{key} {serial}").script(UNLOCK)).target(2.0),
        shaped("empty-script", Traffic::new("EVALSHA {script} 0").script("return 1")),
    ]),
    Group::new("scripts", K, &[
        fill(K, SET_100KB.commands),
        fill(K, "RPUSH list:{key} [{32B} ]*100"),
    ], &[
        shaped("lua-get-100KB", relayed("EVALSHA {script} 1 key:{key} GET").depth(1)),
        shaped("lua-set-100KB", relayed("EVALSHA {script} 1 key:{key} SET {102400B}").depth(1)),
        shaped("lua-100-arguments", relayed("EVALSHA {script} 1 set:{key} SADD [{32B} ]*100")),
        shaped("lua-100-replies", relayed("EVALSHA {script} 1 list:{key} LRANGE 0 99")),
    ]),
    // The limits are never reached, so that every request writes however fast the server is.
    Group::new("patterns", 100 * K, &[], &[
        row("limit-fixed", "LIMIT.FIXED f:{key} 1000000 60000")
            .against("EVALSHA {script} 1 f:{key} 1000000 60000", limiters::FIXED).target(5.0),
        row("limit-sliding", "LIMIT.SLIDING s:{key} 1000000 1000")
            .against("EVALSHA {script} 1 s:{key} 1000000 1000", limiters::SLIDING).target(5.0),
        row("limit-bucket", "LIMIT.BUCKET b:{key} 1000000 0.1")
            .against("EVALSHA {script} 1 b:{key} 1000000 0.1", limiters::BUCKET).target(5.0),
        row("cl-throttle", "CL.THROTTLE t:{key} 999999 1 10")
            .against("EVALSHA {script} 1 t:{key} 1000000 0.1", limiters::BUCKET).target(5.0),
    ]),
    Group::new("streams", 1, &[fill(100 * K, "XADD history {serial}-0 job {32B}")], &[
        row("xadd-capped", "XADD capped MAXLEN ~ 100000 * job {32B}"),
        row("xrange-10", "XRANGE history 1000000{00000..99989} + COUNT 10"),
        row("xadd-xreadgroup", "XADD jobs * job {32B}; XREADGROUP GROUP workers w:{client} COUNT 1 \
            STREAMS jobs >").reset(1, NEW_QUEUE).target(2.5),
        row("xadd-xreadgroup-xack", "XADD q:{client} MAXLEN ~ 1000 {serial}-0 job {32B}; \
            XREADGROUP GROUP workers w COUNT 1 STREAMS q:{client} >; XACK q:{client} workers {serial}-0")
            .reset(50, "DEL q:{key}; XGROUP CREATE q:{key} workers $ MKSTREAM"),
    ]),
    Group::new("pubsub", 1, &[], &[
        shaped("publish-1", Traffic::new("PUBLISH news {32B}").audience(Audience::new(1, "SUBSCRIBE news"))),
        shaped("publish-100", Traffic::new("PUBLISH news {32B}").audience(Audience::new(100, "SUBSCRIBE news")))
            .target(2.0),
    ]),
];
