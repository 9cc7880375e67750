use mooli_transcript::transcript;

#[test]
fn a_pause_holds_writes_and_expiry_but_not_reads() {
    transcript(
        r#"
        > SET brief 1 PX 10
        OK
        > CLIENT PAUSE 100 WRITE
        OK
        w> SET key 1
        @ advance 99ms
        > MGET key brief
        [nil, nil]
        > DBSIZE
        (integer) 1
        w<
        @ advance 1ms
        w<
        OK
        "#,
    );
}

#[test]
fn an_unblocked_or_killed_client_takes_nothing() {
    transcript(
        r#"
        a> BLPOP jobs 0
        b> BLPOP jobs 0
        > CLIENT UNBLOCK 1 ERROR
        (integer) 1
        > CLIENT KILL ID 2
        (integer) 1
        > RPUSH jobs one
        (integer) 1
        a> LLEN jobs
        (error) UNBLOCKED client unblocked via CLIENT UNBLOCK
        (integer) 1
        b<
        (closed)
        "#,
    );
}

#[test]
fn replies_can_be_skipped_or_turned_off() {
    transcript(
        r#"
        > CLIENT REPLY SKIP
        > INCR count
        > INCR count
        (integer) 2
        > CLIENT REPLY OFF
        > INCR count
        > NONSENSE
        > CLIENT REPLY ON
        OK
        > CLIENT SETNAME "a b"
        (error) ERR Client names cannot contain spaces, newlines or special characters.
        > HELLO 2 SETNAME web
        [...]
        > CLIENT INFO
        "id=1 ... name=web ... flags=N db=0 ... cmd=client|info user=default ...
        "#,
    );
}

#[test]
fn monitors_and_the_slow_log_see_text_but_no_passwords() {
    transcript(
        r#"
        @ config slowlog-log-slower-than 0
        @ config slowlog-max-len 2
        m> MONITOR
        OK
        > SET "a\r\n" 1
        OK
        > AUTH hunter2
        (error) ...
        m<
        1700000000.000000 [0 ] "SET" "a\r\n" "1"
        1700000000.000000 [0 ] "AUTH" "(redacted)"
        > SLOWLOG GET
        [[2, 1700000000, 0, ["AUTH", "(redacted)"], "", ""], [1, 1700000000, 0, ["SET", "a\r\n", "1"], "", ""]]
        > INFO commandstats errorstats keyspace
        "...cmdstat_set:calls=1,...errorstat_ERR:count=1...db0:keys=1,expires=0,avg_ttl=0\r\n"
        "#,
    );
}
