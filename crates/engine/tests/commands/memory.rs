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
        (integer) 24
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
