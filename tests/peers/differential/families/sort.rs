//! SORT. Orders that Redis leaves open are avoided: unsorted sets, and ALPHA with BY.

use super::Family;
use crate::differential::vocabulary::term;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "sort",
    terms: &[
        term("sortable", &["sort:list", "sort:set", "sort:zset", "sort:words", "sort:numbers"], &["plain", "missing"]),
        term("name", &["ann", "Bob", "bob", "cy", "10", "9", ""], &[]),
        term("weights", &["weight:*", "object:*->rank"], &["object:*->name", "object:*", "none:*", "weight:*->"]),
        term("lookup", &["#", "weight:*", "object:*->name", "object:*->none"], &["plain", "object:*", "*"]),
    ],
    lines: &[
        "(RPUSH sort:list {<0..6>}|SADD sort:set {<0..6>}|ZADD sort:zset {<-3..3> <0..6>})",
        "(RPUSH sort:words {<name>}|RPUSH sort:numbers {<float>}|DEL <sortable>)",
        "(SET weight:<0..6> (<-9..9>|<float>)|HSET object:<0..6> rank <-9..9> name <name>)",
        "(SORT|SORT_RO) <sortable> [LIMIT <index> <index>] [(ASC|DESC)] [ALPHA] [STORE sorted]",
        "SORT <sortable> BY <weights> [LIMIT <index> <index>] [{GET <lookup>}] [DESC] [STORE \
            sorted]",
        "SORT <sortable> {GET <lookup>} [DESC]",
        "!SORT (sort:list|sort:zset) BY nosort [LIMIT <index> <index>] [GET <lookup>] [DESC] \
            [STORE sorted]",
        "LRANGE sorted 0 -1",
    ],
};
