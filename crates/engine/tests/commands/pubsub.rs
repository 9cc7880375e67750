use mooli_transcript::transcript;

#[test]
fn channels_patterns_and_shards_are_separate() {
    transcript(
        r#"
        s> SUBSCRIBE news
        ["subscribe", "news", 1]
        s> PSUBSCRIBE n*
        ["psubscribe", "n*", 2]
        s> SSUBSCRIBE news
        ["ssubscribe", "news", 1]
        > PUBLISH news a
        (integer) 2
        > SPUBLISH news b
        (integer) 1
        s> GET key
        ["message", "news", "a"]
        ["pmessage", "n*", "news", "a"]
        ["smessage", "news", "b"]
        (error) ERR Can't execute 'get': only (P|S)SUBSCRIBE / ...
        s> PING
        ["pong", ""]
        @ close s
        > PUBSUB NUMSUB news
        ["news", 0]
        "#,
    );
}

#[test]
fn a_transactions_messages_and_notifications_follow_its_reply_in_order() {
    transcript(
        r#"
        @ config notify-keyspace-events EA
        > HELLO 3
        {...}
        > PSUBSCRIBE *
        >["psubscribe", "*", 1]
        > MULTI
        OK
        > SET key 1 PX 5
        QUEUED
        > PUBLISH news done
        QUEUED
        > EXEC
        [OK, 1]
        >["pmessage", "*", "__keyevent@0__:set", "key"]
        >["pmessage", "*", "__keyevent@0__:expire", "key"]
        >["pmessage", "*", "news", "done"]
        @ advance 6ms
        @ sweep
        <
        >["pmessage", "*", "__keyevent@0__:expired", "key"]
        "#,
    );
}

#[test]
fn a_message_past_the_limit_drops_a_subscriber_that_does_not_read() {
    transcript(
        r#"
        @ config client-output-buffer-limit pubsub 60 0 0
        s> SUBSCRIBE c
        ["subscribe", "c", 1]
        > PUBLISH c first
        (integer) 1
        > PUBLISH c second
        (integer) 1
        s<
        (closed)
        "#,
    );
}

#[test]
fn a_cached_key_is_invalidated_once_by_any_change() {
    for change in ["w> SET key 2\nOK", "w> DEL key\n(integer) 1", "@ advance 2s\n@ sweep"] {
        transcript(&format!(
            r#"
            w> SET key 1 EX 1
            OK
            > HELLO 3
            {{...}}
            > CLIENT TRACKING ON NOLOOP
            OK
            > GET key
            "1"
            {change}
            w> SET key 3
            OK
            <
            >["invalidate", ["key"]]
            w> SWAPDB 0 1
            OK
            <
            >["invalidate", nil]
            "#
        ));
    }
}

#[test]
fn broadcast_tracking_gathers_a_commands_keys_by_prefix() {
    transcript(
        r#"
        r> SUBSCRIBE __redis__:invalidate
        [...]
        > CLIENT TRACKING ON BCAST PREFIX user: PREFIX use
        (error) ERR Prefix 'user:' overlaps with another provided prefix 'use'. ...
        > CLIENT TRACKING ON BCAST PREFIX user: REDIRECT 1
        OK
        w> MSET user:2 a other b user:1 c
        OK
        r<
        ["message", "__redis__:invalidate", ["user:1", "user:2"]]
        "#,
    );
}

#[test]
fn a_transaction_may_subscribe_but_not_to_a_shard() {
    transcript(
        r#"
        > MULTI
        OK
        > SSUBSCRIBE a
        QUEUED
        > SUBSCRIBE a
        QUEUED
        > ECHO x
        QUEUED
        > EXEC
        [(error) ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client, ["subscribe", "a", 1], "x"]
        "#,
    );
}
