use mooli_transcript::{Rig, transcript};

#[test]
fn one_caller_refills_and_the_others_wait_or_get_the_stale_value() {
    transcript(
        r#"
        > CACHE.GET k 50
        ["miss", nil, 1700000000000000]
        a> CACHE.GET k 50
        ["miss", nil, nil]
        a> CACHE.GET k 50 WAIT 500
        b> CACHE.GET k 50 WAIT 500
        > CACHE.SET k 1700000000000001 wrong 100
        (integer) 0
        > CACHE.SET k 1700000000000000 old 100 STALE 900
        (integer) 1
        @ effects
        PING "mooli:fence 1700000001000000"
        MULTI
        SET k old PXAT 1700000001000
        PEXPIREAT k 1700000000100 GT
        EXEC
        a<
        ["hit", "old", nil]
        b<
        ["hit", "old", nil]
        > CACHE.SET k 1700000000000000 again 100
        (integer) 0
        > RENAME k renamed
        OK
        > RENAME renamed k
        OK
        @ advance 100ms
        > CACHE.GET k 5000
        ["stale", "old", 1700000000100000]
        a> CACHE.GET k 50 WAIT 500
        ["stale", "old", nil]
        > GET k
        "old"
        # The end of the grace is not an invalidation.
        @ advance 901ms
        a> CACHE.GET k 50
        ["miss", nil, nil]
        > CACHE.SET k 1700000000100000 new 100
        (integer) 1
        > CACHE.GET k 50
        ["hit", "new", nil]
        "#,
    );
}

#[test]
fn the_lease_passes_on_when_it_is_aborted_or_lapses() {
    transcript(
        r#"
        > CACHE.GET k 50
        ["miss", nil, 1700000000000000]
        a> CACHE.GET k 50 WAIT 500
        b> CACHE.GET k 5000 WAIT 500
        c> CACHE.GET k 50 WAIT 500
        > CACHE.ABORT k 7
        (integer) 0
        > CACHE.ABORT k 1700000000000000
        (integer) 1
        a<
        ["miss", nil, 1700000000000001]
        @ advance 49ms
        @ sweep
        b<
        @ advance 1ms
        @ sweep
        b<
        ["miss", nil, 1700000000050000]
        a> CACHE.SET k 1700000000000001 late 100
        (integer) 0
        @ advance 450ms
        c<
        ["miss", nil, nil]
        "#,
    );
}

#[test]
fn a_lapsed_lease_that_nobody_took_over_is_good_for_a_minute() {
    transcript(
        r#"
        > CACHE.GET k 50
        ["miss", nil, 1700000000000000]
        @ advance 60s
        @ sweep
        > CACHE.SET k 1700000000000000 slow 1
        (integer) 1
        @ advance 1s
        > CACHE.GET k 50
        ["miss", nil, 1700000061000000]
        @ advance 61s
        @ sweep
        > CACHE.SET k 1700000061000000 forgotten 100
        (integer) 0
        "#,
    );
}

#[test]
fn any_write_or_deletion_voids_the_lease_even_of_a_missing_key() {
    let voiding = [
        "DEL k",
        "UNLINK k",
        "GETDEL k",
        "SET k v",
        "INCR k",
        "DELMATCH k*",
        "FLUSHDB",
        "FLUSHALL",
        "SWAPDB 0 1",
    ];
    let harmless = ["GET k", "DEL other", "DELMATCH o*", "SWAPDB 1 2"];
    for command in voiding.into_iter().chain(harmless) {
        let mut rig = Rig::new(|_| {});
        rig.send("", "CACHE.GET k 5000");
        rig.send("waiter", "CACHE.GET k 5000 WAIT 5000");
        rig.send("", command);
        let voids = voiding.contains(&command);
        assert_eq!(rig.receive("waiter").len(), usize::from(voids), "{command}");
        let stored = rig.send("", "CACHE.SET k 1700000000000000 v 100");
        assert_eq!(stored, [format!("(integer) {}", u8::from(!voids))], "{command}");
    }
}

