//! Geospatial indexes. Their keys are kept apart, so that no two members tie for a distance.

use super::Family;
use crate::differential::vocabulary::term;

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "geo",
    terms: &[
        term("map", &["map:<0..1>"], &["plain", "map:2"]),
        term("longitude", &["1<2..4>.<0..99999>", "1<2..4>.<0..99999>", "<-179..179>.<0..99999>"],
            &["179.9<0..99999>", "-179.9<0..99999>", "180.1", "x", "nan"]),
        term("latitude", &["3<7..8>.<0..99999>", "3<7..8>.<0..99999>", "<-84..84>.<0..99999>"],
            &["85.0<0..49999>", "-85.06", "x", "inf"]),
        term("distance", &["<1..300>", "<1..9000>", "<1..900>.5", "200000"], &["0", "-1", "x"]),
        term("unit", &["km", "km", "KM", "m", "mi", "ft"], &["yd", ""]),
    ],
    lines: &[
        "GEOADD <map> {<longitude> <latitude> <member>}*4",
        "GEOADD <map> [(NX|XX)] [CH] {<longitude> <latitude> <member>}",
        "(GEOPOS|GEOHASH) <map> [{<member>}]",
        "GEODIST <map> <member> <member> [<unit>]",
        "GEOSEARCH <map> (FROMMEMBER <member>|FROMLONLAT <longitude> <latitude>) (BYRADIUS \
            <distance>|BYBOX <distance> <distance>) <unit> [(ASC|DESC)] [COUNT <count>] \
            [WITHCOORD] [WITHDIST] [WITHHASH]",
        "GEOSEARCH <map> FROMMEMBER <member> BYRADIUS <distance> <unit> [COUNT 1000] [ANY]",
        "GEOSEARCHSTORE found <map> FROMLONLAT <longitude> <latitude> (BYRADIUS \
            <distance>|BYBOX <distance> <distance>) <unit> [DESC] [COUNT <count>] \
            [(STOREDIST|STOREDIST|WITHDIST)]",
        "(GEORADIUS|GEORADIUS_RO) <map> <longitude> <latitude> <distance> <unit> [WITHDIST] \
            [(ASC|DESC)] [COUNT <count>] [(WITHCOORD|STORE found|STOREDIST found)]",
        "(GEORADIUSBYMEMBER|GEORADIUSBYMEMBER_RO) <map> <member> <distance> <unit> [WITHHASH] \
            [(ASC|DESC)] [(COUNT <count>|STORE found)]",
        "(ZRANGE (found|<map>) 0 -1 WITHSCORES|ZREM <map> <member>)",
    ],
};
