use mooli_transcript::{Rig, transcript};

#[test]
fn fields_keep_their_order_and_count_exactly() {
    transcript(
        r#"
        > HSET h b 1 a x b 9223372036854775806
        (integer) 2
        > HSET h a 1 b
        (error) ERR wrong number of arguments for 'hset' command
        > HSETNX h a y
        (integer) 0
        > HINCRBY h b 2
        (error) ERR increment or decrement would overflow
        > HINCRBY h a 1
        (error) ERR hash value is not an integer
        > HINCRBYFLOAT h c 0.1
        "0.1"
        > HINCRBYFLOAT h c 0.2
        "0.3"
        > HGETALL h
        ["b", "9223372036854775806", "a", "x", "c", "0.3"]
        > HSTRLEN h b
        (integer) 19
        > HMGET h a z
        ["x", nil]
        > HSCAN h 0 NOVALUES MATCH [ab]
        ["0", ["b", "a"]]
        > HDEL h a b z
        (integer) 2
        > HRANDFIELD h -2 WITHVALUES
        ["c", "0.3", "c", "0.3"]
        > HELLO 3
        ...
        > HRANDFIELD h 5 WITHVALUES
        [["c", "0.3"]]
        > HGETDEL h FIELDS 2 c c
        ["0.3", nil]
        > HINCRBYFLOAT h c inf
        (error) ERR value is NaN or Infinity
        > EXISTS h
        (integer) 0
        "#,
    );
}

#[test]
fn a_field_lives_through_its_last_millisecond() {
    transcript(
        r#"
        > HSET h a 1 b 2 c 3
        (integer) 3
        > HPEXPIRE h 100 GT FIELDS 2 a z
        [0, -2]
        > HPEXPIRE h 100 LT FIELDS 2 a z
        [1, -2]
        > HGETEX h PX 1001 FIELDS 1 b
        ["2"]
        > HINCRBYFLOAT h b 0.5
        "2.5"
        > HTTL h FIELDS 3 b c z
        [2, -1, -2]
        > HEXPIREAT h 1 FIELDS 1 c
        [2]
        @ advance 100ms
        > HGET h a
        "1"
        @ advance 1ms
        > HLEN h
        (integer) 1
        @ advance 1s
        @ sweep
        > DBSIZE
        (integer) 0
        @ effects
        HSET h a 1 b 2 c 3
        HPEXPIREAT h 1700000000100 FIELDS 1 a
        HPEXPIREAT h 1700000001001 FIELDS 1 b
        HSETEX h KEEPTTL FIELDS 1 b 2.5
        HDEL h c
        HDEL h a
        HDEL h b
        "#,
    );
}

#[test]
fn writes_keep_or_drop_a_deadline_as_asked() {
    transcript(
        r#"
        > HSETEX h FXX FIELDS 1 a 1
        (integer) 0
        > HSETEX h FNX EX 50 FIELDS 4 a 1 b 2 c 3 d 4
        (integer) 1
        > HSETEX h FIELDS 1 a 5 KEEPTTL
        (integer) 1
        > HSET h b 6
        (integer) 0
        > HPERSIST h FIELDS 3 b c z
        [-1, 1, -2]
        > HSETEX h EX 0 FIELDS 1 d 7
        (integer) 1
        > RENAME h g
        OK
        > HPTTL g FIELDS 4 a b c d
        [50000, -1, -1, -2]
        > HEXPIRE g 1 NX XX FIELDS 1 a
        (error) ERR Multiple condition flags specified
        > HEXPIRE g 1 FIELDS 2 a
        (error) ERR wrong number of arguments
        > HPEXPIREAT g 70368744177664 FIELDS 1 a
        (error) ERR invalid expire time in 'hpexpireat' command
        > HGETEX g EX 1 PERSIST FIELDS 1 a
        (error) ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified
        @ advance 51s
        @ sweep
        > HGETALL g
        ["b", "6", "c", "3"]
        "#,
    );
}

#[test]
fn settings_say_how_far_a_hash_stays_packed() {
    let long = "x".repeat(5000);
    transcript(&format!(
        r#"
        > HSET plain a {long}
        (integer) 1
        > OBJECT ENCODING plain
        "hashtable"
        @ config hash-max-listpack-value 5000
        @ config hash-max-listpack-entries 2
        > HSET h a {long} b 1
        (integer) 2
        > OBJECT ENCODING h
        "listpack"
        > HINCRBY h c 1
        (integer) 1
        > OBJECT ENCODING h
        "hashtable"
        "#,
    ));
}

#[test]
fn fields_with_deadlines_are_listed_first_as_in_redis() {
    transcript(
        r#"
        > HSET h a 1 b 1 c 1 d 1
        (integer) 4
        > HEXPIRE h 50 FIELDS 3 b c d
        [1, 1, 1]
        > HSETEX h EX 50 FIELDS 1 b 2
        (integer) 1
        > HSET h d 2
        (integer) 0
        > HKEYS h
        ["b", "c", "a", "d"]
        "#,
    );
}

#[test]
fn a_big_hash_hides_expired_fields_until_they_are_swept() {
    let mut rig = Rig::new(|_| {});
    let pairs: Vec<_> = (0..5000).map(|id| format!("f{id} 7")).collect();
    for batch in pairs.chunks(1000) {
        rig.send("", &format!("HSETEX h PX 10 FIELDS 1000 {}", batch.join(" ")));
    }
    rig.send("", "HSET h kept 1");
    rig.advance(11);
    for (command, reply) in [
        ("HGET h f1", "(nil)"),
        ("HGETALL h", r#"["kept", "1"]"#),
        ("HSCAN h 0 COUNT 9999", r#"["0", ["kept", "1"]]"#),
        ("HLEN h", "(integer) 5001"),
        ("HINCRBY h f1 1", "(integer) 1"),
        ("HSETNX h f2 1", "(integer) 1"),
        ("HDEL h f3", "(integer) 0"),
        ("HPERSIST h FIELDS 1 f4", "[-2]"),
    ] {
        assert_eq!(rig.send("", command), [reply], "{command}");
    }
    rig.check_replay(|_| {});
    rig.sweep();
    assert_eq!(rig.send("", "HLEN h"), ["(integer) 3"]);
    rig.check_replay(|_| {});
}
