//! Sorted sets.

use super::Family;
use crate::differential::vocabulary::term;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "sorted-sets",
    terms: &[
        term("score", &["<-3..3>", "<-3..3>", "<-9..9>.25", "<float>"],
            &["inf", "+inf", "-inf", "1e308", "5e-324", "9007199254740993", "1e21"]),
        term("bound", &["-inf", "+inf", "<score>", "<score>", "(<score>"], &["(", "[1", "((1"]),
        term("scored", &["<zset>", "<zset>", "<set>"], &[]),
    ],
    lines: &[
        "ZADD <zset> {<score> <member>}*5",
        "ZADD <zset> {<score> <member>}*5",
        "ZADD <zset> [(NX|XX)] [(GT|LT)] [CH] [INCR] {<score> <member>}*2",
        "ZADD <zset> {(NX|XX|GT|LT|CH|INCR)} <score> <member>",
        "ZINCRBY <zset> <score> <member>",
        "(ZREM|ZMSCORE) <zset> {<member>}",
        "(ZSCORE <zset> <member>|ZCARD <zset>)",
        "(ZRANK|ZREVRANK) <zset> <member> [WITHSCORE]",
        "(ZCOUNT|ZCOUNT|ZREMRANGEBYSCORE) <zset> <bound> <bound>",
        "ZREMRANGEBYRANK <zset> <index> <index>",
        "(ZRANGE|ZREVRANGE) <zset> <index> <index> [WITHSCORES]",
        "ZRANGE <zset> <index> <index> [REV] [(WITHSCORES|WITHSCORES|LIMIT <index> <index>)]",
        "ZRANGE <zset> <bound> <bound> BYSCORE [REV] [LIMIT <index> <index>] [WITHSCORES]",
        "(ZRANGEBYSCORE|ZREVRANGEBYSCORE) <zset> <bound> <bound> [WITHSCORES] [LIMIT <index> \
            <index>]",
        "ZRANGESTORE <zset> <zset> (<index> <index>|<bound> <bound> BYSCORE [LIMIT <index> \
            <index>]) [REV]",
        "(ZPOPMIN|ZPOPMAX) <zset> [<count>]",
        "ZMPOP #{<zset>} (MIN|MAX) [COUNT <count>]",
        "(ZUNION|ZINTER) #{<scored>} [AGGREGATE (SUM|MIN|MAX)] [WITHSCORES]",
        "(ZUNION|ZINTER) 2 <scored> <scored> WEIGHTS <score> <score> [AGGREGATE \
            (SUM|MIN|MAX)] WITHSCORES",
        "(ZUNIONSTORE|ZINTERSTORE) <zset> (#{<scored>}|2 <scored> <scored> WEIGHTS <-2..2> \
            <score>) [AGGREGATE (SUM|MIN|MAX)]",
        "(ZDIFF #{<scored>} [WITHSCORES]|ZDIFFSTORE <zset> #{<scored>})",
        "ZINTERCARD #{<scored>} [LIMIT <count>]",
        "ZRANDMEMBER <zset> [<sample> [WITHSCORES]]",
        "ZSCAN <zset> <cursor> COUNT <everything> [MATCH <pattern>]",
        "!ZADD @zset 1 a; ((BZPOPMIN|BZPOPMAX) [<zset>] @zset <timeout>|BZMPOP <timeout> 1 \
            @zset MAX)",
        "!MULTI; ((BZPOPMIN|BZPOPMAX) {<zset>} <timeout>|BZMPOP <timeout> #{<zset>} (MIN|MAX) \
            [COUNT <count>]); !EXEC",
    ],
};

/// Ranges by name are defined only among equal scores, so they have keys of their own.
#[rustfmt::skip]
pub const LEXICAL: Family = Family {
    name: "lexical-ranges",
    terms: &[
        term("lexical", &["lexical:<0..2>"], &["plain"]),
        term("edge", &["-", "+", "[<member>", "(<member>"], &["", "a", "+a", "[", "("]),
        term("large-edge", &["-", "+", "[<0..999>", "(<0..99>"], &[]),
    ],
    lines: &[
        "!ZADD <lexical> {0 <member>}*8",
        "(ZLEXCOUNT|ZLEXCOUNT|ZREMRANGEBYLEX) <lexical> <edge> <edge>",
        "(ZRANGEBYLEX|ZREVRANGEBYLEX) <lexical> <edge> <edge> [LIMIT <index> <index>]",
        "ZRANGE <lexical> <edge> <edge> BYLEX [REV] [(LIMIT <index> <index>|LIMIT 1 \
            2|WITHSCORES)]",
        "ZRANGESTORE lexical:0 <lexical> <edge> <edge> BYLEX [REV] [LIMIT <index> <index>]",
        "!ZADD lexical:large {0 <0..999>}*200",
        "ZRANGE lexical:large <large-edge> <large-edge> BYLEX [REV] [LIMIT <0..150> <index>]",
        "(ZLEXCOUNT|ZLEXCOUNT|ZREMRANGEBYLEX) lexical:large <large-edge> <large-edge>",
    ],
};
