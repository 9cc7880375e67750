use mooli_transcript::transcript;

#[test]
fn ids_only_rise_and_are_logged_as_chosen() {
    transcript(
        r#"
        > XADD s 0-0 a 1
        (error) ERR The ID specified in XADD must be greater than 0-0
        > XADD s NOMKSTREAM * a 1
        (nil)
        > XADD s 0-* a 1
        "0-1"
        > XADD s * a 2
        "1700000000000-0"
        > XADD s * a 3 b 4
        "1700000000000-1"
        > XADD s 5-* a 1
        (error) ERR The ID specified in XADD is equal or smaller than the target stream top item
        > XADD s * a 1 b
        (error) ERR wrong number of arguments for 'xadd' command
        @ effects
        XADD s 0-1 a 1
        XADD s 1700000000000-0 a 2
        XADD s 1700000000000-1 a 3 b 4
        > XRANGE s (0-1 1700000000000
        [["1700000000000-0", ["a", "2"]], ["1700000000000-1", ["a", "3", "b", "4"]]]
        > XREVRANGE s (1700000000000-1 - COUNT 1
        [["1700000000000-0", ["a", "2"]]]
        > XRANGE s - + COUNT 0
        (nil array)
        > XRANGE s - (0-0
        (error) ERR invalid end ID for the interval
        > XSETID s 1
        (error) ERR The ID specified in XSETID is smaller than the target stream top item
        > XSETID s 18446744073709551615-18446744073709551615
        OK
        > XADD s * a 1
        (error) ERR The stream has exhausted the last possible ID, unable to add more items
        "#,
    );
}

#[test]
fn approximate_trimming_is_logged_as_exact() {
    transcript(
        r#"
        @ config stream-node-max-entries 2
        > XADD s 1 a 1
        "1-0"
        > XADD s MAXLEN ~ 1 2 a 1
        "2-0"
        > XADD s MAXLEN ~ 1 LIMIT 1 3 a 1
        "3-0"
        > XADD s MAXLEN ~ 1 4 a 1
        "4-0"
        > XTRIM s MINID ~ 4
        (integer) 0
        > XTRIM s MINID 9 LIMIT 1
        (error) ERR syntax error, LIMIT cannot be used without the special ~ option
        > XTRIM s MINID 9
        (integer) 2
        > EXISTS s
        (integer) 1
        @ effects
        XADD s 1-0 a 1
        XADD s 2-0 a 1
        XADD s 3-0 a 1
        XADD s MAXLEN = 2 4-0 a 1
        XTRIM s MAXLEN = 0
        "#,
    );
}

/// Runs `text` on a stream `s` of three entries, with a group `g` that has read none.
#[track_caller]
fn with_group(text: &str) {
    let setup = r#"
        > XADD s 1 a 1
        "1-0"
        > XADD s 2 a 2
        "2-0"
        > XADD s 3 a 3
        "3-0"
        > XGROUP CREATE s g 0
        OK
        @ effects
        XADD ...
        XADD ...
        XADD ...
        XGROUP CREATE s g 0
        "#;
    transcript(&[setup, text].concat());
}

#[test]
fn deliveries_stay_pending_until_acknowledged() {
    with_group(
        r#"
        > XREADGROUP GROUP g ann COUNT 2 STREAMS s >
        [["s", [["1-0", ["a", "1"]], ["2-0", ["a", "2"]]]]]
        @ effects
        MULTI
        XGROUP CREATECONSUMER s g ann
        XCLAIM s g ann 0 1-0 2-0 TIME 1700000000000 RETRYCOUNT 1 FORCE JUSTID
        XGROUP SETID s g 2-0 ENTRIESREAD 2
        EXEC
        > XINFO GROUPS s
        [["name", "g", "consumers", 1, "pending", 2, "last-delivered-id", "2-0", "entries-read", 2, "lag", 1]]
        > XDEL s 1 9
        (integer) 1
        @ advance 50ms
        > XREADGROUP GROUP g ann STREAMS s 0
        [["s", [["1-0", (nil array)], ["2-0", ["a", "2"]]]]]
        > XPENDING s g - + 9
        [["1-0", "ann", 50, 1], ["2-0", "ann", 0, 2]]
        > XPENDING s g IDLE 1 - + 9 ann
        [["1-0", "ann", 50, 1]]
        > XACK s g 1 x
        (error) ERR Invalid stream ID specified as stream command argument
        > XACK s g 1 1 3
        (integer) 1
        > XREADGROUP GROUP g bob NOACK STREAMS s >
        [["s", [["3-0", ["a", "3"]]]]]
        > XPENDING s g
        [1, "2-0", "2-0", [["ann", "1"]]]
        > XINFO CONSUMERS s g
        [["name", "ann", "pending", 1, "idle", 0, "inactive", 50], ["name", "bob", "pending", 0, "idle", 0, "inactive", -1]]
        > XGROUP DELCONSUMER s g ann
        (integer) 1
        > XPENDING s g
        [0, nil, nil, (nil array)]
        "#,
    );
}

#[test]
fn a_deletion_ahead_of_a_group_makes_its_lag_unknown() {
    with_group(
        r#"
        > XDEL s 2
        (integer) 1
        > XINFO GROUPS s
        [[..."entries-read", nil, "lag", nil]]
        > XREADGROUP GROUP g ann STREAMS s >
        [["s", ...]]
        > XINFO STREAM s FULL COUNT 1
        ["length", 2, ..."entries", [["1-0", ["a", "1"]]], ..."entries-read", 3, "lag", 0, "pel-count", 2, ...
        "#,
    );
}

#[test]
fn claiming_takes_idle_entries_and_drops_deleted_ones() {
    with_group(
        r#"
        > XREADGROUP GROUP g ann STREAMS s >
        [["s", ...]]
        > XCLAIM s g bob 100 1
        []
        @ advance 100ms
        > XCLAIM s g bob 100 1 1 IDLE 30
        [["1-0", ["a", "1"]]]
        > XDEL s 2
        (integer) 1
        > XAUTOCLAIM s g bob 100 - COUNT 1
        ["3-0", [], ["2-0"]]
        > XAUTOCLAIM s g bob 100 3 JUSTID
        ["0-0", ["3-0"], []]
        > XPENDING s g - + 9
        [["1-0", "bob", 30, 2], ["3-0", "bob", 0, 1]]
        > XCLAIM s g bob 0 1 IDLE -9223372036854775808 RETRYCOUNT 9223372036854775807 JUSTID
        ["1-0"]
        > XAUTOCLAIM s g bob 0 - COUNT 9223372036854775807
        (error) ERR COUNT must be > 0
        > XCLAIM s other bob 0 1
        (error) NOGROUP No such key 's' or consumer group 'other'
        "#,
    );
}

#[test]
fn a_trim_around_pending_entries_is_logged_for_replicas_that_lack_the_option_too() {
    with_group(
        r#"
        > XREADGROUP GROUP g ann STREAMS s >
        [["s", ...]]
        > XACK s g 1 3
        (integer) 2
        @ effects
        MULTI
        XGROUP ...
        XCLAIM ...
        XGROUP ...
        EXEC
        XACK ...
        > XADD s ACKED MAXLEN 0 4 a 4
        "4-0"
        @ effects
        MULTI
        XADD s MAXLEN = 3 4-0 a 4
        XTRIM s ACKED MINID 3-1
        XDEL s 3-0
        EXEC
        "#,
    );
}

#[test]
fn removal_can_keep_drop_or_respect_references() {
    with_group(
        r#"
        > XREADGROUP GROUP g ann STREAMS s >
        [["s", ...]]
        > XDELEX s ACKED IDS 2 1 9
        [2, 2]
        > XACK s g 2
        (integer) 1
        > XTRIM s MAXLEN 0 ACKED
        (integer) 1
        > XGROUP CREATE s h 0
        OK
        > XACKDEL s g ACKED IDS 2 3 2
        [2, -1]
        > XADD s DELREF MAXLEN 2 4 a 4
        "4-0"
        > XDELEX s IDS 2 3 3
        [1, -1]
        > XPENDING s g
        [0, nil, nil, (nil array)]
        > XDELEX s IDS 2 4
        (error) ERR The `numids` parameter must match the number of arguments
        "#,
    );
}

#[test]
fn every_reader_wakes_but_only_one_consumer_of_a_group() {
    transcript(
        r#"
        > XGROUP CREATE s g $ MKSTREAM
        OK
        a> XREADGROUP GROUP g ann BLOCK 0 STREAMS s >
        b> XREADGROUP GROUP g bob BLOCK 0 STREAMS s >
        c> XREAD BLOCK 0 STREAMS other s $ $
        d> XREAD BLOCK 500 STREAMS s 7
        > XADD s 1 a 1
        "1-0"
        a<
        [["s", [["1-0", ["a", "1"]]]]]
        b<
        c<
        [["s", [["1-0", ["a", "1"]]]]]
        @ advance 501ms
        d<
        (nil array)
        > XREAD STREAMS s +
        [["s", [["1-0", ["a", "1"]]]]]
        > XGROUP DESTROY s g
        (integer) 1
        b<
        (error) NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option
        > XGROUP CREATE s g $
        OK
        a> XREADGROUP GROUP g ann BLOCK 0 STREAMS s >
        > SET s text
        OK
        a<
        (error) WRONGTYPE ...
        "#,
    );
}

#[test]
fn a_group_may_be_named_like_an_option() {
    transcript(
        r#"
        > XGROUP CREATE s streams $ MKSTREAM
        OK
        > XREADGROUP GROUP streams streams STREAMS s 0
        [["s", []]]
        > XGROUP CREATE t g bad MKSTREAM
        (error) ERR Invalid stream ID specified as stream command argument
        > EXISTS t
        (integer) 0
        "#,
    );
}
