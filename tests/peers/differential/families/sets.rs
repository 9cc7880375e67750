//! Sets.

use super::Family;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "sets",
    terms: &[],
    lines: &[
        "SADD <set> {<member>}*6",
        "SADD <set> {<-3..6>}*6",
        "(SREM|SMISMEMBER) <set> {<member>}",
        "SISMEMBER <set> <member>",
        "(SCARD|SMEMBERS) <set>",
        "SMOVE <set> <set> <member>",
        "(SINTER|SUNION|SDIFF) {<set>}",
        "(SINTERSTORE|SUNIONSTORE|SDIFFSTORE) <set> {<set>}",
        "SINTERCARD #{<set>} [LIMIT <count>]",
        "SRANDMEMBER <set> [<sample>]",
        "SSCAN <set> <cursor> COUNT <everything> [MATCH <pattern>]",
        // What SPOP leaves is random, so it works on a copy.
        "!COPY <set> popped; !SPOP popped [(<0..5>|100|-1|x|1 1)]; SCARD popped; !DEL popped",
    ],
};
