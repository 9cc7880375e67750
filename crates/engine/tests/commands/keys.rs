use mooli_transcript::transcript;

#[test]
fn a_key_lives_through_its_last_millisecond() {
    transcript(
        r#"
        > SET code 7
        OK
        > PEXPIRE code 100 GT
        (integer) 0
        > PEXPIRE code 100 LT
        (integer) 1
        @ advance 100ms
        > KEYS *
        ["code"]
        @ advance 1ms
        > KEYS *
        []
        > DBSIZE
        (integer) 1
        @ sweep
        > DBSIZE
        (integer) 0
        @ effects
        SET code 7
        PEXPIREAT code 1700000000100
        DEL code
        "#,
    );
}

#[test]
fn a_value_takes_its_deadline_wherever_it_goes() {
    transcript(
        r#"
        > SET a 1 EX 50
        OK
        > RENAME a b
        OK
        > RENAME a b
        (error) ERR no such key
        > COPY b c DB 2
        (integer) 1
        > MOVE b 2
        (integer) 1
        > RANDOMKEY
        (nil)
        > SWAPDB 0 2
        OK
        > RENAMENX b c
        (integer) 0
        > TTL c
        (integer) 50
        > SCAN 0 MATCH b TYPE string
        ["0", ["b"]]
        > FLUSHDB
        OK
        > EXISTS b c
        (integer) 0
        "#,
    );
}

#[test]
fn counts_and_listings_follow_every_change_to_a_database() {
    transcript(
        r#"
        > DBSIZE
        (integer) 0
        > SET a 1 PX 10
        OK
        > SET b 2
        OK
        > DBSIZE
        (integer) 2
        > MOVE b 1
        (integer) 1
        > KEYS *
        ["a"]
        > SWAPDB 0 1
        OK
        > SCAN 0
        ["0", ["b"]]
        > SELECT 1
        OK
        > RANDOMKEY
        "a"
        @ advance 11ms
        > RANDOMKEY
        (nil)
        > DBSIZE
        (integer) 0
        > SELECT 0
        OK
        > DBSIZE
        (integer) 1
        > FLUSHALL
        OK
        > DBSIZE
        (integer) 0
        "#,
    );
}
