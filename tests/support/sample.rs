//! Data of every type, in each size that gives it another encoding in mooli or a peer.
//! The committed fixtures hold it, so add to it only under a new name.

use mooli_testkit::Client;

/// The start of the year 2100, in milliseconds.
const FAR: &str = "4102444800000";

fn words(count: i64, word: impl Fn(i64) -> String) -> String {
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

/// What Redis 6.2 can hold.
pub fn basic(client: &mut Client) {
    let long = "ab".repeat(150);
    let integers = words(20, |n| ((-9i64).pow(n as u32)).to_string());
    client.run_all(&[
        "MSET text hello small 7 medium -1000 wide 70000 wider 5000000000 padded 007",
        &format!("SET compressible {long}"),
        &format!("SET expiring soon PXAT {FAR}"),
        &format!("RPUSH list a {integers} {long}"),
        &format!("RPUSH long-list {}", words(700, |n| format!("item-{n:08}"))),
        &format!("SADD integers {integers}"),
        "SADD set a b 3",
        &format!("SADD large-set {}", words(600, |n| format!("m{n}"))),
        "HSET hash name value number 12",
        &format!("HSET large-hash long {long} {}", words(140, |n| format!("f{n} {n}"))),
        "ZADD scores 1 a 2.5 b -inf c inf d 1e300 e 17 18",
        &format!("ZADD large-scores {}", words(140, |n| format!("{}.25 m{n}", n % 50))),
        &format!("PEXPIREAT scores {FAR}"),
        "PFADD sketch a b c",
        "XADD emptied 1-1 a b",
        "XTRIM emptied MAXLEN 0",
    ]);
    assert_eq!(client.call(&[&b"SET"[..], b"\0\xff\r\n", b""]), "OK");
    for n in 1..=120 {
        let extra = if n % 7 == 0 { "other -5000" } else { "" };
        client.run_all(&[format!("XADD stream {}-{} n {n} {extra}", n * 1000, n % 3).trim()]);
    }
    client.run_all(&[
        "XGROUP CREATE stream readers 0",
        "XGROUP CREATE stream latecomers $",
        "XREADGROUP GROUP readers ann COUNT 3 STREAMS stream >",
        "XREADGROUP GROUP readers bob COUNT 2 STREAMS stream >",
        "XGROUP CREATECONSUMER stream readers idle",
        "XACK stream readers 1000-1",
        "XCLAIM stream readers bob 0 2000-2",
        "XDEL stream 50000-2",
        "SELECT 9",
        "SET text elsewhere",
        "SELECT 0",
    ]);
}

/// What Redis 7.0 added.
pub fn library(client: &mut Client) {
    let source = "#!lua name=sample\nredis.register_function('answer', function() return 42 end)";
    assert_eq!(client.call(&["FUNCTION", "LOAD", source]), "sample");
}

pub fn assert_library(client: &mut Client) {
    assert_eq!(client.run("FCALL answer 0"), 42);
}

/// What Redis 7.4 and Valkey 9 added.
pub fn field_deadlines(client: &mut Client) {
    client.run_all(&[
        &format!("HPEXPIREAT hash {FAR} FIELDS 1 name"),
        &format!("HPEXPIREAT large-hash {FAR} FIELDS 2 f1 f2"),
        "HPEXPIREAT large-hash 4000000000000 FIELDS 1 f3",
    ]);
}
