use mooli_engine::Keyspace;
use mooli_engine::keyspace::Locks;
use mooli_transcript::{Rig, transcript};

#[test]
fn elements_sort_as_numbers_or_as_bytes() {
    transcript(
        r#"
        > RPUSH l 10 2 1e0 1
        (integer) 4
        > SORT l
        ["1", "1e0", "2", "10"]
        > SORT_RO l ALPHA DESC LIMIT 1 2
        ["1e0", "10"]
        > SORT l BY nothing DESC LIMIT 1 9223372036854775807
        ["1e0", "2", "10"]
        > SORT_RO l STORE x
        (error) ERR syntax error
        > RPUSH l word
        (integer) 5
        > SORT l
        (error) ERR One or more scores can't be converted into double
        "#,
    );
}

#[test]
fn patterns_reach_strings_and_fields() {
    transcript(
        r#"
        > SADD s b c a
        (integer) 3
        > MSET weight:a 3 weight:b -1
        OK
        > HSET user:b name Bo
        (integer) 1
        > SORT s BY weight:* GET # GET user:*->name
        ["b", "Bo", "c", nil, "a", nil]
        > SORT s BY user:*->name ALPHA DESC LIMIT 0 1
        ["b"]
        @ effects
        SADD ...
        MSET ...
        HSET ...
        > SORT s BY nothing GET weight:* STORE out
        (integer) 3
        > SORT missing STORE out
        (integer) 0
        @ effects
        RPUSH out 3 -1 ""
        DEL out
        "#,
    );
}

#[test]
fn patterns_need_the_right_to_read_every_key() {
    transcript(
        r#"
        > ACL SETUSER narrow on nopass +@all ~l
        OK
        > AUTH narrow any
        OK
        > SORT l BY nothing
        []
        > SORT l BY weight:*
        (error) ERR BY option of SORT denied due to insufficient ACL permissions.
        > SORT l GET secret:*
        (error) ERR GET option of SORT denied due to insufficient ACL permissions.
        > SORT l BY STORE STORE l STORE other
        (error) NOPERM ...
        "#,
    );
}

#[test]
fn only_a_call_with_a_pattern_waits_for_the_roaming_lock() {
    let mut rig = Rig::new(|_| {});
    rig.send("", "RPUSH list 2 1");
    rig.send("", "MSET w1 2 w2 1");
    let engine = rig.engine.clone();
    let roam = Keyspace::new(&engine).transact(Locks::Roaming, |_| {
        assert_eq!(rig.send("", "SORT list GET # STORE sorted"), ["(integer) 2"]);
        assert_eq!(rig.send("", "SORT_RO list BY w*"), [""; 0]);
    });
    roam.unwrap();
    assert_eq!(rig.receive(""), [r#"["2", "1"]"#]);
    assert_eq!(rig.send("", "COMMAND GETKEYS SORT list BY w* STORE to"), [r#"["list", "to"]"#]);
}

#[test]
fn a_long_list_finds_its_weights() {
    let push = |thousands: usize| {
        let elements: String = (0..1000).map(|ones| format!(" {thousands}:{ones}")).collect();
        format!("> RPUSH list{elements}\n(integer) {}\n", 1000 * (thousands + 1))
    };
    let filling: String = (0..31).map(push).collect();
    transcript(&format!(
        r#"
        {filling}
        > MSET w0:0 -1 w30:999 -3 w7:32 -2
        OK
        > SORT list BY w* LIMIT 0 4 GET # GET w*
        ["30:999", "-3", "7:32", "-2", "0:0", "-1", "0:1", nil]
        "#
    ));
}
