use mooli_transcript::{Rig, transcript};

#[test]
fn idle_time_restarts_with_use_but_not_with_inspection() {
    transcript(
        r#"
        @ advance 100s
        @ sweep
        > MSET read 1 written 2 inspected 3
        OK
        @ advance 7s
        @ sweep
        > GET read
        "1"
        > SET written 4
        OK
        > EXISTS inspected
        (integer) 1
        > TTL inspected
        (integer) -1
        > MEMORY USAGE inspected SAMPLES 0
        (integer) 23
        @ advance 2s
        @ sweep
        > OBJECT IDLETIME read
        (integer) 2
        > OBJECT IDLETIME written
        (integer) 2
        > OBJECT IDLETIME inspected
        (integer) 9
        > OBJECT FREQ read
        (error) ERR An LFU maxmemory policy is not selected, access frequency not tracked. ...
        "#,
    );
}

#[test]
fn idle_time_outlasts_the_range_of_a_stamp() {
    let mut rig = Rig::new(|_| {});
    rig.send("", "SET k v");
    let mut elapsed = 0;
    for step in [600; 30].into_iter().chain([10 * 86_400; 30]) {
        rig.advance(step * 1000);
        rig.sweep();
        elapsed += step;
        let reply = rig.send("", "OBJECT IDLETIME k").remove(0);
        let idle: u64 = reply.trim_start_matches("(integer) ").parse().unwrap();
        let (expected, error) = (elapsed.min(180 * 86_400), if elapsed < 1800 { 0 } else { 1024 });
        assert!((expected..=expected + error).contains(&idle), "{idle} after {elapsed}");
    }
}

#[test]
fn frequency_grows_with_use_and_decays_by_the_minute() {
    transcript(
        r#"
        > SET older v
        OK
        @ config maxmemory-policy allkeys-lfu
        > SET k v
        OK
        > OBJECT FREQ k
        (integer) 5
        > OBJECT FREQ older
        (integer) 5
        > TOUCH k k k
        (integer) 3
        > OBJECT FREQ k
        (integer) 8
        @ advance 120s
        @ sweep
        > OBJECT FREQ k
        (integer) 6
        @ config lfu-decay-time 0
        @ config lfu-log-factor 0
        @ advance 600s
        @ sweep
        > TOUCH k k k k k k
        (integer) 6
        > OBJECT FREQ k
        (integer) 12
        > OBJECT IDLETIME k
        (error) ERR An LFU maxmemory policy is selected, idle time not tracked. ...
        "#,
    );
}

#[test]
fn object_and_memory_answer_as_redis_does() {
    transcript(
        r#"
        > MSET int -12 short 012 long aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
        OK
        > OBJECT ENCODING int
        "int"
        > OBJECT ENCODING short
        "embstr"
        > OBJECT ENCODING long
        "raw"
        > OBJECT REFCOUNT int
        (integer) 1
        > OBJECT FREQ missing
        (nil)
        > MEMORY USAGE missing
        (nil)
        > MEMORY USAGE int SAMPLES -1
        (error) ERR syntax error
        > MEMORY USAGE int SAMPLES x
        (error) ERR value is not an integer or out of range
        > MEMORY USAGE int SAMPLES
        (error) ERR syntax error
        > MEMORY STATS
        [..."db.0", ["overhead.hashtable.main", ..."keys.count", ...3, "keys.bytes-per-key"...]
        > MEMORY PURGE
        OK
        "#,
    );
}

#[test]
fn the_largest_clients_are_closed_first_unless_exempt() {
    let mut rig = Rig::new(|_| {});
    rig.send("exempt", "CLIENT NO-EVICT on");
    for (client, bytes) in [("exempt", 900_000), ("large", 700_000), ("small", 600_000)] {
        rig.send(client, "MULTI");
        rig.call(client, &[b"ECHO", &vec![b'x'; bytes]]);
    }
    rig.configure("maxmemory-clients", "1mb");
    for _ in 0..2 {
        rig.advance(100);
        rig.sweep();
    }
    assert_eq!(rig.receive("large"), ["(closed)"]);
    assert_eq!([rig.send("small", "DISCARD"), rig.send("exempt", "DISCARD")], [["OK"]; 2]);
    assert_eq!(rig.engine.stats.sum(|counters| counters.evicted_clients.get()), 1);
}

#[test]
fn a_client_may_read_without_touching() {
    transcript(
        r#"
        > SET k v
        OK
        @ advance 5s
        @ sweep
        > CLIENT NO-TOUCH on
        OK
        > GET k
        "v"
        > OBJECT IDLETIME k
        (integer) 5
        > TOUCH k
        (integer) 1
        > OBJECT IDLETIME k
        (integer) 0
        "#,
    );
}

#[test]
fn collections_are_named_by_their_form() {
    let mut rig = Rig::new(|_| {});
    let many = |each: &str| (0..2000).map(|n| format!(" {each} member{n}")).collect::<String>();
    for (command, encoding) in [
        ("SADD k 1".into(), "intset"),
        ("SADD k a".into(), "listpack"),
        (format!("SADD k{}", many("")), "hashtable"),
        ("RPUSH k a".into(), "listpack"),
        (format!("RPUSH k{}", many("")), "quicklist"),
        ("ZADD k 1 a".into(), "listpack"),
        (format!("ZADD k{}", many("1")), "skiplist"),
        ("HSET k f v".into(), "listpack"),
        ("HSETEX k EX 10 FIELDS 1 f v".into(), "listpackex"),
        ("XADD k * f v".into(), "stream"),
    ] {
        rig.send("", &command);
        assert_eq!(rig.send("", "OBJECT ENCODING k"), [format!("\"{encoding}\"")]);
        rig.send("", "DEL k");
    }
}
