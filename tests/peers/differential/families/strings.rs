//! Strings and counters.

use super::Family;
use crate::differential::vocabulary::{MAX, term};

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "strings",
    terms: &[
        term("known", &["a", "1", "10"], &["", "01"]),
        // The digests of "a" and "1".
        term("digest", &["e6c632b61e964e1f", "65cd25028f98f158"], &["E6C632B61E964E1F", "not hexadecimal!"]),
        term("position", &["0", "<0..12>", "300"], &["-1", "536870912", MAX, "<malformed>"]),
        term("word", &["ab", "abc", "bca", "cab", "x"], &[]),
    ],
    lines: &[
        "SET <string> <value>",
        "SET <string> <-5..5>",
        "SET <string> <value> [(NX|XX)] [GET] [(EX <seconds>|PX <ms>|EXAT <at-seconds>|PXAT \
            <at-ms>|KEEPTTL)]",
        "SET <string> <value> {(NX|XX|GET|KEEPTTL|PERSIST|EX <seconds>|PX <ms>|EXAT \
            <at-seconds>|PXAT <at-ms>)}",
        "SET <string> <known> (IFEQ <known>|IFNE <known>|IFDEQ <digest>|IFDNE <digest>) \
            [(GET|NX|KEEPTTL|EX <seconds>)]",
        // Not with GET, to which Redis 8.8 then gives two replies.
        "(SET <string> a|DELEX <string>) (IFDEQ|IFDNE) <malformed>",
        "(SETNX|GETSET|APPEND) <string> <value>",
        "SETEX <string> <seconds> <value>",
        "PSETEX <string> <ms> <value>",
        "(GET|GET|STRLEN|GETDEL|DIGEST|PEXPIRETIME) <string>",
        "GETEX <string> [(EX <seconds>|PX <ms>|EXAT <at-seconds>|PXAT <at-ms>|PERSIST|KEEPTTL)]",
        "DELEX <string> [(IFEQ <known>|IFNE <known>|IFDEQ <digest>|IFDNE <digest>)]",
        "MGET {<key>}*5",
        "(MSET|MSETNX) {<string> <value>}",
        "MSETEX #{<string> <value>} [(NX|XX)] [(EX <seconds>|PX <ms>|EXAT <at-seconds>|PXAT \
            <at-ms>|KEEPTTL)]",
        "(INCR|DECR) <string>",
        "(INCRBY|DECRBY) <string> <integer>",
        "INCRBYFLOAT <string> <float>",
        "INCREX <string> [BYINT <integer>] [SATURATE] [LBOUND <integer>] [UBOUND <integer>] \
            [(EX <seconds>|PX <ms>|EXAT <at-seconds>|PXAT <at-ms>|PERSIST) [ENX]]",
        "INCREX <string> BYFLOAT <float> [SATURATE] [LBOUND <float>] [UBOUND <float>] [EX \
            <seconds>] [ENX]",
        "(GETRANGE|SUBSTR) <string> <index> <index>",
        "SETRANGE <string> <position> <value>",
        "LCS <string> <string> [LEN] [IDX] [MINMATCHLEN <count>] [WITHMATCHLEN]",
        "SET <string> <word><word><word>",
        "DEL <string>",
    ],
};
