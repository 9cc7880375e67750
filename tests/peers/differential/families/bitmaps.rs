//! Bitmaps and bit fields.

use super::Family;
use crate::differential::vocabulary::term;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "bitmaps",
    terms: &[
        term("offset", &["<0..16>", "<0..200>", "<0..3000>"], &["-1", "4294967296", "<malformed>"]),
        term("place", &["<offset>", "#<0..5>"], &["#", "#-1", "#4294967296"]),
        term("bit", &["0", "1"], &["2", "-1", "<malformed>"]),
        term("span", &["<index>", "<-100..100>"], &[]),
        term("width", &["u8", "i8", "u<1..63>", "i<1..64>", "i64", "u63"], &["u64", "i65", "i0", "8", "I8", "u"]),
        // Closer to the ends of i64, Redis 8.8's own overflow check overflows.
        term("amount", &["<-3..3>", "<-70000..70000>", "127", "-128", "256", "4611686018427387904",
            "-4611686018427387904"], &["<malformed>"]),
    ],
    lines: &[
        "SETBIT <string> <offset> <bit>",
        "GETBIT <string> <offset>",
        "(SET|APPEND) <string> (<bytes>|<bytes>|<long>|<integer>)",
        "BITCOUNT <string> [<span> <span> [(BYTE|BIT)]]",
        "BITPOS <string> <bit> [<span> [<span> [(BYTE|BIT)]]]",
        "BITOP (AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE) <string> {<string>}",
        "BITFIELD <string> {(GET <width> <place>|SET <width> <place> <amount>|INCRBY <width> \
            <place> <amount>|OVERFLOW (WRAP|SAT|FAIL))}*4",
        "BITFIELD <string> OVERFLOW (WRAP|SAT|FAIL) (SET|INCRBY) <width> <place> <amount>",
        "BITFIELD_RO <string> {(GET <width> <place>|GET <width> <place>|SET u8 0 1)}*2",
        "(GET|GET|DEL) <string>",
    ],
};
