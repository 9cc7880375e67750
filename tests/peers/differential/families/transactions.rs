//! MULTI, EXEC and WATCH around the commands of the episode's other families.

use super::Family;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "transactions",
    terms: &[],
    lines: &[
        "!MULTI; {%;}*5 !EXEC",
        "!MULTI; {%;} (!DISCARD|DISCARD|EXEC); !DISCARD",
        "WATCH {<key>}; {%;}*2 !MULTI; %; !EXEC",
        "WATCH {<key>}*6; %; !MULTI; !EXEC",
        "WATCH <key>; %; UNWATCH; !MULTI; %; !EXEC",
        "!MULTI; (MULTI|WATCH <key>|UNWATCH|NOSUCH|GET|SELECT <database>|PING); %; !EXEC; \
            !SELECT 0",
        "(!EXEC|!DISCARD)",
        "(SET <string> <value>|DEL <key>|EXPIRE <key> <seconds>|RENAME <key> <key>)",
    ],
};
