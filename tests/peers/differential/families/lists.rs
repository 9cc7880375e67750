//! Lists. Blocking commands run where they cannot wait: on data, or in a transaction.

use super::Family;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "lists",
    terms: &[],
    lines: &[
        "(LPUSH|RPUSH) <list> {<member>}*5",
        "(LPUSH|RPUSH|LPUSHX|RPUSHX) <list> {<value>}",
        "(LPOP|RPOP) <list> [<count>]",
        "LLEN <list>",
        "LRANGE <list> <index> <index>",
        "(LRANGE <list> 0 -1|LTRIM <list> <index> <index>)",
        "LINDEX <list> <index>",
        // Redis 8.8 cuts a larger index down to 32 bits.
        "LSET <list> (<-5..5>|<-5..5>|1000|<malformed>) <value>",
        "LINSERT <list> (BEFORE|AFTER) <member> <member>",
        "LREM <list> <index> <member>",
        "LPOS <list> <member> [RANK <index>] [COUNT <count>] [MAXLEN <count>]",
        "RPOPLPUSH <list> <list>",
        "LMOVE <list> <list> (LEFT|RIGHT) (LEFT|RIGHT)",
        "LMPOP #{<list>} (LEFT|RIGHT) [COUNT <count>]",
        "!RPUSH @list a; ((BLPOP|BRPOP) [<list>] @list <timeout>|BRPOPLPUSH @list <list> \
            <timeout>|BLMOVE @list <list> (LEFT|RIGHT) (LEFT|RIGHT) <timeout>|BLMPOP <timeout> 1 \
            @list RIGHT)",
        "!MULTI; ((BLPOP|BRPOP) {<list>} <timeout>|BRPOPLPUSH <list> <list> <timeout>|BLMOVE \
            <list> <list> LEFT RIGHT <timeout>|BLMPOP <timeout> #{<list>} (LEFT|RIGHT) [COUNT \
            <count>]); !EXEC",
    ],
};
