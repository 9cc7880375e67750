//! Streams and consumer groups. IDs never come from the clock.

use super::Family;
use crate::differential::vocabulary::term;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "streams",
    terms: &[
        term("new-id", &["<rising>-<0..2>", "<rising>-*", "<rising>-*", "<rising>"],
            &["0-0", "0-*", "18446744073709551615-18446744073709551615", "<bad-id>"]),
        term("id", &["<recent>-0", "<recent>-<0..2>", "<recent>", "0"], &["<bad-id>"]),
        term("bad-id", &["", "x", "1-", "-1", "1-x", "1-1-1", "18446744073709551616", "-", "+"], &[]),
        term("start", &["-", "-", "<id>", "(<id>"], &["+"]),
        term("end", &["+", "+", "<id>", "(<id>"], &["-"]),
        term("after", &["0", "<id>", "$", "+"], &[">"]),
        term("wait", &["1"], &["-1", "x", "0.5"]),
    ],
    lines: &[
        "XADD <stream> <new-id> {<member> <value>}",
        "XADD <stream> <new-id> {<member> <value>}",
        "XADD <stream> [NOMKSTREAM] [(KEEPREF|DELREF|ACKED)] [(MAXLEN [=] <count>|MINID [=] \
            <id>)] <new-id> a 1",
        "XADD <stream> (MAXLEN <count>|MAXLEN ~ 1000|MINID ~ 0) LIMIT <count> <new-id> a 1",
        // Past an ID from the future, generated ones count on from it.
        "!XADD future 9000000000000-<0..3> a 1; !XADD future * a 2; !DEL future",
        "XLEN <stream>",
        "(XRANGE <stream> <start> <end>|XREVRANGE <stream> <end> <start>) [COUNT <count>]",
        "XDEL <stream> {<id>}",
        "XDELEX <stream> [(KEEPREF|DELREF|ACKED)] IDS #{<id>}",
        "XTRIM <stream> (MAXLEN [=] <count>|MINID [=] <id>|MAXLEN ~ 1000 LIMIT <count>) \
            [(KEEPREF|DELREF|ACKED)]",
        "XREAD [COUNT <count>] STREAMS (<stream> <after>|<stream> <stream> <after> <after>)",
        "XSETID <stream> <new-id> [ENTRIESADDED <count>] [MAXDELETEDID <id>]",
        "(XINFO STREAM <stream> [FULL [COUNT <count>]]|XINFO STREAM <stream>|DEL <stream>)",
        "!MULTI; XREAD BLOCK <wait> STREAMS <stream> <after>; !EXEC",
    ],
};

#[rustfmt::skip]
pub const GROUPS: Family = Family {
    name: "consumer-groups",
    terms: &[
        term("group", &["g", "g", "h"], &["nobody", ""]),
        term("consumer", &["ann", "bob", "cy"], &[""]),
        term("unread", &[">", "0", "<id>"], &["$", "+"]),
        term("idle", &["0", "0", "3600000"], &["-1", "x"]),
        term("entries-read", &["<0..9>", "-1"], &["-2", "x"]),
    ],
    lines: &[
        "{XADD <stream> <rising>-* a <member>;}",
        "{XADD <stream> <rising>-* a <member>;}",
        "XGROUP CREATE <stream> <group> (0|$|<id>) [MKSTREAM] [ENTRIESREAD <entries-read>]",
        "XGROUP (SETID <stream> <group> (0|$|<id>) [ENTRIESREAD <entries-read>]|DESTROY \
            <stream> <group>|(CREATECONSUMER|DELCONSUMER) <stream> <group> <consumer>)",
        "XREADGROUP GROUP <group> <consumer> [COUNT <count>] STREAMS <stream> >",
        "XREADGROUP GROUP <group> <consumer> [COUNT <count>] [NOACK] STREAMS (<stream> \
            <unread>|<stream> <stream> <unread> <unread>)",
        "XACK <stream> <group> {<id>}",
        "XACKDEL <stream> <group> [(KEEPREF|DELREF|ACKED)] IDS #{<id>}",
        "XPENDING <stream> <group> [[IDLE <idle>] <start> <end> <count> [<consumer>]]",
        "XCLAIM <stream> <group> <consumer> <idle> {<id>} [(IDLE 7200000|TIME 4100000000000)] \
            [RETRYCOUNT <count>] [FORCE] [JUSTID] [LASTID <id>]",
        "XAUTOCLAIM <stream> <group> <consumer> <idle> <start> [COUNT <count>] [JUSTID]",
        "(XINFO GROUPS <stream>|XINFO CONSUMERS <stream> <group>|XINFO STREAM <stream> FULL)",
        "(XDEL <stream> <id>|XDELEX <stream> [(KEEPREF|DELREF|ACKED)] IDS #{<id>}|XTRIM \
            <stream> MAXLEN <1..9> [(KEEPREF|DELREF|ACKED)])",
        "!MULTI; XREADGROUP GROUP <group> <consumer> BLOCK <wait> STREAMS <stream> <unread>; \
            !EXEC",
    ],
};
