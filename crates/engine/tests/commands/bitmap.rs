use mooli_transcript::transcript;

#[test]
fn setbit_pads_and_logs_only_changes() {
    transcript(
        r#"
        > SETBIT b 9 0
        (integer) 0
        > SETBIT b 1 1
        (integer) 0
        > SETBIT b 1 1
        (integer) 1
        > GET b
        "@\x00"
        > GETBIT b 4294967295
        (integer) 0
        > SETBIT b 4294967296 1
        (error) ERR bit offset is not an integer or out of range
        > SETBIT b 0 2
        (error) ERR bit is not an integer or out of range
        @ effects
        SETBIT b 9 0
        SETBIT b 1 1
        "#,
    );
}

#[test]
fn ranges_count_bytes_or_bits_from_either_end() {
    transcript(
        r#"
        > SET b "\xff\xf0\xff"
        OK
        > BITCOUNT b -2 9223372036854775807
        (integer) 12
        > BITCOUNT b 5 -11 BIT
        (integer) 7
        > BITCOUNT b -8 -9
        (integer) 0
        > BITPOS b 0 -9223372036854775808
        (integer) 12
        > BITPOS b 0 2
        (integer) 24
        > BITPOS b 0 2 2
        (integer) -1
        > BITPOS b 1 12 -1 BIT
        (integer) 16
        > BITPOS missing 0
        (integer) 0
        "#,
    );
}

#[test]
fn bitop_replaces_or_deletes_its_destination() {
    transcript(
        r#"
        > MSET a "\xf0\x01" b "\x3c"
        OK
        > SET out old EX 9
        OK
        > BITOP DIFF out a b
        (integer) 2
        > GET out
        "\xc0\x01"
        > TTL out
        (integer) -1
        > BITOP ANDOR out a
        (error) ERR BITOP ANDOR must be called with at least two source keys.
        > BITOP NOT out missing
        (integer) 0
        > EXISTS out
        (integer) 0
        "#,
    );
}

#[test]
fn bitfield_follows_its_overflow_mode() {
    transcript(
        r#"
        > BITFIELD b SET u8 #1 250 INCRBY u8 8 10 OVERFLOW SAT INCRBY i8 8 200 SET u8 0 -1 GET u16 0
        [0, 4, 127, 0, 65407]
        > BITFIELD fresh OVERFLOW FAIL SET u2 8 4
        [nil]
        > STRLEN fresh
        (integer) 2
        > BITFIELD b SET u8 0 0 GET u64 0
        (error) ERR Invalid bitfield type...
        > BITFIELD b GET i64 #9223372036854775807
        (error) ERR bit offset is not an integer or out of range
        > BITFIELD_RO b SET u8 0 0
        (error) ERR BITFIELD_RO only supports the GET subcommand
        > BITFIELD_RO b GET i8 0
        [-1]
        "#,
    );
}
