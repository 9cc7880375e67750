use mooli_transcript::transcript;

#[test]
fn set_obeys_its_conditions_and_logs_absolute_times() {
    transcript(
        r#"
        > SET lock a NX PX 500
        OK
        > SET lock b NX GET
        "a"
        > SET lock c IFEQ b
        (nil)
        > SET lock c IFEQ a KEEPTTL
        OK
        > SET lock d EX 1 PX 1
        (error) ERR syntax error
        > SET lock d EX 0
        (error) ERR invalid expire time in 'set' command
        @ advance 501ms
        > SET lock e XX
        (nil)
        @ effects
        SET lock a PXAT 1700000000500
        SET lock c KEEPTTL
        DEL lock
        "#,
    );
}

#[test]
fn counters_keep_the_deadline_and_survive_overflow() {
    transcript(
        r#"
        > PSETEX hits 900 99
        OK
        > INCR hits
        (integer) 100
        > INCRBY hits 9223372036854775807
        (error) ERR increment or decrement would overflow
        > INCRBYFLOAT hits 0.1
        "100.1"
        > DECR hits
        (error) ERR value is not an integer or out of range
        > PTTL hits
        (integer) 900
        > INCREX window BYINT 5 UBOUND 3 EX 10
        [0, 0]
        > INCREX window BYINT 5 UBOUND 3 SATURATE EX 10
        [3, 3]
        > TTL window
        (integer) 10
        "#,
    );
}

#[test]
fn ranges_pad_clamp_and_stop_at_the_limit() {
    transcript(
        r#"
        > SETRANGE text 2 ab
        (integer) 4
        > APPEND text c
        (integer) 5
        > GETRANGE text 1 9223372036854775807
        "\x00abc"
        > GETRANGE text -1 -2
        ""
        > SETRANGE text 536870912 x
        (error) ERR string exceeds maximum allowed size (proto-max-bulk-len)
        > SETRANGE other 9223372036854775807 x
        (error) ERR string exceeds maximum allowed size (proto-max-bulk-len)
        > EXISTS other
        (integer) 0
        "#,
    );
}

#[test]
fn several_keys_are_stored_together_or_not_at_all() {
    transcript(
        r#"
        > MSET a stone b tones
        OK
        > MSETNX c 1 a 1
        (integer) 0
        > MSETEX 2 c 1 d 2 NX PX 10
        (integer) 1
        > LCS a b IDX
        ["matches", [[[1, 4], [0, 3]]], "len", 4]
        > DELEX a IFEQ tones
        (integer) 0
        > GETDEL b
        "tones"
        > GETEX c PERSIST
        "1"
        @ advance 11ms
        > MGET a b c d
        ["stone", nil, "1", nil]
        "#,
    );
}

#[test]
fn increx_reports_mistakes_in_the_order_of_redis() {
    transcript(
        r#"
        > INCREX n BYINT x junk
        (error) ERR Increment is not an integer or out of range
        > INCREX n BYFLOAT inf junk
        (error) ERR BYFLOAT increment cannot be Infinity
        > INCREX n BYINT 1 BYINT x
        (error) ERR syntax error
        > INCREX n EX 0 LBOUND 2 UBOUND 1
        (error) ERR LBOUND can't be greater than UBOUND
        > SET n -inf
        OK
        > INCREX n BYFLOAT 1
        (error) ERR value cannot be Infinity
        "#,
    );
}

#[test]
fn a_log_may_pass_the_configured_length_but_not_the_greatest() {
    let mut rig = mooli_transcript::Rig::new(|_| {});
    rig.configure("proto-max-bulk-len", "1mb");
    let replay = |command: &str| {
        let words = Vec::from_iter(command.split(' ').map(str::as_bytes));
        mooli_transcript::render(&rig.inspect(0, &words)).concat()
    };
    let too_long = "(error) ERR string exceeds maximum allowed size (proto-max-bulk-len)";
    let too_far = "(error) ERR bit offset is not an integer or out of range";
    assert_eq!(replay("SETRANGE k 9223372036854775 x"), too_long);
    assert_eq!(replay("SETBIT k 9223372036854775 1"), too_far);
    assert_eq!(replay("BITFIELD k SET u8 9223372036854775807 1"), too_far);
    assert_eq!(replay("EXISTS k"), "(integer) 0");
    assert_eq!(replay("SETRANGE k 2000000 x"), "(integer) 2000001");
}
