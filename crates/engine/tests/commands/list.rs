use mooli_transcript::transcript;

#[test]
fn positions_count_from_either_end() {
    transcript(
        r#"
        > RPUSH l a 1 b 1 c
        (integer) 5
        > LPUSHX missing a
        (integer) 0
        > LRANGE l -9223372036854775808 9223372036854775807
        ["a", "1", "b", "1", "c"]
        > LRANGE l 0 -6
        []
        > LINDEX l -2
        "1"
        > LINDEX missing x
        (nil)
        > LSET l 5 x
        (error) ERR index out of range
        > LSET l -1 01
        OK
        > LPOS l 1 RANK -1 COUNT 0
        [3, 1]
        > LPOS l 1 RANK 2 MAXLEN 3
        (nil)
        > LINSERT l AFTER b x
        (integer) 6
        > LINSERT l BEFORE z x
        (integer) -1
        > LREM l -1 1
        (integer) 1
        > LTRIM l 1 -1
        OK
        > RPOP l 2
        ["01", "x"]
        > LPOP l 0
        []
        > LTRIM l 1 0
        OK
        > LPOP l 1
        (nil array)
        "#,
    );
}

#[test]
fn a_move_changes_nothing_unless_it_can_finish() {
    transcript(
        r#"
        > RPUSH l a
        (integer) 1
        > EXPIRE l 50
        (integer) 1
        > SET text x
        OK
        > RPOPLPUSH l text
        (error) WRONGTYPE ...
        > LMOVE l l LEFT RIGHT
        "a"
        > TTL l
        (integer) 50
        > LMOVE missing text LEFT LEFT
        (nil)
        > LMPOP 2 missing l RIGHT COUNT 5
        ["l", ["a"]]
        > LMPOP 3 l LEFT
        (error) ERR syntax error
        > LMPOP 1 l LEFT
        (nil array)
        "#,
    );
}

#[test]
fn waiters_are_served_in_order_and_logged_as_plain_commands() {
    transcript(
        r#"
        a> BLMOVE jobs taken RIGHT LEFT 0
        b> BLMPOP 0 2 other jobs LEFT COUNT 5
        c> BRPOP taken 0
        d> BLPOP jobs 0.1
        > RPUSH jobs 1 2 3
        (integer) 3
        a<
        "3"
        b<
        ["jobs", ["1", "2"]]
        c<
        ["taken", "3"]
        @ advance 101ms
        d<
        (nil array)
        @ effects
        RPUSH jobs 1 2 3
        LMOVE jobs taken RIGHT LEFT
        LPOP jobs 5
        RPOP taken
        "#,
    );
}

#[test]
fn a_waiter_with_a_bad_destination_leaves_the_element_to_the_next() {
    transcript(
        r#"
        a> BRPOPLPUSH jobs text 0
        b> BLPOP jobs 0
        > SET text x
        OK
        > LPUSH jobs 1
        (integer) 1
        a<
        (error) WRONGTYPE ...
        b<
        ["jobs", "1"]
        > MULTI
        OK
        > BLPOP jobs 0
        QUEUED
        > BRPOPLPUSH jobs taken 0
        QUEUED
        > EXEC
        [(nil array), nil]
        "#,
    );
}
