//! Keys of any type: names, deadlines and databases.

use super::Family;
use crate::differential::vocabulary::{MAX, term};

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "keys",
    terms: &[
        term("database", &["0", "0", "1", "15"], &["16", "-1", MAX, "<malformed>"]),
        term("cursor", &["0"], &["x", "1.5", "18446744073709551616"]),
        term("everything", &["100000"], &["0", "-1", "x"]),
    ],
    lines: &[
        "(SET <string> <value>|HSET <hash> a 1|RPUSH <list> a|SADD <set> a|ZADD <zset> 1 a)",
        "(SET <string> <value>|HSET <hash> b 2|RPUSH <list> b|SADD <set> 1|XADD <stream> 5-* \
            a 1)",
        "MSET {<string> <value>}",
        "(DEL|UNLINK|EXISTS|EXISTS|TOUCH) {<key>}",
        "(TYPE|PERSIST) <key>",
        "(RENAME|RENAMENX) <key> <key>",
        "COPY <key> <key> [DB <database>] [REPLACE]",
        "MOVE <key> <database>",
        "(EXPIRE <key> <seconds>|PEXPIRE <key> <ms>) [(NX|XX|GT|LT)]",
        "(EXPIREAT <key> <at-seconds>|PEXPIREAT <key> <at-ms>) [{(NX|XX|GT|LT)}*2]",
        "(TTL|PTTL|EXPIRETIME|PEXPIRETIME) <key>",
        "(TTL|PTTL|EXPIRETIME|PEXPIRETIME) <key>",
        "KEYS <pattern>",
        "SCAN <cursor> COUNT <everything> [MATCH <pattern>] [TYPE \
            (string|hash|list|set|zset|STREAM|other)]",
        "(DBSIZE|RANDOMKEY|PING [<value>]|ECHO <value>|NOSUCH {<member>})",
        "(SELECT <database>|SELECT 0|SELECT 0|SWAPDB <database> <database>)",
        "(DBSIZE|DBSIZE|DBSIZE|DBSIZE|DBSIZE|DBSIZE|(FLUSHDB|FLUSHALL) [(SYNC|ASYNC)])",
    ],
};
