//! Collections that grow past the compact encodings, and shrink back.

use super::Family;
use crate::differential::vocabulary::term;

#[rustfmt::skip]
pub const HASHES: Family = Family {
    name: "large-hashes",
    terms: &[
        term("many", &["<0..400>", "m<0..400>"], &[]),
    ],
    lines: &[
        "HSET <hash> {<many> <value>}*400",
        "HSET <hash> <many> (<long>|<huge>)",
        "(HDEL|HMGET) <hash> {<many>}*400",
        "(HGET|HEXISTS|HSTRLEN) <hash> <many>",
        "HINCRBY <hash> <many> <integer>",
        "(HLEN|HLEN|HGETALL|HRANDFIELD) <hash>",
        "HRANDFIELD <hash> <-300..300> [WITHVALUES]",
        "HSCAN <hash> 0 COUNT 100000 MATCH <pattern>",
        "HPEXPIREAT <hash> <at-ms> [(NX|GT)] FIELDS #{<many>}*50",
        "(HPEXPIRETIME|HPERSIST|HGETDEL) <hash> FIELDS #{<many>}*50",
        "(COPY <hash> <hash> REPLACE|DEL <hash>)",
    ],
};

#[rustfmt::skip]
pub const LISTS: Family = Family {
    name: "large-lists",
    terms: &[
        term("far", &["<-700..700>", "<-130..130>"], &[]),
    ],
    lines: &[
        "(LPUSH|RPUSH) <list> {<many>}*400",
        "(LPUSH|RPUSH) <list> {(<long>|<long>|<huge>)}",
        "(LPOP|RPOP) <list> <0..300>",
        "LRANGE <list> <far> <far>",
        "(LTRIM <list> <0..200> <-200..-1>|LLEN <list>)",
        "LINDEX <list> <far>",
        "LSET <list> <far> (<many>|<long>|<huge>)",
        "LINSERT <list> (BEFORE|AFTER) <many> (<many>|<huge>)",
        "LREM <list> <-2..2> <many>",
        "LPOS <list> <many> [RANK <-2..2>] [COUNT <0..3>] [MAXLEN <0..600>]",
        "LMOVE <list> <list> (LEFT|RIGHT) (LEFT|RIGHT)",
        "(COPY <list> <list> REPLACE|LMPOP #{<list>} RIGHT COUNT <1..900>)",
    ],
};

#[rustfmt::skip]
pub const SETS: Family = Family {
    name: "large-sets",
    terms: &[],
    lines: &[
        "SADD <set> {<0..900>}*400",
        "SADD <set> ({<many>}*200|<integer>|<long>)",
        "(SREM|SREM|SMISMEMBER) <set> {(<many>|<0..900>)}*400",
        "(SCARD|SMEMBERS) <set>",
        "SMOVE <set> <set> <many>",
        "(SINTER|SUNION|SDIFF) {<set>}",
        "(SINTERSTORE|SUNIONSTORE|SDIFFSTORE) <set> {<set>}",
        "SINTERCARD #{<set>} [LIMIT <0..200>]",
        "(SRANDMEMBER <set> <-500..500>|SSCAN <set> 0 COUNT 100000 MATCH <pattern>)",
        "!COPY <set> popped; !SPOP popped <0..500>; SCARD popped; !DEL popped",
    ],
};

#[rustfmt::skip]
pub const SORTED_SETS: Family = Family {
    name: "large-sorted-sets",
    terms: &[
        term("spread", &["<1..9>", "<-999..999>", "<-99..99>.5"], &[]),
        term("spread-bound", &["<spread>", "(<spread>", "-inf", "+inf"], &[]),
    ],
    lines: &[
        "ZADD <zset> [(NX|XX|GT|LT)] [CH] {<spread> <many>}*300",
        "ZADD <zset> ({<spread> <many>}*300|<spread> <long>)",
        "ZINCRBY <zset> <spread> <many>",
        "(ZREM|ZMSCORE) <zset> {<many>}*200",
        "(ZRANK|ZREVRANK) <zset> <many> [WITHSCORE]",
        "ZRANGE <zset> <far> <far> [REV] [WITHSCORES]",
        "ZRANGE <zset> <spread-bound> <spread-bound> BYSCORE [REV] [LIMIT <0..200> <-1..50>]",
        "(ZCOUNT|ZCOUNT|ZREMRANGEBYSCORE) <zset> <spread-bound> <spread-bound>",
        "(ZREMRANGEBYRANK <zset> <far> <far>|(ZPOPMIN|ZPOPMAX) <zset> <0..200>)",
        "(ZUNIONSTORE|ZINTERSTORE|ZDIFFSTORE) <zset> #{<zset>}*2",
        "(ZRANGESTORE <zset> <zset> <far> <far>|COPY <zset> <zset> REPLACE|ZCARD <zset>)",
        "(ZRANDMEMBER <zset> <-300..300> [WITHSCORES]|ZSCAN <zset> 0 COUNT 100000 MATCH \
            <pattern>)",
    ],
};

#[rustfmt::skip]
pub const STREAMS: Family = Family {
    name: "large-streams",
    terms: &[
        term("somewhere", &["<0..300>"], &[]),
    ],
    lines: &[
        "{!XADD wide <rising>-* (a <many>|a <many>|a <many> b <value>);}*60",
        "XDEL wide {<somewhere>-0}*20",
        "(XRANGE|XREVRANGE) wide (-|+|<somewhere>) (-|+|<somewhere>) [COUNT <0..150>]",
        "(XLEN wide|XREAD COUNT <1..150> STREAMS wide <somewhere>|XINFO GROUPS wide)",
        "(XLEN wide|XLEN wide|XTRIM wide (MAXLEN <100..400>|MINID <somewhere>))",
        "XGROUP (CREATE|SETID) wide g (0|<somewhere>)",
        "XREADGROUP GROUP g <consumer> COUNT <1..150> STREAMS wide (>|>|<somewhere>)",
        "XACK wide g {<somewhere>-0}*40",
        "XPENDING wide g [<somewhere> + <1..150> [<consumer>]]",
        "XAUTOCLAIM wide g <consumer> 0 <somewhere> [COUNT <1..30>] [JUSTID]",
    ],
};