#[test]
fn a_plain_write_is_fresh_and_bad_calls_are_refused() {
    transcript(
        r#"
        > CACHE.GET k 50
        ["miss", nil, 1700000000000000]
        > CACHE.SET k 1700000000000000 v 0
        (error) ERR ttl must be ...
        > CACHE.SET k 1700000000000000 v 10 STALE -1
        (error) ERR grace must be ...
        > CACHE.SET k 1700000000000000 v 10 STALE 1000
        (integer) 1
        > SET k w KEEPTTL
        OK
        > PEXPIREAT k 1700000000005 GT
        (integer) 0
        @ advance 20ms
        > CACHE.GET k 50
        ["hit", "w", nil]
        > CACHE.GET k soon
        (error) ERR lease must be ...
        > RPUSH list a
        (integer) 1
        > CACHE.GET list 50
        (error) WRONGTYPE ...
        "#,
    );
}

#[test]
fn setmax_compares_exactly_and_keeps_the_deadline() {
    transcript(
        r#"
        > SETMAX n -5
        (integer) 1
        > PEXPIRE n 100
        (integer) 1
        > SETMAX n -5.0
        (integer) 0
        > SETMAX n -4.5
        (integer) 1
        > SETMAX n 18446744073709551614
        (integer) 1
        > SETMAX n 18446744073709551615
        (integer) 1
        > SETMAX n 9
        (integer) 0
        > SETMAX n inf
        (error) ERR value is not a valid float
        > PTTL n
        (integer) 100
        > SET n text
        OK
        > SETMAX n 1
        (error) ERR value is not a valid float
        "#,
    );
}

#[test]
fn zaround_lists_a_member_with_its_neighbours() {
    transcript(
        r#"
        > ZADD z 1 a 2 b 3 c 4 d 5 e
        (integer) 5
        > ZAROUND z b 2
        [1, ["a", "b", "c", "d"]]
        > ZAROUND z e 1 WITHSCORES REV
        [0, ["e", "5", "d", "4"]]
        > ZAROUND z c 0
        [2, ["c"]]
        > ZAROUND z e 9223372036854775807
        [4, ["a", "b", "c", "d", "e"]]
        > ZAROUND z nobody 1
        (nil array)
        > ZAROUND z a -1
        (error) ERR value is out of range, must be positive
        "#,
    );
}

#[test]
fn delmatch_yields_between_slices_except_in_a_transaction() {
    let mut rig = Rig::new(|_| {});
    let engine = rig.engine.clone();
    let names = |prefix| (0..2000).map(|n| format!(" {prefix}:{n} v")).collect::<String>();
    rig.send("", &format!("MSET{}{}{}", names("a"), names("b"), names("c")));

    let mut session = mooli_engine::Session::internal(&engine, mooli_engine::Origin::Client);
    let (mut reply, mut executor) = (Default::default(), mooli_engine::Executor::new(&engine));
    let mut slices = 1;
    while executor.run(&mut session, b"DELMATCH a:*\r\n", &mut reply, &mut ()).consumed == 0 {
        assert_eq!(rig.send("", "GET c:1"), [r#""v""#]);
        slices += 1;
    }
    assert_eq!(reply.bytes, b":2000\r\n");
    assert!(slices > 10, "{slices}");

    rig.send("", "MULTI");
    rig.send("", "DELMATCH b:*");
    assert_eq!(rig.send("", "EXEC"), ["[2000]"]);
    assert_eq!(rig.send("", "DBSIZE"), ["(integer) 2000"]);
    rig.check_replay(|_| {});
}

#[test]
fn delmatch_needs_the_right_to_write_all_that_its_pattern_could_match() {
    transcript(
        r#"
        > MSET mine:1 v shown:1 v odd? v
        OK
        > ACL SETUSER default resetkeys ~mine:* %R~shown:* ~od?*
        OK
        > DELMATCH *
        (error) NOPERM No permissions to access a key
        > DELMATCH mine*
        (error) NOPERM ...
        > DELMATCH shown:*
        (error) NOPERM ...
        > DELMATCH mine:[0-9]
        (integer) 1
        > DELMATCH od?*
        (integer) 1
        "#,
    );
}

#[test]
fn delmatch_is_one_call_however_many_slices_it_takes() {
    let mut rig = Rig::new(|_| {});
    rig.send("", &(0..1000).fold("MSET".into(), |line: String, key| format!("{line} {key} v")));
    rig.send("monitor", "MONITOR");
    assert_eq!(rig.send("", "DELMATCH *"), ["(integer) 1000"]);
    assert_eq!(rig.receive("monitor").len(), 1);
    assert!(rig.send("", "INFO commandstats")[0].contains("cmdstat_delmatch:calls=1,"));
}
