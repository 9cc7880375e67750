use mooli_transcript::transcript;

#[test]
fn a_transaction_is_logged_whole_and_goes_on_after_an_error() {
    transcript(
        r#"
        > MULTI
        OK
        > SET a x
        QUEUED
        > INCR a
        QUEUED
        > SELECT 1
        QUEUED
        > INCR a
        QUEUED
        > EXEC
        [OK, (error) ERR value is not an integer or out of range, OK, 1]
        b> DEL a
        (integer) 1
        @ effects
        MULTI
        SET a x
        SELECT 1
        INCR a
        EXEC
        SELECT 0
        DEL a
        "#,
    );
}

#[test]
fn a_refused_command_discards_the_transaction() {
    transcript(
        r#"
        > MULTI
        OK
        > SET a 1
        QUEUED
        > GET
        (error) ERR wrong number of arguments for 'get' command
        > EXEC
        (error) EXECABORT Transaction discarded because of previous errors.
        > EXISTS a
        (integer) 0
        "#,
    );
}

#[test]
fn watch_notices_writes_expiry_and_flushes() {
    for interference in ["b> SET a 1\nOK", "@ advance 2s", "b> FLUSHALL\nOK", "b> SWAPDB 0 1\nOK"] {
        transcript(&format!(
            "> SET a 1 EX 1\nOK\n> WATCH a\nOK\n{interference}\n> MULTI\nOK\n> EXEC\n(nil array)\n\
             > WATCH a\nOK\nb> SET other 1\nOK\n> MULTI\nOK\n> EXEC\n[]"
        ));
    }
}

#[test]
fn a_write_reaches_only_the_waiters_and_watchers_of_its_database() {
    transcript(
        r#"
        a> SELECT 2
        OK
        c> SELECT 1
        OK
        d> SELECT 2
        OK
        w> SELECT 1
        OK
        w> WATCH jobs
        OK
        x> WATCH jobs
        OK
        a> BLPOP jobs jobs 0
        b> BLPOP jobs 0
        c> BLPOP jobs 0
        d> BRPOP jobs 0
        > RPUSH jobs 1 2
        (integer) 2
        b<
        ["jobs", "1"]
        > COPY jobs jobs DB 2
        (integer) 1
        a<
        ["jobs", "2"]
        > COPY jobs jobs DB 2
        (integer) 1
        d<
        ["jobs", "2"]
        c<
        @ close c
        x> WATCH jobs
        OK
        x> MULTI
        OK
        x> EXEC
        (nil array)
        w> MULTI
        OK
        w> EXEC
        []
        "#,
    );
}
