//! Hashes, and deadlines on their fields.

use super::Family;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "hashes",
    terms: &[],
    lines: &[
        "(HSET|HSET|HMSET) <hash> {<member> <value>}",
        "HSET <hash> {<member> <-5..5>}",
        "HSETNX <hash> <member> <value>",
        "(HGET|HEXISTS|HSTRLEN) <hash> <member>",
        "(HMGET|HDEL) <hash> {<member>}",
        "(HLEN|HKEYS|HVALS|HGETALL) <hash>",
        "HINCRBY <hash> <member> <integer>",
        "HINCRBYFLOAT <hash> <member> <float>",
        "HRANDFIELD <hash> [<sample> [WITHVALUES]]",
        "HSCAN <hash> <cursor> COUNT <everything> [MATCH <pattern>] [NOVALUES]",
        "HGETDEL <hash> FIELDS #{<member>}",
    ],
};

#[rustfmt::skip]
pub const DEADLINES: Family = Family {
    name: "field-deadlines",
    terms: &[],
    lines: &[
        "HSET <hash> {<member> <-5..5>}*5",
        "(HSETNX|HINCRBY|HINCRBYFLOAT) <hash> <member> <-5..5>",
        "(HEXPIRE <hash> <seconds>|HPEXPIRE <hash> <ms>) [(NX|XX|GT|LT)] FIELDS #{<member>}",
        "(HEXPIREAT <hash> <at-seconds>|HPEXPIREAT <hash> <at-ms>) [(NX|XX|GT|LT)] FIELDS \
            #{<member>}",
        "(HTTL|HPTTL|HEXPIRETIME|HPEXPIRETIME) <hash> FIELDS #{<member>}",
        "(HPERSIST|HGETDEL|HPEXPIRETIME) <hash> FIELDS #{<member>}",
        "HGETEX <hash> [(EX <seconds>|PX <ms>|EXAT <at-seconds>|PXAT <at-ms>|PERSIST)] FIELDS \
            #{<member>}",
        "HSETEX <hash> [(FNX|FXX)] [(EX <seconds>|PX <ms>|EXAT <at-seconds>|PXAT \
            <at-ms>|KEEPTTL)] FIELDS #{<member> <value>}",
        "(HDEL <hash> <member>|HGETALL <hash>|HLEN <hash>|COPY <hash> <hash> REPLACE|RENAME \
            <hash> <hash>)",
    ],
};
