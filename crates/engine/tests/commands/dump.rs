use mooli_transcript::transcript;

/// What Redis 8.8 dumps for the string `hello`.
const HELLO: &str = r#""\x00\x05hello\x0e\x00\x11)\a\t6\a4{""#;

#[test]
fn restore_makes_deadlines_absolute() {
    transcript(&format!(
        r#"
        > RESTORE a 500 {HELLO}
        OK
        > GET a
        "hello"
        > PTTL a
        (integer) 500
        > RESTORE a 1 {HELLO} REPLACE ABSTTL
        OK
        > DUMP a
        (nil)
        @ effects
        RESTORE a 1700000000500 ... REPLACE ABSTTL
        DEL a
        "#
    ));
}

#[test]
fn restore_checks_in_redis_order_and_changes_nothing() {
    transcript(&format!(
        r#"
        > SET a 1
        OK
        > RESTORE a -1 junk FREQ 1 IDLETIME 1
        (error) ERR syntax error
        > RESTORE a -1 junk FREQ 256
        (error) ERR Invalid FREQ value, must be >= 0 and <= 255
        > RESTORE a -1 junk IDLETIME -1
        (error) ERR Invalid IDLETIME value, must be >= 0
        > RESTORE a -1 {HELLO}
        (error) BUSYKEY Target key name already exists.
        > RESTORE a -1 junk REPLACE
        (error) ERR Invalid TTL value, must be >= 0
        > RESTORE a 0 junk REPLACE
        (error) ERR DUMP payload version or checksum are wrong
        > GET a
        "1"
        "#
    ));
}
