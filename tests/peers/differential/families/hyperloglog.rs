//! HyperLogLog, whose bytes must be Redis' own.

use super::Family;
use crate::differential::vocabulary::term;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "hyperloglog",
    terms: &[
        term("counter", &["counter:<0..3>"], &["plain", "<key>"]),
    ],
    lines: &[
        "PFADD <counter> [{<value>}]",
        "PFADD <counter> {<0..100000>}*40",
        "PFADD <counter> {<0..100000>}*600",
        "PFCOUNT <counter>",
        "PFCOUNT {<counter>}",
        "PFMERGE {<counter>}",
        "(GET|STRLEN|DEL|DEL) <counter>",
    ],
};
