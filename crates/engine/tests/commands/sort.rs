use mooli_transcript::transcript;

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
