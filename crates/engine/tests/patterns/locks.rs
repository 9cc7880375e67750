use mooli_transcript::{Rig, transcript};

#[test]
fn only_the_owner_extends_or_releases() {
    transcript(
        r#"
        > LOCK.ACQUIRE l ann 100
        (integer) 1700000000000000
        > LOCK.ACQUIRE l ann 100
        (nil)
        > SET l bob NX
        (nil)
        > LOCK.EXTEND l bob 500
        (integer) 0
        > LOCK.EXTEND l ann 500
        (integer) 1
        > LOCK.RELEASE l bob
        (integer) 0
        > LOCK.RELEASE l ann
        (integer) 1
        > LOCK.ACQUIRE l bob 100
        (integer) 1700000000000001
        @ effects
        MULTI
        PING "mooli:fence 1700000001000000"
        SET l ann PXAT 1700000000100
        EXEC
        PEXPIREAT l 1700000000500
        DEL l
        SET l bob PXAT 1700000000100
        @ advance 101ms
        > LOCK.EXTEND l bob 500
        (integer) 0
        > SET l carol NX
        OK
        > LOCK.ACQUIRE l bob 100
        (nil)
        "#,
    );
}

#[test]
fn waiters_are_served_in_order_on_release_deletion_flush_and_expiry() {
    transcript(
        r#"
        > LOCK.ACQUIRE l ann 100
        (integer) 1700000000000000
        b> LOCK.ACQUIRE l b 100 WAIT 9000
        gone> LOCK.ACQUIRE l gone 100 WAIT 9000
        c> LOCK.ACQUIRE l c 100 WAIT 9000
        d> LOCK.ACQUIRE l d 100 WAIT 9000
        e> LOCK.ACQUIRE l e 100 WAIT 9000
        f> LOCK.ACQUIRE l f 100 WAIT 9000
        g> LOCK.ACQUIRE l g 100 WAIT 300
        @ close gone
        > LOCK.RELEASE l ann
        (integer) 1
        c<
        b<
        (integer) 1700000000000001
        > DEL l
        (integer) 1
        c<
        (integer) 1700000000000002
        > FLUSHALL
        OK
        d<
        (integer) 1700000000000003
        @ advance 100ms
        @ sweep
        e<
        @ advance 1ms
        @ sweep
        e<
        (integer) 1700000000101000
        @ advance 101ms
        > LOCK.ACQUIRE l newcomer 100
        (nil)
        f<
        (integer) 1700000000202000
        @ advance 98ms
        g<
        (nil)
        "#,
    );
}

#[test]
fn the_housekeeper_sleeps_until_a_wanted_lock_expires() {
    let mut rig = Rig::new(|_| {});
    let engine = rig.engine.clone();
    let sleep_ms = || mooli_engine::Housekeeper::new(&engine).tick().as_millis();
    rig.send("a", "LOCK.ACQUIRE l a 5000");
    rig.send("b", "LOCK.ACQUIRE l b 100 WAIT 9000");
    rig.send("a", "LOCK.EXTEND l a 3");
    assert_eq!(sleep_ms(), 4);
    rig.send("a", "LOCK.EXTEND l a 7");
    rig.advance(4);
    assert_eq!(sleep_ms(), 4);
    assert_eq!(rig.receive("b"), [""; 0]);
}

#[test]
fn a_queue_in_one_database_does_not_hold_up_another() {
    transcript(
        r#"
        > SET l x
        OK
        a> LOCK.ACQUIRE l a 100 WAIT 9000
        b> SELECT 1
        OK
        b> LOCK.ACQUIRE l b 100
        (integer) ...
        b> LOCK.ACQUIRE l b 100 WAIT 9000
        @ advance 101ms
        @ sweep
        b<
        (integer) ...
        a<
        "#,
    );
}

#[test]
fn nothing_waits_in_a_transaction_and_bad_calls_change_nothing() {
    transcript(
        r#"
        > RPUSH list a
        (integer) 1
        > SET l x
        OK
        > MULTI
        OK
        > LOCK.ACQUIRE l a 100 WAIT 100
        QUEUED
        > EXEC
        [nil]
        > LOCK.ACQUIRE list a 100
        (error) WRONGTYPE ...
        > LOCK.RELEASE list a
        (error) WRONGTYPE ...
        > LOCK.ACQUIRE k a 0
        (error) ERR ttl must be an integer from 1 to 9007199254740991
        > LOCK.EXTEND l x 9223372036854775807
        (error) ERR ttl must be ...
        > LOCK.ACQUIRE k a 5 WAIT 0
        (error) ERR timeout must be ...
        > LOCK.ACQUIRE k a 5 SOON
        (error) ERR syntax error
        @ effects
        RPUSH list a
        SET l x
        "#,
    );
}

#[test]
fn tokens_rise_above_a_replayed_ceiling_but_not_a_clients_and_stay_exact() {
    let mut rig = Rig::new(|_| {});
    let engine = rig.engine.clone();
    rig.send("", r#"PING "mooli:fence 1900000000000000""#);
    let mut session = mooli_engine::Session::internal(&engine, mooli_engine::Origin::Replay);
    let stream = b"PING \"mooli:fence 1800000000000000\"\r\n";
    mooli_engine::Executor::new(&engine).run(
        &mut session,
        stream,
        &mut Default::default(),
        &mut (),
    );
    assert_eq!(rig.send("", "LOCK.ACQUIRE a x 100"), ["(integer) 1800000000000001"]);
    assert_eq!(engine.fence.high_water(), 1_800_000_001_000_001);
    engine.fence.raise_floor(u64::MAX);
    assert_eq!(
        rig.send("", "LOCK.ACQUIRE b x 9"),
        ["(error) ERR fencing tokens have reached 2^53"]
    );
}
