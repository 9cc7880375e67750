use mooli_transcript::transcript;

#[test]
fn places_are_stored_as_geohashes() {
    transcript(
        r#"
        > GEOADD uk -0.1276 51.5072 London -3.1883 55.9533 Edinburgh
        (integer) 2
        > ZSCORE uk London
        "2163557714838307"
        > GEOPOS uk London nowhere
        [["-0.12760072946548462", "51.50720053692976"], (nil array)]
        > GEOHASH uk Edinburgh nowhere
        ["gcvwr3yre40", nil]
        > GEODIST uk London Edinburgh mi
        "331.7064"
        > GEODIST uk London London
        "0.0000"
        > GEODIST uk London nowhere
        (nil)
        > GEODIST uk London Edinburgh yd
        (error) ERR unsupported unit provided. please use M, KM, FT, MI
        > GEOADD uk XX CH 0 51 London 0 52 Cambridge
        (integer) 1
        > GEOADD uk NX XX 0 0 x
        (error) ERR syntax error
        > GEOADD uk 0 0 x 0 86 y
        (error) ERR invalid longitude,latitude pair 0.000000,86.000000
        > ZCARD uk
        (integer) 2
        "#,
    );
}

#[test]
fn searches_sort_count_and_describe() {
    transcript(
        r#"
        > GEOADD uk -0.1276 51.5072 London -3.1883 55.9533 Edinburgh 0.1218 52.2053 Cambridge
        (integer) 3
        > GEOADD uk -1.2577 51.752 Oxford
        (integer) 1
        > GEORADIUS uk -1 52 200 km
        ["Oxford", "London", "Cambridge"]
        > GEORADIUS_RO uk -1 52 900 km COUNT 2 WITHDIST
        [["Oxford", "32.7723"], ["Cambridge", "79.9706"]]
        > GEORADIUSBYMEMBER uk London 900 km COUNT 2 ANY DESC
        ["Oxford", "London"]
        > GEOSEARCH uk FROMMEMBER London BYBOX 50 200 km DESC
        ["Cambridge", "London"]
        > GEOSEARCH uk FROMLONLAT -3 56 BYRADIUS 20 mi WITHCOORD WITHHASH
        [["Edinburgh", 2176109499725527, ["-3.1883016228675842", "55.9532991586607"]]]
        > GEOSEARCH missing FROMMEMBER x BYRADIUS 1 m
        []
        > GEOSEARCHSTORE near uk FROMMEMBER London BYRADIUS 81 km STOREDIST
        (integer) 2
        > ZRANGE near 0 -1 WITHSCORES
        ["London", "0", "Cambridge", "79.51478979056543"]
        > GEORADIUS uk -3 56 20 km STOREDIST other STORE near
        (integer) 1
        > GEOHASH near Edinburgh
        ["gcvwr3yre40"]
        > GEORADIUS uk 90 0 1 m STORE near
        (integer) 0
        > EXISTS near other
        (integer) 0
        "#,
    );
}

#[test]
fn a_search_crosses_the_date_line() {
    transcript(
        r#"
        > GEOADD fiji 179.9 -16.5 west -179.9 -16.5 east
        (integer) 2
        > GEOSEARCH fiji FROMMEMBER west BYRADIUS 30 km ASC WITHDIST
        [["west", "0.0000"], ["east", "21.3294"]]
        "#,
    );
}

#[test]
fn searches_refuse_bad_calls() {
    transcript(
        r#"
        > GEOADD g 1 1 a
        (integer) 1
        > GEORADIUSBYMEMBER g b 1 m
        (error) ERR could not decode requested zset member
        > GEORADIUS g 1 1 x m
        (error) ERR need numeric radius
        > GEORADIUS g 1 1 -1 m
        (error) ERR radius cannot be negative
        > GEORADIUS g 1 1 1 m COUNT 0
        (error) ERR COUNT must be > 0
        > GEORADIUS g 1 1 1 m ANY
        (error) ERR the ANY argument requires COUNT argument
        > GEORADIUS g 1 1 1 m STORE d WITHDIST
        (error) ERR STORE option in GEORADIUS is not compatible with WITHDIST, WITHHASH and WITHCOORD options
        > GEORADIUS_RO g 1 1 1 m STORE d
        (error) ERR syntax error
        > GEOSEARCH g FROMMEMBER a BYBOX 1 -1 m
        (error) ERR height or width cannot be negative
        > GEOSEARCH g FROMMEMBER a FROMLONLAT 1 1 BYRADIUS 1 m
        (error) ERR syntax error
        > GEOSEARCH g BYRADIUS 1 m ASC ASC
        (error) ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for GEOSEARCH
        > GEOSEARCH g FROMLONLAT 1 1 ASC ASC
        (error) ERR exactly one of BYRADIUS and BYBOX can be specified for GEOSEARCH
        "#,
    );
}
